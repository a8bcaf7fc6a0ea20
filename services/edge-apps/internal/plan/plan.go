package plan

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/revision"
	"quintet.dev/services/edge-apps/internal/rollout"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

// Seen is what was observed. The plan changes none of it, so it may be the cache's own.
type Seen struct {
	Pools []v1beta1.NodePool
	// Workloads are those of the template's kind, and Revisions and Overriders all, in
	// the app's namespace, whoever owns them.
	Workloads  []workload.Workload
	Revisions  []appsv1.ControllerRevision
	Overriders []v1alpha1.YurtAppOverrider
	Now        time.Time
	// Settled has, by pool, what earlier passes found to need no write. It only saves work.
	Settled map[string]Settled
}

// Plan is what an app needs.
type Plan struct {
	App *App
	// Invalid says why nothing may be written. Only Overrider and Unjudged are then of use.
	Invalid error
	// Target is the revision of the app's spec. Revision names the one that pools are to
	// run, which is another during a rollback.
	Target   revision.Target
	Revision string
	// Overrider is the one that applies, or nil. Ignored are the younger ones of the same subject.
	Overrider *v1alpha1.YurtAppOverrider
	Ignored   []*v1alpha1.YurtAppOverrider
	// Unjudged is set while a workload has no record of ours. Until it has, only the app's
	// observed generation tells whether OpenYurt had finished with it.
	Unjudged bool

	// Steps has one for each selected pool, in name order.
	Steps []Step
	// Rollout is the decision behind the steps.
	Rollout rollout.Decision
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

	history *history
	wanted  version
	// input has a pool for each step.
	input rollout.Input
}

// Plan returns what the app needs.
func (a *App) Plan(seen Seen) Plan {
	p := Plan{App: a, Target: revision.Find(a.history(), seen.Revisions)}
	p.Overrider, p.Ignored = a.bind(seen.Overriders)
	p.history = a.historyOf(p.Target.Revision.Name, seen.Revisions)
	pools := map[string]*v1beta1.NodePool{}
	for i := range seen.Pools {
		if candidate := &seen.Pools[i]; a.Selects(candidate) {
			pools[candidate.Name] = candidate
		}
	}
	serving := p.assign(seen.Workloads, pools)
	for _, w := range serving {
		p.Unjudged = p.Unjudged || firstSight(w)
	}
	if err := p.aim(seen.Now); err != nil {
		return Plan{App: a, Invalid: err, Target: p.Target, Overrider: p.Overrider, Unjudged: p.Unjudged}
	}

	basis := fmt.Sprint(a.UID, a.Generation, a.caughtUp, a.Annotations[ResyncAnnotation], "/", p.input.Target)
	var names sets.Set[string]
	for _, name := range sets.List(sets.KeySet(pools)) {
		step := Step{Pool: pools[name], Action: Leave, Live: serving[name]}
		if step.Live == nil {
			if names == nil {
				names = namesOf(seen.Workloads)
			}
			step.name = a.workloadName(name, names)
			names.Insert(step.name)
		}
		if !step.recall(basis, seen.Settled[name]) {
			p.assess(&step)
		}
		p.Steps, p.input.Pools = append(p.Steps, step), append(p.input.Pools, step.member())
	}
	p.nameRunningRevisions()
	p.decide()

	inUse := sets.New(p.Revision)
	for _, w := range seen.Workloads {
		inUse.Insert(w.Pod().Labels[v1beta1.RevisionLabel])
	}
	for _, member := range p.input.Pools {
		inUse.Insert(member.Revision)
	}
	p.expire(seen, inUse)
	return p
}

func (p *Plan) expire(seen Seen, inUse sets.Set[string]) {
	p.Expired = revision.Expired(p.App, seen.Revisions, p.Target.Revision.Name, int(ptr.Deref(p.App.historyLimit, DefaultHistoryLimit)), inUse)
}

func namesOf(workloads []workload.Workload) sets.Set[string] {
	names := make(sets.Set[string], len(workloads))
	for _, w := range workloads {
		names.Insert(w.GetName())
	}
	return names
}

