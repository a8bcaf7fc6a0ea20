package service

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/admission"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/render"
)

// Render returns what the Datasets and ThinRuntimes among objects would make, with the
// service's flags at their defaults. What admission refuses, or a controller would
// stall on, is an error; what is only missing from objects or not supported is a warning.
func Render(objects []client.Object) (render.Result, error) {
	var result render.Result
	for _, object := range objects {
		warnings, err := admission.Check(object)
		if err != nil {
			return render.Result{}, err
		}
		var made []client.Object
		var notes []string
		switch object := object.(type) {
		case *fluid.Dataset:
			made, notes, err = renderDataset(objects, object)
		case *fluid.ThinRuntime:
			made, notes, err = renderRuntime(objects, object)
		case *fluid.DataLoad, *fluid.DataProcess, *fluid.DataMigrate, *fluid.DataBackup:
			made, notes, err = renderOperation(objects, object)
		}
		if isFault(err) {
			return render.Result{}, fmt.Errorf("%s %s: %w", admission.Kind(object), object.GetName(), err)
		}
		if err != nil && !slices.Contains(warnings, err.Error()) {
			warnings = append(warnings, "makes nothing from these files: "+err.Error())
		}
		result.Objects = append(result.Objects, made...)
		for _, warning := range append(warnings, notes...) {
			result.Warnings = append(result.Warnings, fmt.Sprintf("%s %s: %s", admission.Kind(object), object.GetName(), warning))
		}
	}
	result.Objects = append(result.Objects, renderScripts(objects, result.Objects)...)
	return result, nil
}

func isFault(err error) bool {
	problem := condition.AsProblem(err)
	return err != nil && (problem == nil || problem.Reason == plan.ReasonInvalidMount || problem.Reason == plan.ReasonInvalidRuntime)
}

// renderDataset makes something only of a reference, and of a Dataset that gets the automatic runtime.
func renderDataset(objects []client.Object, dataset *fluid.Dataset) (made []client.Object, notes []string, err error) {
	if plan.IsReference(dataset) {
		return renderReference(objects, dataset)
	}
	key := client.ObjectKeyFromObject(dataset)
	runtime, other, auto := find[*fluid.ThinRuntime](objects, key), otherEngine(objects, key), plan.AutoRuntime(dataset)
	if runtime == nil && other != "" {
		return nil, nil, plan.WithoutRuntime(dataset, other)
	}
	warnings := plan.DatasetWarnings(dataset, runtime, plan.DefaultSettings())
	switch {
	case runtime != nil:
		return nil, warnings, nil
	case auto == nil:
		return nil, warnings, plan.WithoutRuntime(dataset, "")
	}
	made, notes, err = renderRuntime(objects, auto)
	if problem := condition.AsProblem(err); problem != nil && problem.Reason == plan.ReasonInvalidMount {
		// The warnings say so. It is no error, since another file may have a runtime for it.
		err = nil
	}
	return append([]client.Object{auto}, made...), append(warnings, notes...), err
}

func renderRuntime(objects []client.Object, runtime *fluid.ThinRuntime) (made []client.Object, notes []string, err error) {
	key := client.ObjectKeyFromObject(runtime)
	seen := &plan.Observed{
		Key: key, Runtime: runtime,
		Dataset: find[*fluid.Dataset](objects, key),
		Profile: find[*fluid.ThinRuntimeProfile](objects, types.NamespacedName{Name: plan.ProfileName(runtime)}),
	}
	if seen.Dataset != nil {
		addSource(objects, seen)
		notes = standInSecrets(objects, seen)
	}
	next, err := plan.Runtime(seen, plan.DefaultSettings())
	if err != nil {
		return nil, nil, err
	}
	if next.NeedsUID {
		notes = append(notes, fmt.Sprintf("its name is too long for some labels, which will have the Dataset's UID in place of %s", plan.PlaceholderUID))
	}
	for _, object := range append(next.Volume, next.Objects...) {
		made = append(made, object.Object)
	}
	return made, notes, nil
}

// addSource takes a claim as bound if the files also have the volume that it names.
func addSource(objects []client.Object, seen *plan.Observed) {
	if plan.IsBuiltIn(seen.Runtime) {
		// It needs nothing of a claim but its name.
		seen.SourceClaims = plan.SourceClaimNames(seen.Dataset)
		return
	}
	claim := find[*corev1.PersistentVolumeClaim](objects, types.NamespacedName{Namespace: seen.Key.Namespace, Name: plan.SourceClaimName(seen.Dataset)})
	if claim != nil {
		seen.SourceClaim = claim.DeepCopy()
		seen.SourceClaim.Status.Phase = corev1.ClaimBound
		seen.SourceVolume = find[*corev1.PersistentVolume](objects, types.NamespacedName{Name: claim.Spec.VolumeName})
	}
}

// standInSecrets gives the plan Secrets with no values, so that none can be printed.
func standInSecrets(objects []client.Object, seen *plan.Observed) (notes []string) {
	seen.Secrets = map[types.NamespacedName]*corev1.Secret{}
	for _, key := range seen.NeededSecrets() {
		seen.Secrets[key] = &corev1.Secret{}
	}
	for _, option := range plan.EncryptOptions(seen.Dataset) {
		ref := option.ValueFrom.SecretKeyRef
		key := types.NamespacedName{Namespace: seen.Key.Namespace, Name: ref.Name}
		if seen.Secrets[key].Data == nil {
			seen.Secrets[key].Data = map[string][]byte{}
		}
		seen.Secrets[key].Data[ref.Key] = nil
		note := fmt.Sprintf("Secret %s with the key %q is not in these files, and is assumed to exist", ref.Name, ref.Key)
		if !hasKey(find[*corev1.Secret](objects, key), ref.Key) && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}

func hasKey(secret *corev1.Secret, key string) bool {
	if secret == nil {
		return false
	}
	_, encoded := secret.Data[key]
	_, plain := secret.StringData[key]
	return encoded || plain || key == ""
}

func otherEngine(objects []client.Object, key types.NamespacedName) string {
	for _, object := range objects {
		kind := object.GetObjectKind().GroupVersionKind()
		if kind.Group == fluid.GroupVersion.Group && slices.Contains(plan.OtherEngineKinds, kind.Kind) && object.GetName() == key.Name &&
			(object.GetNamespace() == key.Namespace || object.GetNamespace() == "") {
			return kind.Kind
		}
	}
	return ""
}

// find returns the last object with that name, as applying the files in order would leave it.
func find[T client.Object](objects []client.Object, key types.NamespacedName) (found T) {
	for _, object := range render.OfType[T](objects) {
		if object.GetName() == key.Name && (key.Namespace == "" || object.GetNamespace() == key.Namespace) {
			found = object
		}
	}
	return found
}
