package service

import (
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/admit"
	"quintet.dev/services/aws-pools/internal/manifests"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/services/aws-pools/internal/unbuilt"
	"quintet.dev/shared/render"
)

type renderedTemplate struct {
	Region string                `json:"region"`
	Tags   map[string]string     `json:"tags"`
	Data   resource.TemplateData `json:"data"`
}

type renderedGroup struct {
	resource.GroupSettings

	Region         string            `json:"region"`
	LaunchTemplate string            `json:"launchTemplate"`
	Tags           map[string]string `json:"tags"`
	Suspended      []string          `json:"suspendedProcesses,omitempty"`
}

// Render returns the launch template and Auto Scaling group of each AWSMachinePool. It
// calls nobody: what only AWS or a cluster knows is described in angle brackets.
func Render(objects []client.Object) (render.Result, error) {
	var result render.Result
	for _, object := range objects {
		kind := ""
		switch object := object.(type) {
		case *infrav1.AWSMachinePool:
			outside, warnings, err := renderPool(object.DeepCopy(), objects)
			name := "AWSMachinePool " + client.ObjectKeyFromObject(object).String()
			if err != nil {
				return render.Result{}, fmt.Errorf("%s: %w", name, err)
			}
			result.Outside = append(result.Outside, outside...)
			for _, warning := range warnings {
				result.Warnings = append(result.Warnings, name+": "+warning)
			}
		case *infrav1.AWSManagedMachinePool:
			kind = "AWSManagedMachinePool"
		case *infrav1.AWSFargateProfile:
			kind = "AWSFargateProfile"
		case *infrav1.ROSAMachinePool:
			kind = "ROSAMachinePool"
		}
		if kind != "" {
			result.Warnings = append(result.Warnings, fmt.Sprintf("%s %s: %s", kind, client.ObjectKeyFromObject(object), unbuilt.Kind(kind)))
		}
	}
	return result, nil
}

func renderPool(pool *infrav1.AWSMachinePool, objects []client.Object) ([]render.Outside, []string, error) {
	admit.SetDefaults(pool)
	warnings, err := admit.Create(pool)
	if err != nil {
		return nil, nil, err
	}
	if unbuilt.Blocker(pool) != nil {
		return nil, warnings, nil //nolint:nilerr // Admission lets such a pool in, and the warnings say why it makes nothing.
	}
	in, missing := manifests.Inputs(pool, objects)
	want, unresolved, err := plan.Preview(in)
	if err != nil {
		return nil, nil, err
	}
	if want.GroupProblem != nil {
		return nil, nil, want.GroupProblem
	}
	warnings = append(warnings, missing...)
	if len(unresolved) > 0 {
		warnings = append(warnings, "not resolved without AWS and a cluster: "+strings.Join(unresolved, "; "))
	}

	region := in.Parent.Spec.Region
	return []render.Outside{
		{System: "aws", Kind: "LaunchTemplate", Name: want.Name, Spec: renderedTemplate{Region: region, Tags: want.Tags, Data: want.Template}},
		{System: "aws", Kind: "AutoScalingGroup", Name: want.Name, Spec: renderedGroup{
			GroupSettings: want.Group, Region: region, LaunchTemplate: want.Name, Tags: want.Tags, Suspended: want.Suspended,
		}},
	}, warnings, nil
}
