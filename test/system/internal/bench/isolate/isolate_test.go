package isolate

import (
	"net"
	"testing"

	. "github.com/onsi/gomega"
)

func TestCheck(t *testing.T) {
	lo := net.Interface{Name: "lo", Flags: net.FlagLoopback | net.FlagUp}
	for name, tc := range map[string]struct {
		outer, own string
		other      []net.Interface
		want       OmegaMatcher
	}{
		"accepts loopback alone":        {"net:[1]", "net:[2]", nil, Succeed()},
		"accepts a tunnel that is off":  {"net:[1]", "net:[2]", []net.Interface{{Name: "sit0"}}, Succeed()},
		"refuses a way out":             {"net:[1]", "net:[2]", []net.Interface{{Name: "eth0", Flags: net.FlagUp}}, MatchError(ContainSubstring("eth0"))},
		"refuses a plain start":         {"", "net:[1]", nil, HaveOccurred()},
		"refuses the starter's own":     {"net:[1]", "net:[1]", nil, HaveOccurred()},
		"refuses what it cannot verify": {"net:[1]", "", nil, HaveOccurred()},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(check(tc.outer, tc.own, append(tc.other, lo))).To(tc.want)
		})
	}
}
