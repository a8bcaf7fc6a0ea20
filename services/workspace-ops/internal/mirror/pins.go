package mirror

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/shared/condition"
)

// PinWarnings says what each changed pin will restart or delete, given the
// ControllerRevisions in the Environment's namespace.
func PinWarnings(old, environment *v1alpha1.Environment, revisions []appsv1.ControllerRevision) []string {
	p := newPlanner(Chain{}, All())
	read := func(app, hash string) (map[slot]client.Object, error) {
		if i := slices.IndexFunc(revisions, func(r appsv1.ControllerRevision) bool { return r.Name == RevisionPrefix+hash }); i >= 0 {
			return p.decode(&revisions[i], app)
		}
		return nil, errNoRevision
	}
	var warnings []string
	for _, app := range slices.Sorted(maps.Keys(environment.Spec.Revisions)) {
		hash := environment.Spec.Revisions[app]
		if before, had := old.Spec.Revisions[app]; had && before == hash {
			continue
		}
		if old.Status.Sync != v1alpha1.SyncPromoted {
			warnings = append(warnings, fmt.Sprintf("spec.revisions[%s]: has no effect unless this environment's sync is Promoted", app))
			continue
		}
		next, err := read(app, hash)
		if err != nil {
			warnings = append(warnings, badPin(app, hash, err))
			continue
		}
		costs := []string{"no earlier revision is in force, so any copies of this app that are here are changed to match it, or deleted"}
		if current, err := read(app, cmp.Or(inForce(old.Status, app), old.Spec.Revisions[app])); err == nil {
			costs = p.costs(current, next)
		}
		for _, cost := range costs {
			warnings = append(warnings, fmt.Sprintf("spec.revisions[%s]: %s", app, cost))
		}
	}
	return warnings
}

func (p planner) costs(current, next map[slot]client.Object) (costs []string) {
	var restarted, deleted, released []string
	for _, at := range inOrder(current) {
		before, isDeployment := current[at].(*appsv1.Deployment)
		switch after := next[at]; {
		// Whether a Secret stays rests on what the environment has filled in, which is not read here.
		case after == nil && (at.kind == v1alpha1.KindSecret || p.kinds[at.kind].Outlives(current[at])):
			released = append(released, at.String())
		case after == nil:
			deleted = append(deleted, at.String())
		case isDeployment && !equality.Semantic.DeepEqual(before.Spec.Template, after.(*appsv1.Deployment).Spec.Template):
			restarted = append(restarted, at.name)
		}
	}
	if len(restarted) > 0 {
		costs = append(costs, "replaces the pods of Deployment "+condition.Names(restarted))
	}
	if len(deleted) > 0 {
		costs = append(costs, "deletes "+condition.Names(deleted))
	}
	if len(released) > 0 {
		costs = append(costs, "stops mirroring "+condition.Names(released)+"; any data stays")
	}
	return costs
}
