package config

import (
	corev1 "k8s.io/api/core/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

const (
	// PublicRPCPort is where RPC proxies serve clients.
	PublicRPCPort = 9013
	// KafkaPort is where Kafka proxies serve clients.
	KafkaPort = 9034
	// RPCSecretDir holds the certificate that RPC proxies show to clients.
	RPCSecretDir = "/tls/rpc_secret"
)

type memoryLimits struct {
	Total int64 `yson:"total"`
}

func newMemoryLimits(g layout.Group) *memoryLimits {
	memory := capacity(g.Spec.Resources, corev1.ResourceMemory)
	if memory.IsZero() {
		return nil
	}
	return &memoryLimits{memory.Value()}
}

// RPCProxy is an RPC proxy's config.
type RPCProxy struct {
	Server
	Role                  string              `yson:"role"`
	MemoryLimits          *memoryLimits       `yson:"memory_limits,omitempty"`
	UserManager           struct{}            `yson:"cypress_user_manager"`
	TokenAuthenticator    tokenAuthenticator  `yson:"cypress_token_authenticator"`
	OAuthService          *oauthService       `yson:"oauth_service,omitempty"`
	OAuthTokens           *oauthAuthenticator `yson:"oauth_token_authenticator,omitempty"`
	RequireAuthentication bool                `yson:"require_authentication,omitempty"`
	PublicRPCPort         int32               `yson:"public_rpc_port,omitempty"`
	PublicBusServer       *bus                `yson:"public_bus_server,omitempty"`
}

// NewRPCProxy returns the config of a group of RPC proxies.
func NewRPCProxy(g layout.Group, spec *ytv1.RPCProxiesSpec) RPCProxy {
	a := newAuth(g.Cluster.Spec.OAuthService)
	p := RPCProxy{
		Server: NewServer(g), Role: spec.Role, MemoryLimits: newMemoryLimits(g),
		TokenAuthenticator: a.TokenAuthenticator, OAuthService: a.OAuthService, OAuthTokens: a.OAuthTokens,
		RequireAuthentication: a.OAuthService != nil,
	}
	var public bus
	if spec.Transport.TLSSecret != nil {
		public = bus{EncryptionMode: encryptionMode(spec.Transport.TLSRequired), KeyPair: keyPairIn(RPCSecretDir)}
	}
	// With one port, clients use it too, and they have no certificate of the native transport.
	switch {
	case g.Cluster.Features().RPCProxyHavePublicAddress:
		p.PublicRPCPort, p.PublicBusServer = PublicRPCPort, &public
	case spec.Transport.TLSSecret != nil:
		p.BusServer = &public
	default:
		p.BusServer = nil
	}
	return p
}

// TCPProxy is a TCP proxy's config, and how a Kafka proxy's begins.
type TCPProxy struct {
	Server
	Role string `yson:"role"`
}

// NewTCPProxy returns the config of a group of TCP proxies. They have no bus server.
func NewTCPProxy(g layout.Group) TCPProxy {
	server := NewServer(g)
	server.BusServer = nil
	return TCPProxy{server, g.Name}
}

// KafkaProxy is a Kafka proxy's config.
type KafkaProxy struct {
	TCPProxy
	Port int32 `yson:"port"`
	Auth auth  `yson:"auth"`
}

// NewKafkaProxy returns the config of a group of Kafka proxies. They take no OAuth logins.
func NewKafkaProxy(g layout.Group) KafkaProxy {
	return KafkaProxy{NewTCPProxy(g), KafkaPort, newAuth(nil)}
}
