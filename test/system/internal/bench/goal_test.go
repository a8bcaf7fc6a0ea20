package bench

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestAGoalCountsRoles(t *testing.T) {
	g := NewWithT(t)
	running := expect(2, "nodes with a running pod", func(p *corev1.Pod) bool { return p.Status.Phase == corev1.PodRunning })
	running.role = func(o client.Object) string { return o.(*corev1.Pod).Spec.NodeName }
	j := newJudge([]goal{running})
	see := func(name, node string, phase corev1.PodPhase, exists bool) {
		j.see(0, &corev1.Pod{ObjectMeta: named("shop", name), Spec: corev1.PodSpec{NodeName: node}, Status: corev1.PodStatus{Phase: phase}}, exists)
	}
	see("first", "a", corev1.PodRunning, true)
	see("twin", "a", corev1.PodRunning, true)
	see("twin", "a", corev1.PodRunning, false)
	see("late", "b", corev1.PodPending, true)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	g.Expect(j.await(ended)).Error().To(MatchError(ContainSubstring("1 of 2 nodes with a running pod (shop/late has the status map[phase:Pending])")))

	see("late", "b", corev1.PodRunning, true)
	g.Expect(j.met).To(Receive())
}
