package strategy

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/services/ytsaurus/test/standin/rig"
)

// execNodes is a roll of two exec nodes, whose calls go to a stand-in.
type execNodes struct {
	Group
	rig *rig.Rig
	t   *testing.T
}

func newExecNodes(t *testing.T) *execNodes {
	e := &execNodes{Group: rollingGroup(layout.ExecNode, "oo").at(2), rig: rig.Start(t, standin.Options{}), t: t}
	for i := range int32(2) {
		e.rig.Set(e.path(i), "{}")
		e.rig.Set(e.path(i)+"/@disable_scheduler_jobs", "%false")
		e.busy(i, 0)
	}
	e.Ask = func(call Call) Answer {
		conditions, err := call.Run(t.Context(), e.rig.Client)
		return Answer{Done: err == nil, Conditions: conditions, Err: err}
	}
	return e
}

func (e *execNodes) path(i int32) string {
	return fmt.Sprintf("//sys/exec_nodes/end-%d.exec-nodes.ns.svc.d:9029", i)
}

func (e *execNodes) busy(i int32, slots int) {
	e.rig.Set(e.path(i)+"/@resource_usage", fmt.Sprintf("{user_slots=%d}", slots))
}

func (e *execNodes) disabled() (nodes [2]bool) {
	for i := range nodes {
		var err error
		nodes[i], err = e.execNode(int32(i)).Fenced(e.t.Context(), e.rig.Client)
		NewWithT(e.t).Expect(err).NotTo(HaveOccurred())
	}
	return nodes
}

func TestAnExecNodeIsFencedAndThenDrained(t *testing.T) {
	is, e := NewWithT(t), newExecNodes(t)
	e.busy(1, 3)
	e.remove()
	is.Expect(e.disabled()).To(Equal([2]bool{}), "the claim comes first")
	is.Expect(e.remove().Wait).To(ContainSubstring("end-1.exec-nodes.ns.svc.d:9029 still runs jobs"))
	is.Expect(e.disabled()).To(Equal([2]bool{false, true}))
	is.Expect(partitionOf(e.live())).To(BeEquivalentTo(2))

	e.busy(1, 0)
	e.remove()
	is.Expect(partitionOf(e.live())).To(BeEquivalentTo(1))
	e.Group = e.with("os")
	e.remove()
	is.Expect(e.disabled()).To(Equal([2]bool{false, true}), "its new pod is not ready")
	e.Group = e.with("on")
	e.remove()
	is.Expect(e.disabled()).To(Equal([2]bool{}))
}

func TestOnlyOurFencesAreLiftedWhereverTheOperatorDies(t *testing.T) {
	const passes = 14
	for _, theirs := range []bool{false, true} {
		for crash := range 2 * passes {
			is, e, pods, done := NewWithT(t), newExecNodes(t), []byte("oo"), false
			e.rig.Set(e.path(0)+"/@disable_scheduler_jobs", fmt.Sprintf("%%%t", theirs))
			for pass := 0; pass < passes && !done; pass++ {
				m := Remove([]Group{e.Group}, false)[0]
				if crash == 2*pass {
					continue // after the call
				}
				if e.write(m); crash != 2*pass+1 {
					e.store(m.Conditions...)
					done = m.Done
				}
				if i := partitionOf(e.live()); i < 2 && pods[i] == 'o' {
					is.Expect(e.disabled()[i]).To(BeTrue(), "pod %d goes unfenced, with crash %d", i, crash)
					pods[i] = 'n'
					e.Group = e.with(string(pods))
				}
			}
			is.Expect(done).To(BeTrue(), "crash %d", crash)
			is.Expect(e.disabled()).To(Equal([2]bool{theirs, false}), "crash %d", crash)
		}
	}
}

func TestAFenceDoesNotOutliveItsRoll(t *testing.T) {
	for name, end := range map[string]func(*execNodes) Move{
		"the change is reverted":   func(e *execNodes) Move { e.Group = e.with("nn"); return e.remove() },
		"the group is scaled to 0": func(e *execNodes) Move { e.Group, e.Replicas = e.with(""), 0; return e.remove() },
		"a person ends the roll":   func(e *execNodes) Move { e.mark(podsUpdated); return e.remove() },
		"the group is removed":     func(e *execNodes) Move { return e.pass(Abandon(e.Group)) },
	} {
		t.Run(name, func(t *testing.T) {
			is, e := NewWithT(t), newExecNodes(t)
			e.busy(1, 1)
			e.remove()
			e.remove()
			is.Expect(e.disabled()).To(Equal([2]bool{false, true}))
			done := false
			for pass := 0; pass < 5 && !done; pass++ {
				done = end(e).Done
			}
			is.Expect(done).To(BeTrue())
			is.Expect(e.disabled()).To(Equal([2]bool{}))
		})
	}
}
