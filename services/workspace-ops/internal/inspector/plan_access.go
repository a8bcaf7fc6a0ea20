package inspector

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/access"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/inspect"
)

// seat is what a member has on a server.
type seat struct {
	Role v1alpha1.Role `json:"role"`
}

// planAccess takes the steps of a grant.Round, at a time when every grace is over.
func (t *team) planAccess(ctx context.Context) error {
	status, now := &t.workspace.Status, time.Now()
	status.Members = access.Record(t.workspace, now)
	now = now.Add(2 * access.Grace)

	var sites []access.Site
	complete := true
	for _, recorded := range status.Environments {
		site := access.Site{Namespace: recorded.Namespace}
		if i := plan.IndexOf(t.environments, recorded.Name); i >= 0 && slices.Contains(t.owned, site.Namespace) {
			site.Template = &t.environments[i]
		} else if len(t.environments) > 0 || !plan.Owns(t.workspace, t.namespaces[site.Namespace]) {
			continue
		}
		var err error
		if site.Bindings, err = t.bindingsIn(ctx, site.Namespace); err == nil {
			sites = append(sites, site)
		} else if complete = false; t.tolerate(t.ref, "who may use "+site.Namespace+", and whether the pull secret changes", err) != nil {
			return err
		}
	}
	bindings := access.Bindings(t.workspace, sites, kubesphere.VersionOf(t.workspace), now)
	for _, wider := range bindings.Wider {
		t.result.Warn(t.ref, "RoleBinding %s stays, and gives %s more than their role does; delete it to end that", wider.Where, wider.User)
	}
	before, after := t.specs()
	errs := []error{t.planBindings(ctx, bindings)}
	if after.Git != nil && status.Git != nil {
		errs = append(errs, t.planRoster(access.Git, t.newGroup, !equality.Semantic.DeepEqual(before.Git, after.Git), now))
	}
	hasProject, isNew, err := t.planProject()
	if errs = append(errs, err); hasProject {
		errs = append(errs, t.planRoster(access.Registry, isNew, false, now))
		_, rotate := access.Settle(t.workspace, bindings, now)
		errs = append(errs, t.planPullSecrets(ctx, isNew, rotate && complete))
	}
	return errors.Join(errs...)
}

// bindingsIn returns a namespace's RoleBindings, with KubeSphere 4's for a workspace that comes from it.
func (t *team) bindingsIn(ctx context.Context, namespace string) (bindings []*rbacv1.RoleBinding, err error) {
	var plain rbacv1.RoleBindingList
	var theirs kubesphere.RoleBindingList
	if err = t.reader.List(ctx, &plain, client.InNamespace(namespace)); err == nil && kubesphere.VersionOf(t.workspace) != kubesphere.None {
		err = t.reader.List(ctx, &theirs, client.InNamespace(namespace))
	}
	for i := range plain.Items {
		bindings = append(bindings, &plain.Items[i])
	}
	for i := range theirs.Items {
		bindings = append(bindings, access.Observed(&theirs.Items[i]))
	}
	return bindings, err
}

func (t *team) planBindings(ctx context.Context, next access.BindingPlan) error {
	says := func(binding *rbacv1.RoleBinding, verb string) string {
		if len(binding.Subjects) == 0 {
			return ""
		}
		who := binding.Subjects[0]
		return fmt.Sprintf("%s %s %s the role %s", strings.ToLower(who.Kind), who.Name, verb, binding.RoleRef.Name)
	}
	var errs []error
	for _, binding := range next.Delete {
		errs = append(errs, t.write(t.ref, access.Stored(binding), nil, says(binding, "loses")))
	}
	for _, binding := range next.Apply {
		errs = append(errs, t.ensure(ctx, t.ref, access.Stored(binding), says(binding, "gets")))
	}
	return errors.Join(errs...)
}

// planRoster plans the members of the group or the project, which is empty if it is new, and
// notes the outcome on the record. Retried says that a grant which has failed may now succeed.
func (t *team) planRoster(server access.Server, isNew, retried bool, now time.Time) error {
	members, found := t.workspace.Status.Members, map[string]v1alpha1.Role{}
	for i := range members {
		if isNew {
			server.Forget(&members[i])
		} else if role := *server.Granted(&members[i]); role != "" {
			found[members[i].User] = role
		}
	}
	ref := func(user string) inspect.Ref {
		if server == access.Git {
			return onGit(t.class, "Member", t.workspace.Status.Git.Path+"/"+user)
		}
		return onRegistry("Member", t.workspace.Name+"/"+user)
	}
	var errs []error
	next := access.Roster(t.workspace, server, found, "", now)
	for _, i := range next.Revoke {
		user := members[i].User
		errs = append(errs, outside(t.planner, t.ref, ref(user), &seat{found[user]}, nil, "user "+user+" loses the role "+string(found[user])))
		server.Forget(&members[i])
	}
	for _, change := range next.Grant {
		entry := &members[change.Entry]
		had, note := &seat{found[entry.User]}, "user "+entry.User+" gets the role "+string(entry.Role)
		if had.Role == "" {
			proviso, possible := t.proviso(server, entry.User, isNew || retried)
			if !possible {
				continue
			}
			had, note = nil, note+proviso
		}
		errs = append(errs, outside(t.planner, t.ref, ref(entry.User), had, &seat{entry.Role}, note))
		*server.Granted(entry) = entry.Role
	}
	return errors.Join(errs...)
}

// proviso returns what a first grant depends on, and whether one would be tried with any new hope.
func (t *team) proviso(server access.Server, user string, retried bool) (string, bool) {
	email, _ := emailOf(t.workspace, user)
	if access.Local(t.class, user) {
		return "", false
	}
	if server == access.Git {
		if _, err := access.Link(t.class.Spec.Git, user, email, nil, true); err != nil {
			t.result.Warn(t.ref, "%v", err)
			return "", false
		}
	}
	if had, listed := emailOf(t.stored, user); listed && had == email && !retried {
		t.result.Warn(t.ref, "user %s still gets no role in %s; the condition AccessReady says why", user, server)
		return "", false
	}
	if server == access.Git && t.class.Spec.Git.CreateUsers {
		return ", and an account if they have none", true
	}
	return ", once they have an account there", true
}

// emailOf looks for a member of a workspace, which may be nil.
func emailOf(workspace *v1alpha1.Workspace, user string) (email string, listed bool) {
	if workspace != nil {
		for _, member := range access.Members(workspace) {
			if member.User == user {
				return member.Email, true
			}
		}
	}
	return "", false
}
