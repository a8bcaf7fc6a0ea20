package inspector

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/forecast"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/release"
	"quintet.dev/services/ytsaurus/internal/update"
	"quintet.dev/shared/inspect"
)

// noteOn says what happens to a child's pods, and when.
func noteOn(e *forecast.Effect, updates []forecast.Update) string {
	before, _ := forecast.Workload(e.Before)
	after, _ := forecast.Workload(e.After)
	var clauses []string
	for _, event := range e.Events {
		clauses = append(clauses, happening(event)+when(event, updates))
	}
	switch pods := inspect.Count(int(max(before, after)), "pod"); {
	case e.After == nil && before > 0:
		return "stops " + pods
	case before > 0 && after > 0 && before != after:
		clauses = append(clauses, fmt.Sprintf("scaled from %d to %s", before, inspect.Count(int(after), "pod")))
	case len(clauses) > 0 && max(before, after) > 0:
		clauses[0] = pods + ": " + clauses[0]
	}
	return strings.Join(clauses, ", ")
}

func happening(event forecast.Event) string {
	set, _ := event.Workload.(*appsv1.StatefulSet)
	switch {
	case event.What == forecast.Ran && (event.Step > 0 || event.Reason == component.DefaultReason):
		return "runs"
	case event.What == forecast.Ran:
		return "runs for " + event.Reason
	case event.What == forecast.Stopped:
		return "stopped"
	case event.What == forecast.Started:
		return "started"
	case set != nil && set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		return "replaced as you delete each"
	}
	return "rolled"
}

func when(event forecast.Event, updates []forecast.Update) string {
	switch {
	case event.Step == 0:
		return ""
	case len(updates) > 1:
		return fmt.Sprintf(" in step %d of update %d", event.Step, event.Update)
	}
	return fmt.Sprintf(" in step %d", event.Step)
}

// updateChanges has one change for each update, with its outages and its steps.
func updateChanges(cluster client.Object, f forecast.Forecast) ([]inspect.Change, error) {
	var changes []inspect.Change
	for i, u := range f.Updates {
		steps := map[string]string{}
		for at, step := range u.Steps {
			steps[fmt.Sprintf("step %02d", at+1)] = step.Does
		}
		title := cluster.GetName()
		if len(f.Updates) > 1 {
			title += fmt.Sprintf("#%d", i+1)
		}
		change, err := inspect.Outside(inspect.Update, outside(cluster, "Cluster", title), nil, &steps)
		if err != nil {
			return nil, err
		}
		change.Note = fmt.Sprintf("updates %s in %s; %s", u.Groups, inspect.Count(len(u.Steps), "step"), outages(u.Steps))
		changes = append(changes, change)
	}
	return changes, nil
}

func outages(steps update.Table) string {
	place := func(action update.Action) int {
		return slices.IndexFunc(steps, func(step update.Step) bool { return step.Action == action }) + 1
	}
	span := func(first, last int) string {
		if first = max(first, 1); first < last {
			return fmt.Sprintf("steps %d-%d", first, last)
		}
		return fmt.Sprintf("step %d", last)
	}
	clauses := []string{"never read-only"}
	if end := place(update.LeaveReadOnly); end > 0 {
		// The snapshot is the last step before pods stop. One that is being undone has been taken.
		clauses[0] = "read-only or down in " + span(place(update.ReplacePods)-1, end)
	}
	if end := place(update.RestoreSafeMode); end > 0 {
		clauses = append(clauses, "safe mode in "+span(place(update.EnterSafeMode), end))
	}
	if end := place(update.RecoverCells); end > 0 {
		clauses = append(clauses, "no tablet cells in "+span(place(update.RemoveCells), end))
	}
	return strings.Join(clauses, ", ")
}

// cypressChanges are what calls and a release's jobs write into the cluster.
func cypressChanges(object client.Object, f forecast.Forecast) []inspect.Change {
	var changes []inspect.Change
	for _, call := range f.Calls {
		change := inspect.Change{Action: inspect.Update, Ref: outside(object, "Setup", call), Note: "makes what is missing of it"}
		if call == plan.ConditionPatches {
			change.Ref, change.Note = outside(object, "CypressPatch", object.GetName()), "writes the patches' values that differ"
		}
		changes = append(changes, change)
	}
	switch object.(type) {
	case *ytv1.Chyt, *ytv1.Spyt:
		if slices.ContainsFunc(f.Effects, func(e *forecast.Effect) bool {
			return len(e.Events) > 0 && !strings.HasSuffix(e.Events[0].Workload.GetName(), "-"+component.ReleaseUserJob)
		}) {
			changes = append(changes, inspect.Change{
				Action: inspect.Update, Ref: outside(object, "Release", object.GetName()),
				Note: "is installed into Ytsaurus " + release.ClusterName(object) + "; earlier uploads stay",
			})
		}
	}
	return changes
}
