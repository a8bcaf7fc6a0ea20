package mirror

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/shared/scope"
)

const ourDomain = "quintet.dev"

// A tool that finds its own marks on a copy takes it for its own, and prunes it
// or copies it again.
var (
	trackingKeys = []string{
		corev1.LastAppliedConfigAnnotation, "app.kubernetes.io/instance", "app.kubernetes.io/managed-by",
	}
	trackingDomains = []string{
		ourDomain, "argocd.argoproj.io", "toolkit.fluxcd.io", "meta.helm.sh", "applyset.kubernetes.io",
		"replicator.v1.mittwald.de", "reflector.v1.k8s.emberstack.com", "kubed.appscode.com",
		"clustersecret.io", "generate.kyverno.io", "hnc.x-k8s.io",
	}
	// requests are the annotations under our domain that users write.
	requests = []string{v1alpha1.MirrorAnnotation, v1alpha1.AdoptAnnotation, scope.PausedAnnotation}
)

// cleanMetadata returns a copy of source for a namespace, with no metadata but its
// name and the labels and annotations that are not a tool's marks. What the source
// asks of the mirror travels with it, until [seal].
func cleanMetadata(source client.Object, namespace string) client.Object {
	planned := clone(source)
	*metadataOf(planned) = metav1.ObjectMeta{
		Name: source.GetName(), Namespace: namespace,
		Labels: without(source.GetLabels(), isTracking), Annotations: without(source.GetAnnotations(), isTracking),
	}
	if request := asked(source); request != "" {
		metav1.SetMetaDataAnnotation(metadataOf(planned), v1alpha1.MirrorAnnotation, request)
	}
	return planned
}

// seal drops the source's request from a finished copy. On a copy that annotation is
// the environment's own, to keep it out of the next.
func seal(planned client.Object) {
	dropAnnotations(planned, v1alpha1.MirrorAnnotation)
}

// Unmarked returns a copy of an object that has none of our marks.
func Unmarked(object client.Object) client.Object {
	isMark := func(key string) bool { return under(key, ourDomain) && !slices.Contains(requests, key) }
	bare := clone(object)
	bare.SetLabels(without(bare.GetLabels(), isMark))
	bare.SetAnnotations(without(bare.GetAnnotations(), isMark))
	return bare
}

func isTracking(key string) bool {
	return slices.Contains(trackingKeys, key) ||
		slices.ContainsFunc(trackingDomains, func(domain string) bool { return under(key, domain) })
}

// under reports whether a label's or annotation's prefix is at or under a domain.
func under(key, domain string) bool {
	prefix, _, hasPrefix := strings.Cut(key, "/")
	return hasPrefix && (prefix == domain || strings.HasSuffix(prefix, "."+domain))
}

func without(entries map[string]string, drop func(key string) bool) map[string]string {
	kept := maps.Clone(entries)
	maps.DeleteFunc(kept, func(key, _ string) bool { return drop(key) })
	if len(kept) == 0 {
		return nil
	}
	return kept
}

func (c Chain) mark(next *Copy, upstream *Stage, app string) {
	metadata := metadataOf(next.Planned)
	metav1.SetMetaDataLabel(metadata, v1alpha1.MirroredFromLabel, upstream.Name)
	metav1.SetMetaDataAnnotation(metadata, v1alpha1.CopyOfAnnotation, c.proof(next.Planned))
	if app != "" {
		metav1.SetMetaDataLabel(metadata, v1alpha1.AppLabel, app)
	}
	uid := string(upstream.NamespaceUID)
	if uid == "" && next.Live != nil {
		// A pinned copy is kept in step even while its upstream namespace is gone.
		uid = next.Live.GetAnnotations()[v1alpha1.UpstreamUIDAnnotation]
	}
	if uid != "" {
		metav1.SetMetaDataAnnotation(metadata, v1alpha1.UpstreamUIDAnnotation, uid)
	}
}

func (c Chain) proof(object client.Object) string {
	return c.WorkspaceID + "/" + object.GetNamespace() + "/" + object.GetName()
}

func (c Chain) isCopy(object client.Object) bool {
	return object.GetAnnotations()[v1alpha1.CopyOfAnnotation] == c.proof(object)
}

// MayWrite reports whether an object is one of our copies, or was handed over.
func (c Chain) MayWrite(object client.Object) bool {
	return c.isCopy(object) || object.GetAnnotations()[v1alpha1.AdoptAnnotation] == "true"
}

// lostUpstream reports whether a copy came from an earlier namespace of the same
// environment. A namespace deleted by mistake comes back empty within seconds,
// and that must not empty every environment after it.
func lostUpstream(object client.Object, upstream *Stage) bool {
	uid := object.GetAnnotations()[v1alpha1.UpstreamUIDAnnotation]
	return object.GetLabels()[v1alpha1.MirroredFromLabel] == upstream.Name && uid != "" && uid != string(upstream.NamespaceUID)
}

func optedOut(object client.Object) bool {
	return object.GetAnnotations()[v1alpha1.MirrorAnnotation] == "false"
}

func chosen(object client.Object) bool {
	return metav1.GetControllerOf(object) == nil && object.GetDeletionTimestamp() == nil
}

func leaveAlone(object client.Object) bool {
	return object.GetDeletionTimestamp() != nil || scope.Paused(object)
}

func metadataOf(object client.Object) *metav1.ObjectMeta {
	return object.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
}

func clone(object client.Object) client.Object { return object.DeepCopyObject().(client.Object) }
