package watch

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

// An informer sends neither generic events nor objects of the wrong type.
func TestEventsThatNoInformerSends(t *testing.T) {
	kind := fluid.GroupVersion.WithKind("ThinRuntime")
	wrong := &corev1.Service{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "2"}}
	for name, p := range map[string]predicate.Predicate{
		"runtime": runtimeEvents(), "StatefulSet": statefulSetEvents(kind), "DaemonSet": daemonSetEvents(kind),
		"Dataset": datasetEvents("thin"), "pod": whileLive(ShouldInQueue), "Job": whileLive(JobShouldInQueue),
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(p.Generic(event.GenericEvent{Object: wrong})).To(BeTrue())
			g.Expect(p.Create(event.CreateEvent{Object: wrong})).To(BeFalse())
			g.Expect(p.Delete(event.DeleteEvent{Object: wrong})).To(BeFalse())
			g.Expect(p.Update(event.UpdateEvent{ObjectOld: wrong, ObjectNew: &fluid.ThinRuntime{}})).To(BeFalse())
			g.Expect(p.Update(event.UpdateEvent{ObjectOld: &fluid.ThinRuntime{}, ObjectNew: wrong})).To(BeFalse())
		})
	}
}
