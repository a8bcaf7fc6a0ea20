package test

import (
	"fmt"
	"slices"

	"code.gitea.io/sdk/gitea"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"quintet.dev/api/workspace/v1alpha1"
	gitapi "quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/test/gitlab"
	"quintet.dev/test/kit"
)

var _ = Describe("Git on Gitea", func() {
	It("completes an account and a change of role that were cut short, and changes no team but its own", func() {
		server := realGitea()
		provider, err := server.connect(server.config)
		Expect(err).NotTo(HaveOccurred())
		const org, eve = "teamed", "teamed-eve"
		Expect(provider.CreateGroup(ctx, gitapi.Group{Path: org, Private: true})).To(Succeed())

		Expect(git.AdminCreateUser(gitea.CreateUserOption{
			Username: eve, Email: eve + "@example.com", Password: "a long test phrase", LoginName: "quintet-new:" + eve, MustChangePassword: new(false),
		})).Error().NotTo(HaveOccurred())
		Expect(server.createsGroups(eve)).To(BeTrue())
		Expect(git.DeleteOrg(eve + "-own")).Error().NotTo(HaveOccurred())
		Expect(provider.User(ctx, eve)).To(have("Unfinished", true))
		Expect(provider.CreateUser(ctx, gitapi.User{Name: eve, Email: eve + "@example.com"})).To(Succeed())
		Expect(provider.User(ctx, eve)).To(And(have("Unfinished", false), have("Managed", true)))
		Expect(server.createsGroups(eve)).To(BeFalse())

		team := func(name string) *gitea.Team {
			teams, _, err := git.ListOrgTeams(org, gitea.ListTeamsOptions{})
			Expect(err).NotTo(HaveOccurred())
			return teams[slices.IndexFunc(teams, func(team *gitea.Team) bool { return team.Name == name })]
		}
		repaired := func() {
			GinkgoHelper()
			Expect(provider.Members(ctx, org)).To(ContainElement(And(HaveField("User", eve), HaveField("Role", gitapi.RoleOther))))
			Expect(provider.SetMember(ctx, org, eve, v1alpha1.RoleViewer)).To(Succeed())
			Expect(provider.Members(ctx, org)).To(ContainElement(And(HaveField("User", eve), HaveField("Role", v1alpha1.RoleViewer))))
		}
		Expect(provider.SetMember(ctx, org, eve, v1alpha1.RoleViewer)).To(Succeed())
		Expect(provider.SetMember(ctx, org, eve, v1alpha1.RoleAdmin)).To(Succeed())
		Expect(git.AddTeamMember(team("viewers").ID, eve)).Error().NotTo(HaveOccurred())
		repaired()
		Expect(git.EditTeam(team("viewers").ID, gitea.EditTeamOption{Name: "viewers", Permission: gitea.AccessModeAdmin})).Error().NotTo(HaveOccurred())
		repaired()

		Expect(git.CreateTeam(org, gitea.CreateTeamOption{
			Name: "developers", Permission: gitea.AccessModeRead, UnitsMap: map[string]string{"repo.code": "read"},
		})).Error().NotTo(HaveOccurred())
		Expect(provider.SetMember(ctx, org, eve, v1alpha1.RoleDeveloper)).To(MatchError(ContainSubstring("made by hand")))
		Expect(team("developers").UnitsMap).To(HaveKeyWithValue("repo.code", "read"))
	})
})

var _ = Describe("Git on GitLab", func() {
	It("nests groups, leaves them where they are, and counts a scheduled deletion as done (report 8)", func() {
		standIn, url := startGitLab(gitlab.Options{KeepsDeletedPaths: true})
		labClass := func(parent string) string {
			return manifest("WorkspaceClass", "lab",
				fmt.Sprintf("{environments: [{name: dev}], git: {provider: GitLab, url: %q, secretName: lab, parentGroup: %s}}", url, parent))
		}
		apply(secret(kit.Namespace, "lab", "{token: "+gitlab.Token+"}"))
		apply(labClass("absent"))
		apply(manifest("Workspace", "lab", "{className: lab, description: Lab, deletionPolicy: {git: Delete}}"))
		Eventually(class("lab")).Should(beBlocked("ParentGroupNotFound", "spec.git.parentGroup", "absent"))
		Eventually(workspace("lab")).Should(beBlocked("Refused", "absent"))

		for _, parent := range []string{"teams", "tribes"} {
			Expect(standIn.Do("POST /groups", fmt.Sprintf(`{"name":%q,"path":%[1]q,"visibility":"private"}`, parent))).To(Succeed())
		}
		apply(labClass("Teams"))
		Eventually(class("lab")).Should(beReady("SignedIn"))
		Eventually(workspace("lab")).Should(And(beReady("Provisioned"), have("Status.Git", have("URL", url+"/teams/lab"))))
		Expect(standIn.Settings("teams/lab")).To(HaveKeyWithValue("description", HavePrefix("Lab [quintet:lab:")))

		Eventually(dryRun).WithArguments(labClass("tribes")).Should(MatchRegexp("Warning: spec.git.parentGroup: .*teams/lab"))
		apply(labClass("tribes"))
		Eventually(class("lab")).Should(beReady("SignedIn"))
		patch(workspace("lab"), `{"spec":{"description":"Stays"}}`)
		Eventually(standIn.Settings).WithArguments("teams/lab").Should(HaveKeyWithValue("description", HavePrefix("Stays")))
		Expect(standIn.Settings("tribes/lab")).To(BeNil())

		apply(labClass("teams"))
		Eventually(class("lab")).Should(beReady("SignedIn"))
		remove(workspace("lab"))
		Eventually(workspace("lab")).Should(BeNil())
		Expect(standIn.Writes()).To(ContainElement(HavePrefix("DELETE /api/v4/groups/")))

		apply(manifest("Workspace", "lab", "{className: lab, adopt: [Git, Namespaces]}"))
		Eventually(workspace("lab")).Should(beBlocked("PendingDeletion", "teams/lab"))
		kubectl("delete", "workspace/lab", "workspaceclass/lab", "--wait=false")
	})
})
