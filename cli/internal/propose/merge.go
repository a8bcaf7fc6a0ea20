package propose

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	builtin "k8s.io/client-go/kubernetes/scheme"
)

const lastApplied = corev1.LastAppliedConfigAnnotation

var secretKind = schema.GroupKind{Kind: "Secret"}

// cleaned returns a manifest without what the API server adds to one that is fetched from it,
// and a Secret without its values.
func cleaned(manifest *unstructured.Unstructured) *unstructured.Unstructured {
	object := manifest.DeepCopy()
	delete(object.Object, "status")
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "managedFields", "selfLink",
	} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", lastApplied)
	if object.GroupVersionKind().GroupKind() == secretKind {
		maps.DeleteFunc(object.Object, func(field string, _ any) bool { return field != "apiVersion" && field != "kind" && field != "metadata" })
	}
	return object
}

// recorded returns a manifest with the copy of itself that kubectl apply keeps in an annotation.
func recorded(manifest *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	object := manifest.DeepCopy()
	annotations, _, err := unstructured.NestedNullCoercingStringMap(object.Object, "metadata", "annotations")
	if err != nil {
		// The library's error quotes the value, which may be a Secret's data, indented too far.
		return nil, errors.New("metadata.annotations must map names to strings; put numbers and booleans in quotes")
	}
	if annotations == nil {
		annotations = map[string]string{}
	}
	object.SetAnnotations(annotations)
	record, err := object.MarshalJSON()
	annotations[lastApplied] = string(record)
	object.SetAnnotations(annotations)
	return object, err
}

// appliedByClient reports whether a stored object, which may be nil, has fields that are still
// owned by a client-side kubectl apply.
func appliedByClient(stored *unstructured.Unstructured) bool {
	return stored != nil && slices.ContainsFunc(stored.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		fields, err := json.Marshal(entry.FieldsV1)
		return err == nil && entry.Operation == metav1.ManagedFieldsOperationUpdate && bytes.Contains(fields, []byte(`"f:`+lastApplied+`"`))
	})
}

// patch is what kubectl apply sends for an object that exists.
type patch struct {
	kind types.PatchType
	data []byte
	// lists says how a built-in kind's lists are merged.
	lists strategicpatch.LookupPatchMeta
}

// threeWay returns the patch that sets what the manifest has, and removes what only the last
// applied manifest had.
func threeWay(stored, manifest *unstructured.Unstructured) (p patch, err error) {
	wanted, err := recorded(manifest)
	if err != nil {
		return p, err
	}
	modified, err := wanted.MarshalJSON()
	if err != nil {
		return p, err
	}
	current, err := stored.MarshalJSON()
	if err != nil {
		return p, err
	}
	original := []byte(stored.GetAnnotations()[lastApplied])
	if !builtin.Scheme.Recognizes(manifest.GroupVersionKind()) {
		p.kind = types.MergePatchType
		p.data, err = jsonmergepatch.CreateThreeWayJSONMergePatch(original, modified, current)
		return p, err
	}
	example, err := builtin.Scheme.New(manifest.GroupVersionKind())
	if err != nil {
		return p, err
	}
	p.kind = types.StrategicMergePatchType
	if p.lists, err = strategicpatch.NewPatchMetaFromStruct(example); err != nil {
		return p, err
	}
	p.data, err = strategicpatch.CreateThreeWayMergePatch(original, modified, current, p.lists, true)
	return p, err
}

func (p patch) empty() bool { return string(p.data) == "{}" }

// merged returns what applying a manifest makes of a stored object, or of nil, before any
// default or admission.
func merged(stored, manifest *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if stored == nil {
		return recorded(manifest)
	}
	p, err := threeWay(stored, manifest)
	if err != nil {
		return nil, err
	}
	encoded, err := stored.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if p.lists != nil {
		encoded, err = strategicpatch.StrategicMergePatchUsingLookupPatchMeta(encoded, p.data, p.lists)
	} else {
		encoded, err = jsonpatch.MergePatch(encoded, p.data)
	}
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	return object, object.UnmarshalJSON(encoded)
}

// sameSpec reports whether two objects agree in all that their generation counts.
func sameSpec(a, b *unstructured.Unstructured) bool {
	spec := func(object *unstructured.Unstructured) map[string]any {
		fields := maps.Clone(object.Object)
		delete(fields, "metadata")
		delete(fields, "status")
		return fields
	}
	return equality.Semantic.DeepEqual(spec(a), spec(b))
}
