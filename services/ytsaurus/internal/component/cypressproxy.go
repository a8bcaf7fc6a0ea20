package component

import (
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// cypressProxies run even when disabled: that only keeps their addresses out of configs.
func cypressProxies(c layout.Cluster) []Component {
	if c.Spec.CypressProxies == nil {
		return nil
	}
	g := c.Group(layout.CypressProxy, "", &c.Spec.CypressProxies.InstanceSpec)
	return []Component{stateless(g, "spec.cypressProxies", config.NewPeer(g))}
}
