package rollout

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	tick       = 10 * time.Second
	simTimeout = 2 * time.Minute
)

// shop is a pool with its workload, as the simulated cluster has them.
type shop struct {
	Pool
	wave  int
	image string
	// rejects is set while the API server refuses its updates.
	rejects bool
}

// world is a cluster in which a controller runs only when something has changed, or when it asked to.
type world struct {
	*testing.T
	random *rand.Rand
	shops  []*shop
	now    time.Time

	limit, maxFailed, holdAfter int
	soak                        time.Duration
	// images has each revision's. One that starts with "bad" never gets ready.
	images           map[string]string
	history          []string
	target, rollback string

	lossRate    float64
	dirty       bool
	wakeAt      time.Time
	last        Decision
	starts      int
	progressing *metav1.Condition
}

func newWorld(t *testing.T, seed uint64) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	w := &world{
		T: t, random: random, now: now, images: map[string]string{}, lossRate: 0.15,
		limit: 1 + random.IntN(4), maxFailed: random.IntN(3), soak: time.Duration(random.IntN(3)) * 3 * tick,
	}
	w.release("good-0")
	for i := range 2 + random.IntN(11) {
		ring := random.IntN(3)
		p := site(fmt.Sprintf("%c%d", 'a'+ring, i))
		p.Revision = w.target
		w.shops = append(w.shops, &shop{Pool: p, wave: ring + 1, image: "good-0"})
	}
	return w
}