func (a *App) bind(overriders []v1alpha1.YurtAppOverrider) (bound *v1alpha1.YurtAppOverrider, ignored []*v1alpha1.YurtAppOverrider) {
	bound = OverriderOf(a.Object, overriders)
	for i := range overriders {
		if o := OverriderOf(a.Object, overriders[i:i+1]); o != nil && o != bound {
			ignored = append(ignored, o)
		}
	}
	return bound, ignored
}

// aim reads the app's annotations, and picks the version that pools are to run.
func (p *Plan) aim(now time.Time) error {
	policy, errs := rollout.Parse(p.App.Annotations)
	if len(errs) > 0 {
		return condition.Invalid("InvalidSpec", "%v", errs.ToAggregate())
	}
	if err := policy.CheckRollback(p.history.names); err != nil {
		return condition.Invalid("InvalidSpec", "%v", err)
	}
	p.Revision = p.Target.Revision.Name
	if policy.RollbackTo != "" {
		p.Revision = policy.RollbackTo
	}
	var ok bool
	if p.wanted, ok = p.history.version(p.Revision); !ok {
		return condition.Invalid("InvalidSpec", "annotation %s: ControllerRevision %s holds no %s; name another",
			rollout.RollbackAnnotation, p.Revision, p.App.Template.Kind().Field)
	}
	p.input = rollout.Input{
		Policy: policy, Revision: p.Revision, History: p.history.names, Now: now,
		Target:      rollout.Target(p.Revision, []byte(p.App.Rules(p.Overrider).Fingerprint())),
		Progressing: condition.Get(p.App.Object.(condition.Object), rollout.Progressing),
	}
	return nil
}

// decide asks which pools may start, and finishes each step whose answer is new.
func (p *Plan) decide() {
	before := p.Rollout.Steps
	p.Rollout = rollout.Decide(p.input)
	for i := range p.Steps {
		step := &p.Steps[i]
		was, decided := before[step.Pool.Name]
		if turn := p.Rollout.Steps[step.Pool.Name]; !decided || turn != was {
			p.finish(step, turn)
		}
	}
}

// Refused returns the plan as it is once the API server has refused to start these pools,
// given by name with the cause. They count as failed, which may halt the rollout.
func (p Plan) Refused(causes map[string]string) Plan {
	p.Steps, p.input.Pools = slices.Clone(p.Steps), slices.Clone(p.input.Pools)
	for i := range p.input.Pools {
		if cause, ok := causes[p.input.Pools[i].Name]; ok {
			p.input.Pools[i].Refused = cause
		}
	}
	p.decide()
	return p
}

// Staged reports whether the app asks for a staged rollout.
func (p Plan) Staged() bool { return p.input.Policy.Staged }

// NeedsFreshReads reports whether the plan makes, takes over, restarts or deletes something.
// Each kind is cached apart, so caches can show a state that never existed: such a plan is
// made again from what the API server has.
func (p Plan) NeedsFreshReads() bool {
	return p.Invalid != nil || p.Target.Write || p.Rollout.TakesSlots || len(p.Adopted)+len(p.Spares)+len(p.Retired)+len(p.Expired) > 0 ||
		slices.ContainsFunc(p.Steps, func(s Step) bool {
			return s.Restart || s.Rescale || s.Action != Leave && s.Action != Apply && s.Action != Hold
		})
}

// Cost says what the plan will do to running pods, now or in their turn.
func (p Plan) Cost() []string {
	var pods, pools int
	for _, step := range p.Steps {
		held := rollout.Held(step.Pool) && p.input.Policy.RollbackTo == ""
		if (step.Restart || step.Pending && !held) && step.Live.Replicas() > 0 {
			pods += int(step.Live.Replicas())
			pools++
		}
	}
	var costs []string
	if pools > 0 {
		restarts := fmt.Sprintf("restarts %s in %s", inspect.Count(pods, "pod"), inspect.Count(pools, "pool"))
		if p.Staged() && p.Rollout.Waves > 0 {
			restarts += ", in " + inspect.Count(p.Rollout.Waves, "wave")
		}
		costs = append(costs, restarts)
	}
	if len(p.Retired) > 0 {
		costs = append(costs, "deletes workloads in "+inspect.Count(len(p.Retired), "pool"))
	}
	return costs
}
