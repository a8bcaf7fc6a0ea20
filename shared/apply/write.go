package apply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/condition"
)

// The reasons of the problems that Apply returns.
const (
	ReasonConflict    = "Conflict"
	ReasonRefused     = "Refused"
	ReasonTerminating = "Terminating"
)

const (
	// cacheLag is how long a write is remembered.
	cacheLag = time.Minute
	// unwatchedRetry is for an object in our way, which our watches may not select.
	unwatchedRetry = 15 * time.Second
	// absentVersion makes an apply a pure create. It is older than any object, so the
	// apply conflicts if one exists, and the server ignores it if none does. A plain
	// create would give the fields to a second manager, and no apply could drop them.
	absentVersion = "1"
)

type identity struct {
	kind schema.GroupVersionKind
	key  client.ObjectKey
}

func (id identity) String() string {
	return id.kind.Kind + " " + strings.TrimPrefix(id.key.String(), "/")
}

func (id identity) change(action Action, fields []string) *Change {
	return &Change{Action: action, Kind: id.kind.Kind, Key: id.key, Fields: fields}
}

func (id identity) outdated() error {
	resource := schema.GroupResource{Group: id.kind.Group, Resource: id.kind.Kind}
	return apierrors.NewConflict(resource, id.key.Name, errors.New("it has changed since it was planned for"))
}

// ensure makes one object so.
func (a *Applier) ensure(ctx context.Context, id identity, object Object, owns func(client.Object) bool) (*Change, error) {
	live, err := a.read(ctx, id)
	if err == nil && live == nil && object.IfVersion != "" {
		// The plan has seen it, so it may be one that the cache leaves out.
		live, err = a.get(ctx, a.live, id)
	}
	if err != nil {
		return nil, err
	}
	verdict, remembers := verdictOn(object, live)
	if known, _ := a.met.Get(id); remembers && known == verdict {
		return nil, inTheWay(id, live, owns)
	}
	want, err := newIntent(id.kind, object)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", id, err)
	}
	if live == nil {
		if object.IfVersion != "" {
			return nil, id.outdated()
		}
		refusal := a.send(ctx, id, want.forCreate())
		if refusal == nil {
			return id.change(Created, nil), nil
		}
		// The cache may not select what is there: a stranger, or ours with its label removed.
		if live, err = a.get(ctx, a.live, id); live == nil || err != nil {
			return nil, explain("creating", id, refusal)
		}
	}

	if err := inTheWay(id, live, owns); err != nil || object.Once {
		return nil, err
	}
	change, err := a.update(ctx, id, want, live, object.IfVersion)
	if remembers && change == nil && err == nil {
		a.met.Set(id, verdict, cacheLag)
	}
	return change, err
}

// inTheWay returns why a live object cannot be written to, if it cannot.
func inTheWay(id identity, live client.Object, owns func(client.Object) bool) error {
	switch {
	case live.GetDeletionTimestamp() != nil:
		return &condition.Problem{
			Reason: ReasonTerminating, RetryAfter: unwatchedRetry,
			Message: fmt.Sprintf("%s is being deleted; it is made again once it has gone", id),
		}
	case !owns(live):
		// A namesake's child is about to be collected, so nobody need act.
		return &condition.Problem{
			Reason: ReasonConflict, RetryAfter: unwatchedRetry, Stalled: metav1.GetControllerOf(live) == nil,
			Message: fmt.Sprintf("%s exists and does not belong to this object; delete it, or choose another name", id),
		}
	}
	return nil
}

