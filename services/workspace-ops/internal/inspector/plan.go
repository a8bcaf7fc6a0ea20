package inspector

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/scope"
)

// unknownID stands in for the UID that the API server will give a new Workspace.
const unknownID = "WORKSPACE-UID"

// parts says which of a workspace's controllers a proposal wakes.
type parts uint8

const (
	provision parts = 1 << iota
	copies
	repositories
	everything = provision | copies | repositories
)

// team is one workspace, as it is and as it would be. Any of its objects but workspace may be nil.
type team struct {
	*planner
	ref               inspect.Ref
	workspace, stored *v1alpha1.Workspace
	class, oldClass   *v1alpha1.WorkspaceClass
	environments      v1alpha1.EnvironmentTemplates
	// namespaces are as they would be, or nil. Owned names those in which the service would work.
	namespaces map[string]*corev1.Namespace
	owned      []string
	// newGroup says that the Git group has yet to be made or taken, and so holds nothing on record.
	newGroup bool
	// stages are the environments' contents, once the copies are planned.
	stages []*mirror.Stage
}

func planFor(ctx context.Context, cluster *inspect.Cluster) (inspect.Plan, error) {
	p := newPlanner(cluster)
	woken, err := p.woken(ctx)
	if err != nil {
		return inspect.Plan{}, err
	}
	derived, err := p.translateProposals(ctx, woken)
	if err != nil {
		return inspect.Plan{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(woken)) {
		ref := inspect.Ref{Kind: "Workspace", Name: name}
		workspace, translated := derived[name]
		var err error
		if !translated {
			workspace, err = part.Find[v1alpha1.Workspace](ctx, p.reader, name)
		}
		if workspace != nil {
			err = p.planWorkspace(ctx, workspace, nil, woken[name])
		} else if err == nil {
			p.unserved(name)
		}
		if err = p.tolerate(ref, "what its service would do", err); err != nil {
			return inspect.Plan{}, fmt.Errorf("%s: %w", ref, err)
		}
	}
	return p.result, nil
}

// woken returns the names of the workspaces that the proposals may concern.
func (p *planner) woken(ctx context.Context) (map[string]parts, error) {
	woken := map[string]parts{}
	for _, proposal := range p.Proposals() {
		ref := p.Ref(proposal.Object)
		kind, err := p.GroupVersionKindFor(proposal.Object)
		if err != nil {
			return nil, err
		}
		claimant := plan.Claimant(ref.Namespace)
		switch kind.GroupKind().String() {
		case "Workspace." + v1alpha1.GroupVersion.Group:
			woken[ref.Name] = everything
		case "WorkspaceClass." + v1alpha1.GroupVersion.Group:
			var all v1alpha1.WorkspaceList
			if err := p.tolerate(ref, "its Workspaces", p.reader.List(ctx, &all)); err != nil {
				return nil, err
			}
			for _, workspace := range all.Items {
				if workspace.Spec.ClassName == ref.Name {
					woken[workspace.Name] = everything
				}
			}
		case "Namespace":
			woken[plan.Claimant(ref.Name)] = everything
		case "Repository." + v1alpha1.GroupVersion.Group:
			woken[claimant] |= repositories
		case "Application.app.k8s.io":
			woken[claimant] |= copies | repositories
		case "RoleBinding.rbac.authorization.k8s.io", "RoleBinding.iam.kubesphere.io", "ServiceAccount":
			woken[claimant] |= p.inEnvironment(ctx, ref.Namespace, provision)
		case "Environment." + v1alpha1.GroupVersion.Group:
			woken[claimant] |= provision | copies
		case "Deployment.apps", "Service", "Ingress.networking.k8s.io", "Secret", "ConfigMap", "PersistentVolumeClaim",
			"HorizontalPodAutoscaler.autoscaling", "ControllerRevision.apps":
			woken[claimant] |= p.inEnvironment(ctx, ref.Namespace, copies)
		}
	}
	maps.DeleteFunc(woken, func(name string, which parts) bool { return name == "" || which == 0 })
	return woken, nil
}

// inEnvironment returns no parts for a namespace that is known to hold no Environment. Its
// users may have no right to read Workspaces, and need no warning of that.
func (p *planner) inEnvironment(ctx context.Context, namespace string, which parts) parts {
	var environments v1alpha1.EnvironmentList
	if err := p.reader.List(ctx, &environments, client.InNamespace(namespace)); err == nil && len(environments.Items) == 0 {
		return 0
	}
	return which
}

// unserved warns of our own kinds among the proposals that only a missing Workspace could serve.
func (p *planner) unserved(workspace string) {
	for _, proposal := range p.Proposals() {
		switch object := proposal.Object; object.(type) {
		case *v1alpha1.Repository, *v1alpha1.Environment:
			if plan.Claimant(object.GetNamespace()) == workspace {
				p.result.Warn(p.Ref(object), "it has no effect, as there is no Workspace %s", workspace)
			}
		}
	}
}

// planWorkspace plans some parts of a workspace. Its class is read unless one is given.
func (p *planner) planWorkspace(ctx context.Context, workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass, woken parts) (err error) {
	t := &team{planner: p, ref: p.Ref(workspace), workspace: workspace.DeepCopy(), class: class}
	switch {
	case scope.Paused(workspace):
		p.result.Warn(t.ref, "it is paused, so nothing follows until its annotation %s is removed", scope.PausedAnnotation)
		return nil
	case workspace.DeletionTimestamp != nil:
		p.result.Warn(t.ref, "it is being deleted, so nothing follows")
		return nil
	}
	if err := t.observe(ctx); err != nil {
		return err
	}
	if t.environments, err = plan.Environments(t.workspace, t.class); err != nil {
		// Members who leave are still revoked, as the controller does.
		woken &= provision
		if err := p.report(t.ref, err); err != nil {
			return err
		}
	}
	if err := t.planNamespaces(ctx, woken&provision != 0); err != nil {
		return err
	}
	for _, step := range []struct {
		part parts
		what string
		plan func(context.Context) error
	}{
		{provision, "its Git group", t.planGroup},
		{provision, "its members and its registry project", t.planAccess},
		{copies, "its copies", t.planCopies},
		{repositories, "its repositories", t.planRepositories},
	} {
		if woken&step.part == 0 {
			continue
		}
		if err := p.tolerate(t.ref, step.what, step.plan(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (t *team) observe(ctx context.Context) (err error) {
	stored, name := absentIfUnknown{t.Stored()}, t.workspace.Spec.ClassName
	if t.stored, err = part.Find[v1alpha1.Workspace](ctx, stored, t.workspace.Name); err != nil {
		return err
	}
	if t.stored == nil {
		// A dry run's UID is another each time.
		t.workspace.UID, t.workspace.Status = unknownID, v1alpha1.WorkspaceStatus{}
	}
	if t.oldClass, err = part.Find[v1alpha1.WorkspaceClass](ctx, stored, name); err != nil || t.class != nil {
		return err
	}
	t.class, err = part.Find[v1alpha1.WorkspaceClass](ctx, t.reader, name)
	return err
}

// specs returns what the class says now and would say. A class that is missing says nothing.
func (t *team) specs() (before, after v1alpha1.WorkspaceClassSpec) {
	none := &v1alpha1.WorkspaceClass{}
	return cmp.Or(t.oldClass, none).Spec, cmp.Or(t.class, none).Spec
}

// tolerate turns a read that the user may not make into a warning.
func (p *planner) tolerate(about inspect.Ref, what string, err error) error {
	if apierrors.IsForbidden(err) {
		p.result.Warn(about, "not checked: %s: %v", what, err)
		return nil
	}
	return err
}
