package test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/api/workspace/v1alpha1"
)

const threeStages = "{className: plain, environments: [{name: dev}, {name: test}, {name: prod}]}"

func override(path, name, text string) {
	GinkgoHelper()
	patch(environment(path), `{"spec":{"overrides":[{"kind":"Deployment","name":"`+name+`","patch":`+text+`}]}}`)
}

// autoscale adds an autoscaler. The sandbox has no metrics, so scenarios scale in its place.
func autoscale(path string) {
	GinkgoHelper()
	apply(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {namespace: ` + key(path).Namespace + `, name: scaler},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: ` + key(path).Name + `}}}`)
}

func block(name, reason string) types.GomegaMatcher {
	return have("Status.Blocked", ContainElement(And(HaveField("Name", name), HaveField("Reason", reason))))
}

var _ = Describe("Mirroring", func() {
	It("follows a source down the list, and prunes when it opts out or goes, even across a restart", func() {
		provision("flow", threeStages)
		provision("flow-eu", threeStages)
		deploy("flow-eu-dev/api", "api:1", func(d *appsv1.Deployment) { d.Spec.Template.Spec.NodeSelector = map[string]string{"disk": "fast"} })
		Eventually(deployment("flow-eu-prod/api")).Should(have("Spec.Template.Spec.NodeSelector", HaveKey("disk")))
		Expect(deployment("flow-test/api")()).To(BeNil(), "a workspace with a similar name")

		patch(deployment("flow-eu-dev/api"), `{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null},"template":{"spec":{"nodeSelector":null}}}}`)
		Eventually(deployment("flow-eu-prod/api")).Should(And(
			have("Spec.Template.Spec.NodeSelector", BeEmpty()), have("Spec.Strategy.Type", appsv1.RecreateDeploymentStrategyType)))

		patch(deployment("flow-eu-dev/api"), `{"metadata":{"annotations":{"quintet.dev/mirror":"false"}}}`)
		Eventually(deployment("flow-eu-prod/api")).Should(BeNil())
		patch(deployment("flow-eu-dev/api"), `{"metadata":{"annotations":null}}`)
		Eventually(deployment("flow-eu-prod/api")).Should(exist())

		By("pruning from the marks, after a restart in the middle of a clean-up")
		put("Secret", "flow-eu-dev/api", "annotations: {quintet.dev/mirror: keys}", "data: {a: ZGV2}")
		Eventually(secretAt("flow-eu-test/api")).Should(exist())
		Eventually(secretAt("flow-eu-prod/api")).Should(exist())
		Expect(sandbox.StopService(service)).To(Succeed())
		remove(secretAt("flow-eu-dev/api"))
		remove(secretAt("flow-eu-test/api"))
		remove(deployment("flow-eu-dev/api"))
		Expect(sandbox.StartService(ctx, service)).To(Succeed())
		Eventually(deployment("flow-eu-test/api")).Should(BeNil())
		Eventually(deployment("flow-eu-prod/api")).Should(BeNil())
		Eventually(secretAt("flow-eu-prod/api")).Should(BeNil())
	})

	It("undoes drift and restores a copy, without disturbing the next environment", func() {
		provision("drift", threeStages)
		deploy("drift-dev/api", "api:1")
		Eventually(deployment("drift-test/api")).Should(exist())
		Eventually(deployment("drift-prod/api")).Should(exist())
		prod := must(deployment("drift-prod/api"))

		patch(deployment("drift-test/api"), `{"metadata":{"labels":{"cost":"7"}},"spec":{"replicas":1,"template":{
			"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"today"}},
			"spec":{"containers":[{"name":"app","image":"edited","args":["-v"]},{"name":"extra","image":"extra"}]}}}}`)
		Eventually(deployment("drift-test/api")).Should(And(run("api:1"), haveReplicas(0)))
		Expect(deployment("drift-test/api")()).To(And(
			have("Spec.Template.Spec", prod.Spec.Template.Spec),
			have("Labels", HaveKey("cost")), have("Spec.Template.Annotations", HaveLen(1))))

		deleted := must(deployment("drift-test/api"))
		remove(deployment("drift-test/api"))
		Eventually(deployment("drift-test/api")).Should(have("UID", Not(Equal(deleted.UID))))
		Expect(deployment("drift-prod/api")()).To(And(have("UID", prod.UID), have("Spec", prod.Spec)))
	})

	It("keeps an override in its own environment, and reports one that cannot apply", func() {
		provision("over", threeStages)
		deploy("over-dev/api", "api:1")
		override("over-test/test", "api", `{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"api:debug"}]}}}}`)
		Eventually(deployment("over-test/api")).Should(run("api:debug"))
		setImage("over-dev/api", "api:2")
		Eventually(deployment("over-prod/api")).Should(run("api:2"))
		Expect(deployment("over-test/api")()).To(run("api:debug"))

		override("over-test/test", "api", `{"spec":{"replicas":-1}}`)
		Eventually(environment("over-test/test")).Should(And(beBlocked("Refused", "spec.replicas"), block("api", "Refused")))
		deploy("over-dev/web", "web:1")
		Eventually(deployment("over-test/web")).Should(exist())

		override("over-test/test", "typo", `{}`)
		Eventually(environment("over-test/test")).Should(And(beBlocked("NoMatch", "spec.overrides[0]"), block("typo", "NoMatch")))
		Eventually(deployment("over-test/api")).Should(run("api:2"))
	})

	It("leaves a stranger in the way alone until it goes or is handed over", func() {
		provision("clash", "{className: plain, environments: [{name: dev}, {name: prod}]}")
		for _, name := range []string{"deleted", "handed"} {
			deploy("clash-prod/"+name, "theirs", func(d *appsv1.Deployment) {
				d.Spec.MinReadySeconds, d.Spec.Template.Spec.Containers[0].Name = 7, "old"
			})
			deploy("clash-dev/"+name, "ours")
		}
		deploy("clash-dev/other", "ours")
		Eventually(deployment("clash-prod/other")).Should(run("ours"))
		Eventually(environment("clash-prod/prod")).Should(And(
			beBlocked("Conflict", v1alpha1.AdoptAnnotation), block("deleted", "Conflict"), block("handed", "Conflict")))
		Expect(deployment("clash-prod/handed")()).To(run("theirs"))

		remove(deployment("clash-prod/deleted"))
		Eventually(deployment("clash-prod/deleted")).Should(run("ours"))
		handed := must(deployment("clash-prod/handed"))
		patch(deployment("clash-prod/handed"), `{"metadata":{"annotations":{"quintet.dev/adopt":"true"}}}`)
		Eventually(deployment("clash-prod/handed")).Should(And(run("ours"), have("UID", handed.UID), have("Spec.MinReadySeconds", BeZero())))
		Eventually(environment("clash-prod/prod")).Should(And(beReady("Mirrored"), have("Status.Blocked", BeEmpty())))
	})

	It("leaves replica counts to autoscalers", func() {
		provision("scaled", "{className: plain, environments: [{name: dev}, {name: prod}]}")
		two := func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(2)) }
		autoscale("scaled-dev/source")
		autoscale("scaled-prod/target")
		deploy("scaled-dev/source", "api:1", two)
		deploy("scaled-dev/target", "api:1", two)
		Eventually(deployment("scaled-prod/source")).Should(haveReplicas(2))
		Eventually(deployment("scaled-prod/target")).Should(haveReplicas(2))

		patch(deployment("scaled-dev/source"), `{"spec":{"replicas":3}}`)
		kubectl("scale", "-n", "scaled-prod", "deployment/target", "--replicas=3")
		setImage("scaled-dev/source", "api:2")
		setImage("scaled-dev/target", "api:2")
		Eventually(deployment("scaled-prod/source")).Should(And(run("api:2"), haveReplicas(2)))
		Eventually(deployment("scaled-prod/target")).Should(And(run("api:2"), haveReplicas(3)))

		kubectl("delete", "-n", "scaled-prod", "hpa/scaler")
		Eventually(deployment("scaled-prod/target")).Should(haveReplicas(2))
	})

	It("retries a copy that a quota forbids", func() {
		provision("quota", "{className: plain, environments: [{name: dev}, {name: prod}]}")
		apply("{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: quota-prod, name: none}, spec: {hard: {count/deployments.apps: 0}}}")
		Eventually(fetch[corev1.ResourceQuota]("quota-prod/none")).Should(have("Status.Used", HaveLen(1)))
		deploy("quota-dev/api", "api:1")
		Eventually(environment("quota-prod/prod")).Should(And(beBlocked("CallFailed", "exceeded quota"), block("api", "CallFailed")))
		kubectl("delete", "-n", "quota-prod", "resourcequota/none")
		Eventually(deployment("quota-prod/api")).Should(exist())
	})

	It("reports a missing ServiceAccount until it is there", func() {
		provision("account", "{className: plain, environments: [{name: dev}, {name: prod}]}")
		deploy("account-dev/api", "api:1", func(d *appsv1.Deployment) { d.Spec.Template.Spec.ServiceAccountName = "api" })
		Eventually(environment("account-prod/prod")).Should(beBlocked("NoServiceAccount", "ServiceAccount api"))
		apply("{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: account-prod, name: api}}")
		Eventually(environment("account-prod/prod")).Should(beReady("Mirrored"))
	})

	It("gives nothing to an environment whose sync is None", func() {
		provision("none", "{className: plain, environments: [{name: dev}, {name: test}, {name: prod, sync: None}]}")
		deploy("none-dev/api", "api:1")
		Eventually(deployment("none-test/api")).Should(exist())
		Eventually(environment("none-prod/prod")).Should(beReady("NotMirrored"))
		Consistently(deployment("none-prod/api"), 300*time.Millisecond).Should(BeNil())
	})

	It("takes no order from an Environment that a tenant made up", func() {
		provision("tenant", threeStages)
		deploy("tenant-dev/api", "api:1")
		apply(`{apiVersion: v1, kind: Namespace, metadata: {name: tenant-mine, labels: {quintet.dev/workspace: tenant, quintet.dev/environment: test}}}`)
		for _, path := range []string{"tenant-mine/test", "tenant-mine/mine"} {
			apply(manifest("Environment", path, "{}"))
			Eventually(environment(path)).Should(beBlocked("NotListed"))
		}
		Expect(deployment("tenant-mine/api")()).To(BeNil())
	})

	It("makes a deleted namespace again, and keeps what had been copied from it", func() {
		provision("lost", threeStages)
		deploy("lost-dev/api", "api:1")
		Eventually(deployment("lost-test/api")).Should(exist())
		Eventually(deployment("lost-prod/api")).Should(exist())
		deleted := must(namespace("lost-dev"))

		patch(namespace("lost-dev"), `{"metadata":{"finalizers":["example.com/until-seen"]}}`)
		remove(namespace("lost-dev"))
		Eventually(environment("lost-test/test")).Should(beBlocked("UpstreamUnavailable", "lost-dev"))
		patch(namespace("lost-dev"), `{"metadata":{"finalizers":null}}`)
		Eventually(namespace("lost-dev")).Should(have("UID", Not(Equal(deleted.UID))))
		Eventually(environment("lost-test/test")).Should(block("api", "UpstreamReplaced"))
		Expect(deployment("lost-test/api")()).To(stay())
		Expect(deployment("lost-prod/api")()).To(stay())

		deploy("lost-dev/api", "api:2")
		Eventually(deployment("lost-prod/api")).Should(run("api:2"))
	})
})
