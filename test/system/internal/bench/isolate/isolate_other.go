//go:build !linux

package isolate

import (
	"context"
	"fmt"
)

var errNotLinux = fmt.Errorf("%w: the benchmarks need Linux", ErrUnavailable)

func Rerun(context.Context) error { return errNotLinux }

func RaiseLoopback() error { return errNotLinux }
