package plan

import (
	"errors"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/condition"
)

func TestStep(t *testing.T) {
	const oldRevision = "till-d97548d95"
	newImage := []string{"till:4", "till:5"}
	caughtUp := []string{"generation: 1},", "generation: 1}, status: {observedGeneration: 1},"}
	does := func(action Action, restart bool, more ...types.GomegaMatcher) types.GomegaMatcher {
		return And(append(more, HaveField("Action", action), HaveField("Restart", restart))...)
	}
	podsRun := func(revision any) types.GomegaMatcher {
		return HaveField("Want.Pod().Labels", HaveKeyWithValue(v1beta1.RevisionLabel, revision))
	}
	tolerates := func(keys ...string) types.GomegaMatcher {
		return WithTransform(func(s Step) []string { return toleratedKeys(s.Want) }, Equal(keys))
	}
	differing := func(d *appsv1.Deployment) {
		byOpenYurt(d)
		d.Spec.Template.Spec.Containers[0].Args = []string{"injected"}
	}

	for name, tc := range map[string]struct {
		edits  []string
		taints []string
		live   func(*appsv1.Deployment)
		want   types.GomegaMatcher
	}{
		"nothing changed":                 {taints: []string{"a"}, want: does(Apply, false, podsRun(oldRevision), HaveField("Rescale", false))},
		"a removed taint stays tolerated": {want: does(Apply, false, tolerates("a"))},
		"a new taint restarts, on the same revision": {
			edits: []string{"{template:", "{replicas: 2, template:"}, taints: []string{"a", "b"},
			want: does(Apply, true, tolerates("a", "b"), podsRun(oldRevision)),
		},
		"a new image rebuilds the tolerations": {edits: newImage, want: does(Apply, true, tolerates(), podsRun(Not(Equal(oldRevision))))},
		"new replicas restart nothing": {
			edits: []string{"{template:", "{replicas: 2, template:"},
			want:  does(Apply, false, podsRun(oldRevision), HaveField("Rescale", true)),
		},
		"spelling out a default restarts nothing": {edits: []string{"containers:", "hostNetwork: false, dnsPolicy: ClusterFirst, containers:"}, want: does(Apply, false)},
		"an autoscaler keeps its say":             {live: func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(9)) }, want: HaveField("Rescale", false)},
		"a hash of another version restarts nothing": {
			live: func(d *appsv1.Deployment) { d.Annotations[RenderedAnnotation] = "v0-1234" }, want: does(Apply, false),
		},
		"one that is being deleted is waited for": {edits: newImage, live: func(d *appsv1.Deployment) { d.DeletionTimestamp = &metav1.Time{} }, want: does(Leave, false)},
		"OpenYurt's keeps its name and its pods' label": {
			live: byOpenYurt, want: does(Claim, false, podsRun(""), tolerates("a"), HaveField("Want.GetName()", "till-random")),
		},
		"OpenYurt's that differs is only marked": {
			edits: caughtUp, live: differing,
			want: does(Patch, false, HaveField("Drifted", true), HaveField("Want.Pod().Spec.Containers", ConsistOf(HaveField("Args", HaveLen(1))))),
		},
		"a drifted one still gets a new toleration":    {edits: caughtUp, live: differing, taints: []string{"b"}, want: does(Patch, true, tolerates("a", "b"))},
		"a change that OpenYurt had not made goes out": {edits: newImage, live: byOpenYurt, want: does(Claim, true)},
	} {
		t.Run(name, func(t *testing.T) {
			live := running(till(t), store("p", "a"))
			if tc.live != nil {
				tc.live(live.Object().(*appsv1.Deployment))
			}
			g, before := NewWithT(t), workload.Clone(live)
			g.Expect(planOne(till(t, tc.edits...), store("p", tc.taints...), live).Steps).To(ConsistOf(tc.want))
			g.Expect(live).To(Equal(before), "the plan must not change what it saw")
		})
	}

	t.Run("a taint that the template tolerates restarts nothing", func(t *testing.T) {
		app := till(t, "containers:", "tolerations: [{operator: Exists}], containers:")
		NewWithT(t).Expect(planOne(app, store("p", "a"), running(app, store("p"))).Steps).To(ConsistOf(does(Apply, false, tolerates(""))))
	})
	t.Run("a drifted one is then left alone, whatever resync says already", func(t *testing.T) {
		app := till(t, caughtUp...)
		app.Annotations = map[string]string{ResyncAnnotation: "1"}
		marked := planOne(app, store("p"), running(app, store("p"), differing)).Steps[0].Want.Workload
		NewWithT(t).Expect(planOne(app, store("p"), marked).Steps).To(ConsistOf(does(Leave, false, HaveField("Drifted", true))))
	})
}

