package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// conflictRetry is for a binding in our way, whose events do not name the workspace.
const conflictRetry = 15 * time.Second

// BindingEvents queues a workspace's name when one of its v4 role bindings changes.
func (c *Cluster) BindingEvents() source.Source {
	return c.roleBindings.Source(handler.EnqueueRequestsFromMapFunc(func(_ context.Context, binding client.Object) []reconcile.Request {
		return requestFor(binding.GetLabels()[v1alpha1.WorkspaceLabel])
	}), c.derivedWorkspaces)
}

// SyncBindings gives a workspace exactly these v4 role bindings. Removals come first.
func (c *Cluster) SyncBindings(ctx context.Context, workspace *v1alpha1.Workspace, wanted []*kubesphere.RoleBinding) error {
	var reader client.Reader = c.cache
	if workspace.DeletionTimestamp != nil {
		// No later pass would remove one that the cache has yet to see.
		reader = c.manager.GetAPIReader()
	}
	existing, installed, err := list[*kubesphere.RoleBinding](ctx, c, reader, c.roleBindings, client.MatchingLabels{v1alpha1.WorkspaceLabel: workspace.Name})
	switch {
	case err != nil && kubesphere.VersionOf(workspace) == kubesphere.V4:
		return err
	case !installed && len(wanted) > 0:
		return condition.Waiting("KubeSphereMissing", "KubeSphere v4's CRD rolebindings.%s is not installed; install it, "+
			"or remove the annotation %s to get plain RoleBindings", kubesphere.IAMGroup, kubesphere.VersionAnnotation)
	}
	id := cmp.Or(workspace.Annotations[v1alpha1.IDAnnotation], string(workspace.UID))

	var errs []error
	ours := map[client.ObjectKey]*kubesphere.RoleBinding{}
	for _, live := range existing {
		if live.Annotations[v1alpha1.IDAnnotation] != id {
			continue
		}
		key := client.ObjectKeyFromObject(live)
		if slices.ContainsFunc(wanted, func(want *kubesphere.RoleBinding) bool {
			return client.ObjectKeyFromObject(want) == key && want.RoleRef == live.RoleRef
		}) {
			ours[key] = live
		} else if err := c.manager.GetClient().Delete(ctx, live, client.Preconditions{UID: &live.UID}); client.IgnoreNotFound(err) != nil {
			errs = append(errs, fmt.Errorf("deleting KubeSphere's RoleBinding %s: %w", key, err))
		}
	}
	for _, want := range wanted {
		want = want.DeepCopyObject().(*kubesphere.RoleBinding)
		metav1.SetMetaDataLabel(&want.ObjectMeta, v1alpha1.WorkspaceLabel, workspace.Name)
		metav1.SetMetaDataAnnotation(&want.ObjectMeta, v1alpha1.IDAnnotation, id)
		errs = append(errs, c.ensureBinding(ctx, want, ours[client.ObjectKeyFromObject(want)]))
	}
	return errors.Join(errs...)
}

// ensureBinding makes one binding so. Live is nil if the cache shows none that is ours.
func (c *Cluster) ensureBinding(ctx context.Context, want, live *kubesphere.RoleBinding) error {
	key := client.ObjectKeyFromObject(want)
	if live == nil {
		// Reading first keeps a namesake from drawing a refused write at every pass.
		live = &kubesphere.RoleBinding{}
		err := c.manager.GetAPIReader().Get(ctx, key, live)
		if apierrors.IsNotFound(err) {
			live, err = want, c.manager.GetClient().Create(ctx, want)
		}
		if err != nil {
			return fmt.Errorf("creating KubeSphere's RoleBinding %s: %w", key, err)
		}
	}
	if live.Annotations[v1alpha1.IDAnnotation] != want.Annotations[v1alpha1.IDAnnotation] {
		return &condition.Problem{
			Reason: apply.ReasonConflict, Stalled: true, RetryAfter: conflictRetry,
			Message: fmt.Sprintf("KubeSphere's RoleBinding %s exists and does not belong to this workspace; delete it", key),
		}
	}
	next := live.DeepCopyObject().(*kubesphere.RoleBinding)
	next.Labels, next.Subjects = labels.Merge(next.Labels, want.Labels), want.Subjects
	if equality.Semantic.DeepEqual(live, next) {
		return nil
	}
	if err := c.manager.GetClient().Patch(ctx, next, client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("updating KubeSphere's RoleBinding %s: %w", key, err)
	}
	return nil
}
