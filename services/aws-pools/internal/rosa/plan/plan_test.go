package plan

import (
	"encoding/json"
	"maps"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/ocm"
	poolplan "quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/condition"
)

// overlay sets fields that are given as YAML.
func overlay(g Gomega, into any, fields string) {
	g.Expect(yaml.UnmarshalStrict([]byte("{"+fields+"}"), into)).To(Succeed())
}

func inputs(g Gomega, spec string) Inputs {
	in := Inputs{
		Pool:        &infrav1.ROSAMachinePool{Spec: infrav1.ROSAMachinePoolSpec{NodePoolName: "workers", InstanceType: "m5.xlarge", Version: "4.18.3"}},
		MachinePool: &clusterv1.MachinePool{Spec: clusterv1.MachinePoolSpec{Replicas: new(int32(2))}}, ControlPlane: ControlPlane{Version: "4.18.9"},
	}
	in.Pool.Annotations = map[string]string{}
	overlay(g, &in.Pool.Spec, spec)
	return in
}

func wanted(g Gomega, in Inputs) Wanted {
	want, err := Want(in)
	g.Expect(err).NotTo(HaveOccurred())
	return want
}

// inOCM is the pool of [inputs] with what OCM adds, and then the given fields.
func inOCM(g Gomega, fields string) *ocm.NodePool {
	pool := &ocm.NodePool{}
	overlay(g, pool, `id: workers, replicas: 2, auto_repair: true, subnet: subnet-1, availability_zone: a, image_type: Default, version: {raw_id: 4.18.3},
  aws_node_pool: {instance_type: m5.xlarge, root_volume: {size: 300}, tags: {api.openshift.com/id: c}}, status: {current_replicas: 2}`)
	overlay(g, pool, fields)
	return pool
}

func asYAML(g Gomega, value any) []byte {
	text, err := json.Marshal(value)
	g.Expect(err).NotTo(HaveOccurred())
	return text
}

func reason(err error) string { return ptr.Deref(condition.AsProblem(err), condition.Problem{}).Reason }

func TestEveryFieldReachesOCM(t *testing.T) {
	g := NewWithT(t)
	want := wanted(g, inputs(g, `subnet: subnet-1, availabilityZone: a, labels: {a: b}, taints: [{key: k, value: v, effect: NoSchedule}], autoRepair: false,
  additionalTags: {team: x}, imageType: Windows, tuningConfigs: [t], additionalSecurityGroups: [sg-2, sg-1], volumeSize: 75, nodeDrainGracePeriod: 2h,
  updateConfig: {rollingUpdate: {maxSurge: 20%, maxUnavailable: 1}}, capacityReservationID: cr-1, autoscaling: {maxReplicas: 4}`))
	g.Expect(asYAML(g, want.NodePool)).To(MatchYAML(`{id: workers, autoscaling: {min_replica: 0, max_replica: 4}, auto_repair: false, subnet: subnet-1,
  labels: {a: b}, taints: [{key: k, value: v, effect: NoSchedule}], tuning_configs: [t], image_type: Windows, version: {id: openshift-v4.18.3},
  aws_node_pool: {instance_type: m5.xlarge, tags: {team: x}, additional_security_group_ids: [sg-1, sg-2], root_volume: {size: 75}, capacity_reservation: {id: cr-1}},
  node_drain_grace_period: {value: 120, unit: minutes}, management_upgrade: {max_surge: 20%, max_unavailable: "1"}}`))
	g.Expect(wanted(g, inputs(g, `availabilityZone: b`)).NodePool.AvailabilityZone).To(Equal("b"))
}

