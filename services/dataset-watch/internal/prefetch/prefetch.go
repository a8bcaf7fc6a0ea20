// Package prefetch is the program of the container fluid-file-prefetcher, which reads
// files once so that they are cached when the application wants them.
package prefetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/pflag"
)

// What the container is given, and where it reports. Images made for Fluid use the same.
const (
	// EnvFiles holds absolute patterns, joined by semicolons.
	EnvFiles   = "FILE_PREFETCHER_FILE_LIST"
	EnvAsync   = "FILE_PREFETCHER_ASYNC_PREFETCH"
	EnvTimeout = "FILE_PREFETCHER_TIMEOUT_SECONDS"

	StatusDir  = "/tmp/fluid-file-prefetcher/status"
	StatusFile = "prefetcher.status"
)

const (
	// releasedFile tells the container that its postStart hook is about to end.
	releasedFile = "released"
	poll         = 100 * time.Millisecond
	// hookGrace is for the hook's exit: a container that ends first kills it, and fails.
	hookGrace = 2 * time.Second
)

// ValidPattern reports whether a pattern can be matched.
func ValidPattern(pattern string) bool { return doublestar.ValidatePattern(pattern) }

// Main runs the subcommand.
func Main(ctx context.Context, args []string) error {
	flags := pflag.NewFlagSet("prefetch", pflag.ContinueOnError)
	wait := flags.Bool("wait", false, "read nothing, and wait until the prefetcher has finished or $"+EnvTimeout+" have passed")
	exit := flags.Bool("exit", false, "end when the files are read, so that a Job can finish")
	dir := flags.String("status-dir", StatusDir, "`folder` of the file "+StatusFile)
	if err := flags.Parse(args); errors.Is(err, pflag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	seconds, err := strconv.ParseUint(os.Getenv(EnvTimeout), 10, 31)
	if err != nil {
		return fmt.Errorf("$%s: give a number of seconds: %w", EnvTimeout, err)
	}
	timeout := time.Duration(seconds) * time.Second
	if *wait {
		// A failed hook would kill the prefetcher, and the application would start all the same.
		await(ctx, filepath.Join(*dir, StatusFile), timeout)
		return os.WriteFile(filepath.Join(*dir, releasedFile), nil, 0o644)
	}
	if os.Getenv(EnvFiles) == "" {
		return fmt.Errorf("$%s is empty; give patterns, joined by semicolons", EnvFiles)
	}
	if err := once(ctx, strings.Split(os.Getenv(EnvFiles), ";"), *dir); err != nil {
		return err
	}
	switch {
	case !*exit:
		// The pod would restart a container that ends.
		<-ctx.Done()
	case os.Getenv(EnvAsync) != "true":
		await(ctx, filepath.Join(*dir, releasedFile), timeout)
		select {
		case <-ctx.Done():
		case <-time.After(hookGrace):
		}
	}
	return nil
}

// once reads the files and records the outcome, unless an earlier run has. A file that
// cannot be read must not fail the pod.
func once(ctx context.Context, patterns []string, dir string) error {
	status := filepath.Join(dir, StatusFile)
	if _, err := os.Stat(status); err == nil {
		return nil
	}
	r := &reader{buffer: make([]byte, 1<<20), seen: map[string]bool{}}
	for _, pattern := range patterns {
		r.match(ctx, pattern)
	}
	select {
	case <-ctx.Done():
		return nil
	default:
	}
	log.Printf("Read %d files, %d bytes; %d failures", len(r.seen), r.bytes, r.failures)
	result := "success"
	if r.failures > 0 {
		result = "fail"
	}
	// Whoever sees the file sees all of it.
	if err := os.WriteFile(status+".new", []byte("prefetch_result="+result+"\n"), 0o644); err != nil {
		return err
	}
	return os.Rename(status+".new", status)
}

type reader struct {
	buffer   []byte
	seen     map[string]bool
	bytes    int64
	failures int
}

func (r *reader) fail(err error) {
	if err != nil {
		r.failures++
		log.Printf("Cannot prefetch: %v", err)
	}
}

// match reads the files that a pattern matches, and all under the folders that it does.
func (r *reader) match(ctx context.Context, pattern string) {
	// A folder is walked anyway, and would be walked again for each folder under it.
	matches, err := doublestar.FilepathGlob(strings.TrimSuffix(pattern, "/**"), doublestar.WithNoFollow(), doublestar.WithFailOnIOErrors())
	r.fail(err)
	if err == nil && len(matches) == 0 {
		log.Printf("Nothing matches %s", pattern)
	}
	for _, match := range matches {
		r.fail(filepath.WalkDir(match, func(file string, entry fs.DirEntry, err error) error {
			r.fail(err)
			if err == nil && !entry.IsDir() && !r.seen[file] {
				r.fail(r.read(ctx, file))
			}
			return ctx.Err()
		}))
	}
}

func (r *reader) read(ctx context.Context, name string) error {
	// A link counts if it leads to a file. A pipe or a device might never end.
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return err
	}
	r.seen[name] = true
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	for ctx.Err() == nil {
		n, err := file.Read(r.buffer)
		r.bytes += int64(n)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

func await(ctx context.Context, file string, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		if _, err := os.Stat(file); err == nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(poll):
		}
	}
}
