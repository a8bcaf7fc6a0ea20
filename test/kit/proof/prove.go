package proof

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// point is one run with one kind of fault.
type point struct {
	name  string
	bench *bench
	// strikes is how many fault points the run stands for, if more than one.
	strikes int
	try     func(*Run) error
}

// checks are in the order in which they start: those that mostly wait go first.
var checks = []struct {
	name   string
	points func(*bench) []point
	// sample is how many of its points make test tries.
	sample int
}{
	{"deadline", deadlines, 1},
	{"failover", failovers, 1},
	{"rest", rests, 1},
	{"stale", staleReads, 1},
	{"refusals", refusals, 1},
	{"crash", crashes, 2},
	{"lost-reply", lostReplies, 1},
	{"drift", drifts, 1},
	{"history", histories, 1},
	{"isolation", isolations, 1},
}

// parallel is how many runs share the control plane. A run mostly waits.
const parallel = 4

// selection says which points to try.
type selection struct {
	seed uint64
	// only matches "SCENARIO/CHECK/POINT". Without it a sample is tried.
	only *regexp.Regexp
}

// report is the outcome of one or more scenarios.
type report struct {
	// missed counts the points whose fault never struck, as when a run needs fewer writes.
	points, missed int
	failures       []string
}

// Test proves the scenarios, and prints a summary. It tries a seeded sample of the fault points,
// or those that the pattern in QUINTET_POINTS matches. QUINTET_SEED sets the seed.
func Test(t *testing.T, subject Subject, scenarios ...Scenario) {
	t.Helper()
	chosen := selection{seed: 1}
	var err error
	if text := os.Getenv("QUINTET_SEED"); text != "" {
		if chosen.seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			t.Fatalf("QUINTET_SEED: %v", err)
		}
	}
	if text := os.Getenv("QUINTET_POINTS"); text != "" {
		if chosen.only, err = regexp.Compile(text); err != nil {
			t.Fatalf("QUINTET_POINTS: %v", err)
		}
	}

	start := time.Now()
	scenarios = chosen.among(scenarios)
	total := prove(t.Context(), subject, scenarios, chosen, t.Logf)
	for _, failure := range total.failures {
		t.Error(failure)
	}
	if total.points == 0 && len(total.failures) == 0 {
		t.Errorf("no fault point matches %q", chosen.only)
	}
	fmt.Printf("proof of %s: %d scenarios, %d fault points (%d not reached), %d failures, seed %d, %.0f s\n",
		subject.Service, len(scenarios), total.points, total.missed, len(total.failures), chosen.seed, time.Since(start).Seconds())
}

// among spares the clean runs of other scenarios if the pattern starts with the name of one.
func (s selection) among(scenarios []Scenario) []Scenario {
	for _, scenario := range scenarios {
		if s.only != nil && strings.HasPrefix(s.only.String(), "^"+scenario.Name+"/") && !strings.Contains(s.only.String(), "|") {
			return []Scenario{scenario}
		}
	}
	return scenarios
}

func prove(ctx context.Context, subject Subject, scenarios []Scenario, chosen selection, logf func(string, ...any)) report {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	benches, err := newBenches(ctx, subject, scenarios, chosen.seed)
	if err != nil {
		return report{failures: []string{err.Error()}}
	}
	var outcome report
	var mu sync.Mutex
	// tryAll returns the benches on which a point failed.
	tryAll := func(points []point) (failed []*bench) {
		var group errgroup.Group
		group.SetLimit(parallel)
		for _, p := range points {
			group.Go(func() error {
				start := time.Now()
				struck, failure := p.bench.try(ctx, p)
				logf("%s: failed=%t, %.1f s", p.name, failure != "", time.Since(start).Seconds())
				mu.Lock()
				defer mu.Unlock()
				if failure != "" {
					outcome.failures, failed = append(outcome.failures, failure), append(failed, p.bench)
				} else {
					outcome.missed += max(p.strikes, 1) - struck
				}
				outcome.points += max(p.strikes, 1)
				return nil
			})
		}
		_ = group.Wait()
		return failed
	}

	var clean []point
	for _, b := range benches {
		clean = append(clean, point{name: b.scenario.Name + "/clean", bench: b, try: (*Run).record})
	}
	broken := tryAll(clean)
	if path := os.Getenv("QUINTET_STATES"); path != "" {
		dump(benches, path, logf)
	}
	points := choose(slices.DeleteFunc(benches, func(b *bench) bool { return slices.Contains(broken, b) }), chosen)
	outcome.points, outcome.missed = 0, 0
	tryAll(points)
	return outcome
}

// unsafeInName matches what a shell or make would not pass on as it is.
var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// choose draws a sample from all scenarios together, so that one more scenario costs only its clean run.
func choose(benches []*bench, chosen selection) []point {
	random := rand.New(rand.NewPCG(chosen.seed, 0))
	var all []point
	for _, check := range checks {
		var points []point
		for _, b := range benches {
			for _, p := range check.points(b) {
				p.bench, p.name = b, b.scenario.Name+"/"+check.name+"/"+strings.Trim(unsafeInName.ReplaceAllString(p.name, "-"), "-")
				points = append(points, p)
			}
		}
		if chosen.only != nil {
			points = slices.DeleteFunc(points, func(p point) bool { return !chosen.only.MatchString(p.name) })
		} else {
			random.Shuffle(len(points), func(i, j int) { points[i], points[j] = points[j], points[i] })
			points = points[:min(len(points), check.sample)]
		}
		all = append(all, points...)
	}
	return all
}

// try runs one point, and returns how often its fault struck, or the text of its failure.
func (b *bench) try(ctx context.Context, p point) (struck int, failure string) {
	r, err := b.newRun(ctx)
	if err != nil {
		return 0, err.Error()
	}
	defer r.close()
	if err = p.try(r); err == nil {
		err = r.trouble()
	}
	if err == nil {
		return len(r.strikes()), ""
	}
	return 0, fmt.Sprintf("%s failed with seed %d (%s is %s)\n  fault: %s\n  %v\n  %s\n  replay: make prove SERVICES=%s SEED=%d POINTS='^%s\\z'",
		p.name, b.seed, placeholder, r.Prefix, cmp.Or(r.struckAt(), "none"), err, r.log(), b.Service, b.seed, p.name)
}

// dump writes the clean runs' states and writes to a file, for whoever writes a scenario's patterns.
func dump(benches []*bench, path string, logf func(string, ...any)) {
	var text strings.Builder
	for _, b := range benches {
		for i, recorded := range b.states {
			fmt.Fprintf(&text, "== %s, step %d\n", b.scenario.Name, i+1)
			for _, write := range b.writes() {
				if write.step == i {
					fmt.Fprintf(&text, "write %d: %s\n", write.number, write.name)
				}
			}
			text.WriteString(strings.Join(recorded.all(), "\n") + "\n")
		}
	}
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		logf("QUINTET_STATES: %v", err)
	}
}
