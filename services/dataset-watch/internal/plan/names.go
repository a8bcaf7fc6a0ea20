package plan

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/owner"
)

// Fluid's names, which its users' tools and its own objects rely on.
const (
	RuntimeType      = "thin"
	DatasetFinalizer = "fluid-dataset-controller-finalizer"
	RuntimeFinalizer = "thin-runtime-controller-finalizer"

	LabelDatasetID = "fluid.io/dataset-id"
	// LabelManagedBy is [ManagedByFluid] on a runtime's children, and the Dataset's name
	// on the claim behind a pvc:// mount.
	LabelManagedBy = "fluid.io/managed-by"
	ManagedByFluid = "fluid"

	prefixFuse    = "fluid.io/f-"
	prefixStorage = "fluid.io/s-"
	roleFuse      = "thin-fuse"
	roleWorker    = "thin-worker"

	// maxStatefulSetName leaves room for the revision that a label adds to the name.
	maxStatefulSetName = 52
)

// DaemonSetName names the FUSE DaemonSet of a runtime.
func DaemonSetName(runtime string) string { return runtime + "-fuse" }

// ConfigName names the ConfigMap or Secret that holds config.json.
func ConfigName(runtime string) string { return runtime + "-fuse-conf" }

// WorkersName names the workers' StatefulSet.
func WorkersName(runtime string) string { return fit(runtime, "-worker", maxStatefulSetName) }

// CopiedSecretName names the copy of a source volume's publish Secret.
func CopiedSecretName(runtime string) string { return runtime + "-thin-publish-secret" }

// PlainVolumeName names a Dataset's PersistentVolume, unless another Dataset has taken the name.
func PlainVolumeName(key types.NamespacedName) string { return key.Namespace + "-" + key.Name }

// fit returns stem+suffix if that is a DNS label of at most limit characters, and
// otherwise one that is, with a hash to keep it distinct.
func fit(stem, suffix string, limit int) string {
	if name := stem + suffix; len(name) <= limit && !strings.Contains(name, ".") {
		return name
	}
	suffix = fmt.Sprintf("-%.4x%s", sha256.Sum256([]byte(stem)), suffix)
	return strings.ReplaceAll(stem[:min(len(stem), limit-len(suffix))], ".", "-") + suffix
}

// identity gives the cluster-wide names of one Dataset.
type identity struct {
	key types.NamespacedName
	uid types.UID
	// byUID is set for the later of two Datasets such as a-b/c and a/b-c.
	byUID bool
}

func (o *Observed) identity() identity {
	names := identity{key: o.Key, uid: o.datasetUID()}
	if names.uid == "" {
		return names
	}
	uid, plain := string(names.uid), PlainVolumeName(o.Key)
	// The choice is kept once made, even if the other Dataset goes.
	recorded := o.Runtime != nil && o.Runtime.Labels[LabelDatasetID] == uid && names.id() != uid
	names.byUID = recorded || o.Volumes[uid] != nil || o.isTwins(o.Volumes[plain])
	return names
}

// datasetUID outlives the Dataset in the runtime's owner reference.
func (o *Observed) datasetUID() types.UID {
	if o.Dataset != nil {
		return o.Dataset.UID
	}
	if o.Runtime != nil {
		if i := slices.IndexFunc(o.Runtime.OwnerReferences, isDatasetReference); i >= 0 {
			return o.Runtime.OwnerReferences[i].UID
		}
	}
	return ""
}

func isDatasetReference(reference metav1.OwnerReference) bool {
	return reference.Kind == "Dataset" && reference.APIVersion == fluid.GroupVersion.String()
}

// label returns prefix+NS-N, or prefix+UID where that would be too long or not ours alone.
func (n identity) label(prefix string) string {
	plain := prefix + PlainVolumeName(n.key)
	switch {
	case len(plain) < validation.LabelValueMaxLength && !n.byUID:
		return plain
	case n.uid == "":
		// A manifest has no UID yet.
		return prefix + PlaceholderUID
	}
	return prefix + string(n.uid)
}

// PlaceholderUID stands for the UID of a Dataset that has not been stored.
const PlaceholderUID = "00000000-0000-0000-0000-000000000000"

func (n identity) id() string { return n.label("") }

func (n identity) volumeName() string {
	if n.byUID {
		return string(n.uid)
	}
	return PlainVolumeName(n.key)
}

// selector keeps that of an existing workload, which cannot change and may name
// another version of Fluid's chart.
func (b *builder) selector(role string, existing *metav1.LabelSelector) *metav1.LabelSelector {
	if existing != nil {
		return existing
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{
		"app": RuntimeType, "chart": "thin-0.1.5", "release": b.Key.Name, "heritage": "Helm", "role": role,
	}}
}

func (b *builder) labels(selector *metav1.LabelSelector) map[string]string {
	return overlay(map[string]string{
		"app.kubernetes.io/name":       RuntimeType,
		"app.kubernetes.io/instance":   b.Key.Name,
		"app.kubernetes.io/managed-by": "Helm",
		LabelManagedBy:                 ManagedByFluid,
		LabelDatasetID:                 b.names.id(),
	}, selector.MatchLabels)
}

func (b *builder) childMeta(name string, selector *metav1.LabelSelector) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Namespace: b.Key.Namespace, Labels: b.labels(selector),
		OwnerReferences: owner.Reference(b.Runtime, fluid.GroupVersion.WithKind("ThinRuntime")),
	}
}

// Owns reports whether a namespaced child is the runtime's: it controls it, or an
// earlier runtime of its name left it behind.
func (o *Observed) Owns(child client.Object) bool {
	if metav1.GetControllerOfNoCopy(child) != nil {
		return metav1.IsControlledBy(child, o.Runtime)
	}
	labels := child.GetLabels()
	return labels["app"] == RuntimeType && labels["release"] == o.Key.Name && labels["heritage"] == "Helm"
}

// overlay returns a new map of all the layers, in which later ones win, or nil.
func overlay[M ~map[K]V, K comparable, V any](layers ...M) M {
	merged := M{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	if len(merged) == 0 {
		return nil
	}
	return merged
}
