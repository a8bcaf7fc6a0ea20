package mount

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"quintet.dev/services/dataset-watch/internal/mount/contract"
	"quintet.dev/services/dataset-watch/internal/rclone"
	"quintet.dev/services/dataset-watch/internal/source"
)

const (
	// probeTimeout is long, since rclone prints nothing of a flat bucket before it has the first page.
	probeTimeout = 2 * time.Minute
	listTimeout  = 6 * time.Hour
	// probesAtOnce bounds memory: each is a process.
	probesAtOnce = 4
)

// probe lists the top of each source, and returns a message for each that fails.
func (s *supervisor) probe(ctx context.Context, j *job) []string {
	config := s.private("probe.conf")
	written := rclone.WriteConfig(config, j.Config)
	failures := make([]string, len(j.Sources))
	turns := make(chan struct{}, probesAtOnce)
	var group sync.WaitGroup
	for i, one := range j.Sources {
		group.Go(func() {
			turns <- struct{}{}
			defer func() { <-turns }()
			err := written
			if err == nil {
				err = probeSource(ctx, j, config, one)
			}
			if err != nil {
				failures[i] = fmt.Sprintf("%s cannot be listed (%v): check its address, which must be a folder, and its credentials", one.Field, err)
			}
		})
	}
	group.Wait()
	return slices.DeleteFunc(failures, func(failure string) bool { return failure == "" })
}

func probeSource(ctx context.Context, j *job, config string, one source.Source) error {
	if one.Folder != "" {
		if info, err := os.Stat(one.Folder); err != nil {
			return errors.New("this pod lacks its volume")
		} else if !info.IsDir() {
			return errors.New("it is a file")
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// The first entry shows that the source answers; a bucket may have millions more.
	first := &firstWrite{then: cancel}
	var log bytes.Buffer
	command := exec.CommandContext(ctx, "rclone", "lsf", one.Remote, "--config="+config,
		"--retries=1", "--low-level-retries=1", "--contimeout=10s", "--timeout=30s", "--http-no-head")
	command.Stdout, command.Stderr = first, &log
	switch err := command.Run(); {
	case err == nil || first.seen:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("no answer in %s", probeTimeout)
	case log.Len() == 0:
		return err
	}
	return errors.New(j.Cause(log.String()))
}

// firstWrite discards what it gets, and calls then.
type firstWrite struct {
	seen bool
	then func()
}

func (w *firstWrite) Write(data []byte) (int, error) {
	w.seen = true
	w.then()
	return len(data), nil
}

// list counts the sources if --count asks for it, and carries out refreshes, one at a time.
func (s *supervisor) list(ctx context.Context, p *process) {
	for ctx.Err() == nil {
		s.mu.Lock()
		// A count that failed, or that a restart cut short, is still due.
		due, tokens := s.stats.Counting, slices.Clone(s.pending)
		s.mu.Unlock()
		if due {
			s.relist(ctx, p, tokens)
			// The port is open to the cluster, so nobody may keep the sources busy through it.
			select {
			case <-ctx.Done():
			case <-time.After(s.recheck):
			}
			continue
		}
		select {
		case <-ctx.Done():
		case <-s.wake:
		}
	}
}

func (s *supervisor) relist(ctx context.Context, p *process, tokens []string) {
	limited, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var err error
	if len(tokens) > 0 {
		err = p.reload(limited)
	}
	var totals *contract.Totals
	if err == nil {
		totals, err = s.measure(limited, p.job)
	}
	if err != nil {
		if ctx.Err() == nil {
			s.log.Error("Cannot list the sources; trying again", "error", err)
		}
		return
	}
	s.update(func(stats *contract.Stats) {
		s.pending = s.pending[len(tokens):]
		stats.Totals, stats.Counting = totals, len(s.pending) > 0
		for _, token := range tokens {
			if stats.Refreshed != "" {
				stats.Earlier = append(slices.Clone(stats.Earlier[max(0, len(stats.Earlier)-maxTokens):]), stats.Refreshed)
			}
			stats.Refreshed = token
		}
	})
}

// reload has rclone read every listing again.
func (p *process) reload(ctx context.Context) error {
	var answer struct {
		Result map[string]string `json:"result"`
	}
	if err := p.call(ctx, "vfs/refresh", url.Values{"recursive": {"true"}}, &answer); err != nil {
		return err
	}
	if result := answer.Result[""]; result != "OK" {
		return errors.New(p.Cause(result))
	}
	return nil
}

func (s *supervisor) measure(ctx context.Context, j *job) (*contract.Totals, error) {
	var log bytes.Buffer
	command := exec.CommandContext(ctx, "rclone", "size", "--json", j.Remote, "--config="+s.private("mount.conf"))
	command.Stderr = &log
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, j.Cause(log.String()))
	}
	var size struct{ Count, Bytes int64 }
	err = json.Unmarshal(out, &size)
	return &contract.Totals{Bytes: size.Bytes, Files: size.Count}, err
}
