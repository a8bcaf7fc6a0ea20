package proof

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// isolations give the process a second copy of the scenario's objects, whose calls fail or hang.
func isolations(b *bench) []point {
	points := []point{
		{name: "writes-fail", try: func(r *Run) error { return besideABadOne(r, (*call).matters, false) }},
		{name: "writes-hang", try: func(r *Run) error { return besideABadOne(r, (*call).matters, true) }},
	}
	if slices.ContainsFunc(b.calls, func(c recordedCall) bool { return c.outside && c.step <= b.first }) {
		outside := func(c *call) bool { return c.system != kubernetes }
		points = append(points, point{name: "outside-hangs", try: func(r *Run) error { return besideABadOne(r, outside, true) }})
	}
	return points
}

func besideABadOne(r *Run, affected func(*call) bool, hang bool) error {
	bad, err := r.bench.newRun(r.ctx)
	if err != nil {
		return err
	}
	defer bad.close()
	// Its objects are in the good run's shard, and reach outside systems through that run's proxies.
	bad.shard = r.shard
	step := Apply(r.bench.manifestsAfter(r.bench.first))
	step.manifests = r.fill.Replace(strings.ReplaceAll(step.manifests, placeholder, bad.Prefix))

	r.inject(fault{before: func(c *call) int {
		if !affected(c) || !c.mentions(bad.Prefix) {
			return 0
		}
		r.strike("broke the calls about a second copy of the objects, from %s", c)
		if hang {
			<-c.request.Context().Done()
		}
		return http.StatusInternalServerError
	}})
	if err := r.start(); err != nil {
		return err
	}
	// Applying can wait for what the service makes, and for these it makes nothing.
	applied := make(chan struct{})
	go func() {
		defer close(applied)
		_ = bad.do(step)
	}()
	defer func() {
		bad.fail(context.Canceled)
		<-applied
	}()
	if err := r.await(cleanPatience, func(context.Context) error {
		if r.struckAt() == "" {
			return errors.New("the service made no call about the second copy")
		}
		return nil
	}); err != nil {
		return err
	}
	if err := r.play(0, r.bench.first+1); err != nil {
		return fmt.Errorf("a broken object holds up another: %w", err)
	}
	return nil
}

var digits = regexp.MustCompile(`\d+`)

// hangUpTime is for a service that gives up at the very deadline to be heard doing so.
const hangUpTime = 5 * time.Second

// deadlines let one call of each operation on an outside system hang.
func deadlines(b *bench) []point {
	var operations []string
	for _, c := range b.calls {
		if c.outside && c.step >= b.first {
			operations = append(operations, digits.ReplaceAllString(c.name, "N"))
		}
	}
	slices.Sort(operations)
	var points []point
	for _, operation := range slices.Compact(operations) {
		points = append(points, point{name: operation, try: func(r *Run) error {
			r.extraPatience = b.Deadline + hangUpTime
			ended := make(chan struct{})
			r.inject(fault{before: func(c *call) int {
				if c.step < b.first || digits.ReplaceAllString(r.scrub(c.String()), "N") != operation || !r.strike("let %s hang", c) {
					return 0
				}
				defer close(ended)
				select {
				case <-c.request.Context().Done():
				case <-time.After(b.Deadline + hangUpTime):
					r.fail(fmt.Errorf("%s has no deadline: it still waited after %s", c, b.Deadline))
				}
				return http.StatusGatewayTimeout
			}})
			if err := r.playAll(); err != nil || r.struckAt() == "" {
				return err
			}
			// A call that nothing waits for, such as a poll, may still hang.
			<-ended
			return r.trouble()
		}})
	}
	return points
}
