package deploy_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"quintet.dev/deploy"
)

// TestCorpus checks our CRDs against those of the operators that we replace.
func TestCorpus(t *testing.T) {
	corpus := os.Getenv("QUINTET_CORPUS")
	if corpus == "" {
		t.Skip("QUINTET_CORPUS is not set")
	}
	for _, service := range []string{"aws-pools", "dataset-watch", "edge-apps", "ytsaurus"} {
		t.Run(service, func(t *testing.T) {
			files, err := filepath.Glob(filepath.Join(corpus, service, "crds", "*.yaml"))
			NewWithT(t).Expect(files, err).NotTo(BeEmpty())
			for _, file := range files {
				t.Run(filepath.Base(file), func(t *testing.T) {
					fields := filepath.Join(corpus, service, "fields", strings.TrimSuffix(filepath.Base(file), ".yaml")+".txt")
					checkAgainst(t, file, fields)
				})
			}
		})
	}
}

func checkAgainst(t *testing.T, crdFile, fieldsFile string) {
	g := NewWithT(t)
	content, err := os.ReadFile(crdFile)
	g.Expect(err).NotTo(HaveOccurred())
	original := &apiextensionsv1.CustomResourceDefinition{}
	g.Expect(yaml.Unmarshal(content, original)).To(Succeed())

	group, err := deploy.CRDs(original.Spec.Group)
	g.Expect(err).NotTo(HaveOccurred())
	i := slices.IndexFunc(group, func(ours *apiextensionsv1.CustomResourceDefinition) bool {
		return ours.Spec.Names.Plural == original.Spec.Names.Plural
	})
	g.Expect(i).NotTo(Equal(-1), "we have no CRD for %s", original.Spec.Names.Plural)

	for _, difference := range compareCRDs(original, group[i], embeddedTypes(g, fieldsFile)) {
		t.Error(difference)
	}
}

// embeddedTypes returns the paths that a field list marks as standard Kubernetes types.
func embeddedTypes(g Gomega, fieldsFile string) []string {
	content, err := os.ReadFile(fieldsFile)
	g.Expect(err).NotTo(HaveOccurred())
	var paths []string
	for line := range strings.Lines(string(content)) {
		// The lists mark conditions so too, though most groups have their own type for them.
		if path, rest, _ := strings.Cut(line, " "); strings.Contains(rest, "(k8s)") && !strings.HasSuffix(path, "conditions") {
			paths = append(paths, path)
		} else if strings.HasSuffix(path, ".volumeSource") {
			// A Kubernetes type that the lists expand.
			paths = append(paths, path)
		}
	}
	return paths
}
