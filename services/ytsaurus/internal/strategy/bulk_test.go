package strategy

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"quintet.dev/services/ytsaurus/internal/layout"
)

func TestBulkStopsEveryPodBeforeItStartsOne(t *testing.T) {
	is := NewWithT(t)
	g := group(planned("[{class: Everything}]"), layout.DataNode, "oo").at(1)
	g.Written, g.Ask = false, answering(Answer{Err: errSick}, nil)
	is.Expect(g.remove()).To(And(HaveField("Replicas", int32(0)), HaveField("Template", false), HaveField("Risky", true)))
	g = g.with("t")
	is.Expect(g.remove().Done).To(BeFalse())
	expectTrue(t, g, "DataNodePodsRemovingStarted")
	g = g.with("")
	is.Expect(g.remove().Done).To(BeTrue())
	expectTrue(t, g, "DataNodePodsRemovingStarted", "DataNodePodsRemoved")

	is.Expect(g.pass(Create(g))).To(And(HaveField("Replicas", int32(2)), HaveField("Template", true), HaveField("Done", false)))
	is.Expect(partitionOf(g.live())).To(BeZero(), "the partition of an unfinished roll")
	is.Expect(Create(g)).To(Equal(Move{Replicas: 2, Done: true}))
}

func TestBulkWaitsForADeploymentsController(t *testing.T) {
	g := group(planned("[{class: Everything}]"), httpProxy, "")
	live := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: new(int32(0))}}
	g.Live, live.Generation = live, 2
	NewWithT(t).Expect(g.remove().Done).To(BeFalse(), "it may yet make a pod")
	live.Status.ObservedGeneration = 2
	NewWithT(t).Expect(g.remove().Done).To(BeTrue())
}

func TestAnotherTemplateStopsStartedPodsAgain(t *testing.T) {
	is := NewWithT(t)
	g := group(planned("[{class: Everything}]"), layout.Master, "xo")
	g.mark(podsRemoved)
	is.Expect(g.pass(Create(g)).Replicas).To(BeEquivalentTo(2))
	expectTrue(t, g)
	is.Expect(g.pass(Create(g)).Replicas).To(BeZero())
	is.Expect(g.pass(Create(g))).To(And(HaveField("Replicas", int32(0)), HaveField("Template", false)))
	g = g.with("")
	g.pass(Create(g))
	is.Expect(Create(g)).To(And(HaveField("Replicas", int32(2)), HaveField("Template", true)))
}

func TestAnExplicitBulkStrategyChecksFirst(t *testing.T) {
	is := NewWithT(t)
	g := group(planned("[{component: {type: DataNode, name: default}, strategy: {}}]"), layout.DataNode, "o")
	g.Ask = answering(Answer{Err: errSick}, nil)
	is.Expect(g.remove()).To(And(HaveField("Replicas", int32(1)), HaveField("Wait", ContainSubstring(errSick.Error()))))
	g.Ask = answering(Answer{Done: true}, nil)
	is.Expect(g.remove().Replicas).To(BeEquivalentTo(1), "the pass is not stored yet")
	g.Ask = answering(Answer{Err: errSick}, nil)
	is.Expect(g.remove().Replicas).To(BeZero())
	expectTrue(t, g, "DataNodeReady", "DataNodeBulkUpdateModeStarted", "DataNodeScalingDown", "DataNodePodsRemovingStarted")
	g = g.with("")
	g.remove()
	g.pass(Create(g))
	expectTrue(t, g, "DataNodeReady", "DataNodeBulkUpdateModeStarted", "DataNodeScalingUp", "DataNodePodsRemovingStarted", "DataNodePodsRemoved")
}

func TestWhatABulkStopWaitsFor(t *testing.T) {
	const checks = "its pods stop after the pre-checks of DataNode"
	const stops = "its pods are stopping"
	for name, tc := range map[string]struct {
		strategy       string
		cold, finished bool
		proxy, other   string
	}{
		"a check":                       {strategy: "{}", proxy: checks, other: checks},
		"no check":                      {strategy: "{runPreChecks: false}", proxy: stops, other: stops},
		"a checked roll":                {strategy: "{rollingUpdate: {}}", proxy: checks, other: checks},
		"an unchecked roll":             {strategy: "{rollingUpdate: {}, runPreChecks: false}", proxy: "its pods stop after the roll of DataNode", other: stops},
		"a roll that is over":           {strategy: "{rollingUpdate: {}}", finished: true, proxy: stops, other: stops},
		"a roll that comes later":       {strategy: "{rollingUpdate: {}}", cold: true, proxy: stops, other: stops},
		"the check before an on-delete": {strategy: "{onDelete: {}}", proxy: checks, other: checks},
		"no person":                     {strategy: "{onDelete: {}, runPreChecks: false}", proxy: stops, other: stops},
	} {
		t.Run(name, func(t *testing.T) {
			c := using(layout.DataNode, tc.strategy)
			nodes := group(c, layout.DataNode, "oo")
			nodes.Ask = answering(Answer{}, nil)
			if tc.finished {
				nodes.mark(podsUpdated)
			}
			moves := Remove([]Group{group(c, httpProxy, "o"), nodes, group(c, layout.Discovery, "o")}, tc.cold)
			for i, want := range map[int]string{0: tc.proxy, 2: tc.other} {
				NewWithT(t).Expect(moves[i].Wait).To(Equal(want))
				stopped := moves[i].Replicas == 0
				NewWithT(t).Expect(stopped).To(Equal(want == stops))
			}
		})
	}
}

func TestAColdUpdateRollsOnceTheMastersAreBack(t *testing.T) {
	g := rollingGroup(layout.ExecNode, "oo")
	NewWithT(t).Expect(Remove([]Group{g}, true)).To(Equal([]Move{{Replicas: 2, Done: true}}))
	NewWithT(t).Expect(Create(g)).To(And(HaveField("Template", true), HaveField("Strategy", partitioned(2, 1))))
}
