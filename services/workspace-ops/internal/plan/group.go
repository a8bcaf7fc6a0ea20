package plan

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/shared/condition"
)

// Only a mark at the very end counts, so one quoted in spec.description is just text.
var markPattern = regexp.MustCompile(`\[quintet:([^:\[\]]+):([^:\[\]]+)\]$`)

// WantedGroup returns the group that a workspace should have on a server, and
// whether spec.description had to be shortened to leave room for the mark.
func WantedGroup(workspace *v1alpha1.Workspace, server *v1alpha1.GitServer) (group git.Group, shortened bool, err error) {
	limits, err := ProviderLimits(server)
	if err != nil {
		return group, false, err
	}
	if errs := validateID(workspace); len(errs) > 0 {
		return group, false, condition.Invalid("InvalidSpec", "%s", errs[0])
	}
	if err := ValidateGitServer(server); err != nil {
		return group, false, condition.Invalid("InvalidSpec", "the WorkspaceClass's %s", err)
	}
	if why := objection(limits, server.ParentGroup != "", workspace.Name); why != "" {
		return group, false, condition.Invalid("NameRefused",
			"metadata.name: %s cannot have a group named %s, as %s; use another name", server.Provider, workspace.Name, why)
	}
	mark := fmt.Sprintf("[quintet:%s:%s]", workspace.Name, ID(workspace))
	text := []rune(strings.TrimSpace(workspace.Spec.Description))
	if room := limits.Description - len(mark) - len(" "); len(text) > room {
		text, shortened = append(text[:max(room-1, 0)], '…'), true
	}
	return git.Group{
		Path: path.Join(ParentGroup(server), workspace.Name), Description: strings.TrimSpace(string(text) + " " + mark), Private: true,
	}, shortened, nil
}

// ParentGroup returns the path that new groups go below, or "". Paths are compared in lower case.
func ParentGroup(server *v1alpha1.GitServer) string { return strings.ToLower(server.ParentGroup) }

// ValidateGitServer refuses a parentGroup that cannot be a group's full path.
func ValidateGitServer(server *v1alpha1.GitServer) error {
	limits, err := ProviderLimits(server)
	if err != nil || server.ParentGroup == "" {
		return err
	}
	for i, name := range strings.Split(server.ParentGroup, "/") {
		if why := objection(limits, i > 0, name); why != "" {
			return field.Invalid(field.NewPath("spec", "git", "parentGroup"), server.ParentGroup,
				fmt.Sprintf("%q cannot name a group, as %s; give a full path such as company/teams", name, why))
		}
	}
	return nil
}

func objection(limits git.Limits, nested bool, name string) string {
	if nested {
		return limits.SubgroupObjection(name)
	}
	return limits.Objection(name)
}

// ProviderLimits returns what a server accepts, or the problem that its make is unknown.
func ProviderLimits(server *v1alpha1.GitServer) (git.Limits, error) {
	limits, known := git.LimitsOf(server.Provider)
	if !known {
		return limits, condition.Invalid("NotSupported",
			"the WorkspaceClass's spec.git.provider is %s, which this version does not know; use GitLab or Gitea", server.Provider)
	}
	return limits, nil
}

// Credentials returns the Secret that signs in to a server. It is always in home, the
// service's namespace: were a class free to name another, its author could send any
// Secret to a server of their own.
func Credentials(server *v1alpha1.GitServer, home string) types.NamespacedName {
	return types.NamespacedName{Namespace: home, Name: server.SecretName}
}

// GroupAction is what to do to a workspace's group.
type GroupAction int

// The actions on a group.
const (
	KeepGroup GroupAction = iota
	CreateGroup
	UpdateGroup
)

// Group returns what makes found, which is nil if the path is free, into wanted.
func Group(workspace *v1alpha1.Workspace, wanted git.Group, found *git.Group, living Living) (GroupAction, error) {
	switch {
	case found == nil:
		return CreateGroup, nil
	case found.Deleting:
		return KeepGroup, condition.Invalid("PendingDeletion",
			"Git group %s is scheduled for deletion and still holds its path; restore or rename it on the server, or use another name", found.Path)
	case found.Settings() == wanted:
		return KeepGroup, nil
	case OwnsGroup(workspace, found) || inherits(workspace, found):
		return UpdateGroup, nil
	}
	_, id := markOf(found)
	if id == ID(workspace) {
		id = "" // Our ID under another name is no other Workspace's.
	}
	if why := refusal(workspace, v1alpha1.AdoptGit, id, living); why != "" {
		return KeepGroup, condition.Invalid("NotOwned", "Git group %s %s", found.Path, why)
	}
	return UpdateGroup, nil
}

// inherits reports whether iceberg made a group for the workspace. One that has had a mark
// since is not offered again, or a stale record would hand a team's code to a namesake.
func inherits(workspace *v1alpha1.Workspace, group *git.Group) bool {
	_, id := markOf(group)
	return id == "" && group.Path == workspace.Name && kubesphere.InheritsGroup(workspace, group.ID)
}

// OwnsGroup reports whether a group, which may be nil, has the workspace's mark.
// One that is scheduled for deletion is nobody's.
func OwnsGroup(workspace *v1alpha1.Workspace, group *git.Group) bool {
	if group == nil || group.Deleting {
		return false
	}
	name, id := markOf(group)
	return name == workspace.Name && id == ID(workspace)
}

// DeletesGroup reports whether deleting the workspace must delete a group. With none
// on record there is nothing to delete, so a server that is down holds nothing up.
func DeletesGroup(workspace *v1alpha1.Workspace) bool {
	return workspace.Spec.DeletionPolicy.Git == v1alpha1.DeletionPolicyDelete && workspace.Status.Git != nil &&
		workspace.Annotations[v1alpha1.AbandonAnnotation] != "true"
}

// GroupRecord returns the status.git of a group on a server.
func GroupRecord(server *v1alpha1.GitServer, group git.Group) *v1alpha1.GitGroup {
	return &v1alpha1.GitGroup{Path: group.Path, URL: strings.TrimRight(server.URL, "/") + "/" + group.Path}
}

func markOf(group *git.Group) (workspace, id string) {
	if match := markPattern.FindStringSubmatch(strings.TrimSpace(group.Description)); match != nil {
		return match[1], match[2]
	}
	return "", ""
}
