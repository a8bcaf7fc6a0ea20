package rollout

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/shared/condition"
)

// Input is all that a decision depends on.
type Input struct {
	Policy Policy
	// Revision is the target revision's name, and Target what [Target] makes of it.
	Revision, Target string
	// History names the app's revisions, newest first.
	History []string
	Pools   []Pool
	// Progressing is the app's stored condition of that type, or nil. Events mark changes from it.
	Progressing *metav1.Condition
	Now         time.Time
}

// Step is the decision for one pool.
type Step struct {
	// Start is set if a pending pool gets the wanted pod template now.
	Start bool
	// Stamp is the value that the workload's [StampAnnotation] must have, in the same write
	// as the pod template. If it is empty, the workload must have none.
	Stamp string
	// Revision is the one to make a missing workload from.
	Revision string
}

// Decision is what one pass does and says.
type Decision struct {
	Steps map[string]Step
	// Starts names the pools to start, in the order in which to write them. If the API server
	// refuses one in a staged rollout, set its Refused and decide again before writing the next.
	Starts []string
	// TakesSlots is set if the cap rests on this decision, which must then come from fresh reads.
	TakesSlots bool
	// Waves is the number of waves that have a pool with an old pod template.
	Waves int

	// Blocker is why the app is not ready. If it is nil, Ready is the true condition.
	Blocker *condition.Problem
	Ready   metav1.Condition
	// Progressing is nil if the app is not staged, and should have no such condition.
	Progressing *metav1.Condition
	Events      []Event
	// Wake is how soon a timeout or a soak ends, or zero.
	Wake time.Duration
}

// pass is a decision in the making.
type pass struct {
	Input
	members []*member
	// proven is set once a pool has been done on the target.
	proven bool
	// unsure is set if the next pass may find that a pool has failed.
	unsure bool
	// wave is the first with work to do, or 0.
	wave                     int
	halted, holding, soaking bool
	started                  []*member
	takesSlots               bool
	wake                     time.Duration
}

// Decide returns which pools may be updated now, and what to report.
func Decide(in Input) Decision {
	r := newPass(in)
	d := Decision{Steps: make(map[string]Step, len(r.members)), TakesSlots: r.takesSlots, Wake: r.wake}
	previous, waves := r.previous(), map[int]bool{}
	for _, m := range r.members {
		if m.Pending {
			waves[m.wave] = true
		}
		step := Step{Stamp: m.Stamp}
		if m.next != nil {
			step.Stamp = m.next.String()
		}
		if m.Missing {
			step.Revision = in.Revision
			if previous != "" && !r.open(m.wave) {
				step.Revision = previous
			}
		}
		d.Steps[m.Name] = step
	}
	for _, m := range r.started {
		step := Step{Start: true}
		if in.Policy.Staged {
			step.Stamp = m.next.String()
		}
		d.Steps[m.Name], d.Starts = step, append(d.Starts, m.Name)
	}
	d.Waves = len(waves)
	r.report(&d)
	return d
}

func (r *pass) rollingBack() bool { return r.Policy.RollbackTo != "" }

// in returns the members that are in one of these states, in name order.
func (r *pass) in(states ...state) []*member {
	return r.where(func(m *member) bool { return slices.Contains(states, m.state) })
}

func (r *pass) where(match func(*member) bool) []*member {
	var found []*member
	for _, m := range r.members {
		if match(m) {
			found = append(found, m)
		}
	}
	return found
}

func (r *pass) survey() {
	for _, p := range r.Pools {
		m := &member{Pool: p, wave: r.Policy.Wave(p.Labels), stamp: readStamp(p.Stamp)}
		r.proven = r.proven || r.touched(m) && !m.stamp.unfinished()
		r.members = append(r.members, m)
	}
	slices.SortFunc(r.members, func(a, b *member) int { return cmp.Compare(a.Name, b.Name) })
	for _, m := range r.members {
		r.classify(m)
	}
	// A pool that breaks after it was done is what a soak is for. With no pool left to
	// protect, it is the workload's own affair.
	if len(r.in(pending)) > 0 {
		for _, m := range r.in(done) {
			if !m.Complete {
				r.judge(m)
			}
		}
	}
}

