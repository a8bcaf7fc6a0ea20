package plan_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/services/workspace-ops/internal/plan"
)

var gitea = &v1alpha1.GitServer{Provider: v1alpha1.GitProviderGitea}

func TestGroup(t *testing.T) {
	found := func(description string) *git.Group {
		return &git.Group{Path: "shop", Description: description, Private: true}
	}
	adopt := adopting(v1alpha1.AdoptGit)
	heir := func(w *v1alpha1.Workspace) {
		metav1.SetMetaDataAnnotation(&w.ObjectMeta, kubesphere.InheritedGroupAnnotation, "7")
	}
	for name, tc := range map[string]struct {
		workspace *v1alpha1.Workspace
		found     *git.Group
		want      plan.GroupAction
		reason    string
	}{
		"takes a free path":                   {shop(), nil, plan.CreateGroup, ""},
		"leaves a right one alone":            {shop(), found("[quintet:shop:id-1]"), plan.KeepGroup, ""},
		"puts its description right":          {shop(), found("Edited [quintet:shop:id-1]"), plan.UpdateGroup, ""},
		"makes it private again":              {shop(), &git.Group{Path: "shop", Description: "[quintet:shop:id-1]"}, plan.UpdateGroup, ""},
		"leaves an unmarked one":              {shop(), found("Ours"), plan.KeepGroup, "NotOwned"},
		"leaves a namesake's":                 {shop(), found("[quintet:shop:gone]"), plan.KeepGroup, "NotOwned"},
		"is not fooled by its quoted mark":    {shop(), found("[quintet:shop:id-1] [quintet:other:alive]"), plan.KeepGroup, "NotOwned"},
		"adopts an unmarked one when told to": {shop(adopt), found("Ours"), plan.UpdateGroup, ""},
		"adopts one whose workspace is gone":  {shop(adopt), found("[quintet:shop:gone]"), plan.UpdateGroup, ""},
		"never adopts one that is to go":      {shop(adopt), &git.Group{Path: "shop", Deleting: true}, plan.KeepGroup, "PendingDeletion"},
		"inherits the one that iceberg made":  {shop(heir), &git.Group{ID: 7, Path: "shop"}, plan.UpdateGroup, ""},
		"inherits no other at its path":       {shop(heir), &git.Group{ID: 8, Path: "shop"}, plan.KeepGroup, "NotOwned"},
		"inherits none at another path":       {shop(heir), &git.Group{ID: 7, Path: "teams/shop"}, plan.KeepGroup, "NotOwned"},
		"inherits no namesake's":              {shop(heir), &git.Group{ID: 7, Path: "shop", Description: "[quintet:shop:gone]"}, plan.KeepGroup, "NotOwned"},
		"never adopts a living workspace's":   {shop(adopt), found("[quintet:other:alive]"), plan.KeepGroup, "NotOwned"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			wanted, _, err := plan.WantedGroup(tc.workspace, gitea)
			g.Expect(err).NotTo(HaveOccurred())
			action, err := plan.Group(tc.workspace, wanted, tc.found, sets.New("id-1", "alive"))
			g.Expect(action).To(Equal(tc.want))
			g.Expect(reason(err)).To(Equal(tc.reason))
		})
	}
}

func TestALongDescriptionLeavesRoomForTheMark(t *testing.T) {
	g := NewWithT(t)
	workspace := shop(func(w *v1alpha1.Workspace) { w.Spec.Description = strings.Repeat("店", 300) })
	group, shortened, err := plan.WantedGroup(workspace, gitea)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(shortened).To(BeTrue())
	g.Expect([]rune(group.Description)).To(HaveLen(255))
	g.Expect(plan.OwnsGroup(workspace, &group)).To(BeTrue())
}

func TestANameThatTheProviderCannotTakeIsNeverAltered(t *testing.T) {
	for _, name := range []string{"api", "a--b", strings.Repeat("a", 41)} {
		_, _, err := plan.WantedGroup(shop(named(name)), gitea)
		NewWithT(t).Expect(reason(err)).To(Equal("NameRefused"), name)
	}
}

func TestGroupPathsOnGitLab(t *testing.T) {
	for name, tc := range map[string]struct{ parent, name, path, reason string }{
		"is top-level without a parent":        {"", "shop", "shop", ""},
		"goes below the parent":                {"Company/Teams", "shop", "company/teams/shop", ""},
		"may not be a route at the top":        {"", "admin", "", "NameRefused"},
		"may be that below a parent":           {"teams", "admin", "teams/admin", ""},
		"may not be a group's own route":       {"teams", "edit", "", "NameRefused"},
		"may not pass for an ID":               {"", "2024", "", "NameRefused"},
		"may be digits below a parent":         {"teams", "2024", "teams/2024", ""},
		"refuses a parent that climbs":         {"teams/..", "shop", "", "InvalidSpec"},
		"refuses a parent with an empty piece": {"/teams", "shop", "", "InvalidSpec"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			group, _, err := plan.WantedGroup(shop(named(tc.name)), &v1alpha1.GitServer{Provider: v1alpha1.GitProviderGitLab, ParentGroup: tc.parent})
			g.Expect(group.Path).To(Equal(tc.path))
			g.Expect(reason(err)).To(Equal(tc.reason))
		})
	}
}
