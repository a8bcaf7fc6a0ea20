package admit

import (
	"fmt"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
)

// SoleKubeSphere refuses a class that enables KubeSphere while another of classes does.
func SoleKubeSphere(class *v1alpha1.WorkspaceClass, classes []v1alpha1.WorkspaceClass) error {
	if class.Spec.KubeSphere == nil || !class.Spec.KubeSphere.Enabled {
		return nil
	}
	if first := kubesphere.Enabled(classes); first != nil && first.Name != class.Name {
		return fmt.Errorf("spec.kubesphere.enabled: WorkspaceClass %s has it already, and only one class may; remove it from either", first.Name)
	}
	return nil
}

func kubeSphereClassWarnings(class *v1alpha1.WorkspaceClass) []string {
	if settings := class.Spec.KubeSphere; settings != nil && !settings.Enabled && len(settings.Roles) > 0 {
		return []string{"spec.kubesphere.roles has no effect without spec.kubesphere.enabled"}
	}
	return nil
}
