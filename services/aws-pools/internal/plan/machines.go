package plan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/labels/format"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/resource"
)

const poolKind = "AWSMachinePool"

// OwnsMachine reports whether an AWSMachine of the pool's namespace was made for the pool.
// It goes by name, which outlasts a restore from backup.
func OwnsMachine(pool *infrav1.AWSMachinePool, machine *capa.AWSMachine) bool {
	return slices.ContainsFunc(machine.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Kind == poolKind && ref.Name == pool.Name })
}

// NextMachines returns the instances that lack an AWSMachine, and the pool's AWSMachines whose instance has left.
func NextMachines(pool *infrav1.AWSMachinePool, instances []resource.Instance, have []capa.AWSMachine) (missing []resource.Instance, surplus []capa.AWSMachine) {
	members, matched := map[string]bool{}, map[string]bool{}
	for _, instance := range instances {
		members[instance.ProviderID()] = true
	}
	for _, machine := range have {
		matched[machine.Spec.ProviderID] = true
		if !members[machine.Spec.ProviderID] && OwnsMachine(pool, &machine) {
			surplus = append(surplus, machine)
		}
	}
	for _, instance := range instances {
		if !matched[instance.ProviderID()] {
			missing = append(missing, instance)
		}
	}
	return missing, surplus
}

// Machine returns the AWSMachine of an instance. Its name makes a repeated create harmless.
func Machine(in Inputs, instance resource.Instance, details resource.InstanceDetails) *capa.AWSMachine {
	machine := &capa.AWSMachine{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: in.Pool.Namespace, Name: in.Pool.Name + "-" + instance.ID,
			Labels: map[string]string{
				clusterv1.MachinePoolNameLabel: format.MustFormatValue(in.MachinePool.Name),
				clusterv1.ClusterNameLabel:     in.Parent.Cluster,
			},
			// The Machine that Cluster API makes is to be the controller.
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: infrav1.GroupVersion.String(), Kind: poolKind, Name: in.Pool.Name, UID: in.Pool.UID, BlockOwnerDeletion: new(true),
			}},
		},
		Spec: capa.AWSMachineSpec{
			ProviderID: instance.ProviderID(), InstanceID: instance.ID,
			AMI: capa.ByID{ID: details.ImageID}, InstanceType: details.Type, PublicIP: details.PublicIP, SSHKeyName: details.SSHKeyName,
			IAMInstanceProfile: profileName(details.ProfileARN), InstanceMetadataOptions: capa.MachineMetadataOptions(details.Metadata),
			Subnet: capa.ByID{ID: details.SubnetID},
		},
	}
	for _, id := range set(details.SecurityGroups) {
		machine.Spec.AdditionalSecurityGroups = append(machine.Spec.AdditionalSecurityGroups, capa.ByID{ID: id})
	}
	// Without it, a provider that has a watch filter would not see the AWSMachine.
	if shard, ok := in.Pool.Labels[clusterv1.WatchLabel]; ok {
		machine.Labels[clusterv1.WatchLabel] = shard
	}
	return machine
}
