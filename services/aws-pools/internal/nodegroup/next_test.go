package nodegroup

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

func TestScaling(t *testing.T) {
	size := func(least, most, desired int32) *resource.Scaling {
		return &resource.Scaling{Min: least, Max: most, Desired: desired}
	}
	n := func(value int32) *int32 { return &value }
	for name, tc := range map[string]struct {
		sizes      Sizes
		have, want *resource.Scaling
		problem    string
	}{
		"no bounds":                        {sizes: Sizes{Replicas: 3}, want: size(1, 3, 3)},
		"no bounds and no nodes":           {sizes: Sizes{}, want: size(0, 1, 0)},
		"an absent maximum never falls":    {sizes: Sizes{Replicas: 2}, have: size(1, 5, 5), want: size(1, 5, 2)},
		"only a maximum":                   {sizes: Sizes{Max: n(9), Replicas: 2}, want: size(1, 9, 2)},
		"only a minimum":                   {sizes: Sizes{Min: n(2), Replicas: 4}, want: size(2, 4, 4)},
		"an autoscaler's size stays":       {sizes: Sizes{Max: n(9), Replicas: 2, External: true}, have: size(0, 9, 7), want: size(0, 9, 7)},
		"but within new bounds":            {sizes: Sizes{Min: n(1), Max: n(4), External: true}, have: size(1, 9, 7), want: size(1, 4, 4)},
		"an autoscaled pool starts within": {sizes: Sizes{Min: n(3), Replicas: 1, External: true}, want: size(3, 3, 3)},
		"too few replicas":                 {sizes: Sizes{Min: n(3), Replicas: 1}, problem: "below spec.scaling.minSize of 3"},
		"too many":                         {sizes: Sizes{Max: n(3), Replicas: 4}, problem: "above spec.scaling.maxSize of 3"},
		"a maximum of none":                {sizes: Sizes{Max: n(0)}, problem: "maxSize must be at least 1"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := tc.sizes.Scaling(tc.have)
			if tc.problem != "" {
				NewWithT(t).Expect(err).To(MatchError(ContainSubstring(tc.problem)))
			} else {
				NewWithT(t).Expect(got, err).To(Equal(*tc.want))
			}
		})
	}
}

func TestOneCallCarriesAllOfTheConfig(t *testing.T) {
	a := running(t, `labels: {a: "1", b: "1"}, taints: [{key: x, value: "1", effect: no-schedule}, {key: x, value: "1", effect: no-execute}]`)
	a.in.Pool.Spec = poolOf(t, `labels: {a: "2"}, taints: [{key: x, value: "2", effect: no-schedule}, {key: z, value: "", effect: prefer-no-schedule}],
		scaling: {maxSize: 9}, updateConfig: {maxUnavailablePercentage: 20}, nodeRepairConfig: {enabled: true}`).Spec
	a.in.MachinePool.Annotations = map[string]string{"cluster.x-k8s.io/replicas-managed-by": "autoscaler"}
	a.Expect(a.pass(0).Change).To(Equal(resource.NodegroupChange{
		Scaling: &resource.Scaling{Min: 1, Max: 9, Desired: 2}, KeepDesired: true,
		Labels:       resource.TagChange{Set: map[string]string{"a": "2"}, Remove: []string{"b"}},
		SetTaints:    []resource.NodegroupTaint{{Key: "x", Value: "2", Effect: "NO_SCHEDULE"}, {Key: "z", Effect: "PREFER_NO_SCHEDULE"}},
		RemoveTaints: []resource.NodegroupTaint{{Key: "x", Value: "1", Effect: "NO_EXECUTE"}},
		Unavailable:  &resource.Unavailable{Percent: 20}, Repair: new(true),
	}))
}

