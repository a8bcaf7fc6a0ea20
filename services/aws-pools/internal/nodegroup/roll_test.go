package nodegroup

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
)

type versions = []resource.NodegroupVersion

func templateVersion(n int64) resource.NodegroupVersion {
	return resource.NodegroupVersion{TemplateID: "lt-1", TemplateVersion: n}
}

func TestANewNodegroupIsNeverRolled(t *testing.T) {
	for spec, calls := range map[string][]string{"": {"create"}, "amiVersion: 1.32.0-old": {"create"}, withTemplate: {"version", "create"}} {
		a := newAccount(t, spec)
		a.in.Pool.Annotations[plan.RollAnnotation] = "copied"
		a.converge()
		a.Expect(a.calls).To(Equal(calls), spec)
		a.expectRest()
	}
}

func TestUpdates(t *testing.T) {
	roll := func(a *account) { a.in.Pool.Annotations[plan.RollAnnotation] = "1" }
	for name, tc := range map[string]struct {
		spec string
		edit func(*account)
		want versions
	}{
		"a new image":       {withTemplate, func(a *account) { a.image = "ami-2" }, versions{templateVersion(2)}},
		"new user data":     {withTemplate, func(a *account) { a.in.Bootstrap.Hash = "data-2" }, versions{templateVersion(2)}},
		"a renamed Secret":  {withTemplate, func(a *account) { a.in.Bootstrap.SecretName = "other" }, versions{templateVersion(2)}},
		"asked, a template": {withTemplate, roll, versions{templateVersion(2)}},
		"asked, none":       {"", roll, versions{{Kubernetes: "1.32"}}},
		"a release keeps the node group's minor": {"", func(a *account) {
			a.seen.ControlPlane, a.in.Pool.Spec.AMIVersion = "1.34", "1.32.0-old"
		}, versions{{Kubernetes: "1.32", Release: "1.32.0-old"}}},
		"one minor at a time, and the release with the last": {"", func(a *account) {
			a.seen.ControlPlane, a.in.Pool.Spec.AMIVersion = "1.34", "1.34.0-old"
			a.setVersion("v1.34.1")
			roll(a)
		}, versions{{Kubernetes: "1.33"}, {Kubernetes: "1.34", Release: "1.34.0-old"}}},
		"Bottlerocket's releases name no minor": {"amiType: BOTTLEROCKET_x86_64", func(a *account) {
			a.in.Pool.Spec.AMIVersion = "1.20.3-5d9a"
		}, versions{{Kubernetes: "1.32", Release: "1.20.3-5d9a"}}},
		"never down":               {"", func(a *account) { a.setVersion("v1.31.0") }, nil},
		"not for a patch":          {"", func(a *account) { a.setVersion("v1.32.9") }, nil},
		"not for a removed pin":    {"amiVersion: 1.32.0-old", func(a *account) { a.in.Pool.Spec.AMIVersion = "" }, nil},
		"not for labels":           {withTemplate, func(a *account) { a.in.Pool.Spec.Labels = map[string]string{"a": "b"} }, nil},
		"not for a hand-made edit": {withTemplate, func(a *account) { a.addVersion("", resource.TemplateData{ImageID: "ami-9"}) }, nil},
	} {
		for _, deaf := range []bool{false, true} {
			for _, hidden := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/first reply lost %t/DescribeUpdate refused %t", name, deaf, hidden), func(t *testing.T) {
					a := running(t, tc.spec)
					a.deaf, a.hidden = deaf, hidden
					tc.edit(a)
					a.wait()
					a.deaf = false
					a.converge()
					a.Expect(a.updates).To(Equal(tc.want))
					a.expectRest()
					if template := a.seen.Template; template != nil {
						a.Expect(template.Latest().Data).To(Equal(a.want().Template.Data))
						a.Expect(a.in.Pool.Status.LaunchTemplateVersion).To(Equal(fmt.Sprint(a.seen.Group.Runs.TemplateVersion)))
					}
				})
			}
		}
	}
}

func TestNodesWaitForTheControlPlane(t *testing.T) {
	for name, start := range map[string]func() *account{
		"an old pool":     func() *account { return running(t, "") },
		"a new pool":      func() *account { return newAccount(t, "") },
		"with a template": func() *account { return running(t, withTemplate) },
	} {
		a := start()
		a.setVersion("v1.33.0")
		a.image = "ami-for-1.33"
		a.converge()
		a.in.MachinePool.Spec.Replicas = new(int32(3))
		a.converge()
		a.Expect(a.updates).To(BeEmpty(), name)
		a.Expect(a.seen.Group.Scaling.Desired).To(BeEquivalentTo(3), name)
		a.Expect(a.says(NodesUpToDate)).To(HavePrefix("False WaitingForEKSControlPlane"), name)

		a.seen.ControlPlane = "1.33"
		a.converge()
		a.Expect(a.updates).To(HaveLen(1), name)
		a.expectRest()
	}
}

