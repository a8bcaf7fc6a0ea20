package component

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
)

func masterCaches(c layout.Cluster) []Component {
	spec := c.Spec.MasterCaches
	if spec == nil {
		return nil
	}
	g := c.Group(layout.MasterCache, "", &spec.InstanceSpec)
	part := stateless(g, "spec.masterCaches", config.NewPeer(g), c.Primary().Title())
	if hosts := spec.HostAddresses; len(hosts) > 0 {
		part.Server.Hosts = &corev1.NodeSelectorRequirement{Key: cmp.Or(spec.HostAddressesLabel, corev1.LabelHostname), Operator: corev1.NodeSelectorOpIn, Values: hosts}
	}
	return []Component{part}
}
