package remote

import (
	"context"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/controller"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// +kubebuilder:rbac:groups=cluster.ytsaurus.tech,resources=remoteytsaurus;remotedatanodes;remoteexecnodes;remotetabletnodes;offshoredatagateways,verbs=get;list;watch
// +kubebuilder:rbac:groups=cluster.ytsaurus.tech,resources=remotedatanodes/status;remoteexecnodes/status;remotetabletnodes/status;offshoredatagateways/status,verbs=update
// +kubebuilder:rbac:groups=cluster.ytsaurus.tech,resources=remotedatanodes/finalizers;remoteexecnodes/finalizers;remotetabletnodes/finalizers;offshoredatagateways/finalizers,verbs=update

// The values of status.releaseStatus.
const (
	Pending ytv1.ReleasePhase = "Pending"
	Running ytv1.ReleasePhase = "Running"
)

type reconciler[T client.Object] struct {
	*manager.Manager
	options controller.Options
	// kind is an empty group, for its type.
	kind group
}

// SetupFunc adds a controller to the manager.
type SetupFunc = func(*manager.Manager, controller.Options) error

// Controllers returns one controller for each kind of group. The service's flags reach them through withOptions.
func Controllers(withOptions func(SetupFunc) func(context.Context, *manager.Manager) error) []manager.Controller {
	var all []manager.Controller
	add := func(kind client.Object, setup SetupFunc) {
		all = append(all, manager.Controller{Name: groupOf(kind).controller(), Needs: []client.Object{kind, &ytv1.RemoteYtsaurus{}}, Setup: withOptions(setup)})
	}
	add(setupOf(&ytv1.RemoteDataNodes{}))
	add(setupOf(&ytv1.RemoteExecNodes{}))
	add(setupOf(&ytv1.RemoteTabletNodes{}))
	add(setupOf(&ytv1.OffshoreDataGateways{}))
	return all
}

func (g group) controller() string { return strings.ToLower(g.kind) }

func setupOf[T client.Object](kind T) (client.Object, SetupFunc) {
	return kind, func(m *manager.Manager, options controller.Options) error { return setup(m, options, kind) }
}

func setup[T client.Object](m *manager.Manager, options controller.Options, kind T) error {
	r := &reconciler[T]{m, options, groupOf(kind)}
	all := r.enqueue(func(_, _ client.Object) bool { return true })
	return m.NewController(r.kind.controller()).
		For(kind).
		Owns(&appsv1.StatefulSet{}).Owns(&corev1.ConfigMap{}).Owns(&corev1.Service{}).
		// A group that is renamed or deleted frees its name for another.
		Watches(kind, handler.EnqueueRequestsFromMapFunc(all), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(groupOfPod)).
		Watches(&ytv1.RemoteYtsaurus{}, handler.EnqueueRequestsFromMapFunc(r.enqueue(func(g, changed client.Object) bool {
			cluster, _ := Inputs(g)
			return cluster == changed.GetName()
		}))).
		WatchesRawSource(m.ConfigMaps().Source(r.enqueue(func(g, changed client.Object) bool {
			_, overrides := Inputs(g)
			return overrides == changed.GetName()
		}), r.kind.newList())).
		Complete(manager.Reconciler(m, r))
}

// groupOfPod undoes [layout.Group.Selector].
func groupOfPod(_ context.Context, pod client.Object) []reconcile.Request {
	name := strings.TrimSuffix(pod.GetLabels()[layout.LabelSelector], "-"+pod.GetLabels()[layout.LabelGroup])
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: pod.GetNamespace(), Name: name}}}
}

// enqueue wakes the groups in an object's namespace that it concerns.
func (r *reconciler[T]) enqueue(concerns func(g, changed client.Object) bool) handler.MapFunc {
	return func(ctx context.Context, changed client.Object) []reconcile.Request {
		groups, err := list(ctx, r.GetClient(), r.kind.newList(), client.InNamespace(changed.GetNamespace()))
		if err != nil {
			log.FromContext(ctx).Error(err, "Cannot list remote groups", "kind", r.kind.kind)
		}
		var requests []reconcile.Request
		for _, g := range groups {
			if concerns(g, changed) {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(g)})
			}
		}
		return requests
	}
}

func list(ctx context.Context, reader client.Reader, into client.ObjectList, options ...client.ListOption) ([]client.Object, error) {
	if err := reader.List(ctx, into, options...); err != nil {
		return nil, err
	}
	var items []client.Object
	err := meta.EachListItem(into, func(item runtime.Object) error {
		items = append(items, item.(client.Object))
		return nil
	})
	return items, err
}

