package test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
)

var _ = Describe("Admission", Ordered, func() {
	var c cluster
	kubectl := func(stdin string, args ...string) (string, error) {
		return sandbox.Kubectl(ctx, stdin, append([]string{"--namespace", c.namespace}, args...)...)
	}
	try := func(kind, name, spec string) (string, error) {
		return kubectl("", "patch", kind, name, "--dry-run=server", "--type=merge", "--patch", `{"spec":`+spec+`}`)
	}
	object := func(kind, name, spec string) string {
		return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}\n", ytv1.GroupVersion, kind, name, spec)
	}
	const (
		joins   = "coreImage: i, remoteClusterSpec: {name: there}, "
		anyDisk = `{"metadata":{"name":"data"},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"2Gi"}}}}`
	)

	BeforeAll(func() {
		// Its master never starts, so nothing else is made.
		c = create(fixture.Edited(`{coreImage: "core:missing", tabletNodes: [{name: hot, instanceCount: 1}]}`))
		Eventually(get[appsv1.StatefulSet](c, "ms")).ShouldNot(BeNil())
		// These never come to rest, and a late status would break another spec's silence.
		for _, kind := range []client.Object{&ytv1.Ytsaurus{}, &ytv1.RemoteTabletNodes{}} {
			DeferCleanup(api.DeleteAllOf, ctx, kind, client.InNamespace(c.namespace))
		}
	})

	It("refuses a bad spec, and a second cluster in a namespace", func() {
		yt := fixture.Edited(`{httpProxies: [{role: control}], yqlAgents: {}}`)
		yt.Namespace, yt.Name = c.namespace, "second"
		Expect(api.Create(ctx, yt)).To(MatchError(And(
			ContainSubstring(`spec.httpProxies: Required value: add a group with the role "default"`),
			ContainSubstring("spec.queryTrackers: Required value"),
			ContainSubstring("give each cluster a namespace of its own"))))
	})

	It("refuses what a running cluster cannot take (report 2)", func() {
		for spec, want := range map[string]string{
			`{"primaryMasters":{"cellTag":2}}`:                              "change it back to 1",
			`{"primaryMasters":{"volumeClaimTemplates":[` + anyDisk + `]}}`: "spec.primaryMasters.volumeClaimTemplates[0]: Forbidden",
			`{"schedulers":{}}`:                                             "spec.controllerAgents: Required value",
		} {
			_, err := try("ytsaurus", c.name, spec)
			Expect(err).To(MatchError(ContainSubstring(want)))
		}
		By("a group that has no StatefulSet yet may have any claims")
		Expect(try("ytsaurus", c.name, `{"discovery":{"volumeClaimTemplates":[`+anyDisk+`]}}`)).To(ContainSubstring("patched"))
	})

	It("warns of a removed group (report 2), a malformed override (report 3) and a field with no effect", func() {
		c.kubectl("create", "configmap", "overrides", "--from-literal=ytserver-master.yson={\n a=;}", "--from-literal=cypress-patch.yson={a=[{op=fly}]}")
		Expect(try("ytsaurus", c.name, `{"tabletNodes":null,"configOverrides":{"name":"overrides"},"jobImage":"j"}`)).To(And(
			ContainSubstring(`Warning: spec.tabletNodes[0] was the group "hot"`),
			ContainSubstring("Warning: spec.configOverrides names ConfigMap overrides, which is malformed: key ytserver-master.yson: line 2"),
			ContainSubstring("which is malformed: key cypress-patch.yson"),
			ContainSubstring("Warning: spec.jobImage has no effect")))
		Expect(c.kubectl("label", "ytsaurus", c.name, "a=b")).NotTo(ContainSubstring("Warning"))
	})

	It("checks every other kind", func() {
		stream := object("Chyt", "x", "") + object("Spyt", "x", "") + object("RemoteYtsaurus", "x", "cellTag: 1, cellTagMasterCaches: 1")
		want := []OmegaMatcher{ContainSubstring("Warning: spec.cellTagMasterCaches has no effect")}
		for _, kind := range []string{"Chyt", "Spyt"} {
			want = append(want, ContainSubstring(kind+`.cluster.ytsaurus.tech "x" is invalid: spec.ytsaurus.name`))
		}
		for _, kind := range []string{"RemoteDataNodes", "RemoteExecNodes", "RemoteTabletNodes", "OffshoreDataGateways"} {
			stream += object(kind, "x", joins+"timbertruck: {}")
			want = append(want, ContainSubstring(kind+`.cluster.ytsaurus.tech "x" is invalid: spec.timbertruck`))
		}
		_, err := kubectl(stream, "create", "--dry-run=server", "-f", "-")
		Expect(err).To(MatchError(And(want...)))
	})

	It("refuses a remote group's twin and new claims, and says what a change restarts", func() {
		const nodes = joins + "name: far, instanceCount: 1"
		must(kubectl(object("RemoteYtsaurus", "there", "cellTag: 1, hostAddresses: [far]")+object("RemoteTabletNodes", "first", nodes), "create", "-f", "-"))
		_, err := kubectl(object("RemoteTabletNodes", "second", nodes), "create", "-f", "-")
		Expect(err).To(MatchError(ContainSubstring("RemoteTabletNodes first has this name")))

		Eventually(get[appsv1.StatefulSet](c, "tnd-far")).ShouldNot(BeNil())
		_, err = try("remotetabletnodes", "first", `{"volumeClaimTemplates":[`+anyDisk+`]}`)
		Expect(err).To(MatchError(ContainSubstring("spec.volumeClaimTemplates: Forbidden")))
		Expect(try("remotetabletnodes", "first", `{"coreImage":"next"}`)).To(ContainSubstring("Warning: this restarts the pods of StatefulSet tnd-far, 1 in all"))
		Expect(try("remotetabletnodes", "first", `{"instanceCount":2}`)).NotTo(ContainSubstring("Warning"))
	})
})

var _ = Describe("Admission to a running cluster", func() {
	It("says what an update will cost, and warns of going back afterwards", func() {
		c := create(fixture.Edited(`updatePlan: [{component: {type: Master}}]`))
		c.awaitRunning()
		try := func(spec string) string {
			return c.kubectl("patch", "ytsaurus", c.name, "--dry-run=server", "--type=merge", "--patch", `{"spec":`+spec+`}`)
		}
		Expect(try(`{"coreImage":"core:2","updatePlan":[{"component":{"type":"Master"},"strategy":{"rollingUpdate":{}}}]}`)).To(And(
			ContainSubstring("Warning: spec.updatePlan[0].strategy.rollingUpdate has no effect: Master is updated in bulk"),
			ContainSubstring("Warning: this restarts {ms}, 1 pod in all"),
			ContainSubstring("Warning: the cluster goes read-only"),
			ContainSubstring("Warning: {hp ds} would have to restart, which spec.updatePlan does not allow"),
			Not(ContainSubstring("goes back"))))

		c.patch(`{"primaryMasters":{"image":"core:2"}}`)
		Eventually(get[appsv1.StatefulSet](c, "ms")).Should(HaveField("Spec.Template.Spec.Containers", ContainElement(HaveField("Image", "core:2"))))
		c.awaitRunning()
		Expect(try(`{"primaryMasters":{"image":null}}`)).To(ContainSubstring("Warning: ms goes back to core:1 after running core:2"))
		Expect(try(`{"httpProxies":[{"role":"default","instanceCount":2}]}`)).NotTo(ContainSubstring("Warning"))
	})
})
