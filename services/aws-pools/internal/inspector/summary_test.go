package inspector

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
	rosaplan "quintet.dev/services/aws-pools/internal/rosa/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

func reporting(pool client.Object, conditions ...metav1.Condition) client.Object {
	pool.(condition.Object).SetConditions(append(conditions, condition.Summarize("Ready", conditions...)))
	return pool
}

// groupWith returns a pool with the conditions that its plan gives it, since progress is read from their words.
func groupWith(inService int, refreshes ...resource.Refresh) client.Object {
	s := aPinnedGroup()
	want, _ := s.wantedGroup()
	seen := plan.Seen{Template: plan.SettledTemplate(want.Tags, want.Template, want.RollHash), Refreshes: refreshes}
	seen.Group = &resource.Group{GroupSettings: want.Group, TemplateID: seen.Template.ID, TemplateVersion: resource.LatestVersion, Tags: want.Tags}
	for range inService {
		seen.Group.Instances = append(seen.Group.Instances, resource.Instance{InService: true})
	}
	reporting(s.pool, condition.False(plan.InstancesReplaced, "InstanceRefreshPending", ""))
	return reporting(s.pool, plan.Next(s.pool.(*infrav1.AWSMachinePool), want, seen).Conditions...)
}

func TestSummary(t *testing.T) {
	rosaPool := aNodePool()
	want, _ := rosaPool.wantedNodePool()
	short := running(want.NodePool, want.Version, 3)
	short.NodePool.Status.CurrentReplicas = 1

	for name, tc := range map[string]struct {
		pool     client.Object
		state    inspect.State
		progress *inspect.Progress
	}{
		"counts the instances in service": {groupWith(2), inspect.Ready, &inspect.Progress{Done: 2, Total: 3, Unit: "instances"}},
		"follows a refresh": {
			groupWith(3, resource.Refresh{Status: "InProgress", Percent: 70}), inspect.Waiting, &inspect.Progress{Done: 2, Total: 3, Unit: "instances replaced"},
		},
		"counts ROSA's nodes": {
			reporting(rosaPool.pool, rosaplan.Next(rosaPool.pool.(*infrav1.ROSAMachinePool), want, short).Conditions[0]),
			inspect.Waiting, &inspect.Progress{Done: 1, Total: 3, Unit: "instances"},
		},
		"takes an error from AWS for a failure": {reporting(&infrav1.AWSFargateProfile{}, condition.False("Part", "EKSFargateReconciliationFailed", "")), inspect.Failed, nil},
		"sees a ROSA pool that is not ours":     {&infrav1.ROSAMachinePool{}, inspect.Paused, nil},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(Summary(tc.pool)).To(And(HaveField("State", tc.state), HaveField("Progress", Equal(tc.progress))))
		})
	}
}

func TestPartsBlameTheOneThatFailed(t *testing.T) {
	stalled := func(reason string) metav1.Condition { return condition.True(condition.Stalled, reason, "") }
	for kind, pool := range map[string]client.Object{
		"Role":            reporting(aNodegroup().pool, condition.False("IAMNodegroupRolesReady", "RoleNotFound", ""), condition.False("EKSNodegroupReady", "Creating", ""), stalled("RoleNotFound")),
		"NodegroupUpdate": reporting(aNodegroup().pool, condition.False("EKSNodegroupReady", "Updating", ""), condition.False("EKSNodegroupUpToDate", "UpdateFailed", "")),
		"FargateProfile":  reporting(&infrav1.AWSFargateProfile{}, condition.True("IAMFargateRolesReady", "Ready", ""), condition.False("EKSFargateProfileReady", "Failed", "")),
		"Login":           reporting(aNodePool().pool, condition.False("Part", "OCMLoginRefused", ""), stalled("OCMLoginRefused")),
		"Upgrade":         reporting(aNodePool().pool, condition.False("Part", "UpgradeFailed", ""), condition.True(rosaplan.Upgrading, "failed", "")),
	} {
		t.Run(kind, func(t *testing.T) {
			tree := inspect.Node{State: Summary(pool).State, Children: (&setting{pool: pool}).parts()}
			NewWithT(t).Expect(tree.Blocker()).To(HaveExactElements(Not(BeZero()), And(HaveField("Kind", kind), HaveField("State", inspect.Failed))))
		})
	}
}
