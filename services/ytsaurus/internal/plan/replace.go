package plan

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/strategy"
	"quintet.dev/services/ytsaurus/internal/update"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/shared/apply"
)

// annotationMoreConfig is on the pods of a group whose further configs have changed. Nothing else in a template follows those.
const annotationMoreConfig = "quintet.dev/more-config-hash"

// Roll replaces a workload with a merge patch, and only the very version that was seen. A
// server-side apply would keep whatever another operator had put in the old template.
type Roll struct{ From, To client.Object }

// restart gives a live group the spec's template and configs. The record comes last: a template
// that the API server refuses is not pinned, and a workload that is ahead of its record is adopted.
func (p *planner) restart(s *server, replicas int32, how *appsv1.StatefulSetUpdateStrategy, step *Step) {
	old, next := s.applied, s.wanted.after(s.applied)
	next.Updated, next.Workload = true, *next.Workload.DeepCopy()
	if s.live.spec.Template.Annotations[annotationMoreConfig] != "" || !maps.EqualFunc(old.MoreConfig, next.MoreConfig, maps.Equal) {
		next.Workload.Template.Annotations[annotationMoreConfig] = component.Hash(next.MoreConfig)
	}
	s.applied, s.outdated, s.behind = next, nil, false

	object, template := s.workloadObject(replicas)
	if phase := s.live.spec.Template.Annotations[component.AnnotationPhase]; phase != "" && p.initializing() {
		template.Annotations[component.AnnotationPhase] = phase
	}
	services := p.services(s)
	step.Apply = slices.Concat(step.Apply, p.configMaps(s), services[:1])
	step.Roll = s.roll(replicas, template, how)
	step.Roll.To.SetAnnotations(layout.Merge(s.live.GetAnnotations(), object.GetAnnotations()))
	step.Then = append([]apply.Object{next.object(s.Group)}, services[1:]...)
	p.Risky = true
}

// roll leaves the template and the strategy as they are if they are nil.
func (s *server) roll(replicas int32, template *corev1.PodTemplateSpec, how *appsv1.StatefulSetUpdateStrategy) *Roll {
	to := s.live.DeepCopyObject().(client.Object)
	switch to := to.(type) {
	case *appsv1.StatefulSet:
		to.Spec.Replicas, to.Spec.Template, to.Spec.UpdateStrategy = &replicas, ptr.Deref(template, to.Spec.Template), ptr.Deref(how, to.Spec.UpdateStrategy)
	case *appsv1.Deployment:
		to.Spec.Replicas, to.Spec.Template = &replicas, ptr.Deref(template, to.Spec.Template)
	}
	return &Roll{s.live.Object, to}
}

// atOnce has Kubernetes replace every pod, whatever strategy an earlier update left.
func atOnce() *appsv1.StatefulSetUpdateStrategy {
	return &appsv1.StatefulSetUpdateStrategy{
		Type:          appsv1.RollingUpdateStatefulSetStrategyType,
		RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(0))},
	}
}

// keep repairs a group's objects from its record, at a size.
func (p *planner) keep(s *server, replicas int32, step *Step) {
	object, _ := s.workloadObject(replicas)
	p.keepAs(s, apply.Object{Object: object, Keep: keptFields}, replicas, step)
}

func (p *planner) keepAs(s *server, set apply.Object, replicas int32, step *Step) {
	if s.live != nil {
		// If it goes during this pass, only a risky plan may make it again.
		set.IfVersion = s.live.GetResourceVersion()
	}
	step.Apply = append(step.Apply, p.serverObjects(s, set)...)
	// A cached Ytsaurus may not know yet of the update that has stopped these pods, or started them.
	p.Risky = p.Risky || s.applied.stored == nil || s.live == nil || s.liveReplicas() != replicas
}

func (s *server) liveReplicas() int32 {
	if s.live == nil {
		return s.replicas()
	}
	return ptr.Deref(s.live.spec.Replicas, 1)
}

