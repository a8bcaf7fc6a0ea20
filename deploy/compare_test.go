package deploy_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
)

type schema = apiextensionsv1.JSONSchemaProps

// comparison collects the ways in which our CRD would treat an object differently.
type comparison struct {
	version     string
	embedded    []string
	differences []string
}

func (c *comparison) report(path, format string, args ...any) {
	c.differences = append(c.differences, strings.TrimSpace(c.version+" "+path)+": "+fmt.Sprintf(format, args...))
}

func same[T any](c *comparison, path, what string, original, ours T) {
	if !reflect.DeepEqual(original, ours) {
		c.report(path, "%s is %v, want %v", what, ours, original)
	}
}

// compareCRDs lists the differences. Beneath the embedded paths, which hold
// Kubernetes' own types, a newer release may add fields and change limits.
func compareCRDs(original, ours *apiextensionsv1.CustomResourceDefinition, embedded []string) []string {
	c := &comparison{embedded: embedded}
	same(c, "spec", "kind", original.Spec.Names.Kind, ours.Spec.Names.Kind)
	same(c, "spec", "scope", original.Spec.Scope, ours.Spec.Scope)
	for _, name := range slices.Concat(original.Spec.Names.ShortNames, original.Spec.Names.Categories) {
		if !slices.Contains(slices.Concat(ours.Spec.Names.ShortNames, ours.Spec.Names.Categories), name) {
			c.report("spec", "short name or category %s is missing", name)
		}
	}
	originalVersions, ourVersions := served(original), served(ours)
	same(c, "spec", "the list of served versions", slices.Sorted(maps.Keys(originalVersions)), slices.Sorted(maps.Keys(ourVersions)))
	for name, want := range originalVersions {
		got, ok := ourVersions[name]
		if !ok {
			continue
		}
		c.version = name
		same(c, "", "storage", want.Storage, got.Storage)
		same(c, "", "subresources", subresources(want), subresources(got))
		c.compare("", want.Schema.OpenAPIV3Schema, got.Schema.OpenAPIV3Schema, false)
	}
	return c.differences
}

func served(crd *apiextensionsv1.CustomResourceDefinition) map[string]apiextensionsv1.CustomResourceDefinitionVersion {
	versions := map[string]apiextensionsv1.CustomResourceDefinitionVersion{}
	for _, version := range crd.Spec.Versions {
		if version.Served {
			versions[version.Name] = version
		}
	}
	return versions
}

func subresources(version apiextensionsv1.CustomResourceDefinitionVersion) string {
	text, _ := yaml.Marshal(ptr.Deref(version.Subresources, apiextensionsv1.CustomResourceSubresources{}))
	return string(text)
}

func (c *comparison) compare(path string, original, ours *schema, embedded bool) {
	embedded = embedded || slices.Contains(c.embedded, path)
	same(c, path, "type", original.Type, ours.Type)
	same(c, path, "int-or-string", original.XIntOrString, ours.XIntOrString)
	same(c, path, "keeping unknown fields", ptr.Deref(original.XPreserveUnknownFields, false), ptr.Deref(ours.XPreserveUnknownFields, false))
	same(c, path, "default", jsonText(original.Default), jsonText(ours.Default))
	if !embedded {
		c.compareLimits(path, original, ours)
		for _, name := range slices.Sorted(maps.Keys(ours.Properties)) {
			if _, ok := original.Properties[name]; !ok {
				c.report(join(path, name), "the original has no such field, so switching back would lose it")
			}
		}
	}
	for _, name := range ours.Required {
		if !slices.Contains(original.Required, name) {
			c.report(join(path, name), "is required, but not in the original")
		}
	}

	for _, name := range slices.Sorted(maps.Keys(original.Properties)) {
		if got, ok := ours.Properties[name]; ok {
			c.compare(join(path, name), new(original.Properties[name]), &got, embedded)
		} else {
			c.report(join(path, name), "is missing")
		}
	}
	if original.Items != nil && ours.Items != nil {
		c.compare(path+"[]", original.Items.Schema, ours.Items.Schema, embedded)
	}
	switch {
	case original.AdditionalProperties == nil || original.AdditionalProperties.Schema == nil:
	case ours.AdditionalProperties == nil || ours.AdditionalProperties.Schema == nil:
		c.report(path, "is not a map")
	default:
		c.compare(path+"{}", original.AdditionalProperties.Schema, ours.AdditionalProperties.Schema, embedded)
	}
}

