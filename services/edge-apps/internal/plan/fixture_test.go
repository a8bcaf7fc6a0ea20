package plan

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
)

const tillYAML = `{metadata: {namespace: shop, name: till, uid: u1, generation: 1},
 spec: {selector: {matchLabels: {app: till}}, nodepoolSelector: {matchLabels: {tier: store}},
  workloadTemplate: {deploymentTemplate: {metadata: {labels: {app: till}}, spec: {template: {
   metadata: {labels: {app: till}}, spec: {containers: [{name: main, image: "example.com/till:4"}]}}}}}}}`

const cacheYAML = `{metadata: {namespace: shop, name: cache, uid: u2, generation: 1},
 spec: {pools: [leeds], workload: {workloadTweaks: [{pools: [leeds], tweaks: {replicas: 2}}],
  workloadTemplate: {deploymentTemplate: {spec: {selector: {matchLabels: {app: cache}}, template: {
   metadata: {labels: {app: cache}},
   spec: {tolerations: [{key: store, operator: Exists}], containers: [{name: main, image: "example.com/cache:7"}]}}}}}}}}`

// till returns the daemon after each pair of edits: old, new.
func till(t testing.TB, edits ...string) *App {
	t.Helper()
	return parse(t, &v1alpha1.YurtAppDaemon{}, tillYAML, edits)
}

// cache is like till, for the set.
func cache(t testing.TB, edits ...string) *App {
	t.Helper()
	return parse(t, &v1beta1.YurtAppSet{}, cacheYAML, edits)
}

func parse(t testing.TB, object client.Object, text string, edits []string) *App {
	t.Helper()
	g := NewWithT(t)
	for i := 0; i < len(edits); i += 2 {
		g.Expect(text).To(ContainSubstring(edits[i]))
		text = strings.Replace(text, edits[i], edits[i+1], 1)
	}
	g.Expect(yaml.UnmarshalStrict([]byte(text), object)).To(Succeed())
	app, errs := ParseObject(object)
	g.Expect(errs).To(BeEmpty())
	return app
}

// overrider returns one for the app, made at the given second.
func overrider(t *testing.T, app *App, name string, second int64, entries string) v1alpha1.YurtAppOverrider {
	t.Helper()
	o := v1alpha1.YurtAppOverrider{
		ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: name, CreationTimestamp: metav1.Unix(second, 0)},
		Subject:    v1alpha1.OverriderSubject{Kind: app.Kind(), Name: app.Name},
	}
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(entries), &o.Entries)).To(Succeed())
	return o
}

// store is a selected pool with a ready node, and a NoSchedule taint for each key.
func store(name string, taints ...string) v1beta1.NodePool {
	pool := v1beta1.NodePool{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"tier": "store"}},
		Status:     v1beta1.NodePoolStatus{ReadyNodeNum: 1},
	}
	for _, key := range taints {
		pool.Spec.Taints = append(pool.Spec.Taints, corev1.Taint{Key: key, Value: "x", Effect: corev1.TaintEffectNoSchedule})
	}
	return pool
}

// running returns the Deployment that app makes in pool, once it is ready.
func running(app *App, pool v1beta1.NodePool, edits ...func(*appsv1.Deployment)) workload.Workload {
	w := app.Plan(Seen{Pools: []v1beta1.NodePool{pool}}).Steps[0].Want.Workload
	d := w.Object().(*appsv1.Deployment)
	d.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: FieldManager, Operation: metav1.ManagedFieldsOperationApply}}
	d.Status = appsv1.DeploymentStatus{Replicas: w.Replicas(), ReadyReplicas: w.Replicas(), UpdatedReplicas: w.Replicas()}
	for _, edit := range edits {
		edit(d)
	}
	return w
}

// byOpenYurt takes away every sign of us, and leaves the revision label stale.
func byOpenYurt(d *appsv1.Deployment) {
	d.Name, d.ManagedFields = "till-random", nil
	d.Annotations = map[string]string{v1beta1.NodePoolAnnotation: d.Annotations[v1beta1.NodePoolAnnotation]}
	d.Spec.Template.Labels[v1beta1.RevisionLabel] = ""
}

func planOne(app *App, pool v1beta1.NodePool, workloads ...workload.Workload) Plan {
	return app.Plan(Seen{Pools: []v1beta1.NodePool{pool}, Workloads: workloads})
}

func toleratedKeys(w workload.Workload) []string {
	var keys []string
	for _, t := range w.Pod().Spec.Tolerations {
		keys = append(keys, t.Key)
	}
	return keys
}
