package plan

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

// world carries out steps on a model of AWS, as the controller does on the real one.
type world struct {
	pool *infrav1.AWSMachinePool
	seen Seen
	now  time.Time
	// rolledTo is the instance type that the last refresh leads to.
	rolledTo string
}

// pass plans once, and dies before its write number limit. It returns the step.
func (w *world) pass(want Wanted, limit int) Step {
	seen := w.seen
	seen.Now = w.now
	if !NeedsRefreshes(w.pool, want, seen) {
		seen.Refreshes = nil
	}
	step := Next(w.pool, want, seen)
	write := func(due bool, do func()) {
		if due {
			if limit--; limit >= 0 {
				w.now = w.now.Add(time.Second)
				do()
			}
		}
	}
	version := func(number int64) resource.Version {
		v := resource.Version{Number: number, Description: step.Description, Created: w.now, Data: want.Template}
		if stored := want.Stored; stored != nil {
			if v.Stub = new(stored.Stub); stored.Presign > 0 {
				v.Stub.Source, v.Stub.Signed, v.Stub.Life = "https://"+stored.Bucket+".s3.example/"+stored.Key, w.now, stored.Presign
			}
		}
		return v
	}
	report := func() { condition.Set(w.pool, w.now, step.Conditions...) }

	write(step.SaveFirst, report)
	write(len(step.Before) > 0, func() { maps.Copy(w.pool.Annotations, step.Before) })
	write(step.PutObject, func() {
		object := resource.Object{Bucket: want.Stored.Bucket, Key: want.Stored.Key, Written: w.now}
		w.seen.Objects = append(slices.DeleteFunc(w.seen.Objects, func(o resource.Object) bool { return o.Bucket == object.Bucket && o.Key == object.Key }), object)
	})
	write(step.CreateTemplate, func() {
		w.seen.Template = &resource.Template{ID: "lt-1", Tags: want.Tags, DefaultVersion: 1, Versions: []resource.Version{version(1)}}
	})
	template := w.seen.Template
	write(len(step.NewVersion) > 0, func() { template.Versions = append(template.Versions, version(template.Latest().Number+1)) })
	write(step.CreateGroup, func() {
		w.seen.Group = &resource.Group{GroupSettings: want.Group, TemplateID: "lt-1", TemplateVersion: resource.LatestVersion, Tags: want.Tags}
		w.seen.Hooks = slices.Clone(want.Hooks)
	})
	for _, name := range step.Hooks.Delete {
		write(true, func() { w.dropHook(name) })
	}
	for _, hook := range step.Hooks.Put {
		write(true, func() { w.dropHook(hook.Name); w.seen.Hooks = append(w.seen.Hooks, hook) })
	}
	write(step.CancelRefresh, func() { w.seen.Refreshes[0].Status, w.rolledTo = "Cancelled", "a mixture" })
	write(step.StartRefresh, func() {
		w.seen.Refreshes = slices.Insert(w.seen.Refreshes, 0, resource.Refresh{ID: "r", Status: "InProgress", Started: w.now})
		w.rolledTo = want.Template.InstanceType
	})
	write(true, func() { maps.Copy(w.pool.Annotations, step.After) })
	write(len(step.Prune) > 0, func() {
		template.Versions = slices.DeleteFunc(template.Versions, func(v resource.Version) bool { return slices.Contains(step.Prune, v.Number) })
	})
	write(len(step.DeleteObjects) > 0, func() {
		w.seen.Objects = slices.DeleteFunc(w.seen.Objects, func(o resource.Object) bool { return slices.Contains(step.DeleteObjects, o) })
	})
	write(true, report)
	return step
}

func (w *world) dropHook(name string) {
	w.seen.Hooks = slices.DeleteFunc(w.seen.Hooks, func(h resource.Hook) bool { return h.Name == name })
}

const whole = 100

func (w *world) settle(t *testing.T, want Wanted) {
	t.Helper()
	for range 10 {
		// A changed annotation wakes the controller again.
		before := maps.Clone(w.pool.Annotations)
		if !w.pass(want, whole).Calls() && maps.Equal(before, w.pool.Annotations) {
			return
		}
	}
	t.Fatal("the pool does not come to rest")
}

func settled(t *testing.T, spec string) (*world, Inputs) {
	t.Helper()
	in := inputs(t, spec)
	w := &world{pool: in.Pool}
	w.settle(t, wanted(t, in))
	return w, in
}

