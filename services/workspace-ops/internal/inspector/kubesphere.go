package inspector

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/access"
	"quintet.dev/services/workspace-ops/internal/admit"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/scope"
)

// sphere is all that the translation reads of KubeSphere.
type sphere struct {
	// Seen has what is the same for every template. Its Class may be nil.
	kubesphere.Seen
	templates []*kubesphere.Template
}

// listNewest returns the objects of one of KubeSphere's kinds, proposed at either version or
// stored, and the version that is served, or "".
func listNewest[P client.Object](ctx context.Context, p *planner, group, kind string) (found []P, version string, err error) {
	for _, version := range []string{kubesphere.APIVersionV4, kubesphere.APIVersionV3} {
		list, err := p.Scheme().New(schema.GroupVersionKind{Group: group, Version: version, Kind: kind + "List"})
		if err != nil {
			return nil, "", err
		}
		if err := p.Stored().List(ctx, list.(client.ObjectList)); meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, "", err
		}
		err = meta.EachListItem(list, func(object runtime.Object) error {
			found = append(found, kubesphere.Newest(object).(P))
			return nil
		})
		for _, proposal := range p.Proposals() {
			if proposed, ok := kubesphere.Newest(proposal.Object).(P); ok {
				found = append(slices.DeleteFunc(found, func(stored P) bool { return stored.GetName() == proposed.GetName() }), proposed)
			}
		}
		return found, version, err
	}
	return nil, "", nil
}

func (p *planner) enabledClass(ctx context.Context) (*v1alpha1.WorkspaceClass, error) {
	var classes v1alpha1.WorkspaceClassList
	err := p.reader.List(ctx, &classes)
	return kubesphere.Enabled(classes.Items), err
}

func (p *planner) readSphere(ctx context.Context, class *v1alpha1.WorkspaceClass) (s sphere, err error) {
	s.Class, s.Version = class, kubesphere.V4
	var version string
	if s.templates, version, err = listNewest[*kubesphere.Template](ctx, p, kubesphere.TenantGroup, "WorkspaceTemplate"); version == "" {
		return s, err
	} else if version == kubesphere.APIVersionV3 {
		s.Version = kubesphere.V3
	}
	crd := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
	if _, err := p.get(ctx, "", "workspacetemplates."+kubesphere.TenantGroup, crd); err != nil {
		return s, err
	}
	s.Installation = crd.UID

	var d kubesphere.Directory
	if d.Bindings, version, err = listNewest[*kubesphere.Binding](ctx, p, kubesphere.IAMGroup, "WorkspaceRoleBinding"); version != "" {
		d.Users, version, err = listNewest[*kubesphere.User](ctx, p, kubesphere.IAMGroup, "User")
	}
	if version != "" && d.NamesGroups() {
		d.GroupBindings, version, err = listNewest[*kubesphere.GroupBinding](ctx, p, kubesphere.IAMGroup, "GroupBinding")
	}
	if version != "" {
		s.Directory = &d
	}
	return s, err
}

// translate returns what is seen of one template, and what follows.
func (p *planner) translate(ctx context.Context, s sphere, template *kubesphere.Template) (seen kubesphere.Seen, step kubesphere.Step, err error) {
	seen = s.Seen
	seen.Template = template
	if proposal, ok := p.proposal(p.Ref(template)); ok && proposal.Stored == nil {
		seen.Template = template.DeepCopyObject().(*kubesphere.Template)
		seen.Template.UID = types.UID("TEMPLATE-UID")
	}
	if seen.Workspace, err = part.Find[v1alpha1.Workspace](ctx, p.reader, template.Name); err != nil || seen.Workspace != nil && scope.Paused(seen.Workspace) {
		return seen, step, err
	}
	pager := &kubesphere.Pager{}
	exists, err := p.get(ctx, kubesphere.PagerNamespace, kubesphere.PagerPrefix+template.Name, pager)
	if exists {
		seen.Pager = pager
	}
	return seen, kubesphere.Translate(seen), p.tolerate(p.Ref(template), "iceberg's Pager", err)
}

