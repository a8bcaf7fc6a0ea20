package nodegroup

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/admit"
	"quintet.dev/services/aws-pools/internal/role"
)

// Kind is the kind that this package plans for.
const Kind = "AWSManagedMachinePool"

// defaultAMIType is put in by the schema, so it does not show that anyone asked for it.
const defaultAMIType = "AL2_x86_64"

// SetDefaults fills in what the schema does not.
func SetDefaults(pool *infrav1.AWSManagedMachinePool) {
	// With generateName there is no name yet, and the controller fills this in.
	if pool.Name != "" {
		pool.Spec.EKSNodegroupName = Name(pool)
	}
	if pool.Spec.UpdateConfig == nil {
		pool.Spec.UpdateConfig = &infrav1.NodegroupUpdateConfig{MaxUnavailable: new(1)}
	}
}

// Admit checks a new pool, for which before is nil, or a change. It refuses only faults
// that the change brings, so that an object stored under laxer rules stays writable.
func Admit(before, pool *infrav1.AWSManagedMachinePool, options role.Options) ([]string, error) {
	faults, warnings := validate(pool.Spec), warn(pool.Spec, options)
	if before != nil {
		faults = append(admit.NewFaults(validate(before.Spec), faults), immutable(before.Spec, pool.Spec)...)
		if changes, n := Changes(before, pool), before.Status.Replicas; len(changes) > 0 && n > 0 {
			warnings = append(warnings, fmt.Sprintf("changing %s replaces %s", strings.Join(changes, ", "), admit.Instances(n)))
		}
	}
	return warnings, admit.Refusal(Kind, pool.Name, faults)
}

func validate(spec infrav1.AWSManagedMachinePoolSpec) field.ErrorList {
	path := field.NewPath("spec")
	faults := slices.Concat(admit.Tags(path.Child("additionalTags"), spec.AdditionalTags), admit.Hooks(path.Child("lifecycleHooks"), spec.LifecycleHooks))
	forbid := func(bad bool, at *field.Path, cure string) {
		if bad {
			faults = append(faults, field.Forbidden(at, cure))
		}
	}

	if s := spec.Scaling; s != nil {
		at, least, most := path.Child("scaling"), ptr.Deref(s.MinSize, 0), ptr.Deref(s.MaxSize, 0)
		if least < 0 {
			faults = append(faults, field.Invalid(at.Child("minSize"), least, "must not be negative"))
		}
		if most < 0 {
			faults = append(faults, field.Invalid(at.Child("maxSize"), most, "must not be negative"))
		} else if s.MaxSize != nil && least > most {
			faults = append(faults, field.Invalid(at.Child("minSize"), least, fmt.Sprintf("must not be above spec.scaling.maxSize, which is %d", most)))
		}
	}
	if u := spec.UpdateConfig; u != nil {
		forbid((u.MaxUnavailable == nil) == (u.MaxUnavailablePercentage == nil), path.Child("updateConfig"),
			"set exactly one of maxUnavailable and maxUnavailablePercentage; to move to a percentage, set maxUnavailable to null")
	}
	if a := spec.RemoteAccess; a != nil {
		forbid(a.Public && len(a.SourceSecurityGroups) > 0, path.Child("remoteAccess", "sourceSecurityGroups"), "public lets any address connect; remove one or the other")
	}
	if lt := spec.AWSLaunchTemplate; lt != nil {
		const beside = "cannot go with spec.awsLaunchTemplate; use its "
		at := path.Child("awsLaunchTemplate")
		faults = append(faults, admit.Template(at, *lt)...)
		forbid(spec.InstanceType != "", path.Child("instanceType"), beside+"instanceType")
		forbid(spec.DiskSize != nil, path.Child("diskSize"), beside+"rootVolume.size")
		forbid(spec.RemoteAccess != nil, path.Child("remoteAccess"), beside+"sshKeyName and additionalSecurityGroups")
		forbid(lt.IAMInstanceProfile != "", at.Child("iamInstanceProfile"), "EKS makes the profile from spec.roleName; remove this field")
	}
	return faults
}

