package test

import (
	"fmt"
	"strings"

	"code.gitea.io/sdk/gitea"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"quintet.dev/test/kit"
)

func secret(namespace, name, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, stringData: %s}", namespace, name, data)
}

func giteaClass(name string) string {
	return manifest("WorkspaceClass", name,
		fmt.Sprintf("{environments: [{name: dev}], git: {provider: Gitea, url: %q, secretName: %s}}", sandbox.Gitea.URL, name))
}

var _ = Describe("Git", func() {
	It("takes credentials from the service's namespace only, and follows them", func() {
		token := fmt.Sprintf(`{token: "%s\n"}`, sandbox.Gitea.Token)
		apply(secret("default", "rotating", token))
		apply(giteaClass("rotating"))
		apply(manifest("Workspace", "rotated", "{className: rotating}"))
		Eventually(class("rotating")).Should(beBlocked("SecretNotFound", "quintet-system/rotating"))

		apply(secret(kit.Namespace, "rotating", "{note: empty}"))
		Eventually(class("rotating")).Should(beBlocked("InvalidSecret", "token"))

		apply(secret(kit.Namespace, "rotating", "{token: not-the-token}"))
		Eventually(class("rotating")).Should(beBlocked("Unauthorized", sandbox.Gitea.URL))
		Eventually(workspace("rotated")).Should(beBlocked("Unauthorized"))
		Expect(kubectl("get", "workspaceclass/rotating", "workspace/rotated", "-o", "yaml")).NotTo(ContainSubstring("not-the-token"))

		apply(secret(kit.Namespace, "rotating", token))
		Eventually(class("rotating")).Should(beReady("SignedIn"))
		Eventually(workspace("rotated")).Should(beReady("Provisioned"))
	})

	It("works with an ordinary account's password, and reports a name that a person has", func() {
		Expect(git.AdminCreateUser(gitea.CreateUserOption{
			Username: "robot", Email: "robot@example.com", Password: "a long test phrase", MustChangePassword: new(false),
		})).Error().NotTo(HaveOccurred())
		apply(secret(kit.Namespace, "password", "{username: robot, password: a long test phrase}"))
		apply(giteaClass("password"))
		provision("modest", "{className: password, description: "+strings.Repeat("店", 300)+"}")
		Expect(organisation("modest")()).To(have("Description", MatchRegexp(`^店+… \[quintet:modest:.*\]$`)))

		apply(manifest("Workspace", "robot", "{className: password}"))
		Eventually(workspace("robot")).Should(beBlocked("Refused", "already exists"))
	})

	It("notices by polling what was edited, deleted or renamed", func() {
		restart("--poll-interval=1s")
		provision("polled", "{description: Ours, deletionPolicy: {git: Delete}}")
		wanted := must(organisation("polled")).Description
		edit := func(description string) {
			Expect(git.EditOrg("polled", gitea.EditOrgOption{
				Description: description, Visibility: gitea.VisibleTypePublic, FullName: "Polled Ltd", Website: "https://example.com",
			})).Error().NotTo(HaveOccurred())
		}

		edit("Not " + wanted)
		Eventually(organisation("polled")).Should(And(
			have("Description", wanted), have("Visibility", "private"), have("FullName", "Polled Ltd"), have("Website", "https://example.com")))

		Expect(git.DeleteOrg("polled")).Error().NotTo(HaveOccurred())
		Eventually(organisation("polled")).Should(have("Description", wanted))

		renamed := must(organisation("polled"))
		Expect(git.RenameOrg("polled", gitea.RenameOrgOption{NewName: "moved"})).Error().NotTo(HaveOccurred())
		Eventually(organisation("polled")).Should(And(have("Name", "polled"), have("ID", Not(Equal(renamed.ID)))))

		edit("The mark is gone")
		Eventually(workspace("polled")).Should(beBlocked("NotOwned"))
	})

	It("checks the mark again before it deletes", func() {
		provision("unmarked", "{deletionPolicy: {git: Delete}}")
		Expect(sandbox.StopService(service)).To(Succeed())
		Expect(git.EditOrg("unmarked", gitea.EditOrgOption{Description: "Ours now"})).Error().NotTo(HaveOccurred())
		remove(workspace("unmarked"))
		Expect(sandbox.StartService(ctx, service)).To(Succeed())
		Eventually(workspace("unmarked")).Should(BeNil())
		Expect(organisation("unmarked")()).To(exist())
	})
})
