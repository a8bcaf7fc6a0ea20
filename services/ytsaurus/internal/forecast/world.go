// Package forecast runs the controllers' passes to their end on a copy of a namespace, in
// which every pod starts, every job succeeds and the cluster answers every call.
package forecast

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
)

// World is a namespace as the forecasts so far would leave it. It is a [client.Reader], so that
// the controllers' own code observes it. The objects that it lists must not be changed.
type World struct {
	source client.Reader
	// children go by type and name. A change replaces an object, so an older one can be kept as it was.
	children map[reflect.Type]map[string]client.Object
	clusters map[string]*ytv1.Ytsaurus
	now      time.Time
	// SecretsHidden is set if the user may not list Secrets. Those of a cluster are then taken to exist.
	SecretsHidden bool
}

// Load copies the children of all that is in a namespace. It keeps no value of a Secret.
func Load(ctx context.Context, source client.Reader, namespace string) (*World, error) {
	w := &World{source: source, children: map[reflect.Type]map[string]client.Object{}, clusters: map[string]*ytv1.Ytsaurus{}, now: time.Now()}
	for _, list := range []client.ObjectList{
		&appsv1.ControllerRevisionList{}, &appsv1.StatefulSetList{}, &appsv1.DeploymentList{}, &appsv1.DaemonSetList{},
		&batchv1.JobList{}, &corev1.ConfigMapList{}, &corev1.ServiceList{}, &corev1.SecretList{}, &corev1.PodList{},
	} {
		label := layout.LabelCluster
		if _, isRecord := list.(*appsv1.ControllerRevisionList); isRecord {
			label = plan.LabelRecord
		}
		w.children[itemType(list)] = map[string]client.Object{}
		err := source.List(ctx, list, client.InNamespace(namespace), client.HasLabels{label})
		if _, isSecret := list.(*corev1.SecretList); isSecret && apierrors.IsForbidden(err) {
			w.SecretsHidden = true
			continue
		}
		if err == nil {
			err = meta.EachListItem(list, func(item runtime.Object) error {
				if secret, ok := item.(*corev1.Secret); ok {
					secret.Data = map[string][]byte{component.TokenKey: []byte(plan.Sealed)}
				}
				w.store(item.(client.Object))
				return nil
			})
		}
		if err != nil {
			return nil, fmt.Errorf("listing the objects of YTsaurus in namespace %s: %w", namespace, err)
		}
	}
	w.catchUp()
	return w, nil
}

func itemType(list client.ObjectList) reflect.Type {
	return reflect.PointerTo(reflect.ValueOf(list).Elem().FieldByName("Items").Type().Elem())
}

// find returns the object of the same type and name, or nil.
func (w *World) find(like client.Object) client.Object {
	return w.children[reflect.TypeOf(like)][like.GetName()]
}

func (w *World) store(object client.Object) {
	w.children[reflect.TypeOf(object)][object.GetName()] = object
}

func (w *World) remove(object client.Object) {
	delete(w.children[reflect.TypeOf(object)], object.GetName())
}

func (w *World) sorted(kind reflect.Type) []client.Object {
	var objects []client.Object
	for _, name := range slices.Sorted(maps.Keys(w.children[kind])) {
		objects = append(objects, w.children[kind][name])
	}
	return objects
}

// Get reads a Ytsaurus as its forecast leaves it, and anything else from the source.
func (w *World) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if yt, ok := object.(*ytv1.Ytsaurus); ok && w.clusters[key.Name] != nil {
		w.clusters[key.Name].DeepCopyInto(yt)
		return nil
	}
	return w.source.Get(ctx, key, object, options...)
}

// List reads children from the copy, and users' own kinds from the source.
func (w *World) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if w.children[itemType(list)] == nil {
		return w.source.List(ctx, list, options...)
	}
	selector := (&client.ListOptions{}).ApplyOptions(options).LabelSelector
	var items []runtime.Object
	for _, object := range w.sorted(itemType(list)) {
		if selector == nil || selector.Matches(labels.Set(object.GetLabels())) {
			items = append(items, object)
		}
	}
	return meta.SetList(list, items)
}
