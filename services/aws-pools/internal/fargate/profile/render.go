package profile

import (
	"fmt"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/manifests"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/services/aws-pools/internal/role"
	"quintet.dev/shared/render"
)

type rendered struct {
	resource.FargateProfile

	Region string `json:"region"`
}

// Render returns the profile that the manifests would make, with the service's flags at
// their defaults. What only AWS or a cluster knows is described in angle brackets.
func Render(p *infrav1.AWSFargateProfile, all []client.Object) ([]render.Outside, []string, error) {
	p = p.DeepCopy()
	SetDefaults(p)
	warnings, err := Admit(p, nil, role.Options{})
	if err != nil {
		return nil, nil, err
	}
	parent, err := parentIn(all, p)
	if err != nil {
		return nil, nil, err
	}
	if parent.Spec.Region == "" {
		parent.Spec.Region = "<the cluster's region>"
		warnings = append(warnings, fmt.Sprintf("Cluster %s or its AWSManagedControlPlane is not in these files, so its region and subnets are unknown", p.Spec.ClusterName))
	}
	if p.Spec.RoleName == "" {
		warnings = append(warnings, "with --enable-iam the service makes and uses the role "+Role(p, "", role.Options{EnableIAM: true}).Name+" instead")
	}
	want := Preview(p, parent, role.Options{})
	if err := Creatable(p, want); err != nil {
		return nil, nil, err
	}
	return []render.Outside{{System: "aws", Kind: "FargateProfile", Name: want.Name, Spec: rendered{want, parent.Spec.Region}}}, warnings, nil
}

// Preview is [Want] without AWS. What is not known is described in angle brackets.
func Preview(p *infrav1.AWSFargateProfile, parent capa.Parent, o role.Options) resource.FargateProfile {
	if parent.Spec.EKSClusterName == "" {
		parent.Spec.EKSClusterName = "<the EKS cluster's name>"
	}
	want := Want(p, parent, "<the ARN of role "+Role(p, "", o).Name+">")
	if len(p.Spec.SubnetIDs) == 0 && !described(parent.Spec.Network.Subnets) {
		want.Subnets = []string{"<the cluster's private subnets>"}
	}
	return want
}

// described reports whether the provider has filled the subnets in: a manifest need give only their IDs.
func described(subnets []capa.Subnet) bool {
	for _, s := range subnets {
		if s.AvailabilityZone == "" {
			return false
		}
	}
	return len(subnets) > 0
}

// parentIn returns an empty parent if the objects lack it.
func parentIn(all []client.Object, p *infrav1.AWSFargateProfile) (parent capa.Parent, err error) {
	for _, object := range all {
		if cluster, ok := manifests.Upgrade(object).(*clusterv1.Cluster); ok && cluster.Namespace == p.Namespace && cluster.Name == p.Spec.ClusterName {
			if parent.Kind, parent.Name = capa.ParentRef(cluster); parent.Kind != "" && !parent.EKS() {
				return parent, fmt.Errorf("spec.clusterName is %s, which has no AWSManagedControlPlane; Fargate needs an EKS cluster", cluster.Name)
			}
		}
	}
	for _, plane := range render.OfType[*capa.AWSManagedControlPlane](all) {
		if plane.Namespace == p.Namespace && plane.Name == parent.Name {
			parent.Spec = plane.Spec
		}
	}
	return parent, nil
}
