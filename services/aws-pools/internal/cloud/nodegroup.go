package cloud

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"quintet.dev/services/aws-pools/internal/resource"
)

const (
	nodegroupNotFound = "ResourceNotFoundException"
	// nodegroupInUse is EKS's answer to a taken name, and to a change during another.
	nodegroupInUse = "ResourceInUseException"
)

// Nodegroup returns the node group, or nil if it or its cluster does not exist.
func (s *Session) Nodegroup(ctx context.Context, key resource.NodegroupKey) (*resource.Nodegroup, error) {
	return watched(ctx, s, "nodegroup "+key.Cluster+"/"+key.Name, func(ctx context.Context) (*resource.Nodegroup, error) {
		out, err := call(ctx, s.eks.DescribeNodegroup, &eks.DescribeNodegroupInput{ClusterName: &key.Cluster, NodegroupName: &key.Name})
		if err != nil || out.Nodegroup == nil {
			return nil, ignore(err, nodegroupNotFound)
		}
		return fromNodegroup(out.Nodegroup), nil
	})
}

// ControlPlaneVersion returns the Kubernetes minor that an EKS cluster has reached.
func (s *Session) ControlPlaneVersion(ctx context.Context, cluster string) (string, error) {
	return watched(ctx, s, "version of cluster "+cluster, func(ctx context.Context) (string, error) {
		out, err := call(ctx, s.eks.DescribeCluster, &eks.DescribeClusterInput{Name: &cluster})
		if err != nil || out.Cluster == nil {
			return "", err
		}
		return aws.ToString(out.Cluster.Version), nil
	})
}

// NewNodegroup is a node group to make.
type NewNodegroup struct {
	Base    resource.NodegroupBase
	Config  resource.NodegroupConfig
	Version resource.NodegroupVersion
	RoleARN string
	Tags    map[string]string
}

// CreateNodegroup starts to make a node group. Its name makes a repeat harmless.
func (s *Session) CreateNodegroup(ctx context.Context, key resource.NodegroupKey, g NewNodegroup) error {
	in := &eks.CreateNodegroupInput{
		ClusterName: &key.Cluster, NodegroupName: &key.Name, NodeRole: &g.RoleARN, Tags: g.Tags,
		Subnets: g.Base.Subnets, CapacityType: ekstypes.CapacityTypes(g.Base.CapacityType),
		AmiType: ekstypes.AMITypes(g.Base.AMIType), DiskSize: g.Base.DiskSize,
		ScalingConfig: toScaling(g.Config.Scaling), Labels: g.Config.Labels, Taints: toNodegroupTaints(g.Config.Taints),
		UpdateConfig: toUpdateConfig(g.Config.Unavailable), NodeRepairConfig: &ekstypes.NodeRepairConfig{Enabled: &g.Config.Repair},
		ReleaseVersion: optional(g.Version.Release), LaunchTemplate: toNodegroupTemplate(g.Version),
	}
	if g.Base.InstanceType != "" {
		in.InstanceTypes = []string{g.Base.InstanceType}
	}
	if a := g.Base.RemoteAccess; a != nil {
		in.RemoteAccess = &ekstypes.RemoteAccessConfig{Ec2SshKey: &a.SSHKeyName, SourceSecurityGroups: a.Sources}
	}
	_, err := call(ctx, s.eks.CreateNodegroup, in)
	return lagging(err, nodegroupInUse)
}

