package nodegroup

import (
	"cmp"
	"strings"

	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

// templateMismatch is the problem of a node group that does not launch from the pool's
// template. EKS moves a node group only between the versions of one.
func (p *planner) templateMismatch() error {
	const reason, cure = "LaunchTemplateMismatch", "EKS cannot change that, so its nodes get no updates; move to a new pool"
	if p.seen.Group == nil {
		return nil
	}
	switch id := p.seen.Group.Runs.TemplateID; {
	case p.want.Template == nil && id == "":
	case p.want.Template == nil:
		return condition.Invalid(reason, "node group %s has launch template %s, but there is no spec.awsLaunchTemplate; %s", p.want.Name, id, cure)
	case id == "":
		return condition.Invalid(reason, "node group %s was made without spec.awsLaunchTemplate; %s", p.want.Name, cure)
	case p.seen.Template == nil || p.seen.Template.ID != id:
		return condition.Invalid(reason, "node group %s has launch template %s, which is gone or is not named %s; %s", p.want.Name, id, p.want.Template.Name, cure)
	}
	return nil
}

// templateDifferences names how the version that the nodes run differs from the wanted one.
func (p *planner) templateDifferences() []string {
	want := p.want.Template.Data
	for _, v := range p.seen.Template.Versions {
		if v.Number != p.seen.Group.Runs.TemplateVersion {
			continue
		}
		// A version never changes, so any difference in one of ours is AWS's wording.
		if v.Description == p.Description {
			return nil
		}
		differences := plan.Replacing(v.Data, want)
		if v.Data.UserDataHash != want.UserDataHash {
			differences = append(differences, "user data")
		}
		return differences
	}
	return []string{"their template version, which is gone"}
}

// wantedVersion returns the template version that is made for the present inputs, or asks for it.
func (p *planner) wantedVersion() (version resource.NodegroupVersion, exists bool) {
	have := p.seen.Template
	if latest := have.Latest(); latest.Description == p.Description && len(plan.VersionCauses(have, p.want.Template.Data, p.Description)) == 0 {
		return resource.NodegroupVersion{TemplateID: have.ID, TemplateVersion: latest.Number}, true
	}
	if p.correctTemplate(); len(p.NewVersion) == 0 {
		p.NewVersion = []string{"a roll is owed"}
	}
	return version, false
}

func (p *planner) correctTemplate() {
	have, want := p.seen.Template, p.want.Template.Data
	p.NewVersion, p.VersionToken = plan.VersionCauses(have, want, p.Description), plan.VersionToken(have, p.Description, want)
}

// tendTemplate is for nodes that are as wanted. It corrects a template that was edited by hand,
// and prunes. Pruning waits for any update, since EKS does not say which version it moves to.
func (p *planner) tendTemplate() {
	if p.correctTemplate(); len(p.NewVersion) == 0 && Idle(p.seen.Group) {
		p.Prune = plan.Prunable(p.seen.Template, p.seen.Group.Runs.TemplateVersion)
	}
}

func (p *planner) reportTemplate() {
	switch want, mismatch := p.want.Template, p.templateMismatch(); {
	case mismatch != nil:
		p.block(plan.LaunchTemplateReady, mismatch)
	case want == nil:
	case want.Problem != nil:
		p.block(plan.LaunchTemplateReady, want.Problem)
	case p.CreateTemplate:
		p.add(condition.False(plan.LaunchTemplateReady, "LaunchTemplateNotFound", "launch template %s is being made", want.Name))
	case p.templateCalls():
		p.add(condition.False(plan.LaunchTemplateReady, "LaunchTemplateUpdating", "launch template %s is being updated: %s",
			want.Name, cmp.Or(strings.Join(p.NewVersion, ", "), "tags")))
	case p.seen.Template != nil:
		p.add(condition.True(plan.LaunchTemplateReady, "UpToDate", ""))
	}
}
