package component

import (
	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
)

var bundleControllerKind = layout.Kind{Type: ytv1.ComponentBundleController, Name: "bundle-controller", Short: "bc", Service: "bundle-controllers", RPCPort: 9025, MonitoringPort: 10025}

func bundleControllers(c layout.Cluster) []Component {
	if c.Spec.BundleController == nil {
		return nil
	}
	g := c.Group(bundleControllerKind, "", c.Spec.BundleController)
	return []Component{stateless(g, "spec.bundleController", config.NewBundleController(g))}
}
