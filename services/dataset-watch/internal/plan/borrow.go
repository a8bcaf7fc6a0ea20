package plan

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

// This file lends a reference the names and the care that a Dataset's own volume gets.

// attributeSubPath is the folder of its source that a reference's volume shows.
const attributeSubPath = "fluid_sub_path"

// Borrowed is the plan for a reference's volume and claim.
type Borrowed struct {
	*Plan
	// Selector and Labels are for the copies of the source's DaemonSet and config.
	Selector *metav1.LabelSelector
	Labels   map[string]string
}

// Borrow plans a reference's volume as a copy of its source's, with other access modes
// and a sub-path. claimLabels are added to the claim.
func Borrow(seen *Observed, source *corev1.PersistentVolume, modes []corev1.PersistentVolumeAccessMode, subPath string, claimLabels map[string]string) (*Borrowed, error) {
	if err := cmp.Or(invalid(ReasonInvalidMount, ValidateDataset(seen.Dataset)), seen.claimConflict()); err != nil {
		return nil, err
	}
	b := &builder{Observed: seen, names: seen.identity()}
	b.plan = &Plan{ID: b.names.id(), NeedsUID: b.names.label(prefixStorage) == prefixStorage+PlaceholderUID}

	volume := &corev1.PersistentVolume{ObjectMeta: b.volumeMeta("PersistentVolume", "", b.wantedVolumeName()), Spec: *source.Spec.DeepCopy()}
	volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: seen.Key.Namespace, Name: seen.Key.Name}
	volume.Spec.AccessModes = modes
	if subPath != "" {
		volume.Spec.CSI.VolumeAttributes = overlay(volume.Spec.CSI.VolumeAttributes, map[string]string{attributeSubPath: subPath})
	}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: b.volumeMeta("PersistentVolumeClaim", seen.Key.Namespace, seen.Key.Name),
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: modes, StorageClassName: new(volume.Spec.StorageClassName), VolumeName: volume.Name,
			Resources: corev1.VolumeResourceRequirements{Requests: volume.Spec.Capacity},
		},
	}
	claim.Labels = overlay(claim.Labels, claimLabels)
	if live := seen.ownClaim(); live != nil && !seen.showsSame(volume) {
		// Until it is replaced, the claim still leads to the source that it names now.
		for key := range claimLabels {
			delete(claim.Labels, key)
			if value, ok := live.Labels[key]; ok {
				claim.Labels[key] = value
			}
		}
	}
	b.keepVolume(volume, claim)

	borrowed := &Borrowed{Plan: b.plan, Selector: b.selector(roleFuse, nil)}
	if seen.DaemonSet != nil {
		borrowed.Selector = seen.DaemonSet.Spec.Selector
	}
	borrowed.Labels = b.labels(borrowed.Selector)
	if workers := seen.ownWorkers(); workers != nil && seen.Bound() && b.plan.Blocker == nil {
		b.plan.remove(workers)
	}
	return borrowed, nil
}

// showsSame reports whether the existing volume, if any, shows the same folder as want.
func (o *Observed) showsSame(want *corev1.PersistentVolume) bool {
	live := o.ownVolume()
	return live == nil || !slices.ContainsFunc([]string{attributePath, attributeSubPath}, func(key string) bool {
		return strings.Trim(live.Spec.CSI.VolumeAttributes[key], "/") != strings.Trim(want.Spec.CSI.VolumeAttributes[key], "/")
	})
}

// BoundVolume returns the Dataset's own volume if its claim is bound to it, and otherwise nil.
func (o *Observed) BoundVolume() *corev1.PersistentVolume {
	if !o.Bound() {
		return nil
	}
	return o.ownVolume()
}

func validateReference(at *field.Path, dataset *fluid.Dataset, mountPoint string) field.ErrorList {
	parts := strings.Split(strings.TrimPrefix(mountPoint, schemeReference), "/")
	cure := ""
	switch {
	case len(dataset.Spec.Mounts) > 1 || slices.Contains(parts, ".."):
		cure = "a reference must be the only mount, and have no .. in its path"
	case len(parts) < 2 || len(validation.IsDNS1123Label(parts[0])) > 0 || len(validateName(parts[1])) > 0:
		cure = "write dataset://NAMESPACE/NAME, or dataset://NAMESPACE/NAME/FOLDER"
	case parts[0] == dataset.Namespace && parts[1] == dataset.Name:
		cure = "a Dataset cannot refer to itself; name another"
	default:
		return nil
	}
	return field.ErrorList{field.Invalid(at, mountPoint, cure)}
}
