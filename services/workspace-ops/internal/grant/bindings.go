package grant

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/workspace-ops/internal/access"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/apply"
)

// planBindings plans for every namespace on record, also while it is not known what the
// environments are: losing a class must not keep a former member in.
func (r *Round) planBindings(ctx context.Context, live bool) error {
	var sites []access.Site
	for _, recorded := range r.workspace.Status.Environments {
		site := access.Site{Namespace: recorded.Namespace}
		if i := plan.IndexOf(r.pass.Environments, recorded.Name); i >= 0 && slices.Contains(r.pass.Namespaces, site.Namespace) {
			site.Template = &r.pass.Environments[i]
		} else if namespace, err := part.Find[corev1.Namespace](ctx, r.reader(live), site.Namespace); err != nil {
			return err
		} else if !plan.Owns(r.workspace, namespace) {
			continue
		}
		var err error
		if site.Bindings, err = r.observe(ctx, live, site.Namespace); err != nil {
			return err
		}
		sites = append(sites, site)
	}
	r.bindings = access.Bindings(r.workspace, sites, kubesphere.VersionOf(r.workspace), r.now)
	return nil
}

// Withdraw revokes all access to a namespace that the workspace is letting go.
func (g *Granter) Withdraw(ctx context.Context, pass *part.Pass, namespace *corev1.Namespace) error {
	// It is forgotten after this, so the cache cannot be trusted with it.
	bindings, err := g.observe(ctx, true, namespace.Name)
	if err != nil {
		return err
	}
	return g.unbind(ctx, pass, access.Release(pass.Workspace, namespace.Name, plan.Owns(pass.Workspace, namespace), bindings))
}

func (g *Granter) reader(live bool) client.Reader {
	if live {
		return g.Manager.GetAPIReader()
	}
	return g.Manager.GetClient()
}

func (g *Granter) observe(ctx context.Context, live bool, namespace string) ([]*rbacv1.RoleBinding, error) {
	var plain rbacv1.RoleBindingList
	if err := g.reader(live).List(ctx, &plain, client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("listing the RoleBindings of %s: %w", namespace, err)
	}
	var bindings []*rbacv1.RoleBinding
	for i := range plain.Items {
		bindings = append(bindings, &plain.Items[i])
	}
	theirs, err := g.KubeSphere.Bindings(ctx, live, namespace)
	for _, binding := range theirs {
		bindings = append(bindings, access.Observed(binding))
	}
	return bindings, err
}

// judged is for objects whose ownership the plan has decided.
func judged(client.Object) bool { return true }

func (g *Granter) unbind(ctx context.Context, pass *part.Pass, next access.BindingPlan) error {
	if len(next.Delete) == 0 {
		return nil
	}
	if err := pass.Confirm(ctx); err != nil {
		return err
	}
	return g.write(ctx, next.Delete, func(set *apply.Set, binding client.Object) { set.Existing = append(set.Existing, binding) })
}

func (g *Granter) bind(ctx context.Context, next access.BindingPlan) error {
	return g.write(ctx, next.Apply, func(set *apply.Set, binding client.Object) {
		set.Objects = append(set.Objects, apply.Object{Object: binding})
	})
}

// write hands each binding to the applier whose cache has its kind.
func (g *Granter) write(ctx context.Context, bindings []*rbacv1.RoleBinding, add func(*apply.Set, client.Object)) error {
	plain, theirs := apply.Set{Owns: judged}, apply.Set{Owns: judged}
	for _, binding := range bindings {
		if stored, ok := access.Stored(binding).(*kubesphere.RoleBinding); ok {
			add(&theirs, stored)
		} else {
			add(&plain, binding)
		}
	}
	_, plainErr := g.Manager.Applier.Apply(ctx, plain)
	_, theirErr := g.KubeSphere.Applier.Apply(ctx, theirs)
	return errors.Join(plainErr, theirErr)
}
