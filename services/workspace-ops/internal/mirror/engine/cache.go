package engine

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"quintet.dev/services/workspace-ops/internal/mirror"
)

// notHelms leaves out Helm's records, which are large, many, and never mirrored.
var notHelms = fields.OneTermNotEqualSelector("type", "helm.sh/release.v1")

// SecretCache holds the values only of the Secrets that are mirrored with them, and of
// those that the rest of the service needs. Of others it keeps the metadata, the type
// and the keys. It watches every namespace, as --namespace limits only where we mirror.
func SecretCache(needed func(*corev1.Secret) bool) cache.ByObject {
	return cache.ByObject{
		Namespaces: map[string]cache.Config{cache.AllNamespaces: {}},
		Field:      notHelms,
		Transform: func(object any) (any, error) {
			if secret, ok := object.(*corev1.Secret); ok && !needed(secret) && !mirror.NeedsValues(secret) {
				mirror.Blank(secret)
				secret.ManagedFields = nil
			}
			return object, nil
		},
	}
}

// RevisionCache drops the data of other controllers' revisions. It does not select by
// label, so that one of ours still counts when its label has been edited.
func RevisionCache() cache.ByObject {
	return cache.ByObject{Transform: func(object any) (any, error) {
		if revision, ok := object.(*appsv1.ControllerRevision); ok && !strings.HasPrefix(revision.Name, mirror.RevisionPrefix) {
			revision.Data, revision.ManagedFields, revision.Annotations = runtime.RawExtension{}, nil, nil
		}
		return object, nil
	}}
}
