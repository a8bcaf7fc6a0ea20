package mount

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
	"github.com/spf13/pflag"

	"quintet.dev/services/dataset-watch/internal/mount/contract"
)

const problemFile = "problem"

// isMounted reads the mount table, and so never waits for a FUSE server.
func isMounted(path string) bool {
	// The table has real paths, and in the image /var/run is a link.
	if parent, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(parent, filepath.Base(path))
	}
	mounts, err := mountinfo.GetMounts(mountinfo.SingleEntryFilter(path))
	return err == nil && len(mounts) > 0
}

// detach removes every mount at path. It is lazy, since a dead mount with an open file is busy.
func detach(path string) error {
	for isMounted(path) {
		// The node plugin detaches dead mounts too, and may be first.
		if err := unmountLazily(path); errors.Is(err, syscall.EINVAL) && !isMounted(path) {
			return nil
		} else if err != nil {
			return fmt.Errorf("detaching the old mount at %s: %w", path, err)
		}
	}
	return nil
}

// CheckMain waits until TARGET is a live mount that has SUBPATH. As a sidecar's postStart
// hook, it holds the pod's other containers back.
func CheckMain(ctx context.Context, args []string) error {
	var s settings
	flags := pflag.NewFlagSet("mount-check", pflag.ContinueOnError)
	flags.StringVar(&s.runDir, "run-dir", contract.RunDir, "The mount's --run-dir.")
	timeout := flags.Duration("timeout", 30*time.Second, "How long to wait.")
	// A sub-path may start with a hyphen.
	flags.SetInterspersed(false)
	if err := flags.Parse(args); err != nil {
		return err
	}
	target, sub := filepath.Clean(flags.Arg(0)), filepath.Clean(strings.TrimLeft(flags.Arg(1), "/"))
	if flags.NArg() > 2 || !filepath.IsAbs(target) || !filepath.IsLocal(sub) {
		return errors.New("usage: mount-check [FLAGS] /TARGET [SUBPATH], with a SUBPATH inside the target")
	}

	ctx, cancel := context.WithTimeout(ctx, *timeout)
	defer cancel()
	why := fmt.Errorf("%s does not answer", target)
	for ctx.Err() == nil {
		// Apart, since a stat of a FUSE path can hang.
		answer := make(chan error, 1)
		go func() { answer <- inspect(target, sub) }()
		select {
		case why = <-answer:
			if why == nil {
				return nil
			}
			time.Sleep(poll)
		case <-ctx.Done():
		}
	}
	if problem, _ := os.ReadFile(s.private(problemFile)); len(problem) > 0 {
		return fmt.Errorf("%w: %s", why, problem)
	}
	return why
}

func inspect(target, sub string) error {
	if !isMounted(target) {
		return fmt.Errorf("%s is not mounted", target)
	}
	// Opening asks the server, where a stat may be answered from the kernel's memory of a dead one.
	root, err := os.OpenRoot(target)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := root.Stat(sub); err != nil {
		return fmt.Errorf("the Dataset lacks the path %s: %w", sub, err)
	}
	return nil
}
