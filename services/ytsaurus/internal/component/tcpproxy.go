package component

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
)

var tcpProxyKind = layout.Kind{Type: ytv1.ComponentTCPProxy, Name: "tcp-proxy", Short: "tp", Service: "tcp-proxies", MonitoringPort: 10017}

func tcpProxies(c layout.Cluster) []Component {
	var groups []Component
	for i := range c.Spec.TCPProxies {
		spec := &c.Spec.TCPProxies[i]
		g := c.Group(tcpProxyKind, spec.Role, &spec.InstanceSpec)
		part := stateless(g, fmt.Sprintf("spec.tcpProxies[%d]", i), config.NewTCPProxy(g), c.Primary().Title())
		if spec.ServiceType != nil {
			part.Server.Balancer = tcpBalancer(spec)
		}
		groups = append(groups, part)
	}
	return groups
}

func tcpBalancer(spec *ytv1.TCPProxiesSpec) *corev1.ServiceSpec {
	balancer := &corev1.ServiceSpec{Type: *spec.ServiceType}
	// The bound keeps an absurd count from exhausting the operator's memory.
	for i := range min(spec.PortCount, math.MaxUint16) {
		port := balancerPort(fmt.Sprintf("tcp-%d", spec.MinPort+i), spec.MinPort+i, 0)
		// A route is known by its port's number, so that must be the same outside.
		if balancer.Type == corev1.ServiceTypeNodePort {
			port.NodePort = port.Port
		}
		balancer.Ports = append(balancer.Ports, port)
	}
	return balancer
}
