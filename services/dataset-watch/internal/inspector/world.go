// Package inspector answers the command line's plan, why, status and check. It runs the
// controllers' own observing and planning code, and never writes.
package inspector

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/observe"
	operations "quintet.dev/services/dataset-watch/internal/operation/control"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/inspect"
)

// world is the cluster as the changes planned so far would leave it. So a reference or an
// operation is planned on what its Dataset will be.
//
// A kind with no CRD has no objects. What the user may not read, and a plan can do without,
// is absent too, and is noted in unread.
type world struct {
	cluster  *inspect.Cluster
	observer *observe.Observer
	// planned has nil for an object that will have gone.
	planned map[inspect.Ref]client.Object
	unread  []inspect.Ref
	// home is the namespace of the object at hand.
	home string
}

// anyName stands in unread for the objects of a list.
const anyName = "*"

func newWorld(ctx context.Context, cluster *inspect.Cluster) (*world, error) {
	w := &world{cluster: cluster, planned: map[inspect.Ref]client.Object{}}
	w.observer = &observe.Observer{Cache: w, Live: w}
	return w, errors.Join(observe.AddIndexes(ctx, cluster), operations.AddIndexes(ctx, cluster))
}

// turnTo starts on another object.
func (w *world) turnTo(namespace string) { w.home, w.unread = namespace, nil }

// put stores an object. A new one gets a UID of its own, as owner references need that.
func (w *world) put(object client.Object) {
	if object.GetUID() == "" {
		object.SetUID(types.UID(fmt.Sprintf("%.24s%012d", plan.PlaceholderUID, len(w.planned)+1)))
	}
	w.planned[w.cluster.Ref(object)] = object
}

func (w *world) isGone(object client.Object) bool {
	planned, ok := w.planned[w.cluster.Ref(object)]
	return ok && planned == nil
}

func (w *world) couldNotRead(kind string) bool {
	return slices.ContainsFunc(w.unread, func(ref inspect.Ref) bool { return ref.Kind == kind })
}

// excuses reports whether a failed read may count as finding nothing.
func (w *world) excuses(ref inspect.Ref, err error) bool {
	spared := slices.Contains([]string{"PersistentVolume", "Secret", "Pod", "Node"}, ref.Kind) || slices.Contains(plan.OtherEngineKinds, ref.Kind) ||
		ref.Kind == "ThinRuntimeProfile" && ref.Name == plan.BuiltInProfileName ||
		ref.Kind == "Dataset" && ref.Name != anyName && ref.Namespace != w.home
	if !spared || !apierrors.IsForbidden(err) {
		return meta.IsNoMatchError(err)
	}
	if !slices.Contains(w.unread, ref) {
		w.unread = append(w.unread, ref)
	}
	return true
}

func (w *world) Get(ctx context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	ref := refTo(w.cluster.Ref(object).Kind, key)
	planned, ok := w.planned[ref]
	if planned != nil {
		reflect.ValueOf(object).Elem().Set(reflect.ValueOf(planned.DeepCopyObject()).Elem())
		return nil
	}
	if !ok {
		if err := w.cluster.Get(ctx, key, object); !w.excuses(ref, err) {
			return err
		}
	}
	return apierrors.NewNotFound(schema.GroupResource{Resource: ref.Kind}, key.Name)
}

// List shows what is planned only of runtimes, since nothing lists the other kinds that are.
func (w *world) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	o := (&client.ListOptions{}).ApplyOptions(options)
	if o.FieldSelector != nil {
		// An index of NAMESPACE/NAME needs no right beyond that namespace.
		if namespace, _, ok := strings.Cut(o.FieldSelector.Requirements()[0].Value, "/"); ok && !strings.Contains(namespace, " ") {
			o.Namespace = namespace
		}
	}
	kind, err := w.cluster.GroupVersionKindFor(list)
	if err != nil {
		return err
	}
	all := inspect.Ref{Kind: strings.TrimSuffix(kind.Kind, "List"), Namespace: o.Namespace, Name: anyName}
	if err := w.cluster.List(ctx, list, o); err != nil && !w.excuses(all, err) {
		return err
	}
	if runtimes, ok := list.(*fluid.ThinRuntimeList); ok {
		for _, object := range w.planned {
			runtime, ok := object.(*fluid.ThinRuntime)
			if ok && runtime.Namespace == o.Namespace && !slices.ContainsFunc(runtimes.Items, func(r fluid.ThinRuntime) bool { return r.Name == runtime.Name }) {
				runtimes.Items = append(runtimes.Items, *runtime)
			}
		}
	}
	return nil
}

func refTo(kind string, key types.NamespacedName) inspect.Ref {
	return inspect.Ref{Kind: kind, Namespace: key.Namespace, Name: key.Name}
}

func near(key types.NamespacedName, name string) types.NamespacedName {
	return types.NamespacedName{Namespace: key.Namespace, Name: name}
}
