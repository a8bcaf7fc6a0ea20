package test

import (
	"fmt"
	"net/http/httptest"
	"strings"

	"code.gitea.io/sdk/gitea"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"quintet.dev/api/workspace/v1alpha1"
	gitapi "quintet.dev/services/workspace-ops/internal/git"
	giteaprovider "quintet.dev/services/workspace-ops/internal/git/gitea"
	gitlabprovider "quintet.dev/services/workspace-ops/internal/git/gitlab"
	"quintet.dev/services/workspace-ops/test/gitlab"
)

// contractServer is a Git server, and what a person does on it that a provider cannot.
type contractServer struct {
	config  gitapi.Config
	connect func(gitapi.Config) (gitapi.Provider, error)
	self    string
	// page is the most items that the server returns at once.
	page int
	// templates is a group whose repositories can be templates.
	templates string

	signUp           func(name string) error
	renameGroup      func(from, to string) error
	renameRepository func(group, from, to string) error
	offerAsTemplate  func(group, name string) error
	createsGroups    func(user string) bool
	// copied reports whether a repository was made from the template.
	copied func(repository, template *gitapi.Repository) bool
}

func realGitea() contractServer {
	second := func(_ any, err error) error { return err }
	edit := func(group, name string, option gitea.EditRepoOption) error {
		_, _, err := git.EditRepo(group, name, option)
		return err
	}
	return contractServer{
		config: gitapi.Config{URL: sandbox.Gitea.URL, Token: sandbox.Gitea.Token}, connect: giteaprovider.New, self: sandbox.Gitea.User, page: 50,
		templates: "contract-templates",
		signUp: func(name string) error {
			_, _, err := git.AdminCreateUser(gitea.CreateUserOption{Username: name, Email: name + "@example.com", Password: "a long test phrase"})
			return err
		},
		renameGroup:      func(from, to string) error { return second(git.RenameOrg(from, gitea.RenameOrgOption{NewName: to})) },
		renameRepository: func(group, from, to string) error { return edit(group, from, gitea.EditRepoOption{Name: &to}) },
		offerAsTemplate:  func(group, name string) error { return edit(group, name, gitea.EditRepoOption{Template: new(true)}) },
		createsGroups: func(user string) bool {
			as, err := gitea.NewClient(sandbox.Gitea.URL, gitea.SetToken(sandbox.Gitea.Token), gitea.SetSudo(user))
			Expect(err).NotTo(HaveOccurred())
			_, _, err = as.CreateOrg(gitea.CreateOrgOption{Name: user + "-own"})
			return err == nil
		},
		copied: func(repository, template *gitapi.Repository) bool {
			readme, _, err := git.GetFile(repository.Group, repository.Name, "", "README.md")
			Expect(err).NotTo(HaveOccurred())
			return strings.HasPrefix(string(readme), "# "+template.Name)
		},
	}
}

// startGitLab serves a stand-in until the end of the spec, which fails if it was misused.
func startGitLab(options gitlab.Options) (*gitlab.Server, string) {
	standIn := gitlab.New(options)
	server := httptest.NewServer(standIn)
	DeferCleanup(func() {
		server.Close()
		Expect(standIn.Violations()).To(BeEmpty())
	})
	return standIn, server.URL
}

func standInGitLab() contractServer {
	standIn, url := startGitLab(gitlab.Options{})
	return contractServer{
		config: gitapi.Config{URL: url, Token: gitlab.Token}, connect: gitlabprovider.New, self: gitlab.Admin, page: 100,
		templates: "templates",
		signUp: func(name string) error {
			return standIn.Do("POST /users", fmt.Sprintf(`{"username":%q,"name":%[1]q,"email":"%[1]s@example.com","reset_password":true}`, name))
		},
		renameGroup: func(from, to string) error { return standIn.Do("PUT /groups/"+from, fmt.Sprintf(`{"path":%q}`, to)) },
		renameRepository: func(group, from, to string) error {
			return standIn.Do("PUT /projects/"+group+"%2F"+from, fmt.Sprintf(`{"path":%q}`, to))
		},
		offerAsTemplate: func(string, string) error { return nil },
		createsGroups:   standIn.CreatesGroups,
		copied: func(repository, template *gitapi.Repository) bool {
			return standIn.Settings(repository.Group + "/" + repository.Name)["template_project_id"] == fmt.Sprint(template.ID)
		},
	}
}

