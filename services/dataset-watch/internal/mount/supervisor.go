package mount

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"quintet.dev/services/dataset-watch/internal/mount/contract"
)

const firstBackoff = 100 * time.Millisecond

type supervisor struct {
	settings
	log       *slog.Logger
	cacheLock *flock.Flock
	// wake says that pending has grown.
	wake chan struct{}

	mu    sync.Mutex
	stats contract.Stats
	// serving is the rclone that holds the target, or nil.
	serving *process
	// pending are the tokens of the refreshes that are not done.
	pending []string
}

// outcome is why rclone's time at the target ended.
type outcome int

const (
	// stopped is by a signal or an unmount.
	stopped outcome = iota
	died
	superseded
)

func (s *supervisor) update(change func(*contract.Stats)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.stats)
}

// report records what is wrong, or that nothing is.
func (s *supervisor) report(problem string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if problem == s.stats.Problem {
		return
	}
	s.stats.Problem = problem
	if problem != "" {
		s.log.Error("The mount has a problem", "problem", problem)
	}
	// For mount-check, which has no port to ask. Without the file it only says less.
	_ = os.WriteFile(s.private(problemFile), []byte(problem), 0o600)
}

// run starts rclone again and again, until it is told to stop.
func (s *supervisor) run(ctx context.Context) error {
	for backoff := firstBackoff; ; backoff = min(2*backoff, s.recheck) {
		began := time.Now()
		p, failing, err := s.mount(ctx)
		switch {
		case err != nil:
			if ctx.Err() == nil {
				s.report(err.Error())
			}
		case s.watch(ctx, p, failing) == stopped:
			return s.finish(ctx, p)
		default:
			p.stop()
		}
		if time.Since(began) > s.recheck {
			backoff = firstBackoff
		}
		select {
		case <-ctx.Done():
			return s.finish(ctx, nil)
		case <-time.After(backoff):
		}
	}
}

// mount starts rclone at the target, and returns the failures of single sources.
func (s *supervisor) mount(ctx context.Context) (*process, []string, error) {
	j, err := s.load(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := detach(j.target); err != nil {
		return nil, nil, err
	}
	// rclone would mount even so, and pods would start only to get EIO from every read.
	failing := s.probe(ctx, j)
	if len(failing) == len(j.Sources) {
		return nil, nil, errors.New(strings.Join(failing, "; "))
	}
	s.dropOtherCaches(j)
	p, err := s.start(ctx, j, j.target)
	return p, failing, err
}

// watch follows a mounted rclone until its time is over.
func (s *supervisor) watch(ctx context.Context, p *process, failing []string) outcome {
	s.log.Info("Mounted", "target", p.at, "writable", p.writable)
	s.mu.Lock()
	s.serving = p
	s.mu.Unlock()

	// Side by side, so that a slow source never delays a restart.
	background, cancel := context.WithCancel(ctx)
	replace := make(chan struct{})
	var group sync.WaitGroup
	group.Go(func() { s.list(background, p) })
	group.Go(func() {
		if s.awaitBetter(background, p.job, failing) {
			close(replace)
		}
	})
	defer func() {
		cancel()
		group.Wait()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.serving, s.stats.Ready = nil, false
	}()

	select {
	case <-ctx.Done():
		return stopped
	case <-replace:
		s.log.Info("Mounting again, since the old settings fail and there are new ones")
		return superseded
	case <-p.exited:
	}
	if p.err == nil {
		return stopped
	}
	s.update(func(stats *contract.Stats) { stats.Ready, stats.Restarts = false, stats.Restarts+1 })
	s.report("rclone ended (" + p.err.Error() + ") and is being started again")
	return died
}

// awaitBetter keeps readiness current, and returns true when the config on disk should
// replace j. A restart breaks every open file, so that is only when j fails and the new
// one does better, as after a key was corrected or rotated.
func (s *supervisor) awaitBetter(ctx context.Context, j *job, failing []string) bool {
	for ctx.Err() == nil {
		problem, mounted := strings.Join(failing, "; "), isMounted(j.target)
		if !mounted {
			// rclone lives on for as long as a pod's bind does.
			problem = "the Dataset was unmounted on the node, so no new pod can use it; delete the FUSE pod"
		}
		s.report(problem)
		s.update(func(stats *contract.Stats) { stats.Ready = mounted && (stats.Ready || problem == "") })
		select {
		case <-ctx.Done():
			return false
		case <-time.After(s.recheck):
		}
		next, err := s.load(ctx)
		changed := err == nil && !next.same(j)
		if changed || len(failing) > 0 {
			failing = s.probe(ctx, j)
		}
		// Uploads that are queued for one tree would never be made by another.
		if changed && len(failing) > 0 && (next.Name == j.Name || s.queued(j.Name) == 0) && len(s.probe(ctx, next)) < len(failing) {
			return ctx.Err() == nil
		}
	}
	return false
}

// finish uploads what is queued, which rclone does not do when it is stopped, and unmounts.
// p is nil between two starts.
func (s *supervisor) finish(ctx context.Context, p *process) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.drainTimeout)
	defer cancel()
	var j *job
	if p != nil {
		j = p.job
		p.drain(ctx)
		p.stop()
	} else if j, _ = s.load(ctx); j == nil {
		// The problem has been reported, and without a config nothing can be uploaded.
		return nil
	}
	if j.writable && s.queued(j.Name) > 0 && ctx.Err() == nil {
		// After an unmount rclone is gone at once. Another on the same cache takes over its queue.
		if next, err := s.start(ctx, j, s.private("drain")); err != nil {
			s.log.Error("Cannot start rclone for the queued uploads", "error", err)
		} else {
			next.drain(ctx)
			next.stop()
		}
	}
	if left := s.queued(j.Name); left > 0 {
		s.log.Error("Files were not uploaded; they stay in the cache for the next mount on this node", "files", left, "cache", s.cacheDir)
	}
	return detach(j.target)
}
