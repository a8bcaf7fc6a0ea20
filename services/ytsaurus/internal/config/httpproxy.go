package config

import (
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// HTTPProxy is an HTTP proxy's config.
type HTTPProxy struct {
	Server
	Port            int32         `yson:"port"`
	Auth            auth          `yson:"auth"`
	Coordinator     coordinator   `yson:"coordinator"`
	Driver          Driver        `yson:"driver"`
	Role            string        `yson:"role"`
	MemoryLimits    *memoryLimits `yson:"memory_limits,omitempty"`
	HTTPSServer     *listener     `yson:"https_server,omitempty"`
	CHYTHTTPServer  *listener     `yson:"chyt_http_server,omitempty"`
	CHYTHTTPSServer *listener     `yson:"chyt_https_server,omitempty"`
}

type coordinator struct {
	Enable            bool   `yson:"enable"`
	DefaultRoleFilter string `yson:"default_role_filter"`
	ShowPorts         bool   `yson:"show_ports,omitempty"`
}

type listener struct {
	Port        int32        `yson:"port"`
	Credentials *credentials `yson:"credentials,omitempty"`
}

type credentials struct {
	KeyPair
	UpdatePeriod int `yson:"update_period"`
}

// HTTPPorts are where an HTTP proxy listens.
type HTTPPorts struct{ HTTP, HTTPS, CHYTHTTP, CHYTHTTPS int32 }

// NewHTTPPorts returns a group's ports, whether or not each is in use.
func NewHTTPPorts(spec *ytv1.HTTPProxiesSpec) HTTPPorts {
	chyt := ptr.Deref(spec.CHYTProxy, ytv1.CHYTProxy{})
	return HTTPPorts{
		HTTP: ptr.Deref(spec.HTTPPort, layout.DefaultHTTPPort), HTTPS: ptr.Deref(spec.HTTPSPort, layout.DefaultHTTPSPort),
		CHYTHTTP: ptr.Deref(chyt.HTTPPort, 8123), CHYTHTTPS: ptr.Deref(chyt.HTTPSPort, 8443),
	}
}

// NewHTTPProxy returns the config of a group of HTTP proxies.
func NewHTTPProxy(g layout.Group, spec *ytv1.HTTPProxiesSpec) HTTPProxy {
	ports, chyt := NewHTTPPorts(spec), g.Cluster.Features().HTTPProxyHaveCHYTAddress
	p := HTTPProxy{
		Server: NewServer(g),
		Port:   ports.HTTP,
		Auth:   newAuth(g.Cluster.Spec.OAuthService),
		Coordinator: coordinator{
			Enable:            true,
			DefaultRoleFilter: layout.DefaultGroup,
			ShowPorts:         ports.HTTP != layout.DefaultHTTPPort || ports.HTTPS != layout.DefaultHTTPSPort,
		},
		Driver:       newDriver(g.Cluster),
		Role:         spec.Role,
		MemoryLimits: newMemoryLimits(g),
	}
	if chyt {
		p.CHYTHTTPServer = &listener{Port: ports.CHYTHTTP}
	}
	if spec.Transport.HTTPSSecret != nil {
		certificate := &credentials{keyPairIn(layout.HTTPSSecretDir), 60_000}
		p.HTTPSServer = &listener{ports.HTTPS, certificate}
		if chyt {
			p.CHYTHTTPSServer = &listener{ports.CHYTHTTPS, certificate}
		}
	}
	return p
}