// hold keeps a group as it is recorded, at a size.
func (r *run) hold(s *server, replicas int32) {
	r.move(s, strategy.Move{Replicas: replicas})
}

// takes reports whether the update has a template or a config to give a group. One that cannot take the spec keeps its own.
func (s *server) takes() bool {
	// Another operator may have written the config and not yet the template.
	return s.refusal() == nil && (s.behind || s.live != nil && configHash(s.live.spec) != configHash(s.applied.Workload))
}

func (r *run) describe(s *server) strategy.Group {
	g := strategy.Group{Group: s.Group, Written: s.live != nil && !s.takes(), Replicas: s.replicas(), Pods: s.pods, Health: s.health}
	if s.takes() {
		g.Replicas = s.size(s.wanted)
	}
	if s.live != nil {
		g.Live = s.live.Object
	}
	if !r.silent() {
		g.Ask = r.answer
	}
	return g
}

func (r *run) answer(call strategy.Call) strategy.Answer {
	outcome, v := r.ask(call.Name, Call{Name: call.Name, Digest: call.Digest, Run: call.Run})
	return strategy.Answer{Done: v.works(), Conditions: outcome.Conditions, Err: outcome.Err, Wait: v.message}
}

// move carries out a strategy's move for a group.
func (r *run) move(s *server, m strategy.Move) verdict {
	step := Step{Vital: true}
	switch {
	case s.live == nil:
		// It is made again as recorded, but with no pod if that is not what it is to run.
		if m.Template && s.takes() {
			m.Replicas = 0
		}
		r.keep(s, m.Replicas, &step)
	case m.Template && s.takes():
		r.restart(s, m.Replicas, m.Strategy, &step)
	case m.Strategy != nil:
		step.Roll = s.roll(m.Replicas, nil, m.Strategy)
	default:
		if r.includes(s) && !s.behind && s.refusal() == nil && !yson.Same(s.applied.Patches, s.wanted.Patches) {
			s.applied = s.applied.after(s.applied)
			s.applied.Patches = s.wanted.Patches
		}
		r.keep(s, m.Replicas, &step)
	}
	r.Steps, r.touched[s.Title()] = append(r.Steps, step), true
	return r.follow(s.Title(), m)
}

func (r *run) follow(title string, m strategy.Move) verdict {
	r.note(m.Conditions...)
	r.Risky = r.Risky || m.Risky
	if m.Done {
		return done
	}
	return pending("%s: %s", title, cmp.Or(m.Wait, "it is being changed"))
}

// firstUndone is done if all are.
func firstUndone(verdicts []verdict) verdict {
	if i := slices.IndexFunc(verdicts, func(v verdict) bool { return !v.works() }); i >= 0 {
		return verdicts[i]
	}
	return done
}

// spared reports whether a group's change was taken back before any of its pods stopped.
func (r *run) spared(s *server) bool {
	return len(s.outdated) == 0 && !s.takes() && s.live != nil && s.liveReplicas() > 0 &&
		strategy.Pinned(s.Group).Mode == strategy.Bulk && !r.isNoted(s.Title()+"PodsRemovingStarted")
}

func (r *run) replacePods() verdict {
	servers := slices.DeleteFunc(slices.Clone(r.groups), r.spared)
	groups := make([]strategy.Group, len(servers))
	for i, s := range servers {
		groups[i] = r.describe(s)
	}
	var verdicts []verdict
	for i, m := range strategy.Remove(groups, r.steps.Has(update.Snapshots)) {
		verdicts = append(verdicts, r.move(servers[i], m))
	}
	return firstUndone(append(verdicts, r.departed(false)...))
}

// start brings a group up with the new spec.
func (r *run) start(s *server) verdict {
	if v := r.move(s, strategy.Create(r.describe(s))); !v.works() {
		return v
	}
	return r.running(s)
}