func TestAReleaseOfAnotherMinorIsNamed(t *testing.T) {
	a := running(t, "")
	a.in.Pool.Spec.AMIVersion = "1.30.0-old"
	a.converge()
	a.Expect(a.updates).To(BeEmpty())
	a.Expect(a.last.Problem).To(MatchError(ContainSubstring("spec.amiVersion is 1.30.0-old")))
}

func TestAFailedUpdateIsRetriedAfterALongPause(t *testing.T) {
	for why, set := range map[string]func(*account){
		"PodEvictionFailure":            func(*account) {},
		"the nodes still run version 1": func(a *account) { a.hidden = true },
		"update-1":                      func(a *account) { a.deaf = true },
	} {
		a := running(t, withTemplate)
		set(a)
		a.image = "ami-2"
		a.wait()
		a.deaf = false
		a.fail("PodEvictionFailure")
		a.in.MachinePool.Spec.Replicas = new(int32(3))
		a.wait()
		a.Expect(a.last.Problem).To(MatchError(ContainSubstring(why)))
		a.Expect(a.calls).To(Equal([]string{"version", "roll", "configure"}))
		a.Expect(a.last.Wake).To(BeNumerically("~", RetryPause, 3*time.Minute))
		a.Expect(a.in.Pool.Status).To(And(HaveField("Ready", true), HaveField("LaunchTemplateVersion", "1")))

		a.pass(a.last.Wake)
		a.converge()
		a.Expect(a.updates).To(Equal(versions{templateVersion(2), templateVersion(2)}))
		a.expectRest()
	}
}

func TestAReturnToTheOldInputs(t *testing.T) {
	for name, tc := range map[string]struct {
		meanwhile func(*account)
		want      versions
	}{
		"before the update starts": {func(a *account) { a.pass(0) }, nil},
		"while it runs":            {(*account).wait, versions{templateVersion(2), templateVersion(3)}},
		"after it has failed":      {func(a *account) { a.wait(); a.fail("no") }, versions{templateVersion(2)}},
	} {
		a := running(t, withTemplate)
		a.image = "ami-2"
		tc.meanwhile(a)
		a.image = "ami-1"
		a.wait()
		a.converge()
		a.Expect(a.updates).To(Equal(tc.want), name)
		a.expectRest()
	}
}

func TestAStaleReadStartsNoSecondUpdate(t *testing.T) {
	for _, hidden := range []bool{false, true} {
		a := running(t, withTemplate)
		a.hidden, a.image = hidden, "ami-2"
		for len(a.updates) == 0 {
			a.pass(settleTime)
		}
		a.in.MachinePool.Spec.Replicas, a.seen.Group.Status = new(int32(3)), resource.NodegroupActive
		a.Expect(a.pass(time.Second).Calls()).To(BeFalse())
		a.Expect(a.says(NodesUpToDate)).To(HavePrefix("False UpdateRunning"))
		a.Expect(a.in.Pool.Status.LaunchTemplateVersion).To(Equal("2"))
	}
}

func TestAdoptionReplacesNoNode(t *testing.T) {
	for name, tc := range map[string]struct {
		spec, says string
		edit       func(*account)
	}{
		"all is as wanted": {withTemplate, "True UpToDate", func(*account) {}},
		"a newer image":    {withTemplate, "differ in image; change the annotation quintet.dev/roll", func(a *account) { a.image = "ami-2" }},
		"a pending template version": {withTemplate, "differ in user data", func(a *account) {
			a.in.Bootstrap.Hash = "data-2"
			a.addVersion("", a.want().Template.Data)
		}},
		"a pending minor": {"", "differ in Kubernetes version", func(a *account) {
			a.seen.ControlPlane = "1.33"
			a.setVersion("v1.33.0")
		}},
		"a hash of another version": {"", "differ in AMI version", func(a *account) {
			a.in.Pool.Annotations[plan.RolledAnnotation], a.in.Pool.Spec.AMIVersion = "v0-abc", "1.32.0-old"
		}},
	} {
		t.Run(name, func(t *testing.T) {
			a := running(t, tc.spec)
			a.handOver()
			tc.edit(a)
			a.converge()
			a.Expect(a.calls).To(BeEmpty())
			a.Expect(a.says(NodesUpToDate)).To(ContainSubstring(tc.says))
			a.expectRest()

			a.in.Pool.Annotations[plan.RollAnnotation] = "now"
			a.converge()
			a.Expect(a.updates).To(HaveLen(1))
			a.Expect(a.says(NodesUpToDate)).To(HavePrefix("True UpToDate"))
		})
	}
}

