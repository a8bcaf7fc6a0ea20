package controller

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"quintet.dev/shared/manager"
)

// contentLife is how long the content of an input is remembered after its last use.
const contentLife = time.Hour

// Inputs reads the ConfigMaps and Secrets that users name in specs. These have no label to
// select them by, so it watches the names and versions of all, and fetches only those asked for.
type Inputs struct {
	versions cache.Cache
	live     client.Reader
	contents *expiring.Expiring
}

// NewInputs returns Inputs that run with the manager.
func NewInputs(m *manager.Manager) (*Inputs, error) {
	options := cache.Options{
		HTTPClient: m.GetHTTPClient(), Scheme: m.GetScheme(), Mapper: m.GetRESTMapper(),
		// Annotations go too: kubectl keeps a copy of the content in one.
		DefaultTransform: func(object any) (any, error) {
			if o, ok := object.(*metav1.PartialObjectMetadata); ok {
				o.ObjectMeta = metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, UID: o.UID, ResourceVersion: o.ResourceVersion}
			}
			return object, nil
		},
	}
	if len(m.Options.Namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range m.Options.Namespaces {
			options.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	versions, err := cache.New(m.GetConfig(), options)
	if err != nil {
		return nil, fmt.Errorf("making the cache of users' ConfigMaps and Secrets: %w", err)
	}
	return &Inputs{versions, m.GetAPIReader(), expiring.NewExpiring()}, m.Add(versions)
}

func metadataOf(kind string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
}

// ConfigMapEvents tells of every ConfigMap, by its name alone.
func (i *Inputs) ConfigMapEvents(users handler.MapFunc) source.Source {
	return i.events("ConfigMap", users)
}

func (i *Inputs) events(kind string, users handler.MapFunc) source.Source {
	return source.Kind[client.Object](i.versions, metadataOf(kind), handler.EnqueueRequestsFromMapFunc(users))
}

// ConfigMap returns a ConfigMap, which must not be changed, or nil if there is none.
func (i *Inputs) ConfigMap(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error) {
	return input[corev1.ConfigMap](ctx, i, "ConfigMap", client.ObjectKey{Namespace: namespace, Name: name})
}

func input[T any, P interface {
	*T
	client.Object
}](ctx context.Context, i *Inputs, kind string, key client.ObjectKey) (P, error) {
	current, id := metadataOf(kind), kind+" "+key.String()
	if err := i.versions.Get(ctx, key, current); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("looking for %s: %w", id, err)
	}
	if known, ok := i.contents.Get(id); ok && known.(P).GetResourceVersion() == current.ResourceVersion {
		i.contents.Set(id, known, contentLife)
		return known.(P), nil
	}
	// Also if the watch has not shown it: a cluster must not start without overrides that were made just before it.
	object, err := fetch[T, P](ctx, i.live, kind, key)
	if object != nil {
		i.contents.Set(id, object, contentLife)
	}
	return object, err
}

// fetch returns nil if there is no such object.
func fetch[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, kind string, key client.ObjectKey) (P, error) {
	object := P(new(T))
	if err := reader.Get(ctx, key, object); err != nil {
		if client.IgnoreNotFound(err) == nil {
			return nil, nil
		}
		return nil, fmt.Errorf("reading %s %s: %w", kind, key, err)
	}
	return object, nil
}
