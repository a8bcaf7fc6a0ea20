package proof

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// atEveryWrite returns points that strike after each write of the clean run. hit returns the
// status with which to answer, or 0.
func (b *bench) atEveryWrite(what string, hit func(*Run) int) []point {
	strikeAt := func(name string, strikes int, aim func(*Run) func(*call) bool) point {
		return point{name: name, strikes: strikes, try: func(r *Run) error {
			aimedAt := aim(r)
			r.inject(fault{after: func(c *call) int {
				if c.number == 0 || !aimedAt(c) {
					return 0
				}
				r.strikeAgain("%s write %d, %s", what, c.number, c)
				return hit(r)
			}})
			return r.playAll()
		}}
	}
	var points []point
	writes, spacing := b.writes(), b.scenario.Spacing
	for i, write := range writes {
		switch {
		case spacing == 0:
			// Controllers race, so a run's k-th write need not be the clean run's; a failure names the one that was struck.
			points = append(points, strikeAt(strconv.Itoa(write.number), 1, func(*Run) func(*call) bool {
				return func(c *call) bool { return c.number == write.number }
			}))
		case i < spacing:
			points = append(points, strikeAt(fmt.Sprintf("%d-of-%d", i+1, spacing), (len(writes)-i+spacing-1)/spacing, func(r *Run) func(*call) bool {
				return r.everyNth(writes, i, spacing)
			}))
		}
	}
	return points
}

// everyNth picks out the clean run's writes at from, from+n and so on. Each fault shifts the
// numbers of the writes after it, so they are known by their step, name and turn among their like.
func (r *Run) everyNth(writes []recordedCall, from, n int) func(*call) bool {
	var mu sync.Mutex
	picked := map[recordedCall][]bool{}
	for i, write := range writes {
		like := recordedCall{name: write.name, step: write.step}
		picked[like] = append(picked[like], i%n == from)
	}
	return func(c *call) bool {
		mu.Lock()
		defer mu.Unlock()
		like := recordedCall{name: r.scrub(c.String()), step: c.step}
		turns := picked[like]
		if len(turns) == 0 {
			return false
		}
		picked[like] = turns[1:]
		return turns[0]
	}
}

// crashes kill the service after a write, before it hears the reply.
func crashes(b *bench) []point {
	return b.atEveryWrite("killed after", func(r *Run) int {
		if err := r.restart(); err != nil {
			r.fail(err)
		}
		return 0
	})
}

// lostReplies let a write happen, and tell its sender that it timed out.
func lostReplies(b *bench) []point {
	return b.atEveryWrite("lost the reply to", func(*Run) int { return http.StatusGatewayTimeout })
}

const (
	refusalRounds = 6
	// A round refuses calls at this rate, until its budget is spent.
	refusalRate, refusalBudget = 0.3, 12
	// In an outage all writes are refused. Backing off from 5 ms makes 10 tries in that time.
	outage     = 2 * time.Second
	hotLoopTry = 50
)

var refusalCodes = []int{http.StatusConflict, http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusServiceUnavailable}

// refusals answer some calls with errors, and at one write begin a short outage.
func refusals(b *bench) []point {
	var points []point
	for round := range refusalRounds {
		points = append(points, point{name: strconv.Itoa(round + 1), try: func(r *Run) error {
			random := rand.New(rand.NewPCG(b.seed, uint64(round)))
			var mu sync.Mutex
			var began time.Time
			budget, tries := refusalBudget, map[string]int{}
			// Counted in attempts, of which there are at least as many as effective writes.
			untilOutage := 1 + random.IntN((len(b.writes())+1)/2)
			r.inject(fault{before: func(c *call) int {
				mu.Lock()
				defer mu.Unlock()
				if c.step < b.first {
					return 0
				}
				if c.matters() {
					if untilOutage--; untilOutage == 0 {
						began = time.Now()
						r.strike("refused all writes for %s from %s, and other calls at random", outage, c)
					}
				}
				if c.matters() && time.Since(began) < outage {
					if tries[c.String()]++; tries[c.String()] > hotLoopTry {
						r.fail(fmt.Errorf("a hot loop: %s was tried %d times within %s", c, hotLoopTry, outage))
					}
					return refusalCodes[round%len(refusalCodes)]
				}
				// Reads of Kubernetes are left alone: a service that cannot start is restarted by its kubelet.
				if budget == 0 || !c.matters() && c.system == kubernetes || random.Float64() > refusalRate {
					return 0
				}
				budget--
				if c.write {
					return refusalCodes[random.IntN(len(refusalCodes))]
				}
				return refusalCodes[1+random.IntN(len(refusalCodes)-1)]
			}})
			return r.playAll()
		}})
	}
	return points
}

// failovers kill the leader of two processes at the middle write of a step.
func failovers(b *bench) []point {
	var points []point
	for step := range b.scenario.Steps {
		count := 0
		for _, write := range b.writes() {
			if write.step == step {
				count++
			}
		}
		if count == 0 {
			continue
		}
		points = append(points, point{name: "step-" + strconv.Itoa(step+1), try: func(r *Run) error {
			return failOver(r, step, (count+1)/2)
		}})
	}
	return points
}

// leaseHandover is longer than a lease lasts.
const leaseHandover = 20 * time.Second

func failOver(r *Run, step, k int) error {
	// The first process is alone until it has the lease, so it is known to lead.
	const leader, standby = 1, 2
	r.extraPatience = leaseHandover
	var mu sync.Mutex
	r.inject(fault{after: func(c *call) int {
		mu.Lock()
		defer mu.Unlock()
		if c.process == standby && r.struckAt() == "" {
			r.fail(fmt.Errorf("the standby wrote while the leader lived: %s", c))
		}
		if c.step == step {
			if k--; k == 0 && r.strike("killed the leader after write %d, %s", c.number, c) {
				if err := r.kill(leader); err != nil {
					r.fail(err)
				}
			}
		}
		return 0
	}})
	for _, n := range []int{leader, standby} {
		if err := r.start("--leader-elect"); err != nil {
			return err
		}
		if err := r.awaitCall(func(c call) bool {
			return c.process == n && c.resource() == "leases" && (c.write || n == standby)
		}); err != nil {
			return errors.Join(errors.New("the service does not ask for a lease"), err)
		}
	}
	return r.play(0, len(r.bench.scenario.Steps))
}
