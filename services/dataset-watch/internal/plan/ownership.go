package plan

import (
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/condition"
)

// A volume and its claim have no owner reference. This file says whose they are.

const annotationCreatedBy = "CreatedBy"

// isMarked reports whether Fluid or we made a volume or claim. Our second mark lets the
// first be put back if it is removed by hand.
func isMarked(object metav1.Object) bool {
	annotations := object.GetAnnotations()
	return annotations[annotationCreatedBy] == ManagedByFluid || annotations[annotationRendered] != ""
}

// VolumeNames returns the names that the Dataset's volume may have, the likeliest
// first. The claim must have been observed.
func (o *Observed) VolumeNames() []string {
	var names []string
	if o.Claim != nil && o.Claim.Spec.VolumeName != "" {
		names = append(names, o.Claim.Spec.VolumeName)
	}
	// Early versions of Fluid named a volume after the Dataset alone.
	names = append(names, PlainVolumeName(o.Key), o.Key.Name)
	if uid := o.datasetUID(); uid != "" {
		names = append(names, string(uid))
	}
	return lastOfEach(func(name string) string { return name }, names)
}

// OwnsVolume reports whether a PersistentVolume or a claim is this Dataset's.
func (o *Observed) OwnsVolume(object client.Object) bool {
	volume, ok := object.(*corev1.PersistentVolume)
	if !isMarked(object) || !ok {
		return isMarked(object)
	}
	if volume.Spec.CSI == nil || volume.Spec.CSI.Driver != csiDriver {
		return false
	}
	_, thin := o.thinTarget(volume)
	if ref := volume.Spec.ClaimRef; ref != nil {
		otherEngine := !thin && strings.Contains(volume.Spec.CSI.VolumeAttributes[attributePath], "/"+o.Key.String()+"/")
		return ref.Namespace == o.Key.Namespace && ref.Name == o.Key.Name && !otherEngine
	}
	return thin
}

// thinTarget returns a volume's path on the nodes, and whether it is where this
// Dataset's FUSE pods would mount under some root.
func (o *Observed) thinTarget(volume *corev1.PersistentVolume) (string, bool) {
	target := volume.Spec.CSI.VolumeAttributes[attributePath]
	return target, strings.HasSuffix(target, targetUnder("/", o.Key))
}

func targetUnder(root string, key types.NamespacedName) string {
	return path.Join(root, RuntimeType, key.Namespace, key.Name, "thin-fuse")
}

// isTwins reports whether a volume belongs to another Dataset with the same plain name.
func (o *Observed) isTwins(volume *corev1.PersistentVolume) bool {
	if volume == nil || !isMarked(volume) || volume.Spec.ClaimRef == nil {
		return false
	}
	other := types.NamespacedName{Namespace: volume.Spec.ClaimRef.Namespace, Name: volume.Spec.ClaimRef.Name}
	return other != o.Key && PlainVolumeName(other) == PlainVolumeName(o.Key)
}

func (o *Observed) ownVolume() *corev1.PersistentVolume {
	for _, name := range o.VolumeNames() {
		if volume := o.Volumes[name]; volume != nil && o.OwnsVolume(volume) {
			return volume
		}
	}
	return nil
}

func (o *Observed) ownClaim() *corev1.PersistentVolumeClaim {
	if o.Claim == nil || !isMarked(o.Claim) {
		return nil
	}
	// Fluid points the later twin's claim at the earlier one's volume, where it never binds.
	if volume := o.Volumes[o.Claim.Spec.VolumeName]; volume != nil && !o.OwnsVolume(volume) && !o.isTwins(volume) {
		return nil
	}
	return o.Claim
}

// Bound reports whether the Dataset's own claim is bound to its own volume.
func (o *Observed) Bound() bool {
	claim, volume := o.ownClaim(), o.ownVolume()
	return claim != nil && volume != nil && claim.Spec.VolumeName == volume.Name && claim.Status.Phase == corev1.ClaimBound
}

func (o *Observed) claimConflict() error {
	const cure = "exists and is not this Dataset's; delete it, or give the Dataset and its runtime another name"
	name := o.identity().volumeName()
	switch {
	case o.Claim != nil && !isMarked(o.Claim):
		return condition.Invalid(ReasonClaimConflict, "PersistentVolumeClaim %s %s", o.Key.Name, cure)
	case o.Claim != nil && o.ownClaim() == nil:
		return condition.Invalid(ReasonClaimConflict, "PersistentVolume %s %s", o.Claim.Spec.VolumeName, cure)
	case o.ownVolume() == nil && o.Volumes[name] != nil:
		return condition.Invalid(ReasonClaimConflict, "PersistentVolume %s %s", name, cure)
	}
	return nil
}
