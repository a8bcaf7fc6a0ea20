//go:build !linux

package mounts

import (
	"context"
	"errors"
)

var errNotLinux = errors.New("the node plugin runs only on Linux")

func Read() (Table, error)                { return Table{}, errNotLinux }
func Watch(context.Context, func()) error { return errNotLinux }
func Detach(string) error                 { return errNotLinux }
func (s *Source) Bind(string, bool) error { return errNotLinux }
func touch(string) error                  { return errNotLinux }
