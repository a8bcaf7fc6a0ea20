package test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"

	"code.gitea.io/sdk/gitea"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"quintet.dev/api/workspace/v1alpha1"
	gitapi "quintet.dev/services/workspace-ops/internal/git"
	gitlabprovider "quintet.dev/services/workspace-ops/internal/git/gitlab"
	"quintet.dev/services/workspace-ops/test/gitlab"
	"quintet.dev/test/kit"
)

var repository = fetch[v1alpha1.Repository]

// giteaRepository returns a function for Eventually, which gives nil while it is missing.
func giteaRepository(path string) func() (*gitea.Repository, error) {
	return func() (*gitea.Repository, error) {
		repo, response, err := git.GetRepo(key(path).Namespace, key(path).Name)
		if response != nil && response.StatusCode == http.StatusNotFound {
			return nil, nil
		}
		return repo, err
	}
}

func collaboratorsOf(path string) func() ([]string, error) {
	return func() (names []string, err error) {
		users, _, err := git.ListCollaborators(key(path).Namespace, key(path).Name, gitea.ListCollaboratorsOptions{})
		for _, user := range users {
			names = append(names, user.UserName)
		}
		return names, err
	}
}

// clone is a working copy that knows nothing of this machine's settings or credentials.
type clone struct{ dir string }

func (c clone) git(args ...string) (string, error) {
	command := exec.CommandContext(ctx, "git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	command.Dir = c.dir
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + c.dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("git %s: %w: %s", args[0], err, output)
	}
	return string(output), err
}

func (c clone) push() error {
	GinkgoHelper()
	Expect(c.git("commit", "--allow-empty", "--message=More")).Error().NotTo(HaveOccurred())
	_, err := c.git("push")
	return err
}

// cloneAs gives an account that the service made a password, as a reset by email would.
func cloneAs(user, address string) clone {
	GinkgoHelper()
	const password = "a-long-test-phrase"
	Expect(git.AdminEditUser(user, gitea.EditUserOption{LoginName: "quintet:" + user, Password: password, MustChangePassword: new(false)})).
		Error().NotTo(HaveOccurred())
	remote, err := url.Parse(address)
	Expect(err).NotTo(HaveOccurred())
	remote.User = url.UserPassword(user, password)
	c := clone{GinkgoT().TempDir()}
	Expect(c.git("clone", remote.String(), ".")).Error().NotTo(HaveOccurred())
	return c
}

