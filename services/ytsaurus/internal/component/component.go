// Package component describes a cluster's components as data, and builds their objects.
// To add one, write a function that describes it and list that in [describers].
package component

import (
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// describers are in the order in which components are reported, their Cypress patches
// are joined, and updates admit them. The order of starting follows from [Component.After].
var describers = []func(layout.Cluster) []Component{masters, httpProxies, operatorClient, discovery}

// All returns the components that a cluster's spec asks for.
func All(c layout.Cluster) []Component {
	var all []Component
	for _, describe := range describers {
		all = append(all, describe(c)...)
	}
	return all
}

// Component is one node of a cluster's dependency graph.
type Component struct {
	layout.Group
	// Field is where the spec describes it.
	Field string
	// After has the titles of the components that must work before this one starts.
	After []string
	// Token gives the component a Secret with a token of its own.
	Token bool
	// Server is nil for a component with no pods.
	Server *Server
	// Jobs run in order, once the server and the components in JobsAfter work.
	Jobs      []Job
	JobsAfter []string
	Patches   config.Patches
}

// Server is what sets one type of server apart from the others.
type Server struct {
	// Config is the server's own config, and Files are any others, all as YSON.
	Config string
	Files  map[string]string
	Env    []corev1.EnvVar
	// Ports are those besides RPC and monitoring.
	Ports []corev1.ContainerPort
	// Probe replaces the look at the monitoring port.
	Probe     *corev1.HTTPGetAction
	Mounts    []Mount
	PodLabels map[string]string
	// Sidecars are containers as YAML. Their health does not count.
	Sidecars []string
	// Hosts pins the pods to nodes.
	Hosts *corev1.NodeSelectorRequirement
	// Balancer has the type and ports of a Service for clients.
	Balancer *corev1.ServiceSpec
	// FixedSize is for servers that list each other in their config, so that another count is an update.
	FixedSize bool
	// Stateless groups are deleted when they leave the spec.
	Stateless bool
	// RestartAfter is a milestone of the first run, after which the pods restart once.
	RestartAfter string
}

// Job is one run of a script against the masters.
type Job struct {
	// Name names the Job. Runs that share a name share the Job, and differ in Reason.
	Name, Reason string
	// Scripts go into its ConfigMap, and Run is the one to run.
	Scripts map[string]string
	Run     string
	Env     []corev1.EnvVar
	// FirstRun jobs are looked at only while the cluster is Initializing.
	FirstRun bool
	// Milestone is a condition that records this run once a later one has taken over its Job.
	Milestone string
}
