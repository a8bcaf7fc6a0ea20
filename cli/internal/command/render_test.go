package command

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

const (
	pool = `apiVersion: apps.openyurt.io/v1beta1
kind: NodePool
metadata: {name: leeds}
spec:
  taints: [{key: store, effect: NoSchedule}]
`
	daemon = `apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppDaemon
metadata: {name: till}
spec:
  selector: &app {matchLabels: {app: till}}
  nodepoolSelector: {}
  workloadTemplate:
    deploymentTemplate:
      metadata: {labels: {app: till}}
      spec:
        selector: *app
        template:
          metadata: {labels: {app: till}}
          spec: {containers: [{name: main, image: "example.com/till:4"}]}
`
	both = pool + "---\n" + daemon
)

type printed struct{ Stdout, Stderr string }

func runRender(stdin string, args ...string) (printed, error) {
	var stdout, stderr strings.Builder
	command := New()
	command.SetArgs(append([]string{"render"}, args...))
	command.SetIn(strings.NewReader(stdin))
	command.SetOut(&stdout)
	command.SetErr(&stderr)
	err := command.Execute()
	return printed{stdout.String(), stderr.String()}, err
}

func asJSON(g Gomega, text string) string {
	encoded, err := yaml.YAMLToJSON([]byte(text))
	g.Expect(err).NotTo(HaveOccurred())
	return string(encoded)
}

func TestRenderPrintsThePlannedObjects(t *testing.T) {
	g := NewWithT(t)
	result, err := runRender(both, "-f", "-", "-n", "shop")
	g.Expect(err).NotTo(HaveOccurred())
	for _, line := range []string{"kind: Deployment", "name: till-leeds-", "namespace: shop", "key: store", "apps.openyurt.io/nodepool: leeds"} {
		g.Expect(result.Stdout).To(ContainSubstring(line))
	}
}

func TestEveryExampleRenders(t *testing.T) {
	for service, kind := range map[string]string{
		"ytsaurus": "StatefulSet", "workspace-ops": "Namespace", "dataset-watch": "DaemonSet", "edge-apps": "Deployment", "aws-pools": "AutoScalingGroup",
	} {
		t.Run(service, func(t *testing.T) {
			g := NewWithT(t)
			result, err := runRender("", "-f", "../../../deploy/examples/"+service)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(result.Stdout).To(ContainSubstring("\nkind: " + kind + "\n"))
			g.Expect(runRender("", "-f", "../../../deploy/examples/"+service)).To(Equal(result), "rendering is stable")
			g.Expect(runRender("", "-R", "-f", "../../../deploy/examples")).To(HaveField("Stdout", ContainSubstring("\nkind: "+kind+"\n")))
		})
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	g := NewWithT(t)
	clean, err := runRender(both, "-f", "-")
	g.Expect(err).NotTo(HaveOccurred())
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(both)
	g.Expect(err).NotTo(HaveOccurred())

	for name, text := range map[string]string{
		"CRLF":                 strings.ReplaceAll(both, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll(both, "\n", "\r"),
		"a byte-order mark":    "\ufeff" + both,
		"UTF-16":               utf16,
		"empty documents":      "---\n# nothing\n---\n" + pool + "--- # next\n---\n" + daemon + "---",
		"a List in JSON":       `{"apiVersion": "v1", "kind": "List", "items": [` + asJSON(g, pool) + "," + asJSON(g, daemon) + "]}",
		"a stream of JSON":     asJSON(g, pool) + "\n" + asJSON(g, daemon),
		"an object twice":      strings.Replace(both, "till:4", "till:3", 1) + "---\n" + daemon,
		"others' kinds":        both + "---\n{apiVersion: example.com/v1, kind: Other, metadata: {name: a}, spec: 1}\n",
		"a status from before": both + "status: {observedGeneration: 7, collisionCount: 3}\n",
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(runRender(text, "-f", "-")).To(Equal(clean)) })
	}

	dir := t.TempDir()
	g.Expect(os.WriteFile(filepath.Join(dir, "a.yaml"), []byte(pool), 0o600)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "b.json"), []byte(asJSON(g, daemon)), 0o600)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "README.md"), []byte("{"), 0o600)).To(Succeed())
	g.Expect(runRender("", "-f", dir)).To(Equal(clean))
	g.Expect(runRender("", "-f", filepath.Join(dir, "a.yaml"), filepath.Join(dir, "b.json"))).To(Equal(clean))
}

func TestBadInputNamesThePlaceAndPrintsNothing(t *testing.T) {
	for name, tc := range map[string]struct{ old, new, want string }{
		"a syntax error":     {"nodepoolSelector: {}", "nodepoolSelector: @", `standard input:12: `},
		"an unknown field":   {"nodepoolSelector:", "poolSelector:", `standard input:12: YurtAppDaemon till: .*spec\.poolSelector`},
		"a missing field":    {"  nodepoolSelector: {}\n", "", `spec\.nodepoolSelector: Required`},
		"a wrong type":       {"key: store", "key: 7", `standard input:5: NodePool leeds: .*spec\.taints\[0\]\.key`},
		"no kind":            {"kind: NodePool\n", "", `standard input:1: .*apiVersion and kind`},
		"no name":            {"{name: leeds}", "{}", `metadata\.name`},
		"an unknown version": {"v1beta1", "v9", `v9 is not served; use apps\.openyurt\.io/v1alpha1 or`},
		"not an object":      {pool, "- a\n", `not a Kubernetes object`},
		"what admission refuses": {
			"metadata: {labels: {app: till}}\n      spec", "metadata: {labels: {app: other}}\n      spec", `^standard input:\d+: .*deploymentTemplate\.metadata\.labels`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			result, err := runRender(strings.Replace(both, tc.old, tc.new, 1), "-f", "-")
			g.Expect(err).To(MatchError(MatchRegexp(tc.want)))
			g.Expect(result.Stdout).To(BeEmpty())
		})
	}
}

func TestAnUnknownKindInOurGroupIsNamed(t *testing.T) {
	NewWithT(t).Expect(runRender(strings.Replace(pool, "NodePool", "NodePol", 1), "-f", "-")).
		To(HaveField("Stderr", And(ContainSubstring("NodePol leeds"), ContainSubstring("make nothing"))))
}
