package eksname

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestGenerate(t *testing.T) {
	for name, tc := range map[string]struct{ scope, name, want string }{
		"joins a short name":                 {"team", "pool-0", "team_pool-0"},
		"replaces the dots of the name only": {"a.b", "c.d.e", "a.b_c_d_e"},
		"keeps a name just below the limit":  {"default", strings.Repeat("a", 55), "default_" + strings.Repeat("a", 55)},
		"hashes a name at the limit":         {"default", strings.Repeat("a", 56), "capa_472kgmbs2ezwad6k0em9o351kgb"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(Generate(tc.scope, tc.name, 64)).To(Equal(tc.want))
		})
	}
}