func TestStates(t *testing.T) {
	for status, tc := range map[string]struct {
		ready, updated bool
		says           string
	}{
		resource.NodegroupActive:       {true, true, "False Updating"},
		resource.NodegroupDegraded:     {true, true, "False Degraded: EKS finds node group demo_workers unhealthy: AccessDenied"},
		resource.NodegroupUpdating:     {true, false, "False Updating: node group demo_workers gets its new labels once"},
		resource.NodegroupCreating:     {false, false, "False Creating"},
		resource.NodegroupCreateFailed: {false, false, "False CreateFailed"},
		resource.NodegroupDeleting:     {false, false, "False Deleting"},
		resource.NodegroupDeleteFailed: {false, false, "False DeleteFailed"},
	} {
		a := running(t, "")
		a.seen.Group.Status, a.in.Pool.Spec.Labels = status, map[string]string{"a": "b"}
		if status == resource.NodegroupDegraded {
			a.seen.Group.Issues = []string{"AccessDenied"}
		}
		a.Expect(a.pass(0).Calls()).To(Equal(tc.updated), status)
		a.Expect(a.in.Pool.Status.Ready).To(Equal(tc.ready), status)
		a.Expect(a.says(NodegroupReady)).To(HavePrefix(tc.says))
	}
}

func TestAProblemWithTheTemplateDoesNotStopScaling(t *testing.T) {
	for reason, spoil := range map[string]func(*account){
		"ImageNotFound":          func(a *account) { a.image = "" },
		"LaunchTemplateMismatch": func(a *account) { a.seen.Template = nil },
	} {
		a := running(t, withTemplate)
		spoil(a)
		a.in.MachinePool.Spec.Replicas = new(int32(5))
		a.converge()
		a.Expect(a.calls).To(Equal([]string{"configure"}))
		a.Expect(a.says(plan.LaunchTemplateReady)).To(HavePrefix("False " + reason))
	}
}

func TestWhatEKSCannotChangeIsNamed(t *testing.T) {
	a := running(t, "instanceType: m5.large")
	a.in.Pool.Spec.InstanceType = "c5.large"
	a.expectRest()
	a.Expect(a.says(NodegroupReady)).To(ContainSubstring("differs in spec.instanceType"))
}

func TestRemoteAccess(t *testing.T) {
	for name, tc := range map[string]struct {
		spec, key string
		bastion   bool
		want      *resource.RemoteAccess
		problem   string
	}{
		"the control plane's key": {spec: "sourceSecurityGroups: [sg-a]", key: "k", want: &resource.RemoteAccess{SSHKeyName: "k", Sources: []string{"sg-a", "sg-cluster"}}},
		"a bastion":               {spec: "sshKeyName: own", key: "k", bastion: true, want: &resource.RemoteAccess{SSHKeyName: "own", Sources: []string{"sg-bastion", "sg-cluster"}}},
		"public":                  {spec: "public: true", key: "k", bastion: true, want: &resource.RemoteAccess{SSHKeyName: "k"}},
		"no key":                  {problem: "spec.remoteAccess has no key"},
	} {
		in := inputsOf(t, "remoteAccess: {"+tc.spec+"}")
		in.Parent.Spec.SSHKeyName, in.Parent.Spec.Bastion.Enabled = tc.key, tc.bastion
		in.Parent.Status.NetworkStatus.SecurityGroups["bastion"] = capa.SecurityGroup{ID: "sg-bastion"}
		want := Want(in, resource.TemplateData{}, nil)
		if tc.problem != "" {
			NewWithT(t).Expect(want.BaseProblem).To(MatchError(ContainSubstring(tc.problem)), name)
		} else {
			NewWithT(t).Expect(want.Base.RemoteAccess, want.BaseProblem).To(Equal(tc.want), name)
		}
	}

	a := newAccount(t, "remoteAccess: {sshKeyName: k}")
	delete(a.in.Parent.Status.NetworkStatus.SecurityGroups, "cluster")
	a.Expect(a.pass(0).Calls()).To(BeFalse(), "no sources would open SSH to the world")
}

