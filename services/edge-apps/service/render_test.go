package service

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/render"
)

func example(t *testing.T, name string) string {
	content, err := os.ReadFile("../../../deploy/examples/edge-apps/" + name)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(content)
}

func renderYAML(t *testing.T, streams ...string) (render.Result, error) {
	g, scheme := NewWithT(t), runtime.NewScheme()
	g.Expect(AddToScheme(scheme)).To(Succeed())
	var objects []client.Object
	for document := range strings.SplitSeq(strings.Join(streams, "\n---\n"), "\n---\n") {
		object, err := runtime.Decode(serializer.NewCodecFactory(scheme).UniversalDeserializer(), []byte("---\n"+document))
		g.Expect(err).NotTo(HaveOccurred())
		objects = append(objects, object.(client.Object))
	}
	return Render(objects)
}

func TestRender(t *testing.T) {
	pools, till := example(t, "10-pools.yaml"), example(t, "20-till.yaml")
	named := func(prefix string) OmegaMatcher { return HaveField("GetName()", HavePrefix(prefix)) }

	t.Run("the example gives a revision, and a Deployment for each store", func(t *testing.T) {
		NewWithT(t).Expect(renderYAML(t, till, pools)).To(And(
			HaveField("Objects", HaveExactElements(named("till-"), named("till-bristol-"), named("till-leeds-"))),
			HaveField("Warnings", BeEmpty()),
		))
	})
	t.Run("a v1alpha1 pool is converted, and gets its type label", func(t *testing.T) {
		NewWithT(t).Expect(renderYAML(t, strings.Replace(till, "tier: store", "nodepool.openyurt.io/type: edge", 1),
			`{apiVersion: apps.openyurt.io/v1alpha1, kind: NodePool, metadata: {name: york}}`)).
			To(HaveField("Objects", ContainElement(named("till-york-"))))
	})
	t.Run("no pool is a warning", func(t *testing.T) {
		NewWithT(t).Expect(renderYAML(t, till)).To(HaveField("Warnings", ConsistOf(ContainSubstring("matches no NodePool"))))
	})
	overrider := func(subject, entry string) string {
		return `{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppOverrider, metadata: {namespace: edge-apps-example, name: big},
			subject: {` + subject + `}, entries: [{pools: [leeds], ` + entry + `}]}`
	}
	const cache = `{apiVersion: apps.openyurt.io/v1beta1, kind: YurtAppSet, metadata: {namespace: edge-apps-example, name: cache},
		spec: {pools: [leeds, bristol], workload: {workloadTweaks: [{pools: [bristol], tweaks: {replicas: 2}}], workloadTemplate: {
		 statefulSetTemplate: {spec: {selector: {matchLabels: {app: cache}}, template: {
		  metadata: {labels: {app: cache}}, spec: {containers: [{name: main, image: "cache:7"}]}}}}}}}}`
	scaled := func(prefix string, replicas int) OmegaMatcher {
		return And(named(prefix), HaveField("Object", HaveKeyWithValue("spec", HaveKeyWithValue("replicas", BeEquivalentTo(replicas)))))
	}
	t.Run("an overrider reaches its daemon, wherever it stands", func(t *testing.T) {
		NewWithT(t).Expect(renderYAML(t, pools, till, overrider("kind: YurtAppDaemon, name: till", "items: [{replicas: 3}]"))).To(And(
			HaveField("Objects", HaveExactElements(named("till-"), scaled("till-bristol-", 1), scaled("till-leeds-", 3))),
			HaveField("Warnings", BeEmpty()),
		))
	})
	t.Run("a set gets its tweaks and its overrider, and a warning of taints", func(t *testing.T) {
		NewWithT(t).Expect(renderYAML(t, overrider("kind: YurtAppSet, name: cache", "items: [{replicas: 3}]"), cache, pools)).To(And(
			HaveField("Objects", HaveExactElements(named("cache-"), scaled("cache-bristol-", 2), scaled("cache-leeds-", 3))),
			HaveField("Warnings", ConsistOf(ContainSubstring("do not tolerate the taints of"))),
		))
	})
	t.Run("a v1alpha1 set is converted", func(t *testing.T) {
		NewWithT(t).Expect(renderYAML(t, pools, `{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppSet, metadata: {name: cache},
			spec: {selector: {matchLabels: {app: cache}}, topology: {pools: [{name: leeds, replicas: 4, tolerations: [{operator: Exists}]}]},
			 workloadTemplate: {deploymentTemplate: {spec: {template: {
			  metadata: {labels: {app: cache}}, spec: {containers: [{name: main, image: "cache:7"}]}}}}}}}`)).To(And(
			HaveField("Objects", HaveExactElements(named("cache-"), scaled("cache-leeds-", 4))),
			HaveField("Warnings", BeEmpty()),
		))
	})
	t.Run("a patch that does not apply is an error that names the pool", func(t *testing.T) {
		NewWithT(t).Expect(renderYAML(t, pools, till, overrider("kind: YurtAppDaemon, name: till", "patches: [{operation: remove, path: /spec/none}]"))).
			Error().To(MatchError(ContainSubstring("YurtAppDaemon till, pool leeds: YurtAppOverrider big: entries[0].patches[0]")))
	})
	t.Run("an overrider without its subject is a warning", func(t *testing.T) {
		NewWithT(t).Expect(renderYAML(t, overrider("kind: YurtAppSet, name: cache", "items: []"))).
			To(HaveField("Warnings", ConsistOf(ContainSubstring("YurtAppSet cache, is not in these files"))))
	})
	t.Run("a rollback cannot be shown, and says so", func(t *testing.T) {
		NewWithT(t).Expect(renderYAML(t, pools, strings.Replace(cache, "name: cache}", "name: cache, annotations: {quintet.dev/rollback-to: cache-1}}", 1))).
			To(And(HaveField("Objects", HaveLen(3)), HaveField("Warnings", ContainElement(ContainSubstring("shows the spec's template")))))
	})
	t.Run("what admission refuses is an error", func(t *testing.T) {
		NewWithT(t).Expect(renderYAML(t, strings.Replace(till, "app: till", "app: other", 1))).
			Error().To(MatchError(ContainSubstring("YurtAppDaemon till")))
	})
}
