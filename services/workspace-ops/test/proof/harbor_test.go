package proof

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/harbor"
	"quintet.dev/services/workspace-ops/internal/plan"
	standin "quintet.dev/services/workspace-ops/test/harbor"
	"quintet.dev/test/kit"
	"quintet.dev/test/kit/proof"
)

var (
	// Passwords are random, and Harbor's numbers and the proxy's port differ by run. That
	// each pull secret works is in Harbor's state instead.
	registryVolatile = []string{
		`^Secret \S+/quintet-registry data..dockerconfigjson=(.*)`,
		`^Secret \S+/quintet-robot-\S+ data.(?:username|password|robot|digest)=(.+)`,
		`^Workspace .* status.registry.id=(\d+)`,
		`^Workspace .* status.registry.imagePrefix=([^/]+)`,
	}
	// An edited login is set on the robot, not undone. An edited entry of imagePullSecrets
	// is a tenant's own, and stays beside ours.
	registryConsequential = []string{`^Secret \S+/quintet-robot-\S+ data.(password|robot|digest)$`, `^ServiceAccount .* imagePullSecrets`}

	number = regexp.MustCompile(`/\d+$`)
)

// registryServer is the sandbox's Harbor. A run's project is named by its prefix.
type registryServer struct{ kit.Harbor }

func (s registryServer) control() standin.Control { return standin.Control(s.Harbor) }

func (s registryServer) system() proof.System {
	return proof.System{Name: "harbor", URL: s.URL, State: s.state, Describe: func(request *http.Request, _ []byte) (string, bool) {
		return request.Method + " " + number.ReplaceAllString(request.URL.Path, "/ID"), request.Method != http.MethodGet && request.Method != http.MethodHead
	}}
}

func (s registryServer) state(ctx context.Context, run *proof.Run) (map[string]any, error) {
	project, err := s.control().Project(ctx, run.Prefix)
	if project == nil {
		return nil, err
	}
	project.ID = 0
	for i := range project.Robots {
		project.Robots[i].ID = 0
	}
	pulls, err := s.pulls(ctx, run)
	return map[string]any{run.Prefix: map[string]any{"project": project, "pulls": pulls}}, err
}

// pulls says, by environment, whether the pull secret there works.
func (s registryServer) pulls(ctx context.Context, run *proof.Run) (map[string]bool, error) {
	var secrets corev1.SecretList
	if err := run.Client.List(ctx, &secrets, client.MatchingLabels{v1alpha1.WorkspaceLabel: run.Prefix}); err != nil {
		return nil, err
	}
	works := map[string]bool{}
	for _, secret := range secrets.Items {
		var config struct {
			Auths map[string]struct{ Username, Password string }
		}
		if secret.Name != plan.PullSecretName || json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config) != nil {
			continue
		}
		for _, login := range config.Auths {
			can, err := s.control().CanPull(ctx, run.Prefix, login.Username, login.Password)
			if err != nil {
				return nil, err
			}
			works[strings.TrimPrefix(secret.Namespace, run.Prefix+"-")] = can
		}
	}
	return works, nil
}

func (s registryServer) hasProject(ctx context.Context, run *proof.Run) (bool, error) {
	project, err := s.control().Project(ctx, run.Prefix)
	return project != nil, err
}

// tampering has what an administrator might do to a run's project.
func (s registryServer) tampering() map[string]func(context.Context, *proof.Run) error {
	onRobot := func(method string, body func(standin.Robot, string) ([]byte, error)) func(context.Context, *proof.Run) error {
		return func(ctx context.Context, run *proof.Run) error {
			project, err := s.control().Project(ctx, run.Prefix)
			if err != nil {
				return err
			}
			text, err := body(project.Robots[0], run.Prefix)
			if err != nil {
				return err
			}
			return s.control().Call(ctx, method, fmt.Sprint("/robots/", project.Robots[0].ID), string(text))
		}
	}
	return map[string]func(context.Context, *proof.Run) error{
		"project deleted": func(ctx context.Context, run *proof.Run) error {
			return s.control().Call(ctx, http.MethodDelete, "/projects/"+run.Prefix, "")
		},
		"robot deleted":  onRobot(http.MethodDelete, func(standin.Robot, string) ([]byte, error) { return nil, nil }),
		"robot's secret": onRobot(http.MethodPatch, func(standin.Robot, string) ([]byte, error) { return []byte(`{"secret":"ByHand123"}`), nil }),
		"robot edited": onRobot(http.MethodPut, func(robot standin.Robot, project string) ([]byte, error) {
			spec := harbor.Puller(project, robot.Description)
			spec.Disabled, spec.Permissions[0].Access[0].Action = true, "push"
			return json.Marshal(harbor.Robot{Name: robot.Name, RobotSpec: spec})
		}),
	}
}

// projectPlan is what the service would do on the registry, for the check of fields.
type projectPlan struct {
	Secret  client.ObjectKey
	Project harbor.NewProject
	Record  *v1alpha1.RegistryProject
	Adopts  bool
	Deletes bool
}

// planProject plans for a registry on which a stranger has the workspace's name.
func planProject(workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass) (next projectPlan) {
	workspace.Status.Registry = &v1alpha1.RegistryProject{}
	next.Deletes = plan.DeletesProject(workspace)
	next.Adopts = plan.ClaimProject(workspace, plan.Harbor{Project: &harbor.Project{ID: 1, OwnerID: 1}}, nil) == nil
	if class != nil && class.Spec.Registry != nil {
		server := class.Spec.Registry
		next.Project, _ = plan.WantedProject(workspace, server)
		next.Secret, next.Record = plan.RegistryCredentials(server, "home"), plan.ProjectRecord(workspace, server, nil)
	}
	return next
}