// running judges a group's pods. Only masters must be ready: others may need what a later step does.
func (r *run) running(s *server) verdict {
	if s.live == nil || s.liveReplicas() != s.replicas() {
		return pending("%s: its pods are starting", s.Title())
	}
	v := s.judgePods()
	if v.works() || v.status == statusStarted && s.Kind.Type != ytv1.ComponentMaster {
		return done
	}
	if !slices.ContainsFunc(s.pods, func(pod corev1.Pod) bool { return podTrouble(pod) != "" }) && v.status != statusStarted {
		// A count would be a write of the status for each pod.
		return pending("%s: its pods are starting", s.Title())
	}
	return pending("%s: %s", s.Title(), v.message)
}

func (r *run) startMasters() verdict {
	var verdicts []verdict
	for _, g := range r.groupsWhere(func(s *server) bool { return s.Kind.Type == ytv1.ComponentMaster && s.started }) {
		if s := r.servers[g.Title()]; r.includes(s) {
			verdicts = append(verdicts, r.start(s))
		} else if v := s.judgePods(); !v.works() && s.liveReplicas() > 0 {
			verdicts = append(verdicts, pending("%s: %s", s.Title(), v.message))
		}
	}
	return firstUndone(verdicts)
}

func (r *run) startOthers() verdict {
	var verdicts []verdict
	for _, g := range r.groupsWhere(func(s *server) bool { return s.Kind.Type != ytv1.ComponentMaster && s.started }) {
		switch s := r.servers[g.Title()]; {
		case r.includes(s) && !r.undoing():
			verdicts = append(verdicts, r.start(s))
		case s.Kind.Type == ytv1.ComponentDataNode && r.isNoted(dataNodesStopped):
			r.hold(s, s.replicas())
			verdicts = append(verdicts, r.running(s))
		}
	}
	return firstUndone(append(verdicts, r.departed(true)...))
}

// rescue lets a correction reach the pods that a step may be waiting for in vain: those that the update
// has started and that never got ready, and proxies that crash. Else it could never leave safe mode.
func (r *run) rescue(at int) {
	started := r.steps[:at].Has(update.PodsCreation) && !r.undoing()
	for _, g := range r.groupsWhere(func(s *server) bool { return !r.touched[s.Title()] && s.live != nil && s.liveReplicas() > 0 }) {
		s := r.servers[g.Title()]
		unready := started && r.includes(s) && g.Kind.Type != ytv1.ComponentMaster && s.takes() && !slices.ContainsFunc(s.pods, s.ready)
		if unready || g.Kind.Type == ytv1.ComponentHTTPProxy && r.mayRestart(s) {
			r.move(s, strategy.Move{Replicas: s.size(s.wanted), Template: true, Strategy: atOnce()})
		}
	}
}

// departed sees to the update's groups that have left the spec since. Their nodes must not stay
// fenced, and one that may hold data must not stay stopped, or it would be pruned as an empty one.
func (r *run) departed(restore bool) []verdict {
	var verdicts []verdict
	for _, c := range r.Update.UpdatingComponents {
		g := r.groupOf(c)
		recorded, ok := r.records[g.Title()]
		if !ok || r.servers[g.Title()] != nil {
			continue
		}
		if c.Type == ytv1.ComponentExecNode && !r.silent() && (restore || !r.steps.Has(update.Snapshots)) {
			g.Kind = layout.ExecNode
			verdicts = append(verdicts, r.follow(g.Title(), strategy.Abandon(strategy.Group{Group: g, Ask: r.answer})))
		}
		set, size := r.seen.StatefulSets[recorded.Name], ptr.Deref(recorded.Workload.Replicas, 0)
		if restore && !recorded.Stateless && set != nil && ptr.Deref(set.Spec.Replicas, 1) == 0 && size > 0 && r.cluster.Shutdown() == "" {
			stopped := server{live: &workload{set, set.Spec}}
			r.Steps, r.Risky = append(r.Steps, Step{Vital: true, Roll: stopped.roll(size, nil, nil)}), true
		}
	}
	return verdicts
}
