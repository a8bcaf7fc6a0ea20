// Package engine notices the runtimes of Fluid's other engines. We ship no CRD for them,
// so theirs may be installed or removed at any time. Only their metadata is read.
package engine

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/manager"
)

// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=alluxioruntimes.data.fluid.io;efcruntimes.data.fluid.io;goosefsruntimes.data.fluid.io;jindoruntimes.data.fluid.io;juicefsruntimes.data.fluid.io;vineyardruntimes.data.fluid.io,verbs=get;list;watch

// Others follows each of [plan.OtherEngineKinds].
type Others struct {
	cache client.Reader
	kinds map[string]*manager.Optional
}

// Follow is called from a controller's Setup.
func Follow(m *manager.Manager) (*Others, error) {
	others := &Others{cache: m.GetCache(), kinds: map[string]*manager.Optional{}}
	for _, kind := range plan.OtherEngineKinds {
		optional, err := m.Optional(manager.OptionalKind{
			CRD: strings.ToLower(kind) + "s." + fluid.GroupVersion.Group, Versions: []client.Object{MetadataOf(kind)},
		})
		if err != nil {
			return nil, fmt.Errorf("following the CRD of %s: %w", kind, err)
		}
		others.kinds[kind] = optional
	}
	return others, nil
}

// Sources gives a controller of Datasets the runtimes' events.
func (o *Others) Sources(events handler.EventHandler) []source.Source {
	var sources []source.Source
	for _, optional := range o.kinds {
		sources = append(sources, optional.Source(events, o.unbound))
	}
	return sources
}

// unbound returns the Datasets that a CRD's removal can matter to.
func (o *Others) unbound(ctx context.Context) []reconcile.Request {
	var datasets fluid.DatasetList
	if err := o.cache.List(ctx, &datasets); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot list the Datasets")
	}
	var requests []reconcile.Request
	for _, dataset := range datasets.Items {
		if len(dataset.Status.Runtimes) == 0 {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&dataset)})
		}
	}
	return requests
}

// Kind returns the kind of another engine's runtime with that name, or "".
func (o *Others) Kind(ctx context.Context, key client.ObjectKey) (string, error) {
	for _, kind := range plan.OtherEngineKinds {
		version, err := o.kinds[kind].Version(ctx)
		if err == nil && version != "" {
			if err = o.cache.Get(ctx, key, MetadataOf(kind)); err == nil {
				return kind, nil
			}
		}
		if client.IgnoreNotFound(err) != nil {
			return "", fmt.Errorf("looking for %s %s: %w", kind, key.Name, err)
		}
	}
	return "", nil
}

// MetadataOf returns an empty runtime of another engine.
func MetadataOf(kind string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: fluid.GroupVersion.String(), Kind: kind}}
}
