package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/shared/roster"
)

// outage cuts watches. The next one is then told that its version has expired.
type outage struct {
	next http.RoundTripper
	// down is locked while no request may pass.
	down    sync.Mutex
	watches []io.Closer
	expired bool
}

func (o *outage) RoundTrip(request *http.Request) (*http.Response, error) {
	o.down.Lock()
	defer o.down.Unlock()
	if request.URL.Query().Get("watch") != "true" {
		return o.next.RoundTrip(request)
	}
	if o.expired {
		o.expired = false
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(
			`{"type":"ERROR","object":{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}}`))}, nil
	}
	response, err := o.next.RoundTrip(request)
	if err == nil {
		o.watches = append(o.watches, response.Body)
	}
	return response, err
}

func (o *outage) during(do func()) {
	GinkgoHelper()
	Eventually(func() []io.Closer {
		o.down.Lock()
		defer o.down.Unlock()
		return o.watches
	}).ShouldNot(BeEmpty())
	o.down.Lock()
	defer o.down.Unlock()
	Expect(o.watches[0].Close()).To(Succeed())
	o.watches, o.expired = nil, true
	do()
}

var _ = Describe("roster", func() {
	var (
		secrets *roster.Roster
		network *outage
		queue   workqueue.TypedRateLimitingInterface[reconcile.Request]
	)
	secret := func(name string) *corev1.Secret { return &corev1.Secret{ObjectMeta: named(name)} }
	key := func(name string) client.ObjectKey { return client.ObjectKey{Namespace: namespace, Name: name} }
	change := func(s *corev1.Secret) { s.StringData = map[string]string{"at": s.ResourceVersion} }
	// expectWoken takes exactly these of the spec's requests off the queue.
	expectWoken := func(want ...string) {
		GinkgoHelper()
		var names []string
		Eventually(func() []string {
			for queue.Len() > 0 {
				request, _ := queue.Get()
				if queue.Done(request); request.Namespace == namespace {
					names = append(names, request.Name)
				}
			}
			return names
		}).Should(ConsistOf(want))
	}
	start := func(ctx context.Context) {
		config := rest.CopyConfig(sandbox.Config)
		network = &outage{}
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			network.next = next
			return network
		})
		secrets = roster.New(metadata.NewForConfigOrDie(config), admin, corev1.SchemeGroupVersion.WithResource("secrets"), []string{namespace})
		queue = workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
		DeferCleanup(queue.ShutDown)
		Expect(secrets.Source(func(_ context.Context, changed client.Object) []reconcile.Request {
			return []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(changed)}}
		}, &corev1.PodTemplateList{}).Start(ctx, queue)).To(Succeed())
		go func() { _ = secrets.Start(ctx) }()
		Expect(secrets.Wait(ctx)).To(Succeed())
	}

	It("knows every page of what is there, and tells of each change after that", func(ctx context.Context) {
		for i := range 501 {
			Expect(admin.Create(ctx, secret(fmt.Sprintf("s%03d", i)))).To(Succeed())
		}
		start(ctx)
		last := stored(ctx, secret("s500"))
		Expect(secrets.IsCurrent(ctx, last)).To(BeTrue())
		Expect(secrets.Has(ctx, key("new"))).To(BeFalse())

		edit(ctx, last, change)
		Expect(errors.Join(admin.Create(ctx, secret("new")), admin.Delete(ctx, secret("s000")))).To(Succeed())
		expectWoken("s500", "new", "s000")
		Expect(secrets.IsCurrent(ctx, last)).To(BeFalse())
		Expect(secrets.Has(ctx, key("new"))).To(BeTrue())
		Expect(secrets.Has(ctx, key("s000"))).To(BeFalse())
		Expect(secrets.Has(ctx, client.ObjectKey{Namespace: "elsewhere", Name: "new"})).Error().To(MatchError(ContainSubstring("--namespace")))
	})

	It("misses nothing that happened while its watch was broken", func(ctx context.Context) {
		own := &corev1.PodTemplate{ObjectMeta: named("own")}
		own.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: "a:1"}}
		for _, object := range []client.Object{own, secret("same"), secret("edited"), secret("deleted")} {
			Expect(admin.Create(ctx, object)).To(Succeed())
		}
		start(ctx)

		network.during(func() {
			edit(ctx, secret("edited"), change)
			Expect(admin.Create(ctx, secret("new"))).To(Succeed())
		})
		expectWoken("edited", "new")

		network.during(func() { Expect(admin.Delete(ctx, secret("deleted"))).To(Succeed()) })
		expectWoken("own")
		Expect(secrets.Has(ctx, key("deleted"))).To(BeFalse())
	})
})