func TestVersionsFollowTheControlPlane(t *testing.T) {
	for _, tc := range []struct {
		controlPlane ControlPlane
		version, id  string
	}{
		{ControlPlane{Version: "4.18.9"}, "4.16.0", "openshift-v4.16.0"},
		{ControlPlane{Version: "4.18.9", ChannelGroup: "candidate"}, "4.18.9", "openshift-v4.18.9-candidate"},
		{ControlPlane{Version: "4.18.9", ChannelGroup: "candidate", Channel: "stable-4.18"}, "4.18.3", "openshift-v4.18.3"},
		{ControlPlane{Version: "4.18.9", Channel: "eus-4.18"}, "4.18.3", "openshift-v4.18.3-eus"},
		{ControlPlane{Version: "4.18.9"}, "4.15.9", ""},
		{ControlPlane{Version: "4.18.9"}, "4.18.10", ""},
		{ControlPlane{Version: "4.15.0"}, "4.13.9", ""},
		{ControlPlane{Version: "latest"}, "4.18.3", ""},
	} {
		g := NewWithT(t)
		in := inputs(g, "version: "+tc.version)
		in.ControlPlane = tc.controlPlane
		want := wanted(g, in)
		if step := Next(in.Pool, want, Seen{}); tc.id == "" {
			g.Expect(step.Create).To(BeFalse(), "%v", tc)
			g.Expect(reason(step.Problem)).To(Equal("VersionOutOfRange"), "%v", tc)
		} else {
			g.Expect(step.Create).To(BeTrue(), "%v", tc)
			g.Expect(step.Annotations).To(HaveKeyWithValue(poolplan.RolledAnnotation, want.RollHash))
			g.Expect(want.NodePool.Version.ID).To(Equal(tc.id))
		}
	}
}

// Users reported that updates failed because the volume size was sent again.
func TestReport6115PatchOnlyWhatChanged(t *testing.T) {
	const twoTaints = `taints: [{key: a, effect: NoSchedule}, {key: b, effect: NoExecute}]`
	for name, tc := range map[string]struct{ spec, ocm, managedBy, patch, thenManagedBy string }{
		"an unset subnet and volume may be anything": {},
		"the volume size is not sent again":          {spec: `volumeSize: 300, labels: {a: b}`, patch: `{labels: {a: b}}`},
		"nor is what OCM cannot change":              {spec: `volumeSize: 75, subnet: subnet-2, additionalTags: {a: b}, additionalSecurityGroups: [sg-1]`},
		"order means nothing":                        {spec: twoTaints + `, tuningConfigs: [a, b]`, ocm: `tuning_configs: [b, a], taints: [{key: b, effect: NoExecute}, {key: a, effect: NoSchedule}]`},
		"the last entries can go":                    {ocm: twoTaints + `, labels: {a: b}, tuning_configs: [t]`, patch: `{taints: [], labels: {}, tuning_configs: []}`},
		"repair can be turned off":                   {spec: `autoRepair: false`, patch: `{auto_repair: false}`},
		"hours equal their minutes":                  {spec: `nodeDrainGracePeriod: 120m`, ocm: `node_drain_grace_period: {value: 2, unit: hours}`},
		"the drain period can go":                    {ocm: `node_drain_grace_period: {value: 5, unit: minutes}`, patch: `{node_drain_grace_period: {value: 0, unit: minutes}}`},
		"limits go together":                         {spec: `updateConfig: {rollingUpdate: {maxSurge: 2}}`, patch: `{management_upgrade: {max_surge: "2", max_unavailable: "0"}}`},
		"replicas are pushed":                        {ocm: `replicas: 5`, patch: `{replicas: 2}`},
		"a bad version stops no scaling":             {spec: `version: 4.19.0`, ocm: `replicas: 5`, patch: `{replicas: 2}`},
		"but not another manager's":                  {ocm: `replicas: 5`, managedBy: "other", thenManagedBy: "other"},
		"false is no manager":                        {ocm: `replicas: 5`, managedBy: "false", thenManagedBy: "false", patch: `{replicas: 2}`},
		"autoscaling takes the replicas' place": {
			spec: `autoscaling: {minReplicas: 1, maxReplicas: 4}`, patch: `{autoscaling: {min_replica: 1, max_replica: 4}}`, thenManagedBy: "rosa"},
		"and gives it back": {ocm: `replicas: null, autoscaling: {max_replica: 4}, status: {current_replicas: 3}`, managedBy: "rosa", patch: `{replicas: 2}`},
		"or leaves the size to another manager": {
			ocm: `replicas: null, autoscaling: {max_replica: 4}, status: {current_replicas: 3}`, managedBy: "other", thenManagedBy: "other", patch: `{replicas: 3}`},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			in := inputs(g, tc.spec)
			if tc.managedBy != "" {
				in.MachinePool.Annotations = map[string]string{clusterv1.ReplicasManagedByAnnotation: tc.managedBy}
			}
			want := wanted(g, in)
			g.Expect(ptr.Deref(want.ManagedBy, "")).To(Equal(tc.thenManagedBy))
			step := Next(in.Pool, want, Seen{NodePool: inOCM(g, tc.ocm)})
			if tc.patch == "" {
				g.Expect(step.Calls()).To(BeFalse())
			} else {
				g.Expect(step.Changes).To(HaveLen(1))
				g.Expect(asYAML(g, step.Changes[0].Patch)).To(MatchYAML(tc.patch))
			}
		})
	}
}

