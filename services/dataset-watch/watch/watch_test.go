package watch_test

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/watch"
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "ns", Name: name} }

func ownedBy(apiVersion, kind string, controls bool) metav1.ObjectMeta {
	meta := named("child")
	meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "a", Controller: &controls}}
	return meta
}

func boundTo(engines ...string) *fluid.Dataset {
	dataset := &fluid.Dataset{ObjectMeta: named("a")}
	for _, engine := range engines {
		dataset.Status.Runtimes = append(dataset.Status.Runtimes, fluid.Runtime{Type: engine})
	}
	return dataset
}

// row is an object, and which of its events reach the queue.
type row struct {
	object client.Object
	want   passed
}

type passed struct{ create, change, resync, delete bool }

var (
	all      = passed{create: true, change: true, delete: true}
	live     = passed{create: true, change: true}
	nothing  = passed{}
	ours     = ownedBy("data.fluid.io/v1alpha1", "ThinRuntime", true)
	thinKind = &fluid.ThinRuntime{}
)

func check(t *testing.T, b *harness, rows map[string]row) {
	for name, row := range rows {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(b.try(t, row.object)).To(Equal(row.want)) })
	}
}

func runtimeRows() map[string]row {
	deleting := *ours.DeepCopy()
	deleting.DeletionTimestamp = new(metav1.Now())
	rows := map[string]row{
		"a runtime":                    {&fluid.ThinRuntime{ObjectMeta: named("a")}, all},
		"a StatefulSet being deleted":  {&appsv1.StatefulSet{ObjectMeta: deleting}, passed{change: true, delete: true}},
		"a DaemonSet being deleted":    {&appsv1.DaemonSet{ObjectMeta: deleting}, all},
		"a kind that is not mentioned": {&corev1.ConfigMap{ObjectMeta: ours}, nothing},
	}
	for name, owner := range map[string]struct {
		meta metav1.ObjectMeta
		want passed
	}{
		"that is owned":          {ours, all},
		"with no owner":          {named("a"), nothing},
		"with a plain owner":     {ownedBy("data.fluid.io/v1alpha1", "ThinRuntime", false), nothing},
		"of another kind":        {ownedBy("data.fluid.io/v1alpha1", "JindoRuntime", true), nothing},
		"of another API version": {ownedBy("data.fluid.io/v1", "ThinRuntime", true), nothing},
	} {
		rows["a StatefulSet "+name] = row{&appsv1.StatefulSet{ObjectMeta: owner.meta}, owner.want}
		rows["a DaemonSet "+name] = row{&appsv1.DaemonSet{ObjectMeta: owner.meta}, owner.want}
	}
	return rows
}

func withDataset(runtimeType string) setupFunc {
	return func(mgr manager.Manager, options controller.Options, r watch.Controller, extra ...watch.Option) error {
		return watch.SetupWatcherForReconcilerWithDataset(mgr, options, r, runtimeType, extra...)
	}
}

func TestRuntimeWatcher(t *testing.T) {
	rows := runtimeRows()
	rows["a Dataset"] = row{boundTo(), nothing}
	check(t, start(t, watch.SetupWatcherForReconciler, thinKind), rows)
	check(t, start(t, withDataset(""), thinKind), rows)
}

func TestRuntimeWatcherDropsWhatIsNoRuntime(t *testing.T) {
	check(t, start(t, watch.SetupWatcherForReconciler, &corev1.Pod{}), map[string]row{"a pod": {&corev1.Pod{ObjectMeta: named("a")}, nothing}})
}

func TestRuntimeWatcherWithDataset(t *testing.T) {
	rows := runtimeRows()
	rows["an unbound Dataset"] = row{boundTo(), all}
	rows["a Dataset bound to the type"] = row{boundTo("thin", "alluxio"), all}
	rows["a Dataset first bound to another"] = row{boundTo("alluxio", "thin"), passed{create: true, delete: true}}
	check(t, start(t, withDataset("thin"), thinKind), rows)
}

