package admit

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/plan"
)

const (
	setYAML = `{metadata: {name: cache}, spec: {pools: [leeds], nodepoolSelector: {matchLabels: {tier: store}}, workload: {workloadTweaks: [],
 workloadTemplate: {statefulSetTemplate: {spec: {replicas: 1, selector: {matchLabels: {app: cache}}, template: {
  metadata: {labels: {app: cache}}, spec: {containers: [{name: main, image: cache}]}}}}}}}}`
	overriderYAML = `{metadata: {name: big}, subject: {kind: YurtAppSet, name: cache}, entries: [{pools: [leeds]}]}`
	setTemplate   = "spec.workload.workloadTemplate.statefulSetTemplate"
	firstTweak    = "spec.workload.workloadTweaks[0]"
)

func TestSet(t *testing.T) {
	const selector = "selector: {matchLabels: {app: cache}}, "
	check(t, setYAML, refusals{
		"a good one":              {},
		"two templates":           {false, "statefulSetTemplate: {", "deploymentTemplate: {spec: {}}, statefulSetTemplate: {", "spec.workload.workloadTemplate"},
		"no selector":             {false, selector, "", setTemplate + ".spec.selector"},
		"an empty selector":       {true, selector, "selector: {}, ", setTemplate + ".spec.selector"},
		"a bad pool selector":     {false, "{tier: store}", "{a b: c}", "spec.nodepoolSelector"},
		"a tweak's bad selector":  {false, "[]", "[{nodepoolSelector: {matchLabels: {a b: c}}}]", firstTweak + ".nodepoolSelector"},
		"an empty pool name":      {true, "[leeds]", "[leeds, '']", "spec.pools[1]"},
		"a tweak's empty name":    {true, "[]", "[{pools: ['']}]", firstTweak + ".pools[0]"},
		"a long name":             {false, "name: cache", "name: " + strings.Repeat("a", 53), "metadata.name"},
		"a negative limit":        {true, "pools:", "revisionHistoryLimit: -1, pools:", "spec.revisionHistoryLimit"},
		"a bad rollout value":     {true, "name: cache", "name: cache, annotations: {quintet.dev/rollout-max-in-flight: '0'}", "metadata.annotations[quintet.dev/rollout-max-in-flight]"},
		"a new kind":              {true, "statefulSetTemplate", "deploymentTemplate", "spec.workload.workloadTemplate"},
		"a new selector":          {true, "{app: cache}", "{app: cache, a: b}", setTemplate + ".spec.selector"},
		"a new service name":      {true, "replicas: 1", "serviceName: a", setTemplate + ".spec.serviceName"},
		"a new management policy": {true, "replicas: 1", "podManagementPolicy: Parallel", setTemplate + ".spec.podManagementPolicy"},
		"a new claim":             {true, "replicas: 1", "volumeClaimTemplates: [{}]", setTemplate + ".spec.volumeClaimTemplates"},
		"what a daemon may not":   {true, "replicas: 1", "minReadySeconds: 1, podManagementPolicy: OrderedReady", ""},
	}, func(set, old *v1beta1.YurtAppSet) field.ErrorList {
		_, errs := Set(set, old)
		return errs
	})

	t.Run("a set that was stored without a selector can be given one", func(t *testing.T) {
		_, errs := Set(edited[v1beta1.YurtAppSet](t, setYAML, "", ""), edited[v1beta1.YurtAppSet](t, setYAML, selector, ""))
		NewWithT(t).Expect(errs).To(BeEmpty())
	})
}

func TestOverrider(t *testing.T) {
	existing := []v1alpha1.YurtAppOverrider{
		*edited[v1alpha1.YurtAppOverrider](t, overriderYAML, "{name: big}, subject: {kind: YurtAppSet", "{name: other}, subject: {kind: YurtAppDaemon"),
		*edited[v1alpha1.YurtAppOverrider](t, overriderYAML, "name: big", "name: other, namespace: elsewhere"),
	}
	check(t, overriderYAML, refusals{
		"a good one":                  {},
		"an unknown kind":             {false, "YurtAppSet", "Deployment", "subject.kind"},
		"no subject name":             {false, "name: cache", "name: ''", "subject.name"},
		"a second one":                {false, "YurtAppSet", "YurtAppDaemon", "subject"},
		"fault 6: an empty pool name": {true, "[leeds]", "['*', '']", "entries[0].pools[1]"},
		"a bare minus":                {true, "[leeds]", "['-']", "entries[0].pools[0]"},
		"a new kind":                  {true, "YurtAppSet", "YurtAppDaemon", "subject.kind"},
		"a new subject":               {true, "cache", "till", "subject.name"},
		"a new apiVersion":            {true, "kind:", "apiVersion: apps.openyurt.io/v1beta1, kind:", ""},
	}, func(o, old *v1alpha1.YurtAppOverrider) field.ErrorList { return Overrider(o, old, existing) })
}

