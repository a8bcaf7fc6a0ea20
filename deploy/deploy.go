// Package deploy gives Go programs the generated CRDs.
package deploy

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

//go:embed crds/*.yaml
var crds embed.FS

// CRDs returns Quintet's definitions of the kinds in an API group. A group that
// is not Quintet's has none.
func CRDs(group string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	entries, err := fs.ReadDir(crds, "crds")
	if err != nil {
		return nil, err
	}
	var found []*apiextensionsv1.CustomResourceDefinition
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), group+"_") {
			continue
		}
		content, err := crds.ReadFile("crds/" + entry.Name())
		if err != nil {
			return nil, err
		}
		definition := &apiextensionsv1.CustomResourceDefinition{}
		if err := yaml.Unmarshal(content, definition); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Name(), err)
		}
		found = append(found, definition)
	}
	return found, nil
}
