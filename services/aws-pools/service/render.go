package service

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/fargate/profile"
	"quintet.dev/services/aws-pools/internal/nodegroup"
	"quintet.dev/services/aws-pools/internal/rosa"
	"quintet.dev/shared/render"
)

// Render returns what each pool would make in AWS or OCM. It calls nobody: what only
// they or a cluster know is described in angle brackets.
func Render(objects []client.Object) (render.Result, error) {
	var result render.Result
	for _, object := range objects {
		var (
			kind     string
			outside  []render.Outside
			warnings []string
			err      error
		)
		switch object := object.(type) {
		case *infrav1.AWSMachinePool:
			kind = "AWSMachinePool"
			outside, warnings, err = renderPool(object.DeepCopy(), objects)
		case *infrav1.AWSManagedMachinePool:
			kind = nodegroup.Kind
			outside, warnings, err = nodegroup.Render(object, objects)
		case *infrav1.AWSFargateProfile:
			kind = profile.Kind
			outside, warnings, err = profile.Render(object, objects)
		case *infrav1.ROSAMachinePool:
			kind = "ROSAMachinePool"
			outside, warnings, err = rosa.Render(object, objects)
		default:
			continue
		}
		name := kind + " " + client.ObjectKeyFromObject(object).String()
		if err != nil {
			return render.Result{}, fmt.Errorf("%s: %w", name, err)
		}
		result.Outside = append(result.Outside, outside...)
		for _, warning := range warnings {
			result.Warnings = append(result.Warnings, name+": "+warning)
		}
	}
	return result, nil
}
