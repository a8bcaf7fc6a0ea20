package plan

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/services/edge-apps/internal/revision"
	"quintet.dev/services/edge-apps/internal/workload"
)

// Seen is what was observed. The plan changes none of it, so it may be the cache's own.
type Seen struct {
	Pools []v1beta1.NodePool
	// Workloads are those of the template's kind, and Revisions all, in the app's
	// namespace, whoever owns them.
	Workloads []workload.Workload
	Revisions []appsv1.ControllerRevision
}

// Plan is what an app needs.
type Plan struct {
	App    *App
	Target revision.Target
	// Steps has one for each selected pool, in name order.
	Steps []Step
	// Retired are owned workloads whose pool is gone or no longer selected.
	Retired []workload.Workload
	// Spares are owned workloads whose pool has a better one.
	Spares []workload.Workload
	// Adopted are ownerless spares. They are adopted now, to be deleted by a later pass.
	Adopted []workload.Workload
	// Released are owned workloads that the selector no longer matches.
	Released []workload.Workload
	// Expired are revisions beyond the history limit.
	Expired []*appsv1.ControllerRevision
}

// Plan returns what the app needs.
func (a *App) Plan(seen Seen) Plan {
	p := Plan{App: a, Target: revision.Find(a.history(), seen.Revisions)}
	target := p.Target.Revision.Name
	pools := map[string]*v1beta1.NodePool{}
	for i := range seen.Pools {
		if candidate := &seen.Pools[i]; a.PoolSelector.Matches(pool.Labels(candidate)) {
			pools[candidate.Name] = candidate
		}
	}
	serving := p.assign(seen.Workloads, pools)

	names, inUse := sets.New[string](), sets.New[string]()
	for _, w := range seen.Workloads {
		names.Insert(w.GetName())
		inUse.Insert(w.Pod().Labels[v1beta1.RevisionLabel])
	}
	for _, name := range sets.List(sets.KeySet(pools)) {
		step := Step{Pool: pools[name], Action: Leave, Live: serving[name]}
		r, err := a.render(name, target)
		switch {
		case err != nil:
			step.Err = err
		case step.Live == nil:
			r.SetName(a.workloadName(name, names))
			names.Insert(r.GetName())
			step.Action, step.Want = Create, r.stamped(freshStamp(step.Pool, target))
		case step.Live.GetDeletionTimestamp() == nil:
			step = a.update(step, r, target)
		}
		p.Steps = append(p.Steps, step)
	}
	limit := ptr.Deref(a.Spec.RevisionHistoryLimit, DefaultHistoryLimit)
	p.Expired = revision.Expired(a, seen.Revisions, target, int(limit), inUse)
	return p
}

// assign returns the workload that serves each pool, and puts the rest on the plan's lists.
func (p *Plan) assign(workloads []workload.Workload, pools map[string]*v1beta1.NodePool) map[string]workload.Workload {
	var candidates []workload.Workload
	for _, w := range workloads {
		owned := metav1.IsControlledBy(w, p.App)
		if !owned && metav1.GetControllerOfNoCopy(w) != nil {
			continue
		}
		matches := p.App.Matches(w)
		selected := pools[poolOf(w)] != nil
		leaving := w.GetDeletionTimestamp() != nil
		switch {
		case !owned:
			// An orphan that we would only delete is better left alone.
			if matches && selected && !leaving && w.GetAnnotations()[v1beta1.NodePoolAnnotation] != "" {
				candidates = append(candidates, w)
			}
		case matches && selected:
			candidates = append(candidates, w)
		case leaving:
		case matches && poolOf(w) != "":
			p.Retired = append(p.Retired, w)
		default:
			p.Released = append(p.Released, w)
		}
	}

	serving := map[string]workload.Workload{}
	slices.SortFunc(candidates, better)
	for _, w := range candidates {
		switch name := poolOf(w); {
		case serving[name] == nil:
			serving[name] = w
		case !metav1.IsControlledBy(w, p.App):
			p.Adopted = append(p.Adopted, w)
		case w.GetDeletionTimestamp() == nil:
			p.Spares = append(p.Spares, w)
		}
	}
	return serving
}

// better puts the readier workload first, then the older.
func better(a, b workload.Workload) int {
	ready := func(w workload.Workload) int32 {
		if w.GetDeletionTimestamp() != nil {
			return -1
		}
		return w.Progress().Ready
	}
	return cmp.Or(
		cmp.Compare(ready(b), ready(a)),
		a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time),
		cmp.Compare(a.GetName(), b.GetName()),
	)
}

// Acquires reports whether the plan makes an object or takes one over. A stale or
// partial cache would make that a mistake, so such a plan is made again from fresh reads.
func (p Plan) Acquires() bool {
	return p.Target.Write || len(p.Adopted)+len(p.Spares) > 0 || slices.ContainsFunc(p.Steps, func(s Step) bool {
		return s.Action == Create || s.Action != Leave && metav1.GetControllerOfNoCopy(s.Live) == nil
	})
}

// Retires reports whether the plan takes a pool's workload away.
func (p Plan) Retires(pool string) bool {
	return slices.ContainsFunc(p.Retired, func(w workload.Workload) bool { return poolOf(w) == pool })
}

// Cost says what the plan will do to running pods.
func (p Plan) Cost() []string {
	var pods, pools int
	for _, step := range p.Steps {
		if step.Restart && step.Live.Replicas() > 0 {
			pods += int(step.Live.Replicas())
			pools++
		}
	}
	var costs []string
	if pools > 0 {
		costs = append(costs, fmt.Sprintf("restarts %s in %s", Count(pods, "pod"), Count(pools, "pool")))
	}
	if len(p.Retired) > 0 {
		costs = append(costs, "deletes workloads in "+Count(len(p.Retired), "pool"))
	}
	return costs
}

// Count returns "1 pod" or "2 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
