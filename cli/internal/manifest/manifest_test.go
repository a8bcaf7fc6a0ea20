package manifest

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1beta1"
)

const (
	pool = `apiVersion: apps.openyurt.io/v1beta1
kind: NodePool
metadata:
  name: leeds
  labels: {tier: shop}
spec:
  labels: {tier: shop}
  taints:
    - key: store
      effect: NoSchedule
`
	deployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: till
  labels: {app: till}
spec:
  replicas: 2
  selector: {matchLabels: {app: till}}
  template:
    spec:
      containers:
        - name: main
          image: till
`
	// The Deployment starts on line 12.
	both = pool + "---\n" + deployment
)

func load(g Gomega, in io.Reader) ([]client.Object, []string, error) {
	scheme := runtime.NewScheme()
	g.Expect(errors.Join(clientgoscheme.AddToScheme(scheme), v1beta1.AddToScheme(scheme))).To(Succeed())
	documents, err := Read(in, []string{"-"}, false)
	if err != nil {
		return nil, nil, err
	}
	return Decode(scheme, documents, "shop")
}

func edited(pairs ...string) io.Reader {
	text := both
	for i := 0; i < len(pairs); i += 2 {
		text = strings.Replace(text, pairs[i], pairs[i+1], 1)
	}
	return strings.NewReader(text)
}

func TestOtherSpellingsReadAsTheCleanFile(t *testing.T) {
	g := NewWithT(t)
	clean, _, err := load(g, edited())
	g.Expect(clean, err).To(HaveLen(2))
	for name, edits := range map[string][]string{
		"an anchor":               {"{tier: shop}", "&l {tier: shop}", "  labels: {tier: shop}", "  labels: *l"},
		"a merge key":             {"{tier: shop}", "&l {tier: shop}", "  labels: {tier: shop}", "  labels: {<<: *l}"},
		"an anchor defined twice": {"name: till", "name: &a till", "{app: till}", "&a {app: till}", "matchLabels: {app: till}", "matchLabels: *a"},
		"one in two documents":    {"{tier: shop}", "&a {tier: shop}", "{app: till}", "&a {app: till}", "matchLabels: {app: till}", "matchLabels: *a"},
		"directives":              {"apiVersion", "%YAML 1.2\n---\napiVersion", "---\napiVersion: apps/v1", "...\n%YAML 1.2\n---\napiVersion: apps/v1"},
		"an end marker alone":     {"---", "..."},
		"joined files with marks": {"---\n", "\ufeff---\n\ufeff"},
		"what kubectl get prints": {
			"  name: leeds\n", "  name: leeds\n  uid: 5d1c\n  generation: 4\n  resourceVersion: \"71\"\n  creationTimestamp: \"2026-01-02T03:04:05Z\"\n  managedFields: [{manager: kubectl}]\n",
			"---", "status: {readyNodeNum: 3}\n---",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(load(g, edited(edits...))).To(Equal(clean))
		})
	}
}

func TestAListFromTheAPIServerNamesItsItemsKind(t *testing.T) {
	g := NewWithT(t)
	g.Expect(load(g, strings.NewReader(`{"apiVersion": "apps.openyurt.io/v1beta1", "kind": "NodePoolList", "items": [{"metadata": {"name": "york"}}]}`))).
		To(ConsistOf(And(BeAssignableToTypeOf(&v1beta1.NodePool{}), HaveField("Name", "york"))))
}

func TestAnErrorHasFileLineAndCause(t *testing.T) {
	for name, tc := range map[string]struct{ old, new, want string }{
		"a misspelt field":        {"taints:", "tiants:", `:8: NodePool leeds: there is no field spec.tiants; did you mean taints\?$`},
		"one in a list":           {"effect:", "Effect:", `:10: .*spec.taints\[0\].Effect; did you mean effect\?`},
		"one in the metadata":     {"  labels:", "  lables:", `:5: .*metadata.lables; did you mean labels\?`},
		"one in a Deployment":     {"image:", "imgae:", `:24: Deployment till: .*containers\[0\].imgae; did you mean image\?`},
		"a misspelt kind key":     {"kind: Deployment", "Kind: Deployment", `:13: .*did you mean kind\?`},
		"a field indented less":   {"  replicas: 2\n", "replicas: 2\nspec:\n", `:18: .*did you mean spec.replicas\?`},
		"one that belongs out":    {"      effect: NoSchedule", "      effect: NoSchedule\n      hostNetwork: true", `:11: .*belongs beside taints`},
		"a field like no other":   {"taints:", "zebras:", `:8: .*spec.zebras; check its spelling`},
		"a number for text":       {"key: store", "key: 7", `:9: .*spec.taints\[0\].key.*put the value in quotes`},
		"yes for text":            {"{app: till}", "{app: yes}", `:16: .*metadata.labels: .*bool.*put the value in quotes`},
		"a number as a namespace": {"name: till", "name: till\n  namespace: 2026", `:16: .*metadata.namespace.*quotes`},
		"text for a number":       {"replicas: 2", `replicas: "2"`, `:18: .*spec.replicas: .*string.*int32.*without quotes`},
		"one in an embedded type": {"    spec:\n", "    spec:\n      volumes: [{name: a, hostPath: {path: 1}}]\n", ` spec.template.spec.volumes.hostPath.path: `},
		"no name":                 {"  name: till\n", "", `:14: Deployment: metadata.name is missing`},
		"a name with a space":     {"name: till", "name: the till", `:15: .*metadata.name: a lowercase`},
		"a kind with a full stop": {"kind: Deployment", "kind: Deployment.", `:13: .*only the letters.*did you mean Deployment\?`},
		"a kind in wide letters":  {"kind: Deployment", "kind: Ｄｅｐｌｏｙｍｅｎｔ", `:13: .*only the letters A to Z`},
		"a code fence":            {"apiVersion", "```yaml\napiVersion", `:1: this line is a Markdown code fence`},
		"a colon from a web page": {"apiVersion: apps/v1", "apiVersion:\u00a0apps/v1", `:12: a no-break space follows the colon`},
		"a tab":                   {"  replicas", "\treplicas", `:18: a tab indents`},
		"a no-break space":        {"  selector", "  \u00a0selector", `:19: `},
		"another's anchor":        {"matchLabels: {app: till}", "matchLabels: *tier", `:19: \*tier has no &tier`},
		"a template":              {"image: till", "image: {{ .Values.image }}", `:24: this looks like a template`},
		"Latin-1":                 {"image: till", "image: caf\xe9", `:24: .*save the file as UTF-8`},
		"a control character":     {"image: till", "image: \x1b[0m", `:24: control characters`},
		"a lost separator":        {"---\n", "", `:11: apiVersion is here for the second time; put a line with ---`},
		"bad syntax on line 1":    {"apiVersion: apps.openyurt.io", "apiVersion: @", `:1: found character`},
		"an item of a List":       {deployment, "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Namespace, metadata: {name: a}}\n- {kind: Namespace}\n", `:16: the object needs both`},
		"JSON":                    {both, "{\"apiVersion\": \"v1\",\n\t\"kind\": \"Namespace\",\n\t\"metdata\": {}}", `:3: .*did you mean metadata\?`},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			_, _, err := load(g, edited(tc.old, tc.new))
			g.Expect(err).To(MatchError(And(HavePrefix("standard input:"), MatchRegexp(tc.want))))
		})
	}
}

