package validate

import (
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
)

// remoteGroup is what the kinds that join a RemoteYtsaurus have in common.
type remoteGroup struct {
	group
	common  *ytv1.CommonSpec
	cluster *corev1.LocalObjectReference
}

func remoteGroupOf(object client.Object) (remoteGroup, bool) {
	switch o := object.(type) {
	case *ytv1.RemoteDataNodes:
		return remoteGroup{nodeGroup(ytv1.ComponentDataNode, specPath, &o.Spec.InstanceSpec, o.Spec.NodeGroup), &o.Spec.CommonSpec, o.Spec.RemoteClusterSpec}, true
	case *ytv1.RemoteExecNodes:
		return remoteGroup{execGroup(specPath, &o.Spec.ExecNodesSpec), &o.Spec.CommonSpec, o.Spec.RemoteClusterSpec}, true
	case *ytv1.RemoteTabletNodes:
		return remoteGroup{nodeGroup(ytv1.ComponentTabletNode, specPath, &o.Spec.InstanceSpec, o.Spec.NodeGroup), &o.Spec.CommonSpec, o.Spec.RemoteClusterSpec}, true
	case *ytv1.OffshoreDataGateways:
		return remoteGroup{group{kind: ytv1.ComponentOffshoreDataGateway, path: specPath, spec: &o.Spec.InstanceSpec}, &o.Spec.CommonSpec, o.Spec.RemoteClusterSpec}, true
	}
	return remoteGroup{}, false
}

// Remote checks a remote group by itself. Its schema has all the rules of a RemoteYtsaurus.
func Remote(object client.Object) field.ErrorList {
	r, ok := remoteGroupOf(object)
	if !ok {
		return nil
	}
	var f Findings
	if r.cluster == nil || r.cluster.Name == "" {
		f.add(field.Required(specPath.Child("remoteClusterSpec", "name"), "name the RemoteYtsaurus in this namespace to join"))
	}
	const noDelivery = "logs are delivered only from a Ytsaurus's own groups; remove it"
	if r.common.Timbertruck != nil {
		f.add(field.Invalid(specPath.Child("timbertruck"), r.common.Timbertruck, noDelivery))
	}
	for i, logger := range r.spec.StructuredLoggers {
		if logger.EnableDelivery != nil {
			f.add(field.Forbidden(specPath.Child("structuredLoggers").Index(i).Child("enableDelivery"), noDelivery))
		}
	}
	f.image(r.group, r.common)
	f.loggers(r.group)
	return f.Errors
}

// RemoteDoubts warns of what would be refused in a Ytsaurus's own group. Such manifests apply today.
func RemoteDoubts(object client.Object) []string {
	var f Findings
	if r, ok := remoteGroupOf(object); ok {
		f.tolerate(server(r.group, r.common))
		f.tolerate(Findings{Errors: apivalidation.ValidateAnnotations(r.common.ExtraPodAnnotations, specPath.Child("extraPodAnnotations"))})
	}
	return f.Warnings
}

// Twin returns an error if two objects would make others of the same names: two clusters in
// one namespace, or two remote groups, whose ConfigMap's name holds only their kind and spec.name.
func Twin(object, other client.Object) *field.Error {
	if yt, ok := object.(*ytv1.Ytsaurus); ok {
		if neighbour, ok := other.(*ytv1.Ytsaurus); ok {
			return Neighbour(yt, neighbour)
		}
	}
	a, isGroup := remoteGroupOf(object)
	b, _ := remoteGroupOf(other)
	if !isGroup || !a.is(b.group) || object.GetNamespace() != other.GetNamespace() || object.GetName() == other.GetName() {
		return nil
	}
	rival := reflect.TypeOf(other).Elem().Name() + " " + other.GetName()
	if a.nameField == "" {
		return field.Forbidden(field.NewPath("metadata", "namespace"), fmt.Sprintf("%s already holds %s, and the two would share a ConfigMap; use another namespace", other.GetNamespace(), rival))
	}
	return field.Invalid(specPath.Child(a.nameField), a.name, rival+" has this name, and the two would share a ConfigMap; choose another")
}
