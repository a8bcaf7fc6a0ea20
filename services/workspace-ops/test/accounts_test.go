package test

import (
	"fmt"
	"net/http"

	"code.gitea.io/sdk/gitea"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
)

func accountOf(name string) func() (*gitea.User, error) {
	return func() (*gitea.User, error) {
		user, response, err := git.GetUserInfo(name)
		if response != nil && response.StatusCode == http.StatusNotFound {
			return nil, nil
		}
		return user, err
	}
}

var _ = Describe("Access for KubeSphere's users", func() {
	It("makes their Git accounts, and blocks only those, for as long as they are away", func() {
		const v4 = console(kubesphere.APIVersionV4)
		blocked, open := have("ProhibitLogin", true), have("ProhibitLogin", false)
		installKubeSphere(kubeSphereCRDs + "v4.yaml")
		giteaAccount("kim", "kim@example.com")
		for _, name := range []string{"kai", "kim", "kit"} {
			v4.user(name, "Active")
		}
		apply(manifest("WorkspaceClass", "people", fmt.Sprintf(
			"{kubesphere: {enabled: true}, git: {provider: Gitea, url: %q, secretName: gitea}}", sandbox.Gitea.URL)))
		DeferCleanup(func() { remove(class("people")) })
		Eventually(class("people")).Should(And(
			report(v1alpha1.AccountsReadyCondition, metav1.ConditionTrue, "Provisioned"),
			have("Status.Accounts", HaveExactElements(HaveField("User", "kai"), HaveField("User", "kit")))))
		Expect(accountOf("kai")()).To(And(open, have("Email", "kai@example.com")))

		v4.user("kim", "Disabled")
		v4.user("kai", "Disabled")
		Eventually(accountOf("kai")).Should(blocked)
		v4.user("kai", "Active")
		Eventually(accountOf("kai")).Should(open)
		Expect(accountOf("kim")()).To(open)

		By("taking a User who was lost with the CRD for no deletion")
		Expect(sandbox.StopService(service)).To(Succeed())
		kubectl("delete", "crd", "users."+kubesphere.IAMGroup, "--timeout=90s")
		Expect(sandbox.Apply(ctx, kubeSphereCRDs+"v4.yaml")).To(Succeed())
		before := must(class("people")).Status.Accounts[0]
		Expect(sandbox.StartService(ctx, service)).To(Succeed())
		v4.user("kai", "Active")
		Eventually(class("people")).Should(have("Status.Accounts", ContainElement(
			And(HaveField("User", "kai"), HaveField("Installation", Not(Equal(before.Installation)))))))
		v4.delete(kubesphere.IAMGroup, "User", "kai")
		Eventually(accountOf("kai")).Should(blocked)
		Expect(accountOf("kit")()).To(open)
	})
})
