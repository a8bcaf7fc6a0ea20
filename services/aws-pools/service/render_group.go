package service

import (
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/admit"
	"quintet.dev/services/aws-pools/internal/ignition"
	"quintet.dev/services/aws-pools/internal/manifests"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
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
	Hooks          []resource.Hook   `json:"lifecycleHooks,omitempty"`
}

type renderedObject struct {
	Region string `json:"region"`
	Bucket string `json:"bucket"`
	// Presign is the life of the URL that takes the place of the stub's source.
	Presign string        `json:"presignedFor,omitempty"`
	Stub    ignition.Stub `json:"userDataStub"`
}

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
		{System: "aws", Kind: "LaunchTemplate", Name: want.Name, Spec: renderedTemplate{Region: region, Tags: want.Tags, Data: want.Template}},
		{System: "aws", Kind: "AutoScalingGroup", Name: want.Name, Spec: renderedGroup{
			GroupSettings: want.Group, Region: region, LaunchTemplate: want.Name, Tags: want.Tags, Suspended: want.Suspended, Hooks: want.Hooks,
		}},
	}
	if stored := want.Stored; stored != nil {
		object := renderedObject{Region: region, Bucket: stored.Bucket, Stub: stored.Stub}
		if stored.Presign > 0 {
			object.Presign = stored.Presign.String()
		}
		outside = append(outside, render.Outside{System: "aws", Kind: "S3Object", Name: stored.Key, Spec: object})
	}
	return outside, warnings, nil
}
