package strategy

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"quintet.dev/services/ytsaurus/internal/layout"
)

func rollingGroup(kind layout.Kind, pods string) Group {
	return group(using(kind, "{rollingUpdate: {}}"), kind, pods)
}

func TestRoll(t *testing.T) {
	for name, tc := range map[string]struct {
		pods                      string
		minReady, partition, want int32
		exhausted, done           bool
	}{
		"starts with the last pod":                  {pods: "ooo", minReady: 3, partition: 3, want: 2},
		"counts a pod that was let go as down":      {pods: "ooo", minReady: 3, partition: 2, want: 2, exhausted: true},
		"waits for a terminating pod":               {pods: "oot", minReady: 3, partition: 2, want: 2, exhausted: true},
		"waits for the new pod to be ready":         {pods: "oos", minReady: 3, partition: 2, want: 2, exhausted: true},
		"goes on once it is":                        {pods: "oon", minReady: 3, partition: 2, want: 1},
		"takes two with a budget of two":            {pods: "ooo-", minReady: 2, partition: 3, want: 2},
		"but not three":                             {pods: "ooos", minReady: 2, partition: 2, want: 2, exhausted: true},
		"adds a sick old pod to one that is let go": {pods: "xooo", minReady: 2, partition: 3, want: 3, exhausted: true},
		"replaces a crashing pod beyond the budget": {pods: "oox", minReady: 3, partition: 3, want: 2},
		"passes over pods that are new already":     {pods: "onn", minReady: 3, partition: 3, want: 0},
		"leaves no partition behind":                {pods: "nnn", minReady: 3, partition: 3, want: 0},
		"waits for the first pod":                   {pods: "snn", minReady: 3},
		"is not done while an old pod is left":      {pods: "onn", minReady: 1},
		"is done with the minimum ready":            {pods: "snn", minReady: 2, done: true},
		"is done with no instances":                 {done: true},
	} {
		t.Run(name, func(t *testing.T) {
			g := rollingGroup(httpProxy, tc.pods).at(tc.partition)
			g.Spec.MinReadyInstanceCount = &tc.minReady
			m, is := g.remove(), NewWithT(t)
			is.Expect(partitionOf(g.live())).To(Equal(tc.want))
			is.Expect(OverBudget(g.Group)).To(Equal(tc.exhausted))
			is.Expect([]bool{m.Done, m.Wait == "", isTrue(g.Group, "PodsUpdated")}).To(HaveEach(tc.done))
			is.Expect(m.Risky).To(Equal(tc.done || tc.want != tc.partition))
		})
	}
}

func TestARollWritesItsTemplateAndPartitionTogether(t *testing.T) {
	is := NewWithT(t)
	g := rollingGroup(httpProxy, "onn").at(1)
	g.Written, g.Spec.MinReadyInstanceCount = false, new(int32(1))
	is.Expect(g.remove()).To(And(HaveField("Template", true), HaveField("Strategy", partitioned(3, 2))))

	// Until then, the status has the former template's revision.
	g.live().Generation++
	is.Expect(g.remove()).To(And(HaveField("Strategy", BeNil()), HaveField("Wait", ContainSubstring("has yet to see"))))
}

func TestAnExhaustedBudgetIsCleared(t *testing.T) {
	g := rollingGroup(httpProxy, "os").at(1)
	NewWithT(t).Expect(g.remove().Wait).To(Equal("the roll waits for hp-1"))
	expectTrue(t, g, "HttpProxyRollingBudgetExhausted")
	g = g.with("on")
	g.remove()
	expectTrue(t, g)
}

func TestEachPodOfARollIsChecked(t *testing.T) {
	is := NewWithT(t)
	var asked []string
	g := rollingGroup(layout.DataNode, "ooo").at(3)
	g.Spec.MinReadyInstanceCount = new(int32(1))
	step := func(pods string, answer Answer) int32 {
		g = g.with(pods)
		g.Ask = answering(answer, &asked)
		g.remove()
		return partitionOf(g.live())
	}
	is.Expect(step("ooo", Answer{Done: true})).To(BeEquivalentTo(2))
	is.Expect(step("ooo", Answer{Done: true})).To(BeEquivalentTo(2), "the budget has room, but the last pod has yet to go")
	is.Expect(step("oo-", Answer{Err: errSick})).To(BeEquivalentTo(2))
	is.Expect(stored(g.Group, "Ready")).To(And(HaveField("Reason", "PreChecksFailed"), HaveField("Message", errSick.Error())))
	expectTrue(t, g, "DataNodePreChecksRunning")
	is.Expect(step("oon", Answer{Done: true})).To(BeEquivalentTo(1))
	expectTrue(t, g, "DataNodeReady")
	is.Expect(step("xnn", Answer{Err: errSick})).To(BeEquivalentTo(0), "a server that does not run has nothing to lose")
	is.Expect(asked).To(Equal([]string{"dnd-2 to new", "dnd-1 to new", "dnd-1 to new"}))
}

func TestOnDelete(t *testing.T) {
	for pods, wait := range map[string]string{
		"ono":  "delete these pods, each once the last is ready again: ms-0, ms-2",
		"nnt":  "not ready yet: ms-2",
		"nn-":  "not ready yet: ms-2",
		"ssn":  "not ready yet: ms-0, ms-1",
		"nnno": "it is being scaled down to 3 pods",
		"snn":  "",
	} {
		t.Run(pods, func(t *testing.T) {
			is := NewWithT(t)
			g := group(using(layout.Master, "{onDelete: {}}"), layout.Master, "ooo")
			g.Spec.MinReadyInstanceCount = new(int32(2))
			is.Expect(g.remove()).To(And(HaveField("Template", true), HaveField("Replicas", int32(3)), HaveField("Strategy.Type", appsv1.OnDeleteStatefulSetStrategyType)))
			g = g.with(pods)
			is.Expect(g.remove()).To(And(HaveField("Wait", wait), HaveField("Done", wait == ""), HaveField("Template", false)))
			if wait == "" {
				expectTrue(t, g, "MasterPodsUpdated")
			} else {
				expectTrue(t, g, "MasterWaitingOnDeleteUpdate")
			}
		})
	}
}

func TestOnDeleteWritesNothingUntilItsChecksPass(t *testing.T) {
	is := NewWithT(t)
	g := group(using(layout.DataNode, "{onDelete: {}}"), layout.DataNode, "oo")
	g.Ask = answering(Answer{Err: errSick}, nil)
	is.Expect(g.remove()).To(And(HaveField("Template", false), HaveField("Wait", ContainSubstring(errSick.Error()))))
	g.Ask = answering(Answer{Done: true}, nil)
	g.remove()
	is.Expect(g.remove().Template).To(BeTrue())
}

func TestAFinishedRollLeavesANewSpecToTheNextUpdate(t *testing.T) {
	g := rollingGroup(httpProxy, "nn")
	g.mark(podsUpdated)
	NewWithT(t).Expect(Create(g)).To(Equal(Move{Replicas: 2, Done: true}))
}

func TestAStoppedGroupStartsOnTheNewTemplate(t *testing.T) {
	g := rollingGroup(layout.DataNode, "")
	g.Replicas = 3
	NewWithT(t).Expect(Create(g)).To(And(HaveField("Replicas", int32(3)), HaveField("Strategy", partitioned(0, 1))))
}
