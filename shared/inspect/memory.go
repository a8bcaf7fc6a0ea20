package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var secretKind = corev1.SchemeGroupVersion.WithKind("Secret")

// memory reads from the API server, and keeps each answer, a failure too.
type memory struct {
	live    client.Client
	objects map[question]answer
	lists   map[question]answer
}

type question struct {
	// as tells a typed read from one of metadata.
	as        reflect.Type
	kind      schema.GroupVersionKind
	key       client.ObjectKey
	selectors string
}

type answer struct {
	items []client.Object
	err   error
}

func newMemory(live client.Client) *memory {
	return &memory{live: live, objects: map[question]answer{}, lists: map[question]answer{}}
}

func (m *memory) Get(ctx context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	kind, err := m.live.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	q := question{as: reflect.TypeOf(object), kind: kind, key: key}
	a, known := m.objects[q]
	if !known {
		fetched := emptyLike(object, kind)
		if kind == secretKind {
			fetched = emptyLike(&metav1.PartialObjectMetadata{}, kind)
		}
		a = answer{items: []client.Object{fetched}, err: m.live.Get(ctx, key, fetched)}
		forgetValues(fetched, kind)
		m.objects[q] = a
	}
	if a.err != nil {
		return a.err
	}
	return fill(object, a.items[0], kind)
}

func (m *memory) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	items, err := m.items(ctx, list, (&client.ListOptions{}).ApplyOptions(options))
	if err != nil {
		return err
	}
	return setItems(list, items)
}

// items returns the objects that it keeps, so the caller must not change them.
func (m *memory) items(ctx context.Context, list client.ObjectList, o *client.ListOptions) ([]client.Object, error) {
	kind, err := itemKind(m.live, list)
	if err != nil {
		return nil, err
	}
	q := question{as: reflect.TypeOf(list), kind: kind, key: client.ObjectKey{Namespace: o.Namespace}, selectors: fmt.Sprint(o.LabelSelector, ";", o.FieldSelector)}
	a, known := m.lists[q]
	if !known {
		a.items, a.err = m.fetch(ctx, list, kind, &client.ListOptions{Namespace: o.Namespace, LabelSelector: o.LabelSelector, FieldSelector: o.FieldSelector})
		m.lists[q] = a
		for _, item := range a.items {
			m.objects[question{as: reflect.TypeOf(item), kind: kind, key: client.ObjectKeyFromObject(item)}] = answer{items: []client.Object{item}}
		}
	}
	return a.items, a.err
}

func (m *memory) fetch(ctx context.Context, like client.ObjectList, kind schema.GroupVersionKind, o *client.ListOptions) ([]client.Object, error) {
	list := reflect.New(reflect.TypeOf(like).Elem()).Interface().(client.ObjectList)
	if kind == secretKind {
		list = &metav1.PartialObjectMetadataList{}
	}
	list.GetObjectKind().SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := m.live.List(ctx, list, o); err != nil {
		return nil, err
	}
	var items []client.Object
	err := meta.EachListItem(list, func(fetched runtime.Object) error {
		item := emptyItem(like, kind)
		forgetValues(fetched.(client.Object), kind)
		items = append(items, item)
		return fill(item, fetched.(client.Object), kind)
	})
	return items, err
}

// forgetValues drops the copy of a Secret's values that kubectl keeps among its annotations.
func forgetValues(object client.Object, kind schema.GroupVersionKind) {
	if kind == secretKind {
		delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	}
}

func itemKind(c client.Client, list client.ObjectList) (schema.GroupVersionKind, error) {
	kind, err := c.GroupVersionKindFor(list)
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	return kind, err
}

func emptyOf(t reflect.Type, kind schema.GroupVersionKind) client.Object {
	empty := reflect.New(t).Interface().(client.Object)
	empty.GetObjectKind().SetGroupVersionKind(kind)
	return empty
}

func emptyLike(object client.Object, kind schema.GroupVersionKind) client.Object {
	return emptyOf(reflect.TypeOf(object).Elem(), kind)
}

func emptyItem(list client.ObjectList, kind schema.GroupVersionKind) client.Object {
	return emptyOf(reflect.ValueOf(list).Elem().FieldByName("Items").Type().Elem(), kind)
}

// fill makes to a copy of from, which may be the same object in another Go type. As a
// cache does, it sets the kind.
func fill(to, from client.Object, kind schema.GroupVersionKind) error {
	copied := from.DeepCopyObject()
	copied.GetObjectKind().SetGroupVersionKind(kind)
	target := reflect.ValueOf(to).Elem()
	if reflect.TypeOf(to) == reflect.TypeOf(from) {
		target.Set(reflect.ValueOf(copied).Elem())
		return nil
	}
	encoded, err := json.Marshal(copied)
	if err != nil {
		return err
	}
	target.SetZero()
	return json.Unmarshal(encoded, to)
}
