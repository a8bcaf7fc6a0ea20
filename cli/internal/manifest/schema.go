package manifest

import (
	"context"
	"errors"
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
func admit(crd *apiextensionsv1.CustomResourceDefinition, object *unstructured.Unstructured) error {
	schema, err := versionSchema(crd, object.GroupVersionKind().Version)
	if err != nil {
		return err
	}
	structural, err := structuralschema.NewStructural(schema)
	if err != nil {
		return err
	}
	delete(object.Object, "status")
	meta, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object.Object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return fmt.Errorf("metadata: %w", err)
	}
	if meta == nil || meta.Name == "" {
		return errors.New("metadata.name is missing")
	}
	unknown = append(unknown, pruning.PruneWithOptions(object.Object, structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	if len(unknown) > 0 {
		return fmt.Errorf("there is no field %s; check its spelling and indentation", strings.Join(unknown, ", "))
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, structural)
	defaulting.Default(object.Object, structural)

	validator, _, err := validation.NewSchemaValidator(schema)
	if err != nil {
		return err
	}
	problems := apivalidation.ValidateObjectMeta(meta, meta.Namespace != "", apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	problems = append(problems, validation.ValidateCustomResource(nil, object.Object, validator)...)
	problems = append(problems, listtype.ValidateListSetsAndMaps(nil, structural, object.Object)...)
	// Rules assume the right types.
	if len(problems) == 0 {
		rules := cel.NewValidator(structural, true, celconfig.PerCallLimit)
		problems, _ = rules.Validate(context.Background(), nil, structural, object.Object, nil, celconfig.RuntimeCELCostBudget)
	}
	return problems.ToAggregate()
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
