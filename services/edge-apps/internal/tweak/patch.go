package tweak

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
)

// patch is one JSON Patch operation for one pool.
type patch struct {
	operation v1beta1.PatchOperation
	path      string
	value     json.RawMessage
	overrider string
	field     *field.Path
}

func forPool(patches []v1beta1.Patch, overrider string, parent *field.Path, placeholder, pool string) []patch {
	var resolved []patch
	for i, p := range patches {
		value := []byte("null")
		if p.Value != nil && len(p.Value.Raw) > 0 {
			quoted := workload.Marshal(pool)
			value = bytes.ReplaceAll(p.Value.Raw, []byte(placeholder), quoted[1:len(quoted)-1])
		}
		resolved = append(resolved, patch{p.Operation, p.Path, value, overrider, parent.Child("patches").Index(i)})
	}
	return resolved
}

// CheckPatch returns why a patch can apply to no workload, or nil.
func CheckPatch(p v1beta1.Patch) error {
	root, _, _ := strings.Cut(strings.TrimPrefix(p.Path, "/"), "/")
	switch {
	case p.Operation != v1beta1.PatchAdd && p.Operation != v1beta1.PatchRemove && p.Operation != v1beta1.PatchReplace:
		return errors.New("the operation must be add, remove or replace")
	case !strings.HasPrefix(p.Path, "/") || root != "metadata" && root != "spec":
		return errors.New("start the path with /metadata or /spec")
	case p.Operation != v1beta1.PatchAdd && strings.HasSuffix(p.Path, "/-"):
		return errors.New(`only add can use "-"; the last item of a list is -1`)
	}
	return checkPath(p.Path)
}

func (p patch) fail(problem error) error {
	return &Error{Overrider: p.overrider, Field: p.field, Problem: fmt.Sprintf("%s %s: %v", p.operation, p.path, problem)}
}

// apply uses version 4 of the library because it is lenient in the ways that OpenYurt's
// is: replace adds a missing key, and a negative index counts from the end.
func (p patch) apply(document []byte) ([]byte, error) {
	if err := CheckPatch(v1beta1.Patch{Operation: p.operation, Path: p.path}); err != nil {
		return nil, err
	}
	operation := jsonpatch.Operation{
		"op":   new(json.RawMessage(workload.Marshal(p.operation))),
		"path": new(json.RawMessage(workload.Marshal(p.path))),
	}
	// The library would panic on a path that leads through a literal null.
	if !bytes.Equal(bytes.TrimSpace(p.value), []byte("null")) {
		operation["value"] = &p.value
	}
	patched, err := jsonpatch.Patch{operation}.Apply(document)
	switch {
	case errors.Is(err, jsonpatch.ErrInvalidIndex):
		return nil, errors.New("the list has no such index; correct it, or leave this pool out")
	case errors.Is(err, jsonpatch.ErrMissing) && p.operation == v1beta1.PatchRemove:
		return nil, errors.New("the workload has nothing there; correct the path, or leave this pool out")
	case errors.Is(err, jsonpatch.ErrMissing):
		return nil, errors.New("the workload lacks its parent, or that list item; add it first, or leave this pool out")
	}
	return patched, err
}

// applyPatches judges only the last result, so a patch may rely on a later one.
func applyPatches(w workload.Template, patches []patch) (workload.Template, error) {
	document := documentOf(w)
	results := make([][]byte, len(patches))
	for i, p := range patches {
		var err error
		if document, err = p.apply(document); err != nil {
			return w, p.fail(err)
		}
		results[i] = document
	}
	patched, problem := accept(w, document)
	if problem == nil {
		return patched, nil
	}
	// The one to blame is the patch since which the workload has had this problem.
	culprit := len(patches) - 1
	for ; culprit > 0; culprit-- {
		if _, err := accept(w, results[culprit-1]); err == nil || err.Error() != problem.Error() {
			break
		}
	}
	return w, patches[culprit].fail(problem)
}

// documentOf spells the workload as OpenYurt did, since a path depends on which keys exist.
func documentOf(w workload.Template) []byte { return workload.Marshal(w.LegacyContent()) }

// decode reads into a fresh object: one that held the old values would keep what a patch removed.
func decode(kind *workload.Kind, document []byte) (workload.Template, error) {
	var source v1beta1.WorkloadTemplate
	if err := json.Unmarshal(fmt.Appendf(nil, "{%q:%s}", kind.Field, document), &source); err != nil {
		return workload.Template{}, err
	}
	w, err := workload.Parse(source, nil)
	if err != nil {
		return w, fmt.Errorf("the result is no %s (%s); correct the value", kind.Name, err.Detail)
	}
	return w, nil
}

func (p patch) needsTolerations() bool {
	const list = "/spec/template/spec/tolerations"
	return strings.HasPrefix(p.path, list+"/") || p.path == list && p.operation == v1beta1.PatchRemove
}

// withoutTolerations takes out the last copy of each. It edits the JSON, so that the
// others keep any fields that our types lack.
func withoutTolerations(w workload.Template, unwanted []corev1.Toleration) (workload.Template, error) {
	if len(unwanted) == 0 || len(w.Pod().Spec.Tolerations) == 0 {
		return w, nil
	}
	path := []string{"spec", "template", "spec", "tolerations"}
	content, typed := w.Content(), slices.Clone(w.Pod().Spec.Tolerations)
	items, _, err := unstructured.NestedSlice(content, path...)
	if err != nil {
		return w, err
	}
	for _, toleration := range unwanted {
		for i := len(typed) - 1; i >= 0; i-- {
			if typed[i] == toleration {
				typed, items = slices.Delete(typed, i, i+1), slices.Delete(items, i, i+1)
				break
			}
		}
	}
	if err := unstructured.SetNestedSlice(content, items, path...); err != nil {
		return w, err
	}
	return decode(w.Kind(), workload.Marshal(content))
}
