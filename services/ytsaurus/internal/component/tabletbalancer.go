package component

import (
	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
)

var tabletBalancerKind = layout.Kind{Type: ytv1.ComponentTabletBalancer, Name: "tablet-balancer", Short: "tb", Service: "tablet-balancers", RPCPort: 9024, MonitoringPort: 10024}

func tabletBalancers(c layout.Cluster) []Component {
	if c.Spec.TabletBalancers == nil {
		return nil
	}
	g := c.Group(tabletBalancerKind, "", c.Spec.TabletBalancers)
	return []Component{stateless(g, "spec.tabletBalancers", config.NewTabletBalancer(g))}
}
