package mirror_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
)

// ours marks an object named cart as a copy in shop-prod.
const ours = "quintet.dev/copy-of: id/shop-prod/cart"

// ruleCase takes objects of one kind from shop-dev to shop-prod. Each is YAML without
// its outer braces, and is named cart unless it says otherwise.
type ruleCase struct {
	source, live, override string
	// dev and prod change the stages. Via adds shop-test between them.
	dev, via, prod func(*mirror.Stage)
	// does is the plan in a word or two, and planned the copy without its
	// marks, if that matters.
	does, planned string
}

type ruleCases map[string]ruleCase

func (cases ruleCases) test(t *testing.T, rules mirror.Rules) {
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			stages, before := tc.stages(rules), tc.stages(rules)
			result := mirror.Plan(mirror.Chain{WorkspaceID: "id", Stages: stages}, tc.overrides(g, rules), mirror.All())
			g.Expect(stages).To(Equal(before), "what was observed belongs to the cache")
			g.Expect(outcome(result, rules.Kind())).To(Equal(tc.does))
			if tc.planned != "" {
				want, err := unmarkedYAML(parse(rules, "shop-prod", tc.planned))
				g.Expect(err).NotTo(HaveOccurred())
				i := slices.IndexFunc(result.Copies, func(c mirror.Copy) bool { return c.Kind == rules.Kind() })
				g.Expect(unmarkedYAML(result.Copies[i].Planned)).To(MatchYAML(want))
			}
		})
	}
}

func (tc ruleCase) stages(rules mirror.Rules) (stages []*mirror.Stage) {
	add := func(name, text string, change func(*mirror.Stage)) {
		s := mirror.NewStage("shop", "shop-"+name, v1alpha1.EnvironmentTemplate{
			Name: name, Sync: v1alpha1.SyncContinuous, Domain: name + ".{workspace}.io",
		})
		if text != "" {
			with(rules, text)(s)
		}
		if change != nil {
			change(s)
		}
		stages = append(stages, s)
	}
	add("dev", tc.source, tc.dev)
	if tc.via != nil {
		add("test", "", tc.via)
	}
	add("prod", tc.live, tc.prod)
	return stages
}

func (tc ruleCase) overrides(g Gomega, rules mirror.Rules) []v1alpha1.Override {
	if tc.override == "" {
		return nil
	}
	raw, err := yaml.YAMLToJSON([]byte("{" + tc.override + "}"))
	g.Expect(err).NotTo(HaveOccurred())
	return []v1alpha1.Override{{Kind: rules.Kind(), Name: "cart", Patch: runtime.RawExtension{Raw: raw}}}
}

func with(rules mirror.Rules, text string) func(*mirror.Stage) {
	return func(s *mirror.Stage) {
		s.Objects[rules.Kind()] = append(s.Objects[rules.Kind()], parse(rules, s.Namespace, text))
	}
}

func asItIs(*mirror.Stage) {}

func copyingOnce(s *mirror.Stage) { s.Sync = v1alpha1.SyncOnce }

func parse(rules mirror.Rules, namespace, text string) client.Object {
	object := rules.New()
	object.SetName("cart")
	object.SetNamespace(namespace)
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), object); err != nil {
		panic(fmt.Sprintf("%s: %v", text, err))
	}
	return object
}

func unmarkedYAML(object client.Object) (string, error) {
	text, err := yaml.Marshal(mirror.Unmarked(object))
	return string(text), err
}

// outcome says what a plan does with one kind, such as "replace" or "Conflict".
func outcome(result mirror.Result, kind v1alpha1.MirroredKind) string {
	var words []string
	for _, c := range result.Copies {
		switch {
		case c.Kind != kind:
		case c.Live == nil:
			words = append(words, "create")
		case c.Replace:
			words = append(words, "replace")
		default:
			words = append(words, "update")
		}
	}
	for range result.Prune {
		words = append(words, "prune")
	}
	for range result.Release {
		words = append(words, "release")
	}
	for _, blocked := range result.Blocked {
		words = append(words, blocked.Reason)
	}
	return strings.Join(words, ", ")
}

func TestACopyOfAnyKindLosesItsOwnersAndTrackingMarks(t *testing.T) {
	const metadata = `metadata: {finalizers: [example.com/hold], ownerReferences: [{kind: Application, name: cart, uid: a}],
		labels: {team: shop, app.kubernetes.io/instance: cart, argocd.argoproj.io/instance: cart},
		annotations: {argocd.argoproj.io/tracking-id: cart, meta.helm.sh/release-name: cart, quintet.dev/mirror: %q}}, %s`
	for _, rules := range mirror.All() {
		asks, rest := "true", ""
		switch rules.Kind() {
		case v1alpha1.KindSecret:
			asks = v1alpha1.MirrorKeys
		case v1alpha1.KindService:
			rest = "spec: {selector: {app.kubernetes.io/instance: cart}}"
		}
		ruleCases{string(rules.Kind()): {
			source: fmt.Sprintf(metadata, asks, rest), does: "create", planned: "metadata: {labels: {team: shop}}, " + rest,
		}}.test(t, rules)
	}
}

func TestDeploymentsUnderOnce(t *testing.T) {
	const first = "metadata: {labels: {version: v1, app.kubernetes.io/name: cart}}"
	other := func(name, rest string) func(*mirror.Stage) {
		return with(mirror.Deployments{}, "metadata: {name: "+name+", "+rest+"}")
	}
	ruleCases{
		"takes the first version": {source: first, prod: copyingOnce, does: "create"},
		"skips a later one":       {source: "metadata: {labels: {version: v2}}", prod: copyingOnce},
		"skips one with none":     {source: "spec: {}", prod: copyingOnce},
		"skips an app that is there under another name": {
			source: first, live: "metadata: {name: cart-v2, labels: {app.kubernetes.io/name: cart}}", prod: copyingOnce,
		},
		"is not held up by another app": {
			source: first, live: "metadata: {name: web, labels: {app.kubernetes.io/name: web}}", prod: copyingOnce, does: "create",
		},
		"takes one Deployment of an app": {
			source: first, dev: other("worker", "labels: {version: v1, app.kubernetes.io/name: cart}"), prod: copyingOnce, does: "create", planned: first,
		},
		"and not one that opted out": {
			source: first, dev: other("a", "labels: {version: v1, app.kubernetes.io/name: cart}, annotations: {quintet.dev/mirror: 'false'}"),
			prod: copyingOnce, does: "create", planned: first,
		},
	}.test(t, mirror.Deployments{})
}

func TestApplications(t *testing.T) {
	const whole = `metadata: {labels: {app.kubernetes.io/type: java}}, spec: {addOwnerRef: true, selector: {matchLabels: {app: cart}},
		componentKinds: [{group: apps, kind: Deployment}], descriptor: {version: v1}, info: [{name: a, value: b}]}`
	ruleCases{
		"copies the whole spec": {source: whole, via: asItIs, does: "create", planned: whole},
		"also under Once":       {source: whole, prod: copyingOnce, does: "create", planned: whole},
		"takes an override":     {source: "spec: {addOwnerRef: true}", override: "spec: {addOwnerRef: false}", does: "create", planned: "spec: {}"},
	}.test(t, mirror.Applications{})
}
