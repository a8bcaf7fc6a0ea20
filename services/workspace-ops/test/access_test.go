package test

import (
	"fmt"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/test/harbor"
)

// may asks the API server whether a user can do "VERB RESOURCE[.GROUP][/SUBRESOURCE]" in a namespace.
func may(user, action, namespace string, groups ...string) func() (bool, error) {
	verb, resource, _ := strings.Cut(action, " ")
	resource, subresource, _ := strings.Cut(resource, "/")
	resource, group, _ := strings.Cut(resource, ".")
	return func() (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user, Groups: groups,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Group: group, Resource: resource, Subresource: subresource},
		}}
		err := k8s.Create(ctx, review)
		return review.Status.Allowed, err
	}
}

func bindingsIn(namespace string) func() ([]string, error) {
	return func() (names []string, err error) {
		var list rbacv1.RoleBindingList
		err = k8s.List(ctx, &list, client.InNamespace(namespace))
		for _, binding := range list.Items {
			names = append(names, binding.Name)
		}
		return names, err
	}
}

// teamsOf returns who is in an organisation, as "TEAM/USER", apart from its owners.
func teamsOf(org string) func() ([]string, error) {
	return func() (seats []string, err error) {
		teams, _, err := git.ListOrgTeams(org, gitea.ListTeamsOptions{})
		for _, team := range teams {
			users, _, err := git.ListTeamMembers(team.ID, gitea.ListTeamMembersOptions{})
			if err != nil {
				return nil, err
			}
			for _, user := range users {
				if team.Name != "Owners" {
					seats = append(seats, team.Name+"/"+user.UserName)
				}
			}
		}
		return seats, err
	}
}

func giteaAccount(name, email string) {
	GinkgoHelper()
	Expect(git.AdminCreateUser(gitea.CreateUserOption{Username: name, Email: email, Password: "a long test phrase"})).Error().NotTo(HaveOccurred())
}

func setMembers(name, members string) {
	GinkgoHelper()
	kubectl("patch", "workspace", name, "--type=merge", "-p", "spec: {members: ["+members+"]}")
}

func person(name, role string) string {
	return fmt.Sprintf("{user: %[1]s, email: %[1]s@example.com, role: %[2]s}, ", name, role)
}

