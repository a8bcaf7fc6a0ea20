// Package plan decides what a Dataset and its ThinRuntime should have, from what was
// observed. It has no client, clock or randomness: the controllers, admission and the
// command line all ask it, and so cannot disagree.
package plan

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/source"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// Observed is what exists around one name. Whatever is nil does not exist. A child is
// whatever has the child's name, and may be someone else's.
type Observed struct {
	Key     types.NamespacedName
	Dataset *fluid.Dataset
	Runtime *fluid.ThinRuntime
	Profile *fluid.ThinRuntimeProfile
	// Secrets holds those of [Observed.NeededSecrets] that exist.
	Secrets map[types.NamespacedName]*corev1.Secret

	// SourceClaim and SourceVolume are behind a pvc:// mount that a third party's profile serves.
	SourceClaim  *corev1.PersistentVolumeClaim
	SourceVolume *corev1.PersistentVolume
	// SourceClaims are, for the built-in profile, those of [SourceClaimNames] that exist.
	SourceClaims []string
	// Wrapped are the claims that are labelled as this Dataset's source.
	Wrapped []corev1.PersistentVolumeClaim

	Claim *corev1.PersistentVolumeClaim
	// Volumes holds those of [Observed.VolumeNames] that exist.
	Volumes      map[string]*corev1.PersistentVolume
	DaemonSet    *appsv1.DaemonSet
	Workers      *appsv1.StatefulSet
	ConfigMap    *corev1.ConfigMap
	ConfigSecret *corev1.Secret
	CopiedSecret *corev1.Secret

	// Referrers are the existing Datasets among status.datasetRef.
	Referrers []types.NamespacedName
	// Pods holds at least the FUSE pods, and the pods that use this Dataset or a referrer.
	Pods     []corev1.Pod
	Readings Readings
}

// Edit is a patch of an object that is not applied whole.
type Edit struct {
	Before, After client.Object
}

func edit[T client.Object](object T, change func(T)) Edit {
	after := object.DeepCopyObject().(T)
	change(after)
	return Edit{Before: object, After: after}
}

// Plan is what to do for a runtime, in the order of its fields.
type Plan struct {
	// ID is the value of [LabelDatasetID].
	ID string
	// NeedsUID is set if some label has [PlaceholderUID] in it.
	NeedsUID bool
	// Volume is the PersistentVolume and its claim. They go first, because making the
	// volume is what settles a race between two Datasets for one name.
	Volume []apply.Object
	// TakeOver are workloads whose template another program wrote, and that are about
	// to get ours.
	TakeOver []client.Object
	// Objects are the runtime's other children.
	Objects []apply.Object
	Edits   []Edit
	// Delete must only be carried out on an observation that is not from a cache.
	Delete []client.Object

	// Blocker says why the volume is not yet as the spec asks, or cannot be read.
	Blocker error
	// UpToDate says whether any FUSE pod runs an older template.
	UpToDate metav1.Condition
	// Restored is the Dataset's [ConditionRestored], if it is to have that.
	Restored *metav1.Condition

	// Felt is what this pass and the later ones do to the FUSE pods that run now.
	Felt Felt

	// These serve [Cost].
	fuse, workers *corev1.PodTemplateSpec
	volumeHashes  [2]string
}

// Runtime plans for a runtime that is not being deleted. An error is a
// [condition.Problem] with the inputs; what exists must then be left as it is.
func Runtime(seen *Observed, settings Settings) (*Plan, error) {
	if err := seen.Bindable(); err != nil {
		return nil, err
	}
	if err := cmp.Or(invalid(ReasonInvalidMount, ValidateDataset(seen.Dataset)), invalid(ReasonInvalidRuntime, ValidateRuntime(seen.Runtime))); err != nil {
		return nil, err
	}
	profile := seen.profileFor(settings)
	if profile == nil {
		return nil, condition.Waiting(ReasonProfileNotFound, "spec.profileName: there is no ThinRuntimeProfile %q; create it, or name another", seen.Runtime.Spec.ProfileName)
	}
	if err := seen.claimConflict(); err != nil {
		return nil, err
	}
	b, err := newBuilder(seen, profile, settings)
	if err != nil {
		return nil, err
	}
	b.planVolume()
	if err := b.planConfig(); err != nil {
		return nil, err
	}
	if err := b.planDaemonSet(); err != nil {
		return nil, err
	}
	b.planWorkers()
	b.planSourceClaim()
	b.planRestore()
	b.plan.Blocker = cmp.Or(b.plan.Blocker, seen.sourceProblem())
	return b.plan, nil
}

// Bindable returns why the runtime may not bind its Dataset, or nil.
func (o *Observed) Bindable() error {
	switch {
	case o.Dataset == nil:
		return condition.Waiting(ReasonNoDataset, "there is no Dataset %s; create one, with the runtime's name and namespace", o.Key)
	case OtherEngine(o.Dataset) != "":
		return condition.Invalid(ReasonEngineNotSupported, "Dataset %s is bound to the engine %s; delete that runtime while its controller runs, or use another name",
			o.Key.Name, OtherEngine(o.Dataset))
	case IsReference(o.Dataset):
		return condition.Invalid(ReasonNotSupported, "Dataset %s is a reference, which its source's runtime serves", o.Key.Name)
	}
	return nil
}

// builder holds what the steps of one plan share.
type builder struct {
	*Observed
	settings Settings
	names    identity
	// spec is the runtime's, merged with its profile's.
	spec fluid.ThinRuntimeSpec
	// secretMounts are the Secrets that the config points into.
	secretMounts []secretMount
	// sourceVolumes are the folders that the built-in profile reads.
	sourceVolumes  []source.Volume
	fileSystemType string
	plan           *Plan
}

func newBuilder(seen *Observed, profile *fluid.ThinRuntimeProfile, settings Settings) (*builder, error) {
	b := &builder{Observed: seen, settings: settings, names: seen.identity(), spec: merge(profile.Spec, seen.Runtime.Spec), fileSystemType: profile.Spec.FileSystemType}
	b.plan = &Plan{ID: b.names.id(), NeedsUID: b.names.label(prefixFuse) == prefixFuse+PlaceholderUID}
	err := invalid(ReasonInvalidRuntime, validateMerged(b.spec, profile.Name))
	if err == nil && seen.builtIn() {
		err = b.prepareBuiltIn()
	}
	return b, err
}

func (p *Plan) remove(object client.Object) {
	if object.GetDeletionTimestamp() == nil {
		p.Delete = append(p.Delete, object)
	}
}
