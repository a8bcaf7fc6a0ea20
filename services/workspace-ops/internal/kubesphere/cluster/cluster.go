// Package cluster reads KubeSphere's kinds, whenever they are installed, and keeps
// the Workspaces that package kubesphere derives.
package cluster

// +kubebuilder:rbac:groups=tenant.kubesphere.io,resources=workspacetemplates,verbs=get;list;watch
// +kubebuilder:rbac:groups=iam.kubesphere.io,resources=users;workspacerolebindings;groupbindings,verbs=get;list;watch
// +kubebuilder:rbac:groups=iam.kubesphere.io,resources=rolebindings,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=devops.efunds.com,resources=pagers,verbs=list;watch
// +kubebuilder:rbac:groups=workspace.quintet.dev,resources=workspaces,verbs=create;patch;delete
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=workspacetemplates.tenant.kubesphere.io;users.iam.kubesphere.io;workspacerolebindings.iam.kubesphere.io;groupbindings.iam.kubesphere.io;rolebindings.iam.kubesphere.io;pagers.devops.efunds.com,verbs=get;list;watch

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/manager"
)

// Cluster is KubeSphere as one process sees it.
type Cluster struct {
	// Applier writes v4's role bindings. The manager's would not see them in every namespace.
	Applier *apply.Applier

	manager *manager.Manager
	// cache is apart from the manager's, which --namespace narrows.
	cache cache.Cache

	templates, users, bindings, groupBindings, roleBindings, pagers kind

	// warnings has the last one given for each template, by name.
	warnings sync.Map
}

type kind struct {
	*manager.Optional
	schema.GroupKind
}

// clusters has one Cluster for each manager, since several controllers ask for it.
var clusters sync.Map

// Of returns the manager's Cluster. Call it from a controller's Setup.
func Of(m *manager.Manager) (*Cluster, error) {
	if known, ok := clusters.Load(m); ok {
		return known.(*Cluster), nil
	}
	objects, err := cache.New(m.GetConfig(), cache.Options{
		Scheme: m.GetScheme(), Mapper: m.GetRESTMapper(), HTTPClient: m.GetHTTPClient(),
		SyncPeriod: &m.Options.SyncPeriod, DefaultTransform: trim, ReaderFailOnMissingInformer: true,
	})
	if err != nil {
		return nil, err
	}
	cached, err := client.New(m.GetConfig(), client.Options{
		Scheme: m.GetScheme(), Mapper: m.GetRESTMapper(), HTTPClient: m.GetHTTPClient(), Cache: &client.CacheOptions{Reader: objects},
	})
	if err != nil {
		return nil, err
	}
	c := &Cluster{Applier: apply.New(cached, m.GetAPIReader(), "quintet-workspace-ops"), manager: m, cache: objects}
	for _, k := range []struct {
		into     *kind
		plural   string
		versions []client.Object
	}{
		{&c.templates, "workspacetemplates", []client.Object{&kubesphere.Template{}, &kubesphere.TemplateV3{}}},
		{&c.users, "users", []client.Object{&kubesphere.User{}, &kubesphere.UserV3{}}},
		{&c.bindings, "workspacerolebindings", []client.Object{&kubesphere.Binding{}, &kubesphere.BindingV3{}}},
		{&c.groupBindings, "groupbindings", []client.Object{&kubesphere.GroupBinding{}, &kubesphere.GroupBindingV3{}}},
		{&c.roleBindings, "rolebindings", []client.Object{&kubesphere.RoleBinding{}}},
		{&c.pagers, "pagers", []client.Object{&kubesphere.Pager{}}},
	} {
		gvk, err := m.GetClient().GroupVersionKindFor(k.versions[0])
		if err != nil {
			return nil, err
		}
		k.into.GroupKind = gvk.GroupKind()
		if k.into.Optional, err = m.Optional(manager.OptionalKind{CRD: k.plural + "." + gvk.Group, Versions: k.versions, Cache: objects}); err != nil {
			return nil, err
		}
	}
	clusters.Store(m, c)
	return c, m.Add(objects)
}

// trim drops what is never read. On a User that kubectl applied, the annotation holds the password.
func trim(item any) (any, error) {
	_, applied := item.(*kubesphere.RoleBinding)
	if object, ok := item.(client.Object); ok && !applied {
		object.SetManagedFields(nil)
		delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	}
	return item, nil
}

// find returns one object of a kind at its newest type, or nil. Version is "" if the kind is not installed.
func find[P client.Object](ctx context.Context, c *Cluster, reader client.Reader, k kind, key client.ObjectKey) (found P, version string, err error) {
	if version, err = k.Version(ctx); version == "" {
		return found, "", err
	}
	object, err := c.manager.GetScheme().New(k.WithVersion(version))
	if err != nil {
		return found, "", err
	}
	if err := reader.Get(ctx, key, object.(client.Object)); apierrors.IsNotFound(err) {
		return found, version, nil
	} else if err != nil {
		return found, "", fmt.Errorf("reading %s %s: %w", k.Kind, key.Name, err)
	}
	return kubesphere.Newest(object).(P), version, nil
}

// list returns the objects of a kind at its newest type, and whether it is installed. They
// may be the cache's own, and must not be changed.
func list[P client.Object](ctx context.Context, c *Cluster, reader client.Reader, k kind, options ...client.ListOption) (found []P, installed bool, err error) {
	version, err := k.Version(ctx)
	if version == "" {
		return nil, false, err
	}
	objects, err := c.manager.GetScheme().New(schema.GroupVersionKind{Group: k.Group, Version: version, Kind: k.Kind + "List"})
	if err != nil {
		return nil, false, err
	}
	if err := reader.List(ctx, objects.(client.ObjectList), append(options, client.UnsafeDisableDeepCopy)...); err != nil {
		return nil, false, fmt.Errorf("listing each %s: %w", k.Kind, err)
	}
	err = meta.EachListItem(objects, func(object runtime.Object) error {
		found = append(found, kubesphere.Newest(object).(P))
		return nil
	})
	return found, true, err
}
