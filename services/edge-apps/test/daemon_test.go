package test

import (
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/condition"
)

const storeTaint = "taints: [{key: store, value: x, effect: NoSchedule}]"

var toleratesStore = corev1.Toleration{Key: "store", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}

var _ = Describe("The example", func() {
	It("runs a pod on each store's node, and starts each only once", func() {
		s := &site{name: "edge-apps-example", kind: workload.Deployment}
		s.becomesReady()
		var pods corev1.PodList
		Expect(c.List(ctx, &pods, client.InNamespace(s.name), client.MatchingLabels{"app": "till"})).To(Succeed())
		Expect(pods.Items).To(ConsistOf(HaveField("Spec.NodeName", "leeds-1"), HaveField("Spec.NodeName", "bristol-1")))
		Expect(s.replicaSets()).To(Equal(2))
		Expect(s.kubectl("get yad")).To(MatchRegexp(`till +Deployment +True +ready in 2 pools`))
	})
})

var _ = DescribeTableSubtree("A daemon of", func(kind *workload.Kind) {
	var s *site
	BeforeEach(func() {
		s = newSite()
		s.kind = kind
		s.apply(staffed("a", storeTaint))
	})

	It("follows pools as they come and go, and leaves nothing when deleted", func() {
		s.apply(s.daemon())
		s.becomesReady()
		a := s.workload("a")
		Expect(a.Pod().Spec.Tolerations).To(ConsistOf(toleratesStore))
		Expect(s.till().Status).To(And(
			HaveField("TemplateType", kind.Name),
			HaveField("NodePools", []string{s.expand("@-a")}),
			HaveField("CurrentRevision", a.Pod().Labels[v1beta1.RevisionLabel]),
			HaveField("WorkloadSummaries", []v1alpha1.WorkloadSummary{
				{WorkloadName: a.GetName(), Replicas: 1, ReadyReplicas: 1, AvailableCondition: metav1.ConditionTrue},
			}),
		))
		Expect(condition.IsTrue(s.till(), "WorkLoadProvisioned")).To(BeTrue())

		By("adding a pool with no node yet, under a long, dotted name")
		const b = "b.with-a-name-that-is-too-long-for-a-workload.example"
		s.apply(pool(b, ""))
		Eventually(s.ready).Should(blockedBy("PoolOffline", s.expand("1 of 2 pools done; no node is ready in @-"+b)))
		s.apply(node("b", b))
		s.becomesReady()

		By("deselecting one pool and deleting the other")
		Eventually(s.previewMark("labels", "np @-a site-")).Should(ContainSubstring("till: deletes workloads in 1 pool"))
		s.label("np @-a site-")
		Eventually(s.served).Should(ConsistOf(b))
		Expect(c.Delete(ctx, get[corev1.Node](s, "b")())).To(Succeed())
		Eventually(previewDelete(get[v1beta1.NodePool](s, b)())).Should(ContainSubstring("deletes workloads in 1 pool"))
		Expect(c.Delete(ctx, get[v1beta1.NodePool](s, b)())).To(Succeed())
		Eventually(s.ready).Should(blockedBy("NoPools", "metadata.labels"))
		Eventually(s.served).Should(BeEmpty())
		created, deleted := "Successful CreateWorkload: Created 1 "+kind.Name, "Successful DeleteWorkload: Deleted 1 "+kind.Name
		Eventually(s.events).Should(ConsistOf(created, created, deleted, deleted))

		By("deleting the daemon")
		s.label("np @-a site=@")
		s.becomesReady()
		Expect(c.Delete(ctx, s.till())).To(Succeed())
		Eventually(s.served).Should(BeEmpty())
		Eventually(s.revisions).Should(BeEmpty())
	})

	It("faults 1 and 9: rolls out a new template, saying first what that costs", func() {
		s.apply(s.daemon("replicas: 1", "replicas: 2"))
		s.becomesReady()
		first := s.till().Status.CurrentRevision

		s.applyWarned(s.daemon("replicas: 1", "replicas: 2", "till:1", "till:2", ", team: a", ""), "restarts 2 pods in 1 pool")
		s.becomesReady()
		second := s.till().Status.CurrentRevision
		Expect(s.workload("a")).To(And(
			runsImage("till:2"),
			HaveField("Pod().Labels", HaveKeyWithValue(v1beta1.RevisionLabel, second)),
			HaveField("GetLabels()", Not(HaveKey("team"))),
		))
		Expect(s.revisions()).To(Equal(map[string]int64{first: 1, second: 2}))

		By("going back, which reuses the revision")
		s.apply(s.daemon("replicas: 1", "replicas: 2", "spec: {selector", "spec: {revisionHistoryLimit: 1, selector"))
		Eventually(s.revisions).Should(Equal(map[string]int64{first: 3}))
	})

	It("fault 3, report 2777: puts right what is deleted or edited by hand, and leaves others' fields alone", func() {
		s.apply(s.daemon())
		s.becomesReady()
		first := s.workload("a")

		Expect(c.Delete(ctx, first.Object())).To(Succeed())
		Eventually(s.in("a")).Should(HaveField("GetUID()", Not(Equal(first.GetUID()))))
		revisions := s.revisions()
		s.kubectl("delete controllerrevision " + s.till().Status.CurrentRevision + " --wait=false")
		Eventually(s.revisions).Should(Equal(revisions))

		s.edit("a", `{"metadata": {"labels": {"mine": "x", "team": "b", "apps.openyurt.io/pool-name": null},
			"annotations": {"mine": "x", "quintet.dev/rendered": null}},
			"spec": {"replicas": 3, "template": {"metadata": {"labels": {"apps.openyurt.io/controller-revision-hash": "x"}},
			"spec": {"tolerations": null, "nodeSelector": null, "containers": [{"name": "main", "image": "other"}]}}}}`)
		Eventually(s.in("a")).Should(HaveField("Pod()", Equal(first.Pod())))
		Expect(s.workloads()).To(ConsistOf(And(
			HaveField("GetLabels()", And(HaveKeyWithValue("mine", "x"), HaveKeyWithValue("team", "a"), HaveKey(v1beta1.PoolNameLabel))),
			HaveField("GetAnnotations()", HaveKey("mine")),
			HaveField("Replicas()", BeEquivalentTo(3)),
		)))
	})
},
	Entry("Deployments", workload.Deployment),
	Entry("StatefulSets", workload.StatefulSet),
)

