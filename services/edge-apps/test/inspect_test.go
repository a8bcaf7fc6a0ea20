package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/rollout"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/services/edge-apps/service"
	"quintet.dev/shared/inspect"
)

// planAs returns what a user is told of applying the manifests.
func (s *site) planAs(user client.Client, manifests ...string) (inspect.Plan, error) {
	cluster := inspect.NewCluster(user)
	for _, manifest := range manifests {
		stored, err := s.sendOne(ctx, dryRun(), s.expand(manifest))
		if err != nil {
			return inspect.Plan{}, err
		}
		typed, err := c.Scheme().New(stored.GroupVersionKind())
		Expect(err).NotTo(HaveOccurred())
		Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, typed)).To(Succeed())
		Expect(cluster.Assume(ctx, typed.(client.Object))).To(Succeed())
	}
	return service.Inspector().Plan(ctx, cluster)
}

// contents has what a plan speaks of in each of the site's workloads, revisions and nodes, by
// "KIND NAME". It leaves out what may still be settling from an earlier step: the rollout's
// stamp, and what Kubernetes puts on a new node.
func (s *site) contents() map[string]string {
	GinkgoHelper()
	found := map[string]string{}
	for _, kind := range []*workload.Kind{workload.Deployment, workload.StatefulSet} {
		for _, w := range (&site{s.name, kind}).workloads() {
			maps.DeleteFunc(w.GetAnnotations(), func(key, _ string) bool {
				return key == rollout.StampAnnotation || strings.HasPrefix(key, "deployment.kubernetes.io/")
			})
			found[kind.Name+" "+w.GetName()] = string(toJSON([]any{w.GetLabels(), w.GetAnnotations(), w.GetOwnerReferences(), workload.Template{Workload: w}.Content()["spec"]}))
		}
	}
	var revisions appsv1.ControllerRevisionList
	Expect(c.List(ctx, &revisions, client.InNamespace(s.name))).To(Succeed())
	for _, r := range revisions.Items {
		if owner := metav1.GetControllerOf(&r); owner != nil && owner.Kind != workload.StatefulSet.Name {
			found["ControllerRevision "+r.Name] = fmt.Sprint(r.Revision)
		}
	}
	var nodes corev1.NodeList
	Expect(c.List(ctx, &nodes)).To(Succeed())
	for _, n := range nodes.Items {
		if strings.HasPrefix(n.Name, s.name+"-") {
			taints := slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, "node.kubernetes.io/") })
			found["Node "+n.Name] = fmt.Sprint(n.Labels, taints)
		}
	}
	return found
}

// changedSince names what has been made, changed or deleted since the site had these contents.
func (s *site) changedSince(before map[string]string) []string {
	now := s.contents()
	return slices.DeleteFunc(sets.List(sets.KeySet(before).Union(sets.KeySet(now))), func(name string) bool { return before[name] == now[name] })
}

// asPlanned applies the manifests, and sees that just what the plan said then happens.
func (s *site) asPlanned(manifests ...string) inspect.Plan {
	GinkgoHelper()
	said, err := s.planAs(c, manifests...)
	Expect(err).NotTo(HaveOccurred())
	byName := func() map[string]workload.Workload {
		found := map[string]workload.Workload{}
		for _, w := range s.workloads() {
			found[w.GetName()] = w
		}
		return found
	}
	var names []string
	for _, change := range said.Changes {
		names = append(names, change.Kind+" "+change.Name)
	}
	before, contents := byName(), s.contents()
	s.apply(manifests...)
	Eventually(s.changedSince).WithArguments(contents).Should(ConsistOf(names))
	Eventually(func() (inspect.Plan, error) { return s.planAs(c, manifests...) }).Should(HaveField("Changes", BeEmpty()))
	s.becomesReady()
	Expect(s.changedSince(contents)).To(ConsistOf(names))

	after := byName()
	for _, change := range said.Changes {
		if change.Kind != s.kind.Name {
			continue
		}
		was, is, happened := before[change.Name], after[change.Name], inspect.Update
		switch {
		case was == nil:
			happened = inspect.Create
		case is == nil:
			happened = inspect.Delete
		case !equality.Semantic.DeepEqual(was.Pod(), is.Pod()):
			happened = inspect.Restart
		}
		Expect(happened).To(Equal(change.Action), change.Name)
		if is != nil {
			foreseen := s.kind.New()
			Expect(json.Unmarshal(change.After, foreseen.Object())).To(Succeed())
			Expect(is.Object()).To(HaveField("Labels", foreseen.GetLabels()))
			Expect(workload.SameSpec(is, foreseen)).To(BeTrue(), "%s\n%s", change.After, toJSON(is.Object()))
		}
	}
	return said
}

