package standin

import (
	"context"
	"errors"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// poolKey is an annotation that names the Node's pool, and a taint that keeps the
	// sandbox's other pods off Nodes that come and go.
	poolKey = "sandbox.quintet.dev/aws-pool"
	// NamespaceLabel has the namespace of the Node's pool.
	NamespaceLabel = "sandbox.quintet.dev/aws-pool-namespace"
)

// kubelets keeps a Node, named after its instance, for each provider ID of each pool.
type kubelets[P client.Object] struct {
	*standin

	kind        string
	empty       P
	providerIDs func(P) []string
}

func runKubelets[P client.Object](m manager.Manager, s *standin, empty P, providerIDs func(P) []string) error {
	kind, err := s.client.GroupVersionKindFor(empty)
	if err != nil {
		return err
	}
	return builder.ControllerManagedBy(m).For(empty).Complete(kubelets[P]{s, kind.Kind, empty, providerIDs})
}

func (k kubelets[P]) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pool := k.empty.DeepCopyObject().(P)
	if err := k.live.Get(ctx, request.NamespacedName, pool); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	ids, owner := k.providerIDs(pool), k.kind+"/"+request.Name
	var nodes corev1.NodeList
	if err := k.live.List(ctx, &nodes, client.MatchingLabels{NamespaceLabel: request.Namespace}); err != nil {
		return reconcile.Result{}, err
	}

	var errs []error
	for _, node := range nodes.Items {
		if node.Annotations[poolKey] == owner && !slices.Contains(ids, node.Spec.ProviderID) {
			errs = append(errs, client.IgnoreNotFound(k.client.Delete(ctx, &node)))
		}
	}
	for _, id := range ids {
		if slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return node.Spec.ProviderID == id }) {
			continue
		}
		errs = append(errs, client.IgnoreAlreadyExists(k.client.Create(ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{
				Name:        path.Base(id),
				Labels:      map[string]string{NamespaceLabel: request.Namespace, corev1.LabelHostname: path.Base(id), corev1.LabelTopologyZone: path.Base(path.Dir(id))},
				Annotations: map[string]string{poolKey: owner},
			},
			Spec: corev1.NodeSpec{ProviderID: id, Taints: []corev1.Taint{{Key: poolKey, Effect: corev1.TaintEffectNoSchedule}}},
		})))
	}
	return reconcile.Result{}, errors.Join(errs...)
}
