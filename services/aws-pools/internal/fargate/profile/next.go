package profile

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/services/aws-pools/internal/role"
	"quintet.dev/shared/condition"
)

// The condition types are those of Cluster API Provider AWS.
const (
	ProfileReady = "EKSFargateProfileReady"
	RoleReady    = "IAMFargateRolesReady"
	Creating     = "EKSFargateCreating"
	Deleting     = "EKSFargateDeleting"
)

const (
	statusActive       = "ACTIVE"
	statusCreating     = "CREATING"
	statusDeleting     = "DELETING"
	statusDeleteFailed = "DELETE_FAILED"

	reasonFailed = "Failed"
)

// InTransition reports whether EKS is at work on a profile, which may be nil.
func InTransition(have *resource.FargateProfile) bool {
	return have != nil && (have.Status == statusCreating || have.Status == statusDeleting)
}

// Foreign reports whether a profile exists that is not the cluster's.
func Foreign(p *infrav1.AWSFargateProfile, have *resource.FargateProfile) bool {
	return have != nil && !role.Owned(have.Tags, p.Spec.ClusterName)
}

// State is what to report of a profile in EKS.
type State struct {
	// Active is the value of status.ready.
	Active     bool
	Conditions []metav1.Condition
	// Problem is why the profile is not ready.
	Problem error
}

// Describe says how a profile, which may be nil, stands against the spec.
func Describe(p *infrav1.AWSFargateProfile, have *resource.FargateProfile) (s State) {
	name := Name(p)
	switch {
	case have == nil:
		s.Problem = condition.Waiting("NotCreated", "Fargate profile %s does not exist yet", name)
	case Foreign(p, have):
		s.Problem = condition.Invalid("NameTaken", "Fargate profile %s exists without the tag %s=owned; give it that tag, or make this object again with another spec.profileName",
			name, role.ClusterTag(p.Spec.ClusterName))
	case have.Status == statusCreating:
		s.Problem = condition.Waiting("Creating", "EKS is creating Fargate profile %s", name)
		s.Conditions = append(s.Conditions, condition.True(Creating, "Creating", ""))
	case have.Status == statusDeleting:
		s.Problem = condition.Waiting("Deleting", "EKS is deleting Fargate profile %s", name)
		s.Conditions = append(s.Conditions, condition.True(Deleting, "Deleting", ""))
	case have.Status != statusActive:
		s.Problem = condition.Invalid(reasonFailed, "%s; mend the cause and delete the profile in EKS, and it is made again", trouble(have))
	default:
		s.Active = true
		s.Conditions = append(s.Conditions, condition.False(Creating, "Created", ""))
		if fields := differences(p, have); len(fields) > 0 {
			s.Problem = condition.Invalid("ProfileDiffers", "Fargate profile %s differs from %s, and EKS cannot change a profile; delete it in EKS, and it is made again",
				name, strings.Join(fields, " and "))
		}
	}
	if problem := condition.AsProblem(s.Problem); problem != nil {
		s.Conditions = append(s.Conditions, problem.Condition(ProfileReady))
	} else {
		s.Conditions = append(s.Conditions, condition.True(ProfileReady, "Created", "%s", strings.Join(have.Issues, "; ")))
	}
	return s
}

func trouble(have *resource.FargateProfile) string {
	text := "Fargate profile " + have.Name + " is " + have.Status
	if len(have.Issues) > 0 {
		text += " (" + strings.Join(have.Issues, "; ") + ")"
	}
	return text
}

// differences leaves default subnets out, since the cluster may have gained some.
func differences(p *infrav1.AWSFargateProfile, have *resource.FargateProfile) (fields []string) {
	want := Want(p, capa.Parent{}, "")
	if !within(want.Selectors, have.Selectors) || !within(have.Selectors, want.Selectors) {
		fields = append(fields, "spec.selectors")
	}
	if len(want.Subnets) > 0 && !slices.Equal(want.Subnets, have.Subnets) {
		fields = append(fields, "spec.subnetIDs")
	}
	if p.Spec.RoleName != "" && !strings.EqualFold(path.Base(have.RoleARN), p.Spec.RoleName) {
		fields = append(fields, "spec.roleName")
	}
	return fields
}

func within(some, all []resource.PodSelector) bool {
	for _, a := range some {
		if !slices.ContainsFunc(all, func(b resource.PodSelector) bool { return a.Namespace == b.Namespace && maps.Equal(a.Labels, b.Labels) }) {
			return false
		}
	}
	return true
}

// Creatable returns what keeps EKS from making the wanted profile.
func Creatable(p *infrav1.AWSFargateProfile, want resource.FargateProfile) error {
	if faults := validate(p.Spec); len(faults) > 0 {
		return condition.Invalid("InvalidSpec", "%v", faults[0])
	}
	if len(want.Subnets) == 0 {
		return condition.Invalid("NoSubnets",
			"the control plane has no private subnet, and Fargate uses no other; add one, or make this object again with spec.subnetIDs")
	}
	return nil
}

// Removal is the next step in deleting a profile. With none of it set, nothing of ours is left.
type Removal struct {
	Delete bool
	// State's Problem is what deletion waits for, if it does not go on now.
	State
}

// Remove plans the deletion of a profile, which may be nil. One that EKS failed to delete
// is reported for the length of pause, then tried again.
func Remove(p *infrav1.AWSFargateProfile, have *resource.FargateProfile, now time.Time, pause time.Duration) Removal {
	switch {
	case have == nil || Foreign(p, have):
		return Removal{State: State{Conditions: []metav1.Condition{
			condition.False(Deleting, "Deleted", ""), condition.False(ProfileReady, "Deleted", ""),
		}}}
	case InTransition(have):
		return Removal{State: Describe(p, have)}
	case have.Status == statusDeleteFailed:
		problem := &condition.Problem{Reason: reasonFailed, Message: trouble(have) + "; the deletion is tried again", RetryAfter: pause}
		if c := condition.Get(p, Deleting); c != nil && c.Reason == reasonFailed {
			problem.RetryAfter -= now.Sub(c.LastTransitionTime.Time)
		}
		state := State{Problem: problem, Conditions: []metav1.Condition{problem.Condition(Deleting), problem.Condition(ProfileReady)}}
		return Removal{Delete: problem.RetryAfter <= 0, State: state}
	}
	return Removal{Delete: true, State: Describe(p, have)}
}

// Doomed returns a profile as it is once EKS has agreed to delete it.
func Doomed(have resource.FargateProfile) *resource.FargateProfile {
	have.Status = statusDeleting
	return &have
}
