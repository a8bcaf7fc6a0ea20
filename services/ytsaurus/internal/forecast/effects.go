package forecast

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/update"
	"quintet.dev/shared/apply"
)

// Forecast is what a controller would do for one object, until it comes to rest.
type Forecast struct {
	// Effects has every child that a pass wanted or deleted, changed or not, in the order of their last changes.
	Effects []*Effect
	Updates []Update
	// Calls name the set-ups and patches that are applied to the cluster, besides the work of updates' own steps.
	Calls []string
	// Blocker is what keeps the object from being Ready in the end.
	Blocker error
}

// Update is one update of a cluster.
type Update struct {
	// Groups is as in the status: {ms hp}.
	Groups string
	Steps  update.Table
}

// Effect is what becomes of a child.
type Effect struct {
	// Before is nil for one that is made, and After for one that is deleted.
	Before, After client.Object
	// Wanted is the last apply of it, if there is any.
	Wanted apply.Object
	// Events are those of a workload's pods, or a Job's runs.
	Events []Event

	changed int
}

// Happening is a kind of event.
type Happening int

// What happens to pods. Those that are Replaced get a new template without all being stopped first.
const (
	Stopped Happening = iota
	Started
	Replaced
	Ran
)

// Event is something that happens to a workload's pods or to a Job.
type Event struct {
	What Happening
	// Update and Step count from 1, and are 0 outside updates.
	Update, Step int
	// Workload is as the event leaves it. Reason is what a Job runs for.
	Workload client.Object
	Reason   string
}

// Restarts reports whether pods that run now are replaced, or a Job that exists runs again.
func (e *Effect) Restarts() bool {
	if e.Before == nil || e.After == nil || len(e.Events) == 0 {
		return false
	}
	before, template := Workload(e.Before)
	after, _ := Workload(e.After)
	return template == nil || min(before, after) > 0
}

// run is one forecast in the making.
type run struct {
	*World
	Forecast
	effects map[string]*Effect
	// writes counts the changes so far. A pass that adds none, and leaves the status, is the last.
	writes int
	// update and step say where events fall.
	update, step int
}

func (r *run) effectOn(object client.Object) *Effect {
	key := fmt.Sprintf("%T %s", object, object.GetName())
	if r.effects[key] == nil {
		live := r.find(object)
		r.effects[key] = &Effect{Before: live, After: live}
		r.Effects = append(r.Effects, r.effects[key])
	}
	return r.effects[key]
}

// do carries out the writes of a step, in the controller's order.
func (r *run) do(step plan.Step) error {
	for _, object := range step.Delete {
		r.write(r.effectOn(object), nil)
	}
	if err := r.apply(step.Apply); err != nil {
		return err
	}
	if step.Roll != nil {
		r.write(r.effectOn(step.Roll.To), step.Roll.To)
	}
	return r.apply(step.Then)
}

func (r *run) apply(objects []apply.Object) error {
	for _, wanted := range objects {
		e := r.effectOn(wanted.Object)
		if e.After != nil && wanted.Overwrite == nil && reflect.DeepEqual(e.Wanted.Object, wanted.Object) {
			continue
		}
		next, err := applied(wanted, e.After)
		if err != nil {
			return fmt.Errorf("applying %s: %w", wanted.GetName(), err)
		}
		e.Wanted = wanted
		r.write(e, next)
	}
	return nil
}

// write replaces a child, or with nil deletes it.
func (r *run) write(e *Effect, next client.Object) {
	last := e.After
	r.writes++
	e.After = next
	had, old := Workload(last)
	if next == nil {
		if old != nil {
			r.takePods(old)
		}
		r.remove(last)
		e.changed = r.writes
		return
	}
	r.play(last, next)

	event := Event{Update: r.update, Step: r.step, Workload: next}
	job, isJob := next.(*batchv1.Job)
	switch has, template := Workload(next); {
	case isJob && last == nil:
		event.What, event.Reason = Ran, job.Spec.Template.Annotations[component.AnnotationReason]
	case had > 0 && has == 0:
		event.What = Stopped
	case had == 0 && has > 0:
		event.What = Started
	case has > 0 && !equality.Semantic.DeepEqual(old, template):
		event.What = Replaced
	default:
		if files, ok := next.(*corev1.ConfigMap); last == nil || ok && !reflect.DeepEqual(files.Data, last.(*corev1.ConfigMap).Data) {
			e.changed = r.writes
		}
		return
	}
	e.Events, e.changed = append(e.Events, event), r.writes
}

// result leaves out what is made and deleted again, as an update's ledger is.
func (r *run) result() Forecast {
	r.Effects = slices.DeleteFunc(r.Effects, func(e *Effect) bool {
		_, isSecret := e.After.(*corev1.Secret)
		return e.Before == nil && e.After == nil || isSecret && r.SecretsHidden
	})
	slices.SortStableFunc(r.Effects, func(a, b *Effect) int { return cmp.Compare(a.changed, b.changed) })
	return r.Forecast
}
