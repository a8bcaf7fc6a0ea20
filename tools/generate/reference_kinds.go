package main

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-tools/pkg/crd"
	"sigs.k8s.io/controller-tools/pkg/loader"
)

// kindsPage describes a service's kinds from the schemas that its CRDs are made of. Those still
// refer to each other by name, so a type that is used forty times is described once.
type kindsPage struct {
	page
	parser *crd.Parser
	// versioned is set if a type's name alone does not tell it from that of another version.
	versioned bool
	// types are those that get a section, in the order in which they were met.
	types []crd.TypeIdent
}

func writeKinds(s *service, parser *crd.Parser, roots []*loader.Package) error {
	p := &kindsPage{parser: parser, versioned: slices.ContainsFunc(s.crds, func(definition *apiextensionsv1.CustomResourceDefinition) bool {
		return len(definition.Spec.Versions) > 1
	})}
	p.paragraph("# %s: kinds and fields", s.name)
	p.paragraph("[The manual](../%s.md) says how to use them. A type with a package before its name, such as `core/v1.PodSpec`, is Kubernetes' or another project's.", s.name)

	var rows [][]string
	for _, definition := range slices.SortedFunc(slices.Values(s.crds), func(a, b *apiextensionsv1.CustomResourceDefinition) int { return cmp.Compare(a.Name, b.Name) }) {
		spec := definition.Spec
		for _, version := range spec.Versions {
			for _, root := range roots {
				if ident := (crd.TypeIdent{Package: root, Name: spec.Names.Kind}); version.Served && parser.GroupVersions[root].Version == version.Name && parser.Types[ident] != nil {
					names := strings.Join(append([]string{spec.Names.Plural}, spec.Names.ShortNames...), ", ")
					rows = append(rows, []string{p.link(ident), "`" + spec.Group + "/" + version.Name + "`", string(spec.Scope), names})
				}
			}
		}
	}
	p.table([]string{"Kind", "API version", "Scope", "Names for kubectl"}, rows)

	// A section adds the types of its fields.
	for i := 0; i < len(p.types); i++ {
		ident := p.types[i]
		schema := parser.Schemata[ident]
		p.paragraph("## %s", p.title(ident))
		if schema.Description != "" {
			p.paragraph("%s", prose(schema.Description))
		}
		p.table([]string{"Field", "Type", "Default", "Description"}, p.fields(ident.Package, schema))
	}
	return p.write(s.name + ".md")
}

func (p *kindsPage) title(ident crd.TypeIdent) string {
	if p.versioned {
		return ident.Name + " " + path.Base(ident.Package.PkgPath)
	}
	return ident.Name
}

func (p *kindsPage) link(ident crd.TypeIdent) string {
	if !slices.Contains(p.types, ident) {
		p.types = append(p.types, ident)
	}
	return fmt.Sprintf("[%s](#%s)", ident.Name, strings.ToLower(strings.ReplaceAll(p.title(ident), " ", "-")))
}

// referent returns the type that a schema in a package refers to, if it does.
func referent(from *loader.Package, schema apiextensionsv1.JSONSchemaProps) (crd.TypeIdent, bool) {
	if schema.Ref == nil {
		return crd.TypeIdent{}, false
	}
	name, pkg, err := crd.RefParts(*schema.Ref)
	if pkg != "" {
		from = from.Imports()[pkg]
	}
	return crd.TypeIdent{Package: from, Name: name}, err == nil && from != nil
}

func ours(ident crd.TypeIdent) bool { return strings.HasPrefix(ident.Package.PkgPath, "quintet.dev/") }

func (p *kindsPage) fields(pkg *loader.Package, schema apiextensionsv1.JSONSchemaProps) [][]string {
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		field := schema.Properties[name]
		ident, named := referent(pkg, field)
		if named && ident.Name == "ObjectMeta" && field.Description == "" {
			field.Description = "The usual metadata."
		} else if named && ours(ident) {
			// As in the CRD, what a field does not say comes from its type.
			field.Description = cmp.Or(field.Description, p.parser.Schemata[ident].Description)
			field.Default = cmp.Or(field.Default, p.parser.Schemata[ident].Default)
		}
		kind, initial := p.typeOf(pkg, field), ""
		if slices.Contains(schema.Required, name) {
			kind += ", required"
		}
		if field.Default != nil {
			initial = "`" + string(field.Default.Raw) + "`"
		}
		rows = append(rows, []string{"`" + name + "`", kind, initial, prose(field.Description)})
	}
	for _, inlined := range append(slices.Clone(schema.AllOf), schema) {
		if ident, ok := referent(pkg, inlined); ok && ident.Name != "TypeMeta" {
			rows = append(rows, []string{"…", p.typeOf(pkg, inlined), "", "All fields of this type, at this level."})
		}
	}
	return rows
}

func (p *kindsPage) typeOf(pkg *loader.Package, schema apiextensionsv1.JSONSchemaProps) string {
	ident, named := referent(pkg, schema)
	switch {
	case len(schema.Enum) > 0:
		values := make([]string, len(schema.Enum))
		for i, value := range schema.Enum {
			values[i] = "`" + string(value.Raw) + "`"
		}
		return "one of " + strings.Join(values, ", ")
	case named && !ours(ident):
		folder, last := path.Split(ident.Package.PkgPath)
		if strings.HasPrefix(last, "v1") {
			last = path.Base(folder) + "/" + last
		}
		return "`" + last + "." + ident.Name + "`"
	case named:
		target := p.parser.Schemata[ident]
		if len(target.Properties) > 0 || len(target.AllOf) > 0 {
			return p.link(ident)
		}
		return p.typeOf(ident.Package, target)
	case schema.Items != nil && schema.Items.Schema != nil:
		return "list of " + p.typeOf(pkg, *schema.Items.Schema)
	case schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil:
		return "map of " + p.typeOf(pkg, *schema.AdditionalProperties.Schema)
	case schema.XIntOrString:
		return "integer or string"
	}
	return cmp.Or(schema.Type, "any value")
}
