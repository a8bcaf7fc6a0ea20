package test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/test/ocm"
)

// rosaFixture is a ROSA pool. Its node pool has its name, unless its spec says otherwise.
type rosaFixture struct{ fixture }

func (f rosaFixture) add(name, spec string) rosaFixture {
	GinkgoHelper()
	return rosaFixture{f.addPool("ROSAMachinePool", name, "{instanceType: m5.xlarge, "+spec+"}", `bootstrap: {dataSecretName: ""}`)}
}

func (f rosaFixture) handOver() rosaFixture {
	GinkgoHelper()
	patch(f.object(), `{"metadata": {"annotations": {"cluster.x-k8s.io/paused": "", "quintet.dev/take-over": "true"}}}`)
	return f
}

func (f rosaFixture) object() *infrav1.ROSAMachinePool {
	return &infrav1.ROSAMachinePool{ObjectMeta: f.meta()}
}

func (f rosaFixture) pool() *infrav1.ROSAMachinePool { return get(f.object()) }
func (f rosaFixture) ready() metav1.Condition        { return conditionOf(f.object(), "Ready") }
func (f rosaFixture) gone() bool                     { return isGone(f.object()) }

func (f rosaFixture) upgrading() metav1.Condition {
	return conditionOf(f.object(), "RosaMachinePoolUpgrading")
}

func (f rosaFixture) ocm() ocm.Remote {
	return ocm.Remote{URL: sandbox.OCMURL, Cluster: f.namespace + "-" + f.cluster}
}

func (f rosaFixture) record() ocm.Record { return must(f.ocm().Record(ctx)) }
func (f rosaFixture) nodePool() ocm.Pool { return f.record().Pools[f.name] }

func (f rosaFixture) control(controls ocm.Controls) {
	GinkgoHelper()
	Expect(f.ocm().Control(ctx, controls)).To(Succeed())
}

func (f rosaFixture) roll(value string) {
	GinkgoHelper()
	patch(f.object(), `{"metadata": {"annotations": {"quintet.dev/roll": %q}}}`, value)
}

// awaitReported waits until the pool is ready with the n instances that OCM has launched.
func (f rosaFixture) awaitReported(n int) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		var ids []string
		for _, node := range f.nodePool().Nodes {
			ids = append(ids, "aws:///"+node.Zone+"/"+node.ID)
		}
		g.Expect(ids).To(HaveLen(n))
		g.Expect(f.pool()).To(And(HaveField("Spec.ProviderIDList", ConsistOf(ids)), HaveField("Status.Replicas", int32(n)), HaveField("Status.Ready", true)))
		g.Expect(f.ready()).To(beTrue)
	}).Should(Succeed())
}

