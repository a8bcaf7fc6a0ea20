package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"quintet.dev/shared/version"
)

// Main runs the service until it is told to stop, and exits: with 2 for a bad command
// line, and 1 for any other failure.
func Main(s Service) {
	os.Exit(run(signals.SetupSignalHandler(), s, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, s Service, args []string, stdout, stderr io.Writer) int {
	s.ShardLabel = cmp.Or(s.ShardLabel, ShardLabel)
	s.MaxBackoff = cmp.Or(s.MaxBackoff, time.Minute)
	misuse := func(err error) int {
		fmt.Fprintf(stderr, "%s: %v\nRun %s --help for the flags.\n", s.Name, err, s.Name)
		return 2
	}

	var options Options
	flags := pflag.NewFlagSet(s.Name, pflag.ContinueOnError)
	flags.Usage = func() { fmt.Fprintf(stdout, "Usage: %s [flags]\n\n%s", s.Name, flags.FlagUsages()) }
	flags.SetOutput(io.Discard)
	options.addFlags(flags, s)
	printVersion := flags.Bool("version", false, "print the version and exit")
	if s.AddFlags != nil {
		s.AddFlags(flags)
	}
	switch err := flags.Parse(args); {
	case errors.Is(err, pflag.ErrHelp):
		return 0
	case err != nil:
		return misuse(err)
	case flags.NArg() > 0:
		return misuse(fmt.Errorf("unexpected argument %q; write a switch's value as --flag=value", flags.Arg(0)))
	case *printVersion:
		fmt.Fprintln(stdout, s.Name, version.String())
		return 0
	}

	logger, loggerErr := newLogger(stderr, options.LogLevel, options.LogFormat)
	controllers, pickErr := pick(s.Controllers, options.Controllers)
	err := errors.Join(loggerErr, pickErr, options.validate())
	if err == nil && s.Validate != nil {
		err = s.Validate()
	}
	if err != nil {
		return misuse(err)
	}
	log.SetLogger(logger)
	klog.SetLogger(logger)

	if err := start(ctx, s, options, controllers); err != nil {
		fmt.Fprintf(stderr, "%s: %v\n", s.Name, err)
		return 1
	}
	return 0
}
