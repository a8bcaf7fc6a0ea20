package repository

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/plan"
)

const (
	typeLabel         = "app.kubernetes.io/type"
	creatorAnnotation = "kubesphere.io/creator"
	// What KubeSphere's own administrator installs is not a team's code.
	administrator = "admin"
)

// FromApplication returns the Repository that an Application in one of the workspace's
// environments yields, or nil. The UID is that of Application's CRD.
//
// It has no owner reference, or removing that CRD would delete every such Repository.
func FromApplication(workspace *v1alpha1.Workspace, application metav1.Object, crd types.UID) *v1alpha1.Repository {
	annotations := application.GetAnnotations()
	creator := annotations[creatorAnnotation]
	isCopy := annotations[v1alpha1.CopyOfAnnotation] == plan.ID(workspace)+"/"+application.GetNamespace()+"/"+application.GetName()
	if isCopy || creator == administrator {
		return nil
	}
	derived := &v1alpha1.Repository{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: application.GetNamespace(), Name: application.GetName(),
			Annotations: map[string]string{v1alpha1.FromApplicationAnnotation: string(crd)},
		},
		Spec: v1alpha1.RepositorySpec{Pipeline: application.GetLabels()[typeLabel]},
	}
	// The annotation outlasts its person's membership, and nobody could cure that.
	if IsMember(workspace, creator) {
		derived.Spec.Maintainers = []string{creator}
	}
	return derived
}

// Derived reports whether a Repository follows an Application.
func Derived(r metav1.Object) bool {
	return r.GetAnnotations()[v1alpha1.FromApplicationAnnotation] != ""
}
