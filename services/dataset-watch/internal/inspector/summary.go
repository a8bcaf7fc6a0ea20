package inspector

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/operation"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

// Summary says how an object stands, from that object alone.
func Summary(object client.Object) inspect.Summary {
	summary := inspect.Summarize(object)
	switch object := object.(type) {
	case *fluid.ThinRuntimeProfile:
		// It has no status: it is only read.
		if errs := plan.ValidateProfile(object); len(errs) > 0 {
			return inspect.Summary{State: inspect.Failed, Reason: plan.ReasonInvalidRuntime, Message: errs[0].Error()}
		}
		return inspect.Summary{State: inspect.Ready, Reason: "Valid"}
	case *fluid.Dataset:
		if engine := plan.OtherEngine(object); engine != "" {
			return inspect.Summary{State: inspect.Failed, Reason: plan.ReasonEngineNotSupported, Message: boundTo(engine)}
		}
	case *fluid.ThinRuntime:
		status := object.Status
		if total := status.DesiredFuseNumberScheduled + status.DesiredWorkerNumberScheduled; total > 0 {
			summary.Progress = &inspect.Progress{Done: int(min(status.FuseNumberReady+status.WorkerNumberReady, total)), Total: int(total), Unit: "pods"}
		}
		if stale := condition.Get(object, plan.ConditionFusesUpToDate); summary.State == inspect.Ready && stale != nil && stale.Status == metav1.ConditionFalse {
			summary.Message = stale.Message
		}
	}
	if op := operation.Of(object); op != nil {
		return summarizeOperation(op, summary)
	}
	return summary
}

func summarizeOperation(op *operation.Operation, summary inspect.Summary) inspect.Summary {
	complete := op.Status.Phase == fluid.OperationComplete
	if op.Finished() && op.Reason() == "" && op.GetDeletionTimestamp() == nil {
		// What Fluid finished never gets a Ready condition.
		summary = inspect.Summary{State: inspect.Ready, Reason: operation.ReasonComplete}
		if !complete {
			summary = inspect.Summary{State: inspect.Failed, Reason: operation.ReasonJobFailed}
			if conditions := op.Status.Conditions; len(conditions) > 0 {
				summary.Message = cmp.Or(conditions[0].Message, conditions[0].Reason)
			}
		}
	}
	if jobs := op.JobCount(); jobs > 0 {
		summary.Progress = &inspect.Progress{Total: jobs, Unit: "jobs"}
		if complete {
			summary.Progress.Done = jobs
		}
	}
	return summary
}

const moveOffEngine = "end its pods and delete that runtime while Fluid still runs, then add a ThinRuntime"

func boundTo(engine string) string {
	return "it is bound to the engine " + engine + ", which is not served; " + moveOffEngine
}
