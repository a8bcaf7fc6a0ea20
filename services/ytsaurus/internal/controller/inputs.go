package controller

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/manager"
	"quintet.dev/shared/roster"
)

// contentLife is how long the content of an input is remembered after its last use.
const contentLife = time.Hour

// Inputs reads the ConfigMaps and Secrets that users name in specs. These have no label to
// select them by, so it follows the versions of all, and fetches only those asked for.
type Inputs struct {
	rosters  map[string]*roster.Roster
	live     client.Reader
	contents *cache.Expiring
}

// NewInputs returns Inputs that run with the manager.
func NewInputs(m *manager.Manager) *Inputs {
	return &Inputs{map[string]*roster.Roster{"ConfigMap": m.ConfigMaps(), "Secret": m.Secrets()}, m.GetAPIReader(), cache.NewExpiring()}
}

// ConfigMap returns a ConfigMap, which must not be changed, or nil if there is none.
func (i *Inputs) ConfigMap(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error) {
	return input[corev1.ConfigMap](ctx, i, "ConfigMap", client.ObjectKey{Namespace: namespace, Name: name})
}

func input[T any, P interface {
	*T
	client.Object
}](ctx context.Context, i *Inputs, kind string, key client.ObjectKey) (P, error) {
	id := kind + " " + key.String()
	if known, ok := i.contents.Get(id); ok {
		if current, err := i.rosters[kind].IsCurrent(ctx, known.(P)); err != nil {
			return nil, err
		} else if current {
			i.contents.Set(id, known, contentLife)
			return known.(P), nil
		}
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
