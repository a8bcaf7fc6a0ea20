// Command sandbox is what make run, make stop and the Tiltfile call. start is up without
// the examples and the guide.
//
//	sandbox [-dir DIR] up SERVICE…
//	sandbox [-dir DIR] start SERVICE…
//	sandbox [-dir DIR] stop
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"quintet.dev/test/kit"
	"quintet.dev/test/kit/programs"
)

func main() {
	dir := flag.String("dir", ".sandbox", "the `folder` with the sandbox's state")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *dir, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, dir string, args []string) error {
	if len(args) == 0 || !slices.Contains([]string{"up", "start", "stop"}, args[0]) {
		return errors.New("usage: sandbox [-dir DIR] up SERVICE… | start SERVICE… | stop")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return fmt.Errorf("another command is working on %s; wait for it, or interrupt it", dir)
	}
	defer lock.Close()

	if args[0] != "stop" {
		return up(ctx, dir, args[1:], args[0] == "up")
	}
	if err := kit.Stop(dir); err != nil {
		return err
	}
	fmt.Printf("The sandbox has stopped. Its logs are still in %s.\n", filepath.Join(dir, "logs"))
	return nil
}

func up(ctx context.Context, dir string, services []string, examples bool) error {
	resumed := kit.Running(dir)
	progress := programs.NewProgress(os.Stdout)
	sandbox, err := kit.Start(ctx, kit.Options{Dir: dir, Services: services, Built: true, Progress: progress})
	if err == nil && examples {
		if err = runExamples(ctx, sandbox, services); err == nil {
			printGuide(os.Stdout, sandbox, dir, services)
		}
	}
	switch {
	case err == nil:
		return nil
	case resumed:
		return fmt.Errorf("%w\nThe sandbox was running before, and is left so; `make stop run` starts afresh", err)
	}
	return errors.Join(fmt.Errorf("%w\nThe sandbox was stopped; its logs are in %s", err, filepath.Join(dir, "logs")), kit.Stop(dir))
}

func runExamples(ctx context.Context, sandbox *kit.Sandbox, services []string) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, service := range services {
		group.Go(func() error { return sandbox.RunExample(ctx, service) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return sandbox.Died()
}
