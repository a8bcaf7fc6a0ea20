package plan

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/revision"
	"quintet.dev/services/edge-apps/internal/workload"
)

func TestRevisionIsNamedAsOpenYurtNamesIt(t *testing.T) {
	NewWithT(t).Expect(till(t).Plan(Seen{}).Target.Revision).To(And(
		HaveField("Name", "till-d97548d95"),
		HaveField("Labels", map[string]string{"app": "till", "controller.kubernetes.io/hash": "d97548d95"}),
	))
}

// Users' clusters hold these. If one changes, an upgrade restarts pods or renames workloads.
func TestStoredValuesAreStable(t *testing.T) {
	g, w := NewWithT(t), running(till(t), store("leeds", "store"))
	g.Expect(w.GetName()).To(Equal("till-leeds-9wpxg"))
	g.Expect(w.GetAnnotations()).To(Equal(map[string]string{
		"apps.openyurt.io/ref-nodepool": "leeds",
		"quintet.dev/rendered":          "v1-88a638d2fec6fe94",
		"quintet.dev/replicas":          "1",
		"quintet.dev/pod-stamp":         `{"revision":"till-d97548d95","tolerations":[{"key":"store","operator":"Exists","effect":"NoSchedule"}]}`,
	}))
}

// The hashes are those that the first release stored for these templates.
func TestAnUpgradeKeepsEveryHash(t *testing.T) {
	busy := []string{`containers: [{name: main, image: "example.com/till:4"}]`, `serviceAccount: till, nodeSelector: {disk: ssd}, later: {a: 1},
		affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{}]}}},
		tolerations: [{key: a, operator: Exists}], volumes: [{name: v}], initContainers: [{name: init, image: "init:1"}],
		containers: [{name: main, image: till, env: [{name: A, value: "1"}, {name: B, value: "2", later: true}, {name: A, value: "3"}],
		 ports: [{containerPort: 80}], readinessProbe: {httpGet: {port: 80}}, resources: {limits: {cpu: 0.0001}}}]`}
	for name, tc := range map[string]struct {
		edits      []string
		name, hash string
	}{
		"a Deployment":  {busy, "till-a.b-blmrd", "v1-b7867d305cb113e5"},
		"a StatefulSet": {append([]string{"deploymentTemplate", "statefulSetTemplate"}, busy...), "till-a-b-blmrd", "v1-b7867d305cb113e5"},
	} {
		t.Run(name, func(t *testing.T) {
			want := till(t, tc.edits...).Plan(Seen{Pools: []v1beta1.NodePool{store("a.b", "store")}}).Steps[0].Want
			NewWithT(t).Expect([]string{want.GetName(), want.GetAnnotations()[RenderedAnnotation]}).To(Equal([]string{tc.name, tc.hash}))
		})
	}
}

// Report 1841: the nodeSelector is in the first write.
func TestWorkload(t *testing.T) {
	g := NewWithT(t)
	w := running(till(t, "containers:", `nodeSelector: {disk: ssd}, tolerations: [{key: store, operator: Exists}],
		affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{}]},
		 preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]}}, containers:`), store("leeds", "store", "cold"))

	inPool := map[string]string{"app": "till", v1beta1.PoolNameLabel: "leeds"}
	g.Expect(w.Selector().MatchLabels).To(Equal(inPool))
	inPool[v1beta1.RevisionLabel] = w.GetLabels()[v1beta1.RevisionLabel]
	g.Expect(w.GetLabels()).To(Equal(inPool))
	g.Expect(w.Pod().Labels).To(Equal(inPool))
	g.Expect(w.GetOwnerReferences()).To(ConsistOf(HaveField("Kind", "YurtAppDaemon")))
	g.Expect(w.Pod().Spec.NodeSelector).To(Equal(map[string]string{v1beta1.NodePoolLabel: "leeds"}))
	g.Expect(toleratedKeys(w)).To(Equal([]string{"store", "store", "cold"}))
	g.Expect(w.Pod().Spec.Affinity.NodeAffinity).To(Equal(&corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1}},
	}))
}

// Fault 6, as is the affinity with no nodeAffinity.
func TestSelectorOfExpressionsAlone(t *testing.T) {
	app := till(t, "selector: {matchLabels: {app: till}}", "selector: {matchExpressions: [{key: app, operator: Exists}]}",
		"containers:", "affinity: {podAffinity: {}}, containers:")
	NewWithT(t).Expect(running(app, store("a")).Selector()).To(And(HaveField("MatchLabels", HaveLen(1)), HaveField("MatchExpressions", HaveLen(1))))
}

