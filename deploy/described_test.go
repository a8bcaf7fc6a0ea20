package deploy_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/deploy"
)

func TestEveryKindHasColumnsAndADescription(t *testing.T) {
	g := NewWithT(t)
	files, err := os.ReadDir("crds")
	g.Expect(err).NotTo(HaveOccurred())
	groups := map[string]bool{}
	for _, file := range files {
		group, _, _ := strings.Cut(file.Name(), "_")
		groups[group] = true
	}
	g.Expect(groups).NotTo(BeEmpty())

	for group := range groups {
		definitions, err := deploy.CRDs(group)
		g.Expect(err).NotTo(HaveOccurred())
		for _, definition := range definitions {
			for _, version := range definition.Spec.Versions {
				// With none, kubectl shows the age, so that alone does not count.
				if len(version.AdditionalPrinterColumns) < 2 {
					t.Errorf("%s %s needs printer columns", definition.Name, version.Name)
				}
				if version.Schema.OpenAPIV3Schema.Description == "" {
					t.Errorf("%s %s has no description", definition.Name, version.Name)
				}
			}
		}
	}
}

// A CRD does not say which of its fields are those of embedded Kubernetes types. The reference
// is made of the same schemas, and lists only ours.
func TestEveryFieldHasADescription(t *testing.T) {
	g := NewWithT(t)
	charts, err := os.ReadDir("charts")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(charts).NotTo(BeEmpty())
	for _, chart := range charts {
		page, err := os.ReadFile(filepath.Join("..", "docs", "reference", chart.Name()+".md"))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(string(page)).To(ContainSubstring("| Default | Description |\n"))
		var section string
		for _, line := range strings.Split(string(page), "\n") {
			if title, ok := strings.CutPrefix(line, "## "); ok {
				section = title
			} else if cells := strings.Split(line, "|"); len(cells) > 2 && strings.TrimSpace(cells[len(cells)-2]) == "" {
				t.Errorf("%s: the field%sof %s has no comment", chart.Name(), cells[1], section)
			}
		}
	}
}
