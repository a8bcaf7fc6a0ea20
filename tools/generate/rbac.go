package main

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-tools/pkg/genall"
	"sigs.k8s.io/controller-tools/pkg/rbac"
)

// rbacGenerator writes a service's ServiceAccount with its roles: the rules of
// its markers, and those that shared/manager needs.
type rbacGenerator struct {
	rbac.Generator
	service *service
}

func (g *rbacGenerator) Generate(ctx *genall.GenerationContext) error {
	name := g.service.objectName()
	roles, err := rbac.GenerateRoles(ctx, name)
	if err != nil {
		return err
	}
	var clusterRules, ownRules []rbacv1.PolicyRule
	for _, role := range roles {
		switch role := role.(type) {
		case rbacv1.ClusterRole:
			clusterRules = append(clusterRules, role.Rules...)
		case rbacv1.Role:
			if role.Namespace != namespace {
				return fmt.Errorf("an rbac marker names namespace %s; use %s or none", role.Namespace, namespace)
			}
			ownRules = append(ownRules, role.Rules...)
		}
	}

	cluster := metav1.ObjectMeta{Name: name}
	own := metav1.ObjectMeta{Name: name, Namespace: namespace}
	account := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: name, Namespace: namespace}}
	kind := func(kind string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
	}
	return writeManifests(g.service.file("rbac.yaml"),
		&corev1.ServiceAccount{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccount"}, ObjectMeta: own},
		&rbacv1.ClusterRole{TypeMeta: kind("ClusterRole"), ObjectMeta: cluster, Rules: append(clusterRules, g.managerClusterRules()...)},
		&rbacv1.ClusterRoleBinding{
			TypeMeta: kind("ClusterRoleBinding"), ObjectMeta: cluster, Subjects: account,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name},
		},
		&rbacv1.Role{TypeMeta: kind("Role"), ObjectMeta: own, Rules: append(ownRules, g.managerOwnRules()...)},
		&rbacv1.RoleBinding{
			TypeMeta: kind("RoleBinding"), ObjectMeta: own, Subjects: account,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
		},
	)
}

// managerClusterRules allow events, and putting the CA where the API server looks for it.
func (g *rbacGenerator) managerClusterRules() []rbacv1.PolicyRule {
	rules := []rbacv1.PolicyRule{rule("events.k8s.io", "events", nil, "create", "patch")}
	inject := func(group, resource string, names ...string) {
		rules = append(rules, rule(group, resource, names, "get", "list", "patch", "watch"))
	}
	inject("admissionregistration.k8s.io", "mutatingwebhookconfigurations", g.service.objectName())
	inject("admissionregistration.k8s.io", "validatingwebhookconfigurations", g.service.objectName())
	if len(g.service.converted) > 0 {
		inject("apiextensions.k8s.io", "customresourcedefinitions", g.service.converted...)
	}
	return rules
}

// managerOwnRules allow leader election and keeping the webhook's certificate.
func (g *rbacGenerator) managerOwnRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		// Each --watch-filter value has its own lease, so their names are not known here.
		rule("coordination.k8s.io", "leases", nil, "create", "get", "update"),
		rule("", "events", nil, "create", "patch"),
		// RBAC cannot limit a create by name.
		rule("", "secrets", nil, "create"),
		rule("", "secrets", []string{g.service.webhookService()}, "get", "list", "update", "watch"),
	}
}

func rule(group, resource string, names []string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: names, Verbs: verbs}
}
