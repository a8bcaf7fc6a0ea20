package plan

import (
	"slices"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/shared/condition"
)

// proxiesDown reports whether maintenance leaves no proxy to call.
func (p *planner) proxiesDown() bool { return layout.MastersAlone(p.cluster.Shutdown()) }

// stopped reports whether a group is to have no pods, whatever its count.
func (s *server) stopped() bool { return s.ShutDown() || s.unborn }

// reportShutdown keeps the condition from which [layout.Cluster.Shutdown] knows the level in force.
func (p *planner) reportShutdown() {
	switch level := p.cluster.Shutdown(); level {
	case "":
		p.Steps = append(p.Steps, Step{Forget: []string{layout.ConditionMaintenance}})
	case p.cluster.Maintenance().Shutdown:
		p.Conditions = append(p.Conditions, condition.True(layout.ConditionMaintenance, string(level), "shutdown %s is in force", level))
	default:
		p.Conditions = append(p.Conditions, condition.True(layout.ConditionMaintenance, string(level),
			"shutdown %s stays in force until the update, or the change of master cells, has ended", level))
	}
}

// postponed reports whether a task needs what maintenance has stopped. It is not recorded, so it
// is done once that is back. Only the masters' first run is something that others cannot do without.
func (p *planner) postponed(task component.Task) (verdict, bool) {
	level := p.cluster.Shutdown()
	job, native := task.(component.Job)
	after, tables := task.Needs()
	// A job that takes a whole Secret logs in with its token, and so goes through a proxy.
	native = native && len(job.EnvFrom) == 0
	tables = tables || slices.Contains(after, component.Every(ytv1.ComponentTabletNode))
	switch {
	case p.offline():
	case level == ytv1.ShutdownEverything && job.FirstRun && p.initializing():
		return blocked("its first run needs its pods; lift spec.clusterMaintenance.shutdown"), true
	case level == ytv1.ShutdownEverything, level == ytv1.ShutdownExceptMasters && !native, level == ytv1.ShutdownTablets && tables:
		return done, true
	}
	return verdict{}, false
}

// followMasters gives a group with no pods the addresses of the masters that now run, and reports whether it
// had others. The plan may hold back the group's own changes, but with the old addresses it could not start again.
func (p *planner) followMasters(s *server, step *Step) bool {
	if s.Kind.Type == ytv1.ComponentMaster || !s.behind || s.live == nil || s.liveReplicas() > 0 || len(s.pods) > 0 {
		return false
	}
	primary := p.servers[p.cluster.Primary().Title()]
	if running := primary.applied.Config[layout.ClientConfig]; config.WithMasters(running, primary.wanted.Config[layout.ClientConfig]) != running {
		return false
	}
	next, wanted := s.applied, s.wanted.configMaps()
	for name, files := range s.applied.configMaps() {
		data := map[string]string{}
		for file, text := range files {
			data[file] = config.WithMasters(text, wanted[name][file])
		}
		next.setConfig(name, data)
	}
	if len(s.applied.changedFiles(next)) == 0 {
		return false
	}
	next.Workload = *next.Workload.DeepCopy()
	next.Workload.Template.Annotations[component.AnnotationConfigHash] = component.Hash(next.Config)
	following := *s
	following.wanted = next
	p.restart(&following, 0, nil, step)
	// No update may take the group until the next pass has seen what is left to do.
	s.outdated = nil
	return true
}
