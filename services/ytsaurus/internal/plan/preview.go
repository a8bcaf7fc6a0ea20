package plan

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/strategy"
	"quintet.dev/services/ytsaurus/internal/update"
)

// Preview says, a sentence each, what it would take to bring a cluster's started groups to its spec
// and overrides. It starts the updates as a pass would, on a copy, and looks at their steps.
func Preview(c layout.Cluster, revisions map[string]*appsv1.ControllerRevision, overrides *corev1.ConfigMap) ([]string, error) {
	was := c.Status
	c.Ytsaurus = c.DeepCopy()
	c.Status.UpdateStatus = ytv1.UpdateStatus{MasterCellsMaintenance: was.UpdateStatus.MasterCellsMaintenance}
	if was.State == ytv1.ClusterStateUpdating {
		c.Status.State = ytv1.ClusterStatePreparing
	}
	p, err := newPlanner(c, Observed{Records: revisions, Overrides: overrides})
	if err != nil {
		return nil, err
	}

	var restarted, later []layout.Group
	var steps update.Table
	blocked := p.groupsWhere((*server).due)
	for {
		admitted, _ := strategy.Admit(blocked)
		if admitted, _ = p.wholeCells(admitted); len(admitted) == 0 {
			break
		}
		blocked = slices.DeleteFunc(blocked, func(g layout.Group) bool { return slices.Contains(admitted, g) })
		if len(restarted) > 0 {
			later = append(later, admitted...)
		}
		_ = p.begin(admitted) // it returns what Ready would say
		restarted, steps = append(restarted, admitted...), append(steps, p.newRun().steps...)
	}

	sentences := slices.Concat(p.restarts(restarted), outages(steps))
	if p.cellPass() == layout.CellsPreparation {
		sentences = append(sentences, "new master cells or roles take three such updates, and the shutdown stays in force until they have ended")
	}
	say := func(groups []layout.Group, text string) {
		if len(groups) > 0 {
			sentences = append(sentences, summary(groups)+" "+text)
		}
	}
	say(later, "will follow in later updates, as the plan's concurrency allows")
	// Those in the update that is under way were admitted by the plan as it was.
	say(slices.DeleteFunc(blocked, func(g layout.Group) bool {
		return slices.Contains(was.UpdateStatus.UpdatingComponents, ytv1.Component{Type: g.Kind.Type, Name: g.Name})
	}), "would have to restart, which spec.updatePlan does not allow: those pods run on as they are, and the cluster goes to UpdateBlocked")
	say(p.groupsWhere(func(s *server) bool { return len(s.outdated) > 0 && s.refusal() == nil && !s.due() }),
		"cannot be updated until spec.clusterMaintenance.shutdown lets masters run")
	switch {
	case len(p.groupsWhere(func(s *server) bool { return len(s.outdated) > 0 })) == 0:
	case was.State == ytv1.ClusterStateUpdating:
		sentences = append(sentences, fmt.Sprintf(
			"the update of %s is under way, and keeps its steps and strategies: groups that it has yet to start take this spec, and the rest wait for the next",
			was.UpdateStatus.UpdatingComponentsSummary))
	case p.initializing():
		sentences = append(sentences, "the cluster is still initializing: a group that never came up takes this spec at once, whatever the plan, and the rest wait until it runs")
	}
	return sentences, nil
}

func (p *planner) restarts(groups []layout.Group) []string {
	var sentences []string
	for _, way := range []struct {
		mode strategy.Mode
		text string
	}{
		{strategy.Bulk, "this restarts %s, %s in all; each group is down meanwhile"},
		{strategy.Rolling, "this rolls %s, %s in all, within what minReadyInstanceCount spares or one at a time"},
		{strategy.OnDelete, "this updates %s, %s in all, and waits for you to delete each"},
	} {
		var chosen []layout.Group
		var count int32
		for _, g := range groups {
			if pods := p.servers[g.Title()].replicas(); pods > 0 && strategy.For(g).Mode == way.mode {
				chosen, count = append(chosen, g), count+pods
			}
		}
		if count == 1 {
			sentences = append(sentences, fmt.Sprintf(way.text, summary(chosen), "1 pod"))
		} else if count > 1 {
			sentences = append(sentences, fmt.Sprintf(way.text, summary(chosen), fmt.Sprint(count, " pods")))
		}
	}
	return sentences
}

func outages(steps update.Table) []string {
	does := func(action update.Action) bool {
		return slices.ContainsFunc(steps, func(step update.Step) bool { return step.Action == action })
	}
	var sentences []string
	if does(update.LeaveReadOnly) {
		sentences = append(sentences, "the cluster goes read-only for the masters' snapshots, and then serves nothing until they are back")
	}
	if does(update.RemoveCells) {
		sentences = append(sentences, fmt.Sprintf(
			"every tablet cell is removed and made again, so no dynamic table serves meanwhile; the annotation %s: \"true\" keeps the cells", update.KeepCellsAnnotation))
	}
	if does(update.CheckHealth) {
		sentences = append(sentences, "the cluster's health was not checked: masters, data nodes and tablet nodes restart only once it is good")
	}
	return sentences
}
