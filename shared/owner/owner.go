// Package owner works with owner references: it makes them, follows them up a
// chain, maps a child's events to its owner, and adopts and releases children.
package owner

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Reference returns the owner references of a child that owner controls. An owner
// with no UID has never been stored, as when a manifest is rendered, and gives none.
func Reference(owner metav1.Object, kind schema.GroupVersionKind) []metav1.OwnerReference {
	if owner.GetUID() == "" {
		return nil
	}
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, kind)}
}

// ControlledBy returns a test of whether owner, and not a namesake, controls an object.
func ControlledBy(owner metav1.Object) func(client.Object) bool {
	return func(child client.Object) bool { return metav1.IsControlledBy(child, owner) }
}

// Find follows owner references up from child, filling each of chain in turn: for
// a pod, Find(ctx, c, pod, &replicaSet, &deployment). It returns false if a link
// has no owner of the next kind, or that owner is gone or only a namesake.
func Find(ctx context.Context, c client.Client, child client.Object, chain ...client.Object) (bool, error) {
	for _, next := range chain {
		reference, key, err := locate(c, child, next)
		if reference == nil || err != nil {
			return false, err
		}
		if err := c.Get(ctx, key, next); apierrors.IsNotFound(err) {
			return false, nil
		} else if err != nil {
			return false, fmt.Errorf("reading %s %s: %w", reference.Kind, reference.Name, err)
		}
		if next.GetUID() != reference.UID {
			return false, nil
		}
		child = next
	}
	return true, nil
}

// locate returns child's reference to an owner of the same kind as example, at any
// version, and that owner's key.
func locate(c client.Client, child, example client.Object) (*metav1.OwnerReference, client.ObjectKey, error) {
	kind, err := c.GroupVersionKindFor(example)
	if err != nil {
		return nil, client.ObjectKey{}, err
	}
	for _, reference := range child.GetOwnerReferences() {
		if schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind() != kind.GroupKind() {
			continue
		}
		key := client.ObjectKey{Name: reference.Name}
		namespaced, err := c.IsObjectNamespaced(example)
		if namespaced {
			key.Namespace = child.GetNamespace()
		}
		return &reference, key, err
	}
	return nil, client.ObjectKey{}, nil
}

// Enqueue maps a child's events to the owner at the top of chain, whose objects
// only give the kinds. The links between are read through c, so they must be cached.
func Enqueue(c client.Client, chain ...client.Object) handler.EventHandler {
	top := chain[len(chain)-1]
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, child client.Object) []reconcile.Request {
		for _, kind := range chain[:len(chain)-1] {
			link := kind.DeepCopyObject().(client.Object)
			found, err := Find(ctx, c, child, link)
			if err != nil {
				log.FromContext(ctx).Error(err, "Cannot find an object's owner", "object", client.ObjectKeyFromObject(child))
			}
			if !found {
				return nil
			}
			child = link
		}
		reference, key, err := locate(c, child, top)
		if reference == nil || err != nil {
			return nil
		}
		return []reconcile.Request{{NamespacedName: key}}
	})
}

// Adopt makes owner the controller of child, and changes nothing else. It fails if
// child has another controller, or has changed since it was read.
func Adopt(ctx context.Context, c client.Client, owner, child client.Object) error {
	if metav1.IsControlledBy(child, owner) {
		return nil
	}
	before := child.DeepCopyObject().(client.Object)
	if err := controllerutil.SetControllerReference(owner, child, c.Scheme()); err != nil {
		return err
	}
	return c.Patch(ctx, child, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// Release removes child's reference to owner, so that it outlives it.
func Release(ctx context.Context, c client.Client, owner, child client.Object) error {
	before := child.DeepCopyObject().(client.Object)
	child.SetOwnerReferences(slices.DeleteFunc(child.GetOwnerReferences(), func(reference metav1.OwnerReference) bool {
		return reference.UID == owner.GetUID()
	}))
	if len(child.GetOwnerReferences()) == len(before.GetOwnerReferences()) {
		return nil
	}
	return client.IgnoreNotFound(c.Patch(ctx, child, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}
