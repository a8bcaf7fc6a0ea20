// Command prepare installs and builds programs. It is the first thing that make
// compiles, so it imports little.
//
//	prepare [-sandbox "SERVICE…"] [-print] [PROGRAM…]
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"quintet.dev/test/kit/programs"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "prepare:", err)
		os.Exit(1)
	}
}

func run() error {
	services := flag.String("sandbox", "", "also prepare a sandbox with these `services`")
	printPaths := flag.Bool("print", false, "print the path of each program that is named")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	var names []string
	if *services != "" {
		var err error
		if names, err = programs.ForSandbox(strings.Fields(*services)); err != nil {
			return err
		}
	}
	installer, err := programs.NewInstaller(programs.NewProgress(os.Stderr))
	if err != nil {
		return err
	}
	paths, err := installer.Ensure(ctx, append(names, flag.Args()...)...)
	if err != nil || !*printPaths {
		return err
	}
	for _, name := range flag.Args() {
		fmt.Println(paths[name])
	}
	return nil
}
