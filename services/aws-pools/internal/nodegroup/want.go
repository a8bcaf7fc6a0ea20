// Package nodegroup decides what an AWSManagedMachinePool needs in AWS. It has no client
// and no clock: [Want] says what should exist, and [Next] what to do about the difference.
package nodegroup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/eksname"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/services/aws-pools/internal/role"
	"quintet.dev/shared/condition"
)

// Inputs is all that a node group's plan takes from Kubernetes.
type Inputs struct {
	Pool        *infrav1.AWSManagedMachinePool
	MachinePool *clusterv1.MachinePool
	Parent      plan.Parent
	Bootstrap   plan.Bootstrap
}

// Name returns the name of the pool's node group.
func Name(pool *infrav1.AWSManagedMachinePool) string {
	const longest = 64
	return cmp.Or(pool.Spec.EKSNodegroupName, eksname.Generate(pool.Namespace, pool.Name, longest))
}

// TemplateName returns the name of the pool's launch template, or "" if it has none.
func TemplateName(pool *infrav1.AWSManagedMachinePool, controlPlane string) string {
	if pool.Spec.AWSLaunchTemplate == nil {
		return ""
	}
	return controlPlane + "-" + pool.Name
}

// Template is for a pool that has spec.awsLaunchTemplate.
func (in Inputs) Template() plan.TemplateInputs {
	return plan.TemplateInputs{
		Name: TemplateName(in.Pool, in.Parent.Name), Namespace: in.Pool.Namespace, Spec: *in.Pool.Spec.AWSLaunchTemplate,
		AdditionalTags: in.Pool.Spec.AdditionalTags, MachinePool: in.MachinePool, Parent: in.Parent, Bootstrap: in.Bootstrap,
	}
}

// Role returns what the pool asks of its role. If the spec names none, that is the role
// which the node group already has, else the default. The group may be nil.
func (in Inputs) Role(options role.Options, group *resource.Nodegroup) role.Request {
	spec, cluster := in.Pool.Spec, in.Parent.TagName()
	name := spec.RoleName
	if name == "" && group != nil {
		name = roleName(group.RoleARN)
	}
	return role.Request{
		Use: role.Nodegroup, Name: cmp.Or(name, role.Nodegroup.DefaultName(options.EnableIAM, cluster, Name(in.Pool))),
		Path: spec.RolePath, Boundary: spec.RolePermissionsBoundary, AdditionalPolicies: spec.RoleAdditionalPolicies,
		Region: in.Parent.Spec.Region, Cluster: cluster, ExtraTags: plan.ExtraTags(in.Parent, spec.AdditionalTags),
	}
}

func roleName(arn string) string { return arn[strings.LastIndex(arn, "/")+1:] }

// Wanted is what a pool should be in AWS. Each problem holds up only the part that it is
// about, so that a pool with a missing image can still be scaled.
type Wanted struct {
	Name string
	// Tags go on the node group. ExtraTags, which users asked for, go on its Auto Scaling groups.
	Tags, ExtraTags map[string]string

	Base        resource.NodegroupBase
	BaseProblem error

	// Config lacks Scaling, which rests on the present sizes too.
	Config resource.NodegroupConfig
	Sizes  Sizes

	// Minor is nil to leave the Kubernetes version alone.
	Minor   *version.Version
	Release string
	// Template is nil to let EKS make its own.
	Template *WantedTemplate
	// Roll is the value of the annotation by which users ask for a roll.
	Roll string

	Hooks       []resource.Hook
	HookProblem error
}

// WantedTemplate is a pool's launch template.
type WantedTemplate struct {
	Name string
	Tags map[string]string
	// Data is unknown while there is a Problem.
	Data    resource.TemplateData
	Problem error
}

// Want returns what should exist. For a pool with a template it needs the outcome of
// [plan.TemplateInputs.Data].
func Want(in Inputs, data resource.TemplateData, dataProblem error) Wanted {
	spec := in.Pool.Spec
	w := Wanted{
		Name: Name(in.Pool), ExtraTags: plan.ExtraTags(in.Parent, spec.AdditionalTags), Roll: in.Pool.Annotations[plan.RollAnnotation],
		Minor: minorOf(in.MachinePool.Spec.Template.Spec.Version), Config: config(spec), Sizes: sizes(in),
		Base: resource.NodegroupBase{CapacityType: capacityTypes[spec.CapacityType], InstanceType: spec.InstanceType, DiskSize: spec.DiskSize},
	}
	w.Tags = role.Tags(in.Parent.TagName(), w.ExtraTags)
	w.Hooks, w.HookProblem = plan.WantHooks(spec.LifecycleHooks)
	if spec.AWSLaunchTemplate == nil {
		w.Base.AMIType, w.Release = spec.AMIType, spec.AMIVersion
	} else {
		template := in.Template()
		w.Template = &WantedTemplate{Name: template.Name, Tags: template.Tags(), Data: data, Problem: dataProblem}
	}

	w.Base.Subnets, w.BaseProblem = plan.Subnets(plan.Placement{
		IDs: spec.SubnetIDs, Zones: spec.AvailabilityZones, Type: spec.AvailabilityZoneSubnetType,
		FailureDomains: in.MachinePool.Spec.FailureDomains, Parent: in.Parent,
	})
	if w.BaseProblem == nil && spec.RemoteAccess != nil {
		w.Base.RemoteAccess, w.BaseProblem = remoteAccess(*spec.RemoteAccess, in.Parent)
	}
	return w
}

var capacityTypes = map[string]string{"onDemand": "ON_DEMAND", "spot": "SPOT"}

// sshSources returns the roles of the parent's security groups that may always connect.
func sshSources(parent plan.Parent) []string {
	if parent.Spec.Bastion.Enabled {
		return []string{"cluster", "bastion"}
	}
	return []string{"cluster"}
}

func remoteAccess(spec infrav1.RemoteAccess, parent plan.Parent) (*resource.RemoteAccess, error) {
	access := &resource.RemoteAccess{SSHKeyName: cmp.Or(ptr.Deref(spec.SSHKeyName, ""), parent.Spec.SSHKeyName)}
	if access.SSHKeyName == "" {
		return nil, condition.Invalid("NoSSHKey", "spec.remoteAccess has no key; set its sshKeyName, or spec.sshKeyName of %s", parent)
	}
	if spec.Public {
		return access, nil
	}
	access.Sources = slices.Clone(spec.SourceSecurityGroups)
	for _, source := range sshSources(parent) {
		id := parent.Status.NetworkStatus.SecurityGroups[source].ID
		// Going on could leave the list empty, which opens SSH to the world.
		if id == "" {
			return nil, condition.Waiting("WaitingForSecurityGroups", "%s has no %q security group in status.networkStatus yet", parent, source)
		}
		access.Sources = append(access.Sources, id)
	}
	access.Sources = set(access.Sources)
	return access, nil
}

// minorOf returns the major and minor at the start of a version, or nil.
func minorOf(text string) *version.Version {
	parsed, err := version.ParseGeneric(text)
	if err != nil {
		return nil
	}
	return version.MajorMinor(parsed.Major(), parsed.Minor())
}

func minorText(v *version.Version) string { return fmt.Sprintf("%d.%d", v.Major(), v.Minor()) }

// above is false if either is unknown.
func above(a, b *version.Version) bool { return a != nil && b != nil && a.GreaterThan(b) }

func set(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }
