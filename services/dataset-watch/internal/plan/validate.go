package plan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/condition"
)

const schemeReference = "dataset://"

var (
	specPath        = field.NewPath("spec")
	annotationsPath = field.NewPath("metadata", "annotations")
)

// invalid returns the first of errs as a problem for a person, or nil.
func invalid(reason string, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	// Some checks range over maps, and a message that varies would be written again and again.
	first := slices.MinFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return condition.Invalid(reason, "%v", first)
}

// ValidateDataset returns what is wrong with a Dataset, whatever its runtime.
func ValidateDataset(dataset *fluid.Dataset) field.ErrorList {
	errs := validateName(dataset.Name)
	if _, err := capacity(dataset); err != nil {
		errs = append(errs, err)
	}
	known := []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadWriteOncePod}
	for i, mode := range dataset.Spec.AccessModes {
		if !slices.Contains(known, mode) {
			errs = append(errs, field.NotSupported(specPath.Child("accessModes").Index(i), mode, known))
		}
	}
	errs = append(errs, validateEncrypted(specPath.Child("sharedEncryptOptions"), dataset.Spec.SharedEncryptOptions)...)

	names, paths := map[string]bool{}, map[string]bool{}
	for i, mount := range dataset.Spec.Mounts {
		at := specPath.Child("mounts").Index(i)
		place := path.Join("/", cmp.Or(mount.Path, mount.Name))
		switch {
		case mount.Name != "" && names[mount.Name]:
			errs = append(errs, field.Invalid(at.Child("name"), mount.Name, "an earlier mount has this name; give each its own"))
		case paths[place]:
			errs = append(errs, field.Invalid(at.Child("path"), place, "an earlier mount appears at this path; give each its own path or name"))
		}
		names[mount.Name], paths[place] = true, true
		errs = append(errs, validateEncrypted(at.Child("encryptOptions"), mount.EncryptOptions)...)

		if strings.HasPrefix(mount.MountPoint, schemeReference) {
			errs = append(errs, validateReference(at.Child("mountPoint"), dataset, mount.MountPoint)...)
		}
	}
	return errs
}

func validateName(name string) field.ErrorList {
	if len(validation.IsDNS1035Label(name)) == 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(field.NewPath("metadata", "name"), name,
		"use at most 63 lower-case letters, digits and hyphens, starting with a letter")}
}

// validateEncrypted matters because the Secret's name and key become a path in the FUSE pod.
func validateEncrypted(at *field.Path, options []fluid.EncryptOption) field.ErrorList {
	var errs field.ErrorList
	for i, option := range options {
		ref, at := option.ValueFrom.SecretKeyRef, at.Index(i).Child("valueFrom", "secretKeyRef")
		if len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
			errs = append(errs, field.Invalid(at.Child("name"), ref.Name, "give the name of a Secret in the Dataset's namespace"))
		}
		if ref.Key != "" && len(validation.IsConfigMapKey(ref.Key)) > 0 {
			errs = append(errs, field.Invalid(at.Child("key"), ref.Key, "give a key of that Secret"))
		}
	}
	return errs
}

// ValidateRuntime returns what is wrong with a ThinRuntime, whatever its profile.
func ValidateRuntime(runtime *fluid.ThinRuntime) field.ErrorList {
	errs := append(validateName(runtime.Name), validatePods(runtime.Spec.Fuse, runtime.Spec.Worker)...)
	errs = append(errs, apivalidation.ValidateNonnegativeField(int64(runtime.Spec.Replicas), specPath.Child("replicas"))...)
	if _, err := metadataList(runtime); err != nil {
		errs = append(errs, err)
	}
	if _, err := hostPID(runtime); err != nil {
		errs = append(errs, err)
	}
	if levels := runtime.Spec.TieredStore.Levels; len(levels) > 0 && levels[0].Path != "" && !path.IsAbs(levels[0].Path) {
		errs = append(errs, field.Invalid(specPath.Child("tieredstore", "levels").Index(0).Child("path"), levels[0].Path, "give an absolute path"))
	}
	if IsBuiltIn(runtime) {
		errs = append(errs, validateBuiltIn(runtime.Spec)...)
	}
	return errs
}

// ValidateProfile returns what is wrong with a ThinRuntimeProfile, whatever its runtimes.
func ValidateProfile(profile *fluid.ThinRuntimeProfile) field.ErrorList {
	return validatePods(profile.Spec.Fuse, profile.Spec.Worker)
}

func validatePods(fuse fluid.ThinFuseSpec, worker fluid.ThinWorkerSpec) field.ErrorList {
	at := specPath.Child("fuse")
	errs := slices.Concat(
		metav1validation.ValidateLabels(fuse.PodMetadata.Labels, at.Child("podMetadata", "labels")),
		apivalidation.ValidateAnnotations(fuse.PodMetadata.Annotations, at.Child("podMetadata", "annotations")),
		metav1validation.ValidateLabels(fuse.NodeSelector, at.Child("nodeSelector")),
		metav1validation.ValidateLabels(worker.NodeSelector, specPath.Child("worker", "nodeSelector")),
	)
	if fuse.Lifecycle != nil && fuse.Lifecycle.PostStart != nil {
		errs = append(errs, field.Forbidden(at.Child("lifecycle", "postStart"), "this hook is reserved for the wait for the mount; move its work into the image's command"))
	}
	return errs
}

func validateMerged(spec fluid.ThinRuntimeSpec, profile string) field.ErrorList {
	errs := validatePods(spec.Fuse, spec.Worker)
	for _, err := range errs {
		// The runtime's own fields have passed already.
		err.Field = fmt.Sprintf("ThinRuntimeProfile %s: %s", profile, err.Field)
	}
	cure := "in the runtime or in ThinRuntimeProfile " + profile
	check := func(at *field.Path, component fluid.ThinComponentSpec) {
		if component.Image == "" {
			errs = append(errs, field.Required(at.Child("image"), "set it "+cure))
		}
		for _, mount := range component.VolumeMounts {
			if !slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
				errs = append(errs, field.Invalid(at.Child("volumeMounts"), mount.Name, "no volume has this name; add it to spec.volumes "+cure))
			}
		}
	}
	check(specPath.Child("fuse"), spec.Fuse.ThinComponentSpec)
	if spec.Worker.Enabled {
		check(specPath.Child("worker"), spec.Worker.ThinComponentSpec)
	}
	return errs
}
