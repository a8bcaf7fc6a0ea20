package controller

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/revision"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/manager"
)

// Cache keeps only apps' workloads and revisions, and only what a pool needs of each node.
func Cache(manager.Options) map[client.Object]cache.ByObject {
	limits := map[client.Object]cache.ByObject{
		&corev1.Node{}:               {Transform: trimNode},
		&appsv1.ControllerRevision{}: {Label: revision.Selector},
	}
	for _, kind := range workload.Kinds {
		limits[kind.New().Object()] = cache.ByObject{Label: hasLabel(v1beta1.PoolNameLabel)}
	}
	return limits
}

func hasLabel(key string) labels.Selector {
	requirement, err := labels.NewRequirement(key, selection.Exists, nil)
	if err != nil {
		panic(err) // the keys are constants
	}
	return labels.NewSelector().Add(*requirement)
}

func trimNode(object any) (any, error) {
	if node, ok := object.(*corev1.Node); ok {
		node.ManagedFields = nil
		node.Status = corev1.NodeStatus{Conditions: slices.Clone(slices.DeleteFunc(node.Status.Conditions,
			func(c corev1.NodeCondition) bool { return c.Type != corev1.NodeReady }))}
	}
	return object, nil
}