func TestEachChangeGetsOneRefreshWhereverPassesDie(t *testing.T) {
	for seed := range uint64(200) {
		g, random, in := NewWithT(t), rand.New(rand.NewPCG(seed, 0)), inputs(t, `{}`)
		w := &world{pool: in.Pool}
		for changes, instanceType := range []string{"a", "b", "a", "c"} {
			in.Pool.Spec.AWSLaunchTemplate.InstanceType = instanceType
			for range random.IntN(8) {
				if random.IntN(2) == 0 {
					in.Bootstrap.Hash += "+"
				}
				w.pass(wanted(t, in), random.IntN(4))
			}
			want := wanted(t, in)
			w.settle(t, want)
			g.Expect(w.seen.Refreshes).To(HaveLen(changes), "seed %d", seed)
			g.Expect(w.pool.Annotations).To(HaveKeyWithValue(RolledAnnotation, want.RollHash), "seed %d", seed)
			g.Expect(len(w.seen.Template.Versions)).To(BeNumerically("<=", 3), "seed %d", seed)
			g.Expect(following(w.pool)).To(Equal(changes > 0), "seed %d", seed)
			if changes > 0 && random.IntN(2) == 0 {
				w.seen.Refreshes[0].Status = "Successful"
				w.settle(t, want)
			}
		}
	}
}

func TestInstancesEndOnTheLastSpecThoughChangesFollowCrashes(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		w, in := settled(t, `awsLaunchTemplate: {instanceType: a}`)
		w.rolledTo = "a"
		for range 1 + random.IntN(4) {
			in.Pool.Spec.AWSLaunchTemplate.InstanceType = string(rune('a' + random.IntN(3)))
			for range random.IntN(4) {
				w.pass(wanted(t, in), random.IntN(4))
			}
		}
		w.settle(t, wanted(t, in))
		NewWithT(t).Expect(w.rolledTo).To(Equal(in.Pool.Spec.AWSLaunchTemplate.InstanceType), "seed %d", seed)
	}
}

func TestAChangeThatIsRevertedBeforeItsRefreshReplacesNothing(t *testing.T) {
	w, in := settled(t, `awsLaunchTemplate: {instanceType: a}`)
	w.seen.Refreshes = []resource.Refresh{{ID: "earlier", Status: "Successful", Started: w.now}}
	in.Pool.Spec.AWSLaunchTemplate.InstanceType = "b"
	w.pass(wanted(t, in), whole)
	in.Pool.Spec.AWSLaunchTemplate.InstanceType = "a"
	w.settle(t, wanted(t, in))
	NewWithT(t).Expect(w.seen.Refreshes).To(HaveLen(1))
}

func TestARefreshThatHasNotBegunIsNotDoubled(t *testing.T) {
	w, in := settled(t, `{}`)
	in.Pool.Annotations[RollAnnotation] = "now"
	w.pass(wanted(t, in), whole)
	w.seen.Refreshes = []resource.Refresh{{ID: "ours", Status: "Pending"}}
	step := w.pass(wanted(t, in), whole)
	NewWithT(t).Expect([]bool{step.Calls(), step.Busy}).To(Equal([]bool{false, true}))
}

func TestAFailedLaunchIsExplainedOnlyWhileInstancesAreMissing(t *testing.T) {
	g := NewWithT(t)
	w, in := settled(t, `{}`)
	w.seen.LaunchFailure = "no capacity"
	g.Expect(w.pass(wanted(t, in), whole).Busy).To(BeFalse())
	g.Expect(condition.Get(in.Pool, ASGReady)).To(And(HaveField("Reason", "InstanceLaunchFailed"), HaveField("Message", HaveSuffix("no capacity"))))
	w.seen.Group.Instances = []resource.Instance{{ID: "i-1", InService: true}}
	w.pass(wanted(t, in), whole)
	g.Expect(condition.IsTrue(in.Pool, ASGReady)).To(BeTrue())
}

func TestFirstSightReplacesNothing(t *testing.T) {
	for name, record := range map[string]string{"with no record": "", "with another release's record": "v0-abc"} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			w, in := settled(t, `{}`)
			in.Pool.Annotations[RolledAnnotation], in.Pool.Spec.AWSLaunchTemplate.InstanceType = record, "new"
			w.settle(t, wanted(t, in))
			g.Expect(w.seen.Refreshes).To(BeEmpty())
			g.Expect(w.seen.Template.Latest().Data.InstanceType).To(Equal("new"))
			g.Expect(condition.Get(in.Pool, InstancesReplaced).Message).To(ContainSubstring("instance type"))
		})
	}
}

