package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// keptRevisions is how many of an app's newest revisions stay, beside the one in force.
const keptRevisions = 10

// gate has a Promoted stage take its pinned revisions in place of what is offered.
func (p planner) gate(in *intake) {
	in.arriving, in.pinned = map[slot]offer{}, map[string]string{}
	for _, app := range slices.Sorted(maps.Keys(in.stage.Spec.Revisions)) {
		hash := in.stage.Spec.Revisions[app]
		objects, err := p.readRevision(in.stage, app, hash)
		if err != nil {
			in.badPins = append(in.badPins, condition.Invalid("UnknownRevision", "%s", badPin(app, hash, err)))
			continue
		}
		in.pinned[app] = hash
		for at, object := range objects {
			if rival, taken := in.arriving[at]; taken {
				in.arriving[at] = offer{origin: object, app: app}
				in.declined[at] = objection("TwoApps",
					"it is in the pinned revisions of both %s and %s; pin a newer one of the app that it has left", rival.app, app)
				continue
			}
			in.arriving[at] = offer{object: object, origin: cmp.Or(in.offered[at].origin, object), app: app}
		}
	}
	for at, offered := range in.offered {
		if bringsValues(offered.object) || offered.object == nil && holdsValues(in.live[at]) {
			in.arriving[at] = offered
		}
	}
}

func badPin(app, hash string, err error) string {
	return fmt.Sprintf("spec.revisions[%s]: %q: %v, so the app stays as it is; pin one that status.apps lists", app, hash, err)
}

// gated reports whether a copy changes only with a pin.
func (in *intake) gated(at slot) bool {
	return in.stage.Sync == v1alpha1.SyncPromoted && !holdsValues(in.live[at])
}

// planRevisions stores what has rolled out upstream, trims the old, and lists the rest.
// The status shows only what is stored, so whatever it shows can be pinned.
func (p planner) planRevisions(result *Result, in *intake) error {
	stored := map[string][]*appsv1.ControllerRevision{}
	for _, app := range in.stage.Status.Apps {
		if app.Current != "" {
			// What is in force stays on record, even if its revision has been deleted.
			stored[app.Name] = nil
		}
	}
	for i := range in.stage.Revisions {
		if revision := &in.stage.Revisions[i]; p.MayWrite(revision) {
			stored[appOf(revision)] = append(stored[appOf(revision)], revision)
		}
	}
	for _, app := range slices.Sorted(maps.Keys(stored)) {
		slices.SortFunc(stored[app], func(a, b *appsv1.ControllerRevision) int {
			return cmp.Or(cmp.Compare(b.Revision, a.Revision), cmp.Compare(a.Name, b.Name))
		})
		p.listApp(result, in, app, stored[app])
	}
	if in.before.stage.Unavailable != "" {
		return nil
	}

	var errs []error
	ripe := p.ripe(in, slices.Collect(maps.Keys(stored)))
	for _, app := range slices.Sorted(maps.Keys(ripe)) {
		errs = append(errs, p.offerRevision(result, app, ripe[app], stored[app]))
	}
	return errors.Join(errs...)
}

func (p planner) listApp(result *Result, in *intake, app string, newestFirst []*appsv1.ControllerRevision) {
	status := v1alpha1.AppStatus{Name: app, Current: cmp.Or(in.pinned[app], inForce(in.stage.Status, app))}
	if len(newestFirst) > 0 {
		status.Offered = hashOf(newestFirst[0])
	}
	pins := slices.Collect(maps.Values(in.stage.Spec.Revisions))
	for i, revision := range newestFirst {
		switch hash := hashOf(revision); {
		case hash == status.Current || hash == status.Offered:
		case i < keptRevisions || slices.Contains(pins, hash) || !p.isCopy(revision):
			status.History = append(status.History, hash)
		default:
			result.Prune = append(result.Prune, revision)
		}
	}
	result.Apps = append(result.Apps, status)
}

