// Package plan decides what a Workspace needs: its namespaces and its Git group.
// It has no client and no clock.
package plan

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"quintet.dev/api/workspace/v1alpha1"
)

// ID returns the identity that a workspace's marks carry.
func ID(workspace *v1alpha1.Workspace) string {
	return cmp.Or(workspace.Annotations[v1alpha1.IDAnnotation], string(workspace.UID))
}

// NamespaceName returns the namespace of one of a workspace's environments.
func NamespaceName(workspace, environment string) string { return workspace + "-" + environment }

// Claimant returns the only workspace that could have a namespace of this name,
// or "". It says where to look and proves nothing: only [Owns] does.
func Claimant(namespace string) string {
	return namespace[:max(strings.LastIndex(namespace, "-"), 0)]
}

// Owns reports whether a namespace, which may be nil, has the workspace's mark.
func Owns(workspace *v1alpha1.Workspace, namespace *corev1.Namespace) bool {
	return namespace != nil && ID(workspace) != "" && namespace.Annotations[v1alpha1.IDAnnotation] == ID(workspace)
}

// Living holds the ID of every Workspace that exists. Plans consult it only for
// a workspace that adopts.
type Living = sets.Set[string]

// refusal returns why the workspace may not take over something whose mark holds
// this ID, and the cure; or "" if it may.
func refusal(workspace *v1alpha1.Workspace, what v1alpha1.Adoptable, markedID string, living Living) string {
	switch {
	case !slices.Contains(workspace.Spec.Adopt, what):
		return "exists without this workspace's mark; add " + string(what) + " to spec.adopt to take it over, or use another name"
	case markedID != "" && living.Has(markedID):
		return "belongs to another Workspace, whose id is " + markedID + "; delete that one first, or use another name"
	}
	return ""
}
