package mount

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"quintet.dev/services/dataset-watch/internal/mount/contract"
)

// lockCache takes a cache for this process alone, since two rclones on one can corrupt it.
//
// A sidecar takes the first free one within the folder. So a node has no more caches than
// it had sidecars at once, and a later pod finds the files and the queue of an earlier one.
func (s *supervisor) lockCache(ctx context.Context) error {
	for slot, root := 0, s.cacheDir; ; slot++ {
		if s.sidecar {
			s.cacheDir = filepath.Join(root, fmt.Sprint(contract.SidecarCache, slot))
		}
		if err := os.MkdirAll(s.cacheDir, 0o700); err != nil {
			return fmt.Errorf("--cache-dir: %w", err)
		}
		s.cacheLock = flock.New(filepath.Join(s.cacheDir, "lock"))
		if locked, err := s.cacheLock.TryLock(); locked || err != nil {
			return err
		}
		if !s.sidecar {
			s.report("an earlier FUSE pod on this node still has the cache; it may be uploading")
			_, err := s.cacheLock.TryLockContext(ctx, 4*poll)
			return err
		}
	}
}

// queued counts a tree's files that await upload. Records that cannot be read count as one.
func (s *supervisor) queued(tree string) int {
	count, err := contract.QueuedIn(filepath.Join(s.cacheDir, contract.RecordsDir, tree))
	if err != nil {
		s.log.Error("Cannot read the cache's records", "error", err)
		return count + 1
	}
	return count
}

// dropOtherCaches removes what was cached of earlier sources, which no quota would ever trim.
func (s *supervisor) dropOtherCaches(j *job) {
	// The folder is missing before the first mount.
	trees, _ := os.ReadDir(filepath.Join(s.cacheDir, contract.RecordsDir))
	for _, tree := range trees {
		name := tree.Name()
		if name == j.Name {
			continue
		}
		data, records := filepath.Join(s.cacheDir, contract.DataDir, name), filepath.Join(s.cacheDir, contract.RecordsDir, name)
		if count := s.queued(name); count > 0 {
			s.log.Error("Files written to an earlier source were never uploaded; copy them by hand", "files", count, "folder", data)
		} else if err := errors.Join(os.RemoveAll(data), os.RemoveAll(records)); err != nil {
			s.log.Error("Cannot remove the cache of an earlier source", "error", err)
		}
	}
}

// confine stops rclone from following symbolic links in volumes. Whoever can write one
// could else swap a listed folder for a link, and reach this privileged container's files.
func confine(j *job) error {
	for _, source := range j.Sources {
		if source.Folder == "" || !isMounted(source.Folder) {
			continue
		}
		// An old kernel cannot. Reading gives only this Dataset's own keys and cache, but writing could replace rclone.
		if err := forbidLinks(source.Folder); err != nil && j.writable {
			return fmt.Errorf("%s: a writable local:// or pvc:// source needs Linux 5.14 or later (%w); use accessModes: [ReadOnlyMany]", source.Field, err)
		}
	}
	return nil
}
