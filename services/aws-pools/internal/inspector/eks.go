package inspector

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/fargate/profile"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/nodegroup"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/role"
	"quintet.dev/shared/inspect"
)

func (s *setting) wantedNodegroup() (nodegroup.Inputs, nodegroup.Wanted, error) {
	in := nodegroup.Inputs{Pool: s.pool.(*infrav1.AWSManagedMachinePool), MachinePool: s.machinePool, Parent: s.parent, Bootstrap: plan.Bootstrap{SecretName: s.secret}}
	want, _, err := nodegroup.Preview(&in)
	return in, want, err
}

// nodegroup plans for an AWSManagedMachinePool.
func (f *forecast) nodegroup(pool *infrav1.AWSManagedMachinePool) {
	in, want, err := f.now.wantedNodegroup()
	if f.hold(err) {
		return
	}
	request, region := in.Role(role.Options{EnableIAM: f.iam}, nil), in.Parent.Spec.Region
	if f.was == nil || !made(f.was.pool) {
		if want.Config.Scaling, err = want.Sizes.Scaling(nil); f.hold(cmp.Or(want.BaseProblem, err)) {
			return
		}
		f.hold(want.HookProblem)
		f.newRole(request, pool.Spec.RoleName)
		if t := want.Template; t != nil && (f.was == nil || pool.Status.LaunchTemplateID == "") {
			change(f, inspect.Create, inAWS("LaunchTemplate", t.Name), nil, new(t.Shown(region)))
		}
		change(f, inspect.Create, inAWS("Nodegroup", want.Name), nil, new(want.Shown(in.Parent, request.Name)), resizing(0, want.Config.Scaling.Desired))
		f.warn(notAsked, "AWS")
		return
	}
	before, was, err := f.was.wantedNodegroup()
	if err != nil {
		f.warn(unknownStart)
		before, was = in, want
	}
	f.role(before.Role(role.Options{EnableIAM: f.iam}, nil), request, want.Name)

	controlPlane := cmp.Or(before.Parent.Status.Version, before.Parent.Spec.Version)
	o := nodegroup.Foresee(pool, was, want, controlPlane, cmp.Or(in.Parent.Spec.Version, controlPlane))
	f.held = append(f.held, o.Held...)
	if was.Template != nil && want.Template != nil {
		f.template(want.Template.Name, was.Template.Shown(region), want.Template.Shown(region), o.NewVersion, o.TemplateTags)
	}
	from, to := o.Before.Scaling.Desired, o.After.Scaling.Desired
	action, replacing := inspect.Update, ""
	if o.Updates > 0 {
		// EKS takes the update first, and then the new size.
		action, replacing = inspect.Restart, "replaces "+instances(pool.Status.Replicas)
		if o.Updates > 1 {
			replacing += fmt.Sprintf(" %d times, once for each minor", o.Updates)
		}
		if limit := o.Before.Unavailable; limit.Percent > 0 {
			replacing += fmt.Sprintf(", %d%% at a time", limit.Percent)
		} else {
			replacing += fmt.Sprintf(", %d at a time", limit.Nodes)
		}
	} else if len(o.Parts) == 0 {
		return
	}
	shownBefore, shownAfter := was.Shown(before.Parent, request.Name), want.Shown(in.Parent, request.Name)
	shownBefore.NodegroupConfig, shownBefore.Kubernetes = o.Before.NodegroupConfig, o.Before.Runs.Kubernetes
	shownAfter.NodegroupBase, shownAfter.NodegroupConfig, shownAfter.Kubernetes = was.Base, o.After.NodegroupConfig, o.After.Runs.Kubernetes
	change(f, action, inAWS("Nodegroup", want.Name), &shownBefore, &shownAfter, replacing, resizing(from, to), changing(o.Parts))
}

// profile plans for an AWSFargateProfile, of which only the tags can change.
func (f *forecast) profile(object *infrav1.AWSFargateProfile) {
	options, region := role.Options{EnableIAM: f.iam}, f.now.parent.Spec.Region
	want, request := profile.Preview(object, f.now.parent, options), profile.Role(object, region, options)
	if f.was == nil || !made(f.was.pool) {
		if !f.hold(profile.Creatable(object, want)) {
			f.newRole(request, object.Spec.RoleName)
			change(f, inspect.Create, inAWS("FargateProfile", want.Name), nil, &want)
			f.warn(notAsked, "AWS")
		}
		return
	}
	stored := f.was.pool.(*infrav1.AWSFargateProfile)
	f.role(profile.Role(stored, region, options), request, want.Name)
	was := want
	if was.Tags = profile.Preview(stored, f.was.parent, options).Tags; !maps.Equal(was.Tags, want.Tags) {
		change(f, inspect.Update, inAWS("FargateProfile", want.Name), &was, &want, "changes tags")
	}
}

// permissive leaves to the service what its flags decide.
var permissive = role.Options{EnableIAM: true, AllowAdditional: true}

// showsIAM reports whether one of the pools has the role that only --enable-iam gives it.
func showsIAM(pools []client.Object) bool {
	return slices.ContainsFunc(pools, func(object client.Object) bool {
		at, served := link.Recorded(object)
		switch pool := object.(type) {
		case *infrav1.AWSManagedMachinePool:
			return served && pool.Spec.RoleName == role.Nodegroup.DefaultName(true, at.Cluster, nodegroup.Name(pool))
		case *infrav1.AWSFargateProfile:
			return served && pool.Spec.RoleName == role.Fargate.DefaultName(true, at.Cluster, profile.Name(pool))
		}
		return false
	})
}

// newRole plans the role of a new node group or profile, whose spec may have named it.
func (f *forecast) newRole(request role.Request, named string) {
	switch want, err := role.Want(request, permissive); {
	case f.hold(err):
	case named != "":
		f.warn("IAM was not asked for role %s; if it does not exist, it is made only with --enable-iam", named)
	case f.iam:
		change(f, inspect.Create, inAWS("Role", request.Name), nil, &want, "another pool's role shows that the service has --enable-iam")
	default:
		f.warn("the plan takes --enable-iam to be off, so role %s must exist; with that flag, the pool gets a role of its own", request.Name)
	}
	f.additionalPolicies(request)
}

// role plans for the role of the node group or profile that has this name.
func (f *forecast) role(before, after role.Request, name string) {
	was, _ := role.Want(before, permissive)
	want, err := role.Want(after, permissive)
	switch {
	case f.hold(err), reflect.DeepEqual(was, want), after.Name == after.Use.DefaultName(false, "", ""):
	case after.Name == after.Use.DefaultName(true, after.Cluster, name):
		change(f, inspect.Update, inAWS("Role", after.Name), &was, &want)
	default:
		f.warn("role %s gets the changed tags and policies only if it has the tag %s=owned; IAM was not asked", after.Name, role.ClusterTag(after.Cluster))
	}
	if len(before.AdditionalPolicies) == 0 {
		f.additionalPolicies(after)
	}
}

func (f *forecast) additionalPolicies(request role.Request) {
	if len(request.AdditionalPolicies) > 0 {
		f.warn("the plan takes the service to have --enable-iam and --allow-additional-roles, which spec.roleAdditionalPolicies needs")
	}
}
