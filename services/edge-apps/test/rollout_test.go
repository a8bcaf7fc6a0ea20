package test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
	"quintet.dev/test/kit"
)

// fleet is a site with a staged app, "till", of either kind.
type fleet struct {
	*site
	app string
}

var shortNames = map[string]string{"YurtAppDaemon": "yad", "YurtAppSet": "yas"}

const badImage = "till:" + kit.MissingTag

// newFleet has the pools a, b and c, of which a is the canary, ready on till:1.
func newFleet(app string, kind *workload.Kind, annotations string) fleet {
	GinkgoHelper()
	f := fleet{newSite(), app}
	f.kind = kind
	f.apply(staffed("a", ""), staffed("b", ""), staffed("c", ""))
	f.label("np @-a ring=canary")
	f.release("till:1")
	Eventually(f.condition).WithArguments(condition.Ready).Should(says("AllPoolsReady", "ready in 3 pools"))
	f.annotate("quintet.dev/rollout-waves=ring=canary " + annotations)
	// This also shows that no pool still counts as offline.
	f.reaches("RolloutComplete", "3 done", "till:1", "a", "b", "c")
	return f
}

// release applies the app with an image, and returns the warnings. The pods of an
// image that ends in "slow" stay Pending until [fleet.finish].
func (f fleet) release(image string) string {
	GinkgoHelper()
	version, selector, annotations := "v1beta1", "selector: {matchLabels: {app: till}}", ""
	if strings.HasSuffix(image, "slow") {
		annotations = kit.HoldAnnotation + `: "true"`
	}
	spec := fmt.Sprintf(`workloadTemplate: {%s: {metadata: {labels: {app: till}}, spec: {%s, template: {
   metadata: {labels: {app: till}, annotations: {%s}}, spec: {containers: [{name: main, image: %q}]}}}}}`, f.kind.Field, selector, annotations, image)
	if f.app == "YurtAppDaemon" {
		version, spec = "v1alpha1", selector+", "+spec
	} else {
		spec = "workload: {" + spec + "}"
	}
	return f.apply(fmt.Sprintf(`{apiVersion: apps.openyurt.io/%s, kind: %s, metadata: {name: till},
 spec: {nodepoolSelector: {matchLabels: {site: @}}, %s}}`, version, f.app, spec))
}

func (f fleet) annotate(annotations string) {
	GinkgoHelper()
	f.site.annotate(shortNames[f.app] + " till " + annotations)
}

// finish lets a pool's slow pod run.
func (f fleet) finish(pool string) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		var pods corev1.PodList
		g.Expect(c.List(ctx, &pods, client.InNamespace(f.name), client.MatchingLabels{v1beta1.PoolNameLabel: f.name + "-" + pool})).To(Succeed())
		var slow corev1.Pod
		g.Expect(pods.Items).To(ContainElement(HaveField("Annotations", HaveKey(kit.HoldAnnotation)), &slow))
		patch := client.MergeFrom(slow.DeepCopy())
		delete(slow.Annotations, kit.HoldAnnotation)
		g.Expect(c.Patch(ctx, &slow, patch)).To(Succeed())
	}).Should(Succeed())
}

func (f fleet) object() (client.Object, error) {
	var app client.Object = &v1beta1.YurtAppSet{}
	if f.app == "YurtAppDaemon" {
		app = &v1alpha1.YurtAppDaemon{}
	}
	return app, c.Get(ctx, client.ObjectKey{Namespace: f.name, Name: "till"}, app)
}

func (f fleet) condition(conditionType string) (metav1.Condition, error) {
	app, err := f.object()
	if found := condition.Get(app.(condition.Object), conditionType); found != nil {
		return *found, err
	}
	return metav1.Condition{}, err
}

func says(reason, message string) types.GomegaMatcher {
	return And(HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))
}

// reaches waits for a state of the rollout in which exactly these pools have the image.
func (f fleet) reaches(reason, message, image string, pools ...string) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		g.Expect(f.condition("Progressing")).To(says(reason, message))
		g.Expect(f.running(image)).To(ConsistOf(pools))
	}).Should(Succeed())
}

func (f fleet) running(image string) []string {
	var pools []string
	for _, w := range f.workloads() {
		if w.Pod().Spec.Containers[0].Image == image {
			pools = append(pools, f.poolOf(w))
		}
	}
	return pools
}

