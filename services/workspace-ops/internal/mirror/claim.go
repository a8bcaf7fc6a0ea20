package mirror

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
)

// Claims are the [Rules] for PersistentVolumeClaims.
type Claims struct{ Plain }

// Kind implements [Rules].
func (Claims) Kind() v1alpha1.MirroredKind { return v1alpha1.KindPersistentVolumeClaim }

// New implements [Rules].
func (Claims) New() client.Object { return &corev1.PersistentVolumeClaim{} }

// NewList implements [Rules].
func (Claims) NewList() client.ObjectList { return &corev1.PersistentVolumeClaimList{} }

// Takes takes only what is needed or asked for, since storage costs money and a copy
// is never deleted. Under Once it takes each claim that names an app.
func (Claims) Takes(source client.Object, hop Hop) (bool, *Objection) {
	switch {
	case asked(source) == "true":
		return true, nil
	case hop.To.Sync == v1alpha1.SyncOnce:
		return source.GetLabels()[appNameLabel] != "", nil
	}
	return slices.ContainsFunc(hop.Deployments, func(deployment *appsv1.Deployment) bool {
		return slices.ContainsFunc(deployment.Spec.Template.Spec.Volumes, func(volume corev1.Volume) bool {
			return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == source.GetName()
		})
	}), nil
}

// Clean clears all that leads to the source's volume or its contents.
func (Claims) Clean(planned client.Object, _, _ *Stage) {
	claim := planned.(*corev1.PersistentVolumeClaim)
	claim.Status = corev1.PersistentVolumeClaimStatus{}
	claim.Spec.VolumeName, claim.Spec.Selector, claim.Spec.DataSource, claim.Spec.DataSourceRef = "", nil, nil, nil
	dropAnnotations(claim, "pv.kubernetes.io", "volume.kubernetes.io", "volume.beta.kubernetes.io/storage-provisioner")
}

// Settle lets a claim grow, and never shrink.
func (Claims) Settle(next *Copy, _ client.Object, _ *Stage) *Objection {
	planned := &next.Planned.(*corev1.PersistentVolumeClaim).Spec
	if planned.VolumeName != "" || planned.Selector != nil || planned.DataSource != nil || planned.DataSourceRef != nil {
		return objection("InvalidOverride",
			"a copy is new, empty storage, so an override cannot set volumeName, selector or a data source; create the claim here yourself, annotated %s=true",
			v1alpha1.AdoptAnnotation)
	}
	live, exists := next.Live.(*corev1.PersistentVolumeClaim)
	if !exists {
		return nil
	}
	if field := immutableDifference(planned, &live.Spec); field != "" {
		return objection("Immutable",
			"spec.%s differs from what is planned and cannot change; set it to this claim's by an override, or delete the claim, and so its data, to have it made again", field)
	}
	// Even their order cannot change, and a class cannot be taken away.
	planned.AccessModes = slices.Clone(live.Spec.AccessModes)
	if planned.StorageClassName == nil {
		next.Keep = []string{"spec.storageClassName"}
	}

	want, have := planned.Resources.Requests.Storage(), live.Spec.Resources.Requests.Storage()
	switch order := want.Cmp(*have); {
	case order < 0:
		planned.Resources.Requests = live.Spec.Resources.Requests.DeepCopy()
	case order > 0 && live.Status.Phase != corev1.ClaimBound:
		return objection("NotBound", "it can grow from %s to %s only once it is bound; wait for that, or delete it to have it made again", have, want)
	}
	return nil
}

// Outlives keeps every claim.
func (Claims) Outlives(client.Object) bool { return true }

// immutableDifference names a field that the plan would change in vain, or returns "".
// A claim that has no class yet may still be given one.
func immutableDifference(planned, live *corev1.PersistentVolumeClaimSpec) string {
	switch files := corev1.PersistentVolumeFilesystem; {
	case !sets.New(planned.AccessModes...).Equal(sets.New(live.AccessModes...)):
		return "accessModes"
	case ptr.Deref(planned.VolumeMode, files) != ptr.Deref(live.VolumeMode, files):
		return "volumeMode"
	case planned.StorageClassName != nil && live.StorageClassName != nil && *planned.StorageClassName != *live.StorageClassName:
		return "storageClassName"
	case !equality.Semantic.DeepEqual(planned.Resources.Limits, live.Resources.Limits):
		return "resources.limits"
	}
	return ""
}
