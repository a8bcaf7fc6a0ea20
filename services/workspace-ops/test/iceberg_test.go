package test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	sdk "gitlab.com/gitlab-org/api/client-go/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/services/workspace-ops/test/gitlab"
	"quintet.dev/services/workspace-ops/test/harbor"
	"quintet.dev/test/kit"
)

var _ = Describe("Moving from iceberg", func() {
	const v3 = console(kubesphere.APIVersionV3)

	It("takes over what iceberg's file and Pagers describe, and nothing else", func() {
		_, address := startGitLab(gitlab.Options{})
		api, err := sdk.NewClient(gitlab.Token, sdk.WithBaseURL(address))
		Expect(err).NotTo(HaveOccurred())
		images := harbor.Control(sandbox.Harbor)
		Expect(images.AddUser(ctx, "ivy", "Password1")).To(Succeed())

		By("leaving what iceberg would have")
		installKubeSphere(kubeSphereCRDs+"v3.yaml", kubeSphereCRDs+"pagers.yaml")
		apply(`{apiVersion: v1, kind: Namespace, metadata: {name: devops-system}}`)
		groups := map[string]int64{}
		for _, name := range []string{"berg", "floe"} {
			group, _, err := api.Groups.CreateGroup(&sdk.CreateGroupOptions{Name: &name, Path: &name, Visibility: new(sdk.PrivateVisibility)})
			Expect(err).NotTo(HaveOccurred())
			groups[name] = group.ID
			Expect(images.Call(ctx, http.MethodPost, "/projects", `{"project_name": "`+name+`", "metadata": {"public": "true"}}`)).To(Succeed())
			// Fault 2: for floe, iceberg's search hit berg's group.
			apply(fmt.Sprintf(`{apiVersion: devops.efunds.com/v1alpha1, kind: Pager,
  metadata: {name: workspace-%s, namespace: devops-system}, spec: {message_id: "%d"}}`, name, groups["berg"]))
			v3.template(name, "admin")
		}
		v3.user("ivy", "Active")
		v3.bind("berg", "regular", "User", "ivy")
		apply(`{apiVersion: v1, kind: Namespace, metadata: {name: berg-fat, labels: {kubesphere.io/workspace: berg}}}`)
		deploy("berg-fat/api", "api:1")
		before := must(deployment("berg-fat/api"))

		By("checking what a takeover would do")
		deploy("berg-fat/cart", "cart:1", ofCart)
		v3.template("ice.floe", "admin")
		apply(`{apiVersion: v1, kind: Namespace, metadata: {name: berg-website, labels: {kubesphere.io/workspace: berg}}}`)
		apply(`{apiVersion: v1, kind: Namespace, metadata: {name: floe-sit}}`)
		Eventually(checked).Should(ContainElements(
			HavePrefix("berg adopted: Namespace berg-fat "),
			"berg changed: creates Namespace berg-sit",
			"berg changed: creates RoleBinding berg-fat/quintet-user-ivy-operator: user ivy gets the role operator",
			"berg changed: creates Deployment berg-uat/cart: is copied once",
			HavePrefix("berg changed: gitlab Member berg/ivy: user ivy gets the role developer"),
			HavePrefix(fmt.Sprint("berg unchecked: gitlab Group berg is adopted if its id is ", groups["berg"])),
			HavePrefix("berg ignored: iceberg took namespace berg-website"),
			HavePrefix("floe refused: namespace floe-sit exists without"),
			HavePrefix("ice.floe refused: "),
		))
		Expect(checked()).NotTo(ContainElement(Or(HavePrefix("berg refused"), ContainSubstring("/api"))))

		server, err := url.Parse(address)
		Expect(err).NotTo(HaveOccurred())
		file := filepath.Join(GinkgoT().TempDir(), "integrate.yaml")
		configure := func(pipeline string) {
			GinkgoHelper()
			// As a kubelet does, so that half a file is never read.
			Expect(os.WriteFile(file+".new", fmt.Appendf(nil, "Gitlab: {Host: %s, Port: %s, Token: %s, Version: ce}\n"+
				"Harbor: {Host: '%s/api/v2.0', User: %s, Password: %q}\nIntegrateOptions: [{Pipeline: %s}]\n",
				server.Hostname(), server.Port(), gitlab.Token, images.URL, images.User, images.Password, pipeline), 0o600)).To(Succeed())
			Expect(os.Rename(file+".new", file)).To(Succeed())
		}
		configure("java")
		DeferCleanup(func() { remove(class("iceberg")) })
		restart("--iceberg-config=" + file)

		By("adopting")
		Eventually(workspace("berg")).Should(And(haveMembers("ivy=developer"), beReady("Provisioned"), have("Status.Environments", HaveLen(3))))
		Expect(must(workspace("berg")).Status.Git).To(HaveField("ID", groups["berg"]))
		Eventually(func() (*harbor.Project, error) { return images.Project(ctx, "berg") }).Should(
			And(HaveField("Public", true), HaveField("Members", HaveKey("ivy"))))
		Expect(deployment("berg-fat/api")()).To(And(have("ObjectMeta.UID", before.UID), have("ObjectMeta.Generation", before.Generation)))
		Eventually(workspace("floe")).Should(And(
			report(v1alpha1.GitReadyCondition, metav1.ConditionFalse, "NotOwned"), report(v1alpha1.RegistryReadyCondition, metav1.ConditionFalse, "NotOwned")))

		Eventually(deployment("berg-uat/cart")).Should(exist())
		Eventually(bindingsIn("berg-fat")).Should(ContainElement("quintet-user-ivy-operator"))
		Eventually(workspace("floe")).Should(report(v1alpha1.NamespacesReadyCondition, metav1.ConditionFalse, "NotOwned", "floe-sit"))
		Expect(checked()).To(ContainElement("berg served: it has its Workspace"))

		By("planning for a change in KubeSphere")
		Eventually(planned).WithArguments(`{apiVersion: iam.kubesphere.io/v1alpha2, kind: User, metadata: {name: ivy},
  spec: {email: ivy@example.com}, status: {state: Disabled}}`).Should(WithTransform(lines, ContainElements(
			"update Workspace berg", "delete RoleBinding berg-fat/quintet-user-ivy-operator", "delete gitlab Member berg/ivy", "update gitlab Account ivy")))

		By("giving each User an account, which is blocked while they are disabled")
		accounts := func() ([]*sdk.User, error) {
			found, _, err := api.Users.ListUsers(&sdk.ListUsersOptions{Username: new("loner")})
			return found, err
		}
		v3.user("loner", "Active")
		Eventually(accounts).Should(ConsistOf(And(HaveField("Email", "loner@example.com"), HaveField("State", "active"))))
		v3.user("loner", "Disabled")

		By("following the file, and leaving the environments to the admin")
		configure("go")
		patch(class("iceberg"), `{"spec":{"environments":[{"name":"fat"},{"name":"sit"},{"name":"uat","sync":"None"}]}}`)
		remove(fetch[corev1.Secret](kit.Namespace + "/iceberg-git"))
		Eventually(class("iceberg")).Should(And(
			have("Spec.Pipelines", ConsistOf(HaveField("Name", "go"))), have("Spec.Environments", ContainElement(HaveField("Sync", v1alpha1.SyncNone)))))
		Eventually(fetch[corev1.Secret](kit.Namespace + "/iceberg-git")).Should(have("Data", HaveKeyWithValue("token", []byte(gitlab.Token))))
		Eventually(accounts).Should(ConsistOf(HaveField("State", "blocked")))
		v3.user("loner", "Active")
		Eventually(accounts).Should(ConsistOf(HaveField("State", "active")))
		Expect(sandbox.Log(service)).NotTo(Or(ContainSubstring(gitlab.Token), ContainSubstring(images.Password)))
	})
})