var _ = Describe("A staged rollout", func() {
	DescribeTable("goes wave by wave within the cap, through a hold and a soak, and status shows how far it is", func(app string, kind *workload.Kind) {
		f := newFleet(app, kind, "quintet.dev/rollout-max-in-flight=1 quintet.dev/rollout-hold-after=1 quintet.dev/rollout-soak=1h")
		f.release("till:slow")
		f.reaches("Updating", "wave 1 of 2: 0 done, 1 in flight, 2 pending", "till:slow", "a")
		f.shows(inspect.Waiting, 0, "wave 1 of 2")
		f.finish("a")
		f.reaches("RolloutHeld", "wave 2 of 2: 1 done, 2 pending", "till:slow", "a")
		Expect(f.condition(condition.Ready)).To(says("RolloutHeld", "held after wave 1"))

		f.annotate("quintet.dev/rollout-hold-after-")
		f.reaches("Soaking", "wave 2 of 2", "till:slow", "a")
		f.annotate("quintet.dev/rollout-soak=2s")
		f.reaches("Updating", "wave 2 of 2: 1 done, 1 in flight, 1 pending", "till:slow", "a", "b")
		f.shows(inspect.Waiting, 1, "wave 2 of 2")
		f.finish("b")
		f.shows(inspect.Waiting, 2, "wave 2 of 2")
		f.finish("c")
		f.shows(inspect.Ready, 3, "ready in 3 pools")
		f.reaches("RolloutComplete", "3 done", "till:slow", "a", "b", "c")
		Eventually(f.condition).WithArguments(condition.Ready).Should(says("AllPoolsReady", "3 pools"))
		Eventually(f.eventsOn).WithArguments(app).Should(ContainElements(HavePrefix("WaveStarted"), HavePrefix("RolloutComplete")))
	},
		Entry("for a daemon's StatefulSets", "YurtAppDaemon", workload.StatefulSet),
		Entry("for a set's Deployments", "YurtAppSet", workload.Deployment),
	)

	DescribeTable("halts on a bad image, keeps it from a new pool, and rolls back", func(app string, kind *workload.Kind) {
		f := newFleet(app, kind, "quintet.dev/rollout-timeout=2s")
		good := f.workload("a").Pod().Labels[v1beta1.RevisionLabel]
		f.release(badImage)
		f.reaches("RolloutHalted", "wave 1 of 2: 0 done, 1 failed, 2 pending", badImage, "a")
		Expect(f.condition(condition.Stalled)).To(And(says("RolloutHalted", f.expand("pool @-a was not ready within 2s")), says("RolloutHalted", "rollback-to="+good)))
		Eventually(f.eventsOn).WithArguments(app).Should(ContainElement(HavePrefix("RolloutHalted")))

		f.apply(staffed("d", ""))
		Eventually(f.in("d")).Should(runsImage("till:1"))

		Expect(f.mark(c, "annotations", shortNames[app]+" till quintet.dev/rollback-to=till-nothing")).Error().To(MatchError(ContainSubstring(good)))
		f.annotate("quintet.dev/rollback-to=" + good)
		Eventually(f.in("a")).Should(And(runsImage("till:1"), HaveField("Progress().Observed", true)))
		if kind == workload.StatefulSet { // as the manual says
			f.kubectl("delete pod --wait=false -l " + v1beta1.PoolNameLabel + "=@-a")
		}
		Eventually(f.condition).WithArguments(condition.Ready).Should(says("AllPoolsReady", "4 pools"))

		By("an edit waits until the annotation goes")
		Expect(f.release("till:2")).To(ContainSubstring("quintet.dev/rollback-to"))
		f.annotate("quintet.dev/rollback-to- quintet.dev/rollout-timeout-")
		f.reaches("RolloutComplete", "4 done", "till:2", "a", "b", "c", "d")
	},
		Entry("for a daemon's Deployments", "YurtAppDaemon", workload.Deployment),
		Entry("for a set's StatefulSets", "YurtAppSet", workload.StatefulSet),
	)

	It("report rancher 30661: passes offline and held pools by, and updates them on return", func() {
		f := newFleet("YurtAppDaemon", workload.Deployment, "")
		f.apply(pool("d", ""))
		f.site.annotate("np @-b quintet.dev/rollout-hold=true")
		f.reaches("RolloutComplete", "2 done, 1 offline, 1 held", "till:1", "a", "b", "c", "d")

		f.release("till:2")
		f.reaches("RolloutComplete", "2 done, 1 offline, 1 held", "till:2", "a", "c")
		Eventually(f.condition).WithArguments(condition.Ready).Should(And(
			HaveField("Status", metav1.ConditionTrue), says("PoolsDeferred", f.expand("@-b, @-d"))))

		f.apply(node("d", "d"))
		f.reaches("RolloutComplete", "3 done, 1 held", "till:2", "a", "c", "d")
		f.site.annotate("np @-b quintet.dev/rollout-hold-")
		f.reaches("RolloutComplete", "4 done", "till:2", "a", "b", "c", "d")
	})

	It("stages an overrider's change, but not replicas or tolerations", func() {
		f := newFleet("YurtAppDaemon", workload.Deployment, "quintet.dev/rollout-hold-after=1")
		f.apply(`{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppOverrider, metadata: {name: till}, subject: {kind: YurtAppDaemon, name: till},
 entries: [{pools: ["*"], items: [{replicas: 2}, {image: {containerName: main, imageClaim: "till:2"}}]}]}`)
		f.apply(pool("b", "taints: [{key: store, effect: NoSchedule}]"))
		f.reaches("RolloutHeld", "1 done, 2 pending", "till:2", "a")
		Eventually(f.in("b")).Should(And(runsImage("till:1"), HaveField("Replicas()", int32(2)),
			HaveField("Pod().Spec.Tolerations", ContainElement(HaveField("Key", "store")))))
	})

	It("counts a refused write as a failure", func() {
		f := newFleet("YurtAppDaemon", workload.Deployment, "")
		policy := `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: @}, spec: {
 matchConstraints: {objectSelector: {matchLabels: {apps.openyurt.io/pool-name: @-b}},
  resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [UPDATE]}]},
 validations: [{expression: "object.spec.template.spec.containers[0].image == 'till:1'", message: frozen}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: @}, spec: {policyName: @, validationActions: [Deny]}}`
		f.apply(policy)
		Eventually(func() error {
			probe := f.workload("b")
			probe.Pod().Spec.Containers[0].Image = "till:2"
			return dryRun().Update(ctx, probe.Object())
		}).Should(MatchError(ContainSubstring("frozen")))

		f.release("till:2")
		f.reaches("RolloutHalted", "wave 2 of 2: 1 done, 1 failed, 1 pending", "till:2", "a")
		Eventually(f.condition).WithArguments(condition.Ready).Should(says("WriteFailed", "frozen"))
		f.annotate("quintet.dev/rollout-max-failed=1")
		f.reaches("RolloutComplete", "2 done, 1 failed", "till:2", "a", "c")
	})
})
