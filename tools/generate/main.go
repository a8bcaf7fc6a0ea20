// Command generate writes what is derived from the Go types and markers of the
// services named as arguments: deep copies, CRDs, RBAC and webhook
// configurations. It runs from the root of the repository.
package main

import (
	"errors"
	"fmt"
	"os"

	"sigs.k8s.io/controller-tools/pkg/deepcopy"
	"sigs.k8s.io/controller-tools/pkg/genall"
)

// namespace is where the shipped manifests put every service.
const namespace = "quintet-system"

// apiFolders holds each service's folder under api/.
var apiFolders = map[string]string{
	"aws-pools":     "infrastructure",
	"dataset-watch": "fluid",
	"edge-apps":     "openyurt",
	"workspace-ops": "workspace",
	"ytsaurus":      "ytsaurus",
}

// service is one service, and what the generators have found for it so far.
type service struct {
	name string
	// converted names the CRDs whose versions its webhook converts.
	converted []string
}

// objectName is the name of its ServiceAccount, roles and webhook configurations.
func (s *service) objectName() string { return "quintet-" + s.name }

func (s *service) webhookService() string { return s.objectName() + "-webhook" }

func (s *service) file(name string) string { return "deploy/kustomize/" + s.name + "/" + name }

func main() {
	for _, name := range os.Args[1:] {
		if err := generate(&service{name: name}); err != nil {
			fmt.Fprintf(os.Stderr, "generate: %s: %v\n", name, err)
			os.Exit(1)
		}
	}
}

func generate(s *service) error {
	folder, ok := apiFolders[s.name]
	if !ok {
		return errors.New("no such service")
	}
	if err := run("./api/"+folder+"/...", deepcopy.Generator{}, &crdGenerator{service: s}); err != nil {
		return err
	}
	if _, err := os.Stat("services/" + s.name + "/main.go"); err != nil {
		return nil
	}
	return run("./services/"+s.name+"/...", deepcopy.Generator{}, &webhookGenerator{service: s}, &rbacGenerator{service: s})
}

func run(pattern string, generators ...genall.Generator) error {
	var all genall.Generators
	for i := range generators {
		all = append(all, &generators[i])
	}
	runtime, err := all.ForRoots(pattern)
	if err != nil {
		return err
	}
	runtime.OutputRules.Default = genall.OutputArtifacts{}
	if runtime.Run() {
		return fmt.Errorf("the packages in %s have the errors above", pattern)
	}
	return nil
}
