package component

import (
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
)

func discovery(c layout.Cluster) []Component {
	g := c.Discovery()
	return []Component{{
		Group:  g,
		Field:  "spec.discovery",
		After:  []string{c.Primary().Title()},
		Server: &Server{Config: yson.Marshal(config.NewDiscovery(g)), FixedSize: true},
	}}
}
