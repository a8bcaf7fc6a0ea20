package component

import (
	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/cypress"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/script"
)

var queueAgentKind = layout.Kind{Type: ytv1.ComponentQueueAgent, Name: "queue-agent", Short: "qa", Service: "queue-agents", RPCPort: 9030, MonitoringPort: 10030}

// queueAgents keep their state in dynamic tables, so without tablet nodes there are none.
func queueAgents(c layout.Cluster) []Component {
	if c.Spec.QueueAgents == nil || len(c.Spec.TabletNodes) == 0 {
		return nil
	}
	g := c.Group(queueAgentKind, "", c.Spec.QueueAgents)
	part := stateless(g, "spec.queueAgents", config.NewQueueAgent(g), c.Primary().Title(), Every(ytv1.ComponentTabletNode))
	part.Token = true
	state := map[string]string{defaultScript: script.QueueAgentState(c.HeadlessProxyAddress())}
	part.Then = []Task{
		Setup{Condition: "queueAgentUserInitCompleted", Calls: cypress.QueueAgentUser(), Secret: SecretName(g)},
		tableJob(g, "qa-state", DefaultReason, state, defaultScript),
		Setup{Condition: "queueAgentInitCompleted", Calls: cypress.QueueAgent(c.Name, g.Addresses())},
	}
	return []Component{part}
}
