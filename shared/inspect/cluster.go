package inspect

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Cluster is a live cluster as it would be with some objects applied. It stands in for a
// controller's cache, so that the controller's own observing code can run on it:
//
//   - Get and List show the objects given to [Cluster.Assume] in place of the stored ones;
//   - it takes field indexes, as a [client.FieldIndexer];
//   - it asks the API server each question once;
//   - a stored Secret has its metadata alone;
//   - every write is a dry run.
//
// It is for one command, and not for concurrent use.
type Cluster struct {
	client.Client
	stored    *memory
	proposals []Proposal
	indexes   map[index]client.IndexerFunc
}

// Proposal is an object that is about to be applied.
type Proposal struct {
	// Object is as the API server would store it, with the status that it has now.
	Object client.Object
	// Stored is what it replaces, or nil.
	Stored client.Object

	kind schema.GroupVersionKind
}

type index struct {
	kind  schema.GroupVersionKind
	field string
}

// NewCluster returns a view of the cluster that live reads, with no cache.
func NewCluster(live client.Client) *Cluster {
	return &Cluster{Client: client.NewDryRunClient(live), stored: newMemory(live), indexes: map[index]client.IndexerFunc{}}
}

// Stored reads the cluster without the proposals. It has no indexes.
func (c *Cluster) Stored() client.Reader { return c.stored }

// Proposals returns what has been assumed, in order.
func (c *Cluster) Proposals() []Proposal { return slices.Clone(c.proposals) }

// Assume has the cluster show object from now on. Only readers of its own version see it,
// so a service that reads another assumes the converted object, which takes its place.
func (c *Cluster) Assume(ctx context.Context, object client.Object) error {
	kind, err := c.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	key := client.ObjectKeyFromObject(object)
	proposal := Proposal{Object: object, kind: kind}
	stored := emptyLike(object, kind)
	if err := c.stored.Get(ctx, key, stored); err == nil {
		proposal.Stored = stored
	} else if !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) {
		return fmt.Errorf("reading %s: %w", c.Ref(object), err)
	}
	if i := slices.IndexFunc(c.proposals, func(p Proposal) bool {
		return p.kind.GroupKind() == kind.GroupKind() && client.ObjectKeyFromObject(p.Object) == key
	}); i >= 0 {
		c.proposals[i] = proposal
	} else {
		c.proposals = append(c.proposals, proposal)
	}
	return nil
}

// Ref names an object.
func (c *Cluster) Ref(object client.Object) Ref {
	kind, err := c.GroupVersionKindFor(object)
	if err != nil {
		kind.Kind = reflect.TypeOf(object).Elem().Name()
	}
	return Ref{Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// IndexField lets List select by field.
func (c *Cluster) IndexField(_ context.Context, example client.Object, field string, extract client.IndexerFunc) error {
	kind, err := c.GroupVersionKindFor(example)
	c.indexes[index{kind, field}] = extract
	return err
}

// Get reads a proposed object, or else a stored one.
func (c *Cluster) Get(ctx context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	kind, err := c.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	for _, p := range c.proposals {
		if p.kind == kind && client.ObjectKeyFromObject(p.Object) == key {
			return fill(object, p.Object, kind)
		}
	}
	return c.stored.Get(ctx, key, object)
}

// List reads stored and proposed objects, sorted by namespace and name. It ignores a limit.
func (c *Cluster) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	kind, err := itemKind(c, list)
	if err != nil {
		return err
	}
	o := (&client.ListOptions{}).ApplyOptions(options)
	var indexed fields.Requirements
	if o.FieldSelector != nil {
		indexed = o.FieldSelector.Requirements()
		if slices.ContainsFunc(indexed, func(r fields.Requirement) bool { return c.indexes[index{kind, r.Field}] == nil }) {
			// The API server's own fields cannot be worked out for a proposal.
			return c.stored.List(ctx, list, o)
		}
		o.FieldSelector = nil
	}
	items, err := c.stored.items(ctx, list, o)
	if err != nil {
		return err
	}
	items = slices.Clone(items)
	for _, p := range c.proposals {
		if p.kind != kind || o.Namespace != "" && p.Object.GetNamespace() != "" && p.Object.GetNamespace() != o.Namespace {
			continue
		}
		items = slices.DeleteFunc(items, func(item client.Object) bool {
			return client.ObjectKeyFromObject(item) == client.ObjectKeyFromObject(p.Object)
		})
		if o.LabelSelector == nil || o.LabelSelector.Matches(labels.Set(p.Object.GetLabels())) {
			item := emptyItem(list, kind)
			if err := fill(item, p.Object, kind); err != nil {
				return err
			}
			items = append(items, item)
		}
	}
	for _, r := range indexed {
		items = slices.DeleteFunc(items, func(item client.Object) bool { return !slices.Contains(c.indexes[index{kind, r.Field}](item), r.Value) })
	}
	slices.SortFunc(items, func(a, b client.Object) int {
		return strings.Compare(client.ObjectKeyFromObject(a).String(), client.ObjectKeyFromObject(b).String())
	})
	return setItems(list, items)
}

func setItems(list client.ObjectList, items []client.Object) error {
	copies := make([]runtime.Object, len(items))
	for i, item := range items {
		copies[i] = item.DeepCopyObject()
	}
	return meta.SetList(list, copies)
}
