package gitlab_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/git/gitlab"
	standin "quintet.dev/services/workspace-ops/test/gitlab"
)

// The contract suite has what GitLab shares with Gitea. These are its own ways.

var byToken = git.Config{Token: standin.Token}

func connect(t *testing.T, handler http.Handler, config git.Config) git.Provider {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	config.URL = server.URL
	provider, err := gitlab.New(config)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return provider
}

// start returns a server that has these groups.
func start(t *testing.T, options standin.Options, groups ...string) (*WithT, *standin.Server, git.Provider) {
	t.Helper()
	g, server := NewWithT(t), standin.New(options)
	t.Cleanup(func() { g.Expect(server.Violations()).To(BeEmpty()) })
	provider := connect(t, server, byToken)
	for _, path := range groups {
		g.Expect(provider.CreateGroup(t.Context(), git.Group{Path: path, Private: true})).To(Succeed())
	}
	return g, server, provider
}

func create(t *testing.T, provider git.Provider, group, name string) *git.Repository {
	t.Helper()
	made, err := provider.CreateRepository(t.Context(), git.Repository{Group: group, Name: name, CIConfigPath: "ci/java.yml"}, "")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return made
}

func TestNewGroupsAndProjectsHaveIcebergsSettings(t *testing.T) {
	g, server, provider := start(t, standin.Options{}, "shop")
	cart := create(t, provider, "shop", "cart")
	for path, settings := range map[string]map[string]string{
		"shop": {"visibility": "private", "project_creation_level": "developer", "subgroup_creation_level": "maintainer", "auto_devops_enabled": "false"},
		"shop/cart": {
			"visibility": "private", "initialize_with_readme": "true", "ci_config_path": "ci/java.yml", "only_allow_merge_if_pipeline_succeeds": "true",
			"shared_runners_enabled": "true", "request_access_enabled": "true", "issues_access_level": "enabled", "merge_requests_access_level": "enabled",
		},
	} {
		for name, value := range settings {
			g.Expect(server.Settings(path)).To(HaveKeyWithValue(name, value), path)
		}
	}
	cart.CIConfigPath = ""
	g.Expect(provider.UpdateRepository(t.Context(), *cart)).To(Succeed())
	g.Expect(provider.Repository(t.Context(), "shop", "cart")).To(Equal(cart))
}

func TestReport8AScheduledDeletionIsDone(t *testing.T) {
	g, server, provider := start(t, standin.Options{KeepsDeletedPaths: true}, "shop")
	create(t, provider, "shop", "cart")
	before := len(server.Writes())
	for range 2 {
		g.Expect(provider.DeleteRepository(t.Context(), "shop", "cart")).To(Succeed())
		g.Expect(provider.DeleteGroup(t.Context(), "shop")).To(Succeed())
	}
	g.Expect(server.Writes()).To(HaveLen(before + 2))
	g.Expect(provider.Repository(t.Context(), "shop", "cart")).To(HaveField("Deleting", true))
	g.Expect(provider.Group(t.Context(), "shop")).To(HaveField("Deleting", true))
	g.Expect(provider.CreateGroup(t.Context(), git.Group{Path: "shop/eu"})).To(MatchError(ContainSubstring("scheduled for deletion")))
}

func TestOnlyProjectsDirectlyInAGroupAreItsOwn(t *testing.T) {
	g, server, provider := start(t, standin.Options{}, "shop", "shop/eu", "bank")
	create(t, provider, "shop/eu", "cart")
	create(t, provider, "bank", "vault")
	g.Expect(server.Do("POST /projects/bank%2Fvault/share", `{"group_id":"shop","group_access":30}`)).To(Succeed())
	g.Expect(provider.Repositories(t.Context(), "shop")).To(BeEmpty())
	g.Expect(provider.Repository(t.Context(), "shop", "eu/cart")).To(BeNil())
}

func TestTemplates(t *testing.T) {
	for name, tc := range map[string]struct {
		options           standin.Options
		template, setting string
	}{
		"the instance's, by name":         {template: "java", setting: "template_name"},
		"the instance's, by path":         {template: "templates/java", setting: "template_project_id"},
		"a parent group's, by path":       {template: "teams/starters/go", setting: "group_with_project_templates_id"},
		"none from the Community Edition": {options: standin.Options{Community: true}, template: "templates/java"},
	} {
		t.Run(name, func(t *testing.T) {
			g, server, provider := start(t, tc.options, "templates", "teams", "teams/starters", "teams/shop")
			create(t, provider, "templates", "java")
			create(t, provider, "teams/starters", "go")
			_, err := provider.CreateRepository(t.Context(), git.Repository{Group: "teams/shop", Name: "cart"}, tc.template)
			if tc.setting == "" {
				g.Expect(err).To(MatchError(ContainSubstring("paid tier")))
				g.Expect(server.Settings("teams/shop/cart")).To(BeNil())
				return
			}
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(server.Settings("teams/shop/cart")).To(HaveKey(tc.setting))
		})
	}
}

