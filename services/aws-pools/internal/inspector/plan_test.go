package inspector

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/nodegroup"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/rosa"
	rosaplan "quintet.dev/services/aws-pools/internal/rosa/plan"
	"quintet.dev/shared/scope"
)

// around returns a pool of three instances at Kubernetes 1.32, in a cluster that is ready.
func around(pool client.Object, parentKind string) *setting {
	pool.SetName("workers")
	pool.SetNamespace("ns")
	pool.SetAnnotations(map[string]string{plan.RolledAnnotation: "v1-recorded", plan.LastAppliedTagsAnnotation: "{}"})
	s := &setting{pool: pool, secret: "data", machinePool: &clusterv1.MachinePool{ObjectMeta: metav1.ObjectMeta{Name: "workers"}}}
	s.machinePool.Spec.Replicas, s.machinePool.Spec.Template.Spec.Version = new(int32(3)), "v1.32.1"
	s.parent = capa.Parent{Kind: parentKind, Name: "main", Cluster: "main", Spec: capa.ParentSpec{Region: "us-east-1", EKSClusterName: "main", Version: "v1.34"}}
	s.parent.Status.NetworkStatus.SecurityGroups = map[string]capa.SecurityGroup{"node": {ID: "sg-1"}, "lb": {ID: "sg-2"}, "node-eks-additional": {ID: "sg-3"}}
	return s
}

func aGroup() *setting {
	return around(&infrav1.AWSMachinePool{
		Spec:   infrav1.AWSMachinePoolSpec{MaxSize: 5, ProviderID: "arn", AWSLaunchTemplate: infrav1.AWSLaunchTemplate{InstanceType: "m5.large"}},
		Status: infrav1.AWSMachinePoolStatus{Replicas: 3},
	}, capa.KindAWSCluster)
}

func aPinnedGroup() *setting {
	s := aGroup()
	groupSpec(s).AWSLaunchTemplate.AMI.ID = "ami-1"
	want, _ := s.wantedGroup()
	s.pool.GetAnnotations()[plan.RolledAnnotation] = want.RollHash
	return s
}

func aNodegroup() *setting {
	s := around(&infrav1.AWSManagedMachinePool{
		Spec:   infrav1.AWSManagedMachinePoolSpec{RoleName: "eks-nodegroup.cluster-api-provider-aws.sigs.k8s.io", Scaling: &infrav1.NodegroupScaling{MaxSize: new(int32(5))}},
		Status: infrav1.AWSManagedMachinePoolStatus{Ready: true, Replicas: 3},
	}, capa.KindAWSManagedControlPlane)
	_, want, _ := s.wantedNodegroup()
	pool := s.pool.(*infrav1.AWSManagedMachinePool)
	pool.Annotations[plan.RolledAnnotation] = nodegroup.Next(pool, want, nodegroup.Seen{}, nodegroup.Clock{}).Before[plan.RolledAnnotation]
	return s
}

func aTemplatedNodegroup() *setting {
	s := aNodegroup()
	nodesSpec(s).AWSLaunchTemplate = &infrav1.AWSLaunchTemplate{InstanceType: "m5.large"}
	return s
}

func aNodePool() *setting {
	s := around(&infrav1.ROSAMachinePool{
		Spec:   infrav1.ROSAMachinePoolSpec{NodePoolName: "workers", InstanceType: "m5.xlarge", Version: "4.18.3"},
		Status: infrav1.ROSAMachinePoolStatus{ID: "workers", Replicas: 3},
	}, capa.KindROSAControlPlane)
	s.controlPlane = &capa.ROSAControlPlane{Spec: capa.ROSASpec{Version: "4.18.5"}}
	want, _ := s.wantedNodePool()
	s.pool.SetAnnotations(map[string]string{plan.RolledAnnotation: want.RollHash, clusterv1.PausedAnnotation: "", rosa.TakeOverAnnotation: "true"})
	return s
}

func groupSpec(s *setting) *infrav1.AWSMachinePoolSpec { return &s.pool.(*infrav1.AWSMachinePool).Spec }

