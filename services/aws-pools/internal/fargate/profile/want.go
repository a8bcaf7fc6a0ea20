// Package profile decides what an AWSFargateProfile needs in AWS, and what admission says
// of it. It has no client and no clock.
package profile

import (
	"cmp"
	"slices"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/eksname"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/services/aws-pools/internal/role"
)

const maxName = 100

// Name returns the profile's name in EKS.
func Name(p *infrav1.AWSFargateProfile) string { return cmp.Or(p.Spec.ProfileName, defaultName(p)) }

func defaultName(p *infrav1.AWSFargateProfile) string {
	return eksname.Generate(p.Namespace, p.Name, maxName)
}

// Role returns what the profile asks of its pod execution role.
func Role(p *infrav1.AWSFargateProfile, region string, o role.Options) role.Request {
	return role.Request{
		Use: role.Fargate, Name: cmp.Or(p.Spec.RoleName, role.Fargate.DefaultName(o.EnableIAM, p.Spec.ClusterName, Name(p))),
		Path: p.Spec.RolePath, Boundary: p.Spec.RolePermissionsBoundary, Region: region,
		Cluster: p.Spec.ClusterName, ExtraTags: p.Spec.AdditionalTags,
	}
}

// Want returns the profile as it is made. Its ownership tag has the Cluster's name, where
// a node group's has the EKS cluster's: so Cluster API Provider AWS has it.
func Want(p *infrav1.AWSFargateProfile, parent capa.Parent, roleARN string) resource.FargateProfile {
	want := resource.FargateProfile{
		Name: Name(p), Cluster: parent.Spec.EKSClusterName, RoleARN: roleARN,
		Subnets: slices.Clone(p.Spec.SubnetIDs), Tags: role.Tags(p.Spec.ClusterName, p.Spec.AdditionalTags),
	}
	if len(want.Subnets) == 0 {
		want.Subnets = privateSubnets(parent)
	}
	slices.Sort(want.Subnets)
	want.Subnets = slices.Compact(want.Subnets)
	for _, selector := range p.Spec.Selectors {
		want.Selectors = append(want.Selectors, resource.PodSelector{Namespace: selector.Namespace, Labels: selector.Labels})
	}
	return want
}

// privateSubnets has the secondary ones too, which nodes avoid: they are meant for pods.
func privateSubnets(parent capa.Parent) (ids []string) {
	for _, s := range parent.Spec.Network.Subnets {
		if !s.IsPublic && (s.ZoneType == "" || s.ZoneType == "availability-zone") {
			ids = append(ids, cmp.Or(s.ResourceID, s.ID))
		}
	}
	return ids
}
