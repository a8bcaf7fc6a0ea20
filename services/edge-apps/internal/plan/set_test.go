package plan

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/tweak"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/condition"
)

func TestASetsRevisionIsNamedAsOpenYurtNamesIt(t *testing.T) {
	NewWithT(t).Expect(cache(t, "name: cache,", "name: cache, labels: {team: a},").Plan(Seen{}).Target.Revision).To(And(
		HaveField("Name", "cache-794f8f9d85"),
		HaveField("Labels", map[string]string{"team": "a", v1beta1.SetLabel: "cache", "controller.kubernetes.io/hash": "794f8f9d85"}),
	))
}

func TestASetsRevisionHoldsItsTweaksButNotItsPools(t *testing.T) {
	patched := func(value string, edits ...string) *App {
		return cache(t, append(edits, "replicas: 2", "patches: [{operation: remove, path: /spec/a}, {operation: add, path: /spec/b, value: "+value+"}]")...)
	}
	g, stored := NewWithT(t), *patched("{a: 1, b: 2}").Plan(Seen{}).Target.Revision
	seen := Seen{Revisions: []appsv1.ControllerRevision{stored}}
	g.Expect(patched("{b: 2, a: 1}", "{pools: [leeds], workload", "{pools: [york], workload").Plan(seen).Target.Write).To(BeFalse())
	g.Expect(patched("{a: 1, b: 3}").Plan(seen).Target).To(And(HaveField("Write", true), HaveField("Revision.Revision", int64(2))))
}

// OpenYurt's type for a patch's value is a struct, which encodes as null when it is empty.
func TestARevisionSpellsAPatchWithNoValueAsOpenYurtDoes(t *testing.T) {
	for _, value := range []string{"", ", value: null"} {
		app := cache(t, "replicas: 2", "patches: [{operation: remove, path: /spec/a"+value+"}]")
		NewWithT(t).Expect(string(app.Plan(Seen{}).Target.Revision.Data.Raw)).To(HaveSuffix(
			`"workloadTweaks":[{"pools":["leeds"],"tweaks":{"patches":[{"operation":"remove","path":"/spec/a","value":null}]}}]}}}`))
	}
}

// Fault 6. A patch gives a workload or an error that names it, whatever it points at.
func TestOddPatchesNeverPanic(t *testing.T) {
	const pod = "/spec/template/spec"
	g, app, pool := NewWithT(t), till(t), store("a", "cold")
	for _, path := range []string{
		"", "/", "/spec", "/spec/", "/metadata", "/metadata/labels", "/metadata/annotations", "/metadata/creationTimestamp/a", "/spec/template",
		"/spec/template/metadata", pod, pod + "/containers", pod + "/containers/0", pod + "/containers/-2", pod + "/containers/0/image/a",
		pod + "/tolerations", pod + "/tolerations/-1", pod + "/nodeSelector",
	} {
		for _, value := range []string{"null", "{}", "[]", "[null]", "x"} {
			for _, operation := range []string{"add", "replace", "remove"} {
				patch := fmt.Sprintf("{operation: %s, path: %q, value: %s}", operation, path, value)
				for _, then := range []string{"", fmt.Sprintf(", {operation: add, path: %q}", path+"/0/a")} {
					o := overrider(t, app, "odd", 0, "[{pools: [a], patches: ["+patch+then+"]}]")
					if _, err := app.Render(&pool, &o); err != nil {
						g.Expect(err).To(MatchError(ContainSubstring("entries[0].patches[")), patch)
					}
				}
			}
		}
	}
}