func nodesSpec(s *setting) *infrav1.AWSManagedMachinePoolSpec {
	return &s.pool.(*infrav1.AWSManagedMachinePool).Spec
}

func rosaSpec(s *setting) *infrav1.ROSAMachinePoolSpec {
	return &s.pool.(*infrav1.ROSAMachinePool).Spec
}

func edited(start func() *setting, edit func(*setting)) func() *setting {
	return func() *setting {
		s := start()
		edit(s)
		return s
	}
}

func version(v string) func(*setting) {
	return func(s *setting) { s.machinePool.Spec.Template.Spec.Version = v }
}

func replicas(n int32) func(*setting) { return func(s *setting) { s.machinePool.Spec.Replicas = &n } }

func roll(s *setting) { s.pool.GetAnnotations()[plan.RollAnnotation] = "1" }

func nothing(*setting) {}

func TestForecast(t *testing.T) {
	const (
		template = "update aws LaunchTemplate workers (adds a version"
		refresh  = "restart aws AutoScalingGroup workers (replaces 3 instances in an instance refresh"
		update   = "restart aws Nodegroup ns_workers (replaces 3 instances"
	)
	for name, tc := range map[string]struct {
		start   func() *setting
		edit    func(*setting)
		changes []string
		held    string
	}{
		"an unchanged group":                      {start: aGroup, edit: nothing},
		"an unchanged group with a pinned image":  {start: aPinnedGroup, edit: nothing},
		"an unchanged node group":                 {start: aNodegroup, edit: nothing},
		"an unchanged node group with a template": {start: aTemplatedNodegroup, edit: nothing},
		"an unchanged node pool":                  {start: aNodePool, edit: nothing},

		"a version leaves a pinned image alone": {start: aPinnedGroup, edit: version("v1.33.0")},
		"the roll annotation refreshes a group": {start: aGroup, edit: roll, changes: []string{template + ")", refresh + ")"}},
		"another Secret refreshes a group": {
			start: aGroup, edit: func(s *setting) { s.secret = "other" }, changes: []string{template + ", for its bootstrap Secret name)", refresh + ")"},
		},
		"the parent's tags refresh a group": {
			start: aGroup, edit: func(s *setting) { s.parent.Spec.AdditionalTags = map[string]string{"a": "b"} },
			changes: []string{template + ", for its tags)", refresh + "; changes tags)"},
		},
		"instances that go are not replaced": {
			start: aGroup, edit: func(s *setting) { roll(s); replicas(1)(s) },
			changes: []string{template + ")", "restart aws AutoScalingGroup workers (replaces 1 instance in an instance refresh; terminates 2 instances; changes desired capacity)"},
		},
		"a disabled refresh replaces nothing": {
			start: edited(aGroup, func(s *setting) { groupSpec(s).RefreshPreferences = &infrav1.RefreshPreferences{Disable: true} }),
			edit:  version("v1.33.0"), changes: []string{template + ", for its image)"},
		},
		"a group that is yet to be adopted keeps its instances": {
			start: edited(aGroup, func(s *setting) { delete(s.pool.GetAnnotations(), plan.RolledAnnotation) }),
			edit:  version("v1.33.0"), changes: []string{template + ", for its image)"},
		},
		"a return to the recorded hash replaces nothing": {
			start: edited(aPinnedGroup, func(s *setting) { groupSpec(s).AWSLaunchTemplate.AMI.ID = "ami-missing" }),
			edit:  func(s *setting) { groupSpec(s).AWSLaunchTemplate.AMI.ID = "ami-1" },
		},
		"replicas out of range are held back":   {start: aGroup, edit: replicas(9), held: "outside spec.minSize"},
		"and putting them back changes nothing": {start: edited(aGroup, replicas(9)), edit: replicas(3)},
		"an autoscaler's replicas are left to it": {
			start: edited(aGroup, func(s *setting) {
				s.machinePool.Annotations = map[string]string{clusterv1.ReplicasManagedByAnnotation: ""}
			}), edit: replicas(4),
		},

		"a patch version leaves a node group alone": {start: aNodegroup, edit: version("v1.32.9")},
		"a node group takes each minor in turn": {
			start: aNodegroup, edit: version("v1.34.0"), changes: []string{update + " 2 times, once for each minor, 1 at a time)"},
		},
		"nodes do not pass the control plane": {start: edited(aNodegroup, func(s *setting) { s.parent.Spec.Version = "v1.32" }), edit: version("v1.33.0"), held: "once the control plane runs it"},
		"nodes do not go down":                {start: aNodegroup, edit: version("v1.31.0"), held: "cannot take them down"},
		"the roll annotation updates nodes":   {start: aNodegroup, edit: roll, changes: []string{update + ", 1 at a time)"}},
		"labels change in place": {
			start: aNodegroup, edit: func(s *setting) { nodesSpec(s).Labels = map[string]string{"a": "b"} }, changes: []string{"update aws Nodegroup ns_workers (changes labels)"},
		},
		"tags replace the nodes of a template": {
			start: aTemplatedNodegroup, edit: func(s *setting) { nodesSpec(s).AdditionalTags = infrav1.Tags{"a": "b"} },
			changes: []string{"update aws LaunchTemplate main-workers (adds a version, for its tags)", update + ", 1 at a time; changes tags)"},
		},
		"a role of the pool's own gets its policies": {
			start: edited(aNodegroup, func(s *setting) { nodesSpec(s).RoleName = "main-ns_workers_nodegroup-iam-service-role" }),
			edit:  func(s *setting) { nodesSpec(s).RoleAdditionalPolicies = []string{"arn:extra"} }, changes: []string{"update aws Role main-ns_workers_nodegroup-iam-service-role"},
		},

		"an instance type replaces ROSA's nodes": {
			start: aNodePool, edit: func(s *setting) { rosaSpec(s).InstanceType = "c5.xlarge" },
			changes: []string{"restart ocm NodePool workers (replaces 3 instances; changes spec.instanceType)"},
		},
		"the roll annotation alone does not": {start: aNodePool, edit: roll},
		"but it releases what was held": {
			start: edited(aNodePool, func(s *setting) {
				s.pool.(*infrav1.ROSAMachinePool).Status.Conditions = []infrav1.Condition{{Type: rosaplan.Upgrading, Reason: "Held"}}
			}), edit: roll, changes: []string{"restart ocm NodePool workers (replaces 3 instances, with a change that was held back)"},
		},
		"ROSA does not go down":                   {start: aNodePool, edit: func(s *setting) { rosaSpec(s).Version = "4.18.1" }, held: "cannot downgrade"},
		"nor past its control plane":              {start: aNodePool, edit: func(s *setting) { rosaSpec(s).Version = "4.19.0" }, held: "upgrade the control plane first"},
		"and putting the version back is no cost": {start: edited(aNodePool, func(s *setting) { rosaSpec(s).Version = "4.19.0" }), edit: func(s *setting) { rosaSpec(s).Version = "4.18.3" }},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			f := &forecast{was: tc.start(), now: edited(tc.start, tc.edit)()}
			g.Expect(f.foresee()).To(Succeed())
			var changes []string
			for _, c := range f.changes {
				changes = append(changes, sentence(c))
			}
			g.Expect(changes).To(Equal(tc.changes))
			if tc.held == "" {
				g.Expect(f.held).To(BeEmpty())
			} else {
				g.Expect(f.held).To(ConsistOf(ContainSubstring(tc.held)))
			}
		})
	}
}

func TestAPausedPoolsChangesAreWarnings(t *testing.T) {
	g := NewWithT(t)
	f := &forecast{was: aNodegroup(), now: edited(aNodegroup, replicas(4))()}
	f.now.pool.GetAnnotations()[scope.PausedAnnotation] = "true"
	g.Expect(f.plan(context.Background(), nil)).To(Succeed())
	g.Expect(f.changes).To(BeEmpty())
	g.Expect(f.warnings).To(ConsistOf(And(ContainSubstring(scope.PausedAnnotation), ContainSubstring("launches 1 instance"))))
}