var _ = Describe("Repositories", Ordered, ContinueOnFailure, func() {
	const (
		pia = "{user: pia, email: pia@example.com, role: developer}"
		raj = "{user: raj, email: raj@example.com, role: developer}"
	)
	forge := func(members string) string {
		return "{className: forge, environments: [{name: dev}, {name: prod}], members: [" + members + "]}"
	}
	app := func(path, kind, creator string) string {
		return fmt.Sprintf(`{apiVersion: app.k8s.io/v1beta1, kind: Application, metadata: {namespace: %s, name: %s,
  labels: {app.kubernetes.io/type: %q}, annotations: {kubesphere.io/creator: %s}}}`, key(path).Namespace, key(path).Name, kind, creator)
	}

	BeforeAll(func() {
		apply(manifest("WorkspaceClass", "forge", fmt.Sprintf(`{git: {provider: Gitea, url: %q, secretName: gitea, createUsers: true},
  pipelines: [{name: default}, {name: java, template: %s/java}, {name: lost, template: nobody/nothing}]}`, sandbox.Gitea.URL, sandbox.Gitea.User)))
		apply(manifest("Workspace", "forge", forge(pia+", "+raj)))
		Expect(git.CreateRepo(gitea.CreateRepoOption{Name: "java", Template: true, AutoInit: true, Readme: "Default", Gitignores: "Java"})).
			Error().NotTo(HaveOccurred())
		Eventually(workspace("forge")).Should(beReady("Provisioned"))
	})

	It("give an Application's member one to push to, until they are removed", func() {
		apply(app("forge-dev/cart", "JavaEE", "pia"))
		apply(app("forge-dev/console", "", "admin"))
		Eventually(repository("forge-dev/cart")).Should(beReady("Provisioned"))
		Expect(giteaRepository("forge/cart")()).To(have("Private", true))
		Expect(collaboratorsOf("forge/cart")()).To(ConsistOf("pia"))

		work := cloneAs("pia", must(repository("forge-dev/cart")).Status.Git.CloneURL)
		Expect(work.git("ls-files")).To(ContainSubstring(".gitignore"), "the pipeline's template")
		Expect(work.push()).To(Succeed())

		apply(manifest("Workspace", "forge", forge(raj)))
		Eventually(workspace("forge")).Should(have("Status.Members", ConsistOf(HaveField("User", "raj"))))
		Expect(work.push()).To(MatchError(MatchRegexp("not found|403")))

		By("following the Application, and keeping the code")
		Eventually(repository("forge-dev/cart")).Should(And(beReady("Provisioned"), have("Status.Maintainers", BeEmpty())))
		Expect(repository("forge-prod/cart")()).To(BeNil(), "a copy yields none")
		Expect(repository("forge-dev/console")()).To(BeNil(), "nor does admin's")
		kubectl("-n", "forge-dev", "delete", "applications.app.k8s.io", "cart")
		Eventually(repository("forge-dev/cart")).Should(BeNil())
		Expect(giteaRepository("forge/cart")()).To(have("Archived", false))
	})

	It("are shared by namesakes, of which the earliest decides and the last deletes", func() {
		apply(manifest("Repository", "forge-prod/till", "{description: Late, deletionPolicy: Delete}"))
		Eventually(repository("forge-prod/till")).Should(beReady("Provisioned"))
		apply(manifest("Repository", "forge-dev/till", "{description: Early, maintainers: [raj], deletionPolicy: Delete}"))
		Eventually(repository("forge-dev/till")).Should(beReady("Provisioned"))
		Eventually(repository("forge-prod/till")).Should(beReady("Shared"))
		Expect(giteaRepository("forge/till")()).To(have("Description", "Early"))
		Expect(collaboratorsOf("forge/till")()).To(ConsistOf("raj"))
		Expect(dryRun(manifest("Repository", "forge-prod/till", "{description: Later}"))).To(ContainSubstring("in forge-dev, an earlier environment"))

		Expect(kubectl("-n", "forge-dev", "delete", "--timeout=90s", "repository", "till")).NotTo(ContainSubstring("Warning"))
		Eventually(giteaRepository("forge/till")).Should(have("Description", "Late"))
		Eventually(collaboratorsOf("forge/till")).Should(BeEmpty())
		Expect(kubectl("-n", "forge-prod", "delete", "--timeout=90s", "repository", "till")).To(ContainSubstring("deletes the repository forge/till"))
		Expect(giteaRepository("forge/till")()).To(BeNil())
	})

	It("are archived on request, and say what stands in their way", func() {
		apply(manifest("Repository", "forge-dev/old", "{maintainers: [raj, zed], deletionPolicy: Archive}"))
		apply(manifest("Repository", "forge-dev/odd", "{pipeline: cobol}"))
		apply(manifest("Repository", "forge-dev/lost", "{pipeline: lost}"))
		Eventually(repository("forge-dev/odd")).Should(beBlocked("UnknownPipeline", "spec.pipeline", "default, java, lost"))
		Eventually(repository("forge-dev/lost")).Should(beBlocked("Refused", "nobody/nothing"))
		Eventually(repository("forge-dev/old")).Should(beBlocked("NotAMember", "spec.maintainers[1]"))
		Expect(collaboratorsOf("forge/old")()).To(ConsistOf("raj"))

		kubectl("-n", "forge-dev", "delete", "--timeout=90s", "repository", "old", "odd", "lost")
		Expect(giteaRepository("forge/old")()).To(have("Archived", true))
		Expect(collaboratorsOf("forge/old")()).To(BeEmpty())
		apply(manifest("Repository", "forge-dev/old", "{}"))
		Eventually(repository("forge-dev/old")).Should(beBlocked("Archived", "unarchive"))
	})

	It("let no name claim a group, or a repository that someone else made", func() {
		Expect(git.CreateOrgRepo("forge", gitea.CreateRepoOption{Name: "vault", Description: "By hand"})).Error().NotTo(HaveOccurred())
		apply(manifest("Repository", "forge-dev/vault", "{maintainers: [raj], deletionPolicy: Delete}"))
		apply(`{apiVersion: v1, kind: Namespace, metadata: {name: forge-qa, labels: {quintet.dev/workspace: forge, quintet.dev/environment: dev}}}`)
		apply(app("forge-qa/mole", "", "raj"))
		apply(manifest("Repository", "forge-qa/spy", "{}"))

		Eventually(repository("forge-qa/spy")).Should(beBlocked("NotAnEnvironment", "forge-qa"))
		Eventually(repository("forge-dev/vault")).Should(beBlocked("NotCreated", "raj"))
		Expect(collaboratorsOf("forge/vault")()).To(BeEmpty())
		kubectl("-n", "forge-dev", "delete", "--timeout=90s", "repository", "vault")
		Expect(giteaRepository("forge/vault")()).To(have("Description", "By hand"))
		Expect(giteaRepository("forge/spy")()).To(BeNil())
		Expect(repository("forge-qa/mole")()).To(BeNil())
	})
})