// ConfigureNodegroup starts an update that replaces no node. A repeat changes nothing
// more, so it needs no token of ours.
func (s *Session) ConfigureNodegroup(ctx context.Context, key resource.NodegroupKey, change resource.NodegroupChange) error {
	in := &eks.UpdateNodegroupConfigInput{ClusterName: &key.Cluster, NodegroupName: &key.Name}
	if change.Scaling != nil {
		in.ScalingConfig = toScaling(*change.Scaling)
		if change.KeepDesired {
			in.ScalingConfig.DesiredSize = nil
		}
	}
	if !change.Labels.Empty() {
		in.Labels = &ekstypes.UpdateLabelsPayload{AddOrUpdateLabels: change.Labels.Set, RemoveLabels: change.Labels.Remove}
	}
	if len(change.SetTaints)+len(change.RemoveTaints) > 0 {
		in.Taints = &ekstypes.UpdateTaintsPayload{AddOrUpdateTaints: toNodegroupTaints(change.SetTaints), RemoveTaints: toNodegroupTaints(change.RemoveTaints)}
	}
	if change.Unavailable != nil {
		in.UpdateConfig = toUpdateConfig(*change.Unavailable)
	}
	if change.Repair != nil {
		in.NodeRepairConfig = &ekstypes.NodeRepairConfig{Enabled: change.Repair}
	}
	_, err := call(ctx, s.eks.UpdateNodegroupConfig, in)
	return lagging(err, nodegroupInUse)
}

// RollNodegroup starts an update that replaces the nodes, and returns its ID. A token that
// was used before returns the update that it started. No pod's eviction is forced.
func (s *Session) RollNodegroup(ctx context.Context, key resource.NodegroupKey, to resource.NodegroupVersion, token string) (string, error) {
	out, err := call(ctx, s.eks.UpdateNodegroupVersion, &eks.UpdateNodegroupVersionInput{
		ClusterName: &key.Cluster, NodegroupName: &key.Name, ClientRequestToken: &token,
		Version: optional(to.Kubernetes), ReleaseVersion: optional(to.Release), LaunchTemplate: toNodegroupTemplate(to),
	})
	if err != nil {
		return "", lagging(err, nodegroupInUse)
	}
	return aws.ToString(cmp.Or(out.Update, &ekstypes.Update{}).Id), nil
}

// NodegroupUpdate returns an update, or nil if EKS will not show it: the policy that
// clusterawsadm makes lacks this call.
func (s *Session) NodegroupUpdate(ctx context.Context, key resource.NodegroupKey, id string) (*resource.NodegroupUpdate, error) {
	return watched(ctx, s, "update "+key.Cluster+"/"+key.Name+"/"+id, func(ctx context.Context) (*resource.NodegroupUpdate, error) {
		out, err := call(ctx, s.eks.DescribeUpdate, &eks.DescribeUpdateInput{Name: &key.Cluster, NodegroupName: &key.Name, UpdateId: &id})
		if err != nil || out.Update == nil {
			return nil, ignore(err, "AccessDenied", nodegroupNotFound)
		}
		update := &resource.NodegroupUpdate{Status: string(out.Update.Status)}
		for _, e := range out.Update.Errors {
			update.Errors = append(update.Errors, string(e.ErrorCode)+": "+aws.ToString(e.ErrorMessage))
		}
		slices.Sort(update.Errors)
		return update, nil
	})
}

// TagNodegroup changes a node group's own tags.
func (s *Session) TagNodegroup(ctx context.Context, arn string, change resource.TagChange) (err error) {
	// Removal comes first, so that a swap of keys stays within the limit of tags.
	if len(change.Remove) > 0 {
		_, err = call(ctx, s.eks.UntagResource, &eks.UntagResourceInput{ResourceArn: &arn, TagKeys: change.Remove})
	}
	if err == nil && len(change.Set) > 0 {
		_, err = call(ctx, s.eks.TagResource, &eks.TagResourceInput{ResourceArn: &arn, Tags: change.Set})
	}
	return err
}

// DeleteNodegroup starts to delete a node group. It may be gone already.
func (s *Session) DeleteNodegroup(ctx context.Context, key resource.NodegroupKey) error {
	_, err := call(ctx, s.eks.DeleteNodegroup, &eks.DeleteNodegroupInput{ClusterName: &key.Cluster, NodegroupName: &key.Name})
	return lagging(ignore(err, nodegroupNotFound), nodegroupInUse)
}
