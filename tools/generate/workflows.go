package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

const workflow = header + `name: %[1]s
on:
  push:
    branches: [main]
    paths: %[2]s
  pull_request:
    paths: %[2]s
permissions:
  contents: read
jobs:
  check:
    uses: ./.github/workflows/module.yaml
    with:
      module: %[1]s
`

// everyModule lists what every module's pipeline depends on.
var everyModule = []string{"Makefile", "go.work", ".golangci.yml", ".github/workflows/module.yaml", "tools/**"}

// writeWorkflows gives each module of the workspace a pipeline, which runs when the module
// changes or one that it imports does.
func writeWorkflows() error {
	content, err := os.ReadFile("go.work")
	if err != nil {
		return err
	}
	workspace, err := modfile.ParseWork("go.work", content, nil)
	if err != nil {
		return err
	}
	for _, use := range workspace.Use {
		module := path.Clean(use.Path)
		paths, err := triggers(module)
		if err != nil {
			return err
		}
		encoded, err := json.Marshal(paths)
		if err != nil {
			return err
		}
		file := ".github/workflows/ci-" + strings.ReplaceAll(module, "/", "-") + ".yaml"
		if err := writeFile(file, fmt.Appendf(nil, workflow, module, encoded)); err != nil {
			return err
		}
	}
	return nil
}

func triggers(module string) ([]string, error) {
	// The system tests import little, but run everything, and hold the manual to it.
	if module == "test/system" {
		return []string{"**"}, nil
	}
	content, err := os.ReadFile(module + "/go.mod")
	if err != nil {
		return nil, err
	}
	file, err := modfile.Parse(module+"/go.mod", content, nil)
	if err != nil {
		return nil, err
	}
	paths := []string{module + "/**"}
	for _, required := range file.Require {
		if sibling, ok := strings.CutPrefix(required.Mod.Path, "quintet.dev/"); ok {
			paths = append(paths, sibling+"/**")
		}
	}
	if service, ok := strings.CutPrefix(module, "services/"); ok {
		paths = append(paths, "deploy/*/"+service+"/**")
	}
	return slices.Concat(paths, everyModule), nil
}
