package admit

import (
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/api/workspace/v1alpha1"
)

func TestMirrorWarnings(t *testing.T) {
	g := NewWithT(t)
	g.Expect(mirrorWarnings(v1alpha1.EnvironmentTemplates{
		{Name: "dev", Sync: v1alpha1.SyncOnce, SecretValues: true}, {Name: "test"}, {Name: "prod", Domain: "a.io", SecretValues: true},
	})).To(BeEmpty())
	g.Expect(mirrorWarnings(v1alpha1.EnvironmentTemplates{
		{Name: "dev", Domain: "a.io", SecretValues: true}, {Name: "test", Domain: "a.io"}, {Name: "prod", Sync: v1alpha1.SyncNone, SecretValues: true},
	})).To(HaveExactElements(
		HavePrefix("spec.environments[0].secretValues has no effect"),
		HavePrefix("spec.environments[1].domain: environment dev has it too"),
		HavePrefix("spec.environments[2].secretValues has no effect"),
	))
}
