package standin

import (
	"fmt"
	"strings"
)

// Cluster gives the manifests of a namespace and of a cluster in it that the stand-in will
// make ready. All its objects have its name.
type Cluster struct {
	Namespace, Name, Region string
	// Spec is more fields of the pools' parent, in YAML's flow style.
	Spec string
}

const (
	infrastructureGroup = "infrastructure.cluster.x-k8s.io"
	controlPlaneGroup   = "controlplane.cluster.x-k8s.io"
)

// SelfManaged has an AWSCluster for parent.
func (c Cluster) SelfManaged() string {
	return c.manifests(c.object(infrastructureGroup, "AWSCluster", c.parentSpec("")), c.ref("infrastructureRef", infrastructureGroup, "AWSCluster"))
}

// EKS has an AWSManagedControlPlane, by default of Kubernetes 1.34.
func (c Cluster) EKS() string {
	return c.managed("AWSManagedCluster", "AWSManagedControlPlane", "v1.34")
}

// ROSA has a ROSAControlPlane, by default of OpenShift 4.18.5.
func (c Cluster) ROSA() string { return c.managed("ROSACluster", "ROSAControlPlane", "4.18.5") }

func (c Cluster) managed(infrastructure, controlPlane, version string) string {
	return c.manifests(c.object(infrastructureGroup, infrastructure, "")+c.object(controlPlaneGroup, controlPlane, c.parentSpec(version)),
		c.ref("infrastructureRef", infrastructureGroup, infrastructure)+", "+c.ref("controlPlaneRef", controlPlaneGroup, controlPlane))
}

func (c Cluster) parentSpec(version string) string {
	spec := "region: " + c.Region + ", "
	if version != "" && !strings.Contains(c.Spec, "version:") {
		spec += "version: " + version + ", "
	}
	return spec + c.Spec
}

func (c Cluster) manifests(providers, refs string) string {
	return fmt.Sprintf("\n{apiVersion: v1, kind: Namespace, metadata: {name: %q}}", c.Namespace) + providers + c.object("cluster.x-k8s.io", "Cluster", refs)
}

func (c Cluster) object(group, kind, spec string) string {
	return fmt.Sprintf("\n---\n{apiVersion: %s/v1beta2, kind: %s, metadata: {namespace: %q, name: %q}, spec: {%s}}", group, kind, c.Namespace, c.Name, spec)
}

func (c Cluster) ref(field, group, kind string) string {
	return fmt.Sprintf("%s: {apiGroup: %s, kind: %s, name: %q}", field, group, kind, c.Name)
}