// Report 2646: both kinds pass the same test.
func TestASetsWorkload(t *testing.T) {
	for _, kind := range workload.Kinds {
		t.Run(kind.Name, func(t *testing.T) {
			g := NewWithT(t)
			p := planOne(cache(t, "deploymentTemplate: {", kind.Field+": {metadata: {labels: {team: a}, annotations: {note: b}}, ",
				"containers:", `nodeSelector: {disk: ssd},
				affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{}]}}}, containers:`), store("leeds", "cold"))
			w := p.Steps[0].Want

			pod := map[string]string{"app": "cache", v1beta1.PoolNameLabel: "leeds"}
			g.Expect(w.Selector().MatchLabels).To(Equal(pod))
			pod[v1beta1.RevisionLabel] = p.Revision
			if kind == workload.StatefulSet {
				pod["team"] = "a"
			}
			g.Expect(w.Pod().Labels).To(Equal(pod))
			g.Expect(w.GetLabels()).To(Equal(map[string]string{
				"team": "a", v1beta1.PoolNameLabel: "leeds", v1beta1.RevisionLabel: p.Revision, v1beta1.SetLabel: "cache",
			}))
			g.Expect(w.GetAnnotations()).To(And(HaveKeyWithValue("note", "b"), HaveKeyWithValue(v1beta1.NodePoolAnnotation, "leeds")))
			g.Expect(w.GetOwnerReferences()).To(ConsistOf(And(HaveField("Kind", SetKind), HaveField("APIVersion", "apps.openyurt.io/v1beta1"))))
			g.Expect(w.Pod().Spec.NodeSelector).To(Equal(map[string]string{"disk": "ssd", v1beta1.NodePoolLabel: "leeds"}))
			g.Expect(w.Pod().Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution).NotTo(BeNil())
			g.Expect(toleratedKeys(w)).To(Equal([]string{"store"}))
			g.Expect(p.Untolerated()).To(ConsistOf("leeds"))
			g.Expect(w.Replicas()).To(BeEquivalentTo(2), "report 2085: the first write is the final one")
		})
	}
}

func TestAPreferenceKeepsNoPodOut(t *testing.T) {
	pool := store("leeds", "cold", "busy")
	pool.Spec.Taints[1].Effect = corev1.TaintEffectPreferNoSchedule
	p := planOne(cache(t), pool)
	NewWithT(t).Expect(p.Repelling(p.Steps[0])).To(ConsistOf(HaveField("Key", "cold")))
}

func TestASetsPools(t *testing.T) {
	depot := store("depot")
	depot.Labels = nil
	for choice, want := range map[string][]string{
		"":                      nil,
		"nodepoolSelector: {},": {"depot", "leeds"},
		"pools: [depot, gone],": {"depot"},
		"pools: [depot, leeds], nodepoolSelector: {matchLabels: {tier: store}},": {"depot", "leeds"},
	} {
		p := cache(t, "{pools: [leeds], workload", "{"+choice+" workload").Plan(Seen{Pools: []v1beta1.NodePool{store("leeds"), depot}})
		NewWithT(t).Expect(p.pools(func(Step) bool { return true })).To(Equal(want), choice)
	}
	NewWithT(t).Expect(cache(t).Plan(Seen{}).Blocker(nil)).To(MatchError(ContainSubstring("no NodePool in spec.pools (leeds) exists")))
}

func TestASetNeedsItsOwnSelector(t *testing.T) {
	NewWithT(t).Expect(cache(t, "selector: {matchLabels: {app: cache}},", "").Render(new(store("leeds")), nil)).Error().
		To(MatchError(ContainSubstring("spec.workload.workloadTemplate.deploymentTemplate.spec.selector is empty")))
}

func TestASetsStatus(t *testing.T) {
	app := cache(t, "{pools: [leeds], workload", "{nodepoolSelector: {}, workload")
	older := cache(t, "{pools: [leeds], workload", "{nodepoolSelector: {}, workload", "cache:7", "cache:6")
	p := app.Plan(Seen{
		Pools: []v1beta1.NodePool{store("done"), store("new"), store("old"), store("unobserved"), store("unmade")},
		Workloads: []workload.Workload{
			running(app, store("done")), running(older, store("old")),
			// Fault 9: no replicas ready, of none observed, is not ready.
			running(app, store("new"), func(d *appsv1.Deployment) { d.Status = appsv1.DeploymentStatus{} }),
			running(app, store("unobserved"), func(d *appsv1.Deployment) { d.Generation = 2 }),
		},
	})
	p.FillStatus()
	g := NewWithT(t)
	g.Expect(app.Set.Status).To(Equal(v1beta1.YurtAppSetStatus{
		CurrentRevision: p.Target.Revision.Name, CollisionCount: new(int32(0)), TotalWorkloads: 4, ReadyWorkloads: 2, UpdatedWorkloads: 1,
	}))
	g.Expect(p.Unready()).To(Equal([]string{"new", "unmade", "unobserved"}), "fault 2: in order")
}

