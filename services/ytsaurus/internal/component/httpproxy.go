package component

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
)

func httpProxyGroup(c layout.Cluster, spec *ytv1.HTTPProxiesSpec) layout.Group {
	return c.Group(layout.HTTPProxy, spec.Role, &spec.InstanceSpec)
}

func httpProxies(c layout.Cluster) []Component {
	var groups []Component
	for i := range c.Spec.HTTPProxies {
		spec := &c.Spec.HTTPProxies[i]
		g, ports := httpProxyGroup(c, spec), config.NewHTTPPorts(spec)
		server := &Server{
			Config:    yson.Marshal(config.NewHTTPProxy(g, spec)),
			Ports:     []corev1.ContainerPort{containerPort("http", ports.HTTP), containerPort("https", ports.HTTPS)},
			Probe:     &corev1.HTTPGetAction{Path: "/ping", Port: intstr.FromInt32(ports.HTTP)},
			Mounts:    secretMount("https-secret", spec.Transport.HTTPSSecret, layout.HTTPSSecretDir),
			Balancer:  httpBalancer(c, spec),
			Stateless: true,
		}
		if c.Features().HTTPProxyHaveCHYTAddress {
			server.Ports = append(server.Ports, containerPort("chyt-http", ports.CHYTHTTP), containerPort("chyt-https", ports.CHYTHTTPS))
		}
		groups = append(groups, Component{Group: g, Field: fmt.Sprintf("spec.httpProxies[%d]", i), After: []string{c.Primary().Title()}, Server: server})
	}
	return groups
}

func httpBalancer(c layout.Cluster, spec *ytv1.HTTPProxiesSpec) *corev1.ServiceSpec {
	balancer := &corev1.ServiceSpec{Type: cmp.Or(spec.ServiceType, corev1.ServiceTypeNodePort)}
	expose := func(wanted bool, name string, port int32, nodePort *int32) {
		if wanted {
			balancer.Ports = append(balancer.Ports, balancerPort(name, port, ptr.Deref(nodePort, 0)))
		}
	}
	ports, chyt := config.NewHTTPPorts(spec), ptr.Deref(spec.CHYTProxy, ytv1.CHYTProxy{})
	plain, secure, clickHouse := !spec.Transport.DisableHTTP, spec.Transport.HTTPSSecret != nil, c.Features().HTTPProxyHaveCHYTAddress
	// Clients of ytsaurus-k8s-operator's Service have this port even with disableHttp.
	expose(clickHouse, "chyt-http", ports.CHYTHTTP, chyt.HTTPNodePort)
	expose(plain, "http", ports.HTTP, spec.HTTPNodePort)
	expose(secure, "https", ports.HTTPS, spec.HTTPSNodePort)
	expose(secure && clickHouse, "chyt-https", ports.CHYTHTTPS, chyt.HTTPSNodePort)
	return balancer
}
