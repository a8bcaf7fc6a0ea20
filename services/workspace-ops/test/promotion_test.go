package test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
)

func ofCart(d *appsv1.Deployment) {
	d.Labels = map[string]string{"app.kubernetes.io/name": "cart", "version": "v1"}
}

// awaitOffer returns the revision of app cart that an Environment offers, once it holds that image.
func awaitOffer(path, image string) (hash string) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		live, err := environment(path)()
		g.Expect(err).NotTo(HaveOccurred())
		var apps []v1alpha1.AppStatus
		g.Expect(live).To(have("Status.Apps", ContainElement(HaveField("Name", "cart"), &apps)))
		hash = apps[0].Offered
		g.Expect(fetch[appsv1.ControllerRevision](key(path).Namespace + "/quintet-" + hash)()).To(have("Data.Raw", ContainSubstring(image)))
	}).Should(Succeed())
	return hash
}

func pinCart(path, hash string) {
	GinkgoHelper()
	patch(environment(path), `{"spec":{"revisions":{"cart":"`+hash+`"}}}`)
}

var _ = Describe("Environments", func() {
	It("promote and roll back by one field, and say what that costs", func() {
		const prod = "gate-prod/prod"
		provision("gate", "{className: plain, environments: [{name: dev}, {name: test}, {name: prod, sync: Promoted, secretValues: true}, {name: spare}]}")
		deploy("gate-dev/cart", "cart:1", ofCart)
		first := awaitOffer(prod, "cart:1")
		Expect(deployment("gate-prod/cart")()).To(BeNil())
		pinCart(prod, first)
		Eventually(deployment("gate-prod/cart")).Should(run("cart:1"))

		setImage("gate-dev/cart", "cart:2")
		second := awaitOffer(prod, "cart:2")
		Expect(deployment("gate-test/cart")()).To(run("cart:2"))
		Expect(deployment("gate-prod/cart")()).To(run("cart:1"))
		Expect(dryRun(manifest("Environment", prod, `{revisions: {cart: "`+second+`"}}`))).To(ContainSubstring("replaces the pods of Deployment cart"))
		pinCart(prod, second)
		Eventually(deployment("gate-prod/cart")).Should(run("cart:2"))
		Eventually(deployment("gate-spare/cart")).Should(run("cart:2"))

		pinCart(prod, "typo")
		Eventually(environment(prod)).Should(beBlocked("UnknownRevision", "spec.revisions[cart]"))
		Expect(deployment("gate-prod/cart")()).To(run("cart:2"))

		By("offering an old revision again after a rollback upstream")
		setImage("gate-dev/cart", "cart:1")
		Expect(awaitOffer(prod, "cart:1")).To(Equal(first))
		pinCart(prod, first)
		Eventually(environment(prod)).Should(And(beReady("Promoted"),
			have("Status.Apps", ConsistOf(v1alpha1.AppStatus{Name: "cart", Current: first, Offered: first, History: []string{second}}))))
		Eventually(deployment("gate-prod/cart")).Should(run("cart:1"))

		By("passing a Secret's values without a pin, and into no revision")
		apply(`{apiVersion: v1, kind: Secret, metadata: {namespace: gate-test, name: login, annotations: {quintet.dev/mirror: values}}, stringData: {password: hunter2}}`)
		Eventually(fetch[corev1.Secret]("gate-prod/login")).Should(have("Data", HaveKeyWithValue("password", []byte("hunter2"))))
		var revisions appsv1.ControllerRevisionList
		Expect(k8s.List(ctx, &revisions, client.InNamespace("gate-prod"))).To(Succeed())
		Expect(revisions.Items).To(HaveEach(HaveField("Data.Raw", Not(ContainSubstring("login")))))
	})

	It("copy once from any other, and let a deletion stick (fault 4)", func() {
		provision("single", "{className: plain, environments: [{name: fat, sync: Once}, {name: sit, sync: Once}]}")
		deploy("single-sit/cart", "cart:1", ofCart)
		Eventually(environment("single-fat/fat")).Should(And(beReady("CopiedOnce"), have("Status.CopiedOnce", ContainElement("Deployment/cart"))))
		Expect(deployment("single-fat/cart")()).To(And(run("cart:1"), have("Annotations", Not(HaveKey(HavePrefix("quintet.dev/"))))))

		remove(deployment("single-fat/cart"))
		setImage("single-sit/cart", "cart:2")
		// Deployments have one cache, so the pass that copies this one has seen the rest.
		deploy("single-sit/web", "web:1", func(d *appsv1.Deployment) {
			d.Labels = map[string]string{"app.kubernetes.io/name": "web", "version": "v1"}
		})
		Eventually(deployment("single-fat/web")).Should(exist())
		Expect(deployment("single-fat/cart")()).To(BeNil())
	})

	It("neither read from nor write to a namespace that only has an environment's name", func() {
		apply(`{apiVersion: v1, kind: Namespace, metadata: {name: mimic-test, labels: {quintet.dev/workspace: mimic, quintet.dev/environment: test}}}`)
		apply(`{apiVersion: v1, kind: Secret, metadata: {namespace: mimic-test, name: theirs, annotations: {quintet.dev/mirror: values}}, stringData: {key: value}}`)
		apply(manifest("Workspace", "mimic", `{className: plain, environments: [
			{name: dev}, {name: test}, {name: prod, secretValues: true}, {name: lab, sync: Once, secretValues: true}]}`))
		apply(manifest("Environment", "mimic-test/test", "{}"))
		Eventually(namespace("mimic-dev")).Should(exist())
		deploy("mimic-dev/cart", "cart:1", ofCart)

		Eventually(deployment("mimic-lab/cart")).Should(exist())
		Eventually(environment("mimic-test/test")).Should(beBlocked("NamespaceUnavailable", "does not belong"))
		Eventually(environment("mimic-prod/prod")).Should(beBlocked("UpstreamUnavailable", "mimic-test"))
		Expect(deployment("mimic-test/cart")()).To(BeNil())
		Expect(fetch[corev1.Secret]("mimic-prod/theirs")()).To(BeNil())
		Expect(fetch[corev1.Secret]("mimic-lab/theirs")()).To(BeNil())
	})
})
