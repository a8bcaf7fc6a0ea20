// Package proof holds aws-pools to the checks of the proof kit.
package proof

import (
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/admit"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/test/kit/proof"
)

func crd(plural string) string {
	return "../../../../deploy/crds/infrastructure.cluster.x-k8s.io_" + plural + ".yaml"
}

func manifest(kind, spec string) string {
	return `{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: ` + kind + `, metadata: {namespace: demo, name: workers}, spec: {` + spec + `}}`
}

// planPool plans for a cluster on EKS, where all ways to find an image apply, unless the pool needs a bucket.
func planPool(pool *infrav1.AWSMachinePool) (any, []string, error) {
	admit.SetDefaults(pool)
	warnings, err := admit.Create(pool)
	if err != nil {
		return nil, warnings, err
	}
	machinePool := &clusterv1.MachinePool{}
	machinePool.Spec.Replicas, machinePool.Spec.Template.Spec.Version = new(int32(2)), "v1.34.3"
	parent := plan.Parent{Kind: capa.KindAWSManagedControlPlane}
	if plan.UsesBucket(pool) {
		parent.Kind = capa.KindAWSCluster
	}
	want, _, err := plan.Preview(plan.Inputs{Pool: pool, MachinePool: machinePool, Parent: parent})
	if err == nil {
		err = want.GroupProblem
	}
	want.RollHash = ""
	// The service writes providerID and providerIDList itself, and reads them back for these.
	group := &resource.Group{Instances: []resource.Instance{{ID: "i-1", Zone: "a"}, {ID: "i-2", Zone: "a"}}}
	return []any{want, plan.ProviderIDs(pool.Spec.ProviderIDList, group), plan.SawGroup(pool)}, warnings, err
}

func TestFields(t *testing.T) {
	const sizes = "minSize: 1, maxSize: 5, "
	t.Run("AWSMachinePool", proof.Fields[*infrav1.AWSMachinePool]{
		CRD: crd("awsmachinepools"),
		Bases: []string{
			manifest("AWSMachinePool", sizes+`awsLaunchTemplate: {}`),
			manifest("AWSMachinePool", sizes+`availabilityZones: [a], refreshPreferences: {minHealthyPercentage: 50}, awsLaunchTemplate: {
				rootVolume: {size: 20, type: gp3}, nonRootVolumes: [{deviceName: /dev/sdb, size: 20, type: gp3}]}`),
			manifest("AWSMachinePool", sizes+`awsLaunchTemplate: {}, ignition: {version: "3.1"}, lifecycleHooks: [
				{name: a, lifecycleTransition: "autoscaling:EC2_INSTANCE_LAUNCHING", roleARN: r, notificationTargetARN: t}]`),
		},
		Values: map[string][]string{"spec.providerIDList": {`["aws:///a/i-2", "aws:///a/i-1"]`}},
		Plan:   planPool,
	}.Test)
}
