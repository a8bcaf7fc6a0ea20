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
	t.Run("nothing is rendered without its overrider", func(t *testing.T) {
		NewWithT(t).Expect(renderYAML(t, pools, till, `{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppOverrider,
			metadata: {namespace: edge-apps-example, name: big}, subject: {kind: YurtAppDaemon, name: till}, entries: []}`)).
			To(And(HaveField("Objects", BeEmpty()), HaveField("Warnings", ContainElement(ContainSubstring("YurtAppOverrider big")))))
	})
	t.Run("an overrider with no subject kind holds nothing, and says so", func(t *testing.T) {
		NewWithT(t).Expect(renderYAML(t, pools, till, `{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppOverrider,
			metadata: {namespace: edge-apps-example, name: big}, subject: {name: till}, entries: []}`)).
			To(And(HaveField("Objects", HaveLen(3)), HaveField("Warnings", ConsistOf(ContainSubstring("binds to no app: subject.kind")))))
	})
	t.Run("what admission refuses is an error", func(t *testing.T) {
		NewWithT(t).Expect(renderYAML(t, strings.Replace(till, "app: till", "app: other", 1))).
			Error().To(MatchError(ContainSubstring("YurtAppDaemon till")))
	})
}
