package main

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// chartSource is the one chart that all services' are made from. SERVICE stands for the name,
// and CERTIFICATES for the Secret with its CA.
//
//go:embed all:chart
var chartSource embed.FS

// extras holds, in a folder per service, further files of its chart, and what is added to the
// end of the others.
//
//go:embed all:extras
var extras embed.FS

func (s *service) chart() string { return "deploy/charts/" + s.name }

func writeChart(s *service) error {
	files, err := crdFiles(s, "files/crds")
	if err != nil {
		return err
	}
	if err := errors.Join(addSource(files, chartSource, "chart", s.name), addSource(files, extras, "extras/"+s.name, s.name)); err != nil {
		return err
	}

	const monitor = "templates/servicemonitor.yaml"
	files[monitor] = bytes.ReplaceAll(files[monitor], []byte("CERTIFICATES"), []byte(cmp.Or(s.certificates, s.webhookService())))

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

// addSource adds the files under root, if there is one. A file of the same name is extended.
func addSource(files map[string][]byte, source embed.FS, root, service string) error {
	return fs.WalkDir(source, root, func(file string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil || entry.IsDir() {
			return err
		}
		content, err := source.ReadFile(file)
		if err != nil {
			return err
		}
		content = bytes.ReplaceAll(content, []byte("SERVICE"), []byte(service))
		name := strings.TrimPrefix(file, root+"/")
		before, extends := files[name]
		switch {
		case extends && name == "values.schema.json":
			// The file holds only properties, one a line.
			files[name] = bytes.Replace(before, []byte(lastProperty), slices.Concat([]byte(",\n"), bytes.TrimRight(content, "\n"), []byte(lastProperty)), 1)
			return nil
		case extends && name == "values.yaml":
			// helm upgrade --reuse-values hides a chart's new values from its templates.
			files["files/defaults.yaml"] = append([]byte(header), content...)
		case extends:
		case strings.HasPrefix(name, "templates/"):
			before = []byte("{{- /* " + strings.Trim(header, "# \n") + " */ -}}\n")
		case path.Ext(name) == ".yaml":
			before = []byte(header)
		}
		files[name] = append(before, content...)
		return nil
	})
}

// lastProperty is what follows the last property in the schema of the values.
const lastProperty = "\n  }\n}\n"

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
