package inspect

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func node(name string, state State, children ...Node) Node {
	return Node{Ref: Ref{Name: name}, State: state, Children: children}
}

func TestBlocker(t *testing.T) {
	for name, tc := range map[string]struct {
		tree Node
		want string
	}{
		"what is ready has none":             {node("a", Ready, node("b", Failed)), ""},
		"takes the first that waits":         {node("a", Waiting, node("b", Ready), node("c", Waiting), node("d", Waiting)), "ac"},
		"prefers a failure, however deep":    {node("a", Waiting, node("b", Waiting), node("c", Waiting, node("d", Failed))), "acd"},
		"stops at what is worse than below":  {node("a", Failed, node("b", Waiting)), "a"},
		"goes on to a failure beneath one":   {node("a", Failed, node("b", Waiting, node("c", Failed))), "abc"},
		"passes over a ready part's trouble": {node("a", Waiting, node("b", Ready, node("c", Failed)), node("d", Waiting)), "ad"},
		"blames nothing that is unknown":     {node("a", Waiting, node("b", Unknown)), "a"},
		"puts a pause before all else":       {node("a", Paused, node("b", Failed)), "a"},
	} {
		t.Run(name, func(t *testing.T) {
			way := ""
			for _, step := range tc.tree.Blocker() {
				way += step.Name
			}
			NewWithT(t).Expect(way).To(Equal(tc.want))
		})
	}
}

func TestSummarize(t *testing.T) {
	const ready, unready = `{type: Ready, status: "True", reason: Up}`, `{type: Ready, status: "False", reason: Down}`
	for name, tc := range map[string]struct{ metadata, status, want string }{
		"ready":              {"generation: 2", "observedGeneration: 2, conditions: [" + ready + "]", "Ready Up"},
		"ready for old spec": {"generation: 3", "observedGeneration: 2, conditions: [" + ready + "]", "Waiting NotObserved"},
		"an old condition":   {"generation: 3", `conditions: [{type: Ready, status: "True", observedGeneration: 2}]`, "Waiting NotObserved"},
		"records no spec":    {"generation: 3", "conditions: [" + ready + "]", "Ready Up"},
		"with no status":     {"", "", "Waiting NotReported"},
		"waiting":            {"", "conditions: [" + unready + "]", "Waiting Down"},
		"stalled":            {"", "conditions: [" + unready + `, {type: Stalled, status: "True", reason: Bad}]`, "Failed Bad"},
		"a failed call":      {"", `conditions: [{type: Ready, status: "False", reason: CallFailed}]`, "Failed CallFailed"},
		"paused":             {`annotations: {quintet.dev/paused: ""}`, "conditions: [" + ready + "]", "Paused Paused"},
		"being deleted":      {`deletionTimestamp: "2026-01-01T00:00:00Z"`, "conditions: [" + ready + "]", "Waiting Terminating"},
		"a deletion is held": {`deletionTimestamp: "2026-01-01T00:00:00Z"`, "conditions: [" + unready + "]", "Waiting Down"},
	} {
		t.Run(name, func(t *testing.T) {
			g, object := NewWithT(t), &unstructured.Unstructured{}
			g.Expect(yaml.Unmarshal([]byte("{apiVersion: a/v1, kind: A, metadata: {"+tc.metadata+"}, status: {"+tc.status+"}}"), object)).To(Succeed())
			summary := Summarize(object)
			g.Expect(string(summary.State) + " " + summary.Reason).To(Equal(tc.want))
		})
	}
}

func TestAContainersTroubleLeavesItsOwnWordsOut(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: "p"}}
	ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled", Message: "token=hunter2"}}
	waiting := func(reason string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	}
	for want, container := range map[string]corev1.ContainerStatus{
		"": {State: waiting("ContainerCreating")},
		"OOMKilled exited with code 137; see kubectl logs -n n p -c c":                                           {State: ended},
		"CrashLoopBackOff keeps ending, last with code 137 (OOMKilled); see kubectl logs -n n p -c c --previous": {State: waiting("CrashLoopBackOff"), LastTerminationState: ended},
		"ErrImagePull cannot get the image a:1":                                                                  {State: waiting("ErrImagePull"), Image: "a:1"},
	} {
		container.Name = "c"
		reason, message := trouble(pod, container)
		NewWithT(t).Expect(reason + message).To(Equal(want))
	}
}
