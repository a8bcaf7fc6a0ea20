package git

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"quintet.dev/api/workspace/v1alpha1"
)

// Limits are what a provider accepts, as far as is known without asking it.
type Limits struct {
	// Description and RepositoryDescription are the most characters in a group's
	// description and in a repository's.
	Description, RepositoryDescription int

	// Users and top-level groups share their names.
	owner, subgroup, repository nameRule
	numbersAreIDs               bool
}

type nameRule struct {
	longest  int
	shape    *regexp.Regexp
	suffixes []string
	reserved []string
}

var (
	plainName = regexp.MustCompile(`^[a-z0-9]+([-_.][a-z0-9]+)*$`)
	looseName = regexp.MustCompile(`^[-_.a-z0-9]+$`)

	gitLabSuffixes = []string{".git", ".atom"}
	// GitLab's routes under a project or a group.
	gitLabRoutes = strings.Fields("badges blame blob builds commits create create_dir edit files find_file new preview raw refs tree update wikis")

	limits = map[v1alpha1.GitProvider]Limits{
		v1alpha1.GitProviderGitea: {
			Description: 255, RepositoryDescription: 2048,
			owner: nameRule{40, plainName, []string{".keys", ".gpg", ".rss", ".atom", ".png"}, strings.Fields(
				"api assets attachments avatar avatars captcha explore ghost gitea-actions issues login metrics milestones " +
					"notifications org pulls repo repo-avatars user v2 favicon.ico manifest.json robots.txt sitemap.xml ssh_info swagger.v1.json")},
			repository: nameRule{100, looseName, []string{".git", ".wiki", ".rss", ".atom"}, []string{".", "..", "-"}},
		},
		v1alpha1.GitProviderGitLab: {
			Description: 500, RepositoryDescription: 2000, numbersAreIDs: true,
			owner: nameRule{255, plainName, gitLabSuffixes, strings.Fields(
				"admin api assets dashboard explore files groups health_check help import jwt login oauth profile projects " +
					"public s search sitemap snippets unsubscribes uploads users v2 " +
					"404.html 422.html 500.html 502.html 503.html deploy.html favicon.ico favicon.png robots.txt sitemap.xml sitemap.xml.gz")},
			subgroup:   nameRule{255, plainName, gitLabSuffixes, gitLabRoutes},
			repository: nameRule{255, plainName, gitLabSuffixes, gitLabRoutes},
		},
	}
)

// LimitsOf returns a provider's limits. It reports false for an unknown provider.
func LimitsOf(provider v1alpha1.GitProvider) (Limits, bool) {
	found, ok := limits[provider]
	return found, ok
}

// Objection returns why a name cannot be a top-level group's, or "" if it can.
func (l Limits) Objection(name string) string {
	if l.numbersAreIDs && name != "" && strings.Trim(name, "0123456789") == "" {
		return "it is all digits, which the API takes for an ID"
	}
	return l.owner.objection(name)
}

// SubgroupObjection returns why a name cannot be that of a group in another, or "".
func (l Limits) SubgroupObjection(name string) string {
	if l.subgroup.shape == nil {
		return "its groups do not nest"
	}
	return l.subgroup.objection(name)
}

// UserObjection returns why a name cannot be an account's, or "".
func (l Limits) UserObjection(name string) string { return l.owner.objection(name) }

// RepositoryObjection returns why a name cannot be a repository's, or "".
func (l Limits) RepositoryObjection(name string) string { return l.repository.objection(name) }

func (r nameRule) objection(name string) string {
	name = strings.ToLower(name)
	suffix := slices.IndexFunc(r.suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
	switch {
	case len(name) > r.longest:
		return fmt.Sprintf("it is longer than %d characters", r.longest)
	case !looseName.MatchString(name):
		return "it is not made of letters, digits, hyphens, dots and underscores"
	case !r.shape.MatchString(name) && strings.Contains(name, "--"):
		return "it has two hyphens in a row"
	case !r.shape.MatchString(name):
		return "it has a hyphen, dot or underscore at an end or beside another"
	case suffix >= 0:
		return "it ends in " + r.suffixes[suffix]
	case slices.Contains(r.reserved, name):
		return "it is reserved"
	}
	return ""
}
