package watch_test

import (
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllertest"

	"quintet.dev/services/dataset-watch/watch"
)

func TestTheWebhookWatcherFollowsOneName(t *testing.T) {
	g := NewWithT(t)
	ours := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "fluid-pod-admission-webhook"}}
	other := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "other"}}
	b := start(t, watch.SetupWebhookWithOptions, ours)
	b.want = client.ObjectKeyFromObject(ours).String()
	g.Expect(b.try(t, ours)).To(Equal(passed{create: true, change: true, resync: true}))
	g.Expect(b.try(t, other)).To(Equal(nothing))
	g.Expect(b.update(t, other, ours)).To(BeFalse())
	g.Expect(b.send(t, ours, func(i *controllertest.FakeInformer) {
		i.Add(&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: ours.ObjectMeta})
	})).To(BeFalse())
}

func TestTheCertificateBuilderSaysWhatItLacks(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("MY_POD_NAMESPACE", "")
	g.Expect(watch.NewCertificateBuilder(nil, logr.Discard()).BuildOrSyncCABundle("hook", t.TempDir())).Error().To(MatchError(ContainSubstring("MY_POD_NAMESPACE")))
	t.Setenv("MY_POD_NAMESPACE", "ns")
	builder := watch.NewCertificateBuilder(nil, logr.Discard())
	g.Expect(builder.BuildOrSyncCABundle("hook", "")).Error().To(MatchError(ContainSubstring("a folder")))
	g.Expect(builder.PatchCABundle("hook", nil)).To(MatchError(ContainSubstring("is empty")))
}
