package inspector

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/observe"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/rollout"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/owner"
	"quintet.dev/shared/scope"
)

// ServiceName is the service's own.
const ServiceName = "edge-apps"

func (p *planner) planApp(ctx context.Context, object client.Object) error {
	ref := p.Ref(object)
	if why, err := p.stopped(ctx, object); why != "" || err != nil {
		if why != "" {
			p.Warn(ref, "its workloads stay as they are: %s", why)
		}
		return err
	}
	app, invalid := plan.ParseObject(object)
	if app == nil {
		p.Warn(ref, "its workloads stay as they are: %v", invalid.ToAggregate())
		return nil
	}
	seen, err := observe.Fresh(ctx, p, p, app)
	if err != nil {
		return err
	}
	for i := range seen.Pools {
		if change := p.pools[seen.Pools[i].Name]; change != nil {
			seen.Pools[i].Status = change.after.Status
		}
	}
	next := app.Forecast(seen)
	if next.Invalid != nil {
		p.Warn(ref, "its workloads stay as they are: %v", next.Invalid)
		return nil //nolint:nilerr // It is a warning, and no failure of the plan.
	}
	p.warnOf(ref, next)
	for _, missing := range missingPools(next, seen) {
		p.Warn(ref, "pool %s gets no workload: %s", missing.Name, missing.Message)
	}
	changes, problems, err := changesOf(ctx, p.Cluster, next)
	for _, problem := range problems {
		p.Warn(ref, "%v", problem)
	}
	p.Add(ref, changes...)
	return err
}

// stopped says why the controller would not write for an app, or returns "".
func (p *planner) stopped(ctx context.Context, app client.Object) (string, error) {
	switch name, err := observe.Rival(ctx, p); {
	case app.GetDeletionTimestamp() != nil:
		return "it is being deleted", nil
	case scope.Paused(app):
		return "it is paused; remove the annotation " + scope.PausedAnnotation + " to go on", nil
	case name != "":
		return err.Error(), nil
	case !apierrors.IsForbidden(err):
		return "", err
	}
	// Few users may list webhooks, but the controller has looked.
	if ready := condition.Get(app.(condition.Object), condition.Ready); ready != nil && ready.Reason == observe.ReasonRival {
		return ready.Message, nil
	}
	return "", nil
}

// warnOf names the pools that will not come to run what the app asks for.
func (p *planner) warnOf(ref inspect.Ref, next plan.Plan) {
	if len(next.Steps) == 0 {
		p.Warn(ref, "%s", next.App.NoPools())
	}
	if next.Revision != next.Target.Revision.Name {
		p.Warn(ref, "pools run %s, not the spec's template, until the annotation %s is removed", next.Revision, rollout.RollbackAnnotation)
	}
	places := next.Places()
	for _, step := range next.Steps {
		switch place := places[step.Pool.Name]; {
		case step.Err != nil:
			p.Warn(ref, "no workload can be rendered for pool %s, so it stays as it is: %v", step.Pool.Name, step.Err)
		case step.Pending, step.Action == plan.Create && step.Want.Pod().Labels[v1beta1.RevisionLabel] != next.Revision:
			p.Warn(ref, "the new pod template is held back from %s: %s", where(step, place), place.Cure)
		case step.Action == plan.Create && step.Pool.Status.ReadyNodeNum+step.Pool.Status.UnreadyNodeNum == 0:
			p.Warn(ref, "no pod can start in %s: %s", step.Pool.Name, noNodes(step.Pool))
		case step.Drifted:
			p.Warn(p.Ref(step.Live.Object()), "drifted: %s", drift(step))
		}
	}
	if pools := next.Untolerated(); len(pools) > 0 {
		p.Warn(ref, "no pod can start in %s: %s", condition.Names(pools), intolerant)
	}
}

func where(step plan.Step, place rollout.Place) string {
	if place.Stage == "" {
		return "pool " + step.Pool.Name
	}
	return "pool " + step.Pool.Name + ", in " + place.Stage
}

