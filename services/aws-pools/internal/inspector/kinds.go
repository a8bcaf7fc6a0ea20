package inspector

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/admit"
	"quintet.dev/services/aws-pools/internal/fargate/profile"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/nodegroup"
	"quintet.dev/services/aws-pools/internal/plan"
	rosaadmit "quintet.dev/services/aws-pools/internal/rosa/admit"
	"quintet.dev/shared/inspect"
)

// made reports whether we, or Cluster API Provider AWS, have seen a pool's main resource.
func made(object client.Object) bool {
	seen := func(conditionType string) bool {
		return slices.Contains([]string{"CreateFailed", "Degraded", "Failed", "ProfileDiffers"}, conditionOf(object, conditionType).Reason)
	}
	switch pool := object.(type) {
	case *infrav1.AWSMachinePool:
		return plan.SawGroup(pool)
	case *infrav1.AWSManagedMachinePool:
		return pool.Status.Ready || pool.Status.Replicas > 0 || seen(nodegroup.NodegroupReady)
	case *infrav1.AWSFargateProfile:
		return pool.Status.Ready || seen(profile.ProfileReady)
	case *infrav1.ROSAMachinePool:
		return pool.Status.ID != ""
	}
	return false
}

// mainResource names what a pool is in AWS or OCM.
func mainResource(object client.Object) inspect.Ref {
	switch pool := object.(type) {
	case *infrav1.AWSManagedMachinePool:
		return inAWS("Nodegroup", nodegroup.Name(pool))
	case *infrav1.AWSFargateProfile:
		return inAWS("FargateProfile", profile.Name(pool))
	case *infrav1.ROSAMachinePool:
		return nodePoolRef(pool)
	}
	return inAWS("AutoScalingGroup", object.GetName())
}

// admitted returns admission's answer, which a dry run lacks if the namespace or the webhooks
// are not there yet. Stored is nil for a new pool.
func admitted(stored, object client.Object) (warnings []string, err error) {
	switch pool := object.DeepCopyObject().(type) {
	case *infrav1.AWSMachinePool:
		if admit.SetDefaults(pool); stored == nil {
			return admit.Create(pool)
		}
		return admit.Update(stored.(*infrav1.AWSMachinePool), pool)
	case *infrav1.AWSManagedMachinePool:
		before, _ := stored.(*infrav1.AWSManagedMachinePool)
		nodegroup.SetDefaults(pool)
		return nodegroup.Admit(before, pool, permissive)
	case *infrav1.AWSFargateProfile:
		before, _ := stored.(*infrav1.AWSFargateProfile)
		profile.SetDefaults(pool)
		return profile.Admit(pool, before, permissive)
	case *infrav1.ROSAMachinePool:
		if claimOf(pool) == link.Theirs {
			return nil, nil
		}
		if rosaadmit.SetDefaults(pool); stored == nil {
			return rosaadmit.Create(pool)
		}
		return rosaadmit.Update(stored.(*infrav1.ROSAMachinePool), pool)
	}
	return nil, nil
}
