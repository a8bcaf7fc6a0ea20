package test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/yaml"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/condition"
)

// asOpenYurt makes a Deployment in the shape that OpenYurt gives it, with a random
// name and a stale revision label. Its container gets the extra fields.
func (s *site) asOpenYurt(pool, extra string) *appsv1.Deployment {
	GinkgoHelper()
	const labels = `app: till, apps.openyurt.io/controller-revision-hash: "", apps.openyurt.io/pool-name: @-`
	d := &appsv1.Deployment{}
	Expect(yaml.Unmarshal([]byte(s.expand(`{
 metadata: {namespace: @, generateName: till-@-`+pool+`-, labels: {team: a, `+labels+pool+`},
  annotations: {apps.openyurt.io/ref-nodepool: @-`+pool+`}},
 spec: {replicas: 2, selector: {matchLabels: {app: till, apps.openyurt.io/pool-name: @-`+pool+`}}, template: {
  metadata: {labels: {`+labels+pool+`}},
  spec: {nodeSelector: {apps.openyurt.io/nodepool: @-`+pool+`}, tolerations: [{key: store, operator: Exists, effect: NoSchedule}],
   containers: [{name: main, image: "till:1", imagePullPolicy: Always, args: [old], `+extra+`}]}}}}`)), d)).To(Succeed())
	d.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(s.till(), v1alpha1.GroupVersion.WithKind("YurtAppDaemon"))}
	Expect(c.Create(ctx, d, client.FieldOwner("yurt-manager"))).To(Succeed())
	return d
}

var _ = Describe("Taking over from OpenYurt", func() {
	const injected = "env: [{name: INJECTED, value: x}]"
	var s *site
	withArgs := []string{`"till:1"`, `"till:1", args: [old]`}
	caughtUp := func() {
		daemon := s.till()
		daemon.Status.ObservedGeneration = daemon.Generation
		Expect(c.Status().Update(ctx, daemon)).To(Succeed())
	}
	takeOver := func() { s.annotate("yad till quintet.dev/paused-") }
	drifted := func() *metav1.Condition { return condition.Get(s.till(), "Drifted") }
	isOurs := HaveField("GetAnnotations()", HaveKey(plan.RenderedAnnotation))

	BeforeEach(func() {
		s = newSite()
		s.apply(staffed("a", storeTaint), staffed("b", storeTaint),
			s.daemon(append(withArgs, "{name: till}", `{name: till, annotations: {quintet.dev/paused: "true"}}`)...))
	})

	It("restarts and doubles nothing, and replaces the whole spec at the first change", func() {
		a, b := s.asOpenYurt("a", ""), s.asOpenYurt("b", injected)
		// No manager holds what a webhook injected.
		Expect(c.Patch(ctx, b, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"managedFields": [{}]}}`)))).To(Succeed())
		caughtUp()
		takeOver()

		Eventually(s.workloads).Should(HaveEach(isOurs))
		s.becomesReady()
		for pool, before := range map[string]*appsv1.Deployment{"a": a, "b": b} {
			Expect(s.workload(pool).Object()).To(And(HaveField("UID", before.UID), HaveField("Spec", Equal(before.Spec))))
		}
		Expect(s.replicaSets()).To(Equal(2))
		Expect(drifted()).To(HaveField("Message", HavePrefix(s.expand("the workloads in @-b differ"))))

		s.applyWarned(s.daemon("till:1", "till:2"), "restarts 4 pods in 2 pools")
		s.becomesReady()
		Expect(s.workloads()).To(HaveEach(And(
			runsImage("till:2"),
			HaveField("Pod().Spec.Containers", ConsistOf(And(HaveField("Args", BeEmpty()), HaveField("Env", BeEmpty())))),
			HaveField("GetAnnotations()", Not(HaveKey(plan.DriftedAnnotation))),
			HaveField("Replicas()", BeEquivalentTo(2)),
		)))
		Expect(s.replicaSets()).To(Equal(4))
		Expect(drifted()).To(BeNil())
	})

	It("brings a drifted workload into line on request, and deletes a spare", func() {
		s.asOpenYurt("a", injected)
		s.asOpenYurt("b", "")
		s.asOpenYurt("b", "")
		caughtUp()
		takeOver()
		Eventually(s.served).Should(ConsistOf("a", "b"))
		Eventually(s.workloads).Should(HaveEach(isOurs))
		Eventually(drifted).ShouldNot(BeNil())

		Eventually(s.previewMark("annotations", "yad till quintet.dev/resync=1")).Should(ContainSubstring("restarts 2 pods in 1 pool"))
		s.annotate("yad till quintet.dev/resync=1")
		Eventually(s.in("a")).Should(HaveField("Pod().Spec.Containers", ConsistOf(HaveField("Env", BeEmpty()))))
		Eventually(drifted).Should(BeNil())
	})

	It("writes nothing while OpenYurt's webhook is registered, and then finishes the change that it had not", func() {
		a := s.asOpenYurt("a", injected)
		b := s.asOpenYurt("b", "")
		// With no rules, nothing ever calls it.
		s.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: @},
			webhooks: [{name: mutate.apps.v1.deployment, sideEffects: None, admissionReviewVersions: [v1],
			clientConfig: {service: {namespace: @, name: yurt-manager-webhook-service}}}]}`)
		DeferCleanup(s.kubectl, "delete mutatingwebhookconfiguration @ --ignore-not-found")
		example := &site{name: "edge-apps-example"}
		Eventually(example.ready).Should(HaveField("Reason", "OpenYurtActive"))
		takeOver()
		Eventually(func() *metav1.Condition { return condition.Get(s.till(), condition.Ready) }).
			Should(HaveValue(blockedBy("OpenYurtActive", "--controllers=")))
		Expect(s.till().Status.ObservedGeneration).To(BeZero(), "it still says how far OpenYurt got")
		Expect(s.workloads()).To(HaveEach(Not(isOurs)))
		Expect(s.revisions()).To(BeEmpty())

		s.kubectl("delete mutatingwebhookconfiguration @")
		s.becomesReady()
		example.becomesReady()
		Eventually(s.workloads).Should(HaveEach(isOurs))
		Expect(s.workload("a")).To(And(HaveField("GetUID()", a.UID), HaveField("Pod().Spec.Containers", ConsistOf(HaveField("Env", BeEmpty())))))
		Expect(s.workload("b").Pod()).To(Equal(&b.Spec.Template))
		Expect(drifted()).To(BeNil())
	})
})

