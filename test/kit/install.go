package kit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// install applies the services' CRDs, accounts and webhook configurations.
func (s *Sandbox) install(ctx context.Context, options Options) error {
	objects, err := decode("{apiVersion: v1, kind: Namespace, metadata: {name: " + Namespace + "}}")
	if err != nil {
		return err
	}
	extra, err := s.read(options.CRDs...)
	if err != nil {
		return err
	}
	objects = append(objects, extra...)
	for _, service := range options.Services {
		own, err := s.manifestsOf(ctx, service)
		if err != nil {
			return fmt.Errorf("reading the manifests of %s: %w", service, err)
		}
		objects = append(objects, own...)
	}
	if err := s.ensure(ctx, objects); err != nil {
		return err
	}
	return s.await(ctx, func(context.Context) error { return s.served(objects) })
}

func (s *Sandbox) manifestsOf(ctx context.Context, service string) ([]manifest, error) {
	recipe := recipes[service]
	crds, err := s.files("deploy/crds")
	if err != nil {
		return nil, err
	}
	paths := s.existing("services/" + service + "/test/crds")
	for _, file := range crds {
		if strings.HasPrefix(filepath.Base(file), recipe.group+"_") {
			paths = append(paths, file)
		}
	}
	if recipe.crds != nil {
		others, err := recipe.crds(ctx, s)
		if err != nil {
			return nil, err
		}
		paths = append(paths, others)
	}
	base := "deploy/kustomize/" + service + "/controller"
	objects, err := s.read(append(paths, base+"/rbac.yaml", base+"/webhooks.yaml")...)
	if err != nil {
		return nil, err
	}
	ports, err := s.ports(service + "-webhook")
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		callByURL(object, ports[0])
	}
	return objects, nil
}

// existing returns the path if the checkout has it, else nothing.
func (s *Sandbox) existing(path string) []string {
	if _, err := os.Stat(filepath.Join(s.Root, path)); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return []string{path}
}

// callByURL points an object's webhooks at a port on this machine, in place of a Service.
func callByURL(object manifest, port string) {
	hooks, _ := object.Object["webhooks"].([]any)
	conversion, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "conversion", "webhook")
	for _, hook := range append(hooks, conversion) {
		hook, _ := hook.(map[string]any)
		if path, ok, _ := unstructured.NestedString(hook, "clientConfig", "service", "path"); ok {
			// By name, since the certificate has no IP address.
			hook["clientConfig"] = map[string]any{"url": "https://localhost:" + port + path}
		}
	}
}

// served checks that the API server lists the kinds of the CRDs among objects.
func (s *Sandbox) served(objects []manifest) error {
	for _, object := range objects {
		if object.GetKind() != "CustomResourceDefinition" {
			continue
		}
		if err := s.listed(object.GetName()); err != nil {
			return err
		}
	}
	return nil
}

// listed checks that the API server lists the kinds of the CRDs with these names.
func (s *Sandbox) listed(crds ...string) error {
	for _, name := range crds {
		plural, group, _ := strings.Cut(name, ".")
		if _, err := s.client.RESTMapper().KindsFor(schema.GroupVersionResource{Group: group, Resource: plural}); err != nil {
			return err
		}
	}
	return nil
}