func immutable(a, b infrav1.AWSManagedMachinePoolSpec) (faults field.ErrorList) {
	onceSet := func(before, after string) bool { return before == "" || before == after }
	type rule struct {
		field string
		same  bool
	}
	rules := []rule{
		{"eksNodegroupName", onceSet(a.EKSNodegroupName, b.EKSNodegroupName)},
		{"roleName", onceSet(a.RoleName, b.RoleName)},
		{"capacityType", onceSet(a.CapacityType, b.CapacityType)},
		{"subnetIDs", slices.Equal(set(a.SubnetIDs), set(b.SubnetIDs))},
		{"availabilityZones", slices.Equal(set(a.AvailabilityZones), set(b.AvailabilityZones))},
		{"availabilityZoneSubnetType", a.AvailabilityZoneSubnetType == b.AvailabilityZoneSubnetType},
		{"diskSize", ptr.Equal(a.DiskSize, b.DiskSize)},
		{"amiType", a.AMIType == b.AMIType},
		{"instanceType", a.InstanceType == b.InstanceType},
		{"remoteAccess", equality.Semantic.DeepEqual(a.RemoteAccess, b.RemoteAccess)},
		{"rolePath", a.RolePath == b.RolePath},
		{"rolePermissionsBoundary", a.RolePermissionsBoundary == b.RolePermissionsBoundary},
	}
	if a.AWSLaunchTemplate != nil && b.AWSLaunchTemplate != nil {
		rules = append(rules, rule{"awsLaunchTemplate.name", a.AWSLaunchTemplate.Name == b.AWSLaunchTemplate.Name})
	} else if a.AWSLaunchTemplate != b.AWSLaunchTemplate {
		faults = append(faults, field.Forbidden(field.NewPath("spec", "awsLaunchTemplate"), "is immutable in that it cannot be added or removed; restore it, or make a new pool"))
	}
	for _, r := range rules {
		if !r.same {
			faults = append(faults, field.Forbidden(field.NewPath("spec", r.field), "is immutable, since it is set when the node group is made; restore it, or make a new pool"))
		}
	}
	return faults
}

func warn(spec infrav1.AWSManagedMachinePoolSpec, options role.Options) []string {
	warnings := slices.Concat(admit.HookWarnings(spec.LifecycleHooks),
		role.Warnings(role.Request{Path: spec.RolePath, Boundary: spec.RolePermissionsBoundary, AdditionalPolicies: spec.RoleAdditionalPolicies}, options))
	note := func(holds bool, text string) {
		if holds {
			warnings = append(warnings, text)
		}
	}
	if lt := spec.AWSLaunchTemplate; lt != nil {
		const beside = " has no effect beside spec.awsLaunchTemplate, whose ami picks the image"
		warnings = append(warnings, admit.TemplateWarnings(*lt)...)
		note(spec.AMIType != "" && spec.AMIType != defaultAMIType, "spec.amiType"+beside)
		note(spec.AMIVersion != "", "spec.amiVersion"+beside)
	} else {
		note(spec.AMIType == "CUSTOM", "spec.amiType is CUSTOM, for which EKS needs spec.awsLaunchTemplate")
	}
	note(spec.Scaling != nil && ptr.Deref(spec.Scaling.MaxSize, 1) == 0, "spec.scaling.maxSize is 0, and EKS needs at least 1; for no nodes, set the MachinePool's replicas to 0")
	note(len(config(spec).Taints) < len(spec.Taints), "spec.taints repeats a key and effect, and only the first counts")
	note(len(spec.SubnetIDs) > 0 && len(spec.AvailabilityZones) > 0, "spec.availabilityZones has no effect beside spec.subnetIDs")
	return warnings
}