var _ = DescribeTable("Adoption changes no pod template", func(appKind string, kind *workload.Kind) {
	s := newSite()
	s.kind = kind
	const paused = `, annotations: {quintet.dev/paused: "true"}}`
	var app client.Object
	// The labels of the workload and of its pods, and the rest of the pod, as OpenYurt makes them.
	var own, pods, rest string
	const env = `patches: [{operation: add, path: /spec/template/spec/containers/0/env, value: [{name: SITE, value: "{{PLACEHOLDER}}"}]}]`
	if appKind == plan.DaemonKind {
		s.apply(staffed("a", storeTaint), s.daemon("{name: till}", "{name: till"+paused),
			`{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppOverrider, metadata: {name: big}, subject: {kind: YurtAppDaemon, name: till},
			entries: [{pools: ["*"], `+strings.Replace(env, "PLACEHOLDER", "nodepool", 1)+`}]}`)
		daemon := s.till()
		daemon.Status.ObservedGeneration = daemon.Generation
		app, own, pods = daemon, "app: till, team: a", "app: till"
		rest = `tolerations: [{key: store, operator: Exists, effect: NoSchedule}], containers: [{imagePullPolicy: Always, `
	} else {
		s.apply(staffed("a", ""), s.cache(`{pools: [@-a], tweaks: {`+strings.Replace(env, "PLACEHOLDER", "nodepool-name", 1)+`}}`,
			"{name: cache}", "{name: cache"+paused))
		set := s.storedCache()
		set.Status.ObservedGeneration = set.Generation
		app, own, pods, rest = set, "apps.openyurt.io/ref-yurtappset: cache", "app: cache", "containers: [{"
	}
	Expect(c.Status().Update(ctx, app)).To(Succeed())

	const placed = `, apps.openyurt.io/controller-revision-hash: stale, apps.openyurt.io/pool-name: @-a`
	before := kind.New()
	Expect(yaml.UnmarshalStrict([]byte(s.expand(`{
 metadata: {namespace: @, generateName: `+app.GetName()+`-@-a-, labels: {`+own+placed+`}, annotations: {apps.openyurt.io/ref-nodepool: @-a}},
 spec: {replicas: 1, selector: {matchLabels: {`+pods+`, apps.openyurt.io/pool-name: @-a}}, template: {metadata: {labels: {`+pods+placed+`}},
  spec: {nodeSelector: {apps.openyurt.io/nodepool: @-a}, `+rest+`name: main, image: "`+app.GetName()+`:1", env: [{name: SITE, value: @-a}]}]}}}}`)),
		before.Object())).To(Succeed())
	Expect(controllerutil.SetControllerReference(app, before.Object(), c.Scheme())).To(Succeed())
	Expect(c.Create(ctx, before.Object(), client.FieldOwner("yurt-manager"))).To(Succeed())

	s.annotate(shortNames[appKind] + " " + app.GetName() + " quintet.dev/paused-")
	Eventually(s.workloads).Should(ConsistOf(HaveField("GetAnnotations()", HaveKey(plan.RenderedAnnotation))))
	Expect(s.workloads()).To(ConsistOf(And(
		HaveField("GetUID()", before.GetUID()),
		HaveField("GetAnnotations()", Not(HaveKey(plan.DriftedAnnotation))),
		HaveField("GetLabels()", HaveKeyWithValue(v1beta1.RevisionLabel, HavePrefix(app.GetName()+"-"))),
		Satisfy(func(w workload.Workload) bool { return workload.SameSpec(w, before) }),
	)))
},
	Entry("of a daemon's Deployment", plan.DaemonKind, workload.Deployment),
	Entry("of a daemon's StatefulSet", plan.DaemonKind, workload.StatefulSet),
	Entry("of a set's Deployment", plan.SetKind, workload.Deployment),
	Entry("of a set's StatefulSet", plan.SetKind, workload.StatefulSet),
)

