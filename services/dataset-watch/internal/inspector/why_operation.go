package inspector

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/operation"
	operations "quintet.dev/services/dataset-watch/internal/operation/control"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/inspect"
)

func (e *explainer) operation(ctx context.Context, node *inspect.Node, op *operation.Operation) error {
	seen, err := operations.Observe(ctx, e.world, plan.DefaultSettings(), op)
	if err != nil {
		return err
	}
	// A refused spec and a finished run owe nothing to how their surroundings stand now.
	refused := node.State == inspect.Failed && node.Reason != operation.ReasonAwaitedFailed
	if !op.Finished() && !refused && op.GetDeletionTimestamp() == nil {
		node.Children = e.needs(ctx, seen)
	}
	for _, cron := range seen.CronJobs {
		node.Children = append(node.Children, e.cluster.Node(cron, inspect.Summary{State: inspect.Ready, Message: "runs at " + cron.Spec.Schedule}))
	}
	for _, job := range seen.LatestJobs() {
		described := e.cluster.Describe(ctx, job)
		if op.IsCron() && described.State == inspect.Paused {
			// The controller resumes it, not the user.
			described.State, described.Message = inspect.Waiting, "it is resumed once nothing holds the operation back"
		}
		node.Children = append(node.Children, described)
	}
	return nil
}

// needs returns what an operation waits for, in the order in which the controller looks.
func (e *explainer) needs(ctx context.Context, seen *operation.Observed) (nodes []inspect.Node) {
	before := seen.Awaits()
	if seen.Reason() == operation.ReasonDatasetBusy {
		before = append(before, slices.DeleteFunc(operation.Holders(seen.Target().Dataset), func(ref operation.Ref) bool { return ref == seen.Ref() })...)
	}
	for _, ref := range before {
		if empty, _ := operation.New(ref.Kind); empty != nil {
			nodes = append(nodes, e.find(ctx, ref.NamespacedName, empty))
		}
	}
	for _, key := range seen.Datasets() {
		nodes = append(nodes, e.find(ctx, key, &fluid.Dataset{}))
	}
	for _, name := range seen.Secrets() {
		nodes = append(nodes, e.find(ctx, near(seen.Ref().NamespacedName, name), &corev1.Secret{}))
	}
	return nodes
}