// schedule hands out the free slots.
func (r *pass) schedule() {
	r.halted = !r.rollingBack() && len(r.in(failed)) > r.Policy.maxFailed.of(len(r.members))
	r.wave = firstWave(r.in(pending, inFlight, returned))
	limit, flying := max(1, r.Policy.maxInFlight.of(len(r.members))), len(r.in(inFlight))

	// These have the pod template already, so nothing is gained by making them wait for a wave.
	for _, m := range r.in(returned) {
		if flying < limit {
			m.state, m.next = inFlight, &stamp{Target: r.Target, Started: r.Now, Resumed: true}
			flying, r.takesSlots = flying+1, true
			r.wakeIn(r.Policy.timeout)
		}
	}
	if r.halted || r.unsure && !r.rollingBack() {
		return
	}
	if !r.proven && r.skippedAWave() {
		limit = 1
	}
	queue := r.queue()
	r.started = queue[:max(0, min(len(queue), limit-flying))]
	for _, m := range r.started {
		m.state, m.next, r.takesSlots = inFlight, &stamp{Target: r.Target, Started: r.Now}, true
		r.wakeIn(r.Policy.timeout)
	}
}

func firstWave(members []*member) int {
	if len(members) == 0 {
		return 0
	}
	return slices.MinFunc(members, func(a, b *member) int { return cmp.Compare(a.wave, b.wave) }).wave
}

// skippedAWave reports whether some wave before the present one has tried the target on no pool.
func (r *pass) skippedAWave() bool {
	for wave := 1; wave < r.wave; wave++ {
		if !slices.ContainsFunc(r.members, func(m *member) bool { return m.wave == wave && r.touched(m) }) {
			return true
		}
	}
	return false
}

// queue returns the pending pools that may start, most urgent first.
func (r *pass) queue() []*member {
	waiting := r.in(pending)
	if !r.rollingBack() && firstWave(waiting) == r.wave {
		r.holding = r.Policy.holds(r.wave)
		if left := r.soakLeft(r.wave); !r.holding && left > 0 {
			r.soaking = true
			r.wakeIn(left)
		}
	}
	queue := slices.DeleteFunc(waiting, func(m *member) bool {
		// A pool that the last target broke does not wait for its wave: it has nothing to lose.
		if m.stamp.unfinished() && r.broken(m) && !r.Policy.holds(m.wave) {
			return false
		}
		return m.wave != r.wave || r.holding || r.soaking
	})
	urgency := func(m *member) int {
		switch {
		case r.broken(m):
			return 0
		case m.stamp.unfinished(): // its pods are restarting anyway
			return 1
		}
		return 2
	}
	slices.SortStableFunc(queue, func(a, b *member) int { return cmp.Compare(urgency(a), urgency(b)) })
	return queue
}

// soakLeft returns how long a wave must yet wait for those before it. It takes no
// notice of targets, so a change of replicas does not cut a soak short.
func (r *pass) soakLeft(wave int) time.Duration {
	var left time.Duration
	for _, m := range r.members {
		if r.Policy.soak > 0 && m.wave < wave && !m.Pending && m.stamp != nil && !m.stamp.unfinished() {
			left = max(left, m.stamp.Finished.Add(r.Policy.soak).Sub(r.Now))
		}
	}
	return left
}

// open reports whether a new pool in this wave may have the target.
func (r *pass) open(wave int) bool {
	if !r.Policy.Staged || r.rollingBack() {
		return true
	}
	return !r.halted && (r.wave == 0 || wave <= r.wave) && !r.Policy.holds(wave) && r.soakLeft(wave) <= 0
}

// previous returns the newest revision but the target that a pool still runs, or "".
// One that has broken a pool comes last.
func (r *pass) previous() string {
	running, suspect := map[string]bool{}, map[string]bool{}
	for _, m := range r.members {
		if m.Pending && m.Revision != r.Revision {
			running[m.Revision] = true
			suspect[m.Revision] = suspect[m.Revision] || m.stamp.unfinished() && r.broken(m)
		}
	}
	var last string
	for _, name := range r.History {
		if running[name] && !suspect[name] {
			return name
		} else if running[name] {
			last = cmp.Or(last, name)
		}
	}
	return last
}
