package rollout

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/services/edge-apps/internal/workload"
)

// Pool is one selected pool and its workload. [Observe] fills all but the last group of fields.
type Pool struct {
	Name          string
	Labels        labels.Set
	Offline, Held bool

	// Missing is set if the pool has no workload yet.
	Missing bool
	// Stamp is the workload's [StampAnnotation], and Revision the one that its pods name.
	Stamp, Revision string
	// Observed is set if the workload's status is about its present generation. Complete is
	// set if that status has every replica updated and ready, and no others.
	Observed, Complete bool
	// Trouble is the reason that the status gives for being stuck.
	Trouble string

	// Pending is set if the workload's pod template is not the wanted one, or if that cannot be rendered.
	Pending bool
	// Changing is set if this pass changes the workload outside the rollout: its replicas or tolerations.
	Changing bool
	// Refused says why the render failed, or why the API server refused the update in this pass.
	Refused string
}

// Observe reads a pool and its workload, which is nil if it has none.
func Observe(p *v1beta1.NodePool, live workload.Workload) Pool {
	seen := Pool{
		Name: p.Name, Labels: pool.Labels(p), Offline: p.Status.ReadyNodeNum == 0,
		Held: Held(p), Missing: live == nil,
	}
	if live == nil {
		return seen
	}
	progress := live.Progress()
	seen.Stamp, seen.Revision = live.GetAnnotations()[StampAnnotation], live.Pod().Labels[v1beta1.RevisionLabel]
	seen.Observed, seen.Trouble = progress.Observed, progress.Trouble
	seen.Complete = live.GetDeletionTimestamp() == nil &&
		min(progress.Ready, progress.Updated) >= live.Replicas() && progress.Replicas <= progress.Updated
	return seen
}

// Held reports whether a pool asks to keep its pod templates.
func Held(p *v1beta1.NodePool) bool { return p.Annotations[HoldAnnotation] == "true" }

type state int

const (
	untouched state = iota
	pending
	inFlight
	// returned is a pool that was cut off in flight, and needs a slot again.
	returned
	done
	failed
	offline
	held
)

// member is a pool's place in one pass.
type member struct {
	Pool
	wave  int
	state state
	// stamp is as stored, and next is what to store, if that differs.
	stamp, next *stamp
	// cause says why the pool has failed.
	cause string
}

// classify sets a pool's state, and brings its stamp up to date.
func (r *pass) classify(m *member) {
	away := untouched
	if m.Offline && r.Policy.Staged {
		away = offline
	} else if m.Held && !r.rollingBack() {
		away = held
	}
	switch {
	case m.Missing && away == offline:
		m.state = offline
	case m.Missing:
	case away != untouched && (m.Pending || !r.Policy.Staged || !m.stamp.unfinished()):
		m.state = away
	case m.Pending && m.Refused != "":
		m.state, m.cause = failed, "was refused: "+m.Refused
	case m.Pending:
		m.state = pending
	case !r.Policy.Staged || !r.touched(m):
	case m.stamp.unfinished():
		r.follow(m, away)
	default:
		m.state = done
	}
}

// touched reports whether this rollout has updated the pool. An unfinished update to
// the same pod template counts whatever its target: if it did not, a change of replicas
// would lift a halt and send the bad template on.
func (r *pass) touched(m *member) bool {
	return !m.Pending && m.stamp != nil && (m.stamp.Target == r.Target || m.stamp.unfinished())
}

// follow classifies a pool whose update has begun and not finished. It keeps its slot
// until the stamp that gives it up is stored, so a lost write cannot break the cap.
func (r *pass) follow(m *member, away state) {
	next := *m.stamp
	next.Target = r.Target
	m.state = inFlight
	switch {
	case away != offline && m.Observed && m.Complete:
		next.Finished, next.Offline = r.Now, false
	case away != untouched:
		next.Offline = true
		switch guarded := away == offline && !r.proven; {
		case !m.stamp.Offline:
			r.unsure = r.unsure || guarded
		case guarded:
			m.state, m.cause = failed, "went offline before any pool was done"
		default:
			m.state = away
		}
	case m.stamp.Offline:
		m.state = returned
	default:
		r.judge(m)
	}
	if next != *m.stamp {
		m.next = &next
	}
}

// judge tells whether an updated pool that is not complete has failed or is in flight.
func (r *pass) judge(m *member) {
	m.state = inFlight
	left := m.stamp.Started.Add(r.Policy.timeout).Sub(r.Now)
	troubled := m.Trouble != "" && (!m.stamp.Resumed || m.Trouble != "ProgressDeadlineExceeded")
	switch {
	case troubled && m.Observed:
		m.state, m.cause = failed, "reports "+m.Trouble
	case left <= 0 && m.stamp.unfinished():
		m.state, m.cause = failed, fmt.Sprintf("was not ready within %s", r.Policy.timeout)
	case left <= 0:
		m.state, m.cause = failed, "is no longer ready"
	default:
		// The trouble may be the last pod template's or this one's. The next status will tell.
		r.unsure = r.unsure || troubled
		r.wakeIn(left)
	}
}

// broken reports whether a pending pool has failed on the pod template that it runs.
func (r *pass) broken(m *member) bool {
	return !m.Complete && (m.Trouble != "" || m.stamp != nil && r.Now.Sub(m.stamp.Started) >= r.Policy.timeout)
}

// ready reports whether a pool runs the wanted pods and needs no further write.
func (m *member) ready() bool {
	return !m.Missing && !m.Pending && !m.Changing && m.Observed && m.Complete && m.next == nil
}

func (r *pass) wakeIn(d time.Duration) {
	if r.wake == 0 || d < r.wake {
		r.wake = d
	}
}
