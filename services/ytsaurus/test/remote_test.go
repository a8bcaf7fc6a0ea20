package test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/remote"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

var _ = Describe("A remote group", func() {
	It("is adopted as it runs, and then follows its overrides, its cluster and its spec", func() {
		c := cluster{newNamespace(), "near"}
		far := &ytv1.RemoteYtsaurus{
			ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: "far"},
			Spec:       ytv1.RemoteYtsaurusSpec{PrimaryMaster: &ytv1.MasterCell{CellTag: 1, HostAddresses: []string{"first"}}},
		}
		nodes := &ytv1.RemoteExecNodes{
			ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: c.name},
			Spec: ytv1.RemoteExecNodesSpec{
				RemoteClusterSpec: &corev1.LocalObjectReference{Name: far.Name},
				CommonSpec:        ytv1.CommonSpec{CoreImage: "core:1", ConfigOverrides: &corev1.LocalObjectReference{Name: "mine"}},
				ExecNodesSpec:     ytv1.ExecNodesSpec{InstanceSpec: ytv1.InstanceSpec{InstanceCount: 1}, Sidecars: []string{"{name: side, image: side}"}},
			},
		}
		status := func() (ytv1.RemoteStatus, error) {
			live, err := get[ytv1.RemoteExecNodes](c, c.name)()
			return live.Status, err
		}
		running := And(HaveField("ReleaseStatus", remote.Running), haveCondition(condition.Ready, metav1.ConditionTrue, "Running", "1 of 1"))
		set, files := get[appsv1.StatefulSet](c, "end"), get[corev1.ConfigMap](c, "yt-exec-node-config")
		configWith := func(text string) OmegaMatcher { return HaveField("Data", ContainElement(ContainSubstring(text))) }

		By("waiting for its RemoteYtsaurus")
		Eventually(func() error { return api.Create(ctx, nodes) }).Should(Succeed())
		Eventually(status).Should(And(HaveField("ReleaseStatus", remote.Pending), haveCondition(condition.Ready, metav1.ConditionFalse, "ClusterMissing", "far")))
		Expect(blocker(nodes)()).To(HaveExactElements(HavePrefix("RemoteExecNodes near"), HavePrefix("RemoteYtsaurus far Waiting NotFound")))

		By("adopting what another operator made")
		for _, object := range must(remote.Render(nodes, far, nil, layout.DefaultDomain)) {
			if theirs, ok := object.(*appsv1.StatefulSet); ok {
				delete(theirs.Annotations, plan.AnnotationTemplateHash)
				theirs.Spec.Template.Spec.InitContainers[0].Command = []string{"their", "script"}
			}
			Expect(api.Create(ctx, object)).To(Succeed())
		}
		theirs := must(set()).Spec.Template
		Expect(api.Create(ctx, far)).To(Succeed())
		Eventually(set).Should(HaveField("Annotations", HaveKey(plan.AnnotationTemplateHash)))
		Eventually(status).Should(running)
		Expect(must(set()).Spec.Template).To(Equal(theirs))

		By("report 3: keeping its config while an override is malformed")
		before := must(files()).Data
		c.kubectl("create", "configmap", "mine", "--from-literal=ytserver-exec-node.yson={rack=")
		Eventually(status).Should(haveCondition(condition.Stalled, metav1.ConditionTrue, "InvalidOverride", "key ytserver-exec-node.yson: line 1"))
		Expect(must(files()).Data).To(Equal(before))
		c.kubectl("patch", "configmap", "mine", "--type=merge", "--patch", `{"data":{"ytserver-exec-node.yson":"{rack=top}"}}`)
		Eventually(files).Should(configWith("rack=top"))

		By("following the masters")
		rolled := func(g Gomega) {
			g.Expect(get[corev1.Pod](c, "end-0")()).To(HaveField("Annotations", HaveKeyWithValue(component.AnnotationConfigHash, component.Hash(must(files()).Data))))
		}
		Eventually(rolled).Should(Succeed())
		Expect(c.expectPatchAsPlanned(far, `{"spec":{"primaryMaster":{"hostAddresses":["second"]}}}`, func() {
			Eventually(files).Should(configWith("second:9010"))
		})).To(haveChange(inspect.Restart, "StatefulSet", "end", "1 pod: rolled"))

		By("warning once of strangers that have the names of a new group's objects")
		twin := &ytv1.RemoteTabletNodes{
			ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: "twin"},
			Spec:       ytv1.RemoteTabletNodesSpec{RemoteClusterSpec: nodes.Spec.RemoteClusterSpec, CommonSpec: ytv1.CommonSpec{CoreImage: "core:1"}},
		}
		c.kubectl("create", "configmap", "yt-tablet-node-config")
		c.kubectl("create", "service", "clusterip", "tablet-nodes", "--clusterip=None")
		Expect(must(planned(api, twin)).Warnings).To(ConsistOf(ContainSubstring("would not become Ready (Conflict)"), ContainSubstring("--cluster-domain is taken to be")))

		By("dropping a sidecar that the other operator wrote")
		c.kubectl("patch", "remoteexecnodes", c.name, "--type=merge", "--patch", `{"spec":{"sidecars":null}}`)
		Eventually(get[corev1.Pod](c, "end-0")).Should(HaveField("Spec.Containers", HaveLen(1)))
		Eventually(status).Should(And(running, HaveField("ObservedGeneration", int64(2))))
	})
})
