// Package test runs the shared packages against a real control plane.
package test

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/test/kit"
	"quintet.dev/test/kit/specs"
)

var (
	sandbox *kit.Sandbox
	// admin plays everybody else; counted is for the code under test.
	admin, counted client.Client
	countedConfig  *rest.Config
	writes         atomic.Int64
	// namespace is the running spec's own.
	namespace string
)

func TestShared(t *testing.T) {
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	specs.Run(t, "shared")
}

var _ = BeforeSuite(func(ctx context.Context) {
	log.SetLogger(GinkgoLogr)
	var err error
	sandbox, err = kit.Start(ctx, kit.Options{CRDs: []string{"shared/test/widgets.yaml"}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(sandbox.Stop)
	admin, err = sandbox.NewClient(addWidget, apiextensionsv1.AddToScheme)
	Expect(err).NotTo(HaveOccurred())

	countedConfig = rest.CopyConfig(sandbox.Config)
	countedConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return counter{next} })
	counted, err = client.New(countedConfig, client.Options{Scheme: admin.Scheme()})
	Expect(err).NotTo(HaveOccurred())
})

var _ = BeforeEach(func(ctx context.Context) {
	own := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "spec-"}}
	Expect(admin.Create(ctx, own)).To(Succeed())
	namespace = own.Name
})

type counter struct{ next http.RoundTripper }

func (c counter) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		writes.Add(1)
	}
	return c.next.RoundTrip(request)
}

// writesBy returns how many writes the code under test makes during do.
func writesBy(do func()) int64 {
	before := writes.Load()
	do()
	return writes.Load() - before
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

// stored returns the API server's copy of an object.
func stored[T client.Object](ctx context.Context, object T) T {
	GinkgoHelper()
	kind, err := admin.GroupVersionKindFor(object)
	Expect(err).NotTo(HaveOccurred())
	empty, err := admin.Scheme().New(kind)
	Expect(err).NotTo(HaveOccurred())
	Expect(admin.Get(ctx, client.ObjectKeyFromObject(object), empty.(T))).To(Succeed())
	return empty.(T)
}

// edit changes an object as a person with kubectl edit would.
func edit[T client.Object](ctx context.Context, object T, change func(T)) {
	GinkgoHelper()
	Eventually(func() error {
		live := stored(ctx, object)
		change(live)
		return admin.Update(ctx, live, client.FieldOwner("a-person"))
	}).Should(Succeed())
}

var widgetKind = schema.GroupVersionKind{Group: "test.quintet.dev", Version: "v1", Kind: "Widget"}

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Size int `json:"size,omitempty"`
	} `json:"spec"`
	Status struct {
		Phase              string             `json:"phase"`
		ObservedGeneration int64              `json:"observedGeneration,omitempty"`
		Conditions         []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

func (w *Widget) GetConditions() []metav1.Condition  { return w.Status.Conditions }
func (w *Widget) SetConditions(c []metav1.Condition) { w.Status.Conditions = c }
func (w *Widget) SetObservedGeneration(g int64)      { w.Status.ObservedGeneration = g }

func (w *Widget) DeepCopyObject() runtime.Object {
	clone := *w
	w.DeepCopyInto(&clone.ObjectMeta)
	clone.Status.Conditions = slices.Clone(w.Status.Conditions)
	return &clone
}

func addWidget(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(widgetKind.GroupVersion(), &Widget{})
	metav1.AddToGroupVersion(scheme, widgetKind.GroupVersion())
	return nil
}

func newWidget(ctx context.Context, name string) *Widget {
	GinkgoHelper()
	widget := &Widget{ObjectMeta: named(name)}
	Expect(admin.Create(ctx, widget)).To(Succeed())
	return widget
}