// compareLimits reports where ours refuses a value that the original takes.
func (c *comparison) compareLimits(path string, original, ours *schema) {
	same(c, path, "format", original.Format, ours.Format)
	if ours.Pattern != "" {
		same(c, path, "pattern", original.Pattern, ours.Pattern)
	}
	if len(ours.Enum) > 0 {
		same(c, path, "enum", enum(original), enum(ours))
	}
	if listType := ptr.Deref(ours.XListType, "atomic"); listType != "atomic" {
		same(c, path, "list type", ptr.Deref(original.XListType, "atomic"), listType)
	}
	if original.Nullable && !ours.Nullable {
		c.report(path, "is not nullable")
	}
	for limit, stricter := range map[string]bool{
		"minimum":   above(ours.Minimum, original.Minimum),
		"minLength": above(ours.MinLength, original.MinLength),
		"minItems":  above(ours.MinItems, original.MinItems),
		"maximum":   below(ours.Maximum, original.Maximum),
		"maxLength": below(ours.MaxLength, original.MaxLength),
		"maxItems":  below(ours.MaxItems, original.MaxItems),
	} {
		if stricter {
			c.report(path, "%s is stricter than the original's", limit)
		}
	}
}

func above[T int64 | float64](ours, original *T) bool {
	return ours != nil && (original == nil || *ours > *original)
}

func below[T int64 | float64](ours, original *T) bool {
	return ours != nil && (original == nil || *ours < *original)
}

func enum(s *schema) []string {
	var values []string
	for _, value := range s.Enum {
		values = append(values, jsonText(&value))
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func jsonText(value *apiextensionsv1.JSON) string {
	if value == nil {
		return "absent"
	}
	return string(value.Raw)
}

func join(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }

func TestComparisonFindsDifferences(t *testing.T) {
	const original = `{spec: {scope: Namespaced, versions: [{name: v1, served: true, schema: {openAPIV3Schema: {type: object, properties: {
		size: {type: integer, default: 1, maximum: 9}, pod: {type: object, properties: {name: {type: string}}}}}}}]}}`
	for name, tc := range map[string]struct{ old, new, want string }{
		"a missing field":            {"size:", "extent:", "v1 size: is missing"},
		"an extra field":             {"size:", "extra: {type: string}, size:", "v1 extra: the original has no such field"},
		"another type":               {"integer", "number", "v1 size: type is number, want integer"},
		"another default":            {"default: 1", "default: 2", "v1 size: default is 2, want 1"},
		"a tighter limit":            {"maximum: 9", "maximum: 8", "v1 size: maximum is stricter"},
		"a newly required field":     {"{type: object, properties: {\n", "{type: object, required: [size], properties: {\n", "v1 size: is required"},
		"a version no longer served": {"served: true", "served: false", "served versions is [], want [v1]"},
		"another scope":              {"Namespaced", "Cluster", "scope is Cluster"},
		"a loss in an embedded type": {"name: {type", "title: {type", "v1 pod.name: is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var before, after apiextensionsv1.CustomResourceDefinition
			g.Expect(yaml.Unmarshal([]byte(original), &before)).To(Succeed())
			g.Expect(yaml.Unmarshal([]byte(strings.Replace(original, tc.old, tc.new, 1)), &after)).To(Succeed())
			g.Expect(compareCRDs(&before, &before, []string{"pod"})).To(BeEmpty())
			g.Expect(compareCRDs(&before, &after, []string{"pod"})).To(ContainElement(ContainSubstring(tc.want)))
		})
	}
}
