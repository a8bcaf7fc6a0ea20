package layout

import (
	"fmt"

	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
)

// HTTPProxy is the kind of server through which the operator, jobs and applications call a cluster.
var HTTPProxy = Kind{Type: ytv1.ComponentHTTPProxy, Name: "http-proxy", Short: "hp", Service: "http-proxies", RPCPort: 9016, MonitoringPort: 10016}

// Where HTTP proxies listen unless told otherwise.
const (
	DefaultHTTPPort  = 80
	DefaultHTTPSPort = 443
)

// ProxyAddress is the address of the default role's balancer Service.
func (c Cluster) ProxyAddress() string {
	return c.proxyAddress(c.Group(HTTPProxy, DefaultGroup, nil).Balancer())
}

// HeadlessProxyAddress is the address of the default role's headless Service.
func (c Cluster) HeadlessProxyAddress() string {
	return c.proxyAddress(c.Group(HTTPProxy, DefaultGroup, nil).Headless())
}

// proxyAddress leaves out the scheme of plain HTTP and a usual port, since old clients take only a host.
func (c Cluster) proxyAddress(service string) string {
	var spec ytv1.HTTPProxiesSpec
	for _, group := range c.Spec.HTTPProxies {
		if group.Role == DefaultGroup {
			spec = group
		}
	}
	address := fmt.Sprintf("%s.%s.svc.%s", service, c.Namespace, c.Domain)
	given, usual := spec.HTTPPort, int32(DefaultHTTPPort)
	if c.Features().HTTPProxyHaveHTTPSAddress {
		address, given, usual = "https://"+address, spec.HTTPSPort, DefaultHTTPSPort
	}
	if port := ptr.Deref(given, usual); port != usual {
		return fmt.Sprintf("%s:%d", address, port)
	}
	return address
}