var _ = Describe("Repositories on GitLab", func() {
	It("follow their pipeline's CI path and their members, and count a scheduled deletion as done (report 8)", func() {
		standIn, address := startGitLab(gitlab.Options{KeepsDeletedPaths: true})
		apply(secret(kit.Namespace, "mill", "{token: "+gitlab.Token+"}"))
		apply(manifest("WorkspaceClass", "mill", fmt.Sprintf(`{git: {provider: GitLab, url: %q, secretName: mill, createUsers: true}, environments: [{name: dev}],
  pipelines: [{name: go, ciConfigPath: ci/go.yml}, {name: python, ciConfigPath: ci/python.yml}]}`, address)))
		provision("mill", "{className: mill, members: ["+person("max", "admin")+person("moe", "developer")+"]}")
		for _, pipeline := range []string{"go", "python"} {
			apply(manifest("Repository", "mill-dev/cart", "{deletionPolicy: Delete, pipeline: "+pipeline+"}"))
			Eventually(repository("mill-dev/cart")).Should(beReady("Provisioned"))
			Expect(standIn.Settings("mill/cart")).To(HaveKeyWithValue("ci_config_path", "ci/"+pipeline+".yml"))
		}

		By("granting, and then lowering one member and removing another")
		provider, err := gitlabprovider.New(gitapi.Config{URL: address, Token: gitlab.Token})
		Expect(err).NotTo(HaveOccurred())
		seat := func(user string, role v1alpha1.Role) types.GomegaMatcher {
			return And(HaveField("User", user), HaveField("Role", role))
		}
		self := seat(gitlab.Admin, gitapi.RoleOwner)
		apply(manifest("Repository", "mill-dev/cart", "{deletionPolicy: Delete, pipeline: go, maintainers: [moe]}"))
		Eventually(repository("mill-dev/cart")).Should(beReady("Provisioned"))
		Expect(provider.Members(ctx, "mill")).To(ConsistOf(self, seat("max", v1alpha1.RoleAdmin), seat("moe", v1alpha1.RoleDeveloper)))
		Expect(provider.Grants(ctx, "mill", "cart")).To(ContainElement(seat("moe", v1alpha1.RoleAdmin)))
		provision("mill", "{className: mill, members: ["+person("max", "viewer")+"]}")
		Expect(provider.Members(ctx, "mill")).To(ConsistOf(self, seat("max", v1alpha1.RoleViewer)))
		Expect(provider.Grants(ctx, "mill", "cart")).NotTo(ContainElement(HaveField("User", "moe")))

		kubectl("-n", "mill-dev", "delete", "--timeout=90s", "repository", "cart")
		apply(manifest("Repository", "mill-dev/cart", "{deletionPolicy: Delete, pipeline: go}"))
		Eventually(repository("mill-dev/cart")).Should(beBlocked("Deleting", "scheduled for deletion"))
		kubectl("-n", "mill-dev", "delete", "--timeout=90s", "repository", "cart")
		kubectl("delete", "--timeout=90s", "workspace/mill")
		Expect(provider.Members(ctx, "mill")).To(ConsistOf(self))
		remove(class("mill"))
	})
})
