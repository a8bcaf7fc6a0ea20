package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

var sourceComment = regexp.MustCompile(`(?m)^# Source: .*\n`)

// writeBase writes the chart, rendered with its defaults, as a kustomize base. The folder
// controller in it has all but the CRDs and the services' namespace, so it is safe to delete.
func writeBase(s *service, helm string) error {
	files, err := crdFiles(s, "crds")
	if err != nil {
		return err
	}
	files["crds/kustomization.yaml"] = kustomization(slices.Sorted(maps.Keys(files))...)

	templates := append([]string{"rbac.yaml", "workload.yaml", "webhooks.yaml"}, s.templates...)
	for _, template := range templates {
		command := exec.Command(helm, "template", s.chart(), "--namespace", namespace, "--set", "crds.install=false", "--show-only", "templates/"+template)
		command.Stderr = os.Stderr
		rendered, err := command.Output()
		if err != nil {
			return fmt.Errorf("rendering %s of %s: %w", template, s.chart(), err)
		}
		files["controller/"+template] = append([]byte(header), sourceComment.ReplaceAll(rendered, nil)...)
	}
	files["controller/kustomization.yaml"] = kustomization(templates...)

	encoded, err := manifestJSON(&corev1.Namespace{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
		ObjectMeta: metav1.ObjectMeta{
			Name: namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}, Annotations: keepAnnotations,
		},
	})
	if err != nil {
		return err
	}
	document, err := yaml.JSONToYAML(encoded)
	if err != nil {
		return err
	}
	files["namespace.yaml"] = append([]byte(header), document...)
	files["kustomization.yaml"] = kustomization("namespace.yaml", "crds", "controller")
	return writeFiles("deploy/kustomize/"+s.name, files)
}

func kustomization(resources ...string) []byte {
	text := header + "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources:\n"
	for _, resource := range resources {
		text += "- " + path.Base(resource) + "\n"
	}
	return []byte(text)
}
