package test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"

	"quintet.dev/test/kit"
)

var _ = Describe("Access, when a tenant tries for more,", func() {
	It("refuses a role that whoever edits the Workspace could not bind", func() {
		apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: clerk}, rules: [
  {apiGroups: [workspace.quintet.dev], resources: [workspaces], verbs: [get, create, patch]},
  {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [view], verbs: [bind]}]}`)
		kubectl("create", "clusterrolebinding", "clerk", "--clusterrole=clerk", "--user=clerk")
		provision("desk", "{className: plain, adopt: [Git], environments: [{name: dev}, {name: prod, writers: admin}], members: [{user: boss, role: admin}]}")
		edit := func(spec string) string {
			output, _ := sandbox.Kubectl(ctx, "", "--as=clerk", "patch", "workspace", "desk", "--dry-run=server", "--type=merge", "-p", "spec: "+spec)
			return output
		}

		Eventually(edit).WithArguments("{members: [{user: clerk, role: admin}]}").Should(ContainSubstring("bind ClusterRole admin"))
		Eventually(edit).WithArguments("{members: [{user: boss, role: admin}, {user: clerk, role: viewer}]}").Should(ContainSubstring("desk patched"))
		Expect(edit("{members: [{group: clerks, role: developer}]}")).To(ContainSubstring("bind ClusterRole edit"))
		Expect(edit("{members: [{user: boss, email: clerk@example.com, role: admin}]}")).To(ContainSubstring("bind ClusterRole admin"))
		Expect(edit("{environments: [{name: more}]}")).To(ContainSubstring("bind ClusterRole admin"))
		Expect(edit("{adopt: [Namespaces]}")).To(ContainSubstring("bind ClusterRole admin"))
		Expect(edit("{environments: [{name: dev}, {name: prod}]}")).To(ContainSubstring("bind ClusterRole admin"))
		Expect(edit("{environments: null}")).To(ContainSubstring("bind ClusterRole admin"))
		output, _ := sandbox.Kubectl(ctx, manifest("Workspace", "mine", "{members: [{user: clerk, role: admin}]}"), "--as=clerk", "create", "-f", "-")
		Expect(output).To(ContainSubstring("bind ClusterRole admin"))

		By("asking nothing for an edit that gives nobody more")
		kubectl("patch", "clusterrole", "clerk", "--type=json", "-p", `[{"op":"remove","path":"/rules/1"}]`)
		Eventually(edit).WithArguments("{members: [{user: clerk, role: viewer}]}").Should(ContainSubstring("bind ClusterRole view"))
		Expect(edit("{description: Front desk, adopt: null, environments: [{name: dev, writers: admin, domain: desk.example}]}")).To(ContainSubstring("desk patched"))
		Expect(edit("{members: [{user: boss, role: developer}]}")).To(ContainSubstring("desk patched"))
		Expect(edit("{members: null}")).To(And(ContainSubstring("desk patched"), ContainSubstring("revokes the access of boss")))

		By("leaving the service itself unable to bind any other role")
		account := fmt.Sprintf("--as=system:serviceaccount:%s:quintet-%s", kit.Namespace, service)
		output, _ = sandbox.Kubectl(ctx, "", account, "-n", "desk-dev", "create", "rolebinding", "all", "--clusterrole=cluster-admin", "--user=clerk")
		Expect(output).To(ContainSubstring("attempting to grant RBAC permissions not currently held"))
	})

	It("grants nothing in a namespace that is not the workspace's, and undoes edits to its bindings", func() {
		apply(`{apiVersion: v1, kind: Namespace, metadata: {name: lodger-prod, labels: {quintet.dev/workspace: lodger, quintet.dev/environment: prod}}}`)
		apply(manifest("Workspace", "lodger", "{className: plain, environments: [{name: dev}, {name: prod}], members: [{user: mal, role: developer}]}"))
		ours := fetch[rbacv1.RoleBinding]("lodger-dev/quintet-user-mal-edit")
		Eventually(ours).Should(exist())
		Eventually(workspace("lodger")).Should(beBlocked("NotOwned", "lodger-prod"))

		patch(ours, `{"metadata":{"labels":null},"subjects":[{"kind":"User","name":"mal"},{"kind":"User","name":"friend"}]}`)
		Eventually(ours).Should(And(have("Subjects", HaveLen(1)), have("Labels", Not(BeEmpty()))))
		setMembers("lodger", "{user: mal, role: viewer}")
		Eventually(bindingsIn("lodger-dev")).Should(ConsistOf("quintet-user-mal-view"))
		Expect(bindingsIn("lodger-prod")()).To(BeEmpty())
	})
})