var _ = Describe("Access", func() {
	It("follows the members in Kubernetes, Git and the registry, and leaves others' alone", func() {
		images := harbor.Control(sandbox.Harbor)
		projectMembers := func() (map[string]int64, error) {
			project, err := images.Project(ctx, "crew")
			if project == nil {
				return nil, err
			}
			delete(project.Members, images.User)
			return project.Members, err
		}
		for _, name := range []string{"ada", "ben"} {
			Expect(images.AddUser(ctx, name, "Unused123")).To(Succeed())
		}
		giteaAccount("ben", "ben@example.com")
		giteaAccount("hal", "hal@elsewhere.example.com")
		apply(manifest("WorkspaceClass", "crew", fmt.Sprintf(`{environments: [{name: dev}, {name: prod, writers: admin}],
  git: {provider: Gitea, url: %q, secretName: gitea, createUsers: true}, registry: {provider: Harbor, url: %q, secretName: harbor}}`,
			sandbox.Gitea.URL, sandbox.Harbor.URL)))
		crew := person("ada", "admin") + person("ben", "developer") + "{group: auditors, role: viewer}, "
		apply(manifest("Workspace", "crew", "{className: crew, members: ["+crew+person("hal", "admin")+"]}"))

		By("granting all but the account that may be someone else's")
		Eventually(workspace("crew")).Should(beBlocked("AccountConflict", "hal"))
		Eventually(teamsOf("crew")).Should(ConsistOf("admins/ada", "developers/ben"))
		Eventually(projectMembers).Should(Equal(map[string]int64{"ada": 4, "ben": 2}))
		Eventually(may("ada", "create rolebindings.rbac.authorization.k8s.io", "crew-prod")).Should(BeTrue())
		Eventually(may("ben", "create repositories.workspace.quintet.dev", "crew-dev")).Should(BeTrue())
		Eventually(may("ben", "get environments.workspace.quintet.dev", "crew-prod")).Should(BeTrue())
		Eventually(may("eve", "list pods", "crew-dev", "auditors")).Should(BeTrue())
		Expect(may("ben", "patch environments.workspace.quintet.dev", "crew-prod")()).To(BeFalse())
		Expect(may("ada", "update repositories.workspace.quintet.dev/status", "crew-dev")()).To(BeFalse())
		Expect(may("eve", "get secrets", "crew-dev", "auditors")()).To(BeFalse())
		Expect(may("ada", "list pods", "default")()).To(BeFalse())

		By("reporting who has no account, and being Ready all the same")
		setMembers("crew", crew+"{user: hal, role: admin}")
		Eventually(workspace("crew")).Should(And(beReady("Provisioned"), report(v1alpha1.AccessReadyCondition, metav1.ConditionFalse, "NoEmail",
			"user hal has no email", "user hal has no account on "+sandbox.Harbor.URL)))

		By("lowering one and removing another, who has renamed the account")
		teams, _, err := git.SearchOrgTeams("crew", &gitea.SearchTeamsOptions{Query: "developers"})
		Expect(err).NotTo(HaveOccurred())
		Expect(git.AddTeamMember(teams[0].ID, "hal")).Error().NotTo(HaveOccurred())
		renameAccount("ben", "benny")
		kubectl("-n", "crew-dev", "create", "rolebinding", "guest", "--clusterrole=view", "--user=guest")
		apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding,
  metadata: {namespace: crew-dev, name: ben-operator, labels: {iam.kubesphere.io/user-ref: ben}},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: operator}, subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: ben}]}`)
		setMembers("crew", person("ada", "viewer"))
		Eventually(workspace("crew")).Should(And(
			beReady("Provisioned"), report(v1alpha1.AccessReadyCondition, metav1.ConditionTrue, "Granted"),
			have("Status.Members", HaveExactElements(And(HaveField("User", "ada"), HaveField("PullSecret", false)))),
			have("Status.Unmanaged", ConsistOf(v1alpha1.UnmanagedGrant{User: "hal", Where: "Git"})),
			have("Status.PullSecretGeneration", BeNumerically(">", 0)),
		))
		Expect(teamsOf("crew")()).To(ConsistOf("viewers/ada", "developers/hal"))
		Expect(projectMembers()).To(Equal(map[string]int64{"ada": 3}))
		Expect(bindingsIn("crew-dev")()).To(ConsistOf("quintet-user-ada-view", "guest"))

		By("dropping an environment, and then the workspace")
		patch(class("crew"), `{"spec":{"environments":[{"name":"dev"}]}}`)
		Eventually(bindingsIn("crew-prod")).Should(BeEmpty())
		remove(workspace("crew"))
		Eventually(workspace("crew")).Should(BeNil())
		Expect(teamsOf("crew")()).To(ConsistOf("developers/hal"))
		Expect(projectMembers()).To(BeEmpty())
		Expect(bindingsIn("crew-dev")()).To(ConsistOf("guest"))
	})

	It("goes on while the Git server is down, as namespaces and mirroring do, and catches up", func() {
		giteaAccount("ida", "ida@example.com")
		giteaAccount("jon", "jon@example.com")
		apply(manifest("WorkspaceClass", "outage", fmt.Sprintf(
			"{environments: [{name: dev}, {name: prod}], git: {provider: Gitea, url: %q, secretName: gitea}}", sandbox.Gitea.URL)))
		provision("abandoned", "{className: outage, deletionPolicy: {git: Delete}, members: ["+person("ida", "viewer")+"]}")
		provision("relay", "{className: outage, members: ["+person("ida", "admin")+"]}")
		Expect(sandbox.StopService("gitea")).To(Succeed())
		DeferCleanup(func() error { return sandbox.StartGitea(ctx) })

		setMembers("relay", person("jon", "developer"))
		apply(manifest("Workspace", "patient", "{className: outage}"))
		remove(workspace("abandoned"))
		Eventually(bindingsIn("relay-prod")).Should(ConsistOf("quintet-user-jon-edit"))
		Eventually(workspace("relay")).Should(report(v1alpha1.AccessReadyCondition, metav1.ConditionFalse, "GitUnavailable", sandbox.Gitea.URL))
		Eventually(workspace("patient")).Should(And(
			report(v1alpha1.NamespacesReadyCondition, metav1.ConditionTrue, "Provisioned"),
			report(v1alpha1.GitReadyCondition, metav1.ConditionFalse, "GitUnavailable", sandbox.Gitea.URL),
			beBlocked("GitUnavailable"),
		))
		deploy("patient-dev/api", "api:1")
		Eventually(deployment("patient-prod/api")).Should(run("api:1"))

		Eventually(workspace("abandoned")).Should(beBlocked("GitUnavailable", v1alpha1.AbandonAnnotation))
		Eventually(bindingsIn("abandoned-dev")).Should(BeEmpty())
		kubectl("annotate", "workspace", "abandoned", v1alpha1.AbandonAnnotation+"=true")
		Eventually(workspace("abandoned")).Should(BeNil())

		Expect(sandbox.StartGitea(ctx)).To(Succeed())
		Eventually(workspace("patient")).Should(beReady("Provisioned"))
		Eventually(workspace("relay")).Should(beReady("Provisioned"))
		Expect(organisation("patient")()).To(exist())
		Expect(teamsOf("relay")()).To(ConsistOf("developers/jon"))
		Expect(teamsOf("abandoned")()).To(ConsistOf("viewers/ida"))
	})
})

func renameAccount(from, to string) {
	GinkgoHelper()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, sandbox.Gitea.URL+"/api/v1/admin/users/"+from+"/rename",
		strings.NewReader(`{"new_username":"`+to+`"}`))
	Expect(err).NotTo(HaveOccurred())
	request.Header = http.Header{"Authorization": {"token " + sandbox.Gitea.Token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	Expect(response).To(HaveHTTPStatus(http.StatusNoContent))
}
