package watch

import (
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

// events passes an object of type T by the test for its event. An update must also
// be a change, and is judged by the new object.
func events[T client.Object](created, updated, deleted func(T) bool) predicate.Predicate {
	passes := func(object client.Object, test func(T) bool) bool {
		typed, ok := object.(T)
		return ok && test(typed)
	}
	return predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return passes(e.Object, created) },
		UpdateFunc: func(e event.UpdateEvent) bool {
			return passes(e.ObjectOld, always) && passes(e.ObjectNew, updated) &&
				e.ObjectOld.GetResourceVersion() != e.ObjectNew.GetResourceVersion()
		},
		DeleteFunc: func(e event.DeleteEvent) bool { return passes(e.Object, deleted) },
	}
}

func always[T any](T) bool { return true }

func runtimeEvents() predicate.Predicate { return events[Runtime](always, always, always) }

func statefulSetEvents(owner schema.GroupVersionKind) predicate.Predicate {
	owned := controlledBy[*appsv1.StatefulSet](owner)
	return events(func(set *appsv1.StatefulSet) bool { return owned(set) && set.DeletionTimestamp == nil }, owned, owned)
}

func daemonSetEvents(owner schema.GroupVersionKind) predicate.Predicate {
	owned := controlledBy[*appsv1.DaemonSet](owner)
	return events(owned, owned, owned)
}

func datasetEvents(runtimeType string) predicate.Predicate {
	return events(always, func(dataset *fluid.Dataset) bool {
		return len(dataset.Status.Runtimes) == 0 || dataset.Status.Runtimes[0].Type == runtimeType
	}, always)
}

// whileLive passes creations and changes by test, and no deletion.
func whileLive[T client.Object](test func(T) bool) predicate.Predicate {
	return events(test, test, func(T) bool { return false })
}

func controlledBy[T client.Object](kind schema.GroupVersionKind) func(T) bool {
	return func(object T) bool {
		owner := metav1.GetControllerOfNoCopy(object)
		return owner != nil && owner.Kind == kind.Kind && owner.APIVersion == kind.GroupVersion().String()
	}
}
