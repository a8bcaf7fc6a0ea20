package admit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/services/edge-apps/internal/tweak"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/inspect"
)

// madeUp is the name of a made-up pool where no rule gives one.
const madeUp = "sample"

// Sample is one pool's workload, for the API server to judge in place of all that are like it.
type Sample struct {
	Workload workload.Template
	// Where names the pool and its rules. It is empty if no rule matches the pool.
	Where string
}

// Fault is something wrong with the workloads of some pools.
type Fault struct {
	Field         *field.Path
	Detail, Where string
}

// Refusal returns the fault as a reason to refuse a request.
func (f Fault) Refusal() *field.Error {
	if f.Where == "" {
		return field.Invalid(f.Field, field.OmitValueType{}, f.Detail)
	}
	return field.Invalid(f.Field, field.OmitValueType{}, f.Detail+" ("+f.Where+")")
}

// Samples renders one workload for each distinct combination of rules. They cover the
// selected pools, and a made-up pool for each rule that has none yet. o may be nil.
func Samples(app *plan.App, o *v1alpha1.YurtAppOverrider, existing []v1beta1.NodePool) ([]Sample, []Fault) {
	rules := app.Rules(o)
	alike := map[string][]*v1beta1.NodePool{}
	for _, p := range samplePools(app, rules, existing) {
		shape := rules.For(p.Name, pool.Labels(p)).Shape()
		alike[shape] = append(alike[shape], p)
	}
	var samples []Sample
	var faults []Fault
	for _, shape := range slices.Sorted(maps.Keys(alike)) {
		p := slices.MinFunc(alike[shape], harderName)
		w, err := app.Render(p, o)
		if failed, ok := errors.AsType[*tweak.Error](err); ok {
			faults = append(faults, Fault{failed.Field, failed.Problem, describe(p, len(alike[shape])-1)})
			continue
		}
		var where string
		if changes := rules.For(p.Name, pool.Labels(p)); !changes.Empty() {
			where = describe(p, len(alike[shape])-1) + ", after " + changes.Key()
		}
		if err != nil {
			faults = append(faults, Fault{TemplatePath(app), err.Error(), where})
			continue
		}
		// No workload's name ends in a vowel, so this one is judged alone and not as an update.
		w.SetName(w.GetName()[:len(w.GetName())-1] + "a")
		samples = append(samples, Sample{w, where})
	}
	return samples, faults
}

func describe(p *v1beta1.NodePool, others int) string {
	text := "in pool " + p.Name
	if p.UID == "" {
		text = "in a future pool " + p.Name
	}
	if others > 0 {
		text += fmt.Sprintf(" and %s like it", inspect.Count(others, "other"))
	}
	return text
}

// harderName puts first the real pool whose name is likeliest to be refused in place of a placeholder.
func harderName(a, b *v1beta1.NodePool) int {
	return cmp.Or(
		cmp.Compare(len(b.UID), len(a.UID)),
		cmp.Compare(strings.Count(b.Name, "."), strings.Count(a.Name, ".")),
		cmp.Compare(len(b.Name), len(a.Name)),
		cmp.Compare(a.Name, b.Name),
	)
}

func samplePools(app *plan.App, rules tweak.Rules, existing []v1beta1.NodePool) []*v1beta1.NodePool {
	var pools []*v1beta1.NodePool
	add := func(p *v1beta1.NodePool) {
		// That a pool's name is unusable is not the app's fault.
		if len(validation.IsDNS1123Subdomain(p.Name))+len(validation.IsValidLabelValue(p.Name)) == 0 {
			pools = append(pools, p)
		}
	}
	byName := map[string]*v1beta1.NodePool{}
	for i := range existing {
		if byName[existing[i].Name] = &existing[i]; app.Selects(&existing[i]) {
			add(&existing[i])
		}
	}

	var selector *metav1.LabelSelector
	if app.Set == nil {
		selector = app.Daemon.Spec.NodePoolSelector
	} else {
		selector = app.Set.Spec.NodePoolSelector
		for _, name := range app.Set.Spec.Pools {
			if byName[name] == nil {
				add(futurePool(name, selector))
			}
		}
	}
	for _, t := range rules.Tweaks {
		matched := slices.ContainsFunc(pools, func(p *v1beta1.NodePool) bool {
			matches, _ := tweak.Matches(t, p.Name, pool.Labels(p))
			return matches
		})
		switch {
		case matched:
		case len(t.Pools) > 0:
			add(cmp.Or(byName[t.Pools[0]], futurePool(t.Pools[0], selector)))
		case t.NodePoolSelector != nil:
			add(futurePool(madeUp, selector, t.NodePoolSelector))
		}
	}
	if rules.Overrider != nil {
		for _, entry := range rules.Overrider.Entries {
			i := slices.IndexFunc(entry.Pools, func(name string) bool { return !strings.HasPrefix(name, "-") })
			if i >= 0 && !slices.ContainsFunc(pools, func(p *v1beta1.NodePool) bool { return tweak.Covers(entry, p.Name) }) {
				name := strings.Replace(entry.Pools[i], "*", madeUp, 1)
				add(cmp.Or(byName[name], futurePool(name, selector)))
			}
		}
	}
	if len(pools) == 0 {
		add(futurePool(madeUp, selector))
	}
	return pools
}

// futurePool makes up a pool with the labels that the selectors ask for.
func futurePool(name string, selectors ...*metav1.LabelSelector) *v1beta1.NodePool {
	wanted := labels.Set{}
	for _, selector := range selectors {
		if selector == nil {
			continue
		}
		for _, r := range selector.MatchExpressions {
			value, has := wanted[r.Key]
			switch {
			case r.Operator == metav1.LabelSelectorOpIn && len(r.Values) > 0:
				wanted[r.Key] = r.Values[0]
			case r.Operator == metav1.LabelSelectorOpExists && !has,
				r.Operator == metav1.LabelSelectorOpNotIn && has && slices.Contains(r.Values, value):
				wanted[r.Key] = madeUp
			case r.Operator == metav1.LabelSelectorOpDoesNotExist:
				delete(wanted, r.Key)
			}
		}
		maps.Copy(wanted, selector.MatchLabels)
	}
	p := &v1beta1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: wanted}, Spec: v1beta1.NodePoolSpec{Type: v1beta1.Edge}}
	if strings.EqualFold(wanted[v1beta1.NodePoolTypeLabel], string(v1beta1.Cloud)) {
		p.Spec.Type = v1beta1.Cloud
	}
	return p
}

// Frozen finds the pools in which rules would change what a running workload holds immutable.
func Frozen(app *plan.App, o *v1alpha1.YurtAppOverrider, steps []plan.Step) []Fault {
	if app.Template.Kind() != workload.StatefulSet {
		return nil
	}
	pools := map[string][]*v1beta1.NodePool{}
	for _, step := range steps {
		if step.Live == nil {
			continue
		}
		if w, err := app.Render(step.Pool, o); err == nil {
			for _, name := range frozen(w.Workload, step.Live) {
				pools[name] = append(pools[name], step.Pool)
			}
		}
	}
	var faults []Fault
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		faults = append(faults, Fault{
			TemplatePath(app).Child("spec", name), "a running StatefulSet cannot change its " + name + "; take the pool out of the app first",
			describe(pools[name][0], len(pools[name])-1),
		})
	}
	return faults
}
