// Package v1alpha1 is the API of workspace-ops.
//
// A platform team writes the cluster-scoped kinds, WorkspaceClass and
// Workspace. Tenants write the namespaced ones, Environment and Repository,
// under their namespace's RBAC.
//
// +kubebuilder:object:generate=true
// +groupName=workspace.quintet.dev
package v1alpha1
