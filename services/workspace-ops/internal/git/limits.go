package git

import (
	"fmt"
	"slices"
	"strings"

	"quintet.dev/api/workspace/v1alpha1"
)

// Limits are what a provider accepts of a group, as far as is known without asking it.
type Limits struct {
	// Description is the most characters in a description.
	Description int

	path     int
	reserved []string
}

// LimitsOf returns a provider's limits. It reports false for one that is not built.
func LimitsOf(provider v1alpha1.GitProvider) (Limits, bool) {
	if provider != v1alpha1.GitProviderGitea {
		return Limits{}, false
	}
	return Limits{Description: 255, path: 40, reserved: []string{
		"api", "assets", "attachments", "avatar", "avatars", "captcha", "explore", "ghost", "gitea-actions", "issues",
		"login", "metrics", "milestones", "notifications", "org", "pulls", "repo", "repo-avatars", "user", "v2",
	}}, true
}

// Objection returns why a DNS label cannot be a group's path, or "" if it can.
func (l Limits) Objection(path string) string {
	switch {
	case len(path) > l.path:
		return fmt.Sprintf("it is longer than %d characters", l.path)
	case strings.Contains(path, "--"):
		return "it has two hyphens in a row"
	case slices.Contains(l.reserved, path):
		return "it is reserved"
	}
	return ""
}
