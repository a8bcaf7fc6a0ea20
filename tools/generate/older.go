package main

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// olderSchemas are the services whose original's CRDs embed Kubernetes 1.29's types.
var olderSchemas = map[string]bool{"dataset-watch": true}

// asOlder has the schema of a Kubernetes type take and store what 1.29's did.
func asOlder(typeName string, schema *apiextensionsv1.JSONSchemaProps) {
	text := apiextensionsv1.JSONSchemaProps{Type: "string"}
	switch typeName {
	case "ContainerPort":
		// Its protocol had a default already, being a list's key.
		return
	case "HostAlias":
		schema.Required = nil
	case "PodSpec":
		// A list's key would have to be required.
		aliases := schema.Properties["hostAliases"]
		aliases.XListType, aliases.XListMapKeys = nil, nil
		schema.Properties["hostAliases"] = aliases
	case "PodResourceClaim":
		schema.Properties["source"] = apiextensionsv1.JSONSchemaProps{Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{
			"resourceClaimName": text, "resourceClaimTemplateName": text,
		}}
	}
	for name, property := range schema.Properties {
		property.Default = nil
		if name == "imagePullSecrets" {
			// So would this one's, with its default gone.
			property.XListType, property.XListMapKeys = nil, nil
		}
		schema.Properties[name] = property
	}
}
