package validate

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/services/ytsaurus/internal/layout"
)

const (
	maxPort = 65535
	// secureNeeds begins the message of each rule that the feature adds.
	secureNeeds = "spec.clusterFeatures.secureClusterTransports needs "
)

func (f *Findings) proxies(c layout.Cluster) {
	hasDefault := false
	for i, proxy := range c.Spec.HTTPProxies {
		isDefault := cmp.Or(proxy.Role, layout.DefaultGroup) == layout.DefaultGroup
		hasDefault = hasDefault || isDefault
		switch secret := specPath.Child("httpProxies").Index(i).Child("transport", "httpsSecret"); {
		case proxy.Transport.HTTPSSecret != nil:
		case c.Features().HTTPProxyHaveHTTPSAddress:
			f.add(field.Required(secret, "spec.clusterFeatures.httpProxyHaveHttpsAddress needs it on every HTTP proxy"))
		case proxy.Transport.DisableHTTP:
			f.add(field.Required(secret, "with disableHttp, the proxy would have no port left"))
		case isDefault && c.Spec.UI != nil && c.Spec.UI.Secure:
			f.add(field.Required(secret, "spec.ui.secure needs it on the default HTTP proxies"))
		}
	}
	if !hasDefault {
		f.add(field.Required(specPath.Child("httpProxies"), `add a group with the role "default"`))
	}
	for i, proxy := range c.Spec.RPCProxies {
		if t := proxy.Transport; t.TLSRequired && t.TLSSecret == nil {
			f.add(field.Required(specPath.Child("rpcProxies").Index(i).Child("transport", "tlsSecret"), "tlsRequired needs the Secret with the proxies' certificate"))
		}
	}
	for i, proxy := range c.Spec.TCPProxies {
		first, count := int(proxy.MinPort), int(proxy.PortCount)
		if proxy.ServiceType != nil && (first < 1 || count < 1 || first+count-1 > maxPort) {
			f.add(field.Invalid(specPath.Child("tcpProxies").Index(i).Child("portCount"), count,
				fmt.Sprintf("the Service needs at least one port, all from 1 to %d, and minPort is %d", maxPort, first)))
		}
	}
}

func (f *Findings) secureTransports(c layout.Cluster) {
	features := c.Features()
	if !features.SecureClusterTransports {
		return
	}
	need := func(met bool, path *field.Path, what string) {
		if !met {
			f.add(field.Required(path, secureNeeds+what))
		}
	}
	need(features.HTTPProxyHaveHTTPSAddress, specPath.Child("clusterFeatures", "httpProxyHaveHttpsAddress"), "it to be true")
	need(features.RPCProxyHavePublicAddress, specPath.Child("clusterFeatures", "rpcProxyHavePublicAddress"), "it to be true")
	need(c.Spec.NativeTransport != nil, specPath.Child("nativeTransport"), verifiedTLS)
	for i, proxy := range c.Spec.HTTPProxies {
		need(proxy.Transport.DisableHTTP, specPath.Child("httpProxies").Index(i).Child("transport", "disableHttp"), "it to be true")
	}
	for i, proxy := range c.Spec.RPCProxies {
		need(verified(&proxy.Transport), specPath.Child("rpcProxies").Index(i).Child("transport"), verifiedTLS)
	}
}
