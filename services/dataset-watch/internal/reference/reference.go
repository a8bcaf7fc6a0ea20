// Package reference plans for a Dataset that mounts another, as dataset://NAMESPACE/NAME.
// Its volume is a copy of the source's, so the source's FUSE pods serve both. Like package
// plan, it has no client, clock or randomness.
package reference

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/owner"
)

// Despite their names, these labels of a reference's claim name the source.
const (
	labelSourceName      = "fluid.io/dataset.referring-name"
	labelSourceNamespace = "fluid.io/dataset.referring-namespace"
)

// Plan is what to do for a reference: its Volume, then its Copies, then its Delete.
type Plan struct {
	*plan.Plan
	// Copies are the source's config and DaemonSet, from which sidecars are made.
	Copies []apply.Object
}

// Usable returns why a reference cannot use its source now, or nil. Of source, the
// Dataset, its claim and its volume must have been observed.
func Usable(dataset *fluid.Dataset, source *plan.Observed) error {
	const at = "spec.mounts[0].mountPoint"
	if errs := plan.ValidateDataset(dataset); len(errs) > 0 {
		return condition.Invalid(plan.ReasonInvalidMount, "%v", errs[0])
	}
	switch from := source.Dataset; {
	case from == nil:
		return condition.Waiting(plan.ReasonSourceNotReady, "%s: there is no Dataset %s; create it, or name another", at, source.Key)
	case plan.IsReference(from):
		return condition.Invalid(plan.ReasonInvalidMount, "%s: Dataset %s is itself a reference; name the Dataset that it refers to", at, source.Key)
	case plan.OtherEngine(from) != "":
		return condition.Invalid(plan.ReasonEngineNotSupported, "%s: Dataset %s is bound to the engine %s, which is not supported; move it to the built-in cache or a ThinRuntime",
			at, source.Key, plan.OtherEngine(from))
	case from.DeletionTimestamp != nil && !slices.Contains(from.Status.DatasetRef, Entry(dataset)):
		return condition.Waiting(plan.ReasonSourceNotReady, "%s: Dataset %s is being deleted; create it again, or name another", at, source.Key)
	case source.BoundVolume() == nil:
		return notReady(source)
	}
	return nil
}

func notReady(source *plan.Observed) error {
	why := "its claim is not bound yet"
	if ready := condition.Get(source.Dataset, condition.Ready); ready != nil && ready.Status != metav1.ConditionTrue {
		why = ready.Message
	}
	return condition.Waiting(plan.ReasonSourceNotReady, "Dataset %s is not ready: %s", source.Key, why)
}

// Runtime returns the ThinRuntime that a reference gets if it has none. It runs nothing:
// its finalizer is what removes the volume.
func Runtime(dataset *fluid.Dataset) *fluid.ThinRuntime {
	return &fluid.ThinRuntime{ObjectMeta: metav1.ObjectMeta{
		Namespace: dataset.Namespace, Name: dataset.Name, Finalizers: []string{plan.RuntimeFinalizer},
		OwnerReferences: owner.Reference(dataset, fluid.GroupVersion.WithKind("Dataset")),
	}}
}

// Make plans for a reference that has its runtime. An error is a [condition.Problem];
// what exists must then be left as it is.
func Make(seen, source *plan.Observed) (*Plan, error) {
	if err := Usable(seen.Dataset, source); err != nil {
		return nil, err
	}
	volume := source.BoundVolume()
	borrowed, err := plan.Borrow(seen, volume, accessModes(seen.Dataset, volume.Spec.AccessModes), subPath(seen.Dataset),
		map[string]string{labelSourceName: source.Key.Name, labelSourceNamespace: source.Key.Namespace})
	if err != nil {
		return nil, err
	}
	next := &Plan{Plan: borrowed.Plan}
	// While pods hold an older volume, the DaemonSet may be the very one that serves them.
	if problem := condition.AsProblem(next.Blocker); problem == nil || problem.Reason != plan.ReasonInUse {
		next.Copies = copies(seen, source, borrowed)
	}
	// A source that only waits for us to go still serves.
	if next.Blocker == nil && source.Dataset.DeletionTimestamp == nil && isFalse(condition.Get(source.Dataset, condition.Ready)) {
		next.Blocker = notReady(source)
	}
	return next, nil
}

func isFalse(c *metav1.Condition) bool { return c != nil && c.Status == metav1.ConditionFalse }

// accessModes never gives a reference more than its source has.
func accessModes(dataset *fluid.Dataset, source []corev1.PersistentVolumeAccessMode) []corev1.PersistentVolumeAccessMode {
	if len(dataset.Spec.AccessModes) == 0 || slices.Contains(source, corev1.ReadOnlyMany) {
		return []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany}
	}
	return dataset.Spec.AccessModes
}

func subPath(dataset *fluid.Dataset) string {
	source, _ := plan.Referent(dataset)
	_, folder, _ := strings.Cut(dataset.Spec.Mounts[0].MountPoint, "://"+source.String())
	return strings.TrimPrefix(path.Clean("/"+folder), "/")
}

// Entry is how a source's status.datasetRef lists a reference.
func Entry(dataset *fluid.Dataset) string { return dataset.Namespace + "/" + dataset.Name }

// SourceOfClaim returns the Dataset that a reference's claim leads to.
func SourceOfClaim(claim *corev1.PersistentVolumeClaim) (types.NamespacedName, bool) {
	key := types.NamespacedName{Namespace: claim.Labels[labelSourceNamespace], Name: claim.Labels[labelSourceName]}
	return key, key.Name != ""
}

// Holds reports whether a Dataset, with the claim of its name, still needs a source.
// Either may be nil. After an edit, pods may keep the old claim for long.
func Holds(dataset *fluid.Dataset, claim *corev1.PersistentVolumeClaim, source types.NamespacedName) bool {
	if dataset == nil {
		return false
	}
	if named, _ := plan.Referent(dataset); named == source {
		return true
	}
	if claim == nil {
		return false
	}
	served, _ := SourceOfClaim(claim)
	return served == source
}