var _ = Describe("A ROSA pool", func() {
	It("logs in with its control plane's Secret, follows its spec, and goes with its nodes", func() {
		cluster := rosaFixture{newROSACluster("rosa-life", "demo", "credentialsSecretRef: {name: ocm}")}
		f := cluster.add("workers", `nodePoolName: workers, version: 4.18.3, volumeSize: 75, taints: [{key: a, effect: NoSchedule}]`).handOver()
		unmarked := cluster.add("unmarked", `nodePoolName: unmarked`)
		DeferCleanup(f.control, ocm.Controls{})

		By("waiting for credentials, though the service has some of its own")
		Eventually(f.ready).Should(beFalse("WaitingForOCMCredentials", "rosa-life/ocm"))
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "ocm"},
			StringData: map[string]string{"ocmApiUrl": sandbox.OCMURL, "ocmClientID": ocm.ClientID, "ocmClientSecret": "expired"},
		}
		Expect(k8s.Create(ctx, secret)).To(Succeed())
		Eventually(f.ready).Should(beFalse("OCMLoginRefused", "renew the credentials"))
		patch(secret, `{"stringData": {"ocmClientSecret": %q}}`, ocm.ClientSecret)
		f.awaitReported(2)
		f.awaitNodes(2)
		Expect(f.pool().Status).To(And(HaveField("ID", "workers"), HaveField("AvailableUpgrades", ContainElement("4.18.5"))))
		Expect(f.nodePool().Spec.AWS.RootVolume.Size).To(Equal(75))

		By("sending only what changed, and never the volume size (report 6115)")
		patch(f.object(), `{"spec": {"taints": null, "autoscaling": {"minReplicas": 3, "maxReplicas": 4}}}`)
		f.awaitReported(3)
		Expect(f.record().Writes()).To(HaveExactElements(HaveField("Method", http.MethodPost),
			HaveField("Body", MatchJSON(`{"kind": "NodePool", "id": "workers", "taints": [], "autoscaling": {"min_replica": 3, "max_replica": 4}}`))))
		Eventually(f.machinePool).Should(And(
			HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(3))), HaveField("Annotations", HaveKeyWithValue(clusterv1.ReplicasManagedByAnnotation, "rosa"))))
		Expect(k8s.Patch(ctx, f.object(), client.RawPatch(k8stypes.MergePatchType, []byte(`{"spec": {"volumeSize": 80}}`)))).
			To(MatchError(ContainSubstring("spec.volumeSize")))

		By("scaling while OCM refuses another change")
		f.control(ocm.Controls{Refuse: "c5.large"})
		patch(f.object(), `{"spec": {"autoscaling": null, "instanceType": "c5.large"}}`)
		Eventually(f.machinePool).ShouldNot(HaveField("Annotations", HaveKey(clusterv1.ReplicasManagedByAnnotation)))
		patch(f.machinePool(), `{"spec": {"replicas": 1}}`)
		f.awaitNodes(1)
		Eventually(f.pool).Should(And(HaveField("Spec.ProviderIDList", HaveLen(1)), HaveField("Status.Ready", true)))
		Eventually(f.ready).Should(beFalse("OCMRefused", "spec.instanceType"))

		By("holding the finalizer until OCM has no node pool")
		f.control(ocm.Controls{HoldDeletion: true})
		Expect(k8s.Delete(ctx, f.machinePool())).To(Succeed())
		Eventually(f.ready).Should(beFalse("Deleting", "workers"))
		f.control(ocm.Controls{})
		Eventually(f.gone).Should(BeTrue())
		Expect(f.record().Pools).To(BeEmpty())
		Eventually(func() bool { return isGone(&clusterv1.MachinePool{ObjectMeta: f.meta()}) }).Should(BeTrue())
		Expect(unmarked.pool()).To(And(HaveField("Finalizers", BeEmpty()), HaveField("Status.Conditions", BeEmpty())))
	})

	It("is adopted as it is, upgrades when asked, and as the last pool does not block its Cluster's deletion", func() {
		cluster := rosaFixture{newROSACluster("rosa-adopt", "demo", "")}
		Expect(cluster.ocm().Call(ctx, http.MethodPost, "node_pools",
			`{"kind": "NodePool", "id": "workers", "replicas": 2, "version": {"id": "openshift-v4.18.3"}, "aws_node_pool": {"instance_type": "m5.xlarge"}}`)).To(Succeed())
		f := cluster.add("workers", `nodePoolName: workers, version: 4.18.5`).handOver()
		f.awaitReported(2)
		Expect(f.upgrading()).To(beFalse("Held", "quintet.dev/roll"))
		Expect(conditionOf(f.object(), "Paused")).To(BeZero(), "that condition is the provider's")

		By("keeping a younger pool off the node pool, also when that is deleted")
		rival := cluster.add("workers-too", `nodePoolName: workers, labels: {a: b}`).handOver()
		Eventually(rival.ready).Should(beFalse("NameTaken", "rosa-adopt/workers"))
		patch(rival.object(), `{"metadata": {"finalizers": ["rosamachinepools.infrastructure.cluster.x-k8s.io"]}}`)
		Expect(k8s.Delete(ctx, rival.object())).To(Succeed())
		Eventually(rival.gone).Should(BeTrue())
		Expect(f.record().Writes()).To(HaveLen(1))

		By("retrying a failed upgrade only when asked")
		f.control(ocm.Controls{UpgradeState: "failed"})
		f.roll("1")
		Eventually(f.ready).Should(beFalse("UpgradeFailed", "quintet.dev/roll"))
		f.control(ocm.Controls{})
		f.roll("2")
		Eventually(f.upgrading).Should(beFalse("upgraded", ""))
		f.awaitReported(2)
		Expect(f.nodePool().Upgraded).To(Equal([]string{"4.18.5"}))
		Expect(f.record().Writes()).To(HaveLen(4), "the creation, a policy, its deletion, and another")

		By("resting on the list that the cluster's pools share")
		writes := len(f.record().Writes())
		Eventually(func() []ocm.Call { calls := f.record().Calls; return calls[len(calls)-2:] }).
			Should(HaveEach(And(HaveField("Method", http.MethodGet), HaveField("Path", "node_pools"))))
		Expect(f.record().Writes()).To(HaveLen(writes))

		By("waiting while OCM will not delete the last pool")
		Expect(f.ocm().Call(ctx, http.MethodDelete, "node_pools/"+ocm.DefaultPool, "")).To(Succeed())
		Expect(k8s.Delete(ctx, f.object())).To(Succeed())
		Eventually(f.ready).Should(beFalse("OCMRefused", "delete the Cluster"))
		controlPlane := &capa.ROSAControlPlane{ObjectMeta: f.controlPlaneMeta()}
		Expect(k8s.Delete(ctx, f.clusterObject())).To(Succeed())
		Eventually(f.gone).Should(BeTrue())
		Eventually(isGone).WithArguments(controlPlane).Should(BeTrue())

		// The stand-in does not learn that the cluster is gone, and would leave the instances running.
		Expect(f.ocm().Call(ctx, http.MethodPatch, "node_pools/workers", `{"replicas": 0}`)).To(Succeed())
		Eventually(f.nodePool).Should(HaveField("Nodes", BeEmpty()))
	})

	It("prefers the provider's shared Secret to the service's token, and goes once its cluster is gone", func() {
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "rosa-creds-secret"},
			StringData: map[string]string{"ocmApiUrl": sandbox.OCMURL, "ocmToken": "expired"},
		}
		Expect(k8s.Create(ctx, secret)).To(Succeed())
		DeferCleanup(func() error { return k8s.Delete(ctx, secret) })
		f := rosaFixture{newROSACluster("rosa-shared", "demo", "")}.add("workers", `nodePoolName: workers`).handOver()
		Eventually(f.ready).Should(beFalse("OCMLoginRefused", "renew the credentials"))
		patch(secret, `{"stringData": {"ocmToken": %q}}`, ocm.OfflineToken)
		f.awaitReported(2)

		f.orphan(f.object())
		// In OCM, the node pool would have gone with the control plane.
		Expect(f.ocm().Call(ctx, http.MethodDelete, "node_pools/workers", "")).To(Succeed())
		Eventually(f.record).Should(HaveField("Pools", BeEmpty()))
	})
})