func TestATweakRestartsOnlyItsPool(t *testing.T) {
	all := []string{"{pools: [leeds], workload", "{nodepoolSelector: {}, workload"}
	e := newEstate(t, cache(t, all...), "leeds", "york")
	p := e.plan(cache(t, append(all, "replicas: 2", "replicas: 2, containerImages: [{name: main, targetImage: other}]")...))
	g := NewWithT(t)
	g.Expect(p.Cost()).To(ConsistOf("restarts 2 pods in 1 pool"))
	g.Expect(p.Steps[1].Want.Pod()).To(Equal(e.in("york").Pod()))
	g.Expect(p.Steps[1].Want.GetLabels()).To(HaveKeyWithValue(v1beta1.RevisionLabel, p.Revision))
}

func TestASetsWorkloadsWithoutItsLabel(t *testing.T) {
	app := cache(t, "{pools: [leeds], workload", "{nodepoolSelector: {}, workload")
	unlabelled := func(d *appsv1.Deployment) { delete(d.Labels, v1beta1.SetLabel) }
	p := planOne(app, store("a"),
		running(app, store("a"), unlabelled),
		running(app, store("gone"), unlabelled),
		running(app, store("a"), func(d *appsv1.Deployment) { d.Name, d.Labels[v1beta1.SetLabel] = "relabelled", "other" }),
	)
	g := NewWithT(t)
	g.Expect(p.Steps).To(ConsistOf(And(HaveField("Action", Apply), HaveField("Restart", false), HaveField("Want.GetLabels()", HaveKey(v1beta1.SetLabel)))))
	g.Expect(p.Released).To(ConsistOf(HaveField("GetName()", HavePrefix("cache-gone-")), HaveField("GetName()", "relabelled")))
	g.Expect(p.Retired).To(BeEmpty())
}

// Fault 3: an overrider of another namespace or kind does not bind.
func TestTheOldestOverriderBinds(t *testing.T) {
	g, app := NewWithT(t), till(t)
	entries := func(replicas string) string { return `[{pools: ["*"], items: [{replicas: ` + replicas + `}]}]` }
	elsewhere, ofASet := overrider(t, app, "elsewhere", 0, entries("7")), overrider(t, app, "of-a-set", 0, entries("8"))
	elsewhere.Namespace, ofASet.Subject.Kind = "other", SetKind
	p := app.Plan(Seen{Pools: []v1beta1.NodePool{store("a")}, Overriders: []v1alpha1.YurtAppOverrider{
		elsewhere, ofASet, overrider(t, app, "a-younger", 2, entries("2")), overrider(t, app, "older", 1, entries("3")),
	}})
	g.Expect(p.Overrider.Name).To(Equal("older"))
	g.Expect(p.Ignored).To(ConsistOf(HaveField("Name", "a-younger")))
	g.Expect(p.Steps[0].Want.Replicas()).To(BeEquivalentTo(3))
	g.Expect(p.Revision).To(Equal("till-d97548d95"), "an overrider is in no revision")
}

// Fault 11.
func TestAPoolThatCannotBeRenderedIsLeftAlone(t *testing.T) {
	g, e := NewWithT(t), newEstate(t, till(t), "a", "b")
	app, long := till(t, "till:4", "till:5"), strings.Repeat("c", 64)
	e.Pools = append(e.Pools, store(long))
	e.Overriders = append(e.Overriders, overrider(t, app, "big", 0, `[{pools: [a], patches: [{operation: remove, path: /spec/none}]}]`))
	p := e.plan(app)
	g.Expect(p.Steps).To(HaveExactElements(HaveField("Action", Leave), HaveField("Restart", true), HaveField("Action", Leave)))
	g.Expect(tweak.FromOverrider(p.Steps[0].Err)).To(BeTrue())
	g.Expect(p.Retired).To(BeEmpty())
	g.Expect(condition.AsProblem(p.Blocker(nil))).To(And(HaveField("Reason", "RenderFailed"), HaveField("Stalled", true),
		HaveField("Message", ContainSubstring("a, "+long+"; pool a: YurtAppOverrider big: entries[0].patches[0]: remove /spec/none"))))
}