func (w *world) release(image string) {
	w.target, w.rollback = fmt.Sprintf("v%d", len(w.history)), ""
	w.images[w.target], w.history = image, slices.Insert(w.history, 0, w.target)
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

// disturb is what users and networks do.
func (w *world) disturb() {
	s := w.shops[w.random.IntN(len(w.shops))]
	switch w.random.IntN(60) {
	case 0:
		w.release(fmt.Sprint("good-", len(w.history)))
	case 1:
		w.release(fmt.Sprint("bad-", len(w.history)))
	case 2: // a change of replicas
		w.release(w.images[w.target])
	case 3:
		w.rollback = w.history[w.random.IntN(len(w.history))]
		w.target = w.rollback
	case 4, 5, 6, 7, 8:
		s.Offline = !s.Offline && w.chance(0.6)
	case 9, 10:
		s.Held = !s.Held && w.chance(0.5)
	case 11:
		s.rejects = !s.rejects && w.chance(0.5)
	case 12:
		w.holdAfter = w.random.IntN(3)
	default:
		return
	}
	w.dirty = true
}

// run is what Kubernetes does in a tick. In calm weather every good image is ready within it.
func (w *world) run(calm bool) {
	w.now = w.now.Add(tick)
	for _, s := range w.shops {
		before := s.Pool
		s.Observed = s.Observed || calm || w.chance(0.8)
		switch bad := strings.HasPrefix(s.image, "bad"); {
		case !s.Observed || s.Complete || s.Offline:
		case bad && w.chance(0.1):
			s.Trouble = "ProgressDeadlineExceeded"
		case !bad && (calm || w.chance(0.35)):
			s.Complete, s.Trouble = true, ""
		}
		w.dirty = w.dirty || before.Observed != s.Observed || before.Complete != s.Complete || before.Trouble != s.Trouble
	}
}

func (w *world) input() Input {
	settings := fmt.Sprintf("%s max-in-flight=%d max-failed=%d timeout=%s soak=%s", rings, w.limit, w.maxFailed, simTimeout, w.soak)
	if w.holdAfter > 0 {
		settings += fmt.Sprint(" hold-after=", w.holdAfter)
	}
	if w.rollback != "" {
		settings += " rollback-to=" + w.rollback
	}
	in := input(w.T, settings)
	in.Revision, in.Target, in.History, in.Now, in.Progressing = w.target, Target(w.target, nil), w.history, w.now, w.progressing
	for _, s := range w.shops {
		s.Pending = s.image != w.images[w.target]
		in.Pools = append(in.Pools, s.Pool)
	}
	return in
}

// reconcile is the controller. Any of its writes may be lost.
func (w *world) reconcile() {
	if !w.dirty && (w.wakeAt.IsZero() || w.now.Before(w.wakeAt)) {
		return
	}
	w.dirty, w.wakeAt = false, time.Time{}
	in, tried := w.input(), map[string]bool{}
	d := Decide(in)
	for {
		next := slices.IndexFunc(d.Starts, func(name string) bool { return !tried[name] })
		if next < 0 {
			break
		}
		i := slices.IndexFunc(w.shops, func(s *shop) bool { return s.Name == d.Starts[next] })
		s := w.shops[i]
		if tried[s.Name] = true; s.rejects {
			in.Pools[i].Refused = "denied"
			d = Decide(in)
			continue
		}
		w.mayStart(s)
		w.write(s, d.Steps[s.Name])
	}
	for _, s := range w.shops {
		if step := d.Steps[s.Name]; !tried[s.Name] && step.Stamp != s.Stamp {
			w.write(s, step)
		}
	}
	if w.last, w.progressing = d, d.Progressing; d.Wake > 0 {
		w.wakeAt = w.now.Add(d.Wake)
	}
}

func (w *world) write(s *shop, step Step) {
	if w.dirty = true; w.chance(w.lossRate) {
		return
	}
	if s.Stamp, s.Observed = step.Stamp, false; step.Start {
		s.image, s.Revision, s.Complete, s.Trouble = w.images[w.target], w.target, false, ""
		w.starts++
	}
	var flying []string
	for _, s := range w.shops {
		if w.updating(s) && !w.failed(s) {
			flying = append(flying, s.Name)
		}
	}
	if len(flying) > w.limit {
		w.Fatalf("%v are in flight, and the cap is %d", flying, w.limit)
	}
}

// record is a stamp, read without the package's help.
type record struct {
	Started, Finished time.Time
	Offline, Resumed  bool
}

func (s *shop) record() (r record) {
	_ = json.Unmarshal([]byte(s.Stamp), &r) // no stamp is the zero record
	return r
}

func (w *world) updating(s *shop) bool {
	r := s.record()
	return s.image == w.images[w.target] && !r.Started.IsZero() && r.Finished.IsZero() && !r.Offline
}

func (w *world) failed(s *shop) bool {
	r := s.record()
	return w.updating(s) && (s.Trouble != "" && !r.Resumed || w.now.Sub(r.Started) >= simTimeout)
}

// mayStart holds a start to the rules beside the cap.
func (w *world) mayStart(s *shop) {
	if s.Offline || s.image == w.images[w.target] {
		w.Fatalf("%s is started, though it is offline or up to date", s.Name)
	}
	if w.rollback != "" {
		return
	}
	if s.Held || w.holdAfter > 0 && s.wave > w.holdAfter {
		w.Fatalf("%s is started despite a hold", s.Name)
	}
	failures := 0
	for _, other := range w.shops {
		if other.Offline || other.Held {
			continue
		}
		if w.failed(other) && !other.Complete {
			failures++
		}
		// Only a pool that the last target broke may jump the queue.
		if other.wave >= s.wave || !s.Complete {
			continue
		}
		if other.image != w.images[w.target] && !other.rejects || w.updating(other) && !w.failed(other) {
			w.Fatalf("%s is started before %s, of an earlier wave, is done", s.Name, other.Name)
		}
		if other.image == w.images[w.target] && w.now.Sub(other.record().Finished) < w.soak {
			w.Fatalf("%s is started before %s has soaked", s.Name, other.Name)
		}
	}
	if failures > w.maxFailed {
		w.Fatalf("%s is started after %d failures", s.Name, failures)
	}
}

func TestSimulatedRolloutsKeepTheCapAndEnd(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, seed)
			for range 200 {
				w.disturb()
				w.run(false)
				if w.reconcile(); w.progressing != nil {
					outcomes[w.progressing.Reason]++
				}
			}

			// Everything is put right, and the target changes only if it is bad.
			for _, s := range w.shops {
				s.Offline, s.Held, s.rejects = false, false, false
			}
			if w.holdAfter, w.dirty = 0, true; strings.HasPrefix(w.images[w.target], "bad") {
				w.release("good-at-last")
			}
			before := w.starts
			for range 150 {
				w.run(true)
				w.reconcile()
			}
			if w.dirty || !w.wakeAt.IsZero() || w.last.Ready.Reason != "AllPoolsReady" {
				t.Fatalf("it has not come to rest: %v; %s", w.last.Blocker, text(w.progressing))
			}
			if w.starts-before > len(w.shops) || slices.ContainsFunc(w.shops, func(s *shop) bool { return s.image != w.images[w.target] }) {
				t.Fatal("some pool was restarted twice, or not at all")
			}
		})
	}
	for _, reason := range []string{reasonUpdating, reasonSoaking, reasonHeld, reasonHalted, reasonComplete} {
		if outcomes[reason] == 0 {
			t.Errorf("no simulated rollout was ever %s", reason)
		}
	}
}
