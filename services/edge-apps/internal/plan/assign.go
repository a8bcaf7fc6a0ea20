package plan

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
)

// PoolOf returns the pool that a workload serves, or "". Its selector cannot be
// edited, so that is believed before its metadata.
func (a *App) PoolOf(w workload.Workload) string {
	var fromSelector string
	if w.Selector() != nil {
		fromSelector = w.Selector().MatchLabels[v1beta1.PoolNameLabel]
	}
	return cmp.Or(fromSelector, a.kind.namedPool(w))
}

// assign returns the workload that serves each pool, and puts the rest on the plan's lists.
func (p *Plan) assign(workloads []workload.Workload, pools map[string]*v1beta1.NodePool) map[string]workload.Workload {
	a := p.App
	var candidates []workload.Workload
	for _, w := range workloads {
		owned := metav1.IsControlledBy(w, a)
		if !owned && metav1.GetControllerOfNoCopy(w) != nil {
			continue
		}
		matches := a.Matches(w)
		selected := pools[a.PoolOf(w)] != nil
		leaving := w.GetDeletionTimestamp() != nil
		// Older releases of OpenYurt did not label a set's workloads.
		unlabelled := a.Set != nil && !metav1.HasLabel(*w.Meta(), v1beta1.SetLabel)
		switch {
		case !owned:
			// An orphan that we would only delete is better left alone.
			if matches && selected && !leaving && a.kind.namedPool(w) != "" {
				candidates = append(candidates, w)
			}
		case (matches || unlabelled) && selected:
			candidates = append(candidates, w)
		case leaving:
		case matches && a.PoolOf(w) != "":
			p.Retired = append(p.Retired, w)
		default:
			p.Released = append(p.Released, w)
		}
	}

	serving := make(map[string]workload.Workload, len(candidates))
	slices.SortFunc(candidates, better)
	for _, w := range candidates {
		switch name := a.PoolOf(w); {
		case serving[name] == nil:
			serving[name] = w
		case !metav1.IsControlledBy(w, a):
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
