package podhook

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/inject"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// SetupScripts adds the controller that makes the scripts' ConfigMaps ahead of any pod,
// so that the webhook writes nothing. It reconciles a namespace at a time.
func SetupScripts(_ context.Context, m *manager.Manager) error {
	s := scripts{m: m, pace: &pace{only: m.Options.Namespaces, runtimes: map[string]int{}}}
	toNamespace := s.pace.handler()
	ofDataset := builder.WithPredicates(predicate.NewPredicateFuncs(func(object client.Object) bool { return inject.CacheLabel(object) != "" }))
	return m.NewController("scripts").
		Watches(&fluid.ThinRuntime{}, toNamespace).
		Watches(&appsv1.DaemonSet{}, toNamespace).
		Watches(&corev1.ConfigMap{}, toNamespace).
		Watches(&corev1.PersistentVolumeClaim{}, toNamespace, ofDataset).
		Watches(&corev1.PersistentVolume{}, toNamespace, ofDataset).
		Complete(s)
}

type scripts struct {
	m    *manager.Manager
	pace *pace
}

func (s scripts) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	runtimes, err := runtimesOf(ctx, s.m.GetCache(), request.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	s.pace.saw(request.Name, len(runtimes))
	set, err := planScripts(ctx, s.m.GetCache(), request.Name, runtimes, func(runtime *fluid.ThinRuntime) bool { return s.m.Serves(runtime) })
	if err == nil {
		_, err = s.m.Applier.Apply(ctx, set)
	}
	return reconcile.Result{}, err
}

// uncopied hands out a cache's own objects: each pass reads the parts of a whole namespace.
type uncopied struct{ client.Reader }

func (u uncopied) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	return u.Reader.Get(ctx, key, object, append(options, client.UnsafeDisableDeepCopy)...)
}

func runtimesOf(ctx context.Context, reader client.Reader, namespace string) ([]fluid.ThinRuntime, error) {
	var list fluid.ThinRuntimeList
	err := reader.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// Scripts plans a namespace's scripts, as a replica that serves all its runtimes would.
func Scripts(ctx context.Context, reader client.Reader, namespace string) (apply.Set, error) {
	runtimes, err := runtimesOf(ctx, reader, namespace)
	if err != nil {
		return apply.Set{}, err
	}
	return planScripts(ctx, reader, namespace, runtimes, func(*fluid.ThinRuntime) bool { return true })
}

// planScripts returns an empty set unless the caller serves one of the runtimes.
func planScripts(ctx context.Context, reader client.Reader, namespace string, runtimes []fluid.ThinRuntime, serves func(*fluid.ThinRuntime) bool) (apply.Set, error) {
	// Every shard plans from all the runtimes, so that they agree.
	l, active := &lookup{ctx: ctx, reader: uncopied{reader}}, false
	var served []inject.Served
	for _, runtime := range runtimes {
		if p := l.parts(runtime.Namespace, runtime.Name); p.volume != nil && p.fuse != nil {
			served = append(served, inject.Served{Runtime: p.runtime, Volume: p.volume, Fuse: &p.fuse.Spec.Template.Spec})
			active = active || serves(p.runtime) && !scope.Paused(p.runtime) && p.runtime.DeletionTimestamp == nil
		}
	}
	if l.err != nil || !active {
		return apply.Set{}, l.err
	}
	set := apply.Set{
		Objects: apply.Objects(inject.Scripts(served)...),
		Owns:    func(live client.Object) bool { return inject.IsScript(live.(*corev1.ConfigMap)) },
	}
	// A runtime whose volume is being made again still needs its script.
	if len(served) == len(runtimes) {
		var existing corev1.ConfigMapList
		if err := reader.List(ctx, &existing, client.InNamespace(namespace), client.HasLabels{inject.LabelScripts}); err != nil {
			return apply.Set{}, err
		}
		for i := range existing.Items {
			set.Existing = append(set.Existing, &existing.Items[i])
		}
	}
	return set, nil
}
