package rollout

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhatIsReported(t *testing.T) {
	const goBack = "; quintet.dev/rollout-max-failed allows 0; fix the change, or go back with the annotation quintet.dev/rollback-to=v1"
	for name, tc := range map[string]struct {
		settings           string
		pools              []Pool
		ready, progressing string
	}{
		"unstaged and ready": {"", []Pool{site("a1")}, "True AllPoolsReady: ready in 1 pool", ""},
		"report 1543: the unready pool is named": {"", []Pool{site("a1"), site("a2", stuck)},
			"False Progressing: 1 of 2 pools done; waiting for a2; pool a2 reports ProgressDeadlineExceeded", ""},
		"a rescale is awaited": {"", []Pool{site("a1", func(p *Pool) { p.Changing = true })}, "False Progressing: 0 of 1 pool done; waiting for a1", ""},
		"unstaged, an offline pool is awaited": {"", []Pool{site("a1"), site("a2", unready, dark)},
			"False PoolOffline: 1 of 2 pools done; no node is ready in a2", ""},
		"only held pools": {"", []Pool{site("a1", old, onHold)},
			"False RolloutHeld: the old pod template stays in a1; remove the annotation quintet.dev/rollout-hold from each pool to update it", ""},
		"a held pool with nothing to update": {rings, []Pool{site("a1", onHold)}, "True AllPoolsReady: ready in 1 pool", "False RolloutComplete: 0 done, 1 held"},
		"under way": {rings, []Pool{site("a1", finished), site("b1", flying), site("c1", old)},
			"False Progressing: 1 of 3 pools done; waiting for b1", "True Updating: wave 2 of 3: 1 done, 1 in flight, 1 pending"},
		"not ready before the finish is stored": {rings, []Pool{site("a1", flying, healthy)},
			"False Progressing: 0 of 1 pool done; waiting for a1", "True Updating: wave 1 of 2: 0 done, 1 in flight"},
		"soaking": {rings + " soak=1h", []Pool{site("a1", finished), site("b1", old)},
			"False Progressing: 1 of 2 pools done; wave 2 of 2 starts after a soak of 1h0m0s", "True Soaking: wave 2 of 2: 1 done, 1 pending"},
		"held": {rings + " hold-after=1", []Pool{site("a1", finished), site("b1", old)},
			"False RolloutHeld: 1 of 2 pools done; held after wave 1; raise or remove the annotation quintet.dev/rollout-hold-after to go on",
			"False RolloutHeld: wave 2 of 2: 1 done, 1 pending"},
		"halted": {rings, []Pool{site("a1", overdue), site("a2", flying, stuck), site("b1", old)},
			"Stalled RolloutHalted: pool a1 was not ready within 10m0s, and a2 failed too" + goBack, "False RolloutHalted: wave 1 of 2: 0 done, 2 failed, 1 pending"},
		"halted in the last pool": {rings, []Pool{site("a1", finished), site("b1", flying, stuck)},
			"Stalled RolloutHalted: pool b1 reports ProgressDeadlineExceeded" + goBack, "False RolloutHalted: wave 2 of 2: 1 done, 1 failed"},
		"halted by an overrider, which no rollback undoes": {rings, []Pool{site("a1", overdue), site("b1", func(p *Pool) { p.Pending = true })},
			"Stalled RolloutHalted: pool a1 was not ready within 10m0s; quintet.dev/rollout-max-failed allows 0; fix or undo the last change to the app or its overrider",
			"False RolloutHalted: wave 1 of 2: 0 done, 1 failed, 1 pending"},
		"a tolerated failure": {"max-failed=1", []Pool{site("a1", overdue), site("a2", finished)},
			"False Progressing: 1 of 2 pools done; pool a1 was not ready within 10m0s", "False RolloutComplete: 1 done, 1 failed"},
		"a pod that dies long after is no halt": {rings, []Pool{site("a1", finished, stuck)},
			"False Progressing: 0 of 1 pool done; waiting for a1; pool a1 reports ProgressDeadlineExceeded", "False RolloutComplete: 1 done"},
		"only deferred pools remain": {rings, []Pool{site("a1", finished), site("a2", old, dark), site("a3", old, onHold), site("a4", flying, cutOff, dark)},
			"True PoolsDeferred: 1 of 4 pools done; offline or held, and to catch up later: a2, a3, a4", "False RolloutComplete: 1 done, 2 offline, 1 held"},
		"but none is done": {rings, []Pool{site("a1", old, dark)},
			"False PoolOffline: 0 of 1 pool done; no node is ready in a1", "False RolloutComplete: 0 done, 1 offline"},
		"rolling back": {rings + " rollback-to=v2", []Pool{site("a1", old), site("b1")},
			"False Progressing: 1 of 2 pools done; waiting for a1", "True Updating: rollback: 1 done, 1 in flight"},
	} {
		t.Run(name, func(t *testing.T) {
			g, d := NewWithT(t), Decide(input(t, tc.settings, tc.pools...))
			ready := d.Ready
			if d.Blocker != nil {
				if ready = d.Blocker.Condition("Ready"); d.Blocker.Stalled {
					ready.Status = "Stalled"
				}
			}
			g.Expect(text(&ready)).To(Equal(tc.ready))
			g.Expect(text(d.Progressing)).To(Equal(tc.progressing))
		})
	}
}

func text(c *metav1.Condition) string {
	if c == nil {
		return ""
	}
	return string(c.Status) + " " + c.Reason + ": " + c.Message
}

func TestEventsMarkChanges(t *testing.T) {
	g := NewWithT(t)
	var stored *metav1.Condition
	pass := func(pools ...Pool) []Event {
		in := input(t, rings+" max-in-flight=1", pools...)
		in.Progressing = stored
		d := Decide(in)
		stored, in.Progressing = d.Progressing, d.Progressing
		g.Expect(Decide(in).Events).To(BeEmpty(), "the same pass again")
		return d.Events
	}
	a1, a2 := site("a1", finished), site("a2", finished)
	g.Expect(pass(site("a1"), site("a2"), site("b1"))).To(BeEmpty())
	g.Expect(pass(site("a1", old), site("a2", old), site("b1", old))).To(Equal([]Event{{"Normal", "WaveStarted", "Revision v2: started wave 1 of 2"}}))
	g.Expect(pass(a1, site("a2", old), site("b1", old))).To(BeEmpty())
	g.Expect(pass(a1, site("a2", overdue), site("b1", old))).To(ConsistOf(And(
		HaveField("Type", "Warning"), HaveField("Reason", "RolloutHalted"), HaveField("Message", HavePrefix("pool a2 was not ready")))))
	g.Expect(pass(a1, a2, site("b1", flying))).To(Equal([]Event{{"Normal", "WaveStarted", "Revision v2: started wave 2 of 2"}}))
	g.Expect(pass(a1, a2, site("b1", finished))).To(Equal([]Event{{"Normal", "RolloutComplete", "Revision v2: 3 done"}}))
}

func TestWavesCountsThoseWithWork(t *testing.T) {
	d := Decide(input(t, rings, site("a1", old), site("a2", old), site("b1"), site("c1", old, dark)))
	NewWithT(t).Expect(d.Waves).To(Equal(2))
}
