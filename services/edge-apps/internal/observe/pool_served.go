package observe

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/pool"
)

// Served reports whether the cluster has the CRD of a kind that exists in v1alpha1. A
// failed lookup counts as yes, so that the failure shows where the kind is read.
func Served(mapper meta.RESTMapper, kind string) bool {
	_, err := mapper.RESTMapping(v1alpha1.GroupVersion.WithKind(kind).GroupKind(), v1alpha1.GroupVersion.Version)
	return !meta.IsNoMatchError(err)
}

// PoolOf returns the pool that a node is in or asks to join, or nil if it names none that exists.
func PoolOf(ctx context.Context, reader client.Reader, node metav1.Object) (*v1beta1.NodePool, error) {
	name := pool.NameFor(node)
	if name == "" {
		return nil, nil
	}
	p := &v1beta1.NodePool{}
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, p); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading pool %s: %w", name, err)
	}
	return p, nil
}
