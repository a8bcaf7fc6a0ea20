package podhook

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type waits struct {
	requests
	byNamespace map[string]time.Duration
}

func (w waits) AddAfter(request reconcile.Request, wait time.Duration) {
	w.byNamespace[request.Name] = wait
}

func TestANamespaceWaitsInProportionToItsRuntimes(t *testing.T) {
	p := &pace{only: []string{"new", "emptied", "large", "huge"}, runtimes: map[string]int{}}
	p.saw("emptied", 100)
	p.saw("emptied", 0)
	p.saw("large", 100)
	p.saw("huge", 10000)

	q := waits{byNamespace: map[string]time.Duration{}}
	for _, namespace := range []string{"new", "emptied", "large", "unserved"} {
		p.wake(q, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}})
	}
	p.wake(q, &corev1.PersistentVolume{})
	p.wake(q, &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{ClaimRef: &corev1.ObjectReference{Namespace: "huge"}}})

	NewWithT(t).Expect(q.byNamespace).To(Equal(map[string]time.Duration{"new": 0, "emptied": 0, "large": time.Second, "huge": 5 * time.Second}))
}
