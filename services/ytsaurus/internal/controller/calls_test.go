package controller

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

func newCaller(t *testing.T) (*caller, *WithT) {
	g, c := NewWithT(t), &caller{}
	g.SetDefaultEventuallyTimeout(time.Minute)
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	t.Cleanup(queue.ShutDown)
	g.Expect(c.Start(t.Context(), queue)).To(Succeed())
	return c, g
}

func clusterIn(namespace string) *ytv1.Ytsaurus {
	return &ytv1.Ytsaurus{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "yt", UID: "first"}}
}

func callOf(name string, run func(context.Context) error) plan.Call {
	return plan.Call{Name: name, Digest: "1", Run: func(ctx context.Context, _ *ytclient.Client) ([]metav1.Condition, error) { return nil, run(ctx) }}
}

var succeeded = Equal(plan.Outcome{Digest: "1", Ended: true})

func TestASlowClusterHoldsUpNoOther(t *testing.T) {
	c, g := newCaller(t)
	slow, quick, stopped := clusterIn("slow"), clusterIn("quick"), make(chan struct{})
	c.want(slow, []plan.Call{callOf("a", func(ctx context.Context) error { <-ctx.Done(); close(stopped); return ctx.Err() })}, nil)
	c.want(quick, []plan.Call{callOf("a", func(context.Context) error { return nil })}, nil)
	woken, _ := c.queue.Get()
	g.Expect(woken.Namespace).To(Equal("quick"))
	g.Expect(c.outcomes(quick)).To(HaveKeyWithValue("a", succeeded))
	g.Expect(c.outcomes(slow)).To(HaveKeyWithValue("a", HaveField("Ended", false)))

	t.Log("a namesake inherits no outcome, and a call that is no longer wanted is stopped")
	quick.UID = "second"
	g.Expect(c.outcomes(quick)).To(BeEmpty())
	c.want(slow, nil, nil)
	g.Eventually(stopped).Should(BeClosed())
}

func TestAFailingCallIsRepeatedAndStarvesNoOther(t *testing.T) {
	c, g := newCaller(t)
	var failures, successes atomic.Int32
	yt, wanted := clusterIn("ns"), []plan.Call{
		callOf("bad", func(context.Context) error { failures.Add(1); return errors.New("no") }),
		callOf("good", func(context.Context) error { successes.Add(1); return nil }),
	}
	// Only the caller's own wakings drive these passes.
	for c.want(yt, wanted, nil); failures.Load() < 2; c.want(yt, wanted, nil) {
		request, _ := c.queue.Get()
		c.queue.Done(request)
	}
	g.Expect(successes.Load()).To(BeEquivalentTo(1))
	g.Expect(c.outcomes(yt)).To(And(HaveKeyWithValue("good", succeeded), HaveKeyWithValue("bad", HaveField("Err", MatchError("no")))))
}
