package command

import (
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	awspools "quintet.dev/services/aws-pools/service"
	datasetwatch "quintet.dev/services/dataset-watch/service"
	edgeapps "quintet.dev/services/edge-apps/service"
	workspaceops "quintet.dev/services/workspace-ops/service"
	ytsaurus "quintet.dev/services/ytsaurus/service"
	"quintet.dev/shared/render"
)

var services = []struct {
	addToScheme func(*runtime.Scheme) error
	render      render.Func
}{
	{ytsaurus.AddToScheme, ytsaurus.Render},
	{workspaceops.AddToScheme, workspaceops.Render},
	{datasetwatch.AddToScheme, datasetwatch.Render},
	{edgeapps.AddToScheme, edgeapps.Render},
	{awspools.AddToScheme, awspools.Render},
}

func newScheme() (*runtime.Scheme, error) {
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme)
	for _, service := range services {
		builder.Register(service.addToScheme)
	}
	scheme := runtime.NewScheme()
	return scheme, builder.AddToScheme(scheme)
}
