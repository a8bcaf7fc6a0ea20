// Package admit has the defaults, refusals and warnings of a ROSAMachinePool, for the
// webhooks and for rendering.
package admit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	pooladmit "quintet.dev/services/aws-pools/internal/admit"
	poolplan "quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/rosa/plan"
)

const maxTags = 25

// SetDefaults fills in what the schema does not.
func SetDefaults(pool *infrav1.ROSAMachinePool) {
	spec := &pool.Spec
	spec.NodeDrainGracePeriod = cmp.Or(spec.NodeDrainGracePeriod, "0s")
	spec.UpdateConfig = cmp.Or(spec.UpdateConfig, &infrav1.ROSAUpdateConfig{})
	spec.UpdateConfig.RollingUpdate = cmp.Or(spec.UpdateConfig.RollingUpdate,
		&infrav1.ROSARollingUpdate{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0))})
}

func validate(spec infrav1.ROSAMachinePoolSpec) field.ErrorList {
	tags := field.NewPath("spec", "additionalTags")
	faults := slices.Concat(plan.Faults(spec), plan.NodeFaults(spec), pooladmit.Tags(tags, spec.AdditionalTags))
	if n := len(spec.AdditionalTags); n > maxTags {
		faults = append(faults, field.Invalid(tags, n, fmt.Sprintf("ROSA allows at most %d tags", maxTags)))
	}
	return faults
}

// Create checks a new pool.
func Create(pool *infrav1.ROSAMachinePool) (warnings []string, err error) {
	if pool.Spec.Subnet != "" && pool.Spec.AvailabilityZone != "" {
		warnings = append(warnings, "spec.availabilityZone has no effect: the subnet decides the zone")
	}
	return warnings, pooladmit.Refusal(plan.Kind, pool.Name, validate(pool.Spec))
}

// Update checks a change. It refuses only faults that the change brings, so that an
// object stored under laxer rules stays writable.
func Update(before, after *infrav1.ROSAMachinePool) (warnings []string, err error) {
	faults := pooladmit.NewFaults(validate(before.Spec), validate(after.Spec))
	old, spec := before.Spec, after.Spec
	keep := func(name string, same bool) {
		if !same {
			faults = append(faults, field.Forbidden(field.NewPath("spec", name), "OCM cannot change it; make a new pool"))
		}
	}
	keep("nodePoolName", old.NodePoolName == spec.NodePoolName)
	keep("subnet", old.Subnet == spec.Subnet)
	keep("additionalTags", equality.Semantic.DeepEqual(old.AdditionalTags, spec.AdditionalTags))
	keep("additionalSecurityGroups", plan.SameSet(old.AdditionalSecurityGroups, spec.AdditionalSecurityGroups))
	keep("volumeSize", old.VolumeSize == spec.VolumeSize)
	return cost(before, after), pooladmit.Refusal(plan.Kind, after.Name, faults)
}

func cost(before, after *infrav1.ROSAMachinePool) (warnings []string) {
	if before.Status.ID == "" {
		return nil
	}
	// Cluster API Provider AWS fills an empty zone in.
	if from, to := before.Spec.AvailabilityZone, after.Spec.AvailabilityZone; from != "" && to != "" && from != to {
		warnings = append(warnings, "changing spec.availabilityZone has no effect: OCM cannot move a node pool; make a new one")
	}
	was, errBefore := plan.Want(plan.Inputs{Pool: before, MachinePool: &clusterv1.MachinePool{}})
	want, errAfter := plan.Want(plan.Inputs{Pool: after, MachinePool: &clusterv1.MachinePool{}})
	if errBefore != nil || errAfter != nil {
		return warnings
	}

	changes, instances := plan.Replacing(was.NodePool, want.NodePool).Fields, pooladmit.Instances(before.Status.Replicas)
	if want.Version != "" && want.Version != was.Version {
		changes = append(changes, "spec.version")
		if offered := before.Status.AvailableUpgrades; len(offered) > 0 && !slices.Contains(offered, want.Version) {
			warnings = append(warnings, fmt.Sprintf("spec.version %s is not among the upgrades that OCM offers: %s", want.Version, strings.Join(offered, ", ")))
		}
	}
	switch {
	case before.Status.Replicas == 0:
	case len(changes) > 0:
		warnings = append(warnings, fmt.Sprintf("changing %s replaces %s", strings.Join(changes, ", "), instances))
	case was.RollHash != want.RollHash && plan.HoldsBack(before):
		warnings = append(warnings, fmt.Sprintf("this releases what the condition %s holds back, which replaces %s", plan.Upgrading, instances))
	case before.Annotations[poolplan.RollAnnotation] != after.Annotations[poolplan.RollAnnotation]:
		warnings = append(warnings, "the annotation "+poolplan.RollAnnotation+" replaces no instance here: ROSA replaces nodes only to change them")
	}
	return warnings
}