func (a *Applier) update(ctx context.Context, id identity, want *intent, live client.Object, ifVersion string) (*Change, error) {
	// The live values only excuse a field that has no owner, so most objects are judged without them.
	owned := ownedFields(live, a.name)
	if want.isMet(live, lostFields(owned, want.managed, nil)) {
		return nil, nil
	}
	found, err := content(live)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", id, err)
	}
	sameIntent := live.GetAnnotations()[HashAnnotation] == want.hash
	lost := lostFields(owned, want.managed, found)
	if want.isMet(live, lost) {
		return nil, nil
	}
	if ifVersion != "" && ifVersion != live.GetResourceVersion() {
		return nil, id.outdated()
	}

	next := want.forUpdate(live, found)
	fields := differences("", next.Object, found)
	err = a.send(ctx, id, next)
	if apierrors.IsInvalid(err) && sameIntent && len(lost) > 0 {
		// The server has taken this very intent before, so someone's edit clashes with
		// it: a port renumbered under its old name, say.
		if err = a.reclaim(ctx, live, lost); err == nil {
			err = a.send(ctx, id, want.forUpdate(live, found))
		}
	}
	if err != nil {
		return nil, explain("updating", id, err)
	}
	return id.change(Updated, fields), nil
}

// reclaim takes over what others have set beside the lost fields, so that the next
// apply removes it.
func (a *Applier) reclaim(ctx context.Context, live client.Object, lost []fieldPath) error {
	before := live.DeepCopyObject().(client.Object)
	entries, err := withSiblingsOf(lost, live.GetManagedFields(), a.name)
	if err != nil {
		return err
	}
	live.SetManagedFields(entries)
	return a.client.Patch(ctx, live, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// send asks for only the metadata back, which spares both ends most of a reply's encoding. The
// schema refuses an unknown field in any apply, so field validation would only parse the body twice.
func (a *Applier) send(ctx context.Context, id identity, object *unstructured.Unstructured) error {
	body, err := json.Marshal(object.Object)
	if err != nil {
		return err
	}
	reply := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: id.key.Namespace, Name: id.key.Name}}
	reply.SetGroupVersionKind(id.kind)
	err = a.client.Patch(ctx, reply, client.RawPatch(types.ApplyPatchType, body),
		client.FieldOwner(a.name), client.ForceOwnership, client.FieldValidation(metav1.FieldValidationIgnore))
	if err == nil {
		a.written.Set(id, reply.ResourceVersion, cacheLag)
	}
	return err
}

// prune deletes the very object that was observed: not a namesake, nor one that has
// since been handed to someone else.
func (a *Applier) prune(ctx context.Context, id identity, object client.Object) (*Change, error) {
	if _, done := a.written.Get(object.GetUID()); done {
		return nil, nil
	}
	err := a.client.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground),
		client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("deleting %s: %w", id, err)
	}
	a.written.Set(object.GetUID(), nil, cacheLag)
	return id.change(Deleted, nil), nil
}

// read returns the object, no older than our last write to it, or nil.
func (a *Applier) read(ctx context.Context, id identity) (client.Object, error) {
	cached, err := a.get(ctx, a.client, id)
	version, recent := a.written.Get(id)
	if err != nil || !recent {
		return cached, err
	}
	if cached != nil {
		if order, err := resourceversion.CompareResourceVersion(cached.GetResourceVersion(), version.(string)); err == nil && order >= 0 {
			return cached, nil
		}
	}
	return a.get(ctx, a.live, id)
}

func (a *Applier) get(ctx context.Context, reader client.Reader, id identity) (client.Object, error) {
	empty, err := a.client.Scheme().New(id.kind)
	if err != nil {
		return nil, err
	}
	object := empty.(client.Object)
	if err := reader.Get(ctx, id.key, object); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", id, err)
	}
	return object, nil
}

// typed returns a reply in the kind's Go type.
func (a *Applier) typed(id identity, reply *unstructured.Unstructured) (client.Object, error) {
	empty, err := a.client.Scheme().New(id.kind)
	if err != nil {
		return nil, err
	}
	return empty.(client.Object), runtime.DefaultUnstructuredConverter.FromUnstructured(reply.Object, empty)
}

func explain(verb string, id identity, err error) error {
	if apierrors.IsInvalid(err) {
		return condition.Invalid(ReasonRefused, "%s %s: %v", verb, id, err)
	}
	return fmt.Errorf("%s %s: %w", verb, id, err)
}
