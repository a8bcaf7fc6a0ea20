package tweak

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/convert"
	"quintet.dev/services/edge-apps/internal/workload"
)

// rendered is the workload of the pool leeds, with two fields that our types lack.
const rendered = `{metadata: {namespace: shop, labels: {app: till, apps.openyurt.io/pool-name: leeds}, annotations: {apps.openyurt.io/ref-nodepool: leeds}},
 spec: {replicas: 1, minReadySeconds: 5, selector: {matchLabels: {app: till, apps.openyurt.io/pool-name: leeds}}, template: {
  metadata: {labels: {app: till, team: a, apps.openyurt.io/pool-name: leeds}},
  spec: {newer: true, nodeSelector: {apps.openyurt.io/nodepool: leeds}, initContainers: [{name: init, image: "init:1"}],
   containers: [{name: main, image: "till:1", args: [a, b]}, {name: side, image: "side:1", newest: 1}]}}}}`

const podPath = "/spec/template/spec"

func decoded[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(text), &value)).To(Succeed())
	return value
}

// edited returns rendered after each pair of edits: old, new.
func edited(t *testing.T, kind *workload.Kind, edits ...string) workload.Template {
	t.Helper()
	g, text := NewWithT(t), rendered
	for i := 0; i < len(edits); i += 2 {
		g.Expect(text).To(ContainSubstring(edits[i]))
		text = strings.Replace(text, edits[i], edits[i+1], 1)
	}
	w, err := workload.Parse(decoded[v1beta1.WorkloadTemplate](t, "{"+kind.Field+": "+text+"}"), nil)
	g.Expect(err).NotTo(HaveOccurred())
	return w
}

// outcome is what rules make of rendered: some edits, or an error.
type outcome struct {
	topology, tweaks, entries string
	lent                      []corev1.Toleration
	edits                     []string
	err                       string
}

func (tc outcome) check(t *testing.T) {
	var set v1beta1.YurtAppSet
	convert.SetUp(&v1alpha1.YurtAppSet{Spec: decoded[v1alpha1.YurtAppSetSpec](t, "{topology: {pools: ["+tc.topology+"]}}")}, &set)
	rules := Rules{
		Topology:  convert.Extras(&set),
		Tweaks:    decoded[[]v1beta1.WorkloadTweak](t, "["+tc.tweaks+"]"),
		Overrider: decoded[*v1alpha1.YurtAppOverrider](t, "{metadata: {name: big}, entries: ["+tc.entries+"]}"),
	}
	for _, kind := range workload.Kinds {
		g, before := NewWithT(t), edited(t, kind)
		after, err := rules.For("leeds", labels.Set{"tier": "store"}).Apply(before, tc.lent)
		g.Expect(before.Content()).To(Equal(edited(t, kind).Content()), "the input must not change")
		if tc.err != "" {
			g.Expect(err).To(MatchError(ContainSubstring(tc.err)))
			g.Expect(FromOverrider(err)).To(Equal(tc.entries != ""))
			continue
		}
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(workload.Marshal(after.Content())).To(MatchJSON(workload.Marshal(edited(t, kind, tc.edits...).Content())))
	}
}

func run(t *testing.T, cases map[string]outcome) {
	for name, tc := range cases {
		t.Run(name, tc.check)
	}
}

func replicas(n string) []string { return []string{"replicas: 1", "replicas: " + n} }

func op(operation, path, value string) string {
	if value != "" {
		value = ", value: " + value
	}
	return "{operation: " + operation + ", path: '" + path + "'" + value + "}"
}

func TestTweaks(t *testing.T) {
	run(t, map[string]outcome{
		"match by name":                 {tweaks: "{pools: [york, leeds], tweaks: {replicas: 0}}", edits: replicas("0")},
		"match by selector":             {tweaks: "{pools: [york], nodepoolSelector: {matchLabels: {tier: store}}, tweaks: {replicas: 2}}", edits: replicas("2")},
		"an empty selector matches all": {tweaks: "{nodepoolSelector: {}, tweaks: {replicas: 2}}", edits: replicas("2")},
		"with neither, match none":      {tweaks: "{tweaks: {replicas: 2}}, {nodepoolSelector: {matchLabels: {tier: depot}}, tweaks: {replicas: 2}}"},
		"the last value wins":           {tweaks: "{pools: [leeds], tweaks: {replicas: 2}}, {pools: [leeds], tweaks: {replicas: 3}}", edits: replicas("3")},
		"a patch beats a later plain tweak": {edits: replicas("2"),
			tweaks: "{pools: [leeds], tweaks: {patches: [" + op("replace", "/spec/replicas", "2") + "]}}, {pools: [leeds], tweaks: {replicas: 3}}"},
		"images match containers and init containers": {edits: []string{"init:1", "i", "side:1", "s"},
			tweaks: "{pools: [leeds], tweaks: {containerImages: [{name: init, targetImage: i}, {name: side, targetImage: s}, {name: none, targetImage: x}]}}"},
		"only the set's placeholder is filled in, at any depth": {edits: []string{"args:", "env: [{name: A, value: 'leeds/leeds/{{nodepool}}'}], args:"},
			tweaks: "{pools: [leeds], tweaks: {patches: [" +
				op("add", podPath+"/containers/0/env", "[{name: A, value: '{{nodepool-name}}/{{nodepool-name}}/{{nodepool}}'}]") + "]}}"},
		"the overrider comes last": {edits: replicas("3"), entries: "{pools: [leeds], items: [{replicas: 3}]}",
			tweaks: "{pools: [leeds], tweaks: {patches: [" + op("replace", "/spec/replicas", "2") + "]}}"},
		"a bad selector is not taken for no match": {tweaks: "{nodepoolSelector: {matchExpressions: [{key: a, operator: Near}]}, tweaks: {}}",
			err: "spec.workload.workloadTweaks[0].nodepoolSelector: "},
		"an error names the tweak and the path": {tweaks: "{pools: [york], tweaks: {}}, {pools: [leeds], tweaks: {patches: [" + op("remove", "/spec/paused", "") + "]}}",
			err: "spec.workload.workloadTweaks[1].tweaks.patches[0]: remove /spec/paused: "},
	})
}