func TestPruningKeepsTheVersionThatRuns(t *testing.T) {
	a := running(t, withTemplate)
	for _, image := range []string{"ami-2", "ami-3"} {
		a.image = image
		a.converge()
	}
	for range 2 {
		a.addVersion("", resource.TemplateData{})
		a.converge()
	}
	var numbers []int64
	for _, v := range a.seen.Template.Versions {
		numbers = append(numbers, v.Number)
	}
	a.Expect(numbers).To(Equal([]int64{1, 3, 6, 7}))
}

func TestTheHashesStayAsReleased(t *testing.T) {
	g := NewWithT(t)
	a := newAccount(t, "amiVersion: 1.32.0-old")
	a.in.Pool.Annotations[plan.RollAnnotation] = "1"
	g.Expect(a.want().rollHash()).To(Equal("v1-77c350cb33a290115ace1ea096727828.6b86b273ff34fce19d6b804eff5a3f57"))
	g.Expect(newAccount(t, withTemplate).want().rollHash()).To(Equal("v1-b6b59a102e44f22434dbd3fe56e8658c"))
}

func TestReport5797OneApplyOfImageAndSecretRollsOnce(t *testing.T) {
	a := running(t, withTemplate)
	a.image = "ami-2"
	a.Expect(a.pass(0).Wake).To(Equal(settleTime))
	a.pass(3 * time.Second)
	a.in.Bootstrap = plan.Bootstrap{SecretName: "bootstrap-2", Hash: "data-2"}
	a.pass(3 * time.Second)
	a.Expect(a.pass(5 * time.Second).Calls()).To(BeFalse())
	a.converge()
	a.Expect(a.calls).To(Equal([]string{"version", "roll"}))
	a.expectRest()
}

func TestReport5672TheFixOfBadBootstrapDataIsHeard(t *testing.T) {
	t.Run("during an update", func(t *testing.T) {
		a := running(t, withTemplate)
		a.in.Bootstrap.Hash = "bad"
		a.wait()
		a.in.Bootstrap.Hash = "good"
		a.wait()
		a.Expect(a.says(NodesUpToDate)).To(And(ContainSubstring("update-1"), ContainSubstring("the newer change follows")))
		a.fail("NodeCreationFailure")
		a.converge()
		a.Expect(a.updates).To(Equal(versions{templateVersion(2), templateVersion(3)}))
		a.expectRest()
	})
	t.Run("after a failed creation", func(t *testing.T) {
		a := newAccount(t, withTemplate)
		a.wait()
		a.seen.Group.Status, a.seen.Group.Issues = resource.NodegroupCreateFailed, []string{"NodeCreationFailure"}
		a.converge()
		a.Expect(a.last.Problem).To(MatchError(ContainSubstring("NodeCreationFailure")))
		a.Expect(a.in.Pool.Status.Ready).To(BeFalse())
		a.in.Bootstrap.Hash = "good"
		a.converge()
		a.Expect(a.calls).To(Equal([]string{"version", "create", "delete", "version", "create"}))
		a.expectRest()
	})
}

func TestReport4327ACustomImageMovesToTheNextMinor(t *testing.T) {
	a := running(t, "amiType: AL2_x86_64, amiVersion: 1.32.0-old, awsLaunchTemplate: {ami: {id: ami-old}}")
	a.seen.ControlPlane = "1.33"
	a.setVersion("v1.33.0")
	a.converge()
	a.Expect(a.calls).To(BeEmpty())
	a.Expect(a.says(NodesUpToDate)).To(ContainSubstring("spec.awsLaunchTemplate.ami.id pins ami-old; change it"))

	a.in.Pool.Spec.AWSLaunchTemplate.AMI.ID = "ami-new"
	a.converge()
	a.Expect(a.updates).To(Equal(versions{templateVersion(2)}))
	a.Expect(a.seen.Group.AMIType).To(BeEmpty())
}
