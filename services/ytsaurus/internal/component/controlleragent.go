package component

import (
	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
)

var controllerAgentKind = layout.Kind{Type: ytv1.ComponentControllerAgent, Name: "controller-agent", Short: "ca", Service: "controller-agents", RPCPort: 9014, MonitoringPort: 10014}

func controllerAgents(c layout.Cluster) []Component {
	if c.Spec.ControllerAgents == nil {
		return nil
	}
	g := c.Group(controllerAgentKind, "", c.Spec.ControllerAgents)
	return []Component{stateless(g, "spec.controllerAgents", config.NewControllerAgent(g), c.Primary().Title())}
}
