package manifest

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"quintet.dev/deploy"
)

// definitions holds Quintet's CRDs by group and kind. A group is parsed when first needed.
type definitions map[string]map[string]*apiextensionsv1.CustomResourceDefinition

func (d definitions) of(group string) (map[string]*apiextensionsv1.CustomResourceDefinition, error) {
	if d[group] == nil {
		crds, err := deploy.CRDs(group)
		if err != nil {
			return nil, err
		}
		d[group] = map[string]*apiextensionsv1.CustomResourceDefinition{}
		for _, crd := range crds {
			d[group][crd.Spec.Names.Kind] = crd
		}
	}
	return d[group], nil
}

// admit does to an object what the API server does when it is created, with the server's
// own code: it refuses unknown fields, drops the status, fills in defaults and validates.
func (v *version) admit(object *unstructured.Unstructured) []problem {
	delete(object.Object, "status")
	meta, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object.Object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return []problem{mistyped("metadata", err)}
	}
	var problems []problem
	for _, path := range append(unknown, pruning.PruneWithOptions(object.Object, v.structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...) {
		problems = append(problems, unknownField(path, schemaShape(v.structural).cure(path)))
	}
	if len(problems) > 0 {
		return problems
	} else if meta == nil || meta.Name == "" {
		return []problem{{path: "metadata", text: "metadata.name is missing"}}
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, v.structural)
	defaulting.Default(object.Object, v.structural)

	invalid := apivalidation.ValidateObjectMeta(meta, meta.Namespace != "", apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	invalid = append(invalid, validation.ValidateCustomResource(nil, object.Object, v.validator)...)
	invalid = append(invalid, listtype.ValidateListSetsAndMaps(nil, v.structural, object.Object)...)
	// Rules assume the right types.
	if len(invalid) == 0 {
		invalid, _ = v.rules.Validate(context.Background(), nil, v.structural, object.Object, nil, celconfig.RuntimeCELCostBudget)
	}
	for _, err := range invalid {
		text := err.Error()
		if err.Type == field.ErrorTypeTypeInvalid && strings.Contains(err.Detail, "of type string") {
			text += quoteIt
		}
		problems = append(problems, problem{path: err.Field, text: text})
	}
	return problems
}

// version is one version of a CRD, ready to judge objects.
type version struct {
	structural *structuralschema.Structural
	validator  validation.SchemaValidator
	rules      *cel.Validator
}

func newVersion(crd *apiextensionsv1.CustomResourceDefinition, name string) (*version, error) {
	schema, err := versionSchema(crd, name)
	if err != nil {
		return nil, err
	}
	structural, err := structuralschema.NewStructural(schema)
	if err != nil {
		return nil, err
	}
	validator, _, err := validation.NewSchemaValidator(schema)
	return &version{structural, validator, cel.NewValidator(structural, true, celconfig.PerCallLimit)}, err
}

func versionSchema(crd *apiextensionsv1.CustomResourceDefinition, name string) (*apiextensions.JSONSchemaProps, error) {
	var served []string
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}
		if version.Name == name {
			schema := &apiextensions.JSONSchemaProps{}
			return schema, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, schema, nil)
		}
		served = append(served, crd.Spec.Group+"/"+version.Name)
	}
	return nil, fmt.Errorf("apiVersion: version %s is not served; use %s", name, strings.Join(served, " or "))
}
