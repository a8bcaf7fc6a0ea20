package main

import (
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-tools/pkg/genall"
	"sigs.k8s.io/controller-tools/pkg/rbac"
)

// rules are a service's rights, by where it needs them.
type rules struct {
	Cluster []rbacv1.PolicyRule `json:"cluster"`
	// Served are needed in each namespace that it serves.
	Served []rbacv1.PolicyRule `json:"served"`
	// Own are needed in its own namespace.
	Own []rbacv1.PolicyRule `json:"own"`
}

// clusterScoped lists others' resources that have no namespace.
var clusterScoped = []string{
	"namespaces", "nodes", "persistentvolumes", "storageclasses", "customresourcedefinitions", "clusterroles",
	"mutatingwebhookconfigurations", "validatingwebhookconfigurations", "subjectaccessreviews",
	"workspacetemplates", "users", "workspacerolebindings", "groupbindings",
	"awsclustercontrolleridentities", "awsclusterroleidentities", "awsclusterstaticidentities",
}

// rbacGenerator collects the rules of a service's markers, and those that shared/manager needs.
type rbacGenerator struct {
	rbac.Generator
	service *service
}

func (g *rbacGenerator) Generate(ctx *genall.GenerationContext) error {
	roles, err := rbac.GenerateRoles(ctx, g.service.objectName())
	if err != nil {
		return err
	}
	for _, role := range roles {
		switch role := role.(type) {
		case rbacv1.ClusterRole:
			for _, rule := range role.Rules {
				g.place(rule)
			}
		case rbacv1.Role:
			if role.Namespace != namespace {
				return fmt.Errorf("an rbac marker names namespace %s; use %s or none", role.Namespace, namespace)
			}
			g.service.rules.Own = append(g.service.rules.Own, role.Rules...)
		}
	}
	g.addManagerRules()
	return nil
}

// place splits a rule into the part that a Role can grant and the part that it cannot.
func (g *rbacGenerator) place(rule rbacv1.PolicyRule) {
	cluster, served := rule, rule
	cluster.Resources = slices.DeleteFunc(slices.Clone(rule.Resources), func(resource string) bool { return !g.clusterWide(resource) })
	served.Resources = slices.DeleteFunc(slices.Clone(rule.Resources), g.clusterWide)
	if len(cluster.Resources) > 0 {
		g.service.rules.Cluster = append(g.service.rules.Cluster, cluster)
	}
	if len(served.Resources) > 0 {
		g.service.rules.Served = append(g.service.rules.Served, served)
	}
}

func (g *rbacGenerator) clusterWide(resource string) bool {
	resource, _, _ = strings.Cut(resource, "/")
	return slices.Contains(clusterScoped, resource) || slices.Contains(g.service.everywhere, resource) ||
		slices.ContainsFunc(g.service.crds, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
			return crd.Spec.Names.Plural == resource && crd.Spec.Scope == apiextensionsv1.ClusterScoped
		})
}

func (g *rbacGenerator) addManagerRules() {
	s := g.service
	inject := func(group, resource string, names ...string) {
		g.place(rule(group, resource, names, "get", "list", "patch", "watch"))
	}
	inject("admissionregistration.k8s.io", "mutatingwebhookconfigurations", s.objectName())
	inject("admissionregistration.k8s.io", "validatingwebhookconfigurations", s.objectName())
	events := &s.rules.Served
	for _, crd := range s.crds {
		if crd.Spec.Conversion != nil {
			inject("apiextensions.k8s.io", "customresourcedefinitions", crd.Name)
		}
		if slices.Contains(s.listed, crd.Spec.Names.Plural) {
			s.rules.Cluster = append(s.rules.Cluster, rule(crd.Spec.Group, crd.Spec.Names.Plural, nil, "list"))
		}
		// An event about an object with no namespace goes to the namespace default.
		if crd.Spec.Scope == apiextensionsv1.ClusterScoped {
			events = &s.rules.Cluster
		}
	}
	*events = append(*events, rule("events.k8s.io", "events", nil, "create", "patch"))

	s.rules.Own = append(s.rules.Own,
		// Each --watch-filter value has its own lease, so their names are not known here.
		rule("coordination.k8s.io", "leases", nil, "create", "get", "update"),
		rule("", "events", nil, "create", "patch"),
		// RBAC cannot limit a create by name.
		rule("", "secrets", nil, "create"),
		rule("", "secrets", []string{s.webhookService()}, "get", "list", "update", "watch"),
	)
}

func rule(group, resource string, names []string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: names, Verbs: verbs}
}
