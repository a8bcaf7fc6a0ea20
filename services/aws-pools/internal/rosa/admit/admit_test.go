package admit

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	poolplan "quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/rosa/plan"
)

// running returns a pool of three nodes, with more fields in its spec.
func running(g Gomega, spec string) *infrav1.ROSAMachinePool {
	pool := &infrav1.ROSAMachinePool{
		Spec:   infrav1.ROSAMachinePoolSpec{NodePoolName: "workers", InstanceType: "m5.xlarge", Version: "4.18.3", AvailabilityZone: "a"},
		Status: infrav1.ROSAMachinePoolStatus{ID: "workers", Replicas: 3, AvailableUpgrades: []string{"4.18.5"}},
	}
	g.Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &pool.Spec)).To(Succeed())
	SetDefaults(pool)
	return pool
}

func TestRefusalsNameTheFieldAndSpareOldObjects(t *testing.T) {
	manyTags := ""
	for i := range 26 {
		manyTags += fmt.Sprintf("t%d: a,", i)
	}
	for spec, field := range map[string]string{
		`version: v4.18.3`:                              "spec.version",
		`version: "4.18"`:                               "spec.version",
		`instanceType: ""`:                              "spec.instanceType",
		`nodeDrainGracePeriod: 169h`:                    "spec.nodeDrainGracePeriod",
		`nodeDrainGracePeriod: -1m`:                     "spec.nodeDrainGracePeriod",
		`nodeDrainGracePeriod: a day`:                   "spec.nodeDrainGracePeriod",
		`autoscaling: {minReplicas: 1}`:                 "spec.autoscaling.maxReplicas",
		`autoscaling: {minReplicas: 3, maxReplicas: 2}`: "spec.autoscaling.minReplicas",
		`updateConfig: {rollingUpdate: {maxSurge: 0%}}`: "spec.updateConfig.rollingUpdate.maxSurge",
		`updateConfig: {rollingUpdate: {maxSurge: -1}}`: "spec.updateConfig.rollingUpdate.maxSurge",
		`labels: {"a b": c}`:                            "spec.labels",
		`taints: [{key: "", effect: NoSchedule}]`:       "spec.taints[0].key",
		`additionalTags: {"aws:a": b}`:                  "spec.additionalTags",
		`additionalTags: {` + manyTags + `}`:            "at most 25 tags",
	} {
		g := NewWithT(t)
		pool := running(g, spec)
		g.Expect(Create(pool)).Error().To(MatchError(ContainSubstring(field)), spec)
		g.Expect(Update(running(g, ""), pool)).Error().To(MatchError(ContainSubstring(field)), spec)
		g.Expect(Update(pool, pool)).Error().NotTo(HaveOccurred(), spec)
	}
}

func TestWhatOCMCannotChangeIsRefused(t *testing.T) {
	for field, value := range map[string]string{
		"nodePoolName": "other", "subnet": "subnet-1", "additionalTags": "{a: b}", "additionalSecurityGroups": "[sg-1]", "volumeSize": "75",
	} {
		g := NewWithT(t)
		pool := running(g, field+": "+value)
		g.Expect(Create(pool)).Error().NotTo(HaveOccurred())
		g.Expect(Update(running(g, ""), pool)).Error().To(MatchError(ContainSubstring("spec." + field + ": Forbidden")))
	}
}

func TestWarningsSayWhatAChangeCosts(t *testing.T) {
	for spec, want := range map[string][]string{
		`labels: {a: b}, nodeDrainGracePeriod: 168h, autoscaling: {maxReplicas: 2}`: nil,
		`version: ""`:     nil,
		`version: 4.18.5`: {"changing spec.version replaces 3 instances"},
		`instanceType: c5.large, imageType: Windows`: {"changing spec.instanceType, spec.imageType replaces 3 instances"},
		`availabilityZone: b`:                        {"changing spec.availabilityZone has no effect: OCM cannot move a node pool; make a new one"},
		`version: 4.18.4`: {
			"spec.version 4.18.4 is not among the upgrades that OCM offers: 4.18.5", "changing spec.version replaces 3 instances",
		},
	} {
		g := NewWithT(t)
		g.Expect(Update(running(g, ""), running(g, spec))).To(Equal(want), spec)
	}

	g := NewWithT(t)
	before, rolled := running(g, ""), running(g, "")
	rolled.Annotations = map[string]string{poolplan.RollAnnotation: "1"}
	g.Expect(Update(before, rolled)).To(ConsistOf(ContainSubstring("replaces no instance")))
	before.Status.Conditions = []infrav1.Condition{{Type: plan.Upgrading, Status: "False", Reason: "Held"}}
	g.Expect(Update(before, rolled)).To(ConsistOf(ContainSubstring("replaces 3 instances")))
}