// Fault 5: a spare is deleted.
func TestOwnership(t *testing.T) {
	app := till(t)
	named := func(name, pool string, edit func(*appsv1.Deployment)) workload.Workload {
		return running(app, store(pool), func(d *appsv1.Deployment) { d.Name = name }, edit)
	}
	born := func(second int64) func(*appsv1.Deployment) {
		return func(d *appsv1.Deployment) { d.CreationTimestamp = metav1.NewTime(time.Unix(second, 0)) }
	}
	orphan := func(d *appsv1.Deployment) { d.OwnerReferences, d.Status.ReadyReplicas = nil, 0 }
	p := planOne(app, store("a"),
		named("unready", "a", func(d *appsv1.Deployment) { d.Status.ReadyReplicas = 0 }),
		named("younger", "a", born(2)),
		named("older", "a", born(1)),
		named("orphan", "a", orphan),
		named("orphan-elsewhere", "b", orphan),
		named("deselected", "b", born(1)),
		named("relabelled", "a", func(d *appsv1.Deployment) { d.Labels["app"] = "other" }),
		named("anothers", "b", func(d *appsv1.Deployment) { d.OwnerReferences[0].UID = "u2" }),
	)
	g := NewWithT(t)
	g.Expect(p.Steps).To(ConsistOf(HaveField("Live.GetName()", "older")))
	g.Expect(p.Spares).To(ConsistOf(HaveField("GetName()", "unready"), HaveField("GetName()", "younger")))
	g.Expect(p.Adopted).To(ConsistOf(HaveField("GetName()", "orphan")))
	g.Expect(p.Retired).To(ConsistOf(HaveField("GetName()", "deselected")))
	g.Expect(p.Released).To(ConsistOf(HaveField("GetName()", "relabelled")))
}

func TestBlocker(t *testing.T) {
	app, offline := till(t), store("a")
	offline.Status.ReadyNodeNum = 0
	for name, tc := range map[string]struct {
		plan            Plan
		reason, message string
	}{
		"no pools":               {app.Plan(Seen{}), "NoPools", "tier=store"},
		"a pool's name too long": {planOne(app, store(strings.Repeat("a", 64))), "RenderFailed", "another name"},
		"no ready node":          {planOne(app, offline), "PoolOffline", "no node is ready in a"},
		"not made yet":           {planOne(app, store("a")), "Progressing", "0 of 1 pool done; waiting for a"},
		"about to restart":       {planOne(till(t, "till:4", "till:5"), store("a"), running(app, store("a"))), "Progressing", "waiting for a"},
		"not yet observed":       {planOne(app, store("a"), running(app, store("a"), func(d *appsv1.Deployment) { d.Generation = 2 })), "Progressing", "a"},
		"an old pod left, stuck": {planOne(app, store("a"), running(app, store("a"), func(d *appsv1.Deployment) {
			d.Status.Replicas = 2
			d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse, Reason: "ProgressDeadlineExceeded"}}
		})), "Progressing", "reports ProgressDeadlineExceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(condition.AsProblem(tc.plan.Blocker(nil))).To(And(HaveField("Reason", tc.reason), HaveField("Message", ContainSubstring(tc.message))))
		})
	}
	t.Run("none but a failed write, once all is done", func(t *testing.T) {
		g, done, failed := NewWithT(t), planOne(app, store("a"), running(app, store("a"))), errors.New("failed")
		g.Expect(done.Blocker(nil)).To(Succeed())
		g.Expect(done.Blocker(failed)).To(MatchError(failed))
	})
}

// Report 1038.
func TestAPoolThatLostItsTypeLabelKeepsItsWorkload(t *testing.T) {
	app := till(t, "tier: store", v1beta1.NodePoolTypeLabel+": edge")
	NewWithT(t).Expect(planOne(app, store("a"), running(app, store("a")))).To(And(HaveField("Steps", HaveLen(1)), HaveField("Retired", BeEmpty())))
}
