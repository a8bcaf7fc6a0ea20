package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

const (
	csiDriver     = "fuse.csi.fluid.io"
	storageClass  = "fluid"
	attributePath = "fluid_path"

	// annotationOffered is put on a claim that has not taken its waiting volume. Kubernetes
	// often drops a binding halfway, after a conflict with itself, and tries again only
	// after 15 s or when the claim changes.
	annotationOffered = "quintet.dev/offered-volume"
)

// target is where the FUSE pods mount. An existing volume decides, since its path
// cannot change: another --mount-root applies to new volumes only.
func (b *builder) target() string {
	if volume := b.ownVolume(); volume != nil {
		if target, ok := b.thinTarget(volume); ok {
			return target
		}
	}
	return targetUnder(b.settings.MountRoot, b.Key)
}

func (b *builder) planVolume() { b.keepVolume(b.wantedVolume()) }

// keepVolume keeps the volume and its claim. Little of either can change, so an edit
// means deleting the claim, then the volume, and making both again: one step a pass.
func (b *builder) keepVolume(wantVolume *corev1.PersistentVolume, wantClaim *corev1.PersistentVolumeClaim) {
	claim, volume := b.ownClaim(), b.ownVolume()
	edited := b.keepRecords(wantVolume, wantClaim)
	why := ""
	switch {
	case claim != nil && claim.DeletionTimestamp != nil:
		why = fmt.Sprintf("PersistentVolumeClaim %s is being deleted", claim.Name)
	case volume != nil && volume.DeletionTimestamp != nil:
		why = fmt.Sprintf("PersistentVolume %s is being deleted", volume.Name)
	case edited || claim != nil && claim.Spec.VolumeName != "" && claim.Spec.VolumeName != wantVolume.Name:
		why = "the volume or its claim must change in a way that needs new ones"
	}

	users := b.mounters()
	switch {
	case why != "" && claim != nil && len(users) > 0:
		b.plan.Blocker = condition.Waiting(ReasonInUse, "%s; both are made again once these pods have ended: %s", why, b.podNames(users))
	case why != "" && claim != nil:
		b.plan.remove(claim)
		b.plan.Blocker = replacing()
		return
	case volume != nil && (why != "" || isReleased(volume, claim)):
		b.plan.remove(volume)
		b.plan.Blocker = replacing()
		return
	case !b.Bound():
		b.plan.Blocker = condition.Waiting(ReasonClaimNotBound, "PersistentVolumeClaim %s is not bound yet; if this lasts, its events say why", b.Key.Name)
	}

	if claim != nil {
		wantVolume.Spec.AccessModes, wantVolume.Spec.Capacity = claim.Spec.AccessModes, claim.Spec.Resources.Requests
		// A claim that has lost its volume takes only one that has its UID.
		// Kubernetes then takes the reference as complete, and fills in nothing.
		ref := wantVolume.Spec.ClaimRef
		ref.APIVersion, ref.Kind, ref.UID = "v1", "PersistentVolumeClaim", claim.UID
		if offered := offeredVolume(volume, claim); offered != "" {
			wantClaim.Annotations[annotationOffered] = offered
		}
	}
	if volume == nil || volume.DeletionTimestamp == nil {
		b.plan.Volume = append(b.plan.Volume, apply.Object{Object: wantVolume, Keep: []string{"spec.claimRef", "spec.csi", "spec.nodeAffinity"}})
	}
	if claim == nil || claim.DeletionTimestamp == nil {
		b.plan.Volume = append(b.plan.Volume, apply.Object{Object: wantClaim, Keep: []string{"spec"}})
	}
}

// offeredVolume returns the value of annotationOffered, which a bound claim does not have.
func offeredVolume(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) string {
	switch {
	case claim.Status.Phase == corev1.ClaimBound:
		return ""
	case volume != nil && (volume.Status.Phase == corev1.VolumeAvailable || volume.Status.Phase == corev1.VolumeBound):
		return fmt.Sprintf("%s/%s", volume.UID, volume.Status.Phase)
	}
	return claim.Annotations[annotationOffered]
}

// bindingTime is more than Kubernetes usually takes to bind a claim to a volume that names it.
const bindingTime = 3 * time.Second

// BindingPatience returns how long the first report of a new runtime may wait for its claim to be
// bound. One that said so meanwhile would cost two more writes for each Dataset. next may be nil.
func (o *Observed) BindingPatience(next *Plan, now time.Time) time.Duration {
	if next == nil || len(o.Runtime.Status.Conditions) > 0 || IsBound(o.Dataset) {
		return 0
	}
	if problem := condition.AsProblem(next.Blocker); problem == nil || problem.Reason != ReasonClaimNotBound || len(next.Volume) < 2 {
		return 0
	}
	if o.Claim == nil {
		return bindingTime
	}
	// A clock that is behind the API server's must not prolong the wait.
	if age := now.Sub(o.Claim.CreationTimestamp.Time); age.Abs() < bindingTime {
		return bindingTime - age
	}
	return 0
}