func tweaked(t *testing.T, tweaks string) *plan.App {
	t.Helper()
	app, errs := Set(edited[v1beta1.YurtAppSet](t, setYAML, "[]", "["+tweaks+"]"), nil)
	NewWithT(t).Expect(errs).To(BeEmpty())
	return app
}

func TestSetAndOverriderWarnings(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Warnings(tweaked(t, `{pools: [a], tweaks: {containerImages: [{name: main}]}}`))).To(BeEmpty())
	g.Expect(Warnings(tweaked(t, `{tweaks: {containerImages: [{name: mian}], patches: [{value: "{{nodepool}}"}]}}`))).To(ConsistOf(
		HavePrefix(firstTweak+" matches no pool"),
		HavePrefix(firstTweak+`.tweaks.containerImages[0].name: the template has no container "mian"`),
		HavePrefix(firstTweak+".tweaks.patches[0].value: {{nodepool}} stays"),
	))

	const side = "items: [{image: {containerName: side}}]"
	o := edited[v1alpha1.YurtAppOverrider](t, overriderYAML, "{pools: [leeds]}",
		`{pools: [-a], `+side+`, patches: [{operation: add, path: /spec/template/spec/containers/-, value: {name: side, image: "{{nodepool-name}}"}}]}, {pools: [a], `+side+`}`)
	o.Subject.APIVersion = "apps/v1"
	g.Expect(OverriderWarnings(o, tweaked(t, ""))).To(ConsistOf(
		HavePrefix("subject.apiVersion"),
		HavePrefix("entries[0].pools matches no pool"),
		HavePrefix("entries[0].items[0].image.containerName: "),
		HavePrefix("entries[0].patches[0].value: {{nodepool-name}} stays"),
	), "the second entry may use the container that the first one adds")
}

func TestSamples(t *testing.T) {
	var pools []v1beta1.NodePool
	for _, name := range []string{"leeds", "bristol", "st.ives"} {
		pools = append(pools, v1beta1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name, UID: "u", Labels: map[string]string{"tier": "store"}}})
	}
	const image, addEnv = "tweaks: {containerImages: [{name: main, targetImage: b}]}", "{operation: add, path: /spec/template/spec/containers/0/env"
	for name, tc := range map[string]struct {
		tweaks          string
		samples, faults []string
	}{
		"untweaked pools share the hardest name": {"", []string{"st.ives"}, nil},
		"replicas make no difference": {"{pools: [leeds], tweaks: {replicas: 2}}, {pools: [bristol], tweaks: {replicas: 3}}, {pools: [st.ives], tweaks: {replicas: -1}}",
			[]string{"bristol", "st.ives"}, nil},
		"a tweak with no pool yet gets one": {"{pools: [york], " + image + "}, {nodepoolSelector: {matchExpressions: [{key: ring, operator: Exists}]}, tweaks: {}}",
			[]string{"st.ives", "york", "sample"}, nil},
		"a made-up pool has the labels that the set selects": {
			"{nodepoolSelector: {matchLabels: {tier: store}}, tweaks: {patches: [" + addEnv + ", value: []}]}}, {pools: [york], tweaks: {patches: [" + addEnv + "/-, value: {name: A}}]}}",
			[]string{"st.ives", "york"}, nil},
		"a patch that fails is a fault": {"{pools: [leeds, bristol], tweaks: {patches: [" + addEnv + "/-}]}}",
			[]string{"st.ives"}, []string{firstTweak + ".tweaks.patches[0] in pool bristol and 1 other like it"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			samples, faults := Samples(tweaked(t, tc.tweaks), nil, pools)
			var sampled, failed []string
			for _, sample := range samples {
				sampled = append(sampled, sample.Workload.GetLabels()[v1beta1.PoolNameLabel])
			}
			for _, fault := range faults {
				failed = append(failed, fmt.Sprint(fault.Field, " ", fault.Where))
			}
			g.Expect(sampled).To(ConsistOf(tc.samples))
			g.Expect(failed).To(ConsistOf(tc.faults))
		})
	}
}

func TestFrozen(t *testing.T) {
	g, leeds := NewWithT(t), &v1beta1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "leeds", UID: "u"}}
	app := tweaked(t, "{pools: [leeds], tweaks: {patches: [{operation: add, path: /spec/serviceName, value: a}]}}")
	live, err := tweaked(t, "").Render(leeds, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(Frozen(app, nil, []plan.Step{{Pool: leeds}})).To(BeEmpty(), "a pool with no workload may have any")
	g.Expect(Frozen(app, nil, []plan.Step{{Pool: leeds, Live: live.Workload}})).To(ConsistOf(
		And(HaveField("Field.String()", setTemplate+".spec.serviceName"), HaveField("Where", "in pool leeds"))))
}
