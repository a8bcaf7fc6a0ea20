//go:build !linux

package mount

import "errors"

func unmountLazily(string) error { return errors.ErrUnsupported }

func forbidLinks(string) error { return errors.ErrUnsupported }
