package plan_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/plan"
)

var gitea = &v1alpha1.GitServer{Provider: v1alpha1.GitProviderGitea}

func TestGroup(t *testing.T) {
	found := func(description string) *git.Group {
		return &git.Group{Path: "shop", Description: description, Private: true}
	}
	adopt := adopting(v1alpha1.AdoptGit)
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
