package plan

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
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
	if why := limits.Objection(workspace.Name); why != "" {
		return group, false, condition.Invalid("NameRefused",
			"metadata.name: %s cannot have a group named %s, as %s; use another name", server.Provider, workspace.Name, why)
	}
	mark := fmt.Sprintf("[quintet:%s:%s]", workspace.Name, ID(workspace))
	text := []rune(strings.TrimSpace(workspace.Spec.Description))
	if room := limits.Description - len(mark) - len(" "); len(text) > room {
		text, shortened = append(text[:max(room-1, 0)], '…'), true
	}
	return git.Group{Path: workspace.Name, Description: strings.TrimSpace(string(text) + " " + mark), Private: true}, shortened, nil
}

// ProviderLimits returns what a server accepts, or the problem that its make is not built.
func ProviderLimits(server *v1alpha1.GitServer) (git.Limits, error) {
	limits, built := git.LimitsOf(server.Provider)
	if !built {
		return limits, condition.Invalid("NotSupported",
			"the WorkspaceClass's spec.git.provider is %s, which is not supported yet; use Gitea, or remove spec.git", server.Provider)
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
			"Git group %s is scheduled for deletion and still holds its path; restore or purge it on the server, or use another name", found.Path)
	case found.Settings() == wanted:
		return KeepGroup, nil
	case OwnsGroup(workspace, found):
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
