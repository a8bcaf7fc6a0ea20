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

// atEveryWrite returns a point for each write of the clean run. Controllers race, so a run's
// k-th write need not be the clean run's; a failure names the one that was struck.
func (b *bench) atEveryWrite(try func(r *Run, k int) error) []point {
	var points []point
	for _, write := range b.writes() {
		points = append(points, point{name: strconv.Itoa(write.number), try: func(r *Run) error { return try(r, write.number) }})
	}
	return points
}

// crashes kill the service after a write, before it hears the reply.
func crashes(b *bench) []point {
	return b.atEveryWrite(func(r *Run, k int) error {
		r.inject(fault{after: func(c *call) int {
			if c.number == k && r.strike("killed after write %d, %s", k, c) {
				if err := r.restart(); err != nil {
					r.fail(err)
				}
			}
			return 0
		}})
		return r.playAll()
	})
}

// lostReplies let a write happen, and tell its sender that it timed out.
func lostReplies(b *bench) []point {
	return b.atEveryWrite(func(r *Run, k int) error {
		r.inject(fault{after: func(c *call) int {
			if c.number == k && r.strike("lost the reply to write %d, %s", k, c) {
				return http.StatusGatewayTimeout
			}
			return 0
		}})
		return r.playAll()
	})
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