func TestReadiness(t *testing.T) {
	g := NewWithT(t)
	for fields, ready := range map[string]bool{
		``: true, `replicas: 0, status: {current_replicas: 0}`: true, `replicas: 3`: false, `replicas: 1`: false, `status: {message: no capacity}`: false,
		`autoscaling: {min_replica: 1, max_replica: 4}`: true, `autoscaling: {min_replica: 3, max_replica: 4}`: false,
	} {
		g.Expect(Unsettled(*inOCM(g, fields)) == nil).To(Equal(ready), fields)
	}
	in := inputs(g, `volumeSize: 75`)
	step := Next(in.Pool, wanted(g, in), Seen{NodePool: inOCM(g, "")})
	g.Expect(step.Problem).NotTo(HaveOccurred())
	g.Expect(step.Conditions[0].Message).To(ContainSubstring("spec.volumeSize (OCM has 300)"))
}

func TestRolls(t *testing.T) {
	const next, retry = "version: 4.18.5", "again"
	policy := func(version, state string) []ocm.UpgradePolicy {
		return []ocm.UpgradePolicy{{ID: "p", UpgradeType: ocm.UpgradeNodePool, ScheduleType: "manual", Version: version, State: ocm.PolicyState{Value: state}}}
	}
	for name, tc := range map[string]struct {
		// The pool was made from the plain spec, or adopted; then tried was applied, and then spec.
		adopted                bool
		tried, spec, roll, ocm string
		policies               []ocm.UpgradePolicy

		upgrade, deleted, patch, upgrading, problem string
		recorded                                    bool
	}{
		"at rest":                          {upgrading: "upgraded", recorded: true},
		"a new version is scheduled":       {spec: next, upgrade: "4.18.5", upgrading: "Upgrading", problem: "Upgrading"},
		"once the nodes are there":         {spec: next, ocm: `status: {current_replicas: 1}`, upgrading: "WaitingForNodes", problem: "WaitingForNodes"},
		"and only once":                    {tried: next, spec: next, policies: policy("4.18.5", "started"), upgrading: "started", problem: "Upgrading"},
		"it is recorded when OCM has it":   {tried: next, spec: next, ocm: `version: {raw_id: 4.18.5}`, policies: policy("4.18.5", "completed"), upgrading: "upgraded", recorded: true},
		"another upgrade is awaited":       {spec: next, policies: policy("4.18.4", "scheduled"), upgrading: "scheduled", problem: "Upgrading"},
		"a finished one is cleared away":   {spec: next, policies: policy("4.18.3", "completed"), deleted: "p", upgrading: "completed", problem: "Upgrading"},
		"a policy of another type is not":  {spec: next, policies: []ocm.UpgradePolicy{{UpgradeType: "ADDON"}}, upgrade: "4.18.5", upgrading: "Upgrading", problem: "Upgrading"},
		"a failure is not retried":         {tried: next, spec: next, policies: policy("4.18.5", "failed"), upgrading: "failed", problem: "UpgradeFailed"},
		"until a person asks":              {tried: next, spec: next, roll: retry, policies: policy("4.18.5", "failed"), deleted: "p", upgrading: "failed", problem: "Upgrading"},
		"one taken back is cancelled":      {tried: next, policies: policy("4.18.5", "scheduled"), deleted: "p", upgrading: "scheduled", problem: "Upgrading"},
		"unless it has started":            {tried: next, policies: policy("4.18.5", "started"), upgrading: "started", problem: "Upgrading"},
		"or is another's":                  {policies: policy("4.18.5", "scheduled"), upgrading: "upgraded", recorded: true},
		"there is no way down":             {spec: "version: 4.18.1", upgrading: "VersionDowngrade", problem: "VersionDowngrade"},
		"nor past the control plane":       {spec: "version: 4.19.0", upgrading: "VersionOutOfRange", problem: "VersionOutOfRange"},
		"no version is any version":        {spec: `version: ""`, upgrading: "upgraded", recorded: true},
		"adoption holds a version step":    {adopted: true, spec: next, upgrading: "Held", recorded: true},
		"and a new instance type":          {adopted: true, spec: `instanceType: c5.large`, upgrading: "Held", recorded: true},
		"and follows a running upgrade":    {adopted: true, spec: next, policies: policy("4.18.5", "started"), upgrading: "started", problem: "Upgrading", recorded: true},
		"an edit in OCM is held too":       {ocm: `aws_node_pool: {instance_type: c5.large}`, upgrading: "Held", recorded: true},
		"until a roll is asked for":        {ocm: `aws_node_pool: {instance_type: c5.large}`, roll: retry, patch: `{aws_node_pool: {instance_type: m5.xlarge}}`, upgrading: "upgraded", problem: "WaitingForNodePool"},
		"a type taken back midway returns": {tried: `instanceType: c5.large`, ocm: `aws_node_pool: {instance_type: c5.large}`, patch: `{aws_node_pool: {instance_type: m5.xlarge}}`, upgrading: "upgraded", problem: "WaitingForNodePool"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			annotations := map[string]string{}
			pass := func(spec, roll string, seen Seen) (Step, Wanted) {
				in := inputs(g, spec)
				annotations[poolplan.RollAnnotation], in.Pool.Annotations = roll, annotations
				want := wanted(g, in)
				step := Next(in.Pool, want, seen)
				maps.Copy(annotations, step.Annotations)
				return step, want
			}
			if !tc.adopted {
				pass("", "", Seen{})
				pass(tc.tried, "", Seen{NodePool: inOCM(g, "")})
			}
			step, want := pass(tc.spec, tc.roll, Seen{NodePool: inOCM(g, tc.ocm), Upgrades: tc.policies})
			g.Expect([]string{step.Upgrade, step.DeleteUpgrade, step.Conditions[1].Reason, reason(step.Problem)}).To(Equal([]string{tc.upgrade, tc.deleted, tc.upgrading, tc.problem}))
			g.Expect(annotations[poolplan.RolledAnnotation] == want.RollHash && annotations[RollingAnnotation] == "").To(Equal(tc.recorded))
			if tc.patch == "" {
				g.Expect(step.Changes).To(BeEmpty())
			} else {
				g.Expect(asYAML(g, step.Changes[0].Patch)).To(MatchYAML(tc.patch))
			}
		})
	}
}

func TestProviderIDs(t *testing.T) {
	g := NewWithT(t)
	reported, pool := []string{"b", "a"}, *inOCM(g, "")
	g.Expect(ProviderIDs(reported, []string{"a", "b"}, pool)).To(Equal(reported), "order alone is no change")
	g.Expect(ProviderIDs(reported, []string{"c", "a"}, pool)).To(Equal([]string{"a", "c"}))
	g.Expect(ProviderIDs(reported, nil, *inOCM(g, `status: {current_replicas: 0}`))).To(BeEmpty())
	g.Expect(ProviderIDs(reported, nil, ocm.NodePool{})).To(Equal(reported), "with no tags there is nothing to look for")
	ids, err := ProviderIDs(reported, nil, pool)
	g.Expect(ids).To(Equal(reported))
	g.Expect(reason(err)).To(Equal("InstancesNotFound"))
}
