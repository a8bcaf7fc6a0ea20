package nodegroup

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
)

const withTemplate = "awsLaunchTemplate: {instanceType: m5.large}"

func poolOf(t *testing.T, spec string) *infrav1.AWSManagedMachinePool {
	t.Helper()
	pool := &infrav1.AWSManagedMachinePool{ObjectMeta: metav1.ObjectMeta{Namespace: "demo", Name: "workers", Annotations: map[string]string{}}}
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &pool.Spec)).To(Succeed())
	return pool
}

func inputsOf(t *testing.T, spec string) Inputs {
	t.Helper()
	in := Inputs{
		Pool: poolOf(t, spec), MachinePool: &clusterv1.MachinePool{},
		Parent:    plan.Parent{Kind: capa.KindAWSManagedControlPlane, Name: "plane", Cluster: "demo"},
		Bootstrap: plan.Bootstrap{SecretName: "bootstrap", Hash: "data-1"},
	}
	in.MachinePool.Spec.Replicas, in.MachinePool.Spec.Template.Spec.Version = new(int32(2)), "v1.32.4"
	in.Parent.Spec.EKSClusterName = "eks"
	in.Parent.Spec.Network.Subnets = []capa.Subnet{{ID: "private", AvailabilityZone: "a"}, {ID: "public", AvailabilityZone: "a", IsPublic: true}}
	in.Parent.Status.NetworkStatus.SecurityGroups = map[string]capa.SecurityGroup{
		"node": {ID: "sg-node"}, "node-eks-additional": {ID: "sg-eks"}, "cluster": {ID: "sg-cluster"},
	}
	return in
}

// account plays a pool's passes against a model of EKS, on a clock of its own.
type account struct {
	*WithT

	in    Inputs
	image string
	seen  Seen
	now   time.Time
	last  Step

	// updates are the version updates that were started, with their IDs by token and their states by ID.
	updates []resource.NodegroupVersion
	ids     map[string]string
	states  map[string]*resource.NodegroupUpdate
	// hidden refuses DescribeUpdate, and deaf loses each reply to UpdateNodegroupVersion.
	hidden, deaf bool
	// calls are the changes to the node group and the template.
	calls []string
}

func newAccount(t *testing.T, spec string) *account {
	t.Helper()
	return &account{
		WithT: NewWithT(t), in: inputsOf(t, spec), image: "ami-1", now: time.Unix(1e9, 0), seen: Seen{ControlPlane: "1.32"},
		ids: map[string]string{}, states: map[string]*resource.NodegroupUpdate{},
	}
}

// running returns an account whose node group is made and at rest.
func running(t *testing.T, spec string) *account {
	t.Helper()
	a := newAccount(t, spec)
	a.converge()
	a.calls = nil
	return a
}

func (a *account) want() Wanted {
	if a.in.Pool.Spec.AWSLaunchTemplate == nil {
		return Want(a.in, resource.TemplateData{}, nil)
	}
	data, err := a.in.Template().Data(resource.Found{Image: resource.Image{ID: cmp.Or(a.in.Pool.Spec.AWSLaunchTemplate.AMI.ID, a.image)}})
	return Want(a.in, data, err)
}

func (a *account) annotate(annotations map[string]string) {
	maps.Copy(a.in.Pool.Annotations, annotations)
	maps.DeleteFunc(a.in.Pool.Annotations, func(_, value string) bool { return value == "" })
}

// pass reconciles once, after that time has gone by.
func (a *account) pass(after time.Duration) Step {
	a.now = a.now.Add(after)
	pool, want, seen := a.in.Pool, a.want(), a.seen
	if !NeedsControlPlane(pool, want, seen.Group) {
		seen.ControlPlane = ""
	}
	if !a.hidden {
		seen.Update = a.states[Followed(pool)]
	}
	seen.Report(pool)
	step := Next(pool, want, seen, Clock{Now: a.now, Poll: time.Minute})
	a.annotate(step.Before)
	a.applyTemplate(want, step)
	a.applyNodegroup(want, step)
	a.annotate(step.After)
	a.last = step
	return step
}

func (a *account) applyTemplate(want Wanted, step Step) {
	if step.CreateTemplate {
		a.seen.Template = &resource.Template{ID: "lt-1", DefaultVersion: 1, Tags: want.Template.Tags}
	}
	if step.CreateTemplate || len(step.NewVersion) > 0 {
		a.calls = append(a.calls, "version")
		a.addVersion(step.Description, want.Template.Data)
	}
	if len(step.Prune) > 0 {
		a.seen.Template.Versions = slices.DeleteFunc(a.seen.Template.Versions, func(v resource.Version) bool { return slices.Contains(step.Prune, v.Number) })
	}
}

