package v1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// CommonSpec is what every server of a cluster, or of a remote group, shares.
type CommonSpec struct {
	// CoreImage is the image of every server that names none.
	CoreImage string `json:"coreImage,omitempty"`
	// JobImage is the default image of users' jobs.
	JobImage *string `json:"jobImage,omitempty"`
	// ImagePullSecrets go on every pod.
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	// ClusterFeatures are switches that affect several components.
	ClusterFeatures *ClusterFeatures `json:"clusterFeatures,omitempty"`
	// ClusterMaintenance stops part of the cluster.
	ClusterMaintenance *ClusterMaintenance `json:"clusterMaintenance,omitempty"`
	// ConfigOverrides names a ConfigMap of YSON to merge into the generated configs.
	ConfigOverrides *corev1.LocalObjectReference `json:"configOverrides,omitempty"`
	// CABundle holds the authorities that native TLS trusts.
	CABundle *FileSource `json:"caBundle,omitempty"`
	// CARootBundle replaces /etc/ssl/certs in every container.
	CARootBundle *FileSource `json:"caRootBundle,omitempty"`
	// EphemeralCluster trades durability for speed; for tests only.
	// +kubebuilder:default=false
	EphemeralCluster bool `json:"ephemeralCluster,omitempty"`
	// UseIPv4 resolves IPv4 addresses, as is also done when neither family is chosen.
	// +kubebuilder:default=false
	UseIPv4 bool `json:"useIpv4,omitempty"`
	// UseIPv6 resolves IPv6 addresses.
	// +kubebuilder:default=false
	UseIPv6 bool `json:"useIpv6,omitempty"`
	// KeepSocket keeps the DNS resolver's socket open.
	KeepSocket *bool `json:"keepSocket,omitempty"`
	// ForceTCP resolves names over TCP.
	ForceTCP *bool `json:"forceTcp,omitempty"`
	// UseShortNames set to false ends the names of StatefulSets and Services in this object's name.
	// +kubebuilder:default=true
	UseShortNames *bool `json:"useShortNames,omitempty"`
	// UsePorto isolates jobs with Porto.
	// +kubebuilder:default=false
	UsePorto bool `json:"usePorto,omitempty"`
	// ExtraPodAnnotations go on pods and on nearly every other object made.
	ExtraPodAnnotations map[string]string `json:"extraPodAnnotations,omitempty"`
	// Timbertruck delivers structured logs into the cluster.
	Timbertruck *Timbertruck `json:"timbertruck,omitempty"`
	// Tracing sends spans to a Jaeger collector.
	Tracing *Tracing `json:"tracing,omitempty"`
}

// ClusterFeatures are switches that affect several components.
type ClusterFeatures struct {
	// RPCProxyHavePublicAddress gives RPC proxies a separate port for clients.
	RPCProxyHavePublicAddress bool `json:"rpcProxyHavePublicAddress,omitempty"`
	// HTTPProxyHaveCHYTAddress opens ClickHouse's ports on HTTP proxies.
	HTTPProxyHaveCHYTAddress bool `json:"httpProxyHaveChytAddress,omitempty"`
	// HTTPProxyHaveHTTPSAddress makes components reach the proxies over HTTPS.
	HTTPProxyHaveHTTPSAddress bool `json:"httpProxyHaveHttpsAddress,omitempty"`
	// SecureClusterTransports refuses any transport without verified TLS.
	SecureClusterTransports bool `json:"secureClusterTransports,omitempty"`
	// EnableImageHeater pulls images onto nodes before pods need them.
	EnableImageHeater bool `json:"enableImageHeater,omitempty"`
	// EnableAnchorProfilingByDefault counts log messages by their place in the source.
	EnableAnchorProfilingByDefault bool `json:"enableAnchorProfilingByDefault,omitempty"`
}

// FileSource is a ConfigMap or Secret to mount.
type FileSource struct {
	// Name is the object's name.
	Name string `json:"name,omitempty"`
	// Kind is ConfigMap unless set.
	// +kubebuilder:validation:Enum=ConfigMap;Secret
	Kind string `json:"kind,omitempty"`
	// Key holds the bundle, if that is not the usual file name.
	Key string `json:"key,omitempty"`
	// Items map keys to files, in place of key.
	Items []FileItem `json:"items,omitempty"`
}

// FileItem maps a key to a file.
type FileItem struct {
	// Key is the key to mount.
	// +required
	Key string `json:"key"`
	// Path is the file, relative to the mount.
	// +required
	Path string `json:"path"`
	// Mode is the file's permissions.
	Mode *int32 `json:"mode,omitempty"`
}

// Tracing names a Jaeger collector.
type Tracing struct {
	// CollectorAddress is its host and port.
	// +required
	// +kubebuilder:validation:MinLength=1
	CollectorAddress string `json:"collectorAddress"`
	// MaxMemory caps the spans that wait to be sent.
	MaxMemory *resource.Quantity `json:"maxMemory,omitempty"`
	// ProcessTags go on every span.
	ProcessTags map[string]string `json:"processTags,omitempty"`
}

// Timbertruck is the sidecar that delivers structured logs.
type Timbertruck struct {
	// Image is the sidecar's image.
	Image *string `json:"image,omitempty"`
	// DirectoryPath is the Cypress directory that receives the logs.
	DirectoryPath *string `json:"directoryPath,omitempty"`
}

// BusTransport is TLS for YTsaurus's own RPC protocol.
type BusTransport struct {
	// TLSSecret holds the server's certificate, and turns TLS on.
	TLSSecret *corev1.LocalObjectReference `json:"tlsSecret,omitempty"`
	// TLSClientSecret holds the client's certificate.
	TLSClientSecret *corev1.LocalObjectReference `json:"tlsClientSecret,omitempty"`
	// TLSRequired refuses plain connections.
	TLSRequired bool `json:"tlsRequired,omitempty"`
	// TLSInsecure relaxes the checking of certificates.
	TLSInsecure bool `json:"tlsInsecure,omitempty"`
	// TLSPeerAlternativeHostName is another name that a peer's certificate may have.
	TLSPeerAlternativeHostName string `json:"tlsPeerAlternativeHostName,omitempty"`
}
