package kit

import (
	"context"
	"strings"
	"syscall"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/test/kit/internal/process"
)

// recipe is what the sandbox must know of a service. All but group and ready are optional.
type recipe struct {
	// group is the API group of its CRDs.
	group string
	// ready lists the kinds in its example that must become Ready.
	ready []string
	// podWebhooks names a MutatingWebhookConfiguration that it has beside its own.
	podWebhooks string
	// outside starts the systems that it talks to.
	outside func(context.Context, *Sandbox) error
	// crds returns a folder with the CRDs of its neighbours.
	crds func(context.Context, *Sandbox) (string, error)
	// neighbours starts the controllers that run beside it.
	neighbours func(context.Context, *Sandbox) error
	// env is its environment.
	env func(*Sandbox) []string
}

var recipes = map[string]recipe{
	"ytsaurus":      ytsaurusRecipe,
	"dataset-watch": datasetRecipe,
	"edge-apps":     {group: "apps.openyurt.io", ready: []string{"YurtAppDaemon", "YurtAppSet"}},
	"workspace-ops": {group: "workspace.quintet.dev", ready: []string{"Workspace", "Repository"}, outside: startWorkspaceServers},
	"aws-pools":     awsRecipe,
}

var datasetRecipe = recipe{
	group:       "data.fluid.io",
	podWebhooks: "fluid-pod-admission-webhook",
	ready:       []string{"Dataset", "ThinRuntime"},
	// The simulated pods' addresses may be those of real machines on the user's network.
	env: func(*Sandbox) []string { return []string{"QUINTET_POD_NETWORKS=127.0.0.0/8"} },
}

// bringUp starts a service, and gives it what a real cluster would already have.
func (s *Sandbox) bringUp(ctx context.Context, service string) error {
	if start := recipes[service].neighbours; start != nil {
		if err := start(ctx, s); err != nil {
			return err
		}
	}
	if err := s.StartService(ctx, service); err != nil {
		return err
	}
	objects, err := s.read(s.existing("services/" + service + "/test/sandbox")...)
	if err != nil {
		return err
	}
	return s.ensure(ctx, objects)
}

// StartService runs one of the sandbox's services under its own ServiceAccount, with its
// webhooks on, and waits until it is ready. If it runs with other arguments, it is restarted.
func (s *Sandbox) StartService(ctx context.Context, service string, args ...string) error {
	ports, err := s.ports(service+"-webhook", service+"-health", service+"-metrics")
	if err != nil {
		return err
	}
	kubeconfig, err := s.ServiceKubeconfig(ctx, service)
	if err != nil {
		return err
	}
	path, env := s.Command(service)
	spec := process.Spec{Name: service, Path: path, Env: env, Args: append([]string{
		"--kubeconfig", kubeconfig, "--service-namespace", Namespace, "--leader-elect",
		"--webhook-host", "127.0.0.1", "--webhook-port", ports[0],
		"--health-probe-bind-address", loopback(ports[1]), "--metrics-bind-address", loopback(ports[2]),
	}, args...)}
	return s.run(ctx, spec, answers(probe, "http://"+loopback(ports[1])+"/readyz"))
}

// StopService stops a service, or another of the sandbox's processes, as a pod is stopped.
func (s *Sandbox) StopService(name string) error { return s.processes.Stop(name, syscall.SIGTERM) }

// RestartService stops a service and starts it again, with nothing in memory.
func (s *Sandbox) RestartService(ctx context.Context, service string, args ...string) error {
	if err := s.StopService(service); err != nil {
		return err
	}
	return s.StartService(ctx, service, args...)
}

// MetricsURL returns the address of a service's metrics.
func (s *Sandbox) MetricsURL(service string) (string, error) {
	ports, err := s.ports(service + "-metrics")
	if err != nil {
		return "", err
	}
	return "http://" + loopback(ports[0]) + "/metrics", nil
}

// ServiceKubeconfig returns a kubeconfig file for a service's ServiceAccount.
func (s *Sandbox) ServiceKubeconfig(ctx context.Context, service string) (string, error) {
	return s.AccountKubeconfig(ctx, "quintet-"+service)
}

// AccountKubeconfig returns a kubeconfig file for a ServiceAccount in [Namespace].
func (s *Sandbox) AccountKubeconfig(ctx context.Context, name string) (string, error) {
	const lifetime = 365 * 24 * time.Hour
	path := s.state(strings.TrimPrefix(name, "quintet-") + ".kubeconfig")
	return path, s.writeKubeconfig(path, func() (string, error) {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name}}
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))}}
		err := s.client.SubResource("token").Create(ctx, account, request)
		return request.Status.Token, err
	})
}

// Command returns a service's program and its environment, for a caller that runs it itself.
func (s *Sandbox) Command(service string) (path string, env []string) {
	if recipe := recipes[service]; recipe.env != nil {
		env = recipe.env(s)
	}
	return s.paths[service], env
}
