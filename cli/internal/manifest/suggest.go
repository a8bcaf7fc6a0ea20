package manifest

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/cli/internal/spell"
)

// shape returns the fields of an object, or of a list's items, each with its own shape. For a
// map, whose keys are free, it has the one field "*".
type shape func() map[string]shape

func schemaShape(s *structuralschema.Structural) shape {
	return func() map[string]shape {
		switch {
		case s.Items != nil:
			return schemaShape(s.Items)()
		case s.AdditionalProperties != nil && s.AdditionalProperties.Structural != nil:
			return map[string]shape{"*": schemaShape(s.AdditionalProperties.Structural)}
		}
		fields := map[string]shape{}
		for name, property := range s.Properties {
			fields[name] = schemaShape(&property)
			if name == "metadata" && len(property.Properties) == 0 {
				fields[name] = typeShape(reflect.TypeFor[metav1.ObjectMeta]())
			}
		}
		return fields
	}
}

func typeShape(t reflect.Type) shape {
	return func() map[string]shape {
		fields := map[string]shape{}
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice:
			return typeShape(t.Elem())()
		case reflect.Map:
			fields["*"] = typeShape(t.Elem())
		case reflect.Struct:
			for field := range t.Fields() {
				if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" && field.Anonymous {
					maps.Copy(fields, typeShape(field.Type)())
				} else if name != "" && name != "-" {
					fields[name] = typeShape(field.Type)
				}
			}
		}
		return fields
	}
}

var indexes = regexp.MustCompile(`\[\d+\]`)

// cure says what the unknown field at path may have been meant as, if anything.
func (root shape) cure(path string) string {
	steps := strings.Split(indexes.ReplaceAllString(path, ""), ".")
	word, steps := steps[len(steps)-1], steps[:len(steps)-1]
	var outer map[string]shape
	fields := root()
	for _, step := range steps {
		next, ok := fields[step]
		if !ok {
			if next, ok = fields["*"]; !ok {
				return ""
			}
		}
		outer, fields = fields, next()
	}
	names := slices.Sorted(maps.Keys(fields))
	if _, ok := outer[word]; ok {
		return "it belongs beside " + steps[len(steps)-1] + ", so indent it less"
	}
	if name := spell.Nearest(word, names); name != "" {
		return "did you mean " + name + "?"
	}
	for _, name := range names {
		if _, ok := fields[name]()[word]; ok && name != "status" {
			return "did you mean " + name + "." + word + "?"
		}
	}
	return ""
}
