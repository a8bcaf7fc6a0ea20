package test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/shared/condition"
)

var _ = Describe("Admission", Ordered, func() {
	var c cluster
	BeforeAll(func() { c = create(fixture.Edited(`configOverrides: {name: overrides}`)) })

	It("lets in a field that is unsafe to ignore, and nothing is then made", func() {
		Eventually(c.status).Should(haveCondition(condition.Stalled, metav1.ConditionTrue, "NotSupported", "spec.configOverrides"))
		Expect(c.statefulSets()).To(BeEmpty())
	})

	It("warns of each field that is not built, by name", func() {
		Expect(c.patch(`{"ui":{},"rpcProxies":[{"instanceCount":1}],"jobImage":"j"}`)).To(And(
			ContainSubstring("Warning: spec.configOverrides is not supported"), ContainSubstring("Warning: spec.ui is not supported"),
			ContainSubstring("Warning: spec.rpcProxies is not supported"), ContainSubstring("Warning: spec.jobImage is not supported")))
		Expect(c.kubectl("label", "ytsaurus", c.name, "a=b")).NotTo(ContainSubstring("Warning"))
	})

	It("warns of each kind that is not built", func() {
		const remote = "remoteClusterSpec: {name: r}"
		kinds := map[string]string{
			"Chyt": "", "Spyt": "", "RemoteYtsaurus": "cellTag: 1",
			"RemoteDataNodes": remote, "RemoteExecNodes": remote, "RemoteTabletNodes": remote, "OffshoreDataGateways": remote,
		}
		stream := ""
		for kind, spec := range kinds {
			stream += fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: x}, spec: {%s}}\n", ytv1.GroupVersion, kind, spec)
		}
		output := must(sandbox.Kubectl(ctx, stream, "create", "--dry-run=server", "-f", "-"))
		for kind := range kinds {
			Expect(output).To(ContainSubstring("Warning: kind " + kind + " is not supported"))
		}
	})

	It("refuses a bad spec, and a second cluster in a namespace", func() {
		yt := fixture.Edited(`httpProxies: [{role: control}]`)
		yt.Namespace, yt.Name = c.namespace, "second"
		Expect(api.Create(ctx, yt)).To(MatchError(And(
			ContainSubstring(`spec.httpProxies: Required value: add a group with the role "default"`),
			ContainSubstring("give each cluster a namespace of its own"))))
	})

	It("refuses another cell tag", func() {
		_, err := sandbox.Kubectl(ctx, "", "-n", c.namespace, "patch", "ytsaurus", c.name, "--type=merge", "-p", `{"spec":{"primaryMasters":{"cellTag":2}}}`)
		Expect(err).To(MatchError(ContainSubstring("change it back to 1")))
	})
})
