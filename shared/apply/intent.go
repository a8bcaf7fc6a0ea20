package apply

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// HashAnnotation records a hash of what was last applied to an object. An object is
// up to date if the hash is the wanted one and we still own every wanted field, since
// whoever changes or removes a field takes it out of our managedFields entry.
//
// Values are never compared, so defaults and mutating webhooks cause no writes. The
// cache must keep managedFields.
const HashAnnotation = "quintet.dev/applied"

// Hash returns the value of [HashAnnotation] on an object that was last applied as this.
func (o Object) Hash() (string, error) {
	want, err := newIntent(schema.GroupVersionKind{}, o)
	if err != nil {
		return "", err
	}
	return want.hash, nil
}

// intent is a wanted object as JSON values.
type intent struct {
	whole *unstructured.Unstructured
	// managed is whole without its name, its kind and the kept fields.
	managed         map[string]any
	hash            string
	keep, overwrite []string
}

func newIntent(kind schema.GroupVersionKind, object Object) (*intent, error) {
	values, err := content(object.Object)
	if err != nil {
		return nil, err
	}
	delete(values, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(values, "metadata", field)
	}
	// A copy of another applied object carries that one's hash.
	unstructured.RemoveNestedField(values, "metadata", "annotations", HashAnnotation)
	dropNulls(values)

	managed := runtime.DeepCopyJSON(values)
	for _, path := range append([]string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}, object.Keep...) {
		unstructured.RemoveNestedField(managed, strings.Split(path, ".")...)
	}
	encoded, err := json.Marshal(managed)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(encoded)

	want := &intent{
		whole: &unstructured.Unstructured{Object: values}, managed: managed,
		hash: fmt.Sprintf("v1-%x", sum[:8]), keep: object.Keep, overwrite: object.Overwrite,
	}
	want.whole.SetGroupVersionKind(kind)
	if object.Once {
		return want, nil
	}
	return want, unstructured.SetNestedField(values, want.hash, "metadata", "annotations", HashAnnotation)
}

// isMet reports whether a live object, which has lost these fields, needs no write.
func (i *intent) isMet(live client.Object, lost []fieldPath) bool {
	return live.GetAnnotations()[HashAnnotation] == i.hash && len(lost) == 0 && len(i.overwrite) == 0
}

func (i *intent) forCreate() *unstructured.Unstructured {
	object := i.whole.DeepCopy()
	object.SetResourceVersion(absentVersion)
	return object
}

// forUpdate repeats the live values of kept fields, as leaving them out would remove
// them. The apply holds only for that very version of the live object.
func (i *intent) forUpdate(live client.Object, found map[string]any) *unstructured.Unstructured {
	object := i.whole.DeepCopy()
	object.SetUID(live.GetUID())
	object.SetResourceVersion(live.GetResourceVersion())
	for _, kept := range i.keep {
		if slices.Contains(i.overwrite, kept) {
			continue
		}
		path := strings.Split(kept, ".")
		unstructured.RemoveNestedField(object.Object, path...)
		if value, ok, _ := unstructured.NestedFieldNoCopy(found, path...); ok {
			// This fails only if a step is not a map, and every step is one in found.
			_ = unstructured.SetNestedField(object.Object, value, path...)
		}
	}
	dropNulls(object.Object)
	return object
}

// content returns a copy of the object as JSON values.
func content(object client.Object) (map[string]any, error) {
	if raw, ok := object.(*unstructured.Unstructured); ok {
		return raw.DeepCopy().Object, nil
	}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(object)
}

// dropNulls removes what Go types write for fields that are not set.
func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, child := range value {
			if child == nil {
				delete(value, name)
			}
			dropNulls(child)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

// differences names the fields of want that have another value in found.
func differences(path string, want, found any) []string {
	var paths []string
	switch want := want.(type) {
	case map[string]any:
		have, _ := found.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(want)) {
			if name == HashAnnotation || path == "" && (name == "apiVersion" || name == "kind") {
				continue
			}
			paths = append(paths, differences(strings.TrimPrefix(path+"."+name, "."), want[name], have[name])...)
		}
	case []any:
		have, _ := found.([]any)
		if len(have) != len(want) {
			return []string{path}
		}
		for i := range want {
			paths = append(paths, differences(fmt.Sprintf("%s[%d]", path, i), want[i], have[i])...)
		}
	default:
		if !reflect.DeepEqual(want, found) {
			return []string{path}
		}
	}
	return paths
}