func replacing() error {
	return condition.Waiting(ReasonClaimNotBound, "the volume and its claim are being made again; if this lasts, look at their finalizers")
}

// isReleased reports whether a volume can never bind the claim, which may be yet to come.
func isReleased(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	switch ref := volume.Spec.ClaimRef; {
	case ref == nil:
		return false
	case ref.UID == "":
		return claim != nil && claim.Status.Phase == corev1.ClaimLost
	default:
		return claim == nil || claim.UID != ref.UID
	}
}

// keepRecords gives the wanted objects the hashes of their unchangeable parts: those
// that the existing ones were made or adopted with. It reports whether either differs
// from what would be made now.
func (b *builder) keepRecords(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) (edited bool) {
	now := [2]string{
		hashOf(corev1.PersistentVolumeSpec{PersistentVolumeSource: volume.Spec.PersistentVolumeSource, NodeAffinity: volume.Spec.NodeAffinity}),
		hashOf(corev1.PersistentVolumeClaimSpec{AccessModes: slices.Sorted(slices.Values(claim.Spec.AccessModes)), Resources: claim.Spec.Resources}),
	}
	recorded := now
	if live := b.ownVolume(); live != nil {
		recorded[0] = recordedOr(live.Annotations[annotationRendered], now[0])
		// Even an adopted volume is outdated if it shows another Dataset's files.
		edited = !b.showsSame(volume)
	}
	if live := b.ownClaim(); live != nil {
		recorded[1] = recordedOr(live.Annotations[annotationRendered], now[1])
	}
	volume.Annotations[annotationRendered], claim.Annotations[annotationRendered] = recorded[0], recorded[1]
	b.plan.volumeHashes = now
	return edited || recorded != now
}

func (b *builder) wantedVolumeName() string {
	name := b.names.volumeName()
	if live := b.ownVolume(); live != nil {
		name = live.Name
	} else if claim := b.ownClaim(); claim != nil && claim.Spec.VolumeName != "" && b.Volumes[claim.Spec.VolumeName] == nil {
		name = claim.Spec.VolumeName
	}
	return name
}

func (b *builder) wantedVolume() (*corev1.PersistentVolume, *corev1.PersistentVolumeClaim) {
	name := b.wantedVolumeName()
	size, _ := capacity(b.Dataset)
	storage := corev1.ResourceList{corev1.ResourceStorage: size}
	attributes := map[string]string{
		attributePath: b.target(), "mount_type": b.fileSystemType,
		"runtime_namespace": b.Key.Namespace, "runtime_name": b.Key.Name,
	}
	volume := &corev1.PersistentVolume{
		ObjectMeta: b.volumeMeta("PersistentVolume", "", name),
		Spec: corev1.PersistentVolumeSpec{
			ClaimRef:    &corev1.ObjectReference{Namespace: b.Key.Namespace, Name: b.Key.Name},
			AccessModes: accessModes(b.Dataset), Capacity: storage, StorageClassName: storageClass,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: csiDriver, VolumeHandle: name, VolumeAttributes: attributes},
			},
		},
	}
	if skip, ok := b.Runtime.Annotations[annotationSkipCheck]; ok {
		attributes[annotationSkipCheck] = skip
	}
	if volume.Labels["fluid.io/node-publish-method"] == "symlink" {
		attributes["node_publish_method"] = "symlink"
	}
	volume.Spec.NodeAffinity = b.volumeAffinity()
	return volume, &corev1.PersistentVolumeClaim{
		ObjectMeta: b.volumeMeta("PersistentVolumeClaim", b.Key.Namespace, b.Key.Name),
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: accessModes(b.Dataset), StorageClassName: new(storageClass), VolumeName: name,
			Resources: corev1.VolumeResourceRequirements{Requests: storage},
		},
	}
}

func (b *builder) volumeMeta(kind, namespace, name string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
	list, _ := metadataList(b.Runtime)
	for _, extra := range list {
		if extra.Selector == (metav1.GroupKind{Kind: kind}) {
			meta.Labels, meta.Annotations = overlay(meta.Labels, extra.Labels), overlay(meta.Annotations, extra.Annotations)
		}
	}
	meta.Labels = overlay(meta.Labels, map[string]string{b.names.label(prefixStorage): "true", LabelDatasetID: b.names.id()})
	metav1.SetMetaDataAnnotation(&meta, annotationCreatedBy, ManagedByFluid)
	return meta
}

func nodeRequirements(selector map[string]string) []corev1.NodeSelectorRequirement {
	var required []corev1.NodeSelectorRequirement
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		required = append(required, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{selector[key]}})
	}
	return required
}
