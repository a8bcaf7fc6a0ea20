package main

import (
	"bytes"
	"embed"
	"io/fs"
	"path"
	"strings"

	"sigs.k8s.io/yaml"
)

// chartSource is the one chart that all services' are made from. SERVICE stands for the name.
//
//go:embed all:chart
var chartSource embed.FS

// extras holds, in a folder per service, what is added to the end of its chart's templates.
//
//go:embed extras
var extras embed.FS

func (s *service) chart() string { return "deploy/charts/" + s.name }

func writeChart(s *service) error {
	files, err := crdFiles(s, "files/crds")
	if err != nil {
		return err
	}
	if err := fs.WalkDir(chartSource, "chart", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := chartSource.ReadFile(name)
		content = bytes.ReplaceAll(content, []byte("SERVICE"), []byte(s.name))
		switch {
		case strings.Contains(name, "/templates/"):
			content = append([]byte("{{- /* "+strings.Trim(header, "# \n")+" */ -}}\n"), content...)
			if extra, err := extras.ReadFile(path.Join("extras", s.name, entry.Name())); err == nil {
				content = append(content, extra...)
			}
		case path.Ext(name) == ".yaml":
			content = append([]byte(header), content...)
		}
		files[strings.TrimPrefix(name, "chart/")] = content
		return err
	}); err != nil {
		return err
	}

	rules, err := yaml.Marshal(s.rules)
	if err != nil {
		return err
	}
	webhooks, err := yaml.Marshal(s.webhooks)
	if err != nil {
		return err
	}
	files["files/rules.yaml"] = append([]byte(header), rules...)
	files["files/webhooks.yaml"] = append([]byte(header), webhooks...)
	return writeFiles(s.chart(), files)
}

// crdFiles returns copies of the service's CRDs, since neither Helm nor kustomize reads
// outside its folder. They are JSON, which is half the size: Helm stores a release, with
// each CRD twice, in one Secret.
func crdFiles(s *service, dir string) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, definition := range s.crds {
		encoded, err := manifestJSON(definition)
		if err != nil {
			return nil, err
		}
		files[path.Join(dir, crdFile(definition)+".json")] = encoded
	}
	return files, nil
}
