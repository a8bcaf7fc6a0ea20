package command

import (
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	awspools "quintet.dev/services/aws-pools/service"
	datasetwatch "quintet.dev/services/dataset-watch/service"
	edgeapps "quintet.dev/services/edge-apps/service"
	workspaceops "quintet.dev/services/workspace-ops/service"
	ytsaurus "quintet.dev/services/ytsaurus/service"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/render"
)

var services = []struct {
	addToScheme func(*runtime.Scheme) error
	render      render.Func
	inspector   func() inspect.Service
}{
	{ytsaurus.AddToScheme, ytsaurus.Render, ytsaurus.Inspector},
	{workspaceops.AddToScheme, workspaceops.Render, workspaceops.Inspector},
	{datasetwatch.AddToScheme, datasetwatch.Render, datasetwatch.Inspector},
	{edgeapps.AddToScheme, edgeapps.Render, edgeapps.Inspector},
	{awspools.AddToScheme, awspools.Render, awspools.Inspector},
}

func newScheme() (*runtime.Scheme, error) {
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme)
	for _, service := range services {
		builder.Register(service.addToScheme)
	}
	scheme := runtime.NewScheme()
	return scheme, builder.AddToScheme(scheme)
}

func inspectors() (all []inspect.Service) {
	for _, service := range services {
		all = append(all, service.inspector())
	}
	return all
}
