package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/cypress"
	"quintet.dev/services/ytsaurus/internal/strategy"
	"quintet.dev/services/ytsaurus/internal/update"
	"quintet.dev/services/ytsaurus/internal/ytclient"
	"quintet.dev/shared/condition"
)

// Update conditions that are no step's exit.
const (
	safeModeBefore   = "SafeModeWasEnabled"
	dataNodesStopped = "DataNodesNeedPodsRemoval"
)

// act does a step's work, and tells whether it is done.
func (r *run) act(step update.Step) verdict {
	switch step.Action {
	case update.HeatImages:
		return r.heatImages()
	case update.CheckHealth:
		return r.checkHealthAfresh()
	case update.EnterSafeMode:
		return r.enterSafeMode()
	case update.SaveCells:
		return r.saveCells()
	case update.RemoveCells:
		return r.removeCells()
	case update.AwaitNoCells:
		return r.awaitNoCells()
	case update.MakeChunksReal:
		return r.makeChunksReal()
	case update.RunJob:
		return r.runJob(step)
	case update.ReplacePods:
		return r.replacePods()
	case update.StartMasters:
		return r.startMasters()
	case update.LeaveReadOnly:
		return r.leaveReadOnly(step)
	case update.StartOthers:
		return r.startOthers()
	case update.ApplyPatches:
		return r.applyPatches()
	case update.RecoverCells:
		return r.recoverCells()
	case update.ForgetTasks:
		return r.forgetTasks(step)
	case update.RunTasks:
		return r.runTasks(step)
	case update.RestoreSafeMode:
		return r.setSafeMode(r.isNoted(safeModeBefore))
	}
	return r.cellAction(step)
}

// digest makes an answer count only for this step of this update.
func (r *run) digest() string {
	return fmt.Sprint(r.Update.State, " ", r.noted(stepsFixed).LastTransitionTime.Unix())
}

// read makes one of the step's calls.
func (r *run) read(name string, call func(context.Context, *ytclient.Client, *Findings) error) (Findings, verdict) {
	if r.silent() {
		return Findings{}, done
	}
	outcome, v := r.ask(name, Call{Name: name, Digest: r.digest(), read: call})
	if outcome.Err != nil {
		v.message = outcome.Err.Error()
	}
	return outcome.Findings, v
}

func (r *run) do(name string, call func(context.Context, *ytclient.Client) error) verdict {
	_, v := r.read(name, func(ctx context.Context, client *ytclient.Client, _ *Findings) error { return call(ctx, client) })
	return v
}

// first returns the component that has a type's jobs. For masters that is the primary cell, whichever is updated.
func (p *planner) first(componentType ytv1.ComponentType) (component.Component, bool) {
	i := slices.IndexFunc(p.components, func(part component.Component) bool { return part.Title() == string(componentType) })
	if i < 0 {
		return component.Component{}, false
	}
	return p.components[i], true
}

func (r *run) heatImages() verdict {
	part, heating := r.first(ytv1.ComponentImageHeater)
	if !heating {
		return done
	}
	if v := r.heaters(part, r.work); !v.works() {
		return v
	}
	wanted, _ := r.wantedHeaters(part) // an error was reported just above
	for _, set := range wanted {
		targets := strings.Fields(set.Annotations[component.AnnotationHeaterTargets])
		serves := slices.ContainsFunc(r.groups, func(s *server) bool { return slices.Contains(targets, s.StatefulSet()) })
		if serves && !heated(set, r.seen.DaemonSets[set.Name]) {
			return pending("DaemonSet %s is not ready", set.Name)
		}
	}
	return done
}

// checkHealthAfresh trusts no earlier answer, but for a person's.
func (r *run) checkHealthAfresh() verdict {
	if r.silent() || r.healthy() && condition.Get(r.owner, updateIsPossible).Reason == reasonForced {
		return done
	}
	outcome, v := r.checkHealth(r.digest(), r.work)
	if checks := outcome.Conditions; len(checks) > 0 && checks[len(checks)-1].Status == metav1.ConditionFalse {
		r.Update.State, r.Risky = update.ImpossibleToStart, true
		r.event(corev1.EventTypeWarning, string(update.ImpossibleToStart), "%s", v.message)
	}
	return v
}

// enterSafeMode stores how it found safe mode before it turns it on.
func (r *run) enterSafeMode() verdict {
	if r.noted(safeModeBefore) != nil {
		return r.setSafeMode(true)
	}
	found, v := r.read("read safe mode", func(ctx context.Context, client *ytclient.Client, found *Findings) (err error) {
		found.SafeMode, err = cypress.SafeMode(ctx, client)
		return err
	})
	switch {
	case !v.works():
		return v
	case found.SafeMode:
		r.note(condition.True(safeModeBefore, "Read", "safe mode stays on after the update"))
	default:
		r.note(condition.False(safeModeBefore, "Read", "safe mode is turned off after the update"))
	}
	return underWay
}

func (r *run) setSafeMode(on bool) verdict {
	// An update that is canceled before it has learnt how safe mode was has not changed it.
	if r.undoing() && r.noted(safeModeBefore) == nil {
		return done
	}
	return r.do("set safe mode", func(ctx context.Context, client *ytclient.Client) error { return cypress.SetSafeMode(ctx, client, on) })
}

func (r *run) cellsSaved() bool {
	return len(r.Update.TabletCellBundles) > 0 || r.Update.BundleController != nil
}

// saveCells never counts twice: the second count might be of cells that are going.
func (r *run) saveCells() verdict {
	if r.cellsSaved() {
		return done
	}
	found, v := r.read("save tablet cells", func(ctx context.Context, client *ytclient.Client, found *Findings) (err error) {
		found.Cells, err = cypress.SaveCells(ctx, client)
		return err
	})
	if v.works() {
		r.Update.TabletCellBundles, r.Update.BundleController = found.Cells.Bundles, &found.Cells.Controller
	}
	return v
}

