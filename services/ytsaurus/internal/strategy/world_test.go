package strategy

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
)

var (
	httpProxy = layout.Kind{Type: ytv1.ComponentHTTPProxy, Short: "hp"}
	errSick   = errors.New("chunks are missing")
)

func planned(plan string) layout.Cluster {
	return layout.Cluster{Ytsaurus: fixture.Edited("updatePlan: " + plan), Domain: "d"}
}

// using returns a cluster whose plan has one entry.
func using(kind layout.Kind, strategy string) layout.Cluster {
	return planned(fmt.Sprintf("[{component: {type: %s}, strategy: %s}]", kind.Type, strategy))
}

// group makes a group whose StatefulSet has a pod for each letter: o is old and n new, x is
// old and crashes, s is new and not ready, t is old and terminating, and - is missing.
func group(c layout.Cluster, kind layout.Kind, pods string) Group {
	count := int32(len(pods))
	g := Group{Group: c.Group(kind, "", &ytv1.InstanceSpec{InstanceCount: count}), Replicas: count}
	g.Live = &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Replicas: &count}, Status: appsv1.StatefulSetStatus{UpdateRevision: "new"}}
	g.Health = func(pod corev1.Pod) (running, ready bool) { return serving(pod), pod.Status.ContainerStatuses[0].Ready }
	g.Ask = answering(Answer{Done: true}, nil)
	return g.with(pods)
}

func (g Group) with(pods string) Group {
	g.Pods = nil
	for i, letter := range pods {
		revision, status := "old", corev1.ContainerStatus{Name: component.ServerContainer, Ready: letter != 'x' && letter != 's'}
		if letter == 'n' || letter == 's' {
			revision = "new"
		}
		if letter != 'x' {
			status.State.Running = &corev1.ContainerStateRunning{}
		}
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: g.podName(int32(i)), Labels: map[string]string{appsv1.StatefulSetRevisionLabel: revision}}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{status}
		if letter == 't' {
			pod.DeletionTimestamp = &metav1.Time{}
		}
		if letter != '-' {
			g.Pods = append(g.Pods, pod)
		}
	}
	return g
}

func (g Group) live() *appsv1.StatefulSet {
	set, _ := g.Live.(*appsv1.StatefulSet)
	return set
}

// at returns the group midway through a roll.
func (g Group) at(partition int32) Group {
	g.Written, g.live().Spec.UpdateStrategy = true, *partitioned(partition, 1)
	return g
}

// answering gives every call the same answer, and notes its digest.
func answering(answer Answer, asked *[]string) func(Call) Answer {
	return func(call Call) Answer {
		if asked != nil {
			*asked = append(*asked, call.Digest)
		}
		return answer
	}
}

// write does to the workload what a move says.
func (g *Group) write(m Move) {
	g.Written = g.Written || m.Template
	if set := g.live(); set != nil {
		set.Spec.Replicas = &m.Replicas
		if m.Strategy != nil {
			set.Spec.UpdateStrategy = *m.Strategy
		}
	}
}

func (g Group) store(conditions ...metav1.Condition) {
	for _, c := range conditions {
		meta.SetStatusCondition(&g.Cluster.Status.UpdateStatus.Conditions, c)
	}
}

// pass makes a move, and returns it.
func (g *Group) pass(m Move) Move {
	g.write(m)
	g.store(m.Conditions...)
	return m
}

func (g *Group) remove() Move { return g.pass(Remove([]Group{*g}, false)[0]) }

func (g Group) mark(suffix string) {
	g.store(metav1.Condition{Type: g.Title() + suffix, Status: metav1.ConditionTrue})
}

// expectTrue checks which update conditions are true.
func expectTrue(t *testing.T, g Group, want ...string) {
	t.Helper()
	var have []string
	for _, c := range g.Cluster.Status.UpdateStatus.Conditions {
		if c.Status == metav1.ConditionTrue {
			have = append(have, c.Type)
		}
	}
	if slices.Sort(have); !slices.Equal(have, slices.Sorted(slices.Values(want))) {
		t.Errorf("%v are true, not %v", have, want)
	}
}