// Report: openkruise/rollouts 273.
func TestFieldsThatOurTypesLackReachTheWorkload(t *testing.T) {
	g, app := NewWithT(t), till(t, "name: main", "name: main, fromTheFuture: false")
	p := planOne(app, store("a"), running(till(t), store("a")))
	g.Expect(string(workload.Marshal(p.Steps[0].Want.Manifest()))).To(ContainSubstring(`"fromTheFuture":false`))
	g.Expect(string(p.Target.Revision.Data.Raw)).To(ContainSubstring(`"fromTheFuture":false`))
	g.Expect(p.Steps[0].Restart).To(BeTrue())
}

func TestTheDeploymentControllersAnnotationIsNotRendered(t *testing.T) {
	app := till(t, "deploymentTemplate: {metadata: {", `deploymentTemplate: {metadata: {annotations: {deployment.kubernetes.io/revision: "7", note: a}, `)
	NewWithT(t).Expect(running(app, store("a")).GetAnnotations()).To(And(HaveKey("note"), Not(HaveKey(DeploymentRevisionAnnotation))))
}

func TestNullsInATemplateNeverPanic(t *testing.T) {
	for _, spec := range []string{
		"null", "{}", "{template: null}", "{template: {metadata: null, spec: null}}", "{selector: null, replicas: null, volumeClaimTemplates: [null]}",
		"{template: {spec: {containers: [null, {env: [null, null], ports: [null]}], volumes: [null], tolerations: [null], affinity: {nodeAffinity: null}}}}",
	} {
		for _, kind := range workload.Kinds {
			_, rest, _ := strings.Cut(tillYAML, "deploymentTemplate")
			app := till(t, "deploymentTemplate"+rest, kind.Field+": {metadata: null, spec: "+spec+"}}}}")
			NewWithT(t).Expect(planOne(app, store("a", "cold")).Steps).To(ConsistOf(HaveField("Action", Create)), spec)
		}
	}
}

// Fault 5: a name that is the same on every try cannot double.
func TestNamesAreValidAndAvoidThoseTaken(t *testing.T) {
	deployments, statefulSets := till(t), till(t, "deploymentTemplate", "statefulSetTemplate")
	for seed := range 200 {
		g := NewWithT(t)
		pool := rapid.StringMatching(`[a-z]{1,30}([.-][a-z]{1,15}){0,2}`).Example(seed)
		name := deployments.workloadName(pool, nil)
		g.Expect(validation.IsDNS1123Subdomain(name)).To(BeEmpty(), name)
		g.Expect(len(name)).To(BeNumerically("<=", 63))
		g.Expect(deployments.workloadName(pool, sets.New(name))).NotTo(Equal(name))
		name = statefulSets.workloadName(pool, nil)
		g.Expect(validation.IsDNS1123Label(name)).To(BeEmpty(), name)
		g.Expect(len(name)).To(BeNumerically("<=", 52))
	}
}

func TestRevisions(t *testing.T) {
	stored := func(app *App, number int64) appsv1.ControllerRevision {
		r := app.Plan(Seen{}).Target.Revision
		r.Revision = number
		return *r
	}
	version := func(tag string) *App { return till(t, "till:4", "till:"+tag) }

	t.Run("one that is spelled differently is reused", func(t *testing.T) {
		r := stored(till(t), 1)
		r.Name, r.Data.Raw = "till-old", []byte(strings.ReplaceAll(string(r.Data.Raw), `"creationTimestamp":null,`, ""))
		NewWithT(t).Expect(till(t).Plan(Seen{Revisions: []appsv1.ControllerRevision{r}}).Target).
			To(And(HaveField("Revision.Name", "till-old"), HaveField("Write", false)))
	})
	t.Run("a name that other data has raises the collision count", func(t *testing.T) {
		r := stored(version("5"), 1)
		r.Name = "till-d97548d95"
		NewWithT(t).Expect(till(t).Plan(Seen{Revisions: []appsv1.ControllerRevision{r}}).Target).To(And(
			HaveField("Revision.Name", Not(Equal(r.Name))), HaveField("Revision.Revision", int64(2)), HaveField("Collisions", int32(1))))
	})
	t.Run("ours are read, and a StatefulSet's own are not", func(t *testing.T) {
		g, ours := NewWithT(t), labels.Set(stored(till(t), 1).Labels)
		g.Expect(revision.Selector.Matches(ours)).To(BeTrue())
		g.Expect(revision.Selector.Matches(labels.Merge(ours, running(till(t), store("a")).Pod().Labels))).To(BeFalse())
	})
	t.Run("the oldest beyond the limit expire, unless pods run them", func(t *testing.T) {
		all := []appsv1.ControllerRevision{stored(version("3"), 3), stored(version("1"), 1), stored(version("2"), 2)}
		p := till(t, "spec: {selector", "spec: {revisionHistoryLimit: 2, selector").
			Plan(Seen{Revisions: all, Workloads: []workload.Workload{running(version("1"), store("a"))}})
		NewWithT(t).Expect(p.Expired).To(ConsistOf(HaveField("Revision", int64(2))))
	})
}
