package cloud

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"quintet.dev/services/aws-pools/internal/resource"
)

// fromNodegroup sorts every list, so that the poller takes no new order for a change.
func fromNodegroup(g *ekstypes.Nodegroup) *resource.Nodegroup {
	group := &resource.Nodegroup{
		ARN: aws.ToString(g.NodegroupArn), Status: string(g.Status), RoleARN: aws.ToString(g.NodeRole), Tags: g.Tags,
		Runs: resource.NodegroupVersion{Kubernetes: aws.ToString(g.Version), Release: aws.ToString(g.ReleaseVersion)},
		NodegroupBase: resource.NodegroupBase{
			Subnets: slices.Sorted(slices.Values(g.Subnets)), CapacityType: string(g.CapacityType), AMIType: string(g.AmiType),
			InstanceType: strings.Join(g.InstanceTypes, ","), DiskSize: g.DiskSize,
		},
		// One node at a time is EKS's default.
		NodegroupConfig: resource.NodegroupConfig{Labels: g.Labels, Unavailable: resource.Unavailable{Nodes: 1}},
	}
	if t := g.LaunchTemplate; t != nil {
		// EKS stores a number even if it was given $Latest.
		group.Runs.TemplateID = aws.ToString(t.Id)
		group.Runs.TemplateVersion, _ = strconv.ParseInt(aws.ToString(t.Version), 10, 64)
	}
	if c := g.ScalingConfig; c != nil {
		group.Scaling = resource.Scaling{Min: aws.ToInt32(c.MinSize), Max: aws.ToInt32(c.MaxSize), Desired: aws.ToInt32(c.DesiredSize)}
	}
	if c := g.UpdateConfig; c != nil && cmp.Or(c.MaxUnavailable, c.MaxUnavailablePercentage) != nil {
		group.Unavailable = resource.Unavailable{Nodes: aws.ToInt32(c.MaxUnavailable), Percent: aws.ToInt32(c.MaxUnavailablePercentage)}
	}
	group.Repair = g.NodeRepairConfig != nil && aws.ToBool(g.NodeRepairConfig.Enabled)
	for _, t := range g.Taints {
		group.Taints = append(group.Taints, resource.NodegroupTaint{Key: aws.ToString(t.Key), Value: aws.ToString(t.Value), Effect: string(t.Effect)})
	}
	slices.SortFunc(group.Taints, func(a, b resource.NodegroupTaint) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Effect, b.Effect))
	})
	for _, member := range cmp.Or(g.Resources, &ekstypes.NodegroupResources{}).AutoScalingGroups {
		group.Groups = append(group.Groups, aws.ToString(member.Name))
	}
	for _, issue := range cmp.Or(g.Health, &ekstypes.NodegroupHealth{}).Issues {
		group.Issues = append(group.Issues, string(issue.Code)+": "+aws.ToString(issue.Message))
	}
	slices.Sort(group.Groups)
	slices.Sort(group.Issues)
	return group
}

func toScaling(s resource.Scaling) *ekstypes.NodegroupScalingConfig {
	return &ekstypes.NodegroupScalingConfig{MinSize: &s.Min, MaxSize: &s.Max, DesiredSize: &s.Desired}
}

func toUpdateConfig(u resource.Unavailable) *ekstypes.NodegroupUpdateConfig {
	return &ekstypes.NodegroupUpdateConfig{MaxUnavailable: optional(u.Nodes), MaxUnavailablePercentage: optional(u.Percent)}
}

func toNodegroupTaints(taints []resource.NodegroupTaint) []ekstypes.Taint {
	var out []ekstypes.Taint
	for _, t := range taints {
		out = append(out, ekstypes.Taint{Key: &t.Key, Value: optional(t.Value), Effect: ekstypes.TaintEffect(t.Effect)})
	}
	return out
}

func toNodegroupTemplate(v resource.NodegroupVersion) *ekstypes.LaunchTemplateSpecification {
	if v.TemplateID == "" {
		return nil
	}
	return &ekstypes.LaunchTemplateSpecification{Id: &v.TemplateID, Version: aws.String(strconv.FormatInt(v.TemplateVersion, 10))}
}
