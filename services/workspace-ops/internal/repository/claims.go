// Package repository decides what the Repositories of one name in one workspace need on
// the Git server, and which Repository an Application yields. It has no client and no clock.
package repository

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
)

// Claims are the Repositories that share one repository, by what they have a say in.
type Claims struct {
	// Asking are in the workspace's environments, earliest first.
	Asking []*v1alpha1.Repository
	// Leaving are like Asking, but being deleted.
	Leaving []*v1alpha1.Repository
	// Dropped are in a namespace that the workspace no longer lists. Only their record counts.
	Dropped []*v1alpha1.Repository
	// Strangers are in a namespace that merely has a fitting name. Nothing of theirs counts.
	Strangers []*v1alpha1.Repository
}

// Position returns where a namespace, which may be nil, comes among a workspace's
// environments, or -1 if it is none of them.
func Position(workspace *v1alpha1.Workspace, environments v1alpha1.EnvironmentTemplates, namespace *corev1.Namespace) int {
	if workspace == nil || !plan.Owns(workspace, namespace) {
		return -1
	}
	return slices.IndexFunc(environments, func(e v1alpha1.EnvironmentTemplate) bool {
		return plan.NamespaceName(workspace.Name, e.Name) == namespace.Name
	})
}

// Sort sorts namesakes into claims. The workspace may be nil. One that is being deleted
// has only strangers: it revokes every grant itself, and its own policy says what is kept.
func Sort(
	workspace *v1alpha1.Workspace, environments v1alpha1.EnvironmentTemplates,
	namespaces map[string]*corev1.Namespace, namesakes []*v1alpha1.Repository,
) (claims Claims) {
	position := func(r *v1alpha1.Repository) int { return Position(workspace, environments, namespaces[r.Namespace]) }
	for _, r := range slices.SortedFunc(slices.Values(namesakes), func(a, b *v1alpha1.Repository) int {
		return cmp.Or(position(a)-position(b), cmp.Compare(a.Namespace, b.Namespace))
	}) {
		switch {
		case r.DeletionTimestamp != nil && !controllerutil.ContainsFinalizer(r, v1alpha1.RepositoryFinalizer):
		case workspace == nil || workspace.DeletionTimestamp != nil || !plan.Owns(workspace, namespaces[r.Namespace]):
			claims.Strangers = append(claims.Strangers, r)
		case position(r) < 0:
			claims.Dropped = append(claims.Dropped, r)
		case r.DeletionTimestamp != nil:
			claims.Leaving = append(claims.Leaving, r)
		default:
			claims.Asking = append(claims.Asking, r)
		}
	}
	return claims
}

// Holders returns those whose status holds the record.
func (c Claims) Holders() []*v1alpha1.Repository {
	return slices.Concat(c.Asking, c.Leaving, c.Dropped)
}

// Disposal returns the deletion policy that is due now.
func (c Claims) Disposal() v1alpha1.DeletionPolicy {
	if len(c.Asking) > 0 || len(c.Leaving) == 0 || Abandoned(c.Leaving[0]) || !c.Record().Created() {
		return v1alpha1.DeletionPolicyRetain
	}
	return cmp.Or(c.Leaving[0].Spec.DeletionPolicy, v1alpha1.DeletionPolicyRetain)
}

// NeedsServer reports whether there is anything to do on the Git server.
func (c Claims) NeedsServer() bool {
	return len(c.Asking) > 0 || len(c.Record().Maintainers) > 0 || c.Disposal() != v1alpha1.DeletionPolicyRetain
}

// Abandoned reports whether a Repository is to go without any cleaning up.
func Abandoned(r *v1alpha1.Repository) bool {
	return r.DeletionTimestamp != nil && r.Annotations[v1alpha1.AbandonAnnotation] == "true"
}

// NotAnEnvironment is the problem of a Repository that no workspace serves.
func NotAnEnvironment(namespace string) error {
	return condition.Waiting("NotAnEnvironment",
		"metadata.namespace: %s is no Workspace's environment, so there is no Git group to use; put the Repository in one that is", namespace)
}
