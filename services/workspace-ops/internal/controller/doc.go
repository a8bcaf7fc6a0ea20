// Package controller observes the cluster and the Git servers, and carries out
// what package plan decides.
package controller

// +kubebuilder:rbac:groups=workspace.quintet.dev,resources=workspaceclasses,verbs=get;list;watch
// +kubebuilder:rbac:groups=workspace.quintet.dev,resources=workspaces,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=workspace.quintet.dev,resources=environments,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=workspace.quintet.dev,resources=workspaceclasses/status;workspaces/status;environments/status,verbs=update
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=list;watch
// +kubebuilder:rbac:groups="",namespace=quintet-system,resources=secrets,verbs=get;list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=workspaces.workspace.quintet.dev,verbs=get
