package kubesphere

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"quintet.dev/api/workspace/v1alpha1"
)

// KubeSphere's own labels and annotations.
const (
	WorkspaceLabel        = "kubesphere.io/workspace"
	managedLabel          = "kubesphere.io/managed"
	descriptionAnnotation = "kubesphere.io/description"
)

// What the translation records on a Workspace. With these, the rest of the service
// and the command line need to read none of KubeSphere's kinds.
const (
	// VersionAnnotation holds a [Version].
	VersionAnnotation = "quintet.dev/kubesphere"
	// TemplateAnnotation is CRD-UID/TEMPLATE-UID.
	TemplateAnnotation = "quintet.dev/kubesphere-template"
	// InheritedGroupAnnotation is the id that iceberg recorded for the Git group.
	InheritedGroupAnnotation = "quintet.dev/iceberg-group"
)

// Version is a major version of KubeSphere.
type Version string

// The versions. None is for a Workspace that somebody wrote.
const (
	None Version = ""
	V3   Version = "v3"
	V4   Version = "v4"
)

// VersionOf returns the version of KubeSphere that a workspace was derived from.
func VersionOf(workspace *v1alpha1.Workspace) Version {
	if version := Version(workspace.Annotations[VersionAnnotation]); version == V3 || version == V4 {
		return version
	}
	return None
}

// NamespaceLabels returns the labels by which a workspace's namespaces join it in KubeSphere.
// v4 gives a namespace its roles only at first sight, so they must be there from its creation.
func NamespaceLabels(workspace *v1alpha1.Workspace) map[string]string {
	switch VersionOf(workspace) {
	case V3:
		return map[string]string{WorkspaceLabel: workspace.Name}
	case V4:
		return map[string]string{WorkspaceLabel: workspace.Name, managedLabel: "true"}
	}
	return nil
}

// Joins reports whether KubeSphere already counts a namespace as the workspace's, so that it
// is taken without spec.adopt. One with a mark is not: the label names a namesake as well.
func Joins(workspace *v1alpha1.Workspace, namespace *corev1.Namespace) bool {
	return VersionOf(workspace) != None && namespace.Labels[WorkspaceLabel] == workspace.Name &&
		namespace.Annotations[v1alpha1.IDAnnotation] == ""
}

// InheritsGroup reports whether iceberg recorded the Git group of this id for the workspace.
// It took the first hit of a search, so the caller must check the group's path as well.
func InheritsGroup(workspace *v1alpha1.Workspace, id int64) bool {
	return id > 0 && workspace.Annotations[InheritedGroupAnnotation] == strconv.FormatInt(id, 10)
}

// Enabled returns the class that has spec.kubesphere.enabled, or nil. Should two get past
// admission, the older keeps it.
func Enabled(classes []v1alpha1.WorkspaceClass) *v1alpha1.WorkspaceClass {
	var oldest *v1alpha1.WorkspaceClass
	for i := range classes {
		class := &classes[i]
		if class.Spec.KubeSphere == nil || !class.Spec.KubeSphere.Enabled {
			continue
		}
		if oldest == nil || class.CreationTimestamp.Before(&oldest.CreationTimestamp) ||
			class.CreationTimestamp.Equal(&oldest.CreationTimestamp) && class.Name < oldest.Name {
			oldest = class
		}
	}
	return oldest
}
