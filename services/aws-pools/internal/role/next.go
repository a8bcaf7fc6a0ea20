package role

import (
	"maps"
	"slices"

	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
)

// Step is what to change on a role of the cluster's.
type Step struct {
	// Trust, if set, replaces the trust policy.
	Trust          string
	Tags           resource.TagChange
	Attach, Detach []string
}

// Empty reports whether the role is as wanted.
func (s Step) Empty() bool {
	return s.Trust == "" && s.Tags.Empty() && len(s.Attach)+len(s.Detach) == 0
}

// Sharer is another pool or profile of the cluster that names the same role.
type Sharer struct {
	// Request has as its ExtraTags those that the sharer last applied.
	Request
	Older bool
}

// Next compares a role with what r asks for. It leaves what a sharer asks for, or the two
// would undo each other's work for ever; where they give one tag two values, the older wins.
func Next(r Request, have resource.Role, sharers []Sharer) (step Step) {
	principal, policies := uses[r.Use].principal, r.policies()
	tags, removable := Tags(r.Cluster, r.ExtraTags), maps.Clone(r.LastApplied)
	principals, kept := []string{principal}, slices.Clone(policies)
	for _, other := range sharers {
		principals, kept = append(principals, uses[other.Use].principal), append(kept, other.policies()...)
		for key := range other.ExtraTags {
			delete(removable, key)
			if _, present := have.Tags[key]; present && other.Older {
				delete(tags, key)
			}
		}
	}
	if services := trusted(have.Trust); !slices.Contains(services, principal) || without(services, principals) != nil {
		step.Trust = trustPolicy(principals...)
	}
	step.Tags = plan.TagChange(have.Tags, tags, removable)
	step.Attach, step.Detach = without(policies, have.Policies), without(have.Policies, kept)
	return step
}

func without(all, some []string) (rest []string) {
	for _, item := range all {
		if !slices.Contains(some, item) {
			rest = append(rest, item)
		}
	}
	return rest
}