func TestAnEarlierRefreshIsCancelledOrWaitedOut(t *testing.T) {
	for status, want := range map[string]struct{ cancel, start bool }{
		"Pending": {cancel: true}, "InProgress": {cancel: true}, "Baking": {cancel: true},
		"Cancelling": {}, "RollbackInProgress": {}, "Failed": {start: true}, "Successful": {start: true},
	} {
		w, in := settled(t, `{}`)
		w.seen.Refreshes = []resource.Refresh{{ID: "earlier", Status: status, Started: w.now}}
		in.Pool.Annotations[RollAnnotation] = "now"
		w.pass(wanted(t, in), whole)
		step := w.pass(wanted(t, in), whole)
		NewWithT(t).Expect([]bool{step.CancelRefresh, step.StartRefresh}).To(Equal([]bool{want.cancel, want.start}), status)
	}
}

func TestAGroupProblemDoesNotStopTheToken(t *testing.T) {
	g := NewWithT(t)
	w, in := settled(t, `{}`)
	in.MachinePool.Spec.Replicas, in.Bootstrap.Hash = new(int32(4)), "rotated"
	step := w.pass(wanted(t, in), whole)
	g.Expect(step.Problem).To(haveReason("ReplicasOutOfRange"))
	g.Expect(step.NewVersion).To(ConsistOf("user data"))
	g.Expect(step.UpdateGroup).To(BeEmpty())
	g.Expect(Next(in.Pool, wanted(t, in), Seen{}).Calls()).To(BeFalse(), "with no group, nothing is made")
}

func TestAGroupThatIsBeingDeletedIsWaitedFor(t *testing.T) {
	w, in := settled(t, `{}`)
	w.seen.Group.Status, in.Pool.Spec.MaxSize = "Delete in progress", 9
	step := w.pass(wanted(t, in), whole)
	NewWithT(t).Expect([]bool{step.Calls(), step.Busy}).To(Equal([]bool{false, true}))
}

func TestOtherSettingsCountOnlyInOthersVersions(t *testing.T) {
	g := NewWithT(t)
	w, in := settled(t, `{}`)
	version := &w.seen.Template.Versions[0]
	version.OtherSettings = []string{"Monitoring"}
	g.Expect(w.pass(wanted(t, in), 0).NewVersion).To(BeEmpty())
	version.Description = "by hand"
	g.Expect(w.pass(wanted(t, in), 0).NewVersion).To(ConsistOf("Monitoring"))
}

func TestVersionsDoNotPileUpWhenAWSRewordsAValue(t *testing.T) {
	g := NewWithT(t)
	w, in := settled(t, `{}`)
	for _, causes := range [][]string{{"SSH key"}, nil} {
		versions := w.seen.Template.Versions
		versions[len(versions)-1].Data.SSHKeyName = "reworded"
		g.Expect(w.pass(wanted(t, in), whole).NewVersion).To(Equal(causes))
	}
}

func TestOnlyTagsThatWereAskedForAreRemoved(t *testing.T) {
	g := NewWithT(t)
	w, in := settled(t, `additionalTags: {old: a}`)
	w.seen.Group.Tags["theirs"], in.Pool.Spec.AdditionalTags = "x", infrav1.Tags{"new": "b"}
	step := w.pass(wanted(t, in), 0)
	g.Expect(step.GroupTags).To(Equal(resource.TagChange{Set: map[string]string{"new": "b"}, Remove: []string{"old"}}))
	g.Expect(step.Before).To(HaveKeyWithValue(LastAppliedTagsAnnotation, `{"new":"b","old":"a"}`))
	g.Expect(step.After).To(HaveKeyWithValue(LastAppliedTagsAnnotation, `{"new":"b"}`))
}

func TestProviderIDsAreSortedButNeverRewrittenForOrder(t *testing.T) {
	g, group := NewWithT(t), &resource.Group{Instances: []resource.Instance{{ID: "i-1", Zone: "b"}, {ID: "i-2", Zone: "a"}}}
	g.Expect(ProviderIDs(nil, group)).To(Equal([]string{"aws:///a/i-2", "aws:///b/i-1"}))
	g.Expect(ProviderIDs([]string{"aws:///b/i-1", "aws:///a/i-2"}, group)).To(Equal([]string{"aws:///b/i-1", "aws:///a/i-2"}))
}
