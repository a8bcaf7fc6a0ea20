package admit

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"quintet.dev/api/openyurt/v1alpha1"
)

const (
	daemonYAML = `{metadata: {name: till}, spec: {selector: {matchLabels: {app: till}}, nodepoolSelector: {},
 workloadTemplate: {statefulSetTemplate: {metadata: {labels: {app: till, on: workload}}, spec: {replicas: 1, template: {
  metadata: {labels: {app: till, on: pod}}, spec: {containers: [{name: main, image: till}]}}}}}}}`
	poolYAML = `{metadata: {name: leeds}, spec: {type: Edge}}`
	template = "spec.workloadTemplate.statefulSetTemplate"
)

// edited decodes text after one replacement.
func edited[T any](t *testing.T, text, old, replacement string) *T {
	t.Helper()
	g, object := NewWithT(t), new(T)
	g.Expect(text).To(ContainSubstring(old))
	g.Expect(yaml.UnmarshalStrict([]byte(strings.Replace(text, old, replacement, 1)), object)).To(Succeed())
	return object
}

type refusals map[string]struct {
	update                  bool
	old, replacement, field string
}

// check also shows that each refused object, were it stored already, could be updated.
func check[T any](t *testing.T, text string, cases refusals, validate func(object, old *T) field.ErrorList) {
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			g, object := NewWithT(t), edited[T](t, text, tc.old, tc.replacement)
			var old *T
			if tc.update {
				old = edited[T](t, text, "", "")
			}
			if tc.field == "" {
				g.Expect(validate(object, old)).To(BeEmpty())
			} else {
				g.Expect(validate(object, old)).To(ContainElement(HaveField("Field", tc.field)))
			}
			g.Expect(validate(object, object)).To(BeEmpty())
		})
	}
}

func TestDaemon(t *testing.T) {
	check(t, daemonYAML, refusals{
		"a good one":             {},
		"an empty selector":      {false, "{matchLabels: {app: till}}", "{}", "spec.selector"},
		"a selector on our keys": {false, "{matchLabels: {app: till}}", "{matchLabels: {apps.openyurt.io/pool-name: a}}", "spec.selector"},
		"a bad pool selector":    {false, "nodepoolSelector: {}", "nodepoolSelector: {matchExpressions: [{key: a, operator: Near}]}", "spec.nodepoolSelector"},
		"two templates":          {false, "{statefulSet", "{deploymentTemplate: {spec: {}}, statefulSet", "spec.workloadTemplate"},
		"a wrong type":           {false, "replicas: 1", "replicas: many", template},
		"workload labels":        {false, "app: till, on: workload", "", template + ".metadata.labels"},
		"pod labels":             {false, "app: till, on: pod", "", template + ".spec.template.metadata.labels"},
		"a partition":            {false, "replicas: 1", "updateStrategy: {rollingUpdate: {partition: 1}}", template + ".spec.updateStrategy.rollingUpdate.partition"},
		"a long name":            {false, "name: till", "name: " + strings.Repeat("a", 53), "metadata.name"},
		"a negative limit":       {false, "spec: {selector", "spec: {revisionHistoryLimit: -1, selector", "spec.revisionHistoryLimit"},
		"a bad rollout value":    {true, "name: till", "name: till, annotations: {quintet.dev/rollout-soak: long}", "metadata.annotations[quintet.dev/rollout-soak]"},
		"a new strategy":         {true, "replicas: 1", "updateStrategy: {type: OnDelete}", ""},
		"a default spelled out":  {true, "replicas: 1", "podManagementPolicy: OrderedReady", ""},
		"a new kind":             {true, "statefulSetTemplate", "deploymentTemplate", "spec.workloadTemplate"},
		"a new selector":         {true, "{matchLabels: {app: till}}", "{matchExpressions: [{key: app, operator: Exists}]}", "spec.selector"},
		"a new service name":     {true, "replicas: 1", "serviceName: a", template + ".spec.serviceName"},
	}, func(daemon, old *v1alpha1.YurtAppDaemon) field.ErrorList {
		_, errs := Daemon(daemon, old)
		return errs
	})
}

func TestPool(t *testing.T) {
	const spec = "type: Edge"
	check(t, poolYAML, refusals{
		"a good one":           {},
		"an unknown type":      {false, "Edge", "edge", "spec.type"},
		"a cloud host network": {false, spec, "type: Cloud, hostNetwork: true", "spec.hostNetwork"},
		"a long name":          {false, "leeds", strings.Repeat("a", 64), "metadata.name"},
		"a bad annotation":     {false, spec, "annotations: {a b: c}", "spec.annotations"},
		"a bad label":          {false, spec, "labels: {a: b c}", "spec.labels"},
		"the membership label": {false, spec, "labels: {apps.openyurt.io/nodepool: a}", "spec.labels[apps.openyurt.io/nodepool]"},
		"a bad taint key":      {false, spec, "taints: [{key: a b, effect: NoSchedule}]", "spec.taints[0].key"},
		"a bad taint value":    {false, spec, "taints: [{key: a, value: b c, effect: NoSchedule}]", "spec.taints[0].value"},
		"a bad taint effect":   {false, spec, "taints: [{key: a, effect: Never}]", "spec.taints[0].effect"},
		"a taint twice":        {false, spec, "taints: [{key: a, effect: NoSchedule}, {key: a, value: b, effect: NoSchedule}]", "spec.taints[1]"},
		"a new type":           {true, "Edge", "Cloud", "spec.type"},
		"a new host network":   {true, spec, spec + ", hostNetwork: true", "spec.hostNetwork"},
	}, Pool)
}

func TestDefaultsKeepTheStoredSpelling(t *testing.T) {
	old := edited[v1alpha1.YurtAppDaemon](t, daemonYAML, "on: pod}", "on: pod}, creationTimestamp: null")
	daemon := edited[v1alpha1.YurtAppDaemon](t, daemonYAML, "", "")
	DefaultDaemon(daemon, old)
	NewWithT(t).Expect(daemon.Spec.WorkloadTemplate).To(Equal(old.Spec.WorkloadTemplate))
}

func TestDaemonWarnings(t *testing.T) {
	text := strings.Replace(daemonYAML, "on: workload}", `on: workload}, name: a, annotations: {deployment.kubernetes.io/revision: "7"}`, 1)
	app, _ := Daemon(edited[v1alpha1.YurtAppDaemon](t, text, "containers:", `nodeSelector: {a: b}, affinity: {nodeAffinity: {
		requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{}]}}}, containers:`), nil)
	NewWithT(t).Expect(Warnings(app)).To(ConsistOf(
		HavePrefix(template+".spec.template.spec.nodeSelector is dropped"),
		ContainSubstring("requiredDuringSchedulingIgnoredDuringExecution is dropped"),
		HavePrefix(template+".metadata.name is dropped"),
		HavePrefix(template+".metadata.annotations[deployment.kubernetes.io/revision] is dropped"),
	))
}
