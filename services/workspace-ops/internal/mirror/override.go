package mirror

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	strictjson "sigs.k8s.io/json"

	"quintet.dev/api/workspace/v1alpha1"
)

// ValidateOverrides finds what is wrong with overrides whatever they are applied to.
func ValidateOverrides(overrides []v1alpha1.Override) field.ErrorList {
	var errs field.ErrorList
	for i, override := range overrides {
		err := checkReach(override.Patch.Raw)
		for _, rules := range All() {
			if err == nil && rules.Kind() == override.Kind {
				_, err = patch(rules, rules.New(), override.Patch.Raw)
			}
		}
		if err != nil {
			errs = append(errs, field.Forbidden(field.NewPath("spec", "overrides").Index(i).Child("patch"), err.Error()))
		}
	}
	return errs
}

// applyOverrides returns a changed copy of object. One bad override stops them all:
// half of an environment's differences may be worse than yesterday's whole.
func applyOverrides(rules Rules, object client.Object, overrides []v1alpha1.Override) (client.Object, *Objection) {
	planned := clone(object)
	for i, override := range overrides {
		if override.Kind != rules.Kind() || override.Name != object.GetName() {
			continue
		}
		err := checkReach(override.Patch.Raw)
		if err == nil {
			planned, err = patch(rules, planned, override.Patch.Raw)
		}
		if err != nil {
			return nil, objection("InvalidOverride", "spec.overrides[%d].patch: %v", i, err)
		}
	}
	return planned, nil
}

// checkReach refuses a patch that could change which object it is, or whose.
func checkReach(raw []byte) error {
	var top, metadata map[string]json.RawMessage
	if json.Unmarshal(raw, &top) != nil || top == nil {
		return errors.New("must be an object, such as {spec: {replicas: 3}}")
	}
	for _, key := range []string{"apiVersion", "kind", "status", "$patch", "$retainKeys"} {
		if _, ok := top[key]; ok {
			return fmt.Errorf("an override cannot set %s; remove it", key)
		}
	}
	if raw, ok := top["metadata"]; ok && (json.Unmarshal(raw, &metadata) != nil || metadata == nil) {
		return errors.New("metadata must be an object with labels or annotations")
	}
	for _, section := range slices.Sorted(maps.Keys(metadata)) {
		var entries map[string]*string
		if section != "labels" && section != "annotations" {
			return fmt.Errorf("an override cannot set metadata.%s; remove it", section)
		}
		if json.Unmarshal(metadata[section], &entries) != nil {
			return fmt.Errorf("metadata.%s must map keys to strings; quote its values", section)
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if under(key, ourDomain) {
				return fmt.Errorf("an override cannot set %s, which is one of our marks; remove it", key)
			}
		}
	}
	return nil
}

func patch(rules Rules, object client.Object, raw []byte) (patched client.Object, err error) {
	// The merge compares keys without checking their types, and panics on a list
	// item whose name is itself a list or a map.
	defer func() {
		if recover() != nil {
			patched, err = nil, errors.New("cannot be merged; give each list item a plain name")
		}
	}()
	before, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	after, err := strategicpatch.StrategicMergePatch(before, raw, rules.New())
	if err != nil {
		return nil, fmt.Errorf("cannot be merged into a %s: %w", rules.Kind(), err)
	}
	patched = rules.New()
	unknown, err := strictjson.UnmarshalStrict(after, patched, strictjson.DisallowUnknownFields)
	if err == nil && len(unknown) > 0 {
		err = unknown[0]
	}
	if err != nil {
		return nil, fmt.Errorf("does not fit a %s: %w", rules.Kind(), err)
	}
	return patched, nil
}

// ExposesValues reports whether an override holds values for a Secret.
func ExposesValues(override v1alpha1.Override) bool {
	var content struct{ Data, StringData map[string]json.RawMessage }
	return override.Kind == v1alpha1.KindSecret && json.Unmarshal(override.Patch.Raw, &content) == nil && len(content.Data)+len(content.StringData) > 0
}

// Restarts names the Deployments whose pod template a change of overrides touches.
func Restarts(before, after []v1alpha1.Override) []string {
	old, now := templatePatches(before), templatePatches(after)
	names := sets.KeySet(old).Union(sets.KeySet(now))
	return slices.DeleteFunc(sets.List(names), func(name string) bool { return old[name] == now[name] })
}

func templatePatches(overrides []v1alpha1.Override) map[string]string {
	patches := map[string]string{}
	for _, override := range overrides {
		var content struct {
			Spec struct {
				Template json.RawMessage `json:"template"`
			} `json:"spec"`
		}
		if override.Kind == v1alpha1.KindDeployment && json.Unmarshal(override.Patch.Raw, &content) == nil {
			patches[override.Name] += string(content.Spec.Template)
		}
	}
	return patches
}