func (r *run) removeCells() verdict {
	if r.cellsSaved() {
		return r.do("remove tablet cells", cypress.RemoveCells)
	}
	// The saving was forced. No cell goes uncounted all the same.
	if v := r.saveCells(); !v.works() {
		return v
	}
	return underWay
}

func (r *run) awaitNoCells() verdict {
	return r.do("count tablet cells", func(ctx context.Context, client *ytclient.Client) error {
		count, err := cypress.CountCells(ctx, client)
		if err == nil && count > 0 {
			return errors.New("//sys/tablet_cells still lists some")
		}
		return err
	})
}

func (r *run) recoverCells() verdict {
	if !r.cellsSaved() {
		return done
	}
	saved := cypress.SavedCells{Bundles: r.Update.TabletCellBundles, Controller: ptr.Deref(r.Update.BundleController, ytv1.SavedBundleController{})}
	found, v := r.read("recover tablet cells", func(ctx context.Context, client *ytclient.Client, found *Findings) (err error) {
		found.Names, err = saved.Recover(ctx, client)
		return err
	})
	if v.works() && len(found.Names) > 0 {
		r.event(corev1.EventTypeWarning, "BundleGone", "these bundles were removed during the update, and get no cells: %s", condition.Names(found.Names))
	}
	return v
}

// makeChunksReal stops every data node if one has imaginary chunk locations, which newer masters cannot load from a snapshot.
func (r *run) makeChunksReal() verdict {
	if r.isNoted(dataNodesStopped) {
		for _, g := range r.groupsWhere(func(s *server) bool { return s.started && s.Kind.Type == ytv1.ComponentDataNode }) {
			r.hold(r.servers[g.Title()], 0)
		}
		return r.do("await offline data nodes", func(ctx context.Context, client *ytclient.Client) error {
			nodes, err := cypress.UseRealChunks(ctx, client)
			if err == nil && len(nodes) > 0 {
				return fmt.Errorf("data nodes that have them are not offline yet: %s", condition.Names(nodes))
			}
			return err
		})
	}
	found, v := r.read("find imaginary chunks", func(ctx context.Context, client *ytclient.Client, found *Findings) (err error) {
		found.Names, err = cypress.UseRealChunks(ctx, client)
		return err
	})
	if !v.works() {
		return v
	}
	r.note(condition.True("RealChunksAttributeEnabled", "Update", "the masters use real chunk locations"))
	if len(found.Names) == 0 {
		return done
	}
	r.note(condition.True(dataNodesStopped, "Update", "these have imaginary chunk locations, so all data nodes restart: %s", condition.Names(found.Names)))
	return underWay
}

func (r *run) jobOf(step update.Step) (component.Component, component.Job, bool) {
	part, _ := r.first(step.Job)
	job, ok := part.UpdateJob(step.State)
	return part, job, ok
}

// runJob is done at once if the job's component has left the spec.
func (r *run) runJob(step update.Step) verdict {
	part, job, ok := r.jobOf(step)
	if !ok {
		return done
	}
	return r.job(part, job, r.target(part, job), r.work)
}

// leaveReadOnly goes back for a spec that has changed again, as long as the snapshot is the masters'
// whole state: their job has not begun, or none of them works, so that it could never end.
func (r *run) leaveReadOnly(step update.Step) verdict {
	part, job, _ := r.jobOf(step)
	stored := condition.Get(r.owner, JobCondition(part, job))
	begun := stored != nil && stored.Reason == job.Reason
	again := slices.ContainsFunc(r.groups, func(s *server) bool {
		return s.Kind.Type == ytv1.ComponentMaster && s.behind && s.refusal() == nil && strategy.Pinned(s.Group).Mode == strategy.Bulk &&
			(!begun || stored.Status != metav1.ConditionTrue && !slices.ContainsFunc(s.pods, s.ready))
	})
	if !again || !r.steps.Has(update.MasterReady) {
		return r.runJob(step)
	}
	if live := r.seen.Jobs[part.JobName(job)]; live != nil && runReason(live) == job.Reason {
		r.discard(r.work, live)
		return underWay
	}
	back := r.steps[r.steps.Index(update.MasterReady)]
	r.note(condition.False(back.Condition(), "Waiting", "%s", back.Does))
	r.Update.State = back.State
	return underWay
}

func patchFailed(c metav1.Condition) bool {
	return c.Type == patchApplied && (c.Reason == reasonPatchApplyFailed || c.Reason == reasonPatchBuildFailed)
}

// applyPatches does not keep a cluster in safe mode for a patch that fails. That is tried again after the update.
func (r *run) applyPatches() verdict {
	v := r.patches(true, r.work)
	if slices.ContainsFunc(r.work.Conditions, patchFailed) {
		r.event(corev1.EventTypeWarning, reasonPatchApplyFailed, "%s; the update goes on, and it is tried again afterwards", v.message)
		return done
	}
	return v
}

// forgetTasks has a component's jobs, and the set-ups that they rely on, done again.
func (r *run) forgetTasks(step update.Step) verdict {
	part, _ := r.first(step.Job)
	for _, task := range part.Before {
		if setup, ok := task.(component.Setup); ok {
			r.work.Forget = append(r.work.Forget, setup.Condition)
		}
	}
	for _, job := range part.Jobs() {
		r.work.Forget = append(r.work.Forget, JobCondition(part, job))
	}
	return done
}

func (r *run) runTasks(step update.Step) verdict {
	part, _ := r.first(step.Job)
	return r.tasks(part, slices.Concat(part.Before, part.Then), r.work)
}
