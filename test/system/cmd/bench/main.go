// Command bench measures the services, and prints all stored results as Markdown.
// docs/benchmarks.md has the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"quintet.dev/test/kit/programs"
	"quintet.dev/test/system/internal/bench"
	"quintet.dev/test/system/internal/bench/isolate"
	"quintet.dev/test/system/internal/bench/result"
)

func main() {
	log.SetFlags(log.Ltime)
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	var o bench.Options
	pflag.StringSliceVar(&o.Workloads, "workloads", bench.Workloads(), "`names` of the workloads")
	subjects := pflag.StringSlice("subjects", []string{"quintet", "shipped", "tuned", "floor"}, "`names` of the subjects; an original needs its variables")
	pflag.Float64SliceVar(&o.Scales, "scales", []float64{0.1, 1}, "`fractions` of each workload's full size")
	pflag.IntVar(&o.Rounds, "runs", 3, "runs of each subject")
	pflag.IntVar(&o.Phases, "phases", 0, "end a run after so many phases (default: all)")
	pflag.StringVar((*string)(&o.Store), "results", ".bench", "`folder` of the results; a run that it has is skipped")
	pflag.BoolVar(&o.Again, "again", false, "forget the picked runs, and make them again")
	pflag.BoolVar(&o.Profile, "profile", false, "run our service once, and store CPU and heap profiles in place of figures")
	pflag.DurationVar(&o.Rest, "rest", 10*time.Second, "how long a subject's first run watches it at rest")
	pflag.DurationVar(&o.Settle, "settle", 3*time.Second, "how long to wait for silence after a phase")
	pflag.DurationVar(&o.Timeout, "timeout", 30*time.Minute, "how long a phase may take")
	tableOnly := pflag.Bool("table", false, "print the tables, and measure nothing")
	noBuild := pflag.Bool("no-build", false, "take the programs in bin/ as they are")
	pflag.Parse()
	if pflag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; see --help", pflag.Arg(0))
	}
	for _, subject := range *subjects {
		o.Subjects = append(o.Subjects, result.Subject(subject))
	}
	if err := o.Validate(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	if isolate.Entered() {
		if err := isolate.RaiseLoopback(); err != nil {
			return err
		}
		return bench.Run(ctx, o)
	}
	var failure error
	if !*tableOnly {
		if err := prepare(ctx, o, *noBuild); err != nil {
			return err
		}
		if err := isolate.Rerun(ctx); err != nil {
			failure = fmt.Errorf("measuring: %w", err)
		}
	}
	runs, err := o.Store.Load()
	fmt.Print(result.Tables(runs))
	return errors.Join(failure, err)
}

// prepare installs and builds what the runs need while there is still a network.
func prepare(ctx context.Context, o bench.Options, built bool) error {
	installer, installerErr := programs.NewInstaller(programs.NewProgress(os.Stderr))
	names, err := o.Programs()
	if err := errors.Join(installerErr, err); err != nil {
		return err
	}
	installer.Built = built
	if _, err := installer.Ensure(ctx, names...); err != nil || !slices.Contains(names, "cluster-api") {
		return err
	}
	_, err = installer.ToolSource(ctx, "sigs.k8s.io/cluster-api")
	return err
}
