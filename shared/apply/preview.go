package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Effect is a write that Apply would make. Before is nil for a create, and After for a
// deletion.
type Effect struct {
	Before, After client.Object
}

// Preview returns what Apply would write, and its errors, but stores nothing.
//
// The outcome of an update comes from a dry run. For a caller who may not patch the object
// it is worked out here, from the fields that we own or want; a default inside an atomic
// field then shows as removed.
func (a *Applier) Preview(ctx context.Context, set Set) ([]Effect, error) {
	var effects []Effect
	var errs []error
	wanted := map[identity]bool{}
	for _, object := range set.Objects {
		id, err := a.identify(object.Object)
		if err != nil {
			return nil, err
		}
		wanted[id] = true
		effect, err := a.preview(ctx, id, object, set.Owns)
		if errs = append(errs, err); effect != nil {
			effects = append(effects, *effect)
		}
	}
	unwanted, err := a.unwanted(set, wanted)
	for _, object := range unwanted {
		effects = append(effects, Effect{Before: object.Object})
	}
	return effects, errors.Join(append(errs, err)...)
}

func (a *Applier) preview(ctx context.Context, id identity, object Object, owns func(client.Object) bool) (*Effect, error) {
	want, err := newIntent(id.kind, object)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", id, err)
	}
	live, err := a.get(ctx, a.client, id)
	if err != nil {
		return nil, err
	} else if live == nil {
		return &Effect{After: want.whole}, nil
	}
	if err := inTheWay(id, live, owns); err != nil || object.Once {
		return nil, err
	}
	found, err := content(live)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", id, err)
	}
	owned := ownedFields(live, a.name)
	if want.isMet(live, lostFields(owned, want.managed, found)) {
		return nil, nil
	}

	next := want.forUpdate(live, found)
	// Others may write meanwhile, which is no reason to give up a look.
	next.SetResourceVersion("")
	// The reply for a Secret would hold its values.
	if id.kind.Kind != "Secret" {
		outcome := next.DeepCopy()
		err = a.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(outcome), client.FieldOwner(a.name), client.ForceOwnership, client.DryRunAll)
		if err == nil {
			after, err := a.typed(id, outcome)
			return &Effect{Before: live, After: after}, err
		} else if !apierrors.IsForbidden(err) {
			return nil, explain("updating", id, err)
		}
	}
	dropNulls(found)
	before := &unstructured.Unstructured{Object: ourPart(owned, next.Object, found).(map[string]any)}
	before.SetGroupVersionKind(id.kind)
	return &Effect{Before: before, After: next}, nil
}

// ourPart returns the fields of found that are owned or wanted.
func ourPart(owned fieldTree, want, found any) any {
	if owned != nil && len(owned) == 0 {
		return found
	}
	switch found := found.(type) {
	case map[string]any:
		wanted, _ := want.(map[string]any)
		part := map[string]any{}
		for name, value := range found {
			child, isOwned := owned["f:"+name]
			if _, isWanted := wanted[name]; isOwned || isWanted {
				part[name] = ourPart(child, wanted[name], value)
			}
		}
		return part
	case []any:
		wanted, _ := want.([]any)
		part := []any{}
		for i, item := range found {
			if owned == nil {
				// With no keys to go by, items are paired by their place.
				if i < len(wanted) {
					item = ourPart(nil, wanted[i], item)
				}
				part = append(part, item)
				continue
			}
			for key, child := range owned {
				if !identifies(key, nil, item) {
					continue
				}
				var match any
				if j := slices.IndexFunc(wanted, func(candidate any) bool { return identifies(key, child, candidate) }); j >= 0 {
					match = wanted[j]
				}
				part = append(part, ourPart(child, match, item))
				break
			}
		}
		return part
	}
	return found
}
