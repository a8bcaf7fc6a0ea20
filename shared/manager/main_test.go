package manager

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
)

var table = []Controller{{Name: "one", Aliases: []string{"FirstOne"}}, {Name: "two"}, {Name: "three"}}

func runDemo(t *testing.T, args ...string) (int, string) {
	var colour string
	var output strings.Builder
	code := run(t.Context(), Service{
		Name: "demo", Controllers: table, AddToScheme: func(*runtime.Scheme) error { return nil },
		AddFlags: func(flags *pflag.FlagSet) { flags.StringVar(&colour, "colour", "", "a colour") },
		Validate: func() error {
			if colour != "" {
				return errors.New("--colour: no")
			}
			return nil
		},
	}, args, &output, &output)
	return code, output.String()
}

func TestABadCommandLineNamesTheFlag(t *testing.T) {
	for _, args := range []string{
		"--no-such-flag", "--concurrency 0", "--concurrency many", "--namespace Not_One", "--service-namespace a.b",
		"--watch-filter key=value", "--controllers four", "--log-level loud", "--log-format xml", "--webhook-port 70000",
		"--metrics-bind-address 8080", "--health-probe-bind-address nowhere", "--profiler-address 6060", "--sync-period 0s", "--colour red",
	} {
		t.Run(args, func(t *testing.T) {
			g := NewWithT(t)
			code, output := runDemo(t, strings.Fields(args)...)
			g.Expect(code).To(Equal(2))
			g.Expect(output).To(ContainSubstring(strings.Fields(args)[0]))
		})
	}
}

func TestHelpAndVersion(t *testing.T) {
	g := NewWithT(t)
	code, output := runDemo(t, "--help")
	g.Expect(code).To(BeZero())
	g.Expect(output).To(And(ContainSubstring("--colour"), ContainSubstring("one, two, three")))
	code, output = runDemo(t, "--version")
	g.Expect(code).To(BeZero())
	g.Expect(output).To(MatchRegexp(`^demo \S+\n$`))
}

func TestAnUnreachableServerIsNamed(t *testing.T) {
	g := NewWithT(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	g.Expect(err).NotTo(HaveOccurred())
	server := "https://" + listener.Addr().String()
	g.Expect(listener.Close()).To(Succeed())
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")

	code, output := runDemo(t, "--kubeconfig", kubeconfig)
	g.Expect(code).To(Equal(1))
	g.Expect(output).To(And(ContainSubstring("--kubeconfig"), ContainSubstring("no such file")))

	g.Expect(os.WriteFile(kubeconfig, []byte(`{current-context: c, contexts: [{name: c, context: {cluster: c}}],
  clusters: [{name: c, cluster: {server: "`+server+`"}}]}`), 0o600)).To(Succeed())
	code, output = runDemo(t, "--kubeconfig", kubeconfig)
	g.Expect(code).To(Equal(1))
	g.Expect(output).To(And(ContainSubstring("cannot reach the API server at "+server), ContainSubstring("connection refused")))
}

func TestPick(t *testing.T) {
	for names, want := range map[string]string{
		"*":           "one, two, three",
		"three,one":   "one, three",
		"firstone":    "one",
		"-two":        "one, three",
		"-FirstOne,*": "two, three",
		"two,-three":  "two",
	} {
		t.Run(names, func(t *testing.T) {
			NewWithT(t).Expect(pick(table, strings.Split(names, ","))).To(WithTransform(controllerNames, Equal(want)))
		})
	}
}

func TestEachShardHasAValidLeaseOfItsOwn(t *testing.T) {
	g, seen := NewWithT(t), map[string]bool{}
	for _, shard := range []string{"", "a", "A", "a_b", "a.b", "a-b"} {
		name := leaseName(Service{Name: "demo"}, shard)
		g.Expect(validation.IsDNS1123Subdomain(name)).To(BeEmpty())
		g.Expect(seen).NotTo(HaveKey(name))
		seen[name] = true
	}
}
