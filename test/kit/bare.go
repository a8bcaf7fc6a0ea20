package kit

import (
	"context"
	"encoding/base64"
	"maps"
	"syscall"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"quintet.dev/test/kit/internal/process"
)

// bareAuditPolicy records all that ServiceAccounts ask, and nothing else. In a bare sandbox
// only the program that is measured has one.
const bareAuditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: Metadata, userGroups: ["system:serviceaccounts"]}
- {level: None}
`

// AuditLog returns the path of the API server's audit log.
func (s *Sandbox) AuditLog() string { return s.auditLog() }

// Install applies a service's CRDs, account and webhooks, over any that are there, and starts nothing.
func (s *Sandbox) Install(ctx context.Context, service string) error {
	paths, err := s.installer.Ensure(ctx, service)
	if err != nil {
		return err
	}
	maps.Copy(s.paths, paths)
	objects, err := s.manifestsOf(ctx, service)
	if err != nil {
		return err
	}
	return s.installAll(ctx, objects)
}

// InstallOther is [Sandbox.Install] for another program's folder of manifests. Its webhooks
// are called at a port of localhost, whose certificate ca has signed.
func (s *Sandbox) InstallOther(ctx context.Context, folder, port string, ca []byte) error {
	objects, err := s.read(folder)
	if err != nil {
		return err
	}
	for _, object := range objects {
		callByURL(object, port)
		hooks, _ := object.Object["webhooks"].([]any)
		conversion, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "conversion", "webhook")
		for _, hook := range append(hooks, conversion) {
			if hook, ok := hook.(map[string]any); ok {
				if err := unstructured.SetNestedField(hook, base64.StdEncoding.EncodeToString(ca), "clientConfig", "caBundle"); err != nil {
					return err
				}
			}
		}
	}
	return s.installAll(ctx, objects)
}

func (s *Sandbox) installAll(ctx context.Context, objects []manifest) error {
	if err := s.applyAll(ctx, objects); err != nil {
		return err
	}
	return s.await(ctx, func(context.Context) error { return s.served(objects) })
}

// StartNeighbours starts the stand-ins that run beside a service. Its CRDs must be there.
func (s *Sandbox) StartNeighbours(ctx context.Context, service string) error {
	if start := recipes[service].neighbours; start != nil {
		return start(ctx, s)
	}
	return nil
}

// Run starts another program as one of the sandbox's processes, and waits until a GET of
// readyURL succeeds. It has only PATH and HOME beside env, which may replace them.
func (s *Sandbox) Run(ctx context.Context, name, path string, args, env []string, readyURL string) error {
	return s.run(ctx, process.Spec{Name: name, Path: path, Args: args, Env: env}, answers(probe, readyURL))
}

// Kill ends one of the sandbox's processes at once.
func (s *Sandbox) Kill(name string) error { return s.processes.Stop(name, syscall.SIGKILL) }

// PID returns the process ID of one of the sandbox's processes.
func (s *Sandbox) PID(name string) (int, error) { return s.processes.PID(name) }

// Port returns a free loopback port, and the same one for the same name. A service's
// webhooks are at the port named SERVICE-webhook.
func (s *Sandbox) Port(name string) (string, error) {
	ports, err := s.ports(name)
	if err != nil {
		return "", err
	}
	return ports[0], nil
}
