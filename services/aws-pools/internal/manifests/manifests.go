// Package manifests finds a pool's inputs among the objects of some files, where no
// controller has yet linked them by labels and owners.
package manifests

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // Published manifests still use it.
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/render"
)

// Inputs is [Links] for an AWSMachinePool.
func Inputs(pool *infrav1.AWSMachinePool, all []client.Object) (plan.Inputs, []string) {
	linked, warnings := Links("AWSMachinePool", pool, all)
	return plan.Inputs{Pool: pool, MachinePool: linked.MachinePool, Parent: linked.Parent, Bootstrap: linked.Bootstrap}, warnings
}

// Linked is what files say of a pool's surroundings.
type Linked struct {
	// MachinePool is nil if none names the pool.
	MachinePool *clusterv1.MachinePool
	Parent      plan.Parent
	Bootstrap   plan.Bootstrap
}

// Links returns what the objects say of a pool of that kind, and a warning for each link that they lack.
func Links(kind string, pool client.Object, all []client.Object) (in Linked, warnings []string) {
	var objects []client.Object
	for _, object := range all {
		if object.GetNamespace() == pool.GetNamespace() {
			objects = append(objects, Upgrade(object))
		}
	}
	in = Linked{Parent: plan.Parent{Kind: capa.KindAWSCluster, Cluster: "<the Cluster's name>"}}
	in.Parent.Spec.Region = plan.UnknownRegion
	for _, machinePool := range render.OfType[*clusterv1.MachinePool](objects) {
		if ref := machinePool.Spec.Template.Spec.InfrastructureRef; ref.Kind == kind && ref.Name == pool.GetName() {
			in.MachinePool = machinePool
		}
	}
	if in.MachinePool == nil {
		return in, []string{"no MachinePool in these files names it, so its replicas, Kubernetes version and cluster are unknown"}
	}
	in.Bootstrap = bootstrap(in.MachinePool, objects)

	in.Parent.Cluster = in.MachinePool.Spec.ClusterName
	cluster, ok := find[*clusterv1.Cluster](objects, in.Parent.Cluster)
	if !ok {
		return in, []string{fmt.Sprintf("Cluster %s is not in these files; it is taken to have an AWSCluster with no tags or image settings", in.Parent.Cluster)}
	}
	in.Parent.Kind, in.Parent.Name = capa.ParentRef(cluster)
	if parent, ok := find[*capa.AWSManagedControlPlane](objects, in.Parent.Name); ok && in.Parent.EKS() {
		in.Parent.Spec, in.Parent.Status = parent.Spec, parent.Status
	} else if parent, ok := find[*capa.AWSCluster](objects, in.Parent.Name); ok && in.Parent.Kind == capa.KindAWSCluster {
		in.Parent.Spec, in.Parent.Status = parent.Spec, parent.Status
	} else {
		warnings = append(warnings, fmt.Sprintf("the AWSCluster or AWSManagedControlPlane of Cluster %s is not in these files; it is taken to have no tags or image settings", cluster.Name))
	}
	return in, warnings
}

func bootstrap(machinePool *clusterv1.MachinePool, objects []client.Object) plan.Bootstrap {
	b := plan.Bootstrap{SecretName: ptr.Deref(machinePool.Spec.Template.Spec.Bootstrap.DataSecretName, "")}
	if secret, ok := find[*corev1.Secret](objects, b.SecretName); ok {
		read := func(key string) string { return cmp.Or(secret.StringData[key], string(secret.Data[key])) }
		data := []byte(read("value"))
		b.Hash, b.Size, b.Format = plan.Hash(data), len(data), read("format")
	}
	return b
}

func find[T client.Object](objects []client.Object, name string) (found T, ok bool) {
	for _, object := range render.OfType[T](objects) {
		if object.GetName() == name {
			found, ok = object, true
		}
	}
	return found, ok
}

// Upgrade returns a v1beta1 Cluster or MachinePool as v1beta2, with the fields that lead
// from one to a pool and its inputs. Any other object is returned as it is.
func Upgrade(object client.Object) client.Object {
	switch old := object.(type) {
	case *clusterv1beta1.Cluster:
		return &clusterv1.Cluster{ObjectMeta: old.ObjectMeta, Spec: clusterv1.ClusterSpec{
			ControlPlaneRef: reference(old.Spec.ControlPlaneRef), InfrastructureRef: reference(old.Spec.InfrastructureRef), Paused: &old.Spec.Paused,
		}}
	case *clusterv1beta1.MachinePool:
		machine := old.Spec.Template.Spec
		return &clusterv1.MachinePool{ObjectMeta: old.ObjectMeta, Spec: clusterv1.MachinePoolSpec{
			ClusterName: old.Spec.ClusterName, Replicas: old.Spec.Replicas, FailureDomains: old.Spec.FailureDomains,
			Template: clusterv1.MachineTemplateSpec{Spec: clusterv1.MachineSpec{
				ClusterName: machine.ClusterName, Version: ptr.Deref(machine.Version, ""), InfrastructureRef: reference(&machine.InfrastructureRef),
				Bootstrap: clusterv1.Bootstrap{ConfigRef: reference(machine.Bootstrap.ConfigRef), DataSecretName: machine.Bootstrap.DataSecretName},
			}},
		}}
	}
	return object
}

func reference(ref *corev1.ObjectReference) clusterv1.ContractVersionedObjectReference {
	if ref == nil {
		return clusterv1.ContractVersionedObjectReference{}
	}
	return clusterv1.ContractVersionedObjectReference{APIGroup: ref.GroupVersionKind().Group, Kind: ref.Kind, Name: ref.Name}
}
