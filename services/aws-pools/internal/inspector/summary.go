package inspector

import (
	"regexp"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/nodegroup"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/rosa"
	rosaplan "quintet.dev/services/aws-pools/internal/rosa/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

// The schemas are another project's and have no room for progress, so it is read from our own messages.
var (
	serving = regexp.MustCompile(`(\d+) of (\d+) (?:instances are in service|nodes)`)
	percent = regexp.MustCompile(`(\d+)% done`)
)

// Summary says how a pool stands.
func Summary(pool client.Object) inspect.Summary {
	summary, claim := inspect.Summarize(pool), claimOf(pool)
	switch why, reported := link.PausedBy(pool, claim, nil), conditionOf(pool, clusterv1.PausedCondition); {
	case summary.State == inspect.Paused:
	case claim == link.Theirs:
		summary = inspect.Summary{State: inspect.Paused, Reason: "NotHandedOver", Message: rosa.NotHandedOver}
	case why != "":
		summary = inspect.Summary{State: inspect.Paused, Reason: "Paused", Message: why + "; remove that to go on"}
	case claim == link.Ours && reported.Status == metav1.ConditionTrue:
		summary = inspect.Summary{State: inspect.Paused, Reason: "Paused", Message: reported.Message}
	case summary.State == inspect.Waiting && failure(summary.Reason):
		summary.State = inspect.Failed
	}
	summary.Progress = progress(pool)
	return summary
}

var failureReason = regexp.MustCompile(`Failed$|^Degraded$|^InstanceRefreshNotStarted$`)

// failure reports whether a reason is that of an error from AWS. Those are retried, so they do not stall a pool.
func failure(reason string) bool { return failureReason.MatchString(reason) }

// conditionOf is empty if the pool has no such condition.
func conditionOf(pool client.Object, conditionType string) metav1.Condition {
	if c := condition.Get(pool.(condition.Object), conditionType); c != nil {
		return *c
	}
	return metav1.Condition{}
}

// progress counts the instances that have been replaced or, if none are to be, those in service.
func progress(object client.Object) *inspect.Progress {
	var (
		replicas  int32
		size      string
		replacing metav1.Condition
	)
	switch pool := object.(type) {
	case *infrav1.AWSMachinePool:
		replicas, size, replacing = pool.Status.Replicas, plan.ASGReady, conditionOf(pool, plan.InstancesReplaced)
	case *infrav1.AWSManagedMachinePool:
		replicas, size, replacing = pool.Status.Replicas, nodegroup.NodegroupReady, conditionOf(pool, nodegroup.NodesUpToDate)
	case *infrav1.ROSAMachinePool:
		replicas, size = pool.Status.Replicas, rosaplan.PoolReady
		if condition.IsTrue(pool, rosaplan.Upgrading) {
			replacing.Status = metav1.ConditionFalse
		}
	default:
		return nil
	}
	n := int(replicas)
	if replacing.Status == metav1.ConditionFalse && n > 0 {
		p := &inspect.Progress{Total: n, Unit: "instances replaced"}
		if match := percent.FindStringSubmatch(replacing.Message); match != nil {
			p.Done = n * min(number(match[1]), 100) / 100
		}
		return p
	}
	if match := serving.FindStringSubmatch(conditionOf(object, size).Message); match != nil {
		return &inspect.Progress{Done: min(number(match[1]), number(match[2])), Total: number(match[2]), Unit: "instances"}
	}
	if n == 0 {
		return nil
	}
	return &inspect.Progress{Done: n, Total: n, Unit: "instances"}
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // Too many digits give the largest int.
	return n
}
