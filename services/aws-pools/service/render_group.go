package service

import (
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/admit"
	"quintet.dev/services/aws-pools/internal/manifests"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/render"
)

func renderPool(pool *infrav1.AWSMachinePool, objects []client.Object) ([]render.Outside, []string, error) {
	admit.SetDefaults(pool)
	warnings, err := admit.Create(pool)
	if err != nil {
		return nil, nil, err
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
	outside := []render.Outside{
		{System: "aws", Kind: "LaunchTemplate", Name: want.Name, Spec: want.ShownTemplate(region)},
		{System: "aws", Kind: "AutoScalingGroup", Name: want.Name, Spec: want.ShownGroup(region)},
	}
	if stored := want.Stored; stored != nil {
		outside = append(outside, render.Outside{System: "aws", Kind: "S3Object", Name: stored.Key, Spec: stored.Shown(region)})
	}
	return outside, warnings, nil
}
