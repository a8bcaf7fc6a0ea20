package component

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
)

var rpcProxyKind = layout.Kind{Type: ytv1.ComponentRPCProxy, Name: "rpc-proxy", Short: "rp", Service: "rpc-proxies", RPCPort: config.PublicRPCPort, MonitoringPort: 10013}

// internalRPCPort serves the cluster itself when clients have a port of their own.
const internalRPCPort = 9023

func rpcProxies(c layout.Cluster) []Component {
	kind := rpcProxyKind
	var ports []corev1.ContainerPort
	if c.Features().RPCProxyHavePublicAddress {
		kind.RPCPort = internalRPCPort
		ports = append(ports, containerPort("public-rpc", config.PublicRPCPort))
	}
	var groups []Component
	for i := range c.Spec.RPCProxies {
		spec := &c.Spec.RPCProxies[i]
		g := c.Group(kind, spec.Role, &spec.InstanceSpec)
		part := stateless(g, fmt.Sprintf("spec.rpcProxies[%d]", i), config.NewRPCProxy(g, spec), c.Primary().Title())
		part.Server.Binary, part.Server.Ports = "ytserver-proxy", ports
		part.Server.Mounts = secretMount("rpc-secret", spec.Transport.TLSSecret, config.RPCSecretDir)
		if spec.ServiceType != nil {
			port := balancerPort("rpc", config.PublicRPCPort, ptr.Deref(spec.NodePort, 0))
			part.Server.Balancer = &corev1.ServiceSpec{Type: *spec.ServiceType, Ports: []corev1.ServicePort{port}}
		}
		groups = append(groups, part)
	}
	return groups
}
