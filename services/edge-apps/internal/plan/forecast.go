package plan

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/rollout"
	"quintet.dev/services/edge-apps/internal/workload"
)

// Places returns where each selected pool stands in the rollout.
func (p Plan) Places() map[string]rollout.Place { return rollout.Places(p.input) }

// Forecast is the sum of the passes to come, if every pool that is updated becomes ready. A
// pool whose turn will come has the step of that turn, and Expired is as it will be by then.
// seen must recall nothing.
func (a *App) Forecast(seen Seen) Plan {
	p := a.Plan(seen)
	if p.Invalid != nil {
		return p
	}
	places, remaining := p.Places(), map[string]workload.Workload{}
	for _, w := range seen.Workloads {
		remaining[w.GetName()] = w
	}
	for _, w := range slices.Concat(p.Retired, p.Spares, p.Adopted) {
		delete(remaining, w.GetName())
	}
	inUse := sets.New(p.Revision)
	for i := range p.Steps {
		step := &p.Steps[i]
		if step.Starts || (step.Pending || step.Live == nil) && places[step.Pool.Name].Obstacle == "" {
			p.finish(step, rollout.Step{Start: true, Revision: p.Revision})
			step.Pending = false
		}
		if step.Action != Leave {
			remaining[step.Want.GetName()] = step.Want.Workload
		}
		if step.Pending {
			inUse.Insert(p.input.Pools[i].Revision)
		}
	}
	for _, w := range remaining {
		inUse.Insert(w.Pod().Labels[v1beta1.RevisionLabel])
	}
	p.expire(seen, inUse)
	return p
}

// Ours reports whether the step's workload has been written by us before.
func (s Step) Ours() bool { return s.Live != nil && !firstSight(s.Live) }

// TakenOver returns Live as it will be after a [Claim], an [Adopt] or a [Patch], and the
// apply that follows. No dry run can tell, as the first write changes who owns what.
func (s Step) TakenOver() workload.Workload {
	w, meta := workload.Clone(s.Want.Workload), s.Live.Meta().DeepCopy()
	if !s.Rescale {
		w.SetReplicas(s.Live.Replicas())
	}
	if s.Action == Claim {
		delete(meta.Annotations, DriftedAnnotation)
		delete(meta.Annotations, ResyncAnnotation)
	}
	meta.Labels, meta.Annotations = labels.Merge(meta.Labels, w.GetLabels()), labels.Merge(meta.Annotations, w.GetAnnotations())
	if metav1.GetControllerOfNoCopy(meta) == nil {
		meta.OwnerReferences = append(meta.OwnerReferences, s.rendering.GetOwnerReferences()...)
	}
	*w.Meta() = *meta
	return w
}

// Drift names the fields in which a drifted workload differs from what the app asks for.
func (s Step) Drift() []string {
	wanted := s.rendering.stamped(s.stamp)
	wanted.SetReplicas(s.Live.Replicas())
	spec := func(w workload.Workload) any { return workload.Template{Workload: w}.Content()["spec"] }
	return differences("spec", spec(s.Live), spec(wanted.Workload))
}

// differences returns the paths at which two decoded JSON values differ.
func differences(path string, a, b any) []string {
	var paths []string
	x, isObject := a.(map[string]any)
	if y, ok := b.(map[string]any); ok && isObject {
		for _, name := range slices.Sorted(maps.Keys(sets.KeySet(x).Union(sets.KeySet(y)))) {
			paths = append(paths, differences(path+"."+name, x[name], y[name])...)
		}
		return paths
	}
	left, isList := a.([]any)
	if right, ok := b.([]any); ok && isList && len(left) == len(right) {
		for i := range left {
			paths = append(paths, differences(fmt.Sprintf("%s[%d]", path, i), left[i], right[i])...)
		}
		return paths
	}
	if !reflect.DeepEqual(a, b) {
		paths = []string{path}
	}
	return paths
}
