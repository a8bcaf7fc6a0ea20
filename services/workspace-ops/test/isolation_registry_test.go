package test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/workspace/v1alpha1"
)

var _ = Describe("The registry keeps tenants apart:", func() {
	It("fault 2: a project, a Secret and a password are never taken by their name", func() {
		r := startRegistry("apart", "")
		Expect(r.Call(ctx, http.MethodPost, "/projects", `{"project_name":"legacy","metadata":{"public":"true"}}`)).To(Succeed())
		before := must(r.project("legacy"))
		apply(manifest("Workspace", "legacy", "{className: apart, deletionPolicy: {registry: Delete}}"))
		provision("neighbour", "{className: apart}")
		Eventually(workspace("legacy")).Should(beBlocked("NotOwned", "add Registry to spec.adopt"))
		Expect(r.project("legacy")()).To(Equal(before))
		Expect(pullSecret("legacy-dev")()).NotTo(exist())

		By("leaving a tenant's Secret of our name")
		apply(`{apiVersion: v1, kind: Secret, metadata: {name: quintet-registry, namespace: legacy-dev}, stringData: {mine: "yes"}}`)
		Expect(dryRun(manifest("Workspace", "legacy", "{className: apart, adopt: [Registry]}"))).To(ContainSubstring("keeps its visibility"))
		apply(manifest("Workspace", "legacy", "{className: apart, adopt: [Registry]}"))
		Eventually(workspace("legacy")).Should(beBlocked("Conflict", "legacy-dev/quintet-registry"))
		Expect(pullSecret("legacy-dev")()).To(have("Data", HaveKey("mine")))

		By("leaving an adopted project public, with a warning")
		remove(pullSecret("legacy-dev"))
		Eventually(workspace("legacy")).Should(report(v1alpha1.RegistryReadyCondition, metav1.ConditionTrue, "Provisioned", "anyone can pull"))
		Expect(r.pulls("neighbour", "legacy-dev")()).To(BeFalse())

		By("giving a namesake neither the project nor, once it adopts that, the old password")
		old, err := r.login("neighbour-dev")
		Expect(old, err).To(HaveField("Password", Not(BeEmpty())))
		remove(workspace("neighbour"))
		Eventually(workspace("neighbour")).ShouldNot(exist())
		Expect(r.CanPull(ctx, "neighbour", old.Username, old.Password)).To(BeFalse())
		apply(manifest("Workspace", "neighbour", "{className: apart, adopt: [Namespaces]}"))
		Eventually(workspace("neighbour")).Should(report(v1alpha1.RegistryReadyCondition, metav1.ConditionFalse, "NotOwned"))
		provision("neighbour", "{className: apart, adopt: [Namespaces, Registry]}")
		Expect(r.pulls("neighbour", "neighbour-dev")()).To(BeTrue())
		Expect(r.CanPull(ctx, "neighbour", old.Username, old.Password)).To(BeFalse())
	})

	It("a member who leaves loses the project, and the pull secret that they copied", func() {
		r := startRegistry("staffed", "")
		for _, user := range []string{"ann", "bob"} {
			Expect(r.AddUser(ctx, user, "Secret123")).To(Succeed())
		}
		provision("studio", "{className: staffed, members: [{user: ann, role: admin}, {user: bob, role: developer}, {user: unknown, role: viewer}]}")
		Eventually(r.project("studio")).Should(have("Members", Equal(map[string]int64{"admin": 1, "ann": 4, "bob": 2})))
		copied, err := r.login("studio-dev")
		Expect(r.CanPull(ctx, "studio", copied.Username, copied.Password)).To(BeTrue(), "%v", err)

		patch(workspace("studio"), `{"spec":{"members":[{"user":"ann","role":"viewer"}]}}`)
		Eventually(r.project("studio")).Should(have("Members", Equal(map[string]int64{"admin": 1, "ann": 3})))
		Eventually(r.CanPull).WithArguments(ctx, "studio", copied.Username, copied.Password).Should(BeFalse())
		Eventually(r.pulls("studio", "studio-dev")).Should(BeTrue())
	})
})
