// Package apply makes a set of objects so. It writes only those that differ, leaves
// other managers' fields alone, prunes what is no longer wanted, and reports what
// it did.
//
// Writes are server-side applies. Whether one is needed is decided from the cache,
// with no dry run: see [HashAnnotation].
package apply

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Object is a wanted object. It holds only the fields that we mean to own, and is
// not changed. It may be unstructured, to carry fields that its Go type lacks. A
// Secret must use data, not stringData.
type Object struct {
	client.Object
	// Once has the object made if it is missing, and never changed.
	Once bool
	// Keep lists fields, as dotted paths such as "spec.template", that are written
	// when the object is made and are then left as they are found.
	Keep []string
	// Overwrite lists those of Keep that are to be written this time. It always causes
	// a write, so the plan must be able to see that this has happened.
	Overwrite []string
	// IfVersion is the resourceVersion from which the plan derived this object, if it
	// did. It is then a conflict if another version needs an update, or the object has gone.
	IfVersion string
}

// Objects wraps objects that are to be kept in step whole.
func Objects[T client.Object](objects ...T) []Object {
	wrapped := make([]Object, len(objects))
	for i, object := range objects {
		wrapped[i].Object = object
	}
	return wrapped
}

// Set is what should exist, and what does.
type Set struct {
	// Objects are written in order.
	Objects []Object
	// Existing are the objects that were observed. Those that are owned and are not
	// among Objects are deleted. To leave one alone, leave it out of both.
	Existing []client.Object
	// Owns tells whether a live object is ours to change or delete. It is required.
	Owns func(live client.Object) bool
}

// Action is what was done to an object.
type Action string

// The actions.
const (
	Created Action = "created"
	Updated Action = "updated"
	Deleted Action = "deleted"
)

// Change is one write.
type Change struct {
	Action Action
	Kind   string
	Key    client.ObjectKey
	// Fields names the wanted fields whose values an update changed. It never has values.
	Fields []string
}

// Changes are the writes of one Apply, in order.
type Changes []Change

// Count returns how many of the changes are that action.
func (c Changes) Count(action Action) int {
	n := 0
	for _, change := range c {
		if change.Action == action {
			n++
		}
	}
	return n
}

// Applier applies sets. It is safe for concurrent use.
type Applier struct {
	client client.Client
	live   client.Reader
	name   string
	// written has the resourceVersions of recent writes, to tell when the cache is behind.
	written *cache.Expiring
	// met has a verdict for each object that lately needed no write.
	met *cache.Expiring
}

// New returns an Applier that writes as the named field manager. It reads through c,
// and through live when c's cache is behind or does not select the object.
func New(c client.Client, live client.Reader, fieldManager string) *Applier {
	return &Applier{client: c, live: live, name: fieldManager, written: cache.NewExpiring(), met: cache.NewExpiring()}
}

// Apply makes the set so. One object's failure does not stop the others; the errors
// are joined. These are a condition.Problem: a namesake that is not ours
// ([ReasonConflict]), an object that the API server finds invalid ([ReasonRefused]),
// and a wanted object that is being deleted ([ReasonTerminating]).
func (a *Applier) Apply(ctx context.Context, set Set) (Changes, error) {
	var changes Changes
	var errs []error
	record := func(change *Change, err error) {
		errs = append(errs, err)
		if change != nil {
			changes = append(changes, *change)
			log.FromContext(ctx).Info("Wrote an object", "action", change.Action, "kind", change.Kind, "object", change.Key, "fields", change.Fields)
		}
	}

	wanted := map[identity]bool{}
	for _, object := range set.Objects {
		id, err := a.identify(object.Object)
		if err != nil {
			return changes, err
		}
		wanted[id] = true
		record(a.ensure(ctx, id, object, set.Owns))
	}
	unwanted, err := a.unwanted(set, wanted)
	for _, object := range unwanted {
		record(a.prune(ctx, object.id, object.Object))
	}
	return changes, errors.Join(append(errs, err)...)
}

type identified struct {
	client.Object
	id identity
}

// unwanted returns the existing objects that are to be deleted.
func (a *Applier) unwanted(set Set, wanted map[identity]bool) ([]identified, error) {
	var objects []identified
	for _, object := range set.Existing {
		id, err := a.identify(object)
		if err != nil {
			return nil, err
		}
		if !wanted[id] && set.Owns(object) && object.GetDeletionTimestamp() == nil {
			objects = append(objects, identified{object, id})
		}
	}
	return objects, nil
}

func (a *Applier) identify(object client.Object) (identity, error) {
	kind, err := a.client.GroupVersionKindFor(object)
	if err != nil {
		return identity{}, fmt.Errorf("finding the kind of %s: %w", object.GetName(), err)
	}
	return identity{kind: kind, key: client.ObjectKeyFromObject(object)}, nil
}
