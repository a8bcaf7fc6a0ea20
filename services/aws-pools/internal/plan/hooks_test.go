package plan

import (
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/resource"
)

func TestANewGroupIsMadeWithItsHooks(t *testing.T) {
	g, in := NewWithT(t), inputs(t, `lifecycleHooks: [{name: drain, lifecycleTransition: end}]`)
	want := wanted(t, in)
	g.Expect(want.Hooks).To(ConsistOf(resource.Hook{Name: "drain", Transition: "end", HeartbeatSeconds: 3600, DefaultResult: "ABANDON"}))
	step := Next(in.Pool, want, Seen{})
	g.Expect(step.Hooks).To(BeZero())
	g.Expect(step.Before).To(HaveKeyWithValue(HooksAnnotation, `["drain"]`))
}

func TestOnlyHooksThatWereInTheSpecAreDeletedWhereverAPassDies(t *testing.T) {
	for limit := range 5 {
		g := NewWithT(t)
		w, in := settled(t, `lifecycleHooks: [{name: first}]`)
		w.seen.Hooks = append(w.seen.Hooks, resource.Hook{Name: "theirs"})
		in.Pool.Spec.LifecycleHooks = []infrav1.LifecycleHook{{Name: "second"}}
		w.pass(wanted(t, in), limit)
		in.Pool.Spec.LifecycleHooks = nil
		w.settle(t, wanted(t, in))
		g.Expect(w.seen.Hooks).To(ConsistOf(HaveField("Name", "theirs")), "limit %d", limit)
		g.Expect(NeedsHooks(in.Pool.Annotations, nil)).To(BeFalse())
		g.Expect(w.seen.Refreshes).To(BeEmpty())
	}
}

func TestHookChanges(t *testing.T) {
	plain := resource.Hook{Name: "a", HeartbeatSeconds: 60}
	for name, tc := range map[string]struct {
		have resource.Hook
		want resource.HookChange
	}{
		"leaves an equal hook":         {plain, resource.HookChange{}},
		"updates one in place":         {resource.Hook{Name: "a", HeartbeatSeconds: 30}, resource.HookChange{Put: []resource.Hook{plain}}},
		"remakes one to drop a target": {resource.Hook{Name: "a", RoleARN: "r", TargetARN: "t"}, resource.HookChange{Delete: []string{"a"}, Put: []resource.Hook{plain}}},
		"remakes one to drop metadata": {resource.Hook{Name: "a", Metadata: "m"}, resource.HookChange{Delete: []string{"a"}, Put: []resource.Hook{plain}}},
	} {
		change := NextHooks(nil, []resource.Hook{plain}, []resource.Hook{tc.have}, map[string]string{}, map[string]string{})
		NewWithT(t).Expect(change).To(Equal(tc.want), name)
	}
}

func TestABadHookDeletesNoneAndDoesNotStopTheToken(t *testing.T) {
	g := NewWithT(t)
	w, in := settled(t, `lifecycleHooks: [{name: a}]`)
	in.Pool.Spec.LifecycleHooks[0].HeartbeatTimeout, in.Bootstrap.Hash = "1d", "rotated"
	step := w.pass(wanted(t, in), whole)
	g.Expect(step).To(And(HaveField("Problem", haveReason("BadLifecycleHook")), HaveField("Hooks", BeZero()), HaveField("NewVersion", ConsistOf("user data"))))
}
