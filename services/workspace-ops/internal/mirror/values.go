package mirror

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
)

// Tools keep a Secret's whole manifest, or a digest of its values, in these.
var revealingAnnotations = []string{
	corev1.LastAppliedConfigAnnotation, "kapp.k14s.io", "objectset.rio.cattle.io", "banzaicloud.com/last-applied", "reconcile.external-secrets.io",
}

// bringsValues reports whether an object is a Secret whose values are mirrored. It
// passes a gate at once, so that a rotated password reaches every environment.
func bringsValues(object client.Object) bool {
	_, isSecret := object.(*corev1.Secret)
	return isSecret && asked(object) == v1alpha1.MirrorValues
}

// holdsValues reports whether an object, which may be nil, is a copy of such a Secret.
func holdsValues(object client.Object) bool {
	_, isSecret := object.(*corev1.Secret)
	return isSecret && mirrored(object) == v1alpha1.MirrorValues
}

// NeedsValues reports whether a plan may read a Secret's values: it asks to have them
// mirrored, or it is to be written.
func NeedsValues(secret *corev1.Secret) bool {
	return bringsValues(secret) || secret.Annotations[v1alpha1.CopyOfAnnotation] != "" || secret.Annotations[v1alpha1.AdoptAnnotation] == "true"
}

// Blank empties a Secret's values, and drops the annotations that repeat them. Its keys stay.
func Blank(secret *corev1.Secret) {
	foldStringData(secret)
	for key := range secret.Data {
		secret.Data[key] = []byte{}
	}
	dropAnnotations(secret, revealingAnnotations...)
}

func keysOnly(secret *corev1.Secret) bool {
	for _, value := range secret.Data {
		if len(value) > 0 {
			return false
		}
	}
	return len(secret.StringData) == 0 && typeOf(secret) == corev1.SecretTypeOpaque
}