func TestWhatMayBeMeantGetsAWarning(t *testing.T) {
	for name, tc := range map[string]struct{ old, new, want string }{
		"a key twice":      {"  replicas: 2\n", "  replicas: 2\n  replicas: 3\n", `:19: replicas is also on line 18`},
		"a misspelt kind":  {"kind: NodePool", "kind: Nodepool", `:2: .*left out; did you mean NodePool\?`},
		"a misspelt group": {"apps.openyurt.io", "app.openyurt.io", `:1: .*did you mean apps.openyurt.io/v1beta1\?`},
		"a later field":    {"  replicas: 2\n", "  hibernation: true\n", `:18: .*spec.hibernation`},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			objects, warnings, err := load(g, edited(tc.old, tc.new))
			g.Expect(objects, err).To(HaveLen(2))
			g.Expect(warnings).To(ConsistOf(MatchRegexp(tc.want)))
		})
	}
}

func TestARoleMayHaveAColonInItsName(t *testing.T) {
	g := NewWithT(t)
	g.Expect(load(g, strings.NewReader(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "shop:read"}}`))).To(HaveLen(1))
}

func TestAnEmptyFileAmongOthersGetsAWarning(t *testing.T) {
	g := NewWithT(t)
	documents, err := Read(strings.NewReader(deployment), []string{os.DevNull, "-"}, false)
	g.Expect(documents, err).To(HaveLen(1))
	_, warnings, err := Decode(clientgoscheme.Scheme, documents, "shop")
	g.Expect(warnings, err).To(ConsistOf(os.DevNull + " holds no object"))
}

// endless counts what is read from it.
type endless struct{ read int }

func (e *endless) Read(buffer []byte) (int, error) {
	e.read += len(buffer)
	return len(buffer), nil
}

func TestALargeFileIsRefusedUnread(t *testing.T) {
	g, in := NewWithT(t), &endless{}
	_, _, err := load(g, in)
	g.Expect(err).To(MatchError("standard input: it is larger than 32 MiB; split it into several files"))
	g.Expect(in.read).To(Equal(maxSize + 1))
}

func TestAliasesCannotBlowUp(t *testing.T) {
	g, text := NewWithT(t), "a: &a [x, x, x, x, x, x, x, x, x]\n"
	for name := 'b'; name <= 'm'; name++ {
		text += string(name) + ": &" + string(name) + " [" + strings.Repeat("*"+string(name-1)+", ", 9) + "]\n"
	}
	_, _, err := load(g, strings.NewReader(text))
	g.Expect(err).To(MatchError("standard input:1: document contains excessive aliasing"))
}

func TestARefusalGetsItsPlace(t *testing.T) {
	g := NewWithT(t)
	documents, err := Read(edited(), []string{"-"}, false)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(Place(documents, errors.New("NodePool leeds: spec.taints[0].effect: no\nDeployment shop/till: too big\nNodePool york: no"))).To(MatchError(
		"standard input:10: NodePool leeds: spec.taints[0].effect: no\nstandard input:12: Deployment shop/till: too big\nNodePool york: no"))
}
