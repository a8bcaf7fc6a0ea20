package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/resource"
)

// Preview is [Want] without AWS. A description in angle brackets stands for each value
// that only AWS or a running cluster knows, and unresolved says what those are.
// The MachinePool may be nil.
func Preview(in Inputs) (want Wanted, unresolved []string, err error) {
	unknown := func(what string) string {
		unresolved = append(unresolved, what)
		return "<" + what + ">"
	}
	const anyVersion = "0.0.0"
	alone := in.MachinePool == nil
	if alone {
		in.MachinePool = &clusterv1.MachinePool{}
		in.MachinePool.Annotations = map[string]string{clusterv1.ReplicasManagedByAnnotation: ""}
		in.MachinePool.Spec.Template.Spec.Version = anyVersion
	}
	q, err := Queries(in)
	if err != nil {
		return Wanted{}, nil, err
	}
	if alone {
		q.Image.Name = strings.ReplaceAll(q.Image.Name, anyVersion, "VERSION")
	}

	var found resource.Found
	if found.Image.ID = q.Image.ID; found.Image.ID == "" {
		found.Image.ID = unknown(DescribeImage(q.Image))
	}
	if q.Image.NeedRoot {
		found.Image.RootDevice = unknown("the image's root device")
	}
	if len(q.Subnets) > 0 {
		found.Subnets = []resource.Subnet{{ID: unknown("the subnets matching " + DescribeFilters(q.Subnets))}}
	}
	for _, filters := range q.SecurityGroups {
		found.SecurityGroups = append(found.SecurityGroups, []string{unknown("the security groups matching " + DescribeFilters(filters))})
	}

	if in.Parent.TagName() == "" {
		in.Parent.Spec.EKSClusterName = unknown("the EKS cluster's name")
	}
	groups := map[string]capa.SecurityGroup{}
	maps.Copy(groups, in.Parent.Status.NetworkStatus.SecurityGroups)
	for _, role := range SecurityGroupRoles(in.Parent) {
		if groups[role].ID == "" {
			groups[role] = capa.SecurityGroup{ID: unknown("the cluster's " + role + " security group")}
		}
	}
	in.Parent.Status.NetworkStatus.SecurityGroups = groups
	if len(in.Pool.Spec.Subnets) == 0 && !placed(in.Parent) {
		in.Parent.Spec.Network.Subnets = unknownSubnets(in, unknown)
	}
	if in.Bootstrap.SecretName == "" {
		in.Bootstrap.SecretName = unknown("the bootstrap Secret's name")
	}
	if in.Bootstrap.Hash == "" {
		in.Bootstrap.Hash = unknown("the bootstrap data's hash")
	}

	want, err = Want(in, found)
	return want, unresolved, err
}

// placed reports whether the zones of the parent's subnets are known. The provider
// fills them in, also for subnets that a manifest gives by ID.
func placed(parent Parent) bool {
	subnets := parent.Spec.Network.Subnets
	return len(subnets) > 0 && !slices.ContainsFunc(subnets, func(s capa.Subnet) bool { return s.AvailabilityZone == "" })
}

func unknownSubnets(in Inputs, unknown func(string) string) []capa.Subnet {
	zones := in.Pool.Spec.AvailabilityZones
	if len(zones) == 0 {
		zones = in.MachinePool.Spec.FailureDomains
	}
	if len(zones) == 0 {
		return []capa.Subnet{{ID: unknown("the cluster's private subnets")}}
	}
	kind := cmp.Or(in.Pool.Spec.AvailabilityZoneSubnetType, infrav1.SubnetTypeAll)
	var subnets []capa.Subnet
	for _, zone := range zones {
		subnets = append(subnets, capa.Subnet{
			ID: unknown("the cluster's subnets (" + string(kind) + ") in " + zone), AvailabilityZone: zone, IsPublic: kind == infrav1.SubnetTypePublic,
		})
	}
	return subnets
}

// Changes names what in an update of a pool replaces instances, as far as the two
// objects alone can tell.
func Changes(before, after *infrav1.AWSMachinePool) []string {
	preview := func(pool *infrav1.AWSMachinePool) (Wanted, error) {
		in := Inputs{Pool: pool}
		// Only on EKS does the family pick the image.
		if cmp.Or(before.Spec.AWSLaunchTemplate.AMI.EKSLookupType, after.Spec.AWSLaunchTemplate.AMI.EKSLookupType) != "" {
			in.Parent.Kind = capa.KindAWSManagedControlPlane
		}
		want, _, err := Preview(in)
		return want, err
	}
	a, errBefore := preview(before)
	b, errAfter := preview(after)
	if errBefore != nil || errAfter != nil {
		return nil
	}
	changes := Replacing(a.Template, b.Template)
	if before.Annotations[RollAnnotation] != after.Annotations[RollAnnotation] {
		changes = append(changes, "the annotation "+RollAnnotation)
	}
	return changes
}
