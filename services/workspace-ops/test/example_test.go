package test

import (
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	networkingv1 "k8s.io/api/networking/v1"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/test/kit"
)

var _ = Describe("The example", Ordered, func() {
	environments := []string{"dev", "test", "prod"}

	It("becomes Ready, with its namespaces, its repository and its copies", func() {
		Expect(sandbox.RunExample(ctx, service)).To(Succeed())
		Eventually(class("default")).Should(beReady("SignedIn"))
		shop := must(workspace("shop"))
		id := string(shop.UID)
		Expect(shop.Annotations).To(HaveKeyWithValue(v1alpha1.IDAnnotation, id))
		Expect(shop.Status.Git.URL).To(Equal(sandbox.Gitea.URL + "/shop"))
		Expect(organisation("shop")()).To(And(have("Visibility", "private"), have("Description", "The web shop [quintet:shop:"+id+"]")))

		for _, name := range environments {
			Expect(namespace("shop-" + name)()).To(And(
				have("Labels", And(HaveKeyWithValue(v1alpha1.WorkspaceLabel, "shop"), HaveKeyWithValue(v1alpha1.EnvironmentLabel, name))),
				have("Annotations", HaveKeyWithValue(v1alpha1.IDAnnotation, id)),
				have("OwnerReferences", BeEmpty()),
			))
			Eventually(deployment("shop-" + name + "/cart")).Should(And(run("nginx:1.27"), have("Status.ReadyReplicas", int32(1))))
		}
		Eventually(repository("shop-dev/cart")).Should(And(beReady("Provisioned"), have("Status.Git.Path", "shop/cart")))
		Eventually(fetch[networkingv1.Ingress]("shop-prod/cart")).Should(have("Spec.Rules", ConsistOf(HaveField("Host", "cart.shop.example.com"))))
		Eventually(environment("shop-dev/dev")).Should(beReady("First"))
		Eventually(environment("shop-test/test")).Should(beReady("Mirrored"))
		Eventually(environment("shop-prod/prod")).Should(And(beReady("Mirrored"), have("Status.Upstream", "test")))
		Expect(deployment("shop-prod/cart")()).To(And(
			have("Labels", HaveKeyWithValue(v1alpha1.MirroredFromLabel, "test")),
			have("Annotations", HaveKeyWithValue(v1alpha1.CopyOfAnnotation, id+"/shop-prod/cart")),
		))
	})

	It("causes no write at rest, through a restart and polls", func() {
		const grant = "PUT /api/v1/repos/shop/cart/collaborators/"
		since, granted := time.Now(), strings.Count(sandbox.Log("gitea"), grant)
		Expect(granted).To(BeNumerically(">", 0))
		polls := func() int { return strings.Count(sandbox.Log("gitea"), "GET /api/v1/user/orgs") }
		before := polls()
		restart("--poll-interval=1s")
		// What other scenarios left may still be settling.
		writes := func() ([]kit.Request, error) {
			all, err := sandbox.Writes(service, since)
			return slices.DeleteFunc(all, func(r kit.Request) bool {
				return !strings.Contains(r.String(), "shop") && (r.Resource != "workspaceclasses" || r.Name != "default")
			}), err
		}
		By("waiting until the new process is at work")
		provision("witness", "{className: plain, environments: [{name: dev}]}")
		Eventually(polls).Should(BeNumerically(">", before))
		Consistently(writes, 3*time.Second, time.Second).Should(BeEmpty())
		calls := sandbox.Log("gitea")
		Expect(strings.Count(calls, "PATCH /api/v1/orgs/shop ")).To(BeZero())
		Expect(strings.Count(calls, grant)).To(Equal(granted))
	})

	It("goes back to nothing, repositories too, after a warning", func() {
		Expect(kubectl("delete", "workspace", "shop", "--wait=false")).To(And(
			ContainSubstring("all that they hold: shop-dev, shop-prod, shop-test"), ContainSubstring("/shop and all its repositories")))
		Eventually(workspace("shop")).Should(BeNil())
		Expect(organisation("shop")()).To(BeNil())
		for _, name := range environments {
			Expect(namespace("shop-" + name)()).To(BeNil())
		}
	})
})
