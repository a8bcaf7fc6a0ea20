package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

const (
	staleRetry = time.Second
	// maxNote is the most that the API server takes of an event's message.
	maxNote = 1024
)

// errOutdated says that the API server no longer bears out what the caches show.
var errOutdated = errors.New("the caches are behind")

func (c *Cluster) translate(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	seen, err := c.observe(ctx, request.NamespacedName)
	if seen == nil {
		return reconcile.Result{}, err
	}
	step := kubesphere.Translate(*seen)
	err = c.carryOut(ctx, *seen, step)
	switch {
	case errors.Is(err, errOutdated), apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err):
		return reconcile.Result{RequeueAfter: staleRetry}, nil
	case apierrors.IsInvalid(err), apierrors.IsForbidden(err):
		step.Warning = kubesphere.Warning{Reason: "Refused", Message: fmt.Sprintf("%v; correct that, or annotate this template %s=true", err, kubesphere.IgnoreAnnotation)}
		if apierrors.IsInvalid(err) {
			err = nil
		}
	}
	c.warn(ctx, request.Name, seen, step.Warning)
	return reconcile.Result{}, err
}

// observe returns nil if this process has nothing to decide about a name.
func (c *Cluster) observe(ctx context.Context, key client.ObjectKey) (*kubesphere.Seen, error) {
	var classes v1alpha1.WorkspaceClassList
	if err := c.manager.GetClient().List(ctx, &classes); err != nil {
		return nil, fmt.Errorf("listing WorkspaceClasses: %w", err)
	}
	seen := &kubesphere.Seen{Class: kubesphere.Enabled(classes.Items), Version: kubesphere.V4, Workspace: &v1alpha1.Workspace{}}
	if seen.Class == nil {
		return nil, nil
	}
	template, version, err := find[*kubesphere.Template](ctx, c, c.cache, c.templates, key)
	if version == "" {
		return nil, err
	}
	if seen.Template = template; version == kubesphere.APIVersionV3 {
		seen.Version = kubesphere.V3
	}
	switch err := c.manager.GetClient().Get(ctx, key, seen.Workspace); {
	case apierrors.IsNotFound(err):
		if seen.Workspace = nil; template == nil || !c.manager.Serves(template) {
			c.warnings.Delete(key.Name)
			return nil, nil
		}
	case err != nil:
		return nil, fmt.Errorf("reading Workspace %s: %w", key.Name, err)
	case !c.manager.Serves(seen.Workspace) || scope.Paused(seen.Workspace):
		// A pause on the template does not count: a tenant could put off a revocation with it.
		return nil, nil
	}
	if seen.Installation = c.templates.UID(); seen.Installation == "" {
		return nil, nil
	}
	// A Pager that cannot be read must not hold up a revocation. It has an event once it can be.
	seen.Pager, _, _ = find[*kubesphere.Pager](ctx, c, c.cache, c.pagers,
		client.ObjectKey{Namespace: kubesphere.PagerNamespace, Name: kubesphere.PagerPrefix + key.Name})
	if seen.Directory, err = c.directory(ctx, key.Name); err != nil {
		return nil, err
	}
	return seen, nil
}

// directory returns nil if a kind that the workspace's members depend on is not installed.
func (c *Cluster) directory(ctx context.Context, workspace string) (*kubesphere.Directory, error) {
	var d kubesphere.Directory
	var installed bool
	var err error
	d.Bindings, installed, err = list[*kubesphere.Binding](ctx, c, c.cache, c.bindings, client.MatchingLabels{kubesphere.WorkspaceLabel: workspace})
	if installed {
		d.Users, installed, err = list[*kubesphere.User](ctx, c, c.cache, c.users)
	}
	if installed && d.NamesGroups() {
		d.GroupBindings, installed, err = list[*kubesphere.GroupBinding](ctx, c, c.cache, c.groupBindings)
	}
	if !installed {
		return nil, err
	}
	return &d, err
}

func (c *Cluster) carryOut(ctx context.Context, seen kubesphere.Seen, step kubesphere.Step) error {
	writer, live, want := c.manager.GetClient(), seen.Workspace, step.Want
	if !step.Delete && (want == nil || equality.Semantic.DeepEqual(want, live)) {
		return nil
	}
	if err := c.confirm(ctx, seen, step); err != nil {
		return err
	}
	var doing string
	var err error
	switch {
	case step.Delete:
		doing, err = "deleting", writer.Delete(ctx, live, client.Preconditions{UID: &live.UID, ResourceVersion: &live.ResourceVersion})
	case live == nil:
		if shard, ok := seen.Template.Labels[manager.ShardLabel]; ok {
			metav1.SetMetaDataLabel(&want.ObjectMeta, manager.ShardLabel, shard)
		}
		doing, err = "creating", writer.Create(ctx, want)
	default:
		doing, err = "updating", writer.Patch(ctx, want, client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{}))
	}
	if err != nil {
		return fmt.Errorf("%s its Workspace: %w", doing, err)
	}
	log.FromContext(ctx).Info("Wrote a derived Workspace", "action", doing)
	return nil
}

// confirm checks with the API server before a write. Deleting a CRD deletes its objects, whose
// events can come before its own, and that must take nothing from anybody.
func (c *Cluster) confirm(ctx context.Context, seen kubesphere.Seen, step kubesphere.Step) error {
	key := client.ObjectKey{}
	if seen.Template != nil {
		key.Name = seen.Template.Name
	} else {
		key.Name = seen.Workspace.Name
	}
	template, _, err := find[*kubesphere.Template](ctx, c, c.manager.GetAPIReader(), c.templates, key)
	if err != nil {
		return err
	}
	if (template == nil) != (seen.Template == nil) || template != nil && template.ResourceVersion != seen.Template.ResourceVersion {
		return errOutdated
	}
	relied := []kind{c.templates}
	if step.Want != nil && seen.Workspace != nil && seen.Directory != nil && kubesphere.Narrows(seen.Workspace.Spec.Members, step.Want.Spec.Members) {
		relied = append(relied, c.users, c.bindings)
		if seen.Directory.NamesGroups() {
			relied = append(relied, c.groupBindings)
		}
	}
	for _, k := range relied {
		installation, err := k.Installed(ctx)
		if err != nil {
			return err
		}
		if installation == "" || installation != k.UID() || k == c.templates && installation != seen.Installation {
			return errOutdated
		}
	}
	return nil
}

// warn says a thing once for as long as it holds. The template has no status to say it in.
func (c *Cluster) warn(ctx context.Context, name string, seen *kubesphere.Seen, warning kubesphere.Warning) {
	if warning.Reason == "" || seen.Template == nil {
		c.warnings.Delete(name)
		return
	}
	if last, _ := c.warnings.Swap(name, warning); last == warning {
		return
	}
	log.FromContext(ctx).Info("Warning about a WorkspaceTemplate", "reason", warning.Reason, "message", warning.Message)
	var template client.Object = seen.Template
	if seen.Version == kubesphere.V3 {
		template = (*kubesphere.TemplateV3)(seen.Template)
	}
	c.manager.Events.Eventf(template, nil, corev1.EventTypeWarning, warning.Reason, "Translate", "%s", warning.Message[:min(len(warning.Message), maxNote)])
}