var _ = DescribeTableSubtree("The Git contract", func(kind v1alpha1.GitProvider, start func() contractServer) {
	var (
		server   contractServer
		provider gitapi.Provider
	)
	BeforeEach(func() {
		var err error
		server = start()
		provider, err = server.connect(server.config)
		Expect(err).NotTo(HaveOccurred())
	})

	beRefused := func() types.GomegaMatcher { return MatchError(gitapi.IsRefused, "a refusal") }
	group := func(path string) string {
		GinkgoHelper()
		Expect(provider.CreateGroup(ctx, gitapi.Group{Path: path, Description: "Made [mark]", Private: true})).To(Succeed())
		return path
	}
	person := func(name string) string {
		GinkgoHelper()
		Expect(provider.CreateUser(ctx, gitapi.User{Name: name, Email: name + "@example.com", FullName: "A Person"})).To(Succeed())
		return strings.ToLower(name)
	}
	roles := func(members []gitapi.Member, err error) map[string]v1alpha1.Role {
		GinkgoHelper()
		Expect(err).NotTo(HaveOccurred())
		found := map[string]v1alpha1.Role{}
		for _, member := range members {
			Expect(provider.User(ctx, member.User)).To(HaveField("ID", member.ID))
			found[member.User] = member.Role
		}
		return found
	}
	type held = map[string]v1alpha1.Role

	It("takes no error for absence or for success (fault 2)", func() {
		Expect(provider.Account(ctx)).To(Equal(server.self))
		server.config.Token = "not-the-token"
		stranger, err := server.connect(server.config)
		Expect(err).NotTo(HaveOccurred())
		denied := MatchError(And(HavePrefix("HTTP 401"), Not(ContainSubstring("not-the-token"))))
		Expect(stranger.Account(ctx)).Error().To(denied)
		Expect(stranger.Group(ctx, "any")).Error().To(denied)
		Expect(stranger.User(ctx, "any")).Error().To(denied)
		Expect(stranger.Repository(ctx, "any", "any")).Error().To(denied)
		Expect(stranger.Repositories(ctx, "any")).Error().To(denied)
		Expect(stranger.CreateGroup(ctx, gitapi.Group{Path: "any"})).To(denied)
		Expect(stranger.DeleteGroup(ctx, "any")).To(denied)
		Expect(stranger.RemoveMember(ctx, "any", "any")).To(denied)
		Expect(stranger.RemoveMaintainer(ctx, "any", "any", "any")).To(denied)
		Expect(stranger.BlockUser(ctx, "any", true)).To(denied)
	})

	It("finds a group only at its exact path", func() {
		path := group("contract-exact")
		Expect(provider.Group(ctx, "contract-exa")).To(BeNil())
		Expect(provider.Group(ctx, server.self)).To(BeNil())
		made := must(func() (*gitapi.Group, error) { return provider.Group(ctx, path) })
		Expect(made.Settings()).To(Equal(gitapi.Group{Path: path, Description: "Made [mark]", Private: true}))
		Expect(provider.Group(ctx, fmt.Sprint(made.ID))).To(BeNil())
		Expect(provider.CreateGroup(ctx, *made)).To(beRefused())
		Expect(provider.CreateGroup(ctx, gitapi.Group{Path: server.self})).To(beRefused())

		limits, _ := gitapi.LimitsOf(kind)
		made.Description = strings.Repeat("店", limits.Description)
		Expect(provider.UpdateGroup(ctx, *made)).To(Succeed())
		Expect(provider.Group(ctx, path)).To(Equal(made))

		Expect(server.renameGroup(path, "contract-moved")).To(Succeed())
		Expect(provider.Group(ctx, path)).To(BeNil())
		Expect(provider.DeleteGroup(ctx, path)).To(Succeed())
		Expect(provider.Group(ctx, "contract-moved")).To(have("Deleting", false))
	})

	It("lists past the first page, and objects to the names that the server does", func() {
		var paths []string
		for i := range server.page + 1 {
			paths = append(paths, group(fmt.Sprintf("paged%d", i)))
		}
		groups, err := provider.Groups(ctx)
		Expect(err).NotTo(HaveOccurred())
		for _, path := range paths {
			Expect(groups).To(ContainElement(HaveField("Path", path)))
		}

		limits, _ := gitapi.LimitsOf(kind)
		for _, name := range []string{"api", "ghost", "repo-avatars", "v2", "admin", "new", "a--b", "a.atom", strings.Repeat("a", 40), strings.Repeat("a", 41)} {
			if err := provider.CreateGroup(ctx, gitapi.Group{Path: name}); limits.Objection(name) == "" {
				Expect(err).NotTo(HaveOccurred(), name)
			} else {
				Expect(err).To(beRefused(), name)
			}
		}
	})

	It("marks the accounts that it makes, and blocks no others", func() {
		Expect(provider.User(ctx, "contract-ann")).To(BeNil())
		Expect(provider.User(ctx, group("contract-no-person"))).To(BeNil())
		ann := person("Contract-Ann")
		made := must(func() (*gitapi.User, error) { return provider.User(ctx, "CONTRACT-ANN") })
		Expect(strings.ToLower(made.Email)).To(Equal("contract-ann@example.com"))
		Expect(*made).To(Equal(gitapi.User{ID: made.ID, Name: ann, Email: made.Email, FullName: "A Person", Managed: true}))
		Expect(server.createsGroups(ann)).To(BeFalse())
		for _, clash := range []gitapi.User{
			{Name: ann, Email: "other@example.com"}, {Name: "contract-twin", Email: made.Email},
			{Name: "contract-no-person", Email: "other@example.com"}, {Name: "contract-mute"}, {Name: "a@b", Email: "other@example.com"},
		} {
			Expect(provider.CreateUser(ctx, clash)).To(beRefused(), clash.Name)
		}

		for _, blocked := range []bool{true, true, false} {
			Expect(provider.BlockUser(ctx, ann, blocked)).To(Succeed())
			Expect(provider.User(ctx, ann)).To(And(have("Blocked", blocked), have("Managed", true)))
		}
		Expect(server.signUp("contract-own")).To(Succeed())
		Expect(provider.BlockUser(ctx, "contract-own", true)).To(Succeed())
		Expect(provider.User(ctx, "contract-own")).To(And(have("Blocked", false), have("Managed", false)))
		Expect(provider.BlockUser(ctx, "contract-nobody", true)).To(Succeed())
	})

	It("gives exactly one role, and never touches an owner", func() {
		team, bob := group("contract-team"), person("contract-bob")
		for _, role := range []v1alpha1.Role{v1alpha1.RoleDeveloper, v1alpha1.RoleDeveloper, v1alpha1.RoleAdmin, v1alpha1.RoleViewer} {
			Expect(provider.SetMember(ctx, team, bob, role)).To(Succeed())
			Expect(roles(provider.Members(ctx, team))).To(Equal(held{server.self: gitapi.RoleOwner, bob: role}))
		}
		Expect(provider.SetMember(ctx, team, bob, gitapi.RoleOwner)).To(beRefused())
		Expect(provider.SetMember(ctx, team, "contract-nobody", v1alpha1.RoleViewer)).To(beRefused())
		Expect(provider.SetMember(ctx, team, server.self, v1alpha1.RoleViewer)).To(Succeed())
		for _, user := range []string{bob, bob, server.self, "contract-nobody"} {
			Expect(provider.RemoveMember(ctx, team, user)).To(Succeed())
		}
		Expect(provider.RemoveMember(ctx, "contract-nowhere", bob)).To(Succeed())
		Expect(roles(provider.Members(ctx, team))).To(Equal(held{server.self: gitapi.RoleOwner}))
	})

	It("takes a repository through its life, with its grants", func() {
		shop, cat, dan := group("contract-shop"), person("contract-cat"), person("contract-dan")
		Expect(provider.Repository(ctx, shop, "cart")).To(BeNil())
		cart, err := provider.CreateRepository(ctx, gitapi.Repository{Group: shop, Name: "cart", Description: "Cart"}, "")
		Expect(err).NotTo(HaveOccurred())
		url := server.config.URL + "/contract-shop/cart"
		Expect(*cart).To(Equal(gitapi.Repository{ID: cart.ID, Group: shop, Name: "cart", Description: "Cart", Private: true, URL: url, CloneURL: url + ".git"}))
		Expect(provider.CreateRepository(ctx, *cart, "")).Error().To(beRefused())
		Expect(provider.CreateRepository(ctx, gitapi.Repository{Group: shop, Name: "a.git"}, "")).Error().To(beRefused())
		cart.Description = ""
		Expect(provider.UpdateRepository(ctx, *cart)).To(Succeed())
		Expect(provider.Repositories(ctx, shop)).To(ConsistOf(*cart))

		By("revoking a grant by itself, with the membership, and from someone who is no member")
		Expect(provider.SetMember(ctx, shop, cat, v1alpha1.RoleViewer)).To(Succeed())
		for _, revoke := range []struct {
			user string
			do   func(user string) error
		}{
			{cat, func(user string) error { return provider.RemoveMaintainer(ctx, shop, "cart", user) }},
			{cat, func(user string) error { return provider.RemoveMember(ctx, shop, user) }},
			{dan, func(user string) error { return provider.RemoveMember(ctx, shop, user) }},
		} {
			for range 2 {
				Expect(provider.AddMaintainer(ctx, shop, "cart", revoke.user)).To(Succeed())
			}
			Expect(roles(provider.Grants(ctx, shop, "cart"))).To(Equal(held{revoke.user: v1alpha1.RoleAdmin}))
			for range 2 {
				Expect(revoke.do(revoke.user)).To(Succeed())
			}
			Expect(provider.Grants(ctx, shop, "cart")).To(BeEmpty())
		}
		Expect(provider.AddMaintainer(ctx, shop, "cart", "contract-nobody")).To(beRefused())
		Expect(provider.RemoveMaintainer(ctx, shop, "cart", "contract-nobody")).To(Succeed())
		Expect(provider.RemoveMaintainer(ctx, shop, "nothing", cat)).To(Succeed())
		Expect(provider.AddMaintainer(ctx, shop, "cart", server.self)).To(Succeed())

		for _, archived := range []bool{true, true, false} {
			Expect(provider.ArchiveRepository(ctx, shop, "cart", archived)).To(Succeed())
			Expect(provider.Repository(ctx, shop, "cart")).To(have("Archived", archived))
		}

		By("not following it when it is renamed")
		Expect(server.renameRepository(shop, "cart", "basket")).To(Succeed())
		Expect(provider.Repository(ctx, shop, "cart")).To(BeNil())
		Expect(provider.ArchiveRepository(ctx, shop, "cart", true)).To(Succeed())
		Expect(provider.DeleteRepository(ctx, shop, "cart")).To(Succeed())
		Expect(provider.Repository(ctx, shop, "basket")).To(And(have("Archived", false), have("Deleting", false)))

		for range 2 {
			Expect(provider.DeleteRepository(ctx, shop, "basket")).To(Succeed())
		}
		Expect(provider.Repository(ctx, shop, "basket")).To(BeNil())
	})

	It("copies a template, and deletes a group with what it holds", func() {
		template, err := provider.CreateRepository(ctx, gitapi.Repository{Group: group(server.templates), Name: "contract"}, "")
		Expect(err).NotTo(HaveOccurred())
		Expect(server.offerAsTemplate(server.templates, "contract")).To(Succeed())

		wanted := gitapi.Repository{Group: group("contract-doomed"), Name: "app", Description: "App"}
		for _, missing := range []string{server.templates + "/nothing", "nothing"} {
			Expect(provider.CreateRepository(ctx, wanted, missing)).Error().To(beRefused(), missing)
		}
		made, err := provider.CreateRepository(ctx, wanted, server.templates+"/contract")
		Expect(err).NotTo(HaveOccurred())
		Expect(made).To(And(have("Private", true), have("Description", "App")))
		Expect(server.copied(made, template)).To(BeTrue())

		for range 2 {
			Expect(provider.DeleteGroup(ctx, wanted.Group)).To(Succeed())
		}
		Expect(provider.Group(ctx, wanted.Group)).To(BeNil())
		Expect(provider.Repositories(ctx, wanted.Group)).To(BeEmpty())
	})
},
	Entry("with real Gitea", v1alpha1.GitProviderGitea, realGitea),
	Entry("with the GitLab stand-in", v1alpha1.GitProviderGitLab, standInGitLab),
)
