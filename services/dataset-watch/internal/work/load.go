package work

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
)

const (
	// readers hide the source's latency, which is most of the time that a small file takes.
	readers = 8
	// readSize is the most that FUSE hands over in one request.
	readSize = 1 << 20
)

// Load reads files through a mount, which is what fills its cache.
type Load struct {
	// Root is where the dataset is mounted.
	Root string
	// Paths are files or folders within it. None means all of it.
	Paths []string
	// CacheBytes is the size of the cache, or 0 if that is not known.
	CacheBytes int64
}

// Args returns a container's arguments.
func (l Load) Args() []string {
	args := []string{"load", "--root=" + l.Root}
	for _, path := range l.Paths {
		args = append(args, "--path="+path)
	}
	if l.CacheBytes > 0 {
		args = append(args, fmt.Sprintf("--cache-bytes=%d", l.CacheBytes))
	}
	return containerArgs(args...)
}

// LoadMain is the subcommand load.
func LoadMain(ctx context.Context, args []string) error {
	var l Load
	flags := pflag.NewFlagSet("load", pflag.ContinueOnError)
	flags.StringVar(&l.Root, "root", "", "`folder` where the dataset is mounted")
	flags.StringArrayVar(&l.Paths, "path", nil, "file or folder within the dataset, as a `path`; repeatable (default: all)")
	flags.Int64Var(&l.CacheBytes, "cache-bytes", 0, "warn if more than this many `bytes` are read")
	return run(flags, args, []string{"root"}, func() (Totals, error) { return l.run(ctx, os.Stderr) })
}

func (l Load) run(ctx context.Context, log io.Writer) (Totals, error) {
	if _, err := os.Stat(l.Root); err != nil {
		return Totals{}, fmt.Errorf("the dataset is not mounted: %w", err)
	}
	// A misspelt path fails at once, not after hours spent on the others.
	for _, place := range l.Paths {
		if _, err := os.Stat(filepath.Join(l.Root, within(place))); errors.Is(err, fs.ErrNotExist) {
			return Totals{}, fmt.Errorf("spec.target: the dataset has no %q; paths start at its top, where each mount is a folder unless its path is /", place)
		} else if err != nil {
			return Totals{}, err
		}
	}

	var files, bytes atomic.Int64
	names := make(chan string)
	group, ctx := errgroup.WithContext(ctx)
	for range readers {
		group.Go(func() error {
			buffer := make([]byte, readSize)
			for name := range names {
				size, err := readThrough(ctx, name, buffer)
				if errors.Is(err, fs.ErrNotExist) {
					// It was deleted after it was listed.
					continue
				} else if err != nil {
					return err
				}
				files.Add(1)
				bytes.Add(size)
			}
			return nil
		})
	}
	group.Go(func() error {
		defer close(names)
		for _, place := range outermost(l.Paths) {
			if err := eachFile(ctx, filepath.Join(l.Root, place), func(name string, _ fs.DirEntry) error {
				select {
				case names <- name:
				case <-ctx.Done():
				}
				return ctx.Err()
			}); err != nil {
				return err
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return Totals{}, err
	}
	if l.CacheBytes > 0 && bytes.Load() > l.CacheBytes {
		fmt.Fprintf(log, "warning: read %d bytes, and the cache keeps %d; raise the runtime's quota, or load less\n", bytes.Load(), l.CacheBytes)
	}
	return Totals{Files: files.Load(), Bytes: bytes.Load()}, nil
}

// outermost drops the places that lie in another, so that no file is read twice.
func outermost(places []string) []string {
	var all []string
	for _, place := range places {
		all = append(all, within(place))
	}
	if len(all) == 0 || slices.Contains(all, ".") {
		return []string{"."}
	}
	slices.Sort(all)
	all = slices.Compact(all)
	return slices.DeleteFunc(slices.Clone(all), func(place string) bool {
		return slices.ContainsFunc(all, func(other string) bool { return strings.HasPrefix(place, other+"/") })
	})
}

// eachFile visits the regular files at or under top, in lexical order. It follows no link but
// top itself: one could lead out of the dataset, or in a circle.
func eachFile(ctx context.Context, top string, visit func(name string, entry fs.DirEntry) error) error {
	info, err := os.Stat(top)
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		return visit(top, fs.FileInfoToDirEntry(info))
	}
	return filepath.WalkDir(top+string(filepath.Separator), func(name string, entry fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, fs.ErrNotExist):
			// A folder was deleted after it was listed.
			return nil
		case err != nil || !entry.Type().IsRegular():
			return err
		}
		return visit(name, entry)
	})
}

func readThrough(ctx context.Context, name string, buffer []byte) (int64, error) {
	file, err := os.Open(name)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	for size := int64(0); ctx.Err() == nil; {
		n, err := file.Read(buffer)
		size += int64(n)
		if errors.Is(err, io.EOF) {
			return size, nil
		} else if err != nil {
			return 0, err
		}
	}
	return 0, ctx.Err()
}
