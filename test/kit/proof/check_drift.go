package proof

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	person = "a-person"
	// theirLabel is another manager's field.
	theirLabel = "example.com/added-by-hand"
	// editsPerChild is how many of a child's fields are edited, beside one for each pattern of Kept.
	editsPerChild = 3
)

// drifts edit and delete each child after the first step that is not given, and tamper with outside systems.
func drifts(b *bench) []point {
	afterFirstStep := func(name string, try func(*Run) error) point {
		return point{name: name, try: func(r *Run) error {
			if err := r.start(); err != nil {
				return err
			}
			if err := r.play(0, b.first+1); err != nil {
				return err
			}
			r.strike("%s, after step %d", name, b.first+1)
			return try(r)
		}}
	}
	var points []point
	for _, child := range slices.Compact(slices.Clone(b.children)) {
		points = append(points, afterFirstStep(child, func(r *Run) error { return driftChild(r, child) }))
	}
	for _, name := range slices.Sorted(maps.Keys(b.scenario.Tamper)) {
		points = append(points, afterFirstStep(name, func(r *Run) error {
			if err := b.scenario.Tamper[name](r.ctx, r); err != nil {
				return fmt.Errorf("tampering: %w", err)
			}
			// The state comes from a cache, which would still show it as right.
			if err := sleep(r.ctx, stillness); err != nil {
				return err
			}
			return r.reach(b.states[b.first], compile(b.scenario.History...)...)
		}))
	}
	return points
}

// drift is the work on one child.
type drift struct {
	*Run
	child               object
	name                string
	kept, consequential []*regexp.Regexp
}

func driftChild(r *Run, name string) error {
	objects, err := r.objects(r.ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(objects, func(o object) bool { return r.scrub(title(o)) == name })
	if i < 0 {
		return fmt.Errorf("this run has no %s", name)
	}
	scenario := r.bench.scenario
	d := drift{Run: r, child: objects[i].DeepCopy(), name: name, kept: compile(scenario.Kept...), consequential: compile(scenario.Consequential...)}

	label := fmt.Appendf(nil, `{"metadata":{"labels":{%q:"yes"}}}`, theirLabel)
	if err := r.Client.Patch(r.ctx, d.child, client.RawPatch(types.MergePatchType, label), client.FieldOwner(person)); err != nil {
		return err
	}
	if err := errors.Join(d.editFields(), sleep(r.ctx, afterglow)); err != nil {
		return err
	}
	if live, err := r.get(r.ctx, d.child); err != nil {
		return err
	} else if live == nil || live.GetUID() == d.child.GetUID() && live.GetLabels()[theirLabel] == "" {
		return errors.New("a label that another manager owns was removed")
	}
	return d.delete()
}

// restored waits for the state that the edits began from.
func (d drift) restored() error {
	return d.reach(d.bench.states[d.bench.first], compile(append(slices.Clone(d.bench.scenario.History), theirLabel)...)...)
}

func (d drift) editFields() error {
	fields := slices.DeleteFunc(ownedFields(d.child, d.bench.Service), func(f field) bool {
		// Metadata is left out: it holds the marks by which a service knows its own.
		return strings.HasPrefix(f.path, "metadata.") || matchesAny(d.consequential, d.name+" "+f.path)
	})
	rand.New(rand.NewPCG(d.bench.seed, 0)).Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })

	edits, keptTried := 0, map[int]bool{}
	for _, f := range fields {
		keptBy := slices.IndexFunc(d.kept, func(pattern *regexp.Regexp) bool { return pattern.MatchString(d.name + " " + f.path) })
		if keptBy < 0 && edits == editsPerChild || keptTried[keptBy] {
			continue
		}
		// Many fields are immutable, or take only some values.
		if err := d.set(f, f.value, f.other()); apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
			continue
		} else if err != nil {
			return err
		}
		var err error
		if keptBy >= 0 {
			keptTried[keptBy] = true
			err = d.staysEdited(f)
		} else {
			edits++
			err = d.await(d.bench.Patience, func(context.Context) error { return d.has(f, f.value) })
		}
		if err == nil {
			err = d.restored()
		}
		if err != nil {
			return fmt.Errorf("after editing %s: %w", f.path, err)
		}
	}
	return nil
}

// staysEdited sees that the service leaves an edit, and then takes it back.
func (d drift) staysEdited(f field) error {
	if err := errors.Join(sleep(d.ctx, stillness), d.has(f, f.other())); err != nil {
		return fmt.Errorf("the field is to be kept, but: %w", err)
	}
	return d.set(f, f.other(), f.value)
}

func (d drift) set(f field, from, to any) error {
	patch, err := json.Marshal([]map[string]any{{"op": "test", "path": f.pointer, "value": from}, {"op": "replace", "path": f.pointer, "value": to}})
	if err != nil {
		return err
	}
	return d.Client.Patch(d.ctx, d.child.DeepCopy(), client.RawPatch(types.JSONPatchType, patch), client.FieldOwner(person))
}

func (d drift) has(f field, want any) error {
	live, err := d.get(d.ctx, d.child)
	if live == nil || err != nil {
		return errors.Join(errors.New("the child is gone"), err)
	}
	var got any
	flatten("", live.Object, func(path string, value any) {
		if path == f.path {
			got = value
		}
	})
	if got != want {
		return fmt.Errorf("it is %.80q, not %.80q", fmt.Sprint(got), fmt.Sprint(want))
	}
	return nil
}

func (d drift) delete() error {
	if matchesAny(d.consequential, d.name+" deleted") {
		return nil
	}
	before, err := d.get(d.ctx, d.child)
	if err != nil {
		return err
	}
	if err := d.Client.Delete(d.ctx, before, client.PropagationPolicy(metav1.DeletePropagationBackground)); err != nil {
		return err
	}
	replaced := func(ctx context.Context) error {
		if live, err := d.get(ctx, d.child); live == nil || live.GetUID() == before.GetUID() {
			return errors.Join(errors.New("the deleted child is not made again"), err)
		}
		return nil
	}
	if matchesAny(d.kept, d.name+" deleted") {
		if err := sleep(d.ctx, stillness); err != nil || replaced(d.ctx) == nil {
			return errors.Join(errors.New("the child is to stay deleted, but is made again"), err)
		}
		return nil
	}
	if err := d.await(d.bench.Patience, replaced); err != nil {
		return err
	}
	if err := d.restored(); err != nil {
		return fmt.Errorf("after deleting it: %w", err)
	}
	return nil
}

// get returns the API server's copy of an object, or nil.
func (r *Run) get(ctx context.Context, o object) (object, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(o.GroupVersionKind())
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(o), live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}
