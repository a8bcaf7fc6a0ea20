package plan

import (
	"slices"

	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/shared/condition"
)

// proxiesDown reports whether maintenance leaves no proxy to call.
func (p *planner) proxiesDown() bool { return layout.MastersAlone(p.cluster.Shutdown()) }

// stopped reports whether a group is to have no pods, whatever its count.
func (s *server) stopped() bool { return s.ShutDown() }

// reportShutdown keeps the condition from which [layout.Cluster.Shutdown] knows the level in force.
func (p *planner) reportShutdown() {
	var step Step
	switch level := p.cluster.Shutdown(); level {
	case "":
		step.Forget = []string{layout.ConditionMaintenance}
	case p.cluster.Maintenance().Shutdown:
		step.Conditions = append(step.Conditions, condition.True(layout.ConditionMaintenance, string(level), "shutdown %s is in force", level))
	default:
		step.Conditions = append(step.Conditions, condition.True(layout.ConditionMaintenance, string(level),
			"shutdown %s stays in force until the update, or the change of master cells, has ended", level))
	}
	p.Steps = append(p.Steps, step)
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

// followMasters gives a stopped group the addresses of the masters that now run. The plan may
// hold back the group's own changes, but with the old addresses it could not start again.
func (p *planner) followMasters(s *server) {
	primary := p.servers[p.cluster.Primary().Title()]
	if s.Kind.Type == ytv1.ComponentMaster || s.applied.stored == nil || s.live == nil || ptr.Deref(s.live.spec.Replicas, 1) > 0 || len(s.pods) > 0 ||
		!condition.IsTrue(p.cluster, layout.ConditionMaintenance) || s.badOverride != nil {
		return
	}
	if running := primary.applied.Config[layout.ClientConfig]; config.WithMasters(running, primary.wanted.Config[layout.ClientConfig]) != running {
		return
	}
	was, wanted := s.applied, s.wanted.configMaps()
	for name, files := range was.configMaps() {
		data := layout.Merge(files)
		for file, text := range files {
			if data[file] = config.WithMasters(text, wanted[name][file]); data[file] != text {
				s.applied = s.applied.after(was)
			}
		}
		s.applied.setConfig(name, data)
	}
}
