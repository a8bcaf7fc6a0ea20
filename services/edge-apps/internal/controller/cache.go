package controller

import (
	"crypto/sha256"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"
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
		limits[kind.New().Object()] = cache.ByObject{Label: hasLabel(v1beta1.PoolNameLabel), Transform: shareParts(lru.New(sharedParts))}
	}
	return limits
}

// sharedParts is how many distinct parts are kept for the next workloads to share. An app has about four.
const sharedParts = 256

// shareParts has the cached workloads of an app's pools hold one copy of what they have alike, which
// is over a third of each: the managers' fields and the containers. Nobody changes a cached object.
func shareParts(recent *lru.Cache) toolscache.TransformFunc {
	return func(object any) (any, error) {
		typed, ok := object.(runtime.Object)
		if !ok {
			return object, nil
		}
		w := workload.Wrap(typed)
		for i, entry := range w.GetManagedFields() {
			if entry.FieldsV1 != nil {
				w.GetManagedFields()[i].FieldsV1 = share(recent, entry.FieldsV1.GetRawBytes(), entry.FieldsV1)
			}
		}
		pod := &w.Pod().Spec
		encoded, err := (&corev1.PodSpec{Containers: pod.Containers}).Marshal()
		if err == nil {
			pod.Containers = share(recent, encoded, pod.Containers)
		}
		return object, err
	}
}

// share returns a recent part with the same encoding, or else this one.
func share[T any](recent *lru.Cache, encoded []byte, part T) T {
	key := sha256.Sum256(encoded)
	known, _ := recent.Get(key)
	if known, ok := known.(T); ok {
		return known
	}
	recent.Add(key, part)
	return part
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
