package plan

import (
	"quintet.dev/services/aws-pools/internal/ignition"
	"quintet.dev/services/aws-pools/internal/resource"
)

// ShownTemplate is a launch template as the plugin prints it.
type ShownTemplate struct {
	Region string                `json:"region"`
	Tags   map[string]string     `json:"tags"`
	Data   resource.TemplateData `json:"data"`
}

// ShownGroup is an Auto Scaling group as the plugin prints it.
type ShownGroup struct {
	resource.GroupSettings

	Region         string            `json:"region"`
	LaunchTemplate string            `json:"launchTemplate"`
	Tags           map[string]string `json:"tags"`
	Suspended      []string          `json:"suspendedProcesses,omitempty"`
	Hooks          []resource.Hook   `json:"lifecycleHooks,omitempty"`
}

// ShownObject is bootstrap data in S3 as the plugin prints it.
type ShownObject struct {
	Region string `json:"region"`
	Bucket string `json:"bucket"`
	// Presign is the life of the URL that takes the place of the stub's source.
	Presign string        `json:"presignedFor,omitempty"`
	Stub    ignition.Stub `json:"userDataStub"`
}

func (w Wanted) ShownTemplate(region string) ShownTemplate {
	return ShownTemplate{Region: region, Tags: w.Tags, Data: w.Template}
}

func (w Wanted) ShownGroup(region string) ShownGroup {
	return ShownGroup{GroupSettings: w.Group, Region: region, LaunchTemplate: w.Name, Tags: w.Tags, Suspended: w.Suspended, Hooks: w.Hooks}
}

func (s Stored) Shown(region string) ShownObject {
	object := ShownObject{Region: region, Bucket: s.Bucket, Stub: s.Stub}
	if s.Presign > 0 {
		object.Presign = s.Presign.String()
	}
	return object
}
