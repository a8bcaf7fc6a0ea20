package test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/shared/condition"
)

var _ = Describe("The example", Ordered, func() {
	c := cluster{"ytsaurus-example", "demo"}
	var pods map[string]types.UID
	masterConfig := get[corev1.ConfigMap](c, "yt-master-config")
	balancer := get[corev1.Service](c, "http-proxies-lb")
	userJob := get[batchv1.Job](c, "yt-client-init-job-user")
	secret := get[corev1.Secret](c, "yt-client-secret")
	proxies := get[appsv1.StatefulSet](c, "hp")

	It("comes up, patched and checked", func() {
		Expect(sandbox.RunExample(ctx, service)).To(Succeed())
		Expect(c.status()).To(And(
			inState(ytv1.ClusterStateRunning),
			haveCondition("ReadyToWork", metav1.ConditionTrue, "Running", ""),
			haveCondition("MasterCellsInitialized", metav1.ConditionTrue, "CellsInitialization", ""),
			haveCondition("defaultMasterInitJobCompleted", metav1.ConditionTrue, "ClusterInitialization", ""),
			haveCondition("userYtsaurusClientInitJobCompleted", metav1.ConditionTrue, "InitJob", ""),
			haveCondition("PodTemplatesIntact", metav1.ConditionTrue, "AsWritten", ""),
			haveCondition("CypressPatchApplied", metav1.ConditionTrue, "PatchApplied", ""),
			haveCondition("MastersQuorumCheck", metav1.ConditionTrue, "OK", ""),
		))
		pods = must(c.pods())
		Expect(pods).To(And(HaveKey("ms-2"), HaveKey("hp-1"), HaveKey("ds-0")))
		token := string(must(secret()).Data["YT_TOKEN"])
		Expect(token).To(MatchRegexp(`^ytct-ytop-[\w-]{40}$`))
		Expect(sandbox.Log(service) + c.kubectl("get", "ytsaurus,configmaps,jobs,controllerrevisions", "-o=json")).NotTo(ContainSubstring(token))
	})

	It("writes nothing at rest, nor after a restart", expectSilence)

	It("puts edited children right, and leaves others' fields alone", func() {
		config, ports := must(masterConfig()).Data, must(balancer()).Spec.Ports
		c.kubectl("annotate", "service/http-proxies-lb", "statefulset/ms", "team=storage")
		c.kubectl("patch", "configmap", "yt-master-config", "-p", `{"data":{"ytserver-master.yson":"{}"}}`)
		c.kubectl("patch", "service", "http-proxies-lb", "--type=json", "-p", `[{"op":"replace","path":"/spec/ports/0/port","value":81}]`)
		c.kubectl("scale", "statefulset", "hp", "--replicas=3")
		c.kubectl("label", "statefulset/ms", "secret/yt-client-secret", "job/yt-client-init-job-user", "ytsaurus.tech/cluster-name-")
		c.kubectl("label", "controllerrevision/yt-discovery-applied", "quintet.dev/ytsaurus-")
		token := must(secret()).Data

		Eventually(masterConfig).Should(HaveField("Data", config))
		Eventually(balancer).Should(And(HaveField("Spec.Ports", ports), HaveField("Annotations", HaveKey("team"))))
		Eventually(proxies).Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(2))))
		labelled := HaveField("Labels", HaveKey("ytsaurus.tech/cluster-name"))
		Eventually(get[appsv1.StatefulSet](c, "ms")).Should(And(labelled, HaveField("Annotations", HaveKey("team"))))
		Eventually(secret).Should(And(labelled, HaveField("Data", token)))
		Eventually(userJob).Should(labelled)
		Eventually(get[appsv1.ControllerRevision](c, "yt-discovery-applied")).Should(HaveField("Labels", HaveKey("quintet.dev/ytsaurus")))
		Eventually(c.pods).Should(Equal(pods))
		c.awaitRunning()
	})

	It("makes deleted children again", func() {
		const kinds = "services,configmaps,controllerrevisions"
		names := func() string { return c.kubectl("get", kinds, "-o=name") }
		before := names()
		c.kubectl("delete", "services,configmaps", "--wait=false", "-l", "app.kubernetes.io/managed-by,app.kubernetes.io/name!=yt-master")
		c.kubectl("delete", "--wait=false", "service/masters", "configmap/yt-master-config", "controllerrevision/yt-master-applied")
		Eventually(names).Should(Equal(before))
		Expect(c.pods()).To(Equal(pods))
	})

	It("registers a new token when the Secret is deleted", func() {
		token, job := must(secret()).Data, must(userJob()).UID
		c.kubectl("delete", "--wait=false", "secret/yt-client-secret")
		Eventually(secret).Should(HaveField("Data", And(HaveKey("YT_TOKEN"), Not(Equal(token)))))
		Eventually(userJob).Should(And(HaveField("UID", Not(Equal(job))), HaveField("Status.Succeeded", BeEquivalentTo(1))))
		c.awaitRunning()
	})

	It("reruns a deleted Job with its ConfigMap as it was edited", func() {
		job := must(userJob()).UID
		c.kubectl("patch", "configmap", "yt-client-init-job-user-config", "-p", `{"data":{"init-job-script.sh":"true"}}`)
		c.kubectl("delete", "--wait=false", "job/yt-client-init-job-user")
		Eventually(userJob).Should(And(HaveField("UID", Not(Equal(job))), HaveField("Status.Succeeded", BeEquivalentTo(1))))
		c.awaitRunning()
		Expect(get[corev1.ConfigMap](c, "yt-client-init-job-user-config")()).To(HaveField("Data", HaveKeyWithValue("init-job-script.sh", "true")))
	})

	It("holds a new image and config back, also through repair and scaling", func() {
		config, template := must(masterConfig()).Data, must(proxies()).Spec.Template
		Expect(c.patch(`{"coreImage":"core:2","useIpv6":true,"httpProxies":[{"instanceCount":3,"httpPort":8080,"serviceType":"ClusterIP"}]}`)).
			To(MatchRegexp(`Warning: .*\{ms hp ds`))
		Eventually(c.status).Should(And(
			inState(ytv1.ClusterStateUpdateBlocked), HaveField("UpdateStatus.BlockedComponentsSummary", HavePrefix("{ms hp ds")),
			haveCondition("MasterReady", metav1.ConditionFalse, "NeedUpdate", "pod template, client.yson, ytserver-master.yson"),
			haveCondition(condition.Stalled, metav1.ConditionTrue, "UpdateBlocked", "spec.updatePlan does not allow"),
			haveCondition("ReadyToWork", metav1.ConditionTrue, "UpdateBlocked", ""),
		))
		Eventually(c.pods).Should(HaveLen(len(pods) + 1))
		Expect(proxies()).To(HaveField("Spec.Template", template))
		Expect(balancer()).To(HaveField("Spec.Ports", ConsistOf(HaveField("Port", BeEquivalentTo(80)))))

		c.kubectl("delete", "--wait=false", "configmap/yt-master-config")
		c.kubectl("delete", "--wait=false", "--cascade=orphan", "statefulset/ms")
		Eventually(masterConfig).Should(HaveField("Data", config))
		Eventually(get[appsv1.StatefulSet](c, "ms")).Should(And(HaveField("DeletionTimestamp", BeNil()), HaveField("Generation", BeEquivalentTo(1)), HaveField("Status.UpdatedReplicas", BeEquivalentTo(3))))

		Expect(c.patch(`{"coreImage":"ghcr.io/ytsaurus/ytsaurus:stable-25.2.2","useIpv6":false,"httpProxies":[{"instanceCount":2,"serviceType":"ClusterIP"}]}`)).NotTo(ContainSubstring("Warning"))
		c.awaitRunning()
		Eventually(c.pods).Should(Equal(pods))
	})

	It("adds and removes a group of proxies", func() {
		c.patch(`{"httpProxies":[{"instanceCount":2,"serviceType":"ClusterIP"},{"instanceCount":1,"role":"control"}]}`)
		c.awaitRunning()
		Expect(c.pods()).To(HaveKey("hp-control-0"))
		c.patch(`{"httpProxies":[{"instanceCount":2,"serviceType":"ClusterIP"}]}`)
		Eventually(func() string { return c.kubectl("get", "ytsaurus,all,configmaps,controllerrevisions", "-o=name") }).ShouldNot(MatchRegexp(`-control\b`))
		Eventually(c.status).ShouldNot(HaveField("Conditions", ContainElement(HaveField("Type", "HttpProxy-controlReady"))))
	})

	It("only reports a pod template that was edited by hand", func() {
		c.kubectl("set", "image", "statefulset/hp", "ytserver=patched:1")
		Eventually(c.status).Should(haveCondition("PodTemplatesIntact", metav1.ConditionFalse, "EditedByHand", "hp"))
		c.kubectl("scale", "statefulset", "hp", "--replicas=1")
		Eventually(proxies).Should(And(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(2))), HaveField("Spec.Template.Spec.Containers", ConsistOf(HaveField("Image", "patched:1")))))
	})

	It("leaves only its claims when deleted", func() {
		claims := strings.Fields(c.kubectl("get", "pvc", "-o=name"))
		Expect(claims).To(ContainElement("persistentvolumeclaim/master-data-ms-2"))
		c.kubectl("delete", "ytsaurus", c.name)
		Eventually(func() []string {
			return strings.Fields(c.kubectl("get", "all,configmaps,secrets,controllerrevisions,pvc", "-o=name"))
		}).Should(ConsistOf(append(claims, "configmap/kube-root-ca.crt", "configmap/demo-overrides")))
	})
})
