package service

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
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
