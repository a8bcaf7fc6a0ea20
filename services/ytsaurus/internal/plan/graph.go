package plan

import (
	"slices"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/shared/condition"
)

// visit plans a component, after those that it depends on.
func (p *planner) visit(part component.Component) verdict {
	title := part.Title()
	if v, ok := p.verdicts[title]; ok {
		return v
	}
	// What a cycle in the graph would find, in place of recursing for ever.
	p.verdicts[title] = blocked("depends on itself")
	var step Step
	v := p.component(part, &step)
	if s := p.servers[title]; s != nil {
		v = s.withUpdate(v)
	}
	step.Conditions = append(step.Conditions, v.condition(title))
	p.Steps = append(p.Steps, step)
	p.verdicts[title] = v
	return v
}

// awaited returns the verdict of one who waits for the first of these that does not work yet.
// Those that the spec does not have hold nobody back.
func (p *planner) awaited(titles ...string) (verdict, bool) {
	for _, title := range titles {
		for _, other := range p.components {
			if other.Matches(title) && !p.visit(other).works() {
				return verdict{status: statusBlocked, message: "waits for " + other.Title(), cause: other.Title()}, true
			}
		}
	}
	return verdict{}, false
}

func (p *planner) component(part component.Component, step *Step) verdict {
	if part.Heaters != nil {
		return p.heaters(part, step)
	}
	// Dependencies order the first start. After it, a component is kept whatever the others do.
	started := p.started(part)
	if v, waits := p.awaited(component.Every(ytv1.ComponentImageHeater)); waits && !started && p.initializing() {
		return v
	}
	// Secrets wait for no other component: the masters' sidecars need that of log delivery.
	secrets := p.secrets(part, step)
	if v, waits := p.awaited(part.After...); waits && !started {
		return v
	}

	v, s := secrets, p.servers[part.Title()]
	if v.works() {
		v = p.tasks(part, part.Before, step)
	}
	if s != nil && (v.works() || s.started) {
		if pods := p.server(s, step); v.works() || !pods.works() {
			v = pods
		}
	}
	if v.works() {
		if then := p.tasks(part, part.Then, step); !then.works() {
			return then
		}
	}
	return v
}

func (p *planner) started(part component.Component) bool {
	if s := p.servers[part.Title()]; s != nil && s.started {
		return true
	}
	return slices.ContainsFunc(slices.Concat(part.Before, part.Then), func(task component.Task) bool {
		switch task := task.(type) {
		case component.Job:
			return p.seen.Jobs[part.JobName(task)] != nil || condition.Get(p.owner, JobCondition(part, task)) != nil
		case component.Setup:
			return condition.Get(p.owner, task.Condition) != nil
		}
		return false
	})
}

// tasks takes the first of them that is not done one move further.
func (p *planner) tasks(part component.Component, tasks []component.Task, step *Step) verdict {
	for _, task := range tasks {
		if v, later := p.postponed(task); later {
			return v
		}
		v := done
		switch task := task.(type) {
		case component.Job:
			if task.FirstRun && !p.initializing() || task.Milestone != "" && condition.IsTrue(p.owner, task.Milestone) {
				continue
			}
			task = p.lastRun(part, task)
			v = p.job(part, task, p.target(part, task), step)
		case component.Setup:
			v = p.setup(part, task, step)
		}
		if !v.works() {
			return v
		}
	}
	return done
}

// lastRun returns a job as an update ran it, if one did. That run stands for the first.
func (p *planner) lastRun(part component.Component, job component.Job) component.Job {
	if stored := condition.Get(p.owner, JobCondition(part, job)); stored != nil && !job.FirstRun {
		if run, ok := part.UpdateJob(ytv1.UpdateState(stored.Reason)); ok && run.Name == job.Name {
			return run
		}
	}
	return job
}

// unmet returns what a task that is about to start must still wait for.
func (p *planner) unmet(part component.Component, task component.Task) (verdict, bool) {
	after, healthyBundle := task.Needs()
	if v, waits := p.awaited(slices.Concat(part.After, after)...); waits || !healthyBundle {
		return v, waits
	}
	v := p.bundleHealth(part)
	return v, !v.works()
}
