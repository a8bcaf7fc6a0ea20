package main

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-tools/pkg/crd"
	"sigs.k8s.io/controller-tools/pkg/genall"
	"sigs.k8s.io/yaml"
)

// keepAnnotations tell Helm, Flux and Argo CD to leave an object when they uninstall.
var keepAnnotations = map[string]string{
	"helm.sh/resource-policy":           "keep",
	"kustomize.toolkit.fluxcd.io/prune": "disabled",
	"argocd.argoproj.io/sync-options":   "Delete=false,Prune=false,ServerSideApply=true",
}

// crdGenerator is controller-gen's, less the descriptions of embedded
// Kubernetes types. With those the Ytsaurus CRD is larger than etcd accepts.
type crdGenerator struct {
	crd.Generator
	service *service
}

func (g *crdGenerator) Generate(ctx *genall.GenerationContext) error {
	parser := &crd.Parser{
		Collector:                  ctx.Collector,
		Checker:                    ctx.Checker,
		AllowDangerousTypes:        true,
		GenerateEmbeddedObjectMeta: true,
	}
	crd.AddKnownTypes(parser)
	for _, root := range ctx.Roots {
		parser.NeedPackage(root)
	}
	kinds := crd.FindKubeKinds(parser, crd.FindMetav1(ctx.Roots))

	for _, kind := range kinds {
		for _, root := range ctx.Roots {
			if ident := (crd.TypeIdent{Package: root, Name: kind.Kind}); parser.Types[ident] != nil {
				parser.NeedSchemaFor(ident)
			}
		}
	}
	for ident, schema := range parser.Schemata {
		if !ours(ident) {
			crd.TruncateDescription(&schema, 0)
			if olderSchemas[g.service.name] {
				asOlder(ident.Name, &schema)
			}
			parser.Schemata[ident] = schema
		}
	}

	for _, kind := range kinds {
		parser.NeedCRDFor(kind, nil)
		definition := parser.CustomResourceDefinitions[kind]
		crd.FixTopLevelMetadata(definition)
		g.complete(&definition)
		g.service.crds = append(g.service.crds, &definition)
		if err := writeCRD(&definition); err != nil {
			return err
		}
	}
	return writeKinds(g.service, parser, ctx.Roots)
}

func crdFile(definition *apiextensionsv1.CustomResourceDefinition) string {
	return definition.Spec.Group + "_" + definition.Spec.Names.Plural
}

func writeCRD(definition *apiextensionsv1.CustomResourceDefinition) error {
	encoded, err := manifestJSON(definition)
	if err != nil {
		return err
	}
	document, err := yaml.JSONToYAML(encoded)
	if err != nil {
		return err
	}
	return writeFile("deploy/crds/"+crdFile(definition)+".yaml", append([]byte(header+"---\n"), document...))
}

// complete adds what no marker can say.
func (g *crdGenerator) complete(definition *apiextensionsv1.CustomResourceDefinition) {
	// Deleting a CRD deletes users' objects, so no installer may.
	for key, value := range keepAnnotations {
		metav1.SetMetaDataAnnotation(&definition.ObjectMeta, key, value)
	}
	served := 0
	for _, version := range definition.Spec.Versions {
		if version.Served {
			served++
		}
		// The API server refuses a description of the top-level metadata.
		if properties := version.Schema.OpenAPIV3Schema.Properties; properties != nil {
			properties["metadata"] = apiextensionsv1.JSONSchemaProps{Type: "object"}
		}
	}
	if served < 2 {
		return
	}
	definition.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"},
			ClientConfig: &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{
				Namespace: namespace, Name: g.service.webhookService(), Path: new("/convert"),
			}},
		},
	}
}
