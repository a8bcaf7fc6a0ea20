package rosa

import (
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/manifests"
	"quintet.dev/services/aws-pools/internal/rosa/admit"
	"quintet.dev/services/aws-pools/internal/rosa/plan"
	"quintet.dev/shared/render"
)

// Render returns the node pool that would be sent to OCM. It calls nobody.
func Render(pool *infrav1.ROSAMachinePool, all []client.Object) ([]render.Outside, []string, error) {
	pool = pool.DeepCopy()
	admit.SetDefaults(pool)
	warnings, err := admit.Create(pool)
	if err != nil {
		return nil, nil, err
	}
	if Claim(pool, false) == link.Theirs {
		warnings = append(warnings, NotHandedOver)
	}

	linked, _ := manifests.Links(plan.Kind, pool, all)
	in := plan.Inputs{Pool: pool, MachinePool: linked.MachinePool}
	if in.MachinePool == nil {
		in.MachinePool = &clusterv1.MachinePool{}
		warnings = append(warnings, "no MachinePool in these files names it, so it is taken to have one replica and the channel group stable")
	} else if controlPlane := controlPlaneOf(in.MachinePool, all); controlPlane != nil {
		in.ControlPlane = Versions(controlPlane)
	} else {
		warnings = append(warnings, "its Cluster or ROSAControlPlane is not in these files, so the channel group is taken to be stable, and any version to fit")
	}
	want, err := plan.Want(in)
	if err != nil {
		return nil, nil, err
	}
	if want.VersionProblem != nil {
		return nil, nil, want.VersionProblem
	}
	return []render.Outside{{System: "ocm", Kind: "NodePool", Name: want.NodePool.ID, Spec: want.NodePool}}, warnings, nil
}

func controlPlaneOf(machinePool *clusterv1.MachinePool, all []client.Object) *capa.ROSAControlPlane {
	for _, object := range all {
		cluster, ok := manifests.Upgrade(object).(*clusterv1.Cluster)
		if !ok || cluster.Namespace != machinePool.Namespace || cluster.Name != machinePool.Spec.ClusterName {
			continue
		}
		for _, controlPlane := range render.OfType[*capa.ROSAControlPlane](all) {
			if controlPlane.Namespace == cluster.Namespace && controlPlane.Name == cluster.Spec.ControlPlaneRef.Name {
				return controlPlane
			}
		}
	}
	return nil
}
