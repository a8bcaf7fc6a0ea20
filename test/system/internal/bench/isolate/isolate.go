// Package isolate puts a program in a network namespace that has loopback alone.
package isolate

import (
	"errors"
	"fmt"
	"net"
	"os"
)

// outerVariable names the network namespace that the program was started from.
const outerVariable = "QUINTET_BENCH_OUTER"

// ErrUnavailable is the error where this user may not make a network namespace, or use it.
var ErrUnavailable = errors.New("cannot make a network namespace")

// Entered reports whether [Rerun] started this process.
func Entered() bool { return os.Getenv(outerVariable) != "" }

// Check returns an error unless this process has a network namespace of its own, with no way out.
func Check() error {
	own, _ := namespace()
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	return check(os.Getenv(outerVariable), own, interfaces)
}

func check(outer, own string, interfaces []net.Interface) error {
	if outer == "" || own == "" || outer == own {
		return errors.New("this process has no network namespace of its own")
	}
	for _, device := range interfaces {
		// The kernel gives every namespace the tunnel devices of its loaded modules, switched off.
		if device.Flags&net.FlagLoopback == 0 && device.Flags&net.FlagUp != 0 {
			return fmt.Errorf("the network namespace has the interface %s, and may have loopback alone", device.Name)
		}
	}
	return nil
}

func namespace() (string, error) { return os.Readlink("/proc/self/ns/net") }
