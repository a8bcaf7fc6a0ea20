package test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
)

var _ = It("adds a master cell under maintenance", func() {
	yt := fixture.Edited(`{updatePlan: [{component: {type: Master}}], primaryMasters: {roles: [cypress_node_host, transaction_coordinator, chunk_host]}}`)
	cell := yt.Spec.PrimaryMasters.DeepCopy()
	cell.CellTag, cell.InstanceCount, cell.Roles = 2, 0, nil
	yt.Spec.SecondaryMasters = []ytv1.MastersSpec{*cell}
	c := create(yt)
	c.awaitRunning()

	raise := []string{"patch", "ytsaurus", c.name, "--namespace", c.namespace, "--type=json", "--patch", `[{"op":"add","path":"/spec/secondaryMasters/0/instanceCount","value":1}]`}
	_, err := sandbox.Kubectl(ctx, "", raise...)
	Expect(err).To(MatchError(ContainSubstring("shutdown: ExceptMasters")))

	c.patch(`{"clusterMaintenance":{"shutdown":"ExceptMasters"}}`)
	Eventually(c.status).Should(And(inState(ytv1.ClusterStateMaintenance), HaveField("UpdateStatus.MasterCellsMaintenance", HaveLen(1))))
	Eventually(c.pods).Should(And(HaveLen(1), HaveKey("ms-0")))

	must(sandbox.Kubectl(ctx, "", raise...))
	Eventually(c.status, "3m").Should(And(inState(ytv1.ClusterStateMaintenance), HaveField("UpdateStatus.MasterCellsMaintenance", BeEmpty()),
		haveCondition("MasterCellsInitialized", metav1.ConditionTrue, "CellsRolesAssigned", ""),
		haveCondition("defaultMasterInitJobCompleted", metav1.ConditionTrue, "WaitingForMasterCellsCompletion", "")))

	By("the patch passes only if the cluster connection has the new cell")
	c.patch(`{"clusterMaintenance":null}`)
	c.awaitRunning()
	Expect(c.status()).To(haveCondition("CypressPatchApplied", metav1.ConditionTrue, "PatchApplied", ""))
	Expect(c.pods()).To(And(HaveKey("ms-2-0"), HaveKey("hp-0")))
	Expect(get[corev1.ConfigMap](c, "yt-http-proxy-config")()).To(HaveField("Data", ContainElement(ContainSubstring("ms-2-0.masters-2"))))
})
