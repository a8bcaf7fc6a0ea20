package watch_test

import (
	"context"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllertest"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/watch"
)

// harness runs a real controller between informers that a test drives and a queue that
// records. An event reaches the queue before its call returns, so no test waits.
type harness struct {
	manager.Manager
	informers  *informers
	controller manager.Runnable
	queue      *recorder
	// want is the only request that may be queued.
	want string
}

func newHarness(t *testing.T) *harness {
	scheme := runtime.NewScheme()
	NewWithT(t).Expect([]error{clientgoscheme.AddToScheme(scheme), fluid.AddToScheme(scheme)}).To(HaveEach(Succeed()))
	return &harness{want: "ns/a", informers: &informers{FakeInformers: informertest.FakeInformers{Scheme: scheme}}}
}

func (b *harness) GetCache() cache.Cache      { return b.informers }
func (b *harness) GetScheme() *runtime.Scheme { return b.informers.Scheme }
func (b *harness) GetLogger() logr.Logger     { return logr.Discard() }
func (b *harness) GetRESTMapper() meta.RESTMapper {
	return testrestmapper.TestOnlyStaticRESTMapper(b.GetScheme())
}

func (b *harness) GetControllerOptions() config.Controller {
	return config.Controller{SkipNameValidation: new(true), Logger: logr.Discard()}
}

func (b *harness) Add(r manager.Runnable) error {
	b.controller = r
	return nil
}

// informers has a lock because a controller starts its watches together.
type informers struct {
	informertest.FakeInformers
	lock sync.Mutex
}

func (i *informers) GetInformer(ctx context.Context, kind client.Object, _ ...cache.InformerGetOption) (cache.Informer, error) {
	i.lock.Lock()
	defer i.lock.Unlock()
	return i.FakeInformers.GetInformer(ctx, kind)
}

// recorder hands out no work. The first worker to ask shows that the watches have started.
type recorder struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	asked   chan struct{}
	entries []reconcile.Request
}

func (r *recorder) Add(item reconcile.Request) { r.entries = append(r.entries, item) }

func (r *recorder) AddWithOpts(_ priorityqueue.AddOpts, items ...reconcile.Request) {
	r.entries = append(r.entries, items...)
}

func (r *recorder) GetWithPriority() (reconcile.Request, int, bool) {
	close(r.asked)
	return reconcile.Request{}, 0, true
}

type manages struct {
	watch.FakePodReconciler
	kind client.Object
}

func (manages) ControllerName() string           { return "test" }
func (m manages) ManagedResource() client.Object { return m.kind }

type setupFunc func(manager.Manager, controller.Options, watch.Controller, ...watch.Option) error

func start(t *testing.T, setup setupFunc, kind client.Object, extra ...watch.Option) *harness {
	b := newHarness(t)
	b.queue = &recorder{PriorityQueue: priorityqueue.New[reconcile.Request]("test"), asked: make(chan struct{})}
	options := controller.Options{NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
		return b.queue
	}}
	NewWithT(t).Expect(setup(b, options, manages{kind: kind}, extra...)).To(Succeed())
	ended := make(chan error, 1)
	go func() { ended <- b.controller.Start(t.Context()) }()
	select {
	case <-b.queue.asked:
	case err := <-ended:
		t.Fatalf("the controller ended: %v", err)
	}
	return b
}

// send reports whether an event reached the queue, where it may only name b.want.
func (b *harness) send(t *testing.T, kind client.Object, event func(*controllertest.FakeInformer)) bool {
	g := NewWithT(t)
	informer, err := b.informers.FakeInformerFor(t.Context(), kind)
	g.Expect(err).NotTo(HaveOccurred())
	b.queue.entries = nil
	event(informer)
	for _, entry := range b.queue.entries {
		g.Expect(entry.String()).To(Equal(b.want))
	}
	return len(b.queue.entries) > 0
}

func (b *harness) update(t *testing.T, before, after client.Object) bool {
	after = after.DeepCopyObject().(client.Object)
	after.SetResourceVersion("2")
	return b.send(t, after, func(i *controllertest.FakeInformer) { i.Update(before, after) })
}

func (b *harness) try(t *testing.T, object client.Object) passed {
	return passed{
		create: b.send(t, object, func(i *controllertest.FakeInformer) { i.Add(object) }),
		change: b.update(t, object, object),
		resync: b.send(t, object, func(i *controllertest.FakeInformer) { i.Update(object, object) }),
		delete: b.send(t, object, func(i *controllertest.FakeInformer) { i.Delete(object) }),
	}
}
