package nodegroup

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/manifests"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/services/aws-pools/internal/role"
	"quintet.dev/shared/render"
)

// Changes names what in an update of a pool replaces nodes, as far as the two objects alone can tell.
func Changes(before, after *infrav1.AWSManagedMachinePool) (changes []string) {
	if before.Spec.AWSLaunchTemplate != nil && after.Spec.AWSLaunchTemplate != nil {
		parent := plan.Parent{Kind: capa.KindAWSManagedControlPlane}
		a, _, errBefore := Inputs{Pool: before, Parent: parent}.Template().Preview()
		b, _, errAfter := Inputs{Pool: after, Parent: parent}.Template().Preview()
		if errBefore == nil && errAfter == nil {
			changes = plan.Replacing(a, b)
		}
	} else if release := after.Spec.AMIVersion; release != "" && release != before.Spec.AMIVersion {
		changes = append(changes, "spec.amiVersion")
	}
	if before.Annotations[plan.RollAnnotation] != after.Annotations[plan.RollAnnotation] {
		changes = append(changes, "the annotation "+plan.RollAnnotation)
	}
	return changes
}

// Preview is [Want] without AWS. A description in angle brackets stands for each value that
// only AWS or a running cluster knows, also in the inputs, and unresolved says what those are.
func Preview(in *Inputs) (want Wanted, unresolved []string, err error) {
	unknown := func(what string) string {
		unresolved = append(unresolved, what)
		return "<" + what + ">"
	}
	spec := in.Pool.Spec
	if in.Parent.Name == "" {
		in.Parent.Name = unknown("the control plane's name")
	}
	if in.Parent.Spec.Region == plan.UnknownRegion {
		in.Parent.Spec.SSHKeyName = "<the control plane's SSH key>"
	}
	if in.Parent.Kind = capa.KindAWSManagedControlPlane; in.Parent.TagName() == "" {
		in.Parent.Spec.EKSClusterName = unknown("the EKS cluster's name")
	}
	var data resource.TemplateData
	if spec.AWSLaunchTemplate != nil {
		var more []string
		if data, more, err = in.Template().Preview(); err != nil {
			return want, nil, err
		}
		unresolved = append(unresolved, more...)
	}
	if in.MachinePool == nil {
		in.MachinePool = &clusterv1.MachinePool{}
		in.MachinePool.Annotations = map[string]string{clusterv1.ReplicasManagedByAnnotation: ""}
	}

	groups := map[string]capa.SecurityGroup{}
	maps.Copy(groups, in.Parent.Status.NetworkStatus.SecurityGroups)
	for _, source := range sshSources(in.Parent) {
		if spec.RemoteAccess != nil && !spec.RemoteAccess.Public && groups[source].ID == "" {
			groups[source] = capa.SecurityGroup{ID: unknown("the cluster's " + source + " security group")}
		}
	}
	in.Parent.Status.NetworkStatus.SecurityGroups = groups

	// The provider fills in the subnets' zones, also for those that a manifest gives by ID.
	if subnets := in.Parent.Spec.Network.Subnets; len(spec.SubnetIDs) == 0 &&
		(len(subnets) == 0 || slices.ContainsFunc(subnets, func(s capa.Subnet) bool { return s.AvailabilityZone == "" })) {
		what, zones := "the cluster's private subnets", spec.AvailabilityZones
		if len(zones) == 0 {
			zones = in.MachinePool.Spec.FailureDomains
		}
		if len(zones) > 0 {
			what = fmt.Sprintf("the cluster's subnets (%s) in %s", cmp.Or(spec.AvailabilityZoneSubnetType, infrav1.SubnetTypeAll), strings.Join(zones, ", "))
		}
		in.Pool = in.Pool.DeepCopy()
		in.Pool.Spec.SubnetIDs = []string{unknown(what)}
	}
	return Want(*in, data, nil), unresolved, nil
}

