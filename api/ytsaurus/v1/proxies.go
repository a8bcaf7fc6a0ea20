package v1

import (
	corev1 "k8s.io/api/core/v1"
)

// HTTPProxiesSpec describes a group of HTTP proxies.
type HTTPProxiesSpec struct {
	InstanceSpec `json:",inline"`

	// Role names the group.
	// +kubebuilder:default=default
	// +kubebuilder:validation:MinLength=1
	Role string `json:"role,omitempty"`
	// ServiceType is the balancer Service's type.
	// +kubebuilder:default=NodePort
	ServiceType corev1.ServiceType `json:"serviceType,omitempty"`
	// HTTPPort serves plain HTTP.
	// +kubebuilder:default=80
	HTTPPort *int32 `json:"httpPort,omitempty"`
	// HTTPSPort serves HTTPS.
	// +kubebuilder:default=443
	HTTPSPort *int32 `json:"httpsPort,omitempty"`
	// HTTPNodePort fixes the node port of HTTP.
	HTTPNodePort *int32 `json:"httpNodePort,omitempty"`
	// HTTPSNodePort fixes the node port of HTTPS.
	HTTPSNodePort *int32 `json:"httpsNodePort,omitempty"`
	// Transport turns HTTPS on, and HTTP off.
	Transport HTTPTransport `json:"transport,omitzero"`
	// CHYTProxy changes ClickHouse's ports.
	CHYTProxy *CHYTProxy `json:"chytProxy,omitempty"`
}

// HTTPTransport picks the protocols of an HTTP proxy.
type HTTPTransport struct {
	// HTTPSSecret holds the certificate, and turns HTTPS on.
	HTTPSSecret *corev1.LocalObjectReference `json:"httpsSecret,omitempty"`
	// DisableHTTP takes plain HTTP off the balancer.
	DisableHTTP bool `json:"disableHttp,omitempty"`
}

// CHYTProxy holds the ports on which HTTP proxies speak ClickHouse's protocol.
type CHYTProxy struct {
	// HTTPPort serves plain HTTP.
	// +kubebuilder:default=8123
	HTTPPort *int32 `json:"httpPort,omitempty"`
	// HTTPSPort serves HTTPS.
	// +kubebuilder:default=8443
	HTTPSPort *int32 `json:"httpsPort,omitempty"`
	// HTTPNodePort fixes the node port of HTTP.
	HTTPNodePort *int32 `json:"httpNodePort,omitempty"`
	// HTTPSNodePort fixes the node port of HTTPS.
	HTTPSNodePort *int32 `json:"httpsNodePort,omitempty"`
}

// RPCProxiesSpec describes a group of RPC proxies.
type RPCProxiesSpec struct {
	InstanceSpec `json:",inline"`

	// Role names the group.
	// +kubebuilder:default=default
	// +kubebuilder:validation:MinLength=1
	Role string `json:"role,omitempty"`
	// ServiceType, if set, adds a balancer Service of that type.
	ServiceType *corev1.ServiceType `json:"serviceType,omitempty"`
	// NodePort fixes the balancer's node port.
	NodePort *int32 `json:"nodePort,omitempty"`
	// Transport is TLS towards clients.
	Transport BusTransport `json:"transport,omitzero"`
}

// TCPProxiesSpec describes a group of TCP proxies.
type TCPProxiesSpec struct {
	InstanceSpec `json:",inline"`

	// Role names the group.
	// +kubebuilder:default=default
	// +kubebuilder:validation:MinLength=1
	Role string `json:"role,omitempty"`
	// ServiceType, if set, adds a balancer Service of that type.
	ServiceType *corev1.ServiceType `json:"serviceType,omitempty"`
	// MinPort is the first forwarded port.
	// +required
	// +kubebuilder:default=32000
	MinPort int32 `json:"minPort"`
	// PortCount is how many ports are forwarded.
	// +required
	// +kubebuilder:default=20
	PortCount int32 `json:"portCount"`
}

// KafkaProxiesSpec describes a group of Kafka proxies.
type KafkaProxiesSpec struct {
	InstanceSpec `json:",inline"`

	// Role names the group.
	// +kubebuilder:default=default
	// +kubebuilder:validation:MinLength=1
	Role string `json:"role,omitempty"`
	// ServiceType, if set, adds a balancer Service of that type.
	ServiceType *corev1.ServiceType `json:"serviceType,omitempty"`
}

// CypressProxiesSpec describes the Cypress proxies.
type CypressProxiesSpec struct {
	InstanceSpec `json:",inline"`

	// Disable keeps the proxies out of the cluster connection.
	Disable bool `json:"disable,omitempty"`
}