func TestOnlyOurTagsAreRemoved(t *testing.T) {
	a := running(t, "")
	a.in.Pool.Annotations[plan.LastAppliedTagsAnnotation] = `{"old":"1","team":"a"}`
	a.in.Parent.Spec.AdditionalTags = map[string]string{"team": "a"}
	a.seen.Group.Tags = map[string]string{"kubernetes.io/cluster/eks": "owned", "old": "1", "team": "a", "theirs": "1"}
	a.seen.Members[0].Tags = map[string]string{"old": "1", "team": "a", "eks:cluster-name": "eks"}
	step := a.pass(0)
	a.Expect(step.Tags).To(Equal(resource.TagChange{Remove: []string{"old"}}))
	a.Expect(step.Members).To(Equal([]MembersStep{{Name: "asg", Tags: resource.TagChange{Set: map[string]string{"team": "a"}, Remove: []string{"old"}}}}))
	a.Expect(step.After).To(HaveKeyWithValue(plan.LastAppliedTagsAnnotation, `{"team":"a"}`))
}

func TestAPartialReadChangesNoList(t *testing.T) {
	a := running(t, "")
	a.seen.Members[0].Instances = []resource.Instance{{ID: "i-2", Zone: "a"}, {ID: "i-1", Zone: "a"}}
	a.Expect(a.seen.ProviderIDs([]string{"gone"})).To(Equal([]string{"aws:///a/i-1", "aws:///a/i-2"}))
	a.seen.Group.Groups = []string{"asg", "missed"}
	a.Expect(a.seen.ProviderIDs([]string{"kept"})).To(Equal([]string{"kept"}))
	a.Expect(a.pass(0).After).NotTo(HaveKey(plan.LastAppliedTagsAnnotation))
}

func TestDeletion(t *testing.T) {
	status := func(s string) func(*account) { return func(a *account) { a.seen.Group.Status = s } }
	for name, tc := range map[string]struct {
		edit   func(*account)
		theirs bool
		want   Deletion
		waits  string
	}{
		"the node group goes first": {edit: status(resource.NodegroupActive), want: Deletion{Nodegroup: true}, waits: "Deleting"},
		"and only once":             {edit: status(resource.NodegroupDeleting), waits: "Deleting"},
		"a failure is shown":        {edit: status(resource.NodegroupDeleteFailed), waits: "DeleteFailed"},
		"and then retried": {edit: func(a *account) {
			a.seen.Group.Status = resource.NodegroupDeleteFailed
			condition.Set(a.in.Pool, a.now.Add(-time.Minute), condition.True(condition.Stalled, "DeleteFailed", ""))
		}, want: Deletion{Nodegroup: true}, waits: "Deleting"},
		"the rest goes though the node group was gone": {edit: func(a *account) { a.seen.Group = nil }, want: Deletion{Role: true, Template: true}},
		"but not a stranger's template":                {edit: func(a *account) { a.seen.Group, a.seen.Template.Tags = nil, nil }, want: Deletion{Role: true}},
		"a stranger's node group keeps all it runs on": {edit: func(a *account) { a.seen.Group.Tags = nil }},
		"as does another pool's":                       {edit: func(*account) {}, theirs: true},
		"one just asked for is awaited": {edit: func(a *account) {
			a.seen.Group = nil
			a.pass(0)
			a.seen.Group = nil
		}, want: Deletion{Lagging: true}},
	} {
		t.Run(name, func(t *testing.T) {
			a := running(t, withTemplate+", roleName: nodes")
			a.seen.Group.RoleARN, a.in.Pool.DeletionTimestamp = "arn:aws:iam::1:role/path/nodes", &metav1.Time{Time: a.now}
			tc.edit(a)
			got, waits := NextDeletion(a.in.Pool, a.seen, "eks", tc.theirs, Clock{Now: a.now, Poll: time.Minute}), ""
			if got.Wait != nil {
				waits, got.Wait = condition.AsProblem(got.Wait).Reason, nil
			}
			a.Expect(got).To(Equal(tc.want))
			a.Expect(waits).To(Equal(tc.waits))
		})
	}
}
