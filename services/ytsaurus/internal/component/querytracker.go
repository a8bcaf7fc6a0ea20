package component

import (
	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/cypress"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/script"
)

var queryTrackerKind = layout.Kind{Type: ytv1.ComponentQueryTracker, Name: "query-tracker", Short: "qt", Service: "query-trackers", RPCPort: 9028, MonitoringPort: 10028}

// queryTrackers keep their state in dynamic tables and run queries as operations, so without either there are none.
func queryTrackers(c layout.Cluster) []Component {
	if c.Spec.QueryTrackers == nil || c.Spec.Schedulers == nil || len(c.Spec.TabletNodes) == 0 {
		return nil
	}
	g := c.Group(queryTrackerKind, "", c.Spec.QueryTrackers)
	part := stateless(g, "spec.queryTrackers", config.NewQueryTracker(g), c.Primary().Title(), Every(ytv1.ComponentTabletNode))
	part.Token = true
	if g.Spec.InstanceCount > 0 {
		state := map[string]string{defaultScript: script.QueryTrackerState(c.HeadlessProxyAddress())}
		part.Before = []Task{
			Setup{Condition: "queryTrackerInitCompleted", Calls: cypress.QueryTracker(c.Name, g.Addresses()), Secret: SecretName(g)},
			tableJob(g, "qt-state", DefaultReason, state, defaultScript),
		}
	}
	return []Component{part}
}
