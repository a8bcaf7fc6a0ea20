package rollout

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

const rings = "waves=ring=a;ring=b"

// annotated turns "soak=1m" into an annotation.
func annotated(settings ...string) map[string]string {
	annotations := map[string]string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		if key == "rollback-to" {
			annotations[RollbackAnnotation] = value
		} else {
			annotations[stagingPrefix+key] = value
		}
	}
	return annotations
}

// input rolls out v2 over v1. Its settings are separated by spaces.
func input(t *testing.T, settings string, pools ...Pool) Input {
	t.Helper()
	policy, errs := Parse(annotated(strings.Fields(settings)...))
	NewWithT(t).Expect(errs).To(BeEmpty())
	return Input{Policy: policy, Revision: "v2", Target: "t2", History: []string{"v2", "v1"}, Pools: pools, Now: now}
}

type edit func(*Pool)

// site is a pool that runs the wanted pods, with no stamp. Its ring is its name's first letter.
func site(name string, edits ...edit) Pool {
	p := Pool{Name: name, Labels: labels.Set{"ring": name[:1]}, Revision: "v2", Observed: true, Complete: true}
	for _, e := range edits {
		e(&p)
	}
	return p
}

func old(p *Pool)        { p.Pending, p.Revision = true, "v1" }
func dark(p *Pool)       { p.Offline = true }
func onHold(p *Pool)     { p.Held = true }
func fresh(p *Pool)      { p.Missing, p.Complete, p.Revision = true, false, "" }
func unready(p *Pool)    { p.Complete = false }
func healthy(p *Pool)    { p.Complete = true }
func unobserved(p *Pool) { p.Observed = false }
func refused(p *Pool)    { p.Refused = "no such container" }
func stuck(p *Pool)      { p.Complete, p.Trouble = false, "ProgressDeadlineExceeded" }

func began(ago time.Duration) edit {
	return func(p *Pool) { p.Complete, p.Stamp = false, (&stamp{Target: "t2", Started: now.Add(-ago)}).String() }
}

func ended(ago time.Duration) edit {
	return func(p *Pool) {
		p.Stamp = (&stamp{Target: "t2", Started: now.Add(-ago - time.Minute), Finished: now.Add(-ago)}).String()
	}
}

func restamp(change func(*stamp)) edit {
	return func(p *Pool) {
		s := readStamp(p.Stamp)
		change(s)
		p.Stamp = s.String()
	}
}

var (
	flying    = began(time.Minute)
	overdue   = began(time.Hour)
	finished  = ended(time.Minute)
	cutOff    = restamp(func(s *stamp) { s.Offline = true })
	resumed   = restamp(func(s *stamp) { s.Resumed = true })
	oldTarget = restamp(func(s *stamp) { s.Target = "t1" })
)