func TestUpdatesAreJudgedByTheNewObject(t *testing.T) {
	g, b := NewWithT(t), start(t, withDataset("thin"), thinKind)
	owned, orphan := &appsv1.DaemonSet{ObjectMeta: ours}, &appsv1.DaemonSet{ObjectMeta: named("child")}
	g.Expect(b.update(t, orphan, owned)).To(BeTrue())
	g.Expect(b.update(t, owned, orphan)).To(BeFalse())
	g.Expect(b.update(t, boundTo("alluxio"), boundTo())).To(BeTrue())
	g.Expect(b.update(t, boundTo(), boundTo("alluxio"))).To(BeFalse())
}

func TestAppWatcher(t *testing.T) {
	check(t, start(t, watch.SetupAppWatcherWithReconciler, &corev1.Pod{}), map[string]row{
		"a pod that only its sidecar holds": {heldPod(), live},
		"any other pod":                     {&corev1.Pod{ObjectMeta: named("a")}, nothing},
	})
	check(t, start(t, watch.SetupAppWatcherWithReconciler, thinKind), map[string]row{"no pod": {&fluid.ThinRuntime{ObjectMeta: named("a")}, nothing}})
}

func TestJobWatcher(t *testing.T) {
	scheduled := &batchv1.Job{ObjectMeta: named("a")}
	scheduled.Labels = map[string]string{"cronjob": "nightly"}
	check(t, start(t, watch.SetupDataOpJobWatcherWithReconciler, &batchv1.Job{}), map[string]row{
		"a Job with no owner": {&batchv1.Job{ObjectMeta: named("a")}, live},
		"a scheduled Job":     {scheduled, nothing},
	})
	check(t, start(t, watch.SetupDataOpJobWatcherWithReconciler, &corev1.Pod{}), map[string]row{"no Job": {heldPod(), nothing}})
}

func TestOptions(t *testing.T) {
	onlyDeletions := predicate.NewPredicateFuncs(func(client.Object) bool { return false })
	onlyDeletions.DeleteFunc = func(event.DeleteEvent) bool { return true }
	check(t, start(t, watch.SetupAppWatcherWithReconciler, &corev1.Pod{},
		watch.Widen(&corev1.Pod{}, onlyDeletions),
		watch.Also(&corev1.ConfigMap{}, &handler.EnqueueRequestForObject{}),
		watch.Also(&corev1.Secret{}, &handler.EnqueueRequestForObject{}, onlyDeletions),
	), map[string]row{
		"Widen keeps what passed":    {heldPod(), all},
		"Widen adds its own":         {&corev1.Pod{ObjectMeta: named("a")}, passed{delete: true}},
		"Also passes every event":    {&corev1.ConfigMap{ObjectMeta: named("a")}, passed{true, true, true, true}},
		"Also follows its predicate": {&corev1.Secret{ObjectMeta: named("a")}, passed{delete: true}},
	})
}

func TestSetupErrors(t *testing.T) {
	g := NewWithT(t)
	g.Expect(watch.SetupAppWatcherWithReconciler(newHarness(t), controller.Options{}, watch.FakePodReconciler{})).To(MatchError(ContainSubstring("Name")))
	g.Expect(watch.SetupAppWatcherWithReconciler(newHarness(t), controller.Options{}, manages{kind: &corev1.Pod{}}, watch.Widen(&batchv1.Job{}, predicate.Funcs{}))).
		To(MatchError(ContainSubstring("no watch of *v1.Job")))
	bare := newHarness(t)
	bare.informers.Scheme = runtime.NewScheme()
	g.Expect(watch.SetupWatcherForReconciler(bare, controller.Options{}, manages{kind: thinKind})).To(MatchError(ContainSubstring("no kind is registered")))
}

func TestFakes(t *testing.T) {
	g := NewWithT(t)
	for fake, kind := range map[watch.Controller]client.Object{
		&watch.FakePodReconciler{}:    &corev1.Pod{},
		watch.FakeRuntimeReconciler{}: &fluid.ThinRuntime{TypeMeta: metav1.TypeMeta{APIVersion: "data.fluid.io/v1alpha1", Kind: "ThinRuntime"}},
	} {
		g.Expect(fake.Reconcile(t.Context(), reconcile.Request{})).To(BeZero())
		g.Expect(fake.ControllerName()).To(BeEmpty())
		g.Expect(fake.ManagedResource()).To(Equal(kind))
	}
}
