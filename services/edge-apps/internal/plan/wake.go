package plan

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/services/edge-apps/internal/rollout"
	"quintet.dev/services/edge-apps/internal/tweak"
)

// These take a daemon or a set as it is stored. They run for each event, so they parse no template.

// Selects reports whether an app wants a workload in the pool.
func Selects(app client.Object, p *v1beta1.NodePool) bool {
	if set, ok := app.(*v1beta1.YurtAppSet); ok {
		return slices.Contains(set.Spec.Pools, p.Name) || matches(set.Spec.NodePoolSelector, pool.Labels(p))
	}
	return matches(app.(*v1alpha1.YurtAppDaemon).Spec.NodePoolSelector, pool.Labels(p))
}

// MayAdopt reports whether an app would take a workload that has no controller for its own.
func MayAdopt(app client.Object, w metav1.Object) bool {
	if daemon, ok := app.(*v1alpha1.YurtAppDaemon); ok {
		return matches(daemon.Spec.Selector, w.GetLabels())
	}
	return w.GetLabels()[v1beta1.SetLabel] == app.GetName()
}

func matches(source *metav1.LabelSelector, have labels.Set) bool {
	selector, err := metav1.LabelSelectorAsSelector(source)
	return err == nil && selector.Matches(have)
}

// Retainted reports whether a pool that the app selects changes its taints. That alters
// no set's plan, but may keep its pods out.
func Retainted(app client.Object, before, after *v1beta1.NodePool) bool {
	return before != nil && after != nil && !equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints) && Selects(app, after)
}

// Concerns reports whether a pool's change can alter an app's plan. It takes nil for a
// pool that does not exist.
func Concerns(app client.Object, before, after *v1beta1.NodePool) bool {
	was, is := before != nil && Selects(app, before), after != nil && Selects(app, after)
	if !was || !is {
		return was != is
	}
	set, isSet := app.(*v1beta1.YurtAppSet)
	if rollout.Held(before) != rollout.Held(after) || (before.Status.ReadyNodeNum == 0) != (after.Status.ReadyNodeNum == 0) ||
		!isSet && !equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints) {
		return true
	}
	old, now := pool.Labels(before), pool.Labels(after)
	if maps.Equal(old, now) {
		return false
	}
	policy, _ := rollout.Parse(app.GetAnnotations())
	if policy.Wave(old) != policy.Wave(now) {
		return true
	}
	if !isSet {
		return false
	}
	// A rollback takes its tweaks from a revision, which is not at hand here.
	rules := tweak.Rules{Tweaks: set.Spec.Workload.WorkloadTweaks}
	return policy.RollbackTo != "" || rules.For(after.Name, old).Key() != rules.For(after.Name, now).Key()
}