// Shown is a node group as the plugin prints it.
type Shown struct {
	resource.NodegroupBase
	resource.NodegroupConfig

	Region         string            `json:"region"`
	Cluster        string            `json:"cluster"`
	Role           string            `json:"role"`
	Kubernetes     string            `json:"version,omitempty"`
	Release        string            `json:"releaseVersion,omitempty"`
	LaunchTemplate string            `json:"launchTemplate,omitempty"`
	Tags           map[string]string `json:"tags"`
	Hooks          []resource.Hook   `json:"lifecycleHooks,omitempty"`
}

// Shown needs the sizes in Config.
func (w Wanted) Shown(parent plan.Parent, roleName string) Shown {
	shown := Shown{
		NodegroupBase: w.Base, NodegroupConfig: w.Config, Region: parent.Spec.Region, Cluster: parent.TagName(),
		Role: roleName, Release: w.Release, Tags: w.Tags, Hooks: w.Hooks,
	}
	if w.Template != nil {
		shown.LaunchTemplate = w.Template.Name
	}
	return shown
}

// Shown returns the template as the plugin prints it.
func (t WantedTemplate) Shown(region string) plan.ShownTemplate {
	return plan.ShownTemplate{Region: region, Tags: t.Tags, Data: t.Data}
}

// Render returns a pool's node group, and its template if it has one. The service's flags are
// unknown here, so a role is shown only if the spec has settings for one that the service makes.
func Render(pool *infrav1.AWSManagedMachinePool, all []client.Object) (outside []render.Outside, warnings []string, err error) {
	pool = pool.DeepCopy()
	SetDefaults(pool)
	makesRole := pool.Spec.RolePath+pool.Spec.RolePermissionsBoundary != "" || len(pool.Spec.RoleAdditionalPolicies) > 0
	options := role.Options{EnableIAM: makesRole, AllowAdditional: makesRole}
	if warnings, err = Admit(nil, pool, options); err != nil {
		return nil, nil, err
	}
	links, missing := manifests.Links(Kind, pool, all)
	if parent := links.Parent; parent.Name != "" && !parent.EKS() {
		return nil, nil, fmt.Errorf("a node group needs EKS; give Cluster %s a spec.controlPlaneRef of kind %s, or use an AWSMachinePool", parent.Cluster, capa.KindAWSManagedControlPlane)
	}
	in := Inputs{Pool: pool, MachinePool: links.MachinePool, Parent: links.Parent, Bootstrap: links.Bootstrap}
	want, unresolved, err := Preview(&in)
	if err = cmp.Or(err, want.BaseProblem, want.HookProblem); err != nil {
		return nil, nil, err
	}
	if want.Config.Scaling, err = want.Sizes.Scaling(nil); err != nil {
		return nil, nil, err
	}
	warnings = append(warnings, missing...)
	if len(unresolved) > 0 {
		warnings = append(warnings, "not resolved without AWS and a cluster: "+strings.Join(unresolved, "; "))
	}

	request := in.Role(options, nil)
	group := want.Shown(in.Parent, request.Name)
	if t := want.Template; t != nil {
		outside = append(outside, render.Outside{System: "aws", Kind: "LaunchTemplate", Name: t.Name, Spec: t.Shown(group.Region)})
	}
	if makesRole {
		wanted, err := role.Want(request, options)
		if err != nil {
			return nil, nil, err
		}
		outside = append(outside, render.Outside{System: "aws", Kind: "Role", Name: request.Name, Spec: wanted})
		warnings = append(warnings, "the role is shown as the service makes it with --enable-iam and --allow-additional-roles")
	} else if pool.Spec.RoleName == "" {
		warnings = append(warnings, "with --enable-iam the service makes a role for this pool, in place of "+request.Name)
	}
	return append(outside, render.Outside{System: "aws", Kind: "Nodegroup", Name: want.Name, Spec: group}), warnings, nil
}
