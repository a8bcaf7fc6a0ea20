package controller

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/watch"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/owner"
)

// runtimeWatches are what a runtime depends on beyond its workloads and its Dataset.
func runtimeWatches(m *manager.Manager) []watch.Option {
	to, toOwner := mapper{m.GetCache(), m.Options.Namespaces}, owner.Enqueue(m.GetClient(), &fluid.ThinRuntime{})
	// A workload whose owner reference has just been removed is to get it back.
	wasControlled := predicate.NewPredicateFuncs(func(client.Object) bool { return false })
	wasControlled.UpdateFunc = func(e event.UpdateEvent) bool {
		return metav1.GetControllerOfNoCopy(e.ObjectOld) != nil && metav1.GetControllerOfNoCopy(e.ObjectNew) == nil
	}
	return []watch.Option{
		watch.Widen(&appsv1.DaemonSet{}, wasControlled),
		watch.Widen(&appsv1.StatefulSet{}, wasControlled),
		// --sync-period works by events that change nothing.
		watch.Widen(&fluid.ThinRuntime{}, predicate.Funcs{}),
		watch.Also(&fluid.ThinRuntimeProfile{}, mapped(to.ofProfile)),
		watch.Also(&corev1.ConfigMap{}, toOwner),
		watch.From(m.Secrets().Source(requests(to.ofSecret), &fluid.ThinRuntimeList{})),
		watch.Also(&corev1.PersistentVolumeClaim{}, mapped(to.ofClaim)),
		watch.Also(&corev1.PersistentVolume{}, mapped(to.ofVolume)),
		watch.Also(&corev1.Pod{}, mapped(to.ofPod), podChanged()),
	}
}

// podChanged drops the updates of what the cache has trimmed away.
func podChanged() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := *e.ObjectOld.(*corev1.Pod), e.ObjectNew.(*corev1.Pod)
		before.ResourceVersion = after.ResourceVersion
		return !equality.Semantic.DeepEqual(&before, after)
	}}
}

func mapped[T client.Object](keys func(context.Context, T) []types.NamespacedName) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(requests(keys))
}

func requests[T client.Object](keys func(context.Context, T) []types.NamespacedName) handler.MapFunc {
	return func(ctx context.Context, object client.Object) (found []reconcile.Request) {
		for _, key := range keys(ctx, object.(T)) {
			found = append(found, reconcile.Request{NamespacedName: key})
		}
		return found
	}
}

// mapper finds the names that an object matters to. A Dataset and its runtime share one.
type mapper struct {
	cache client.Reader
	// namespaces are those of --namespace. None means all.
	namespaces []string
}

func (m mapper) ofProfile(ctx context.Context, profile *fluid.ThinRuntimeProfile) []types.NamespacedName {
	return m.indexed(ctx, &fluid.ThinRuntimeList{}, observe.IndexProfile, profile.Name)
}

func (m mapper) ofSecret(ctx context.Context, secret *metav1.PartialObjectMetadata) []types.NamespacedName {
	keys := m.indexed(ctx, &fluid.DatasetList{}, observe.IndexSecrets, client.ObjectKeyFromObject(secret).String())
	// A runtime's own are known by name, since an edit may have removed their owner.
	for _, suffix := range []string{plan.ConfigName(""), plan.CopiedSecretName("")} {
		if name, ok := strings.CutSuffix(secret.Name, suffix); ok {
			keys = append(keys, types.NamespacedName{Namespace: secret.Namespace, Name: name})
		}
	}
	var volumes corev1.PersistentVolumeList
	m.indexed(ctx, &volumes, observe.IndexPublishSecret, secret.Name)
	for _, volume := range volumes.Items {
		keys = append(keys, m.ofVolume(ctx, &volume)...)
	}
	return keys
}

func (m mapper) ofClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) []types.NamespacedName {
	return m.ofClaimNamed(ctx, client.ObjectKeyFromObject(claim))
}

func (m mapper) ofClaimNamed(ctx context.Context, claim types.NamespacedName) []types.NamespacedName {
	return append(m.indexed(ctx, &fluid.DatasetList{}, observe.IndexSourceClaim, claim.String()), claim)
}

func (m mapper) ofVolume(ctx context.Context, volume *corev1.PersistentVolume) []types.NamespacedName {
	keys := m.indexed(ctx, &fluid.DatasetList{}, observe.IndexVolumeName, volume.Name)
	// Volumes are seen for all namespaces, and the cache fails a read in one that is not served.
	if ref := volume.Spec.ClaimRef; ref != nil && (len(m.namespaces) == 0 || slices.Contains(m.namespaces, ref.Namespace)) {
		keys = append(keys, m.ofClaimNamed(ctx, types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name})...)
	}
	return keys
}

func (m mapper) ofPod(ctx context.Context, pod *corev1.Pod) []types.NamespacedName {
	var keys []types.NamespacedName
	for _, key := range plan.Concerns(pod) {
		keys = append(keys, key)
		if dataset, _ := observe.Get[fluid.Dataset](ctx, m.cache, key); dataset != nil {
			keys = append(keys, m.referent(ctx, dataset)...)
		}
	}
	return keys
}

func (mapper) referent(_ context.Context, dataset *fluid.Dataset) []types.NamespacedName {
	if key, ok := plan.Referent(dataset); ok {
		return []types.NamespacedName{key}
	}
	return nil
}

// indexed fills list with the objects that have a value in an index, and returns their names.
func (m mapper) indexed(ctx context.Context, list client.ObjectList, index, value string) []types.NamespacedName {
	var keys []types.NamespacedName
	err := m.cache.List(ctx, list, client.MatchingFields{index: value})
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			keys = append(keys, client.ObjectKeyFromObject(item.(client.Object)))
			return nil
		})
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot find what an event concerns", "index", index, "value", value)
	}
	return keys
}
