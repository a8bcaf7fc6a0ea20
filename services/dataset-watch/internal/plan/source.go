package plan

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

const schemeClaim = "pvc://"

// SourceClaimName returns the claim that a Dataset's first pvc:// mount names, or "".
func SourceClaimName(dataset *fluid.Dataset) string {
	for _, mount := range dataset.Spec.Mounts {
		if name, ok := strings.CutPrefix(mount.MountPoint, schemeClaim); ok && len(validation.IsDNS1123Subdomain(name)) == 0 {
			return name
		}
	}
	return ""
}

// addSourceVolume gives the image what it needs to mount a pvc:// source by itself.
func (b *builder) addSourceVolume(config *fuseConfig) error {
	if b.builtIn() {
		// Its FUSE pod has the claims as volumes. This only removes what another profile has left.
		return b.addPublishSecret()
	}
	for i, mount := range b.Dataset.Spec.Mounts {
		name, ok := strings.CutPrefix(mount.MountPoint, schemeClaim)
		switch {
		case !ok:
			continue
		case config.PersistentVolumeAttrs != nil:
			return condition.Invalid(ReasonInvalidMount, "spec.mounts[%d].mountPoint: only one mount may be a claim; make a Dataset for each", i)
		case name == "" || name != SourceClaimName(b.Dataset) || name == b.Key.Name:
			return condition.Invalid(ReasonInvalidMount, "spec.mounts[%d].mountPoint: write pvc://CLAIM, with no path, and a claim named otherwise than the Dataset", i)
		case b.SourceClaim == nil:
			return condition.Waiting(ReasonSourceNotReady, "spec.mounts[%d].mountPoint: there is no PersistentVolumeClaim %s; create it", i, name)
		case b.SourceClaim.Status.Phase != corev1.ClaimBound || b.SourceVolume == nil:
			return condition.Waiting(ReasonSourceNotReady, "spec.mounts[%d].mountPoint: PersistentVolumeClaim %s is not bound; its events say why", i, name)
		case b.SourceVolume.Spec.CSI == nil:
			return condition.Invalid(ReasonInvalidMount, "spec.mounts[%d].mountPoint: PersistentVolumeClaim %s is not on a CSI volume; name one that is", i, name)
		}
		options := b.SourceVolume.Spec.MountOptions
		if annotated := b.SourceVolume.Annotations[corev1.MountOptionAnnotation]; len(options) == 0 && annotated != "" {
			options = strings.Split(annotated, ",")
		}
		config.PersistentVolumeAttrs = map[string]*corev1.CSIPersistentVolumeSource{name: b.SourceVolume.Spec.CSI}
		config.PersistentVolumeMountOptions = map[string][]string{name: options}
	}
	return b.addPublishSecret()
}

// publishSecret returns the Secret from which the FUSE pod gets the source volume's credentials.
func (o *Observed) publishSecret() (types.NamespacedName, bool) {
	if o.Profile == nil || o.SourceVolume == nil || o.SourceVolume.Spec.CSI == nil {
		return types.NamespacedName{}, false
	}
	ref, policy := o.SourceVolume.Spec.CSI.NodePublishSecretRef, o.Profile.Spec.NodePublishSecretPolicy
	switch {
	case ref == nil || policy == fluid.NotMountNodePublishSecret:
		return types.NamespacedName{}, false
	case policy == fluid.CopyNodePublishSecretAndMountIfNotExists:
		return types.NamespacedName{Namespace: cmp.Or(ref.Namespace, o.Key.Namespace), Name: ref.Name}, true
	}
	return types.NamespacedName{Namespace: o.Key.Namespace, Name: ref.Name}, true
}

func (b *builder) addPublishSecret() error {
	key, needed := b.publishSecret()
	copied := needed && b.Profile.Spec.NodePublishSecretPolicy == fluid.CopyNodePublishSecretAndMountIfNotExists
	if !copied && b.CopiedSecret != nil && b.Owns(b.CopiedSecret) {
		b.plan.remove(b.CopiedSecret)
	}
	if !needed {
		return nil
	}
	secret := b.Secrets[key]
	if secret == nil {
		return condition.Waiting(ReasonSecretNotFound, "PersistentVolume %s needs the Secret %s, which does not exist; create it, or change the profile's nodePublishSecretPolicy",
			b.SourceVolume.Name, key)
	}
	name := key.Name
	if copied {
		name = CopiedSecretName(b.Key.Name)
		b.plan.Objects = append(b.plan.Objects, apply.Object{Object: &corev1.Secret{ObjectMeta: b.childMeta(name, b.fuseSelector()), Data: secret.Data}})
	}
	b.secretMounts = append(b.secretMounts, secretMount{volume: secretVolumeName(name), secret: name, folder: key.Name})
	return nil
}

// planSourceClaim marks the claim behind a pvc:// mount as this Dataset's, unless
// another Dataset has done so.
func (b *builder) planSourceClaim() {
	b.plan.Edits = append(b.plan.Edits, b.unwrap(b.SourceClaim)...)
	if b.SourceClaim != nil && b.SourceClaim.Labels[LabelManagedBy] == "" {
		b.plan.Edits = append(b.plan.Edits, edit(b.SourceClaim, func(claim *corev1.PersistentVolumeClaim) {
			metav1.SetMetaDataLabel(&claim.ObjectMeta, LabelManagedBy, b.Key.Name)
		}))
	}
}

// unwrap takes the mark off every claim but source.
func (o *Observed) unwrap(source *corev1.PersistentVolumeClaim) []Edit {
	var edits []Edit
	for _, claim := range o.Wrapped {
		if (source == nil || claim.Name != source.Name) && !isMarked(&claim) {
			edits = append(edits, edit(&claim, func(claim *corev1.PersistentVolumeClaim) { delete(claim.Labels, LabelManagedBy) }))
		}
	}
	return edits
}

// DatasetOwners returns the Dataset's owner references, with source, which may be nil,
// in place of any claim that was its source before.
func (o *Observed) DatasetOwners(source *corev1.PersistentVolumeClaim) []metav1.OwnerReference {
	isSource := func(reference metav1.OwnerReference) bool { return source != nil && reference.UID == source.UID }
	owners := slices.DeleteFunc(slices.Clone(o.Dataset.OwnerReferences), func(reference metav1.OwnerReference) bool {
		return !isSource(reference) && slices.ContainsFunc(o.Wrapped, func(claim corev1.PersistentVolumeClaim) bool { return claim.UID == reference.UID })
	})
	if source != nil && !slices.ContainsFunc(owners, isSource) {
		owners = append(owners, metav1.OwnerReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Name: source.Name, UID: source.UID})
	}
	return owners
}

// RuntimeOwners returns the runtime's owner references, with the Dataset among them.
func (o *Observed) RuntimeOwners() []metav1.OwnerReference {
	owners := slices.Clone(o.Runtime.OwnerReferences)
	i := slices.IndexFunc(owners, func(reference metav1.OwnerReference) bool {
		return isDatasetReference(reference) && reference.Name == o.Key.Name
	})
	if i < 0 {
		return append(owners, metav1.OwnerReference{APIVersion: fluid.GroupVersion.String(), Kind: "Dataset", Name: o.Key.Name, UID: o.Dataset.UID})
	}
	owners[i].UID = o.Dataset.UID
	return owners
}
