package test

import (
	"context"
	"errors"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/shared/condition"
	"quintet.dev/shared/scope"
)

var _ = Describe("scope", func() {
	var widget *Widget
	ready := condition.True(condition.Ready, "Done", "")
	conflict := apierrors.NewConflict(schema.GroupResource{Resource: "children"}, "a", errors.New("stale"))
	// pass plans for success, as a reconciler does, and then meets the outcome.
	pass := func(ctx context.Context, outcome error) (reconcile.Result, error) {
		s := scope.New(counted, stored(ctx, widget))
		s.SetConditions(ready)
		return s.Report(ctx, outcome)
	}
	reported := func(ctx context.Context, conditionType string) *metav1.Condition {
		return condition.Get(stored(ctx, widget), conditionType)
	}
	BeforeEach(func(ctx context.Context) { widget = newWidget(ctx, "a") })

	It("writes the status only when it changes", func(ctx context.Context) {
		Expect(writesBy(func() { Expect(pass(ctx, nil)).To(BeZero()) })).To(BeEquivalentTo(1))
		Expect(writesBy(func() { Expect(pass(ctx, nil)).To(BeZero()) })).To(BeZero())
		edit(ctx, widget, func(w *Widget) { w.Spec.Size = 2 })
		Expect(pass(ctx, nil)).To(BeZero())
		Expect(stored(ctx, widget).Status.ObservedGeneration).To(BeEquivalentTo(2))
	})

	It("stalls on a wrong spec, with no retry, until a pass succeeds", func(ctx context.Context) {
		Expect(pass(ctx, fmt.Errorf("pool a: %w", condition.Invalid("Bad", "spec.size: too big")))).To(BeZero())
		Expect(reported(ctx, condition.Ready)).To(And(HaveField("Reason", "Bad"), HaveField("Message", "pool a: spec.size: too big")))
		Expect(reported(ctx, condition.Stalled)).To(HaveField("Status", metav1.ConditionTrue))
		Expect(pass(ctx, nil)).To(BeZero())
		Expect(reported(ctx, condition.Stalled)).To(BeNil())
	})

	It("is silent while it waits, though each pass plans for success", func(ctx context.Context) {
		waiting := &condition.Problem{Reason: "Soon", Message: "no node yet", RetryAfter: time.Minute}
		old := stored(ctx, widget)
		condition.Set(old, time.Unix(1000, 0), metav1.Condition{Type: condition.Ready, Status: metav1.ConditionFalse, Reason: "Soon", Message: "no node yet", ObservedGeneration: 1})
		old.Status.ObservedGeneration = 1
		Expect(admin.Status().Update(ctx, old)).To(Succeed())
		Expect(writesBy(func() { Expect(pass(ctx, waiting)).To(HaveField("RequeueAfter", time.Minute)) })).To(BeZero())
	})

	It("retries a failed call, also one joined to a problem", func(ctx context.Context) {
		failure := errors.New("timeout")
		Expect(pass(ctx, failure)).Error().To(MatchError(failure))
		Expect(reported(ctx, condition.Ready)).To(HaveField("Reason", scope.ReasonCallFailed))
		Expect(pass(ctx, errors.Join(conflict, condition.Invalid("Bad", "no"), failure))).Error().To(MatchError(failure))
		Expect(reported(ctx, condition.Ready)).To(HaveField("Reason", "Bad"))
	})

	It("retries a conflict quietly", func(ctx context.Context) {
		Expect(writesBy(func() {
			Expect(pass(ctx, fmt.Errorf("writing: %w", conflict))).To(HaveField("RequeueAfter", BeNumerically(">", 0)))
		})).To(BeZero())
	})

	It("cannot overwrite newer progress from a stale read", func(ctx context.Context) {
		stale := stored(ctx, widget)
		Expect(pass(ctx, nil)).To(BeZero())
		s := scope.New(counted, stale)
		Expect(s.AddFinalizer(ctx, "example.com/a")).To(MatchError(apierrors.IsConflict, "a conflict"))
		Expect(stale.Finalizers).To(BeEmpty())
		Expect(s.Report(ctx, condition.Waiting("Old", "old"))).To(HaveField("RequeueAfter", BeNumerically(">", 0)))
		Expect(reported(ctx, condition.Ready)).To(HaveField("Reason", "Done"))
	})

	It("stores finalizers and intent at once, and keeps the pass's status", func(ctx context.Context) {
		s := scope.New(counted, widget)
		widget.Status.Phase = "Creating"
		Expect(writesBy(func() {
			Expect(s.AddFinalizer(ctx, "example.com/a")).To(Succeed())
			Expect(s.AddFinalizer(ctx, "example.com/a")).To(Succeed())
			Expect(s.Save(ctx)).To(Succeed())
			Expect(s.Save(ctx)).To(Succeed())
		})).To(BeEquivalentTo(2))
		Expect(stored(ctx, widget)).To(And(HaveField("Finalizers", HaveLen(1)), HaveField("Status.Phase", "Creating")))

		Expect(admin.Delete(ctx, widget)).To(Succeed())
		s = scope.New(counted, stored(ctx, widget))
		Expect(writesBy(func() { Expect(s.Report(ctx, s.RemoveFinalizer(ctx, "example.com/a"))).To(BeZero()) })).To(BeEquivalentTo(1))
		Expect(admin.Get(ctx, client.ObjectKeyFromObject(widget), &Widget{})).To(MatchError(apierrors.IsNotFound, "not found"))
	})
})