func TestEntries(t *testing.T) {
	run(t, map[string]outcome{
		"a later item beats an earlier patch": {edits: replicas("3"),
			entries: "{pools: [leeds], patches: [" + op("replace", "/spec/replicas", "2") + "]}, {pools: ['*'], items: [{replicas: 3}]}"},
		"an entry's patches beat its items": {edits: replicas("2"),
			entries: "{pools: [leeds], items: [{replicas: 3}], patches: [" + op("replace", "/spec/replicas", "2") + "]}"},
		"an entry applies once": {edits: []string{"[a, b]", "[a, b, leeds]"},
			entries: "{pools: [leeds, '*', leeds], patches: [" + op("add", podPath+"/containers/0/args/-", "'{{nodepool}}'") + "]}"},
		"an item may have both parts": {edits: append(replicas("2"), "init:1", "i"),
			entries: "{pools: [leeds], items: [{replicas: 2, image: {containerName: init, imageClaim: i}}]}"},
		"fault 8: a pool is left out wherever that is said": {
			entries: "{pools: ['*', -leeds], items: [{replicas: 2}]}, {pools: [-leeds, '*', leeds], items: [{replicas: 2}]}"},
		"leaving out another pool leaves this one in": {entries: "{pools: [-york, '*'], items: [{replicas: 2}]}", edits: replicas("2")},
		"leaving one out takes none in":               {entries: "{pools: [-york], items: [{replicas: 2}]}"},
		"fault 6: an empty name matches nothing":      {entries: "{pools: [''], items: [{replicas: 2}]}"},
	})
}

func TestTopology(t *testing.T) {
	const inLeeds, onSSD = "{key: apps.openyurt.io/nodepool, operator: In, values: [leeds]}", "{key: ssd, operator: Exists}"
	affinity := func(terms string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}}, newer"
	}
	run(t, map[string]outcome{
		"fault 10: tolerations are appended": {topology: "{name: leeds, tolerations: [{key: cold}]}", edits: []string{"newer", "tolerations: [{key: cold}], newer"}},
		"fault 10: the patch is a strategic merge": {edits: []string{"side:1", "s", "team: a, ", ""},
			topology: "{name: leeds, patch: {spec: {template: {metadata: {labels: {team: null}}, spec: {containers: [{name: side, image: s}]}}}}}"},
		"other expressions become affinity": {topology: "{name: north, nodeSelectorTerm: {matchExpressions: [" + onSSD + ", " + inLeeds + "]}}",
			edits: []string{"newer", affinity("{matchExpressions: [" + onSSD + "]}")}},
		"another pool's entry does nothing": {topology: "{name: york, tolerations: [{key: cold}]}"},
		"tweaks come after":                 {topology: "{name: leeds, patch: {spec: {replicas: 2}}}", tweaks: "{pools: [leeds], tweaks: {replicas: 3}}", edits: replicas("3")},
		"the patch is guarded too": {topology: "{name: leeds, patch: {spec: {selector: {matchLabels: {a: b}}}}}",
			err: "spec.topology.pools[leeds].patch: a patch may not change spec.selector"},
		"a merge key that is a list is an error": {err: "spec.topology.pools[leeds].patch: ",
			topology: "{name: leeds, patch: {spec: {template: {spec: {containers: [{name: [a]}, {name: [a]}]}}}}}"},
	})

	t.Run("each of the template's terms is narrowed", func(t *testing.T) {
		g := NewWithT(t)
		terms := func(more string) workload.Template {
			return edited(t, workload.Deployment, "newer", affinity("{matchExpressions: [{key: a}"+more+"]}, {matchExpressions: [{key: b}"+more+"]}"))
		}
		rules := Rules{Topology: map[string]convert.Extra{"leeds": {Nodes: decoded[corev1.NodeSelectorTerm](t, "{matchExpressions: ["+onSSD+"]}")}}}
		after, err := rules.For("leeds", labels.Set{}).Apply(terms(""), nil)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(after.Content()).To(Equal(terms(", " + onSSD).Content()))
	})
}

func TestBound(t *testing.T) {
	overrider := func(namespace, name, kind string, created int64) v1alpha1.YurtAppOverrider {
		return v1alpha1.YurtAppOverrider{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, CreationTimestamp: metav1.NewTime(time.Unix(created, 0))},
			Subject:    v1alpha1.OverriderSubject{Kind: kind, Name: "till"},
		}
	}
	all := []v1alpha1.YurtAppOverrider{
		overrider("depot", "elsewhere", "YurtAppSet", 1), overrider("shop", "daemon", "YurtAppDaemon", 1),
		overrider("shop", "a", "YurtAppSet", 3), overrider("shop", "c", "YurtAppSet", 2), overrider("shop", "b", "YurtAppSet", 2),
	}
	g := NewWithT(t)
	g.Expect(Bound(all, "YurtAppSet", &metav1.ObjectMeta{Namespace: "shop", Name: "till"})).To(HaveField("Name", "b"),
		"fault 8: the oldest binds, to a set too, and with no subject.apiVersion")
	g.Expect(Bound(all, "YurtAppSet", &metav1.ObjectMeta{Namespace: "shop", Name: "cache"})).To(BeNil())
}
