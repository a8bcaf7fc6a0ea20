// Package component describes a cluster's components as data, and builds their objects.
// To add one, write a function that describes it and list that in [describers].
package component

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// describers are in the order in which components are reported, their Cypress patches
// are joined, and updates admit them. The order of starting follows from [Component.After].
var describers = []func(layout.Cluster) []Component{
	imageHeater,
	masters,
	httpProxies,
	operatorClient,
	discovery,
	dataNodes,
	userInterface,
	rpcProxies,
	tcpProxies,
	kafkaProxies,
	execNodes,
	tabletNodes,
	schedulers,
	controllerAgents,
	queryTrackers,
	queueAgents,
	yqlAgents,
	strawberry,
	masterCaches,
	cypressProxies,
	bundleControllers,
	tabletBalancers,
}

// All returns the components that a cluster's spec asks for.
func All(c layout.Cluster) []Component {
	var all []Component
	for _, describe := range describers {
		all = append(all, describe(c)...)
	}
	return withLogDelivery(c, all)
}

// Component is one node of a cluster's dependency graph. Its work is done in the order of these fields.
type Component struct {
	layout.Group
	// Field is where the spec describes it.
	Field string
	// After has the titles of the components that must work before this one starts. See also [Every].
	After []string
	// Token gives the component the Secret [SecretName], with a token. Secrets are any others.
	Token   bool
	Secrets []TokenSecret
	// Before is done in order, ahead of the pods' first start.
	Before []Task
	// Server is nil for a component with no pods.
	Server *Server
	// Then is done in order, once the pods work.
	Then []Task
	// Updates are the runs that updates make of its jobs, each with a state as its reason. See [Component.UpdateJob].
	Updates []Job
	// Heaters returns the image heater's DaemonSets for all the components, given the names of those that exist.
	Heaters func(all []Component, existing []string) ([]*appsv1.DaemonSet, error)
	Patches config.Patches
}

// Every stands, in a list of titles, for all the groups of a type. There may be none.
func Every(componentType ytv1.ComponentType) string { return string(componentType) + "-*" }

// Matches reports whether an entry in a list of titles means this component.
func (c Component) Matches(title string) bool {
	return title == c.Title() || title == Every(c.Kind.Type)
}

// TokenSecret is a Secret with a token, which is made once and then kept.
type TokenSecret struct {
	Name string
	// Group gives the labels, if they are not the component's.
	Group *layout.Group
	// Derived returns further keys that repeat the token.
	Derived func(token string) map[string]string
}

// TokenSecrets returns all of a component's Secrets.
func (c Component) TokenSecrets() []TokenSecret {
	if c.Token {
		return append([]TokenSecret{{Name: SecretName(c.Group)}}, c.Secrets...)
	}
	return c.Secrets
}

// Server is what sets one type of server apart from the others.
type Server struct {
	// Config is the server's own config, and Files are any others beside it, all as YSON.
	Config string
	Files  map[string]string
	// ConfigMaps are the group's further ConfigMaps.
	ConfigMaps []Files
	// Binary is the program's name in /usr/bin, if that is not ytserver-X.
	Binary string
	Env    []corev1.EnvVar
	// Ports are those besides RPC and monitoring.
	Ports []corev1.ContainerPort
	// Probe replaces the look at the monitoring port.
	Probe     *corev1.HTTPGetAction
	Mounts    []Mount
	PodLabels map[string]string
	// Sidecars are containers as YAML.
	Sidecars []string
	// Hosts pins the pods to nodes.
	Hosts *corev1.NodeSelectorRequirement
	// Amend has the last word on the pod, whose first container is the server's. An error names its field.
	Amend []func(*corev1.PodSpec) error
	// Balancer has the type and ports of a Service for clients.
	Balancer *corev1.ServiceSpec
	// MetricsPorts are added to the monitoring Service.
	MetricsPorts []corev1.ServicePort
	// Deployment is for a program that is no YTsaurus server. It takes the place of all the above.
	Deployment *Deployment

	// FixedSize is for servers that list each other in their config, so that another count is an update.
	FixedSize bool
	// Stateless groups are deleted when they leave the spec.
	Stateless bool
	// RestartAfter is a milestone of the first run, after which the pods restart once.
	RestartAfter string
}

// Deployment is a workload with a pod of its own design. Its size is the group's instance count.
type Deployment struct {
	Name string
	// Files are in the ConfigMap [ConfigMapName].
	Files []File
	Pod   corev1.PodSpec
	// Service has its name, type and ports.
	Service *corev1.Service
	// Unwatched has it count as ready with no look at its pods.
	Unwatched bool
}

// Files is a ConfigMap of generated files.
type Files struct {
	Name  string
	Files []File
	// Live files are rewritten under running pods. A change to any other needs an update.
	Live bool
}

// File is a generated file. Overrides apply to its YSON, whatever format it is written in.
type File struct {
	Name, YSON string
	// Convert turns the YSON into the file's format, if that is another.
	Convert func(yson string) (string, error)
}
