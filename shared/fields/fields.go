// Package fields finds which of a list of fields an object sets, so that a field
// with no effect can be named in a warning.
package fields

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

// InUse returns the fields that object, a pointer to a struct, sets among patterns.
//
// A pattern is a path of JSON names, in which "[]" stands for every item of a list:
// "spec.proxies[].port" may give "spec.proxies[1].port". A field is set unless it is
// absent, false, zero, an empty string or list, or a map that holds nothing that is
// set. For a field with a default, end the pattern with "=" and that default: the
// field is then set if it has any other value.
func InUse(object any, patterns ...string) []string {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		// API types always convert, so this is a fault in the caller's code.
		panic(fmt.Sprintf("fields.InUse: %v", err))
	}
	var found []string
	for _, pattern := range patterns {
		path, fallback, hasDefault := strings.Cut(pattern, "=")
		visit(content, "", strings.Split(path, "."), func(path string, value any) {
			if hasDefault && value != nil && value != "" && fmt.Sprint(value) != fallback || !hasDefault && isSet(value) {
				found = append(found, path)
			}
		})
	}
	return found
}

// Warnings returns a warning for each field that [InUse] finds.
func Warnings(object any, patterns ...string) []string {
	var warnings []string
	for _, path := range InUse(object, patterns...) {
		warnings = append(warnings, path+" is not supported yet and has no effect")
	}
	return warnings
}

func visit(value any, path string, steps []string, found func(path string, value any)) {
	if len(steps) == 0 {
		found(strings.TrimPrefix(path, "."), value)
		return
	}
	parent, _ := value.(map[string]any)
	name, each := strings.CutSuffix(steps[0], "[]")
	if !each {
		visit(parent[name], path+"."+name, steps[1:], found)
		return
	}
	items, _ := parent[name].([]any)
	for i, item := range items {
		visit(item, fmt.Sprintf("%s.%s[%d]", path, name, i), steps[1:], found)
	}
}

func isSet(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), isSet)
	case []any:
		return len(value) > 0
	}
	return !slices.Contains([]any{nil, false, "", int64(0), uint64(0), float64(0)}, value)
}
