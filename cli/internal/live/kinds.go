package live

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"quintet.dev/cli/internal/spell"
)

// Resolve returns the kinds that a word such as "deploy", "datasets" or "Dataset.data.fluid.io"
// may mean, with kubectl's choice first. It returns none if the cluster has no such kind.
func (c *Connection) Resolve(word string) []schema.GroupKind {
	versioned, resource := schema.ParseResourceArg(word)
	tries := []schema.GroupVersionResource{resource.WithVersion("")}
	if versioned != nil {
		tries = []schema.GroupVersionResource{*versioned, tries[0]}
	}
	for _, try := range tries {
		found, err := c.names.KindsFor(try)
		if err != nil || len(found) == 0 {
			continue
		}
		if first, err := c.names.KindFor(try); err == nil {
			found = append([]schema.GroupVersionKind{first}, found...)
		}
		kinds := make([]schema.GroupKind, len(found))
		for i, kind := range found {
			kinds[i] = kind.GroupKind()
		}
		return kinds
	}
	return nil
}

// Serves reports whether the cluster has a kind, spelt just so. The REST mapper also takes a
// kind in lower case, under which a Secret would not be known for one.
func (c *Connection) Serves(kind schema.GroupVersionKind) bool {
	for _, group := range c.groups {
		if group.Group.Name == kind.Group {
			return slices.ContainsFunc(group.VersionedResources[kind.Version], func(r metav1.APIResource) bool { return r.Kind == kind.Kind })
		}
	}
	return false
}

// Meant returns the kind or the apiVersion that a manifest most likely means, when the cluster
// does not serve what it says, or "".
func (c *Connection) Meant(unknown schema.GroupVersionKind) string {
	if other, err := c.RESTMapper().RESTMapping(unknown.GroupKind()); err == nil && c.Serves(other.GroupVersionKind) {
		return other.GroupVersionKind.GroupVersion().String()
	}
	var kinds, apiVersions []string
	for _, group := range c.groups {
		for version, resources := range group.VersionedResources {
			served := schema.GroupVersion{Group: group.Group.Name, Version: version}
			for _, resource := range resources {
				if served == unknown.GroupVersion() {
					kinds = append(kinds, resource.Kind)
				} else if resource.Kind == unknown.Kind {
					apiVersions = append(apiVersions, served.String())
				}
			}
		}
	}
	if meant := spell.Nearest(unknown.Kind, kinds); meant != "" {
		return meant
	}
	return spell.Nearest(unknown.GroupVersion().String(), apiVersions)
}