func (a *account) addVersion(description string, data resource.TemplateData) {
	template, number := a.seen.Template, int64(1)
	if len(template.Versions) > 0 {
		number += template.Latest().Number
	}
	template.Versions = append(template.Versions, resource.Version{Number: number, Description: description, Data: data})
}

func (a *account) applyNodegroup(want Wanted, step Step) {
	group := a.seen.Group
	switch {
	case step.Create != nil:
		a.calls = append(a.calls, "create")
		runs := step.Create.Version
		runs.Kubernetes, runs.Release = a.seen.ControlPlane, cmp.Or(runs.Release, a.seen.ControlPlane+".0-newest")
		a.seen.Group = &resource.Nodegroup{
			NodegroupBase: want.Base, NodegroupConfig: step.Create.Config, Status: resource.NodegroupCreating, Runs: runs, Tags: want.Tags, Groups: []string{"asg"},
		}
		a.seen.Members = []Members{{Name: "asg", Group: &resource.Group{}}}
	case step.Discard:
		a.calls, group.Status = append(a.calls, "delete"), resource.NodegroupDeleting
	case step.Roll != nil:
		a.Expect(Idle(group)).To(BeTrue(), "EKS takes one update at a time")
		if a.ids[step.Roll.Token] == "" {
			a.calls, a.updates, group.Status = append(a.calls, "roll"), append(a.updates, step.Roll.Attempt.To), resource.NodegroupUpdating
			a.ids[step.Roll.Token], a.states[a.newest()] = a.newest(), &resource.NodegroupUpdate{Status: resource.UpdateInProgress}
		}
		if !a.deaf {
			a.annotate(map[string]string{ProgressAnnotation: step.Roll.Started(a.ids[step.Roll.Token], a.now)})
		}
	case len(step.Configure) > 0:
		a.Expect(Idle(group)).To(BeTrue(), "EKS takes one update at a time")
		a.calls, group.Labels = append(a.calls, "configure"), want.Config.Labels
		group.Scaling = *cmp.Or(step.Change.Scaling, &group.Scaling)
	}
}

func (a *account) newest() string { return fmt.Sprint("update-", len(a.updates)) }

// finish ends what EKS is doing.
func (a *account) finish() {
	switch group := a.seen.Group; {
	case group == nil:
	case group.Status == resource.NodegroupDeleting:
		a.seen.Group, a.seen.Members = nil, nil
	case group.Status == resource.NodegroupCreating:
		group.Status = resource.NodegroupActive
	case group.Status == resource.NodegroupUpdating:
		to := a.updates[len(a.updates)-1]
		to.Kubernetes = cmp.Or(to.Kubernetes, group.Runs.Kubernetes)
		to.Release = cmp.Or(to.Release, to.Kubernetes+".0-newest")
		group.Status, group.Runs, a.states[a.newest()].Status = resource.NodegroupActive, to, resource.UpdateSuccessful
	}
}

func (a *account) fail(why string) {
	a.seen.Group.Status, a.states[a.newest()] = resource.NodegroupActive, &resource.NodegroupUpdate{Status: "Failed", Errors: []string{why}}
}

// wait reconciles for two minutes in which EKS finishes nothing, and converge for two in which it is prompt.
func (a *account) wait() {
	for range 12 {
		a.pass(settleTime)
	}
}

func (a *account) converge() {
	for range 12 {
		a.finish()
		a.pass(settleTime)
	}
}

// says returns a condition of the last step as "STATUS REASON: MESSAGE".
func (a *account) says(conditionType string) string {
	c := cmp.Or(meta.FindStatusCondition(a.last.Conditions, conditionType), &metav1.Condition{})
	return fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
}

func (a *account) expectRest() {
	before := maps.Clone(a.in.Pool.Annotations)
	step := a.pass(time.Hour)
	a.Expect(step.Calls()).To(BeFalse())
	a.Expect(step.Conditions).To(HaveEach(HaveField("Status", metav1.ConditionTrue)))
	a.Expect(a.in.Pool.Annotations).To(Equal(before))
	a.Expect(before).NotTo(HaveKey(ProgressAnnotation))
}

// handOver leaves things as another controller would have.
func (a *account) handOver() {
	a.in.Pool.Annotations = map[string]string{}
	if template := a.seen.Template; template != nil {
		for i := range template.Versions {
			template.Versions[i].Description = ""
		}
	}
}

func (a *account) setVersion(version string) { a.in.MachinePool.Spec.Template.Spec.Version = version }
