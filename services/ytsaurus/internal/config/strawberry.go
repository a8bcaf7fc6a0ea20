package config

import (
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
)

// Who Strawberry logs in as, and where it listens.
const (
	StrawberryUser = "robot-strawberry-controller"
	StrawberryPort = 80
)

const (
	strawberryRoot = "//sys/strawberry"
	chytFamily     = "chyt"
)

// Strawberry is the config of the controller that runs cliques and notebooks.
type Strawberry struct {
	Proxies []string `yson:"location_proxies"`
	Agent   struct {
		Root  string `yson:"root"`
		Stage string `yson:"stage"`
		User  string `yson:"robot_username"`
	} `yson:"strawberry"`
	Families map[string]yson.Value `yson:"controllers"`
	Endpoint string                `yson:"http_api_endpoint"`
	Aliases  map[string][]string   `yson:"http_location_aliases"`
	// Routes picks a family by a request's host.
	Routes map[string]string `yson:"http_controller_mappings"`
}

// NewStrawberry returns the controller's config.
func NewStrawberry(c layout.Cluster, spec *ytv1.StrawberrySpec) Strawberry {
	proxy, fallback := c.ProxyAddress(), ptr.Deref(spec.DefaultRouteFamily, chytFamily)
	s := Strawberry{
		Proxies:  []string{proxy},
		Families: map[string]yson.Value{},
		Endpoint: fmt.Sprintf(":%d", StrawberryPort),
		Aliases:  map[string][]string{proxy: {c.Name}},
		Routes:   map[string]string{},
	}
	s.Agent.Root, s.Agent.Stage, s.Agent.User = strawberryRoot, "production", StrawberryUser
	for _, family := range StrawberryFamilies(spec) {
		s.Families[family] = yson.Map{}
		if family == chytFamily {
			s.Families[family] = yson.ValueOf(newCliques(c))
		}
		if spec.ExternalProxy != nil && family != fallback {
			s.Routes[family+"."+*spec.ExternalProxy] = family
		}
	}
	if _, served := s.Families[fallback]; served || spec.ExternalProxy == nil {
		s.Routes["*"] = fallback
	}
	return s
}

// StrawberryFamilies returns the kinds of operation that the controller runs.
func StrawberryFamilies(spec *ytv1.StrawberrySpec) []string {
	if spec.ControllerFamilies == nil {
		return []string{chytFamily, "jupyt"}
	}
	return spec.ControllerFamilies
}

// cliques is what the controller hands to each CHYT clique, which runs in jobs.
type cliques struct {
	AddressResolver addressResolver `yson:"address_resolver"`
	BusServer       *bus            `yson:"bus_server,omitempty"`
	// Vault names the controller's files that reach a job through its secure vault.
	Vault map[string]string `yson:"secure_vault_files,omitempty"`
}

func newCliques(c layout.Cluster) cliques {
	config := cliques{AddressResolver: newAddressResolver(c), Vault: map[string]string{}}
	if c.Spec.CABundle != nil {
		config.Vault["YT_BUS_CA_BUNDLE"] = path.Join(layout.CABundleDir, layout.CABundleFile)
	}
	if c.Spec.NativeTransport == nil {
		return config
	}
	transport := *c.Spec.NativeTransport
	forward := func(end, directory string) {
		pair := keyPairIn(directory)
		config.Vault["YT_BUS_"+end+"_CERTIFICATE"] = pair.CertChain.FileName
		config.Vault["YT_BUS_"+end+"_PRIVATE_KEY"] = pair.PrivateKey.FileName
	}
	if transport.TLSClientSecret != nil {
		forward("CLIENT", layout.BusClientDir)
	}
	if transport.TLSSecret != nil {
		forward("SERVER", layout.BusSecretDir)
		config.BusServer = inJob(c, busServer(c, &transport), "SERVER")
		return config
	}
	// Unlike a server, a clique is given the modes even when there is no certificate.
	transport.TLSSecret = &corev1.LocalObjectReference{}
	config.BusServer = inJob(c, busServer(c, &transport), "SERVER")
	config.BusServer.KeyPair = KeyPair{}
	return config
}

// StrawberryInit is the config of the job that prepares Cypress for the controller.
type StrawberryInit struct {
	Proxy    string   `yson:"proxy"`
	Root     string   `yson:"strawberry_root"`
	Families []string `yson:"families"`
}

// NewStrawberryInit returns that job's config.
func NewStrawberryInit(c layout.Cluster, spec *ytv1.StrawberrySpec) StrawberryInit {
	return StrawberryInit{Proxy: c.ProxyAddress(), Root: strawberryRoot, Families: StrawberryFamilies(spec)}
}
