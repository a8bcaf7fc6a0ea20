package plan

import (
	"cmp"
	"slices"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

// subnets returns the IDs of the group's subnets.
func subnets(in Inputs, found resource.Found) ([]string, error) {
	spec := in.Pool.Spec
	var ids []string
	for _, ref := range spec.Subnets {
		if ref.ID != "" {
			ids = append(ids, ref.ID)
		}
	}
	if slices.ContainsFunc(spec.Subnets, byFilter) {
		named := len(ids)
		for _, subnet := range found.Subnets {
			if !secondary(subnet.Tags) {
				ids = append(ids, subnet.ID)
			}
		}
		if len(ids) == named {
			return nil, condition.Invalid("NoSubnets", "no subnet matches all the filters of spec.subnets together; loosen them, or give IDs")
		}
	}
	return Subnets(Placement{
		IDs: ids, Zones: spec.AvailabilityZones, Type: spec.AvailabilityZoneSubnetType, FailureDomains: in.MachinePool.Spec.FailureDomains, Parent: in.Parent,
	})
}

// Placement is what decides a pool's subnets.
type Placement struct {
	IDs, Zones     []string
	Type           infrav1.SubnetType
	FailureDomains []string
	Parent         Parent
}

// Subnets returns the IDs of a pool's subnets, by the first rule that applies.
func Subnets(in Placement) ([]string, error) {
	switch {
	case len(in.IDs) > 0:
		return set(in.IDs), nil
	case len(in.Zones) > 0:
		return subnetsInZones(in, "spec.availabilityZones", in.Zones)
	case len(in.FailureDomains) > 0:
		return subnetsInZones(in, "the MachinePool's spec.failureDomains", in.FailureDomains)
	}

	ids := parentSubnets(in.Parent, infrav1.SubnetTypePrivate, func(capa.Subnet) bool { return true })
	if len(ids) == 0 {
		return nil, condition.Invalid("NoSubnets", "%s has no private subnet; name the pool's subnets, or set spec.availabilityZones", in.Parent)
	}
	return set(ids), nil
}

func subnetsInZones(in Placement, field string, zones []string) ([]string, error) {
	kind := cmp.Or(in.Type, infrav1.SubnetTypeAll)
	var ids []string
	for _, zone := range zones {
		inZone := parentSubnets(in.Parent, kind, func(s capa.Subnet) bool { return s.AvailabilityZone == zone })
		if len(inZone) == 0 {
			return nil, condition.Invalid("NoSubnets",
				"%s has %s, where %s has no subnet of type %q; drop that zone, or add a subnet there", field, zone, in.Parent, kind)
		}
		ids = append(ids, inZone...)
	}
	return set(ids), nil
}

func parentSubnets(parent Parent, kind infrav1.SubnetType, keep func(capa.Subnet) bool) []string {
	var ids []string
	for _, s := range parent.Spec.Network.Subnets {
		edge := s.ZoneType == "local-zone" || s.ZoneType == "wavelength-zone"
		fits := kind == infrav1.SubnetTypeAll || s.IsPublic == (kind == infrav1.SubnetTypePublic) && !secondary(s.Tags)
		if fits && !edge && keep(s) {
			ids = append(ids, cmp.Or(s.ResourceID, s.ID))
		}
	}
	return ids
}

// secondary subnets hold pods' addresses, not nodes.
func secondary(tags map[string]string) bool { return tags[tagAssociation] == "secondary" }

// SecurityGroupRoles returns the roles of the parent's groups that every node joins.
func SecurityGroupRoles(parent Parent) []string {
	if parent.EKS() {
		return []string{"node", "node-eks-additional"}
	}
	return []string{"node", "lb"}
}

func securityGroups(in TemplateInputs, found resource.Found) ([]string, error) {
	var ids []string
	for _, role := range SecurityGroupRoles(in.Parent) {
		id := in.Parent.Status.NetworkStatus.SecurityGroups[role].ID
		if id == "" {
			return nil, condition.Waiting("WaitingForSecurityGroups", "%s has no %q security group in status.networkStatus yet", in.Parent, role)
		}
		ids = append(ids, id)
	}
	matches := found.SecurityGroups
	for i, ref := range in.Spec.AdditionalSecurityGroups {
		switch {
		case ref.ID != "":
			ids = append(ids, ref.ID)
		case !byFilter(ref):
		case len(matches) == 0 || len(matches[0]) == 0:
			// Going on without the group would replace every instance with one that lacks it.
			return nil, condition.Invalid("NoSecurityGroup",
				"no security group matches spec.awsLaunchTemplate.additionalSecurityGroups[%d] (%s); correct or remove it", i, DescribeFilters(filters(ref)))
		default:
			ids, matches = append(ids, matches[0]...), matches[1:]
		}
	}
	return set(ids), nil
}

// set returns the distinct values in order.
func set(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }
