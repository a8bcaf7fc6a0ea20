package plan

import (
	"maps"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/rollout"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/condition"
)

const (
	v4, v5        = "example.com/till:4", "example.com/till:5"
	firstRevision = "till-d97548d95"
)

// oneAtATime returns the daemon with a cap of one pool, and those labelled ring=canary first.
func oneAtATime(t testing.TB, edits ...string) *App {
	app := till(t, edits...)
	app.Annotations = map[string]string{rollout.MaxInFlightAnnotation: "1", rollout.WavesAnnotation: "ring=canary"}
	return app
}

func TestAPendingPoolGetsAllButItsPods(t *testing.T) {
	g, e := NewWithT(t), newEstate(t, till(t, "{labels: {app: till}}, spec: {template", "{labels: {app: till, old: a}}, spec: {template"), "a", "b")
	before := e.in("b")
	e.Pools[1] = store("b", "cold")
	edits := []string{"{labels: {app: till}}, spec: {template", "{labels: {app: till, new: a}}, spec: {replicas: 3, template"}
	app := oneAtATime(t, append(edits, v4, v5)...)
	p := e.pass(app)

	g.Expect(p.Steps).To(HaveExactElements(HaveField("Action", Apply), HaveField("Action", Hold)))
	g.Expect(p.NeedsFreshReads()).To(BeTrue())
	pod := before.Pod().DeepCopy()
	pod.Spec.Tolerations = []corev1.Toleration{{Key: "cold", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}
	g.Expect(e.in("b")).To(And(
		HaveField("Pod()", Equal(pod)),
		HaveField("Replicas()", BeEquivalentTo(3)),
		HaveField("GetLabels()", And(HaveKey("new"), Not(HaveKey("old")), HaveKeyWithValue(v1beta1.RevisionLabel, p.Revision))),
	))
	g.Expect(e.plan(app).Steps[1]).To(And(HaveField("Action", Leave), HaveField("Pending", true)))

	// Undoing the change restarts it no more.
	undone := e.plan(oneAtATime(t, edits...)).Steps[1]
	g.Expect(undone).To(And(HaveField("Restart", false), HaveField("Want.Pod()", Equal(pod))))
}

// Report: openkruise/rollouts 273. Without those fields, its pods would restart out of turn.
func TestAPendingPoolKeepsFieldsThatOurTypesLack(t *testing.T) {
	g, newer := NewWithT(t), till(t, "name: main", "name: main, later: {a: 1}", "containers:", "laterStill: true, containers:")
	live := planOne(newer, store("b")).Steps[0].Want.Manifest()
	step := newEstate(t, newer, "a", "b").plan(oneAtATime(t, v4, v5, "spec: {template", "spec: {replicas: 3, template")).Steps[1]
	g.Expect(step.Action).To(Equal(Hold))

	held, err := step.HeldManifest(live.DeepCopy())
	g.Expect(err).NotTo(HaveOccurred())
	want := live.Object["spec"].(map[string]any)
	want["replicas"] = int64(3)
	g.Expect(held.Object["spec"]).To(And(Equal(want), WithTransform(workload.Marshal, And(
		ContainSubstring(`"later":{"a":1}`), ContainSubstring(`"laterStill":true`)))))
}

func TestALabelThatIsOnlyDroppedLeavesAPendingPool(t *testing.T) {
	e := newEstate(t, till(t), "a", "b")
	e.Overriders = append(e.Overriders, overrider(t, till(t), "big", 0, `[{pools: [b], patches: [{operation: add, path: /metadata/labels/x, value: a}]}]`))
	e.pass(oneAtATime(t, v4, v5))
	e.Overriders = nil
	NewWithT(t).Expect(e.plan(oneAtATime(t, v4, v5)).Steps[1]).To(And(HaveField("Action", Hold), HaveField("Want.GetLabels()", Not(HaveKey("x")))))
}

func TestCostCountsThePoolsThatWait(t *testing.T) {
	g, e := NewWithT(t), newEstate(t, till(t, "{template:", "{replicas: 2, template:"), "a", "b", "c", "held", "lost")
	e.Pools[1].Labels["ring"] = "canary"
	e.Pools[3].Annotations = map[string]string{rollout.HoldAnnotation: "true"}
	e.Pools[4].Labels = nil
	g.Expect(e.plan(oneAtATime(t, v4, v5)).Cost()).To(Equal([]string{"restarts 6 pods in 3 pools, in 2 waves", "deletes workloads in 1 pool"}))
	g.Expect(e.plan(till(t, v4, v5)).Cost()).To(HaveExactElements("restarts 6 pods in 3 pools", HavePrefix("deletes")))
}

func TestANewPoolRunsWhatItsWaveRuns(t *testing.T) {
	for name, label := range map[string]string{"by its pods' label": firstRevision, "fault 1: though that label is stale": ""} {
		t.Run(name, func(t *testing.T) {
			g, e := NewWithT(t), newEstate(t, till(t), "a", "b")
			e.Pools[0].Labels["ring"] = "canary"
			e.in("b").Pod().Labels[v1beta1.RevisionLabel] = label
			app := oneAtATime(t, v4, v5, "{template:", "{replicas: 2, template:")
			e.pass(app)

			e.Pools = append(e.Pools, store("canary"), store("late"))
			e.Pools[2].Labels["ring"] = "canary"
			e.pass(app)
			g.Expect(e.images()).To(Equal([]string{v5, v4, v5, v4}))
			g.Expect(e.in("late")).To(And(HaveField("Replicas()", BeEquivalentTo(2)), HaveField("Pod().Labels", HaveKeyWithValue(v1beta1.RevisionLabel, firstRevision))))
			g.Expect(e.plan(app).Steps[3]).To(And(HaveField("Pending", true), HaveField("Action", Leave)), "it is written once")
		})
	}
}

func TestARefusalHaltsAndNamesARevisionThatKeepsTheReplicas(t *testing.T) {
	g, e := NewWithT(t), newEstate(t, till(t), "a", "b")
	scale := []string{"{template:", "{replicas: 5, template:"}
	scaled := e.pass(till(t, scale...)).Revision
	e.finish()

	p := e.plan(oneAtATime(t, append(scale, v4, v5)...))
	refused := p.Refused(map[string]string{"a": "closed today"})
	g.Expect(refused.Rollout.Starts).To(BeEmpty())
	g.Expect(refused.Steps).To(HaveEach(HaveField("Restart", false)))
	g.Expect(condition.AsProblem(refused.Blocker(nil))).To(And(HaveField("Reason", "RolloutHalted"), HaveField("Message", HaveSuffix("="+scaled))))
	g.Expect(p.Steps[0].Restart).To(BeTrue(), "the first plan stays as it was")
}

func TestRollback(t *testing.T) {
	all := []string{"{pools: [leeds], workload", "{nodepoolSelector: {}, workload"}
	g, e := NewWithT(t), newEstate(t, cache(t, all...), "leeds", "york")
	first := e.Revisions[0].Name
	app := cache(t, append(all, "cache:7", "cache:8", "replicas: 2", "replicas: 4", "{nodepoolSelector", "{revisionHistoryLimit: 0, nodepoolSelector")...)
	second := e.pass(app).Revision
	g.Expect(e.plan(app).Expired).To(ConsistOf(HaveField("Name", first)))

	app.Annotations = map[string]string{rollout.RollbackAnnotation: first}
	e.Overriders = append(e.Overriders, overrider(t, app, "big", 0, `[{pools: [york], items: [{replicas: 3}]}]`))
	p := e.pass(app)
	g.Expect(p).To(And(HaveField("Revision", first), HaveField("Target.Revision.Name", second), HaveField("Target.Write", false), HaveField("Expired", BeEmpty())))
	g.Expect(e.images()).To(HaveEach("example.com/cache:7"))
	g.Expect(e.Workloads).To(HaveExactElements(HaveField("Replicas()", BeEquivalentTo(2)), HaveField("Replicas()", BeEquivalentTo(3))),
		"the revision's tweaks apply, and the present overrider")

	for annotation, want := range map[string]string{rollout.RollbackAnnotation: "choose from " + second + ", " + first, rollout.SoakAnnotation: "give a duration"} {
		app.Annotations = map[string]string{annotation: "other"}
		p = e.plan(app)
		g.Expect(p.Steps).To(BeEmpty())
		g.Expect(condition.AsProblem(p.Blocker(nil))).To(And(HaveField("Reason", "InvalidSpec"), HaveField("Message", ContainSubstring(want))))
	}
}

func TestAChangeThatOpenYurtHadNotFinishedIsStagedAndNeverDrifts(t *testing.T) {
	g, e := NewWithT(t), newEstate(t, till(t), "a", "b")
	for _, pool := range []string{"a", "b"} {
		byOpenYurt(e.in(pool).raw)
		e.in(pool).SetName(pool)
	}
	app := oneAtATime(t, v4, v5)
	g.Expect(e.pass(app)).To(And(HaveField("Unjudged", true), HaveField("Steps", HaveExactElements(HaveField("Action", Claim), HaveField("Action", Patch)))))

	app = oneAtATime(t, v4, v5, "generation: 1},", "generation: 1}, status: {observedGeneration: 1},")
	g.Expect(e.pass(app)).To(And(HaveField("Unjudged", false), HaveField("Drifted()", BeEmpty())))
	g.Expect(e.images()).To(Equal([]string{v5, v4}))
	e.finish()
	for range 3 {
		e.pass(app)
	}
	g.Expect(e.images()).To(Equal([]string{v5, v5}))
}

func TestSettledPoolsAreNotRenderedAgain(t *testing.T) {
	g, e, app := NewWithT(t), newEstate(t, till(t), "a", "b", "c"), oneAtATime(t, v4, v5)
	e.pass(app)
	settled := map[string]Settled{}
	for _, step := range e.plan(app).Steps {
		known, ok := step.Settled()
		g.Expect(ok).To(BeTrue())
		settled[step.Pool.Name] = known
	}
	rendered := func(app *App) []string {
		e.Settled = nil
		whole := e.plan(app)
		e.Settled = maps.Clone(settled)
		p := e.plan(app)
		g.Expect(p.Rollout).To(Equal(whole.Rollout))
		return p.pools(func(s Step) bool { return s.rendering.Workload != nil })
	}
	g.Expect(rendered(app)).To(BeEmpty())
	g.Expect(rendered(oneAtATime(t, v4, "other"))).To(HaveLen(3))
	g.Expect(rendered(till(t, v4, v5))).To(ContainElements("b", "c"), "without the cap, their turn has come")

	reported := e.in("c").Meta()
	reported.ResourceVersion = "changed"
	reported.ManagedFields = append(reported.ManagedFields, metav1.ManagedFieldsEntry{Manager: "kube-controller-manager", Subresource: "status"})
	g.Expect(rendered(app)).To(BeEmpty(), "only a status has changed")
	e.Pools[1].ResourceVersion = "changed"
	reported.Generation++
	g.Expect(rendered(app)).To(ConsistOf("b", "c"))
	e.Overriders = append(e.Overriders, overrider(t, app, "big", 0, `[{pools: [a], items: [{replicas: 3}]}]`))
	g.Expect(rendered(app)).To(HaveLen(3))
}

// A record made from a cache that lacks the overrider would restart the pods a moment later.
func TestATakeoverNeedsFreshReadsAndRestDoesNot(t *testing.T) {
	g, e := NewWithT(t), newEstate(t, till(t), "a")
	g.Expect(e.plan(till(t)).NeedsFreshReads()).To(BeFalse())
	byOpenYurt(e.in("a").raw)
	g.Expect(e.plan(till(t)).NeedsFreshReads()).To(BeTrue())
}
