// Package registry is the part of a Workspace's pass that gives it a Harbor project, a
// robot that pulls from it, and that robot's password in each namespace.
package registry

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=serviceaccounts,resourceNames=default,verbs=get;patch

// Registry serves all workspaces, and is safe for concurrent use.
type Registry struct {
	manager *manager.Manager
	// home is the service's namespace.
	home string
	poll time.Duration

	mu      sync.Mutex
	byClass map[string]*server
}

// New returns a Registry that reads each project again at every poll.
func New(m *manager.Manager, poll time.Duration) *Registry {
	return &Registry{manager: m, home: m.Options.ServiceNamespace, poll: poll, byClass: map[string]*server{}}
}

// Watch wakes a Workspace when one of the objects that Provide writes has changed.
func (r *Registry) Watch(b *builder.Builder) {
	request := func(workspace string, concerned bool) []reconcile.Request {
		if !concerned || workspace == "" {
			return nil
		}
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: workspace}}}
	}
	b.Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, secret client.Object) []reconcile.Request {
		if secret.GetNamespace() == r.home {
			return request(strings.CutPrefix(secret.GetName(), plan.LoginPrefix))
		}
		return request(plan.Claimant(secret.GetNamespace()), secret.GetName() == plan.PullSecretName)
	}))
	b.Watches(&corev1.ServiceAccount{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, account client.Object) []reconcile.Request {
		return request(plan.Claimant(account.GetNamespace()), account.GetName() == defaultAccount)
	}))
}

// Provide makes the project, the robot and the pull secrets so. The pass must have a class.
func (r *Registry) Provide(ctx context.Context, pass *part.Pass) error {
	workspace := pass.Workspace
	if pass.Class.Spec.Registry == nil {
		if workspace.Status.Registry == nil {
			return nil
		}
		if !plan.AbandonsProject(workspace) {
			return unreachable(workspace)
		}
		return r.forget(ctx, pass)
	}
	// Harbor cannot list the robots of all projects at once, so each workspace looks for itself.
	pass.Scope.WakeAfter(r.poll)

	stored, err := r.loadLogin(ctx, workspace)
	if err != nil {
		return err
	}
	err = r.provideProject(ctx, pass, stored)
	// A password that is set is handed out even while Harbor is down.
	if workspace.Status.Registry == nil || !stored.Works() {
		return err
	}
	return errors.Join(err, r.handOut(ctx, pass, stored.Login))
}

// Release takes the pull secrets away, disables the robot and carries out
// deletionPolicy.registry. The pass may have no class.
func (r *Registry) Release(ctx context.Context, pass *part.Pass) error {
	workspace := pass.Workspace
	if workspace.Status.Registry == nil {
		return nil
	}
	if !plan.AbandonsProject(workspace) {
		// Neither waits for the other.
		withdrawErr := r.withdrawAll(ctx, pass)
		if err := errors.Join(r.releaseProject(ctx, pass), withdrawErr); err != nil {
			return err
		}
	}
	return r.forget(ctx, pass)
}

// forget removes what Kubernetes holds of a project, and then the record that covers it.
func (r *Registry) forget(ctx context.Context, pass *part.Pass) error {
	if err := errors.Join(r.withdrawAll(ctx, pass), r.deleteLogin(ctx, pass)); err != nil {
		return err
	}
	pass.Workspace.Status.Registry = nil
	return nil
}

// unreachable is the problem of a workspace whose class no longer says how to reach its project.
func unreachable(workspace *v1alpha1.Workspace) error {
	return condition.Invalid("ClassNotFound",
		"nothing can be revoked in %s without WorkspaceClass %s and its spec.registry; restore them%s",
		workspace.Status.Registry.ImagePrefix, workspace.Spec.ClassName, orAbandon)
}

const orAbandon = "; to leave the project as it is instead, annotate this Workspace " + v1alpha1.AbandonAnnotation + "=true"