func inForce(status v1alpha1.EnvironmentStatus, app string) string {
	if i := slices.IndexFunc(status.Apps, func(a v1alpha1.AppStatus) bool { return a.Name == app }); i >= 0 {
		return status.Apps[i].Current
	}
	return ""
}

// ripe returns the objects of each app that has rolled out upstream. An app that is
// known here and gone there is ripe and empty.
func (p planner) ripe(in *intake, known []string) map[string]map[slot]client.Object {
	for at, object := range in.live {
		if p.isCopy(object) && in.gated(at) {
			known = append(known, appOf(object))
		}
	}
	apps, unripe := map[string]map[slot]client.Object{}, sets.New[string]()
	for _, app := range known {
		apps[app] = map[slot]client.Object{}
	}
	for at, offered := range in.offered {
		switch app := appOf(cmp.Or(offered.object, offered.origin)); {
		case bringsValues(offered.object), offered.object == nil && holdsValues(offered.origin):
		case offered.object == nil, at.kind == v1alpha1.KindDeployment && !p.hasRun(in.before, at):
			unripe.Insert(app)
		case apps[app] == nil:
			apps[app] = map[slot]client.Object{at: offered.object}
		default:
			apps[app][at] = offered.object
		}
	}
	maps.DeleteFunc(apps, func(app string, _ map[slot]client.Object) bool { return unripe.Has(app) })
	return apps
}

// hasRun reports whether the Deployment that a stage passes on has rolled out there.
// A copy passes on its plan, so it must also have been written from that plan: just
// after a change at the source, it is the old pods that are all available.
func (p planner) hasRun(in *intake, at slot) bool {
	live, exists := in.live[at].(*appsv1.Deployment)
	if !exists || !RolledOut(live) {
		return false
	}
	if _, planned := in.arriving[at]; !planned || !p.MayWrite(live) {
		return true
	}
	next, _ := p.planCopy(in, at, in.stage.Spec.Overrides)
	if next == nil {
		return false
	}
	hash, err := apply.Object{Object: next.Planned, Keep: next.Keep}.Hash()
	return err == nil && hash == live.Annotations[apply.HashAnnotation]
}

// RolledOut reports whether all of a Deployment's pods are of its present spec, and available.
func RolledOut(deployment *appsv1.Deployment) bool {
	wanted, status := *cmp.Or(deployment.Spec.Replicas, new(int32(1))), deployment.Status
	return status.ObservedGeneration >= deployment.Generation &&
		status.UpdatedReplicas >= wanted && status.Replicas == status.UpdatedReplicas && status.AvailableReplicas >= wanted
}

// offerRevision makes these objects the app's newest revision. One that is stored
// already, as after a rollback upstream, only gets a higher number.
func (p planner) offerRevision(result *Result, app string, objects map[slot]client.Object, newestFirst []*appsv1.ControllerRevision) error {
	revision, err := p.newRevision(app, objects)
	if err != nil {
		return fmt.Errorf("encoding a revision of app %s: %w", app, err)
	}
	for _, other := range newestFirst {
		if other.Name != revision.Name {
			revision.Revision = other.Revision
			break
		}
	}
	revision.Revision++

	all := p.Target().Revisions
	if i := slices.IndexFunc(all, func(r appsv1.ControllerRevision) bool { return r.Name == revision.Name }); i >= 0 {
		if _, err := p.readRevision(p.Target(), app, hashOf(revision)); err != nil {
			return condition.Invalid("Conflict", "app %s cannot be offered: %v; delete it", app, err)
		}
		if all[i].Revision >= revision.Revision && appOf(&all[i]) == app {
			return nil
		}
		wanted := revision
		revision = all[i].DeepCopy()
		revision.Revision, revision.Labels = wanted.Revision, labels.Merge(revision.Labels, wanted.Labels)
	}
	result.Store = append(result.Store, revision)
	return nil
}
