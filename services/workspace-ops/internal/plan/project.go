package plan

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/harbor"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/shared/condition"
)

// RobotName names the robot that pulls a workspace's images. A project has no field
// for a mark, so the robot's description holds it.
const RobotName = "quintet-pull"

var robotMark = regexp.MustCompile(`^\[quintet:[^:\[\]]+:([^:\[\]]+)\]$`)

// RegistryURL returns a registry's address. Harbor's clients differ on whether that
// includes the API's path, so both forms are taken.
func RegistryURL(server *v1alpha1.RegistryServer) string {
	return strings.TrimSuffix(strings.TrimRight(server.URL, "/"), harbor.APIPath)
}

// RegistryHost returns a registry as images name it. The kubelet compares ports as they
// are written, and nobody writes the default one.
func RegistryHost(server *v1alpha1.RegistryServer) string {
	address, err := url.Parse(server.URL)
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(address.Host), map[string]string{"http": ":80", "https": ":443"}[address.Scheme])
}

// KnownRegistry returns the problem that a server, which may be nil, is not a Harbor. The CRD
// may be newer than the service, and another make must not be sent Harbor's calls.
func KnownRegistry(server *v1alpha1.RegistryServer) error {
	if server != nil && server.Provider != v1alpha1.RegistryProviderHarbor {
		return condition.Invalid("InvalidSpec", "spec.registry.provider: %q is unknown to this version; use Harbor", server.Provider)
	}
	return nil
}

// RegistryCredentials returns the Secret that signs in to a registry. Like [Credentials],
// it is always in home.
func RegistryCredentials(server *v1alpha1.RegistryServer, home string) types.NamespacedName {
	return types.NamespacedName{Namespace: home, Name: server.SecretName}
}

// WantedProject returns the project that a workspace should have on a server.
func WantedProject(workspace *v1alpha1.Workspace, server *v1alpha1.RegistryServer) (harbor.NewProject, error) {
	project := harbor.NewProject{Name: workspace.Name, Public: server.Public}
	if errs := validateID(workspace); len(errs) > 0 {
		return project, condition.Invalid("InvalidSpec", "%s", errs[0])
	}
	if !harbor.ValidName(workspace.Name) {
		return project, condition.Invalid("NameRefused",
			"metadata.name: Harbor cannot have a project named %s, as it allows only single hyphens between letters and digits; use another name", workspace.Name)
	}
	if server.StorageLimit != nil {
		project.StorageLimit = server.StorageLimit.Value()
	}
	return project, nil
}

// WantedRobot returns the robot that marks a project as the workspace's.
func WantedRobot(workspace *v1alpha1.Workspace) harbor.RobotSpec {
	return harbor.Puller(workspace.Name, fmt.Sprintf("[quintet:%s:%s]", workspace.Name, ID(workspace)))
}

// Harbor is what a registry holds under a workspace's name.
type Harbor struct {
	// URL is the server's, from [RegistryURL].
	URL     string
	Account harbor.Account
	// Project is nil if the name is free, or if it is Hidden.
	Project *harbor.Project
	// Hidden says that the project exists, and that the account may not manage it.
	Hidden bool
	Robot  *harbor.Robot
}

// MarkedID returns the ID in the project's mark, or "".
func (h Harbor) MarkedID() string {
	if h.Robot != nil {
		if match := robotMark.FindStringSubmatch(h.Robot.Description); match != nil {
			return match[1]
		}
	}
	return ""
}

// MadeByAccount reports whether the account that we sign in with created the project.
func (h Harbor) MadeByAccount() bool { return h.Project != nil && h.Project.OwnerID == h.Account.ID }

// OwnsProject reports whether there is a project, and it is the workspace's.
func OwnsProject(workspace *v1alpha1.Workspace, seen Harbor) bool {
	record := workspace.Status.Registry
	switch {
	case seen.Project == nil:
		return false
	case seen.Robot != nil && seen.Robot.Description == WantedRobot(workspace).Description:
		// Tenants can read the ID, and may be free to make projects and robots, so in a
		// stranger's project the mark alone proves nothing.
		return seen.MadeByAccount() || record != nil && record.ID == seen.Project.ID || slices.Contains(workspace.Spec.Adopt, v1alpha1.AdoptRegistry)
	case seen.MarkedID() != "" || record == nil || record.Server != seen.URL:
		return false
	case record.ID == 0:
		// We saw the name free, and may have been killed between creating and marking.
		return seen.MadeByAccount() && seen.Project.Repositories == 0
	}
	// The robot was deleted. Harbor never gives a project's number to another.
	return record.ID == seen.Project.ID
}

// ClaimProject returns nil if the workspace may create, keep or take over the project.
func ClaimProject(workspace *v1alpha1.Workspace, seen Harbor, living Living) error {
	marked := seen.MarkedID()
	switch {
	case seen.Hidden:
		return condition.Invalid("NotOwned",
			"Harbor project %s exists, and account %s may not manage it; make that account its administrator and add Registry to spec.adopt, or use another name",
			workspace.Name, seen.Account.Name)
	case seen.Project == nil, OwnsProject(workspace, seen):
		return nil
	case marked == "" && seen.MadeByAccount() && inheritsFromIceberg(workspace):
		return nil
	case marked == ID(workspace):
		marked = "" // Our ID under another name is no other Workspace's.
	}
	if why := refusal(workspace, v1alpha1.AdoptRegistry, marked, living); why != "" {
		return condition.Invalid("NotOwned", "Harbor project %s %s", workspace.Name, why)
	}
	return nil
}

// inheritsFromIceberg reports whether iceberg made the workspace's Git group, and so also
// the project of the same name. It kept no record of the project itself.
func inheritsFromIceberg(workspace *v1alpha1.Workspace) bool {
	group := workspace.Status.Git
	return group != nil && kubesphere.InheritsGroup(workspace, group.ID)
}

// ProjectRecord returns the status.registry of a project, which is nil before it is created.
func ProjectRecord(workspace *v1alpha1.Workspace, server *v1alpha1.RegistryServer, project *harbor.Project) *v1alpha1.RegistryProject {
	record := &v1alpha1.RegistryProject{Server: RegistryURL(server), ImagePrefix: RegistryHost(server) + "/" + workspace.Name}
	if project != nil {
		record.ID, record.Public = project.ID, project.Public()
	}
	return record
}

// ProjectNote returns the warning for a project that is public though its class's are
// not, or "". It is left so because running pods may have no pull secret.
func ProjectNote(workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass) string {
	record := workspace.Status.Registry
	if record == nil || !record.Public || class == nil || class.Spec.Registry == nil || class.Spec.Registry.Public {
		return ""
	}
	return fmt.Sprintf("anyone can pull from %s; make it private in Harbor once every pod that uses it has the pull secret %s", record.ImagePrefix, PullSecretName)
}

// AbandonsProject reports whether the workspace is to let go of its project with no
// call to the registry.
func AbandonsProject(workspace *v1alpha1.Workspace) bool {
	return workspace.Annotations[v1alpha1.AbandonAnnotation] == "true"
}

// DeletesProject reports whether deleting the workspace must delete a project.
func DeletesProject(workspace *v1alpha1.Workspace) bool {
	return workspace.Spec.DeletionPolicy.Registry == v1alpha1.DeletionPolicyDelete && workspace.Status.Registry != nil && !AbandonsProject(workspace)
}
