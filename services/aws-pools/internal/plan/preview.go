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

// UnknownRegion is the region of a parent that is not at hand.
const UnknownRegion = "<the cluster's region>"

// unknowns lists the values that only AWS or a running cluster knows.
type unknowns []string

// stand notes one, and returns the description in angle brackets that stands for it.
func (u *unknowns) stand(what string) string {
	*u = append(*u, what)
	return "<" + what + ">"
}

// Preview is [Want] without AWS, and unresolved says what was not known. The MachinePool may be nil.
func Preview(in Inputs) (want Wanted, unresolved []string, err error) {
	var unknown unknowns
	template, secretKnown := in.template(), in.Bootstrap.Hash != ""
	found, err := template.assume(&unknown)
	if err != nil {
		return Wanted{}, nil, err
	}
	in.MachinePool, in.Parent, in.Bootstrap = template.MachinePool, template.Parent, template.Bootstrap
	if q, _ := Queries(in); len(q.Subnets) > 0 {
		found.Subnets = []resource.Subnet{{ID: unknown.stand("the subnets matching " + DescribeFilters(q.Subnets))}}
	}
	if len(in.Pool.Spec.Subnets) == 0 && !placed(in.Parent) {
		in.Parent.Spec.Network.Subnets = unknownSubnets(in, unknown.stand)
	}
	if UsesBucket(in.Pool) && in.Parent.Spec.S3Bucket == nil && (!secretKnown || in.Parent.Spec.Region == UnknownRegion) && !in.Parent.EKS() {
		in.Parent.Spec.S3Bucket = &capa.S3Bucket{Name: unknown.stand("the bucket in the AWSCluster's spec.s3Bucket")}
	}
	if !secretKnown && !in.Parent.EKS() {
		in.Bootstrap.Format = formatIgnition
	}
	want, err = Want(in, found)
	return want, unknown, err
}

// Preview is Data without AWS, and unresolved says what was not known. The MachinePool may be nil.
func (in TemplateInputs) Preview() (data resource.TemplateData, unresolved []string, err error) {
	var unknown unknowns
	found, err := in.assume(&unknown)
	if err != nil {
		return data, nil, err
	}
	data, err = in.Data(found)
	return data, unknown, err
}

// assume fills the gaps in the inputs, and answers their queries, with descriptions.
func (in *TemplateInputs) assume(unknown *unknowns) (found resource.Found, err error) {
	const anyVersion = "0.0.0"
	alone := in.MachinePool == nil
	if alone {
		in.MachinePool = &clusterv1.MachinePool{}
		in.MachinePool.Annotations = map[string]string{clusterv1.ReplicasManagedByAnnotation: ""}
		in.MachinePool.Spec.Template.Spec.Version = anyVersion
	}
	q, err := in.Queries()
	if err != nil {
		return found, err
	}
	if alone {
		q.Image.Name = strings.ReplaceAll(q.Image.Name, anyVersion, "VERSION")
	}

	if found.Image.ID = q.Image.ID; found.Image.ID == "" {
		found.Image.ID = unknown.stand(DescribeImage(q.Image))
	}
	if q.Image.NeedRoot {
		found.Image.RootDevice = unknown.stand("the image's root device")
	}
	for _, filters := range q.SecurityGroups {
		found.SecurityGroups = append(found.SecurityGroups, []string{unknown.stand("the security groups matching " + DescribeFilters(filters))})
	}

	if in.Parent.TagName() == "" {
		in.Parent.Spec.EKSClusterName = unknown.stand("the EKS cluster's name")
	}
	groups := map[string]capa.SecurityGroup{}
	maps.Copy(groups, in.Parent.Status.NetworkStatus.SecurityGroups)
	for _, role := range SecurityGroupRoles(in.Parent) {
		if groups[role].ID == "" {
			groups[role] = capa.SecurityGroup{ID: unknown.stand("the cluster's " + role + " security group")}
		}
	}
	in.Parent.Status.NetworkStatus.SecurityGroups = groups
	if in.Bootstrap.SecretName == "" {
		in.Bootstrap.SecretName = unknown.stand("the bootstrap Secret's name")
	}
	if in.Bootstrap.Hash == "" {
		in.Bootstrap.Hash = unknown.stand("the bootstrap data's hash")
	}
	return found, nil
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