// changesOf returns a forecast's writes in their order, and the problems that they would meet.
func changesOf(ctx context.Context, c *inspect.Cluster, next plan.Plan) (changes []inspect.Change, problems []error, err error) {
	changes, err = housekeeping(c, next)
	if err != nil {
		return nil, nil, err
	}
	places := next.Places()
	steps := slices.SortedStableFunc(slices.Values(next.Steps), func(a, b plan.Step) int { return places[a.Pool.Name].Wave - places[b.Pool.Name].Wave })
	for _, step := range steps {
		change, err := stepChange(ctx, c, next.App, step, places[step.Pool.Name])
		switch {
		case condition.AsProblem(err) != nil:
			problems = append(problems, fmt.Errorf("pool %s stays as it is: %w", step.Pool.Name, err))
		case err != nil:
			return nil, nil, err
		case change != nil:
			changes = append(changes, *change)
		}
	}
	rank := func(c inspect.Change) int {
		if c.Action == inspect.Delete {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(changes, func(a, b inspect.Change) int { return rank(a) - rank(b) })
	return changes, problems, nil
}

// housekeeping returns the changes to revisions, and to workloads that serve no pool.
// A revision has no diff, as it would repeat the app's.
func housekeeping(c *inspect.Cluster, next plan.Plan) ([]inspect.Change, error) {
	var changes []inspect.Change
	var errs []error
	if r := next.Target.Revision; next.Target.Write {
		action := inspect.Update
		if r.ResourceVersion == "" {
			action = inspect.Create
		}
		changes = append(changes, inspect.Change{Action: action, Ref: c.Ref(r), Note: fmt.Sprintf("records the template as revision %d", r.Revision)})
	}
	add := func(before workload.Workload, after client.Object, note string) {
		change, err := c.Change(before.Object(), after)
		change.Note = note
		changes, errs = append(changes, change), append(errs, err)
	}
	for _, w := range next.Released {
		free := workload.Clone(w)
		free.SetOwnerReferences(slices.DeleteFunc(free.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return r.UID == next.App.UID }))
		add(w, free.Object(), "is released and keeps running, as the app no longer matches it")
	}
	for _, w := range next.Retired {
		add(w, nil, fmt.Sprintf("stops %s in pool %s, which is not selected", inspect.Count(int(w.Replicas()), "pod"), next.App.PoolOf(w)))
	}
	for _, w := range slices.Concat(next.Spares, next.Adopted) {
		add(w, nil, fmt.Sprintf("stops %s in pool %s, which has a readier or older workload", inspect.Count(int(w.Replicas()), "pod"), next.App.PoolOf(w)))
	}
	for _, r := range next.Expired {
		changes = append(changes, inspect.Change{Action: inspect.Delete, Ref: c.Ref(r), Note: "is beyond spec.revisionHistoryLimit"})
	}
	return changes, errors.Join(errs...)
}

// stepChange returns what a step does to its workload, or nil if that is nothing but the
// rollout's own record.
func stepChange(ctx context.Context, c *inspect.Cluster, app *plan.App, step plan.Step, place rollout.Place) (*inspect.Change, error) {
	before, after, err := outcome(ctx, c, app, step)
	if after == nil || err != nil {
		return nil, err
	}
	if before == nil {
		change, err := c.Change(nil, without(after.Object(), records...))
		change.Note = fmt.Sprintf("starts %s in pool %s", inspect.Count(int(after.Replicas()), "pod"), step.Pool.Name)
		if place.Stage != "" {
			change.Note += ", which is in " + place.Stage
		}
		return &change, err
	}
	change, err := c.Change(without(before.Object(), records...), without(after.Object(), records...))
	if err != nil || bytes.Equal(change.Before, change.After) && !slices.ContainsFunc(records, func(key string) bool {
		return key != rollout.StampAnnotation && before.GetAnnotations()[key] != after.GetAnnotations()[key]
	}) {
		return nil, err
	}
	var scaling string
	if before.Replicas() != after.Replicas() {
		scaling = fmt.Sprintf("scales from %d to %s", before.Replicas(), inspect.Count(int(after.Replicas()), "pod"))
	}
	pods := restarted(before, after)
	if pods == 0 {
		change.Note = cmp.Or(scaling, "restarts no pod") + " in pool " + step.Pool.Name
		return &change, nil
	}
	// Only a new pod template waits for its wave.
	if !step.Starts {
		place.Stage = ""
	}
	change.Action, change.Note = inspect.Restart, sentence("restarts "+inspect.Count(pods, "pod")+" in "+where(step, place), scaling)
	return &change, nil
}

// records are the annotations on a workload that would only clutter a diff.
var records = []string{plan.RenderedAnnotation, plan.StampAnnotation, plan.ReplicasAnnotation, rollout.StampAnnotation}

func without(object client.Object, annotations ...string) client.Object {
	object = object.DeepCopyObject().(client.Object)
	for _, key := range annotations {
		delete(object.GetAnnotations(), key)
	}
	return object
}

func restarted(before, after workload.Workload) int {
	set, isSet := after.Object().(*appsv1.StatefulSet)
	if equality.Semantic.DeepEqual(before.Pod(), after.Pod()) || isSet && set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return 0
	}
	return int(min(before.Replicas(), after.Replicas()))
}

// outcome returns a pool's workload before and after its step. after is nil if nothing is written.
func outcome(ctx context.Context, c *inspect.Cluster, app *plan.App, step plan.Step) (before, after workload.Workload, err error) {
	var raw *unstructured.Unstructured
	switch step.Action {
	case plan.Leave:
		return nil, nil, nil
	case plan.Claim, plan.Adopt, plan.Patch:
		return step.Live, step.TakenOver(), nil
	case plan.Hold:
		raw = &unstructured.Unstructured{}
		raw.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(step.Live.Kind().Name))
		if err := c.Get(ctx, client.ObjectKeyFromObject(step.Live.Object()), raw); err != nil {
			return nil, nil, err
		}
	}
	intent, err := step.Intent(raw)
	if err != nil {
		return nil, nil, err
	}
	changes, err := c.Preview(ctx, ServiceName, apply.Set{Objects: []apply.Object{intent}, Owns: owner.ControlledBy(app)})
	if len(changes) == 0 || err != nil {
		return nil, nil, err
	}
	if after = app.Template.Kind().New(); changes[0].Before != nil {
		before = app.Template.Kind().New()
		err = json.Unmarshal(changes[0].Before, before.Object())
	}
	return before, after, errors.Join(err, json.Unmarshal(changes[0].After, after.Object()))
}
