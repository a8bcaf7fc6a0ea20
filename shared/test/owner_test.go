package test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/shared/owner"
)

var _ = Describe("owner", func() {
	var (
		top    *Widget
		middle *corev1.ConfigMap
		leaf   *corev1.Secret
	)
	BeforeEach(func(ctx context.Context) {
		top, middle, leaf = newWidget(ctx, "top"), &corev1.ConfigMap{ObjectMeta: named("middle")}, &corev1.Secret{ObjectMeta: named("leaf")}
		Expect(admin.Create(ctx, middle)).To(Succeed())
		Expect(admin.Create(ctx, leaf)).To(Succeed())
		Expect(owner.Adopt(ctx, counted, top, middle)).To(Succeed())
		Expect(owner.Adopt(ctx, counted, middle, leaf)).To(Succeed())
	})

	It("finds an owner up a chain, but not a namesake", func(ctx context.Context) {
		var found Widget
		Expect(owner.Find(ctx, counted, stored(ctx, leaf), &corev1.ConfigMap{}, &found)).To(BeTrue())
		Expect(found.UID).To(Equal(top.UID))
		Expect(owner.Find(ctx, counted, leaf, &Widget{})).To(BeFalse())
		leaf.OwnerReferences[0].UID = "an-earlier-one"
		Expect(owner.Find(ctx, counted, leaf, &corev1.ConfigMap{})).To(BeFalse())
	})

	It("maps a child's event to the top of the chain", func(ctx context.Context) {
		queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
		defer queue.ShutDown()
		handler := owner.Enqueue(counted, &corev1.ConfigMap{}, &Widget{})
		handler.Create(ctx, event.CreateEvent{Object: &corev1.Secret{ObjectMeta: named("orphan")}}, queue)
		handler.Create(ctx, event.CreateEvent{Object: leaf}, queue)
		Expect(queue.Len()).To(Equal(1))
		request, _ := queue.Get()
		Expect(request.NamespacedName).To(Equal(client.ObjectKeyFromObject(top)))
	})

	It("adopts another's child only once it is released", func(ctx context.Context) {
		Expect(owner.Adopt(ctx, counted, top, leaf)).To(MatchError(ContainSubstring("already owned")))
		Expect(owner.Release(ctx, counted, middle, leaf)).To(Succeed())
		Expect(owner.Adopt(ctx, counted, top, leaf)).To(Succeed())
		Expect(stored(ctx, leaf).OwnerReferences).To(ConsistOf(HaveField("UID", top.UID)))
	})
})
