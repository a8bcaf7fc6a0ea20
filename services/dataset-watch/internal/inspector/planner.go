package inspector

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

const serviceName = "dataset-watch"

// planner works out where the controllers would take one object after another.
type planner struct {
	*world
	settings plan.Settings
	// guessed is set if the cluster does not show the service's flags.
	guessed bool
}

func newPlanner(ctx context.Context, cluster *inspect.Cluster) (*planner, error) {
	w, err := newWorld(ctx, cluster)
	if err != nil {
		return nil, err
	}
	// As stored, since a manifest for the profile does not change the service's flags.
	profile, err := observe.Get[fluid.ThinRuntimeProfile](ctx, cluster.Stored(), types.NamespacedName{Name: plan.BuiltInProfileName})
	if err != nil && !w.excuses(inspect.Ref{Kind: "ThinRuntimeProfile", Name: plan.BuiltInProfileName}, err) {
		return nil, err
	}
	settings, recorded := plan.RecordedSettings(profile)
	if !recorded && profile != nil {
		settings.MountImage = profile.Spec.Fuse.Image
	}
	return &planner{world: w, settings: settings, guessed: !recorded}, nil
}

// outcome is what follows for one object. Plan and check each put it their own way.
type outcome struct {
	about inspect.Ref
	// An update with no note changes nothing that runs.
	changes []inspect.Change
	// held is what waits for pods or a person, and unchecked what could not be seen.
	held, unchecked []string
	// problem is why the controller would leave the object as it is.
	problem error
	// served is set if the service has already worked on the object.
	served bool
}

func (o *outcome) hold(format string, args ...any) {
	o.held = append(o.held, fmt.Sprintf(format, args...))
}

// errUnknown ends a plan that would have to guess.
var errUnknown = errors.New("what follows for it was not worked out")

// follow runs one object's plan. Only a read that fails for another cause than a missing right is an error.
func (p *planner) follow(about inspect.Ref, run func(*outcome) error) (*outcome, error) {
	p.turnTo(about.Namespace)
	o := &outcome{about: about}
	switch err := run(o); {
	case apierrors.IsForbidden(err):
		o.unchecked = append(o.unchecked, fmt.Sprintf("%v: %v", errUnknown, err))
	case errors.Is(err, errUnknown):
		o.unchecked = append(o.unchecked, err.Error())
	case condition.AsProblem(err) != nil:
		o.problem = err
	case err != nil:
		return nil, fmt.Errorf("%s: %w", about, err)
	}
	var kinds []string
	for _, ref := range p.unread {
		kind := ref.Kind + "s"
		if ref.Namespace != "" && ref.Namespace != about.Namespace {
			kind += " in " + ref.Namespace
		}
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	if len(kinds) > 0 {
		o.unchecked = append(o.unchecked, "you may not read "+strings.Join(kinds, ", ")+", so what depends on those was not checked")
	}
	return o, nil
}

// change records one, with nil for before or after as in [inspect.Cluster.Change].
func (p *planner) change(o *outcome, before, after client.Object, note string) error {
	change, err := p.cluster.Change(before, after)
	change.Note = note
	o.changes = append(o.changes, change)
	return err
}

func (p *planner) remove(o *outcome, object client.Object, note string) error {
	p.planned[p.cluster.Ref(object)] = nil
	return p.change(o, object, nil, note)
}

// write records what applying an object does, and returns that change if there is one.
func (p *planner) write(ctx context.Context, o *outcome, object apply.Object, owns func(client.Object) bool) (*inspect.Change, error) {
	count := len(o.changes)
	var err error
	if p.isGone(object.Object) || slices.Contains(p.unread, p.cluster.Ref(object.Object)) {
		err = p.change(o, nil, object.Object, "")
	} else {
		var changes []inspect.Change
		changes, err = p.cluster.Preview(ctx, serviceName, apply.Set{Objects: []apply.Object{object}, Owns: owns})
		o.changes = append(o.changes, changes...)
	}
	if len(o.changes) == count {
		return nil, err
	}
	return &o.changes[count], err
}

// edit records the patches that change something.
func (p *planner) edit(o *outcome, edits []plan.Edit, note func(plan.Edit) string) error {
	for _, edit := range edits {
		if !equality.Semantic.DeepEqual(edit.Before, edit.After) {
			if err := p.change(o, edit.Before, edit.After, note(edit)); err != nil {
				return err
			}
		}
	}
	return nil
}
