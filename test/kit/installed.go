package kit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/test/kit/internal/process"
	"quintet.dev/test/kit/programs"
)

// Surround gives a sandbox what these services find in a real cluster: their outside
// systems and their neighbours' CRDs. It installs nothing of the services themselves, so
// that a chart or a base can; [Sandbox.RunInstalled] then runs them.
func (s *Sandbox) Surround(ctx context.Context, services ...string) error {
	names, err := programs.ForSandbox(services)
	if err != nil {
		return err
	}
	paths, err := s.installer.Ensure(ctx, names...)
	if err != nil {
		return err
	}
	maps.Copy(s.paths, paths)

	var crds []manifest
	for _, service := range services {
		objects, err := s.manifestsOf(ctx, service)
		if err != nil {
			return err
		}
		shipped, err := s.ownCRDs(service)
		if err != nil {
			return err
		}
		crds = append(crds, slices.DeleteFunc(objects, func(object manifest) bool {
			return object.GetKind() != "CustomResourceDefinition" || slices.Contains(shipped, object.GetName())
		})...)
	}
	group, groupCtx := errgroup.WithContext(ctx)
	for _, service := range services {
		if start := recipes[service].outside; start != nil {
			group.Go(func() error { return start(groupCtx, s) })
		}
	}
	group.Go(func() error { return s.ensure(groupCtx, crds) })
	return group.Wait()
}

// ownCRDs returns the names of the CRDs that a service ships.
func (s *Sandbox) ownCRDs(service string) ([]string, error) {
	files, err := s.files("deploy/crds")
	var names []string
	for _, file := range files {
		group := recipes[service].group
		if _, plural, ok := strings.Cut(strings.TrimSuffix(file, ".yaml"), "/deploy/crds/"+group+"_"); ok {
			names = append(names, plural+"."+group)
		}
	}
	return names, err
}

// RunInstalled does for a service's Deployment in [Namespace] what the simulated nodes
// cannot: it runs binary with that Deployment's arguments and ServiceAccount. It adds only a
// kubeconfig and loopback addresses, and points the installed webhooks at them.
func (s *Sandbox) RunInstalled(ctx context.Context, service, binary string) error {
	name := "quintet-" + service
	var deployment appsv1.Deployment
	if err := s.client.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: name}, &deployment); err != nil {
		return fmt.Errorf("%s is not installed: %w", service, err)
	}
	pod := deployment.Spec.Template.Spec
	if pod.ServiceAccountName != name {
		return fmt.Errorf("the pods of %s run as %q, and the sandbox knows only %s", service, pod.ServiceAccountName, name)
	}
	kubeconfig, err := s.ServiceKubeconfig(ctx, service)
	if err != nil {
		return err
	}
	ports, err := s.ports(service+"-webhook", service+"-health", service+"-metrics")
	if err != nil {
		return err
	}
	if err := s.redirectWebhooks(ctx, service, ports[0]); err != nil {
		return err
	}
	// A pod that starts before its kinds are served is restarted; this process would not be.
	crds, err := s.ownCRDs(service)
	if err != nil {
		return err
	}
	if err := s.await(ctx, func(context.Context) error { return s.listed(crds...) }); err != nil {
		return err
	}

	recipe := recipes[service]
	if recipe.neighbours != nil {
		if err := recipe.neighbours(ctx, s); err != nil {
			return err
		}
	}
	spec := process.Spec{Name: service, Path: binary, Args: append(pod.Containers[0].Args,
		"--kubeconfig="+kubeconfig, "--webhook-host=127.0.0.1", "--webhook-port="+ports[0],
		"--health-probe-bind-address="+loopback(ports[1]), "--metrics-bind-address="+loopback(ports[2]),
	)}
	if recipe.env != nil {
		spec.Env = recipe.env(s)
	}
	if err := s.run(ctx, spec, answers(probe, "http://"+loopback(ports[1])+pod.Containers[0].ReadinessProbe.HTTPGet.Path)); err != nil {
		return err
	}
	objects, err := s.read(s.existing("services/" + service + "/test/sandbox")...)
	if err != nil {
		return err
	}
	return s.ensure(ctx, objects)
}

// redirectWebhooks has the API server call a service's webhooks at a port on this machine.
func (s *Sandbox) redirectWebhooks(ctx context.Context, service, port string) error {
	redirect := func(apiVersion, kind, name string) error {
		return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
			if err := s.client.Get(ctx, client.ObjectKey{Name: name}, object); err != nil {
				return err
			}
			before := object.DeepCopy()
			callByURL(object, port)
			return s.client.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
		}))
	}
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		if err := redirect("admissionregistration.k8s.io/v1", kind, "quintet-"+service); err != nil {
			return err
		}
	}
	if name := recipes[service].podWebhooks; name != "" {
		if err := redirect("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", name); err != nil {
			return err
		}
	}
	crds, err := s.ownCRDs(service)
	for _, name := range crds {
		if err == nil {
			err = redirect("apiextensions.k8s.io/v1", "CustomResourceDefinition", name)
		}
	}
	return err
}
