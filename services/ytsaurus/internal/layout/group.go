// Package layout says what a cluster's parts are called, and where they are reached.
package layout

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
)

// The labels that find a cluster's objects. They are in selectors and pod templates,
// so they stay as ytsaurus-k8s-operator writes them.
const (
	LabelCluster   = "ytsaurus.tech/cluster-name"
	LabelSelector  = "yt_component"
	LabelKind      = "app.kubernetes.io/name"
	LabelGroup     = "app.kubernetes.io/component"
	LabelManagedBy = "app.kubernetes.io/managed-by"
	ManagedBy      = "ytsaurus-k8s-operator"
)

// DefaultGroup is the group whose name is left out of its objects' names.
const DefaultGroup = "default"

// Kind holds the names and ports of one type of component.
type Kind struct {
	Type ytv1.ComponentType
	// Name is the X in ytserver-X and yt-X.
	Name string
	// Short names the StatefulSet, and Service its headless Service.
	Short, Service          string
	RPCPort, MonitoringPort int32
}

// Stem begins the names of most objects of this kind.
func (k Kind) Stem() string { return "yt-" + k.Name }

// Group is a set of like servers, or a component that has none.
type Group struct {
	Cluster Cluster
	Kind    Kind
	// Name is a node group's name, a proxy's role or a secondary cell's tag.
	Name string
	Spec *ytv1.InstanceSpec
}

func (g Group) suffix() string {
	if g.Name == "" || g.Name == DefaultGroup {
		return ""
	}
	return "-" + g.Name
}

// Title is the group's name in conditions, such as HttpProxy-control.
func (g Group) Title() string { return string(g.Kind.Type) + g.suffix() }

// Stem begins the names of most of the group's objects, such as yt-http-proxy-control.
func (g Group) Stem() string { return g.Kind.Stem() + g.suffix() }

// ShortName is the group's name in summaries, such as hp-control.
func (g Group) ShortName() string { return g.Kind.Short + g.suffix() }

// StatefulSet names the group's StatefulSet.
func (g Group) StatefulSet() string { return g.Cluster.Qualify(g.ShortName()) }

// Headless names the Service that gives the group's pods their DNS names.
func (g Group) Headless() string { return g.Cluster.Qualify(g.Kind.Service + g.suffix()) }

// Balancer names the Service that clients use.
func (g Group) Balancer() string { return g.Cluster.Qualify(g.Kind.Service + g.suffix() + "-lb") }

// Selector picks the group's pods.
func (g Group) Selector() map[string]string {
	return map[string]string{LabelSelector: g.Cluster.resource() + "-" + g.Stem()}
}

// Labels go on each of the group's objects.
func (g Group) Labels() map[string]string {
	return Merge(g.Selector(), map[string]string{
		LabelGroup:                  g.Stem(),
		LabelKind:                   g.Kind.Stem(),
		LabelManagedBy:              ManagedBy,
		LabelCluster:                g.Cluster.Name,
		"app.kubernetes.io/part-of": "yt-" + g.Cluster.Name,
	})
}

// FixedLabels are those by which pods are found, so users cannot replace them.
var FixedLabels = []string{LabelSelector, LabelCluster, LabelGroup}

// LabelsUnder returns the labels of a server's pods, with the user's laid over them.
func (g Group) LabelsUnder(users map[string]string) map[string]string {
	own := g.Labels()
	labels := Merge(own, users)
	for _, key := range FixedLabels {
		labels[key] = own[key]
	}
	return labels
}

// Host is the DNS name of one of the group's pods.
func (g Group) Host(pod string) string {
	return fmt.Sprintf("%s.%s.%s.svc.%s", pod, g.Headless(), g.Cluster.Namespace, g.Cluster.Domain)
}

// Addresses are the RPC addresses of the given hosts or, with none, of the group's pods.
func (g Group) Addresses(hosts ...string) []string {
	if len(hosts) == 0 {
		for i := range g.Spec.InstanceCount {
			hosts = append(hosts, g.Host(fmt.Sprintf("%s-%d", g.StatefulSet(), i)))
		}
	}
	addresses := make([]string, len(hosts))
	for i, host := range hosts {
		addresses[i] = fmt.Sprintf("%s:%d", host, g.Kind.RPCPort)
	}
	return addresses
}

// MonitoringPort is where the group's servers export metrics.
func (g Group) MonitoringPort() int32 { return ptr.Deref(g.Spec.MonitoringPort, g.Kind.MonitoringPort) }

// Image is what the group's servers run.
func (g Group) Image() string { return ptr.Deref(g.Spec.Image, g.Cluster.Spec.CoreImage) }

// MinReady is how many of count pods must be ready.
func MinReady(spec *ytv1.InstanceSpec, count int32) int32 {
	return min(ptr.Deref(spec.MinReadyInstanceCount, count), count)
}

// Pod returns the group's pod settings laid over the cluster's.
func (g Group) Pod() ytv1.PodSpec {
	own, common := g.Spec.PodSpec, g.Cluster.Spec.PodSpec
	own.PodLabels = Merge(common.PodLabels, own.PodLabels)
	own.PodAnnotations = Merge(common.PodAnnotations, own.PodAnnotations)
	if len(own.NodeSelector) == 0 {
		own.NodeSelector = common.NodeSelector
	}
	if len(own.Tolerations) == 0 {
		own.Tolerations = common.Tolerations
	}
	own.RuntimeClassName = cmp.Or(own.RuntimeClassName, common.RuntimeClassName)
	own.HostNetwork = cmp.Or(own.HostNetwork, common.HostNetwork, new(false))
	own.SetHostnameAsFQDN = cmp.Or(own.SetHostnameAsFQDN, common.SetHostnameAsFQDN, new(true))
	own.DNSPolicy = cmp.Or(own.DNSPolicy, common.DNSPolicy)
	if own.DNSPolicy == nil && *own.HostNetwork {
		own.DNSPolicy = new(corev1.DNSClusterFirstWithHostNet)
	}
	own.DNSConfig = cmp.Or(own.DNSConfig, common.DNSConfig)
	own.TerminationGracePeriodSeconds = cmp.Or(own.TerminationGracePeriodSeconds, common.TerminationGracePeriodSeconds)
	own.NativeTransport = cmp.Or(own.NativeTransport, common.NativeTransport)
	return own
}

// Location returns the path of the group's first location of that type, or "".
func (g Group) Location(locationType ytv1.LocationType) string {
	for _, location := range g.Spec.Locations {
		if location.LocationType == locationType {
			return location.Path
		}
	}
	return ""
}

// MountOf returns the mount that holds a directory, or nil. Later mounts cover earlier ones.
func MountOf(mounts []corev1.VolumeMount, directory string) *corev1.VolumeMount {
	for _, mount := range slices.Backward(mounts) {
		if Within(directory, mount.MountPath) {
			return &mount
		}
	}
	return nil
}

// Within reports whether a directory is parent, or lies below it.
func Within(directory, parent string) bool {
	return strings.HasPrefix(path.Clean(directory)+"/", strings.TrimSuffix(path.Clean(parent), "/")+"/")
}

// Merge returns a new map with the entries of all layers; later ones win.
func Merge(layers ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}