var _ = Describe("A daemon", func() {
	var s *site
	BeforeEach(func() {
		s = newSite()
		s.apply(staffed("a", ""), s.daemon())
		s.becomesReady()
	})

	It("restarts pods for a new taint, but not for a removed one or for new replicas", func() {
		s.applyWarned(pool("a", storeTaint), "till: restarts 1 pod in 1 pool")
		Eventually(s.in("a")).Should(HaveField("Pod().Spec.Tolerations", ConsistOf(toleratesStore)))
		s.edit("a", `{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}}`)
		pod := s.workload("a").Pod()

		for _, manifest := range []string{pool("a", ""), s.daemon("replicas: 1", "replicas: 2, strategy: {type: Recreate}")} {
			Eventually(s.preview(manifest)).Should(BeEmpty())
			s.apply(manifest)
		}
		s.becomesReady()
		Expect(s.workload("a")).To(And(
			HaveField("Pod()", Equal(pod)),
			HaveField("Replicas()", BeEquivalentTo(2)),
			HaveField("GetLabels()", HaveKeyWithValue(v1beta1.RevisionLabel, s.till().Status.CurrentRevision)),
		))

		s.apply(s.daemon("till:1", "till:2"))
		Eventually(s.in("a")).Should(And(runsImage("till:2"), HaveField("Pod().Spec.Tolerations", BeEmpty())))
	})

	It("releases a workload that its selector no longer matches, and makes another", func() {
		first := s.workload("a").GetName()
		s.edit("a", `{"metadata": {"labels": {"app": "other"}}}`)
		Eventually(s.workloads).Should(ConsistOf(
			And(HaveField("GetName()", first), HaveField("GetOwnerReferences()", BeEmpty())),
			HaveField("GetOwnerReferences()", HaveLen(1)),
		))
	})

	It("adopts what an earlier daemon left behind, with no restart", func() {
		first, revisions := s.workload("a"), s.revisions()
		s.kubectl("delete yad till --cascade=orphan")
		s.apply(s.daemon())
		s.becomesReady()
		Eventually(s.in("a")).Should(HaveField("GetOwnerReferences()", ConsistOf(HaveField("UID", s.till().UID))))
		Expect(s.workloads()).To(ConsistOf(And(HaveField("GetUID()", first.GetUID()), HaveField("Pod()", Equal(first.Pod())))))
		Expect(s.revisions()).To(Equal(revisions))
	})

	It("fault 11: names a pool whose workload is refused, once, and goes on with the others", func() {
		s.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: @}, spec: {
			matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]},
			validations: [{expression: "!object.metadata.name.startsWith('till-@-b')", message: "closed today"}]}}`,
			`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: @},
			spec: {policyName: @, validationActions: [Deny]}}`)
		probe := s.workload("a")
		*probe.Meta() = metav1.ObjectMeta{Namespace: s.name, Name: s.expand("till-@-b")}
		Eventually(dryRun().Create).WithArguments(ctx, probe.Object()).Should(MatchError(ContainSubstring("closed today")))

		s.apply(staffed("b", ""), staffed("c", ""))
		Eventually(s.served).Should(ConsistOf("a", "c"))
		Eventually(s.ready).Should(And(blockedBy("WriteFailed", s.expand("writing failed for @-b")), blockedBy("WriteFailed", "closed today")))
		Expect(condition.IsTrue(s.till(), condition.Stalled)).To(BeTrue())
		Expect(condition.Get(s.till(), "WorkLoadProvisioned")).To(blockedBy("Error", "closed today"))

		s.label("np @-b site-")
		s.becomesReady()
		Expect(s.till().Status.Conditions).NotTo(ContainElement(HaveField("Type", BeElementOf("WorkLoadFailure", "Stalled"))))
		Eventually(s.events).Should(ConsistOf(HavePrefix("Successful Create"), HavePrefix("Successful Create"), HavePrefix("Failed UpdateWorkload")))
	})

	It("keeps the pods of a held pool, but gives it replicas and metadata at once", func() {
		s.annotate("np @-a quintet.dev/rollout-hold=true")
		pod := s.workload("a").Pod()
		s.apply(s.daemon("till:1", "till:2", "replicas: 1", "replicas: 2", "team: a", "crew: b"))
		Eventually(s.ready).Should(blockedBy("RolloutHeld", "quintet.dev/rollout-hold"))
		Eventually(s.in("a")).Should(And(
			HaveField("Replicas()", BeEquivalentTo(2)),
			HaveField("GetLabels()", And(HaveKey("crew"), Not(HaveKey("team")))),
		))
		Expect(s.workload("a").Pod()).To(Equal(pod))

		s.annotate("np @-a quintet.dev/rollout-hold-")
		Eventually(s.in("a")).Should(runsImage("till:2"))
		s.becomesReady()
		Expect(s.replicaSets()).To(Equal(2))
	})

	It("fault 2: sleeps through a heartbeat, and through a pool's event that concerns only a set", func() {
		s.apply(s.cache(`{nodepoolSelector: {matchLabels: {round: odd}}, tweaks: {replicas: 0}}`))
		passesOf := func(controller string) []string {
			return slices.DeleteFunc(passes(), func(line string) bool { return !strings.Contains(line, `"`+controller+`"`) })
		}
		// The counters are of all daemons, so a round in which another spec's daemon wakes is tried again.
		round := 0
		Eventually(func(g Gomega) {
			round++
			before := passesOf("yurtappdaemon")
			s.heartbeat("a", round)
			s.label("np @-a round=" + []string{"even", "odd"}[round%2])
			Eventually(s.workloads).Should(ContainElement(And(
				HaveField("GetName()", HavePrefix("cache-")), HaveField("Replicas()", BeEquivalentTo(1-round%2)))))
			g.Expect(passesOf("yurtappdaemon")).To(And(Not(BeEmpty()), Equal(before)))
		}).Should(Succeed())
	})
})

var _ = Describe("A set's status", func() {
	It("fault 3: stores OpenYurt's conditions, the false ones too, with one event for each change", func() {
		s := newSite()
		conditions := func() map[string]string {
			found := map[string]string{}
			for _, c := range s.storedCache().Status.Conditions {
				found[c.Type] = string(c.Status) + " " + c.Reason
			}
			return found
		}
		s.apply(s.cache(""))
		want := map[string]string{"PoolFound": "False NoFindPools", "AppReady": "False NoWorkloadFound", "Ready": "False NoPools"}
		Eventually(conditions).Should(Equal(want))

		s.apply(pool("a", ""))
		want = map[string]string{
			"PoolFound": "True FindPools", "AppDispatched": "True ", "AppReady": "False NotAllWorkloadsReady", "Ready": "False PoolOffline",
		}
		Eventually(conditions).Should(Equal(want))

		s.apply(node("a", "a"), s.cache("", "cache:1", "cache:2"))
		want["AppUpdated"], want["AppReady"], want["Ready"] = "True ", "True AllWorkloadsReady", "True AllPoolsReady"
		Eventually(conditions).Should(Equal(want))
		Expect(s.storedCache().Status.CurrentRevision).To(Equal(s.workload("a").Pod().Labels[v1beta1.RevisionLabel]))

		s.label("np @-a site-")
		Eventually(conditions).Should(And(HaveKeyWithValue("AppDeleted", "True "), HaveKeyWithValue("PoolFound", "False NoFindPools")))
		Eventually(s.eventsOn).WithArguments("YurtAppSet").Should(ConsistOf(
			HavePrefix("NoFindPools"), HavePrefix("NoFindPools"), "Successful CreateWorkload: Created 1 Deployment",
			"Successful UpdateWorkload: Updated 1 Deployment", "Successful DeleteWorkload: Deleted 1 Deployment"))
	})
})
