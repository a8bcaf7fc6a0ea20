package part

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
)

// Find returns the cluster-scoped object of that name, or nil.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, name string) (P, error) {
	object := P(new(T))
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, object); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	return object, nil
}

// Confirm returns a conflict unless the API server has a Workspace and its class, which
// may be nil, as they are here. It comes before every deletion: each kind's cache lags
// on its own, so together they can show an order that nobody gave.
func Confirm(ctx context.Context, live client.Reader, workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass) error {
	err := Unchanged(ctx, live, "workspaces", workspace)
	if err == nil && class != nil {
		err = Unchanged(ctx, live, "workspaceclasses", class)
	}
	return err
}

// Unchanged returns a conflict unless the API server has a cluster-scoped object as it was seen.
func Unchanged[T any, P interface {
	*T
	client.Object
}](ctx context.Context, live client.Reader, resource string, seen P) error {
	now, err := Find[T, P](ctx, live, seen.GetName())
	if err != nil || now != nil && now.GetResourceVersion() == seen.GetResourceVersion() {
		return err
	}
	return apierrors.NewConflict(v1alpha1.GroupVersion.WithResource(resource).GroupResource(), seen.GetName(),
		errors.New("it has changed since it was planned for"))
}

// Uninstalling reports whether the CRD of one of our resources is being deleted. That deletes
// each of its objects, but it is nobody's order to delete every team's data.
func Uninstalling(ctx context.Context, live client.Reader, resource string) (bool, error) {
	crd := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
	if err := live.Get(ctx, client.ObjectKey{Name: resource + "." + v1alpha1.GroupVersion.Group}, crd); err != nil {
		return false, fmt.Errorf("reading the CRD of %s: %w", resource, err)
	}
	return crd.DeletionTimestamp != nil, nil
}