var _ = Describe("Our copy of the API server's defaults", func() {
	It("is whole for a template that uses every kind of them", func() {
		s := newSite()
		s.apply(s.daemon(`containers: [{name: main, image: "till:1"}]`, `serviceAccountName: default,
			initContainers: [{name: a, image: "host:5000/a"}, {name: b, image: "b:1"}, {name: c, image: "c:latest"}],
			containers: [{name: main, image: "till:1", ports: [{containerPort: 80}], resources: {limits: {cpu: 0.0001, memory: 0.5Gi}},
			 env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], lifecycle: {preStop: {httpGet: {port: 80}}},
			 livenessProbe: {httpGet: {port: 80}}, readinessProbe: {grpc: {port: 80}}, startupProbe: {exec: {command: [a]}}}],
			volumes: [{name: a}, {name: b, hostPath: {path: /b}}, {name: c, secret: {secretName: c}}, {name: d, configMap: {name: d}},
			 {name: e, downwardAPI: {items: [{path: e, fieldRef: {fieldPath: metadata.name}}]}},
			 {name: f, projected: {sources: [{serviceAccountToken: {path: f}}]}},
			 {name: g, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}},
			 {name: h, rbd: {monitors: [h], image: h}}, {name: i, iscsi: {targetPortal: i, iqn: "iqn.2001-04.com.example:i", lun: 0}}]`))
		app, errs := plan.Parse(s.till())
		Expect(errs).To(BeEmpty())
		ours, err := app.Render(&v1beta1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "sample"}}, nil)
		Expect(err).NotTo(HaveOccurred())
		served := &appsv1.Deployment{ObjectMeta: *ours.Meta(), Spec: *ours.Object().(*appsv1.Deployment).Spec.DeepCopy()}
		Expect(c.Create(ctx, served, client.DryRunAll)).To(Succeed())
		Expect(served.Spec).To(BeComparableTo(ours.Object().(*appsv1.Deployment).Spec))
		Expect(served.Spec.Template.Spec.InitContainers).To(HaveExactElements(
			HaveField("ImagePullPolicy", corev1.PullAlways), HaveField("ImagePullPolicy", corev1.PullIfNotPresent), HaveField("ImagePullPolicy", corev1.PullAlways)))
	})
})
