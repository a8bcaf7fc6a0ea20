package forecast

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/controller"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/release"
	"quintet.dev/services/ytsaurus/internal/remote"
	"quintet.dev/shared/condition"
)

// maxPasses is enough for some fifty updates in a row.
const maxPasses = 2000

// Inputs are what a controller has besides the namespace's children.
type Inputs struct {
	Domain string
	// Overrides and Admin are what the spec names, or nil.
	Overrides *corev1.ConfigMap
	Admin     *corev1.Secret
}

// Run forecasts for a Ytsaurus, a release or a remote group, which it does not change. It must have a UID.
func (w *World) Run(ctx context.Context, object client.Object, in Inputs) (Forecast, error) {
	r := &run{World: w, effects: map[string]*Effect{}}
	var pass func() error
	switch o := object.DeepCopyObject().(type) {
	case *ytv1.Ytsaurus:
		w.clusters[o.Name] = o
		c := &clusterRun{run: r, yt: o, in: in}
		pass = func() error { return c.pass(ctx) }
	case *ytv1.Chyt, *ytv1.Spyt:
		pass = func() error { return r.releasePass(ctx, o.(release.Object), in) }
	default:
		pass = func() error { return r.remotePass(ctx, object, in) }
	}
	for range maxPasses {
		before := r.writes
		if err := errors.Join(ctx.Err(), pass()); err != nil {
			return Forecast{}, err
		}
		if r.writes == before {
			return r.result(), nil
		}
		w.now = w.now.Add(time.Second)
	}
	r.Blocker = condition.Waiting("TooLong", "the work goes on beyond what is shown here")
	return r.result(), nil
}

// complete gives an observation the forecast's clock and tokens.
func (r *run) complete(seen *plan.Observed) {
	seen.Now = r.now
	if r.SecretsHidden {
		seen.NewToken = func() string { return plan.Sealed }
	}
}

// wait lets the time pass after which a failed job runs again.
func (r *run) wait(pause time.Duration) {
	if pause > 0 {
		r.now = r.now.Add(pause)
		r.writes++
	}
}

func (r *run) report(object condition.Object, set []metav1.Condition, forget []string) {
	for _, c := range set {
		c.ObservedGeneration = object.(client.Object).GetGeneration()
		condition.Set(object, r.now, c)
	}
	condition.Remove(object, forget...)
}

type clusterRun struct {
	*run
	yt       *ytv1.Ytsaurus
	in       Inputs
	outcomes map[string]plan.Outcome
	// primed is set once hidden Secrets have been stood in for.
	primed bool
}

func (r *clusterRun) pass(ctx context.Context) error {
	seen, err := controller.Observe(ctx, r, r.yt)
	if err != nil {
		return err
	}
	r.complete(&seen)
	seen.Overrides, seen.Admin, seen.Outcomes = r.in.Overrides, r.in.Admin, r.outcomes
	next, problem := plan.Cluster(layout.Cluster{Ytsaurus: r.yt, Domain: r.in.Domain}, seen)
	r.Blocker = errors.Join(problem, next.Blocker)
	switch {
	case problem != nil:
	case r.SecretsHidden && !r.primed:
		r.prime(next)
	default:
		return r.carryOut(next)
	}
	return nil //nolint:nilerr // The problem is the forecast's blocker.
}

// prime makes a plan's Secrets and nothing else, since the rest of it takes them to be lost.
func (r *clusterRun) prime(next plan.Plan) {
	for _, step := range next.Steps {
		for _, wanted := range step.Apply {
			if secret, ok := wanted.Object.(*corev1.Secret); ok {
				r.store(secret)
			}
		}
	}
	r.primed = true
	r.writes++
}

func (r *clusterRun) carryOut(next plan.Plan) error {
	r.locate()
	before := r.yt.Status.DeepCopy()
	for _, step := range next.Steps {
		if err := r.do(step); err != nil {
			return err
		}
		r.report(r.yt, step.Conditions, step.Forget)
	}
	r.answer(next.Calls)
	next.Store(r.yt, nil)
	r.report(r.yt, next.Conditions, nil)
	if !sameStatus(*before, r.yt.Status) {
		r.writes++
	}
	r.wait(next.RetryAfter)
	return nil
}

// sameStatus ignores the times of conditions, since a pass may set one twice.
func sameStatus(a, b ytv1.YtsaurusStatus) bool {
	same := slices.EqualFunc(a.Conditions, b.Conditions, func(x, y metav1.Condition) bool {
		x.LastTransitionTime = y.LastTransitionTime
		return x == y
	})
	a.Conditions, b.Conditions = nil, nil
	return same && equality.Semantic.DeepEqual(a, b)
}

// locate notes which step of which update the cluster is in.
func (r *clusterRun) locate() {
	steps, at := plan.StepsOf(r.yt)
	if steps == nil {
		r.update, r.step = 0, 0
		return
	}
	if r.update == 0 {
		r.Updates = append(r.Updates, Update{Groups: r.yt.Status.UpdateStatus.UpdatingComponentsSummary})
	}
	r.update, r.step = len(r.Updates), at+1
	// A revert puts other steps in their place.
	r.Updates[r.update-1].Steps = steps
}

func (r *clusterRun) answer(calls []plan.Call) {
	outcomes := map[string]plan.Outcome{}
	for _, call := range calls {
		outcomes[call.Name] = call.Assumed()
		if r.outcomes[call.Name].Ended && r.outcomes[call.Name].Digest == call.Digest {
			continue
		}
		r.writes++
		if (r.update == 0 || call.Name == plan.ConditionPatches) && !call.Checks() && !slices.Contains(r.Calls, call.Name) {
			r.Calls = append(r.Calls, call.Name)
		}
	}
	r.outcomes = outcomes
}

func (r *run) releasePass(ctx context.Context, object release.Object, in Inputs) error {
	seen, err := release.Observe(ctx, r, object)
	if err != nil {
		return err
	}
	r.complete(&seen.Observed)
	next, status := release.Next(object, seen, in.Domain), release.Status(object)
	before := status.DeepCopy()
	status.ReleaseStatus, r.Blocker = next.Phase, next.Blocker
	r.report(object, next.Conditions, next.Forget)
	if !equality.Semantic.DeepEqual(before, status) {
		r.writes++
	}
	r.wait(next.RetryAfter)
	return r.do(next.Step)
}

func (r *run) remotePass(ctx context.Context, object client.Object, in Inputs) error {
	seen, err := remote.Observe(ctx, r, object)
	if err != nil {
		return err
	}
	seen.Overrides = in.Overrides
	next := remote.Group(object, seen, in.Domain)
	r.Blocker = next.Blocker
	step := plan.Step{Delete: next.Delete, Apply: next.Apply}
	if next.Roll != nil {
		step.Roll = &plan.Roll{From: next.Roll.From, To: next.Roll.To}
	}
	return r.do(step)
}
