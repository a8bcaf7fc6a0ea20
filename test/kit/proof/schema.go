package proof

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

type jsonSchema = apiextensionsv1.JSONSchemaProps

func readSchema(file, version string) (*jsonSchema, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(content, &crd); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	for _, served := range crd.Spec.Versions {
		if served.Name == version {
			return served.Schema.OpenAPIV3Schema, nil
		}
	}
	return nil, fmt.Errorf("%s has no version %s", file, version)
}

// The steps of a schemaPath that are not names.
const (
	listItem = "[]"
	mapValue = "{}"
)

type schemaPath []string

func (p schemaPath) String() string {
	return strings.NewReplacer("."+listItem, listItem, "."+mapValue, mapValue).Replace(strings.Join(p, "."))
}

// children returns what is directly beneath a node, by step.
func children(s *jsonSchema) map[string]jsonSchema {
	switch {
	case s.Items != nil:
		return map[string]jsonSchema{listItem: *s.Items.Schema}
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		return map[string]jsonSchema{mapValue: *s.AdditionalProperties.Schema}
	}
	return s.Properties
}

// put returns content, whose schema is s, with value at the path. It makes the parents that
// are missing, and uses a list's first item. A nil value sets nothing but those parents.
func (p schemaPath) put(s *jsonSchema, content, value any) any {
	if len(p) == 0 {
		if value == nil {
			return content
		}
		return runtime.DeepCopyJSONValue(value)
	}
	if content == nil {
		content = least(s)
	}
	child := children(s)[p[0]]
	if items, ok := content.([]any); ok {
		if len(items) == 0 {
			items = []any{nil}
		}
		items[0] = p[1:].put(&child, items[0], value)
		return items
	}
	fields, name := content.(map[string]any), p[0]
	if name == mapValue {
		name = append(slices.Sorted(maps.Keys(fields)), "example")[0]
	}
	if next := p[1:].put(&child, fields[name], value); next != nil {
		fields[name] = next
	}
	return fields
}

// least returns the smallest value that a schema takes.
func least(s *jsonSchema) any {
	switch {
	case s.Default != nil:
		return parseJSON(s.Default.Raw)
	case s.Type == "array":
		return []any{}
	case s.Type != "object":
		return scalars(s)[0]
	}
	fields := map[string]any{}
	for _, name := range s.Required {
		fields[name] = least(new(s.Properties[name]))
	}
	return fields
}

func scalars(s *jsonSchema) []any {
	var values []any
	for _, value := range s.Enum {
		values = append(values, parseJSON(value.Raw))
	}
	switch {
	case len(values) > 0:
		return values
	case s.Type == "boolean":
		return []any{false, true}
	case s.XIntOrString:
		return []any{int64(2), "7"}
	case s.Type == "integer" || s.Type == "number":
		from := int64(0)
		if s.Minimum != nil {
			from = int64(*s.Minimum)
		}
		return []any{from + 1, from + 2, from + 4000}
	case s.Format == "date-time":
		return []any{"2030-01-01T00:00:00Z"}
	case s.Type == "string":
		return []any{"example", "other", "90s"}
	}
	return []any{map[string]any{"example": "value"}}
}

// variants returns values of a schema, each of which sets one scalar beneath it.
func variants(s *jsonSchema) []any {
	beneath := children(s)
	if len(beneath) == 0 {
		return scalars(s)
	}
	var values []any
	for _, step := range slices.Sorted(maps.Keys(beneath)) {
		for _, value := range variants(new(beneath[step])) {
			values = append(values, schemaPath{step}.put(s, nil, value))
		}
	}
	return values
}

func applyDefaults(s *jsonSchema, content any) {
	for step, child := range children(s) {
		switch content := content.(type) {
		case []any:
			for _, item := range content {
				applyDefaults(&child, item)
			}
		case map[string]any:
			if content[step] == nil && child.Default != nil && step != mapValue {
				content[step] = parseJSON(child.Default.Raw)
			}
			for name, value := range content {
				if name == step || step == mapValue {
					applyDefaults(&child, value)
				}
			}
		}
	}
}

// parseJSON is for a schema's own values, which have been parsed before.
func parseJSON(raw []byte) (value any) {
	_ = utiljson.Unmarshal(raw, &value)
	return value
}

// leaf is what counts as one field.
type leaf struct {
	path   schemaPath
	schema *jsonSchema
}

func (l leaf) candidates(given []string) ([]any, error) {
	var values []any
	for _, text := range given {
		var raw json.RawMessage
		if err := yaml.Unmarshal([]byte(text), &raw); err != nil {
			return nil, fmt.Errorf("a value for %s: %w", l.path, err)
		}
		values = append(values, parseJSON(raw))
	}
	return append(values, variants(l.schema)...), nil
}

// leaves returns the fields that users write. The Go type tells which are Kubernetes' own.
func leaves(root *jsonSchema, goType reflect.Type) []leaf {
	var all []leaf
	var visit func(schemaPath, *jsonSchema, reflect.Type)
	visit = func(path schemaPath, s *jsonSchema, t reflect.Type) {
		inner := t
		for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice || inner.Kind() == reflect.Map {
			inner = inner.Elem()
		}
		if inner.Kind() != reflect.Struct || strings.HasPrefix(inner.PkgPath(), "k8s.io/") || len(children(s)) == 0 {
			all = append(all, leaf{path, s})
			return
		}
		for _, step := range slices.Sorted(maps.Keys(children(s))) {
			next := inner
			if step != listItem && step != mapValue {
				next = fieldType(inner, step)
			}
			if len(path) > 0 || !slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, step) {
				visit(append(slices.Clip(path), step), new(children(s)[step]), next)
			}
		}
	}
	visit(nil, root, goType)
	return all
}

// fieldType returns the type of a struct's field by its JSON name. One that the struct lacks
// is taken for a scalar; it can have no effect.
func fieldType(t reflect.Type, name string) reflect.Type {
	for _, field := range reflect.VisibleFields(t) {
		if tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); tag == name {
			return field.Type
		}
	}
	return reflect.TypeFor[string]()
}
