package service

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/inspector"
	"quintet.dev/shared/inspect"
)

// Inspector describes the service to the commands that look at a live cluster.
func Inspector() inspect.Service {
	return inspect.Service{
		Name: "dataset-watch",
		Kinds: []client.Object{
			&fluid.Dataset{}, &fluid.ThinRuntime{}, &fluid.ThinRuntimeProfile{},
			&fluid.DataLoad{}, &fluid.DataProcess{}, &fluid.DataMigrate{}, &fluid.DataBackup{},
		},
		Plan: inspector.Plan, Why: inspector.Why, Summary: inspector.Summary, Check: inspector.Check,
	}
}
