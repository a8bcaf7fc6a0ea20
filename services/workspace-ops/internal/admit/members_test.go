package admit

import (
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/api/workspace/v1alpha1"
)

func TestMemberWarnings(t *testing.T) {
	type members = []v1alpha1.Member
	class := &v1alpha1.WorkspaceClass{Spec: v1alpha1.WorkspaceClassSpec{Git: &v1alpha1.GitServer{Provider: v1alpha1.GitProviderGitea}}}
	ann := func(role v1alpha1.Role) v1alpha1.Member {
		return v1alpha1.Member{User: "ann", Email: "ann@example.com", Role: role}
	}
	bob := v1alpha1.Member{User: "bob", Role: v1alpha1.RoleViewer}
	for name, tc := range map[string]struct {
		before, after members
		want          string
	}{
		"a raised role costs nothing":    {members{ann("viewer")}, members{ann("admin")}, ""},
		"nor does a lower second entry":  {members{ann("admin")}, members{ann("admin"), ann("viewer")}, ""},
		"names who is lowered":           {members{ann("admin")}, members{ann("viewer")}, "lowers the role of ann"},
		"names who is removed":           {members{ann("admin"), {Group: "devs", Role: "viewer"}}, nil, "revokes the access of ann, group devs"},
		"names who has no email":         {nil, members{bob}, "no Git account is linked to bob"},
		"but only when they are added":   {members{bob}, members{bob, ann("admin")}, ""},
		"names who cannot have Git":      {nil, members{{User: "ann@example.com", Role: "admin"}}, "cannot have an account named ann@example.com"},
		"names a group that is everyone": {nil, members{{Group: "system:authenticated", Role: "admin"}}, "other tenants"},
	} {
		t.Run(name, func(t *testing.T) {
			with := func(list members) *v1alpha1.Workspace {
				return &v1alpha1.Workspace{Spec: v1alpha1.WorkspaceSpec{Members: list}}
			}
			warnings := memberWarnings(with(tc.before), with(tc.after), class)
			if tc.want == "" {
				NewWithT(t).Expect(warnings).To(BeEmpty())
			} else {
				NewWithT(t).Expect(warnings).To(ConsistOf(And(HavePrefix("spec.members: "), ContainSubstring(tc.want))))
			}
		})
	}
}
