package workload

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// encoder puts back into a typed object's JSON what decoding it lost.
type encoder struct {
	// nullTimestamps gives every metadata the "creationTimestamp": null of older libraries.
	nullTimestamps bool
	// drop lists unknown fields to leave out.
	drop       []string
	sawUnknown bool
}

// graft copies from raw into typed, which is the JSON of a value of type t, the keys that t lacks.
func (e *encoder) graft(typed, raw any, t reflect.Type, path string) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return
	}
	switch typed := typed.(type) {
	case []any:
		rawItems, _ := raw.([]any)
		for i, item := range typed {
			var rawItem any
			if i < len(rawItems) {
				rawItem = rawItems[i]
			}
			e.graft(item, rawItem, t.Elem(), fmt.Sprintf("%s[%d]", path, i))
		}
	case map[string]any:
		if t.Kind() == reflect.Struct {
			rawFields, _ := raw.(map[string]any)
			e.graftStruct(typed, rawFields, t, path)
		}
	}
}

func (e *encoder) graftStruct(typed, raw map[string]any, t reflect.Type, path string) {
	if path != "" {
		path += "."
	}
	known := jsonFields(t)
	for name, value := range typed {
		e.graft(value, raw[name], known[name], path+name)
	}
	for name, value := range raw {
		if known[name] == nil && !slices.Contains(e.drop, path+name) {
			typed[name] = runtime.DeepCopyJSONValue(value)
			e.sawUnknown = true
		}
	}
	if e.nullTimestamps && t == reflect.TypeFor[metav1.ObjectMeta]() && typed["creationTimestamp"] == nil {
		typed["creationTimestamp"] = nil
	}
}

// fieldsByType saves reading struct tags again for each of a thousand pools.
var fieldsByType sync.Map

func jsonFields(t reflect.Type) map[string]reflect.Type {
	if cached, ok := fieldsByType.Load(t); ok {
		return cached.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for f := range t.Fields() {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			fields[name] = f.Type
		} else if f.Anonymous {
			maps.Copy(fields, jsonFields(f.Type))
		}
	}
	fieldsByType.Store(t, fields)
	return fields
}