func (s *site) does(action inspect.Action, kind, note string) types.GomegaMatcher {
	return And(HaveField("Action", action), HaveField("Kind", kind), HaveField("Note", s.expand(note)))
}

// why returns a poller of the tree beneath an object of the site.
func (s *site) why(user client.Client, empty client.Object, name string) func() (inspect.Node, error) {
	return func() (inspect.Node, error) {
		if err := user.Get(ctx, client.ObjectKey{Namespace: s.name, Name: s.expand(name)}, empty); err != nil {
			return inspect.Node{}, err
		}
		return service.Inspector().Why(ctx, inspect.NewCluster(user), empty)
	}
}

func (s *site) endsAt(kind, message string) types.GomegaMatcher {
	return WithTransform(func(tree inspect.Node) []inspect.Node {
		way := tree.Blocker()
		return way[max(0, len(way)-1):]
	}, ConsistOf(And(HaveField("Kind", kind), HaveField("Message", ContainSubstring(s.expand(message))))))
}

// shows waits until the app's line in status has this state, and so many of its three pools done.
func (f fleet) shows(state inspect.State, done int, message string) {
	GinkgoHelper()
	Eventually(func() (inspect.Summary, error) {
		app, err := f.object()
		return service.Inspector().Summary(app), err
	}).Should(And(HaveField("State", state), HaveField("Message", ContainSubstring(message)),
		HaveField("Progress", Equal(&inspect.Progress{Done: done, Total: 3, Unit: "pools"}))))
}

func tillOverrider(entries string) string {
	return `{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppOverrider, metadata: {name: till},
	 subject: {kind: YurtAppDaemon, name: till}, entries: [` + entries + `]}`
}