// translateProposals plans the Workspaces that KubeSphere's objects yield, and returns those
// that change: nil for one that goes. It adds them to woken.
func (p *planner) translateProposals(ctx context.Context, woken map[string]parts) (map[string]*v1alpha1.Workspace, error) {
	var about inspect.Ref
	var all bool
	for _, proposal := range p.Proposals() {
		switch object := kubesphere.Newest(proposal.Object).(type) {
		case *kubesphere.Template, *kubesphere.User, *kubesphere.Binding, *kubesphere.GroupBinding, *v1alpha1.WorkspaceClass:
			about, all = p.Ref(proposal.Object), true
		case *v1alpha1.Workspace:
			if kubesphere.VersionOf(object) != kubesphere.None || object.Annotations[v1alpha1.AdoptAnnotation] != "" {
				about = p.Ref(object)
			}
		}
	}
	if about.Name == "" {
		return nil, nil
	}
	class, err := p.enabledClass(ctx)
	var s sphere
	if class != nil {
		s, err = p.readSphere(ctx, class)
	}
	if class == nil || err != nil {
		return nil, p.tolerate(about, "what follows from KubeSphere's objects", err)
	}
	derived, errs := map[string]*v1alpha1.Workspace{}, []error{p.planAccounts(ctx, s)}
	for _, template := range s.templates {
		if !all && woken[template.Name] == 0 {
			continue
		}
		seen, step, err := p.translate(ctx, s, template)
		cause, name := p.Ref(template), template.Name
		if step.Warning.Reason != "" {
			p.result.Warn(cause, "%s", step.Warning.Message)
		}
		switch {
		case err != nil:
			return nil, err
		case step.Delete:
			derived[name] = nil
			err = p.write(cause, seen.Workspace, nil, strings.Join(append([]string{"revokes every member's access"}, admit.WorkspaceDeletion(seen.Workspace)...), "; "))
		case step.Want == nil || equality.Semantic.DeepEqual(step.Want, seen.Workspace):
		case seen.Workspace == nil:
			derived[name], woken[name], err = step.Want, everything, p.write(cause, nil, step.Want, "")
		default:
			derived[name], woken[name], err = step.Want, everything, p.write(cause, seen.Workspace, step.Want, "")
		}
		errs = append(errs, err)
	}
	return derived, errors.Join(errs...)
}

// planAccounts plans the Git accounts of the Users among the proposals, or of all if the class
// has only now come to have a server for them.
func (p *planner) planAccounts(ctx context.Context, s sphere) error {
	if s.Class.Spec.Git == nil || s.Directory == nil || scope.Paused(s.Class) {
		return nil
	}
	old, err := part.Find[v1alpha1.WorkspaceClass](ctx, absentIfUnknown{p.Stored()}, s.Class.Name)
	if err != nil {
		return err
	}
	all := old == nil || old.Spec.Git == nil || !cmp.Or(old.Spec.KubeSphere, &v1alpha1.KubeSphere{}).Enabled
	for _, user := range s.Directory.Users {
		person, counts := kubesphere.PersonOf(user)
		proposal, proposed := p.proposal(p.Ref(user))
		if !counts || !proposed && !all {
			continue
		}
		if !all && proposal.Stored != nil {
			stored, isUser := kubesphere.Newest(proposal.Stored).(*kubesphere.User)
			if !isUser {
				continue // another project's kind of the same name
			}
			if was, _ := kubesphere.PersonOf(stored); was.Email == person.Email && was.Disabled == person.Disabled {
				continue
			}
		}
		var recorded *v1alpha1.AccountStatus
		var found *git.User
		if i := slices.IndexFunc(s.Class.Status.Accounts, func(a v1alpha1.AccountStatus) bool { return a.User == person.Name }); i >= 0 {
			recorded = &s.Class.Status.Accounts[i]
			found = &git.User{Name: person.Name, Email: person.Email, Managed: true, Blocked: recorded.Blocked}
		}
		change := inspect.Change{Action: inspect.Update, Ref: onGit(s.Class, "Account", person.Name)}
		switch next := access.Account(s.Class.Spec.Git, person, recorded, found); {
		case next.Create:
			change.Action = inspect.Create
			p.add(p.Ref(user), change, "unless it exists")
		case next.Block:
			p.add(p.Ref(user), change, "is blocked")
		case next.Unblock:
			p.add(p.Ref(user), change, "is unblocked")
		case next.Problem != nil:
			p.result.Warn(p.Ref(user), "%v", next.Problem)
		}
	}
	return nil
}
