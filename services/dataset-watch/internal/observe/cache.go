package observe

import (
	"context"
	"errors"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/watch"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/roster"
)

// The cache's indexes. A namespaced value is NAMESPACE/NAME.
const (
	indexPodConcerns = "concerns"
	// These are of Datasets.
	IndexSecrets     = "secrets"
	IndexSourceClaim = "sourceClaim"
	IndexVolumeName  = "volumeName"
	// IndexProfile is of ThinRuntimes.
	IndexProfile = "profile"
	// IndexPublishSecret is of PersistentVolumes, by the Secret's name alone.
	IndexPublishSecret = "publishSecret"
)

// CacheLimits keeps what is not ours out of memory. Any pod may use a claim, so all are
// watched: see [Sieves]. Any Secret may be named: see [Cache].
func CacheLimits() map[client.Object]cache.ByObject {
	ours := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{plan.LabelManagedBy: plan.ManagedByFluid})}
	return map[client.Object]cache.ByObject{
		&admissionv1.MutatingWebhookConfiguration{}: {Field: fields.OneTermEqualSelector("metadata.name", watch.WebhookName)},

		&appsv1.DaemonSet{}:   ours,
		&appsv1.StatefulSet{}: ours,
		&corev1.ConfigMap{}:   ours,
		&batchv1.Job{}:        ours,
		&batchv1.CronJob{}:    ours,
		&corev1.Node{}:        {Transform: trim},
		&corev1.Pod{}:         {Transform: trim},
	}
}

// Sieves keeps out the pods that matter to no Dataset.
func Sieves(*manager.Manager) map[client.Object]manager.Sieve {
	return map[client.Object]manager.Sieve{&corev1.Pod{}: func(_ context.Context, object client.Object) bool {
		pod := object.(*corev1.Pod)
		return plan.IsFluidPod(pod) || len(plan.Concerns(pod)) > 0
	}}
}

// New returns the observer of a running service.
func New(m *manager.Manager) *Observer { return &Observer{Cache: Cache(m), Live: m.GetAPIReader()} }

// Cache returns the manager's cache, but has its roster say whether a Secret exists.
func Cache(m *manager.Manager) client.Reader { return withSecrets{m.GetCache(), m.Secrets()} }

type withSecrets struct {
	client.Reader
	secrets *roster.Roster
}

func (c withSecrets) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if partial, ok := object.(*metav1.PartialObjectMetadata); !ok || partial.TypeMeta != SecretMetadata().TypeMeta {
		return c.Reader.Get(ctx, key, object, options...)
	}
	if exists, err := c.secrets.Has(ctx, key); exists || err != nil {
		return err
	}
	return apierrors.NewNotFound(corev1.Resource("secrets"), key.Name)
}

func trim(object any) (any, error) {
	switch object := object.(type) {
	case *corev1.Pod:
		return trimPod(object), nil
	case *corev1.Node:
		// Only what a DataLoad chooses its nodes by is kept.
		object.Annotations, object.ManagedFields, object.Status = nil, nil, corev1.NodeStatus{}
	}
	return object, nil
}

func trimPod(pod *corev1.Pod) *corev1.Pod {
	if plan.IsFluidPod(pod) {
		pod.ManagedFields = nil
		return pod
	}
	trimmed := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace, UID: pod.UID, ResourceVersion: pod.ResourceVersion}}
	if len(plan.Concerns(pod)) == 0 {
		return trimmed
	}
	trimmed.Labels = pod.Labels
	trimmed.Annotations = map[string]string{plan.AnnotationDatasetsInUse: pod.Annotations[plan.AnnotationDatasetsInUse]}
	trimmed.Spec.NodeName, trimmed.Status.Phase = pod.Spec.NodeName, pod.Status.Phase
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			trimmed.Spec.Volumes = append(trimmed.Spec.Volumes, volume)
		}
	}
	return trimmed
}

// AddIndexes adds the indexes that an [Observer] and the controllers' watches need.
func AddIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	within := func(object client.Object, name string) string {
		return types.NamespacedName{Namespace: object.GetNamespace(), Name: name}.String()
	}
	return errors.Join(
		index(ctx, indexer, &corev1.Pod{}, indexPodConcerns, func(pod *corev1.Pod) (values []string) {
			for _, key := range plan.Concerns(pod) {
				values = append(values, key.String())
			}
			return values
		}),
		index(ctx, indexer, &fluid.Dataset{}, IndexSecrets, func(dataset *fluid.Dataset) (values []string) {
			for _, option := range plan.EncryptOptions(dataset) {
				values = append(values, within(dataset, option.ValueFrom.SecretKeyRef.Name))
			}
			return values
		}),
		index(ctx, indexer, &fluid.Dataset{}, IndexSourceClaim, func(dataset *fluid.Dataset) (values []string) {
			for _, name := range plan.SourceClaimNames(dataset) {
				values = append(values, within(dataset, name))
			}
			return values
		}),
		index(ctx, indexer, &fluid.Dataset{}, IndexVolumeName, func(dataset *fluid.Dataset) []string {
			return []string{plan.PlainVolumeName(client.ObjectKeyFromObject(dataset)), string(dataset.UID)}
		}),
		index(ctx, indexer, &fluid.ThinRuntime{}, IndexProfile, func(runtime *fluid.ThinRuntime) []string {
			return []string{plan.ProfileName(runtime)}
		}),
		index(ctx, indexer, &corev1.PersistentVolume{}, IndexPublishSecret, func(volume *corev1.PersistentVolume) []string {
			if csi := volume.Spec.CSI; csi != nil && csi.NodePublishSecretRef != nil {
				return []string{csi.NodePublishSecretRef.Name}
			}
			return nil
		}),
	)
}

func index[T client.Object](ctx context.Context, indexer client.FieldIndexer, kind T, name string, values func(T) []string) error {
	return indexer.IndexField(ctx, kind, name, func(object client.Object) []string { return values(object.(T)) })
}

// SecretMetadata returns what to get, to learn only whether a Secret exists.
func SecretMetadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
}
