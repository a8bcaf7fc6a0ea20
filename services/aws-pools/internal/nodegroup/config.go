package nodegroup

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

func config(spec infrav1.AWSManagedMachinePoolSpec) resource.NodegroupConfig {
	c := resource.NodegroupConfig{
		Labels: spec.Labels, Unavailable: resource.Unavailable{Nodes: 1},
		Repair: spec.NodeRepairConfig != nil && ptr.Deref(spec.NodeRepairConfig.Enabled, false),
	}
	// The schema holds both numbers to 1..100.
	switch u := ptr.Deref(spec.UpdateConfig, infrav1.NodegroupUpdateConfig{}); {
	case u.MaxUnavailable != nil:
		c.Unavailable = resource.Unavailable{Nodes: int32(*u.MaxUnavailable)}
	case u.MaxUnavailablePercentage != nil:
		c.Unavailable = resource.Unavailable{Percent: int32(*u.MaxUnavailablePercentage)}
	}
	for _, t := range spec.Taints {
		taint := resource.NodegroupTaint{Key: t.Key, Value: t.Value, Effect: strings.ToUpper(strings.ReplaceAll(t.Effect, "-", "_"))}
		if !hasSlot(c.Taints, taint) {
			c.Taints = append(c.Taints, taint)
		}
	}
	return c
}

// hasSlot reports whether one of the taints has that key and effect. A Node holds only one such.
func hasSlot(taints []resource.NodegroupTaint, taint resource.NodegroupTaint) bool {
	return slices.ContainsFunc(taints, func(t resource.NodegroupTaint) bool { return t.Key == taint.Key && t.Effect == taint.Effect })
}

// Sizes is what the pool and its MachinePool say of the node group's size.
type Sizes struct {
	Min, Max *int32
	Replicas int32
	// External is set if something else, such as an autoscaler, picks the size.
	External bool
}

func sizes(in Inputs) Sizes {
	bounds := ptr.Deref(in.Pool.Spec.Scaling, infrav1.NodegroupScaling{})
	return Sizes{Min: bounds.MinSize, Max: bounds.MaxSize, Replicas: ptr.Deref(in.MachinePool.Spec.Replicas, 1), External: plan.ExternalReplicas(in.MachinePool)}
}

// Scaling returns all three sizes, as EKS wants them. Have is nil for a new node group.
func (s Sizes) Scaling(have *resource.Scaling) (resource.Scaling, error) {
	present, desired := ptr.Deref(have, resource.Scaling{}), s.Replicas
	floor := min(1, desired)
	if s.External && have != nil {
		// A floor that rose with the size would keep an autoscaler from going back to none.
		desired, floor = present.Desired, min(1, present.Min)
	}
	want := resource.Scaling{Min: ptr.Deref(s.Min, floor), Desired: desired}
	want.Max = ptr.Deref(s.Max, max(1, desired, want.Min, present.Max))

	switch {
	case want.Min < 0 || want.Max < max(1, want.Min):
		return want, condition.Invalid("BadSizes", "spec.scaling gives %d to %d nodes; maxSize must be at least 1, and minSize from 0 to maxSize", want.Min, want.Max)
	case s.External:
		want.Desired = min(max(desired, want.Min), want.Max)
	case desired < want.Min:
		return want, condition.Invalid("ReplicasOutOfRange", "the MachinePool asks for %d replicas, below spec.scaling.minSize of %d; change one of them", desired, want.Min)
	case desired > want.Max:
		return want, condition.Invalid("ReplicasOutOfRange", "the MachinePool asks for %d replicas, above spec.scaling.maxSize of %d; change one of them", desired, want.Max)
	}
	return want, nil
}

// configChange returns the one update that makes have as wanted, and names its parts.
func configChange(have, want resource.NodegroupConfig, external bool) (change resource.NodegroupChange, parts []string) {
	if have.Scaling != want.Scaling {
		change.Scaling, change.KeepDesired = &want.Scaling, external && have.Scaling.Desired == want.Scaling.Desired
		parts = append(parts, "sizes")
	}
	// The spec is the whole set, so any label may go.
	if change.Labels = plan.TagChange(have.Labels, want.Labels, have.Labels); !change.Labels.Empty() {
		parts = append(parts, "labels")
	}
	for _, taint := range want.Taints {
		if !slices.Contains(have.Taints, taint) {
			change.SetTaints = append(change.SetTaints, taint)
		}
	}
	for _, taint := range have.Taints {
		// Setting a taint replaces the one in its slot.
		if !hasSlot(want.Taints, taint) {
			change.RemoveTaints = append(change.RemoveTaints, taint)
		}
	}
	if len(change.SetTaints)+len(change.RemoveTaints) > 0 {
		parts = append(parts, "taints")
	}
	if have.Unavailable != want.Unavailable {
		change.Unavailable, parts = &want.Unavailable, append(parts, "update limits")
	}
	if have.Repair != want.Repair {
		change.Repair, parts = &want.Repair, append(parts, "node repair")
	}
	return change, parts
}

// fixedDifferences names the fields in which a node group is not as wanted, and which EKS
// cannot change. Cluster API Provider AWS accepts edits to some of them, and drops them.
func fixedDifferences(spec infrav1.AWSManagedMachinePoolSpec, want resource.NodegroupBase, have *resource.Nodegroup) (fields []string) {
	note := func(field string, asked, same bool) {
		if asked && !same {
			fields = append(fields, field)
		}
	}
	note("spec.subnetIDs", len(spec.SubnetIDs) > 0, slices.Equal(set(spec.SubnetIDs), set(have.Subnets)))
	note("spec.instanceType", want.InstanceType != "", want.InstanceType == have.InstanceType)
	note("spec.diskSize", want.DiskSize != nil, ptr.Equal(want.DiskSize, have.DiskSize))
	note("spec.amiType", want.AMIType != "", want.AMIType == have.AMIType)
	note("spec.capacityType", want.CapacityType != "", want.CapacityType == have.CapacityType)
	note("spec.roleName", spec.RoleName != "", spec.RoleName == roleName(have.RoleARN))
	return fields
}