func (r *reconciler[T]) Reconcile(ctx context.Context, object T) (reconcile.Result, error) {
	// The garbage collector does all that deleting takes, and leaves the claims.
	if object.GetDeletionTimestamp() != nil || !r.options.Assigned(object) {
		return reconcile.Result{}, nil
	}
	g, s := groupOf(object), scope.New(r.GetClient(), object)
	next, err := r.plan(ctx, g)
	if errors.Is(err, errOutdated) {
		return reconcile.Result{}, nil // the event that is late brings the next pass
	}
	if err == nil {
		err = errors.Join(r.apply(ctx, g, next), next.Blocker)
	}
	g.status.ObservedGeneration, g.status.ReleaseStatus = g.GetGeneration(), Pending
	s.SetConditions(condition.True("OperatorVersion", "Observed", validate.CompatibleVersion))
	if err == nil {
		g.status.ReleaseStatus = Running
		s.SetConditions(condition.True(condition.Ready, string(Running), "%s", next.Summary))
	}
	return s.Report(ctx, err)
}

var errOutdated = errors.New("the group has changed or gone since it was cached")

// plan starts from the cache, and plans again from live reads if pods are at stake.
func (r *reconciler[T]) plan(ctx context.Context, g group) (Plan, error) {
	seen, err := observe(ctx, r.GetClient(), g)
	if _, name := Inputs(g.Object); err == nil && name != "" {
		seen.Overrides, err = r.options.Inputs.ConfigMap(ctx, g.GetNamespace(), name)
	}
	if err != nil {
		return Plan{}, err
	}
	if next := Group(g.Object, seen, r.options.Domain); !next.Risky {
		return next, nil
	}
	if seen, err = observe(ctx, r.GetAPIReader(), g); err != nil {
		return Plan{}, err
	}
	if _, name := Inputs(g.Object); name != "" {
		if seen.Overrides, err = find[corev1.ConfigMap](ctx, r.GetAPIReader(), g.GetNamespace(), name); err != nil {
			return Plan{}, err
		}
	}
	for _, live := range seen.Siblings {
		if live.GetUID() == g.GetUID() && live.GetResourceVersion() == g.GetResourceVersion() {
			return Group(g.Object, seen, r.options.Domain), nil
		}
	}
	return Plan{}, errOutdated
}

// Observe returns what a group is planned from, but for the overrides.
func Observe(ctx context.Context, reader client.Reader, object client.Object) (Observed, error) {
	return observe(ctx, reader, groupOf(object))
}

// observe leaves out the overrides. It reads the groups last, so that children which went with their group are not made again.
func observe(ctx context.Context, reader client.Reader, g group) (seen Observed, err error) {
	namespace, labelled := client.InNamespace(g.GetNamespace()), client.HasLabels{layout.LabelCluster}
	for _, kind := range []client.ObjectList{&appsv1.StatefulSetList{}, &corev1.ConfigMapList{}, &corev1.ServiceList{}} {
		items, err := list(ctx, reader, kind, namespace, labelled)
		if err != nil {
			return seen, fmt.Errorf("listing the group's objects: %w", err)
		}
		seen.Objects = append(seen.Objects, items...)
	}
	var pods corev1.PodList
	if err := reader.List(ctx, &pods, namespace, labelled); err != nil {
		return seen, fmt.Errorf("listing the group's pods: %w", err)
	}
	seen.Pods = pods.Items
	if name, _ := Inputs(g.Object); name != "" {
		if seen.Cluster, err = find[ytv1.RemoteYtsaurus](ctx, reader, g.GetNamespace(), name); err != nil {
			return seen, err
		}
	}
	if seen.Siblings, err = list(ctx, reader, g.newList(), namespace); err != nil {
		return seen, fmt.Errorf("listing %s: %w", g.kind, err)
	}
	return seen, nil
}

// find returns nil for an object that does not exist.
func find[O any, P interface {
	*O
	client.Object
}](ctx context.Context, reader client.Reader, namespace, name string) (P, error) {
	object := P(new(O))
	switch err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	return object, nil
}

func (r *reconciler[T]) apply(ctx context.Context, g group, next Plan) error {
	for _, step := range []plan.Step{{Delete: next.Delete}, {Apply: next.Apply}} {
		if err := controller.Apply(ctx, r.Manager, g.Object, step); err != nil {
			return err
		}
	}
	if next.Roll == nil {
		return nil
	}
	return controller.Roll(ctx, r.Manager, &plan.Roll{From: next.Roll.From, To: next.Roll.To})
}
