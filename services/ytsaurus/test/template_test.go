package test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"quintet.dev/services/ytsaurus/internal/fixture"
)

var _ = Describe("A pod template that another manager has written to", func() {
	It("is replaced whole by an update", func() {
		c := create(fixture.Edited(`{updatePlan: [{class: Stateless}]}`))
		c.awaitRunning()
		c.kubectl("patch", "statefulset", "ds", "--field-manager=another", "--patch",
			`{"spec":{"template":{"metadata":{"annotations":{"left":"over"}},"spec":{"containers":[{"name":"left","image":"over"}]}}}}`)
		c.patch(`{"discovery":{"image":"core:2"}}`)
		Eventually(get[appsv1.StatefulSet](c, "ds")).Should(HaveField("Spec.Template", And(
			HaveField("Annotations", Not(HaveKey("left"))), HaveField("Spec.Containers", ConsistOf(HaveField("Image", "core:2"))))))
		c.awaitRunning()
	})
})
