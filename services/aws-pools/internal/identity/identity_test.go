package identity

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"quintet.dev/services/aws-pools/internal/capa"
)

func TestAllows(t *testing.T) {
	for text, want := range map[string]bool{
		`null`:                              false,
		`{}`:                                true,
		`{list: null, selector: {}}`:        true,
		`{list: []}`:                        false,
		`{list: [ns]}`:                      true,
		`{list: [other], selector: {}}`:     false,
		`{selector: {matchLabels: {}}}`:     false,
		`{selector: {matchLabels: {a: c}}}`: false,

		`{list: [other], selector: {matchLabels: {a: b}}}`:             true,
		`{selector: {matchExpressions: [{key: a, operator: Exists}]}}`: true,
	} {
		g := NewWithT(t)
		var spec capa.IdentitySpec
		g.Expect(yaml.Unmarshal([]byte("allowedNamespaces: "+text), &spec)).To(Succeed())
		// The cache hands out copies, which must keep nil and empty apart.
		g.Expect(Allows(spec.DeepCopy().AllowedNamespaces, "ns", map[string]string{"a": "b"})).To(Equal(want), text)
	}
}
