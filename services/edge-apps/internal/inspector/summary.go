// Package inspector answers the kubectl plugin's plan, why, status and check, with the
// controllers' own observing and planning code.
package inspector

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/admit"
	"quintet.dev/services/edge-apps/internal/rollout"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/scope"
)

// Summary says how a pool, an app or an overrider stands.
func Summary(object client.Object) inspect.Summary {
	switch o := object.(type) {
	case *v1beta1.NodePool:
		return poolSummary(o)
	case *v1alpha1.YurtAppOverrider:
		return overriderSummary(o)
	case *v1beta1.YurtAppSet:
		return appSummary(o, int(min(o.Status.ReadyWorkloads, o.Status.UpdatedWorkloads)), int(o.Status.TotalWorkloads))
	case *v1alpha1.YurtAppDaemon:
		ready := 0
		for _, w := range o.Status.WorkloadSummaries {
			if w.AvailableCondition == "True" && w.ReadyReplicas >= w.Replicas {
				ready++
			}
		}
		return appSummary(o, ready, len(o.Status.NodePools))
	}
	return inspect.Summarize(object)
}

// appSummary takes the status's counts. They cannot tell a pool that awaits its turn from
// one that is done, so the conditions are believed first.
func appSummary(app client.Object, done, total int) inspect.Summary {
	summary, conditions := inspect.Summarize(app), app.(condition.Object)
	if finished, of, ok := rollout.Reported(conditions.GetConditions()); ok {
		done, total = finished, of
	} else if summary.State == inspect.Ready {
		done = total
	}
	if total > 0 {
		summary.Progress = &inspect.Progress{Done: done, Total: total, Unit: "pools"}
	}
	if summary.Reason == "WriteFailed" {
		summary.State = inspect.Failed
	}
	if stage := condition.Get(conditions, rollout.Progressing); stage != nil && stage.Status == "True" && summary.Reason == rollout.Progressing {
		summary.Message = stage.Message
	}
	return summary
}

func poolSummary(p *v1beta1.NodePool) inspect.Summary {
	ready, total := int(p.Status.ReadyNodeNum), int(p.Status.ReadyNodeNum+p.Status.UnreadyNodeNum)
	summary := inspect.Summary{State: inspect.Waiting, Message: fmt.Sprintf("%d of %s ready", ready, inspect.Count(total, "node"))}
	switch {
	case scope.Paused(p), p.DeletionTimestamp != nil:
		return inspect.Summarize(p)
	case total == 0:
		return inspect.Summary{State: inspect.Waiting, Reason: "NoNodes", Message: noNodes(p)}
	case ready == 0:
		summary.Reason = string(rollout.Offline)
	case ready < total:
		summary.Reason = "NodesNotReady"
	default:
		summary.State, summary.Reason = inspect.Ready, "NodesReady"
	}
	summary.Progress = &inspect.Progress{Done: ready, Total: total, Unit: "nodes"}
	return summary
}

func noNodes(p *v1beta1.NodePool) string {
	return "the pool has no node; label one " + v1beta1.NodePoolLabel + "=" + p.Name
}

// overriderSummary has no status to go by.
func overriderSummary(o *v1alpha1.YurtAppOverrider) inspect.Summary {
	if errs := admit.Subject(o); len(errs) > 0 {
		return inspect.Summary{State: inspect.Failed, Reason: "InvalidSpec", Message: errs.ToAggregate().Error()}
	}
	return inspect.Summary{State: inspect.Ready, Reason: "Valid", Message: "for " + o.Subject.Kind + " " + o.Subject.Name}
}