var _ = Describe("The kubectl plugin", func() {
	const waves = `{name: till, annotations: {quintet.dev/rollout-waves: ring=canary}}`
	var s *site
	BeforeEach(func() { s = newSite() })
	// online waits until each pool has a ready node, which has all that the pool puts on it.
	online := func(spec string, pools ...string) {
		GinkgoHelper()
		for _, name := range pools {
			Eventually(s.why(c, &v1beta1.NodePool{}, "@-"+name)).Should(HaveField("State", inspect.Ready))
			Eventually(s.planAs).WithArguments(c, pool(name, spec)).Should(HaveField("Changes", BeEmpty()))
		}
	}

	It("plans what then happens, for apps, overriders and pools", func() {
		s.apply(staffed("a", ""), staffed("b", ""), staffed("c", ""), node("d", "d"))
		s.label("np @-b ring=canary")
		s.annotate("np @-c quintet.dev/rollout-hold=true")
		online("", "a", "b", "c")
		staged := []string{"{name: till}", waves, "spec: {selector", "spec: {revisionHistoryLimit: 1, selector"}
		Expect(s.asPlanned(s.daemon(staged...)).Changes).To(HaveLen(4))

		By("giving each pool's wave, and what is held back")
		said := s.asPlanned(s.daemon(append(staged, "till:1", "till:2")...))
		Expect(said.Changes).To(HaveExactElements(
			s.does(inspect.Create, "ControllerRevision", "records the template as revision 2"),
			s.does(inspect.Restart, "Deployment", "restarts 1 pod in pool @-b, in wave 1 of 2"),
			s.does(inspect.Restart, "Deployment", "restarts 1 pod in pool @-a, in wave 2 of 2"),
			s.does(inspect.Update, "Deployment", "restarts no pod in pool @-c"),
		))
		Expect(said.Warnings).To(ConsistOf(ContainSubstring(s.expand("held back from pool @-c, in wave 2 of 2: the pool is held"))))

		By("following an overrider to its app")
		Expect(s.asPlanned(tillOverrider("{pools: [@-a], items: [{replicas: 2}]}")).Changes).To(ConsistOf(
			s.does(inspect.Update, "Deployment", "scales from 1 to 2 pods in pool @-a")))

		By("following pools to their nodes, and to apps that are not in the files")
		said = s.asPlanned(pool("a", storeTaint), withEdits(pool("c", ""), "{site: @}", "{site: closed}"),
			withEdits(pool("d", "labels: {region: north}"), "v1beta1", "v1alpha1"))
		Expect(said.Changes).To(ConsistOf(
			s.does(inspect.Update, "Node", "changes its taints"),
			s.does(inspect.Update, "Node", "changes its labels"),
			s.does(inspect.Restart, "Deployment", "restarts 2 pods in pool @-a"),
			s.does(inspect.Create, "Deployment", "starts 1 pod in pool @-d, which is in wave 2 of 2"),
			s.does(inspect.Delete, "Deployment", "stops 1 pod in pool @-c, which is not selected"),
			s.does(inspect.Delete, "ControllerRevision", "is beyond spec.revisionHistoryLimit"),
		))

		By("reading a set in either version")
		s.kind = workload.StatefulSet
		said = s.asPlanned(s.cache("", "nodepoolSelector: {matchLabels: {site: @}}", "pools: [@-a, @-misspelt]"))
		Expect(said.Changes).To(ContainElement(s.does(inspect.Create, "StatefulSet", "starts 1 pod in pool @-a")))
		Expect(said.Warnings).To(ConsistOf(ContainSubstring("do not tolerate"), ContainSubstring("-misspelt gets no workload")))
		Eventually(s.why(c, &v1beta1.YurtAppSet{}, "cache")).Should(s.endsAt("Taint", "add tolerations"))
		Expect(s.asPlanned(`{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppSet, metadata: {name: old},
		 spec: {selector: {matchLabels: {app: old}}, topology: {pools: [{name: @-b, replicas: 2}]}, workloadTemplate: {statefulSetTemplate: {
		  spec: {template: {metadata: {labels: {app: old}}, spec: {containers: [{name: main, image: "old:1"}]}}}}}}}`).Changes).
			To(ContainElement(s.does(inspect.Create, "StatefulSet", "starts 2 pods in pool @-b")))
		s.annotate("yas old quintet.dev/paused=true")
	})

	It("follows each fault down to its cause, and tells a tenant what it cannot see", func() {
		why := s.why(c, &v1alpha1.YurtAppDaemon{}, "till")
		Expect(s.planAs(c, pool("a", ""), s.daemon())).To(HaveField("Warnings", ContainElement(ContainSubstring(s.expand("no pod can start in @-a: the pool has no node")))))
		s.apply(pool("a", ""), staffed("b", ""), s.daemon())
		Eventually(why).Should(s.endsAt("Node", "label one apps.openyurt.io/nodepool=@-a"))

		s.apply(node("a", "a"), tillOverrider(`{pools: [@-b], items: [{image: {containerName: main, imageClaim: "`+badImage+`"}}]}`))
		Eventually(why).Should(And(s.endsAt("Pod", badImage), HaveField("Children", HaveExactElements(
			HaveField("Kind", "YurtAppOverrider"),
			And(HaveField("Name", s.expand("@-a")), HaveField("State", inspect.Ready)),
			And(HaveField("Name", s.expand("@-b")), HaveField("State", inspect.Waiting)),
		))))

		s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: tenant},
		  rules: [{apiGroups: ["", apps, apps.openyurt.io], resources: ["*"], verbs: [get, list]}]}`,
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: tenant},
		  roleRef: {kind: Role, name: tenant}, subjects: [{kind: User, name: tenant}]}`)
		config := rest.CopyConfig(sandbox.Config)
		config.Impersonate.UserName = "tenant"
		tenant, err := client.New(config, client.Options{Scheme: c.Scheme(), Mapper: c.RESTMapper()})
		Expect(err).NotTo(HaveOccurred())
		Eventually(s.why(tenant, &v1alpha1.YurtAppDaemon{}, "till")).Should(s.endsAt("Pod", badImage))
		Expect(s.planAs(tenant, s.daemon("till:1", "till:2"))).To(And(
			HaveField("Changes", BeEmpty()), HaveField("Warnings", ConsistOf(MatchRegexp("not checked: .*nodepools")))))

		s.apply(tillOverrider("{pools: [@-a], patches: [{operation: remove, path: /spec/nothing}]}"))
		Eventually(why).Should(s.endsAt("YurtAppOverrider", "/spec/nothing"))
		Eventually(s.why(c, &v1alpha1.YurtAppOverrider{}, "till")).Should(s.endsAt("YurtAppOverrider", "/spec/nothing"))
	})

	It("checks what OpenYurt has left, and the takeover does as it said", func() {
		edits := []string{`"till:1"`, `"till:1", args: [old]`, "containers:", "nodeSelector: {disk: fast}, containers:"}
		s.apply(staffed("a", storeTaint), staffed("b", storeTaint), staffed("c", storeTaint),
			s.daemon(append(edits, "{name: till}", `{name: till, annotations: {quintet.dev/paused: "true"}}`)...))
		online(storeTaint, "a", "b", "c")
		a, b := s.asOpenYurt("a", ""), s.asOpenYurt("b", "env: [{name: INJECTED, value: x}]")
		daemon := s.till()
		daemon.Status.ObservedGeneration = daemon.Generation
		Expect(c.Status().Update(ctx, daemon)).To(Succeed())
		check := func() (lines []string, err error) {
			findings, err := service.Inspector().Check(ctx, inspect.NewCluster(c), s.name)
			for _, finding := range findings {
				if finding.Kind == plan.DaemonKind {
					lines = append(lines, string(finding.Verdict)+" "+strings.ReplaceAll(finding.Message, s.name+"-", "@-"))
				}
			}
			return lines, err
		}
		const drifted = `Deployment till-@-b-\w+ keeps its pods, as drifted: it differs from the template in spec.template.spec.containers\[0\].env,`
		dropped := MatchRegexp(`^ignored .*nodeSelector is dropped`)
		Expect(check()).To(ConsistOf(
			"adopted no pod restarts in @-a", MatchRegexp("^adopted "+drifted), dropped, HavePrefix("ignored nothing is done"),
			MatchRegexp(`^changed create Deployment .*: starts 1 pod in pool @-c$`), HavePrefix("changed create ControllerRevision"),
		))

		Expect(s.asPlanned(s.daemon(edits...)).Warnings).To(ConsistOf(ContainSubstring(b.Name + ": drifted")))
		Expect(s.workload("a").Object()).To(And(HaveField("UID", a.UID), HaveField("Spec", Equal(a.Spec))))
		Expect(s.workload("b").Object()).To(And(HaveField("UID", b.UID), HaveField("Spec", Equal(b.Spec))))
		Expect(check()).To(ConsistOf("served no pod restarts in @-a, @-c", MatchRegexp("^served "+drifted), dropped))

		Expect(s.asPlanned(s.daemon(append(edits, "{name: till}", `{name: till, annotations: {quintet.dev/resync: "1"}}`)...)).Changes).
			To(ConsistOf(s.does(inspect.Restart, "Deployment", "restarts 2 pods in pool @-b")))
	})
})
