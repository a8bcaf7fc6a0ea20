package admit

import (
	"fmt"
	"slices"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/access"
	"quintet.dev/shared/condition"
)

var everyone = []string{"system:authenticated", "system:unauthenticated", "system:serviceaccounts"}

// memberWarnings says who loses access by a change, and who will not get all that is asked for.
func memberWarnings(old, workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass) []string {
	var warnings, unlinked []string
	var before []v1alpha1.Member
	if old != nil {
		before = access.Members(old)
	}
	for _, member := range access.Members(workspace) {
		switch {
		case slices.Contains(before, member):
		case slices.Contains(everyone, member.Group):
			warnings = append(warnings, fmt.Sprintf("spec.members: group %s is not one team's, so other tenants get the role %s too", member.Group, member.Role))
		case member.User == "" || class == nil || class.Spec.Git == nil || access.Local(class, member.User):
		case access.NameObjection(class.Spec.Git, member.User) != "":
			warnings = append(warnings, "spec.members: "+access.NameObjection(class.Spec.Git, member.User)+"; they get no Git access")
		case member.Email == "":
			unlinked = append(unlinked, member.User)
		}
	}
	if len(unlinked) > 0 {
		warnings = append(warnings, "spec.members: without an email, no Git account is linked to "+condition.Names(unlinked))
	}

	removed, lowered := access.Losses(before, access.Members(workspace))
	if len(removed) > 0 {
		warnings = append(warnings, "spec.members: revokes the access of "+condition.Names(removed))
	}
	if len(lowered) > 0 {
		warnings = append(warnings, "spec.members: lowers the role of "+condition.Names(lowered))
	}
	return warnings
}