func TestARoleBelowAnInheritedOneIsRefusedInGitLabsWords(t *testing.T) {
	g, _, provider := start(t, standin.Options{}, "teams", "teams/shop")
	g.Expect(provider.CreateUser(t.Context(), git.User{Name: "ann", Email: "ann@example.com"})).To(Succeed())
	g.Expect(provider.SetMember(t.Context(), "teams", "ann", v1alpha1.RoleAdmin)).To(Succeed())
	err := provider.SetMember(t.Context(), "teams/shop", "ann", v1alpha1.RoleViewer)
	g.Expect(err).To(And(MatchError(git.IsRefused, "a refusal"), MatchError(ContainSubstring("inherited"))))
}

func TestMembersAndProjectsArePagedByLinksAlone(t *testing.T) {
	g, _, provider := start(t, standin.Options{OnlyLinks: true}, "teams", "teams/shop")
	for i := range 101 {
		name := fmt.Sprint("n", i)
		create(t, provider, "teams/shop", name)
		g.Expect(provider.CreateUser(t.Context(), git.User{Name: name, Email: name + "@example.com"})).To(Succeed())
		g.Expect(provider.SetMember(t.Context(), "teams/shop", name, v1alpha1.RoleViewer)).To(Succeed())
	}
	g.Expect(provider.Repositories(t.Context(), "teams/shop")).To(HaveLen(101))
	g.Expect(provider.Members(t.Context(), "teams/shop")).To(HaveLen(102))
}

func TestSigningInByPassword(t *testing.T) {
	g, server := NewWithT(t), standin.New(standin.Options{})
	byPassword := git.Config{Username: standin.Admin, Password: standin.Password}
	var broken atomic.Bool
	broken.Store(true)
	provider := connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if broken.Swap(false) {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		server.ServeHTTP(w, r)
	}), byPassword)

	g.Expect(provider.Account(t.Context())).Error().To(MatchError(HavePrefix("HTTP 500")))
	g.Expect(provider.Account(t.Context())).To(Equal(standin.Admin))
	server.EndSessions()
	g.Expect(provider.Account(t.Context())).Error().To(MatchError(HavePrefix("HTTP 401")))
	g.Expect(provider.Account(t.Context())).To(Equal(standin.Admin))

	tokensOnly := connect(t, standin.New(standin.Options{NoPasswordGrant: true}), byPassword)
	g.Expect(tokensOnly.Account(t.Context())).Error().To(MatchError(And(ContainSubstring("use the key token"), Not(ContainSubstring(standin.Password)))))
}

func TestARateLimitPausesEveryCallToTheServer(t *testing.T) {
	g := NewWithT(t)
	var calls atomic.Int32
	provider := connect(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set("Retry-After", "600")
		http.Error(w, "Retry later", http.StatusTooManyRequests)
	}), byToken)
	limited := &git.Error{Status: http.StatusTooManyRequests, RetryAfter: 10 * time.Minute}
	g.Expect(provider.Group(t.Context(), "shop")).Error().To(MatchError(limited))
	g.Expect(provider.User(t.Context(), "ann")).Error().To(MatchError(limited))
	g.Expect(calls.Load()).To(BeEquivalentTo(1))
}

func TestTheStandInRecordsCarelessRequests(t *testing.T) {
	g, server := NewWithT(t), standin.New(standin.Options{})
	g.Expect(server.Do("POST /groups", `{"name":"shop","path":"shop","visibility":"private"}`)).To(Succeed())
	for i, call := range [][2]string{
		{"GET /groups?search=shop", ""},
		{"GET /projects/shop/cart", ""},
		{"POST /projects", `{"name":"cart","path":"cart","visibility":"private"}`},
		{"DELETE /groups/shop?permanently_remove=true", ""},
		{"DELETE /groups/shop/members/1", ""},
	} {
		g.Expect(server.Do(call[0], call[1])).NotTo(Succeed(), call[0])
		g.Expect(server.Violations()).To(HaveLen(i+1), call[0])
	}
}
