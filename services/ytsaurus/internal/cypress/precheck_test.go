package cypress

import (
	"maps"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/services/ytsaurus/test/standin/rig"
)

func TestPreCheck(t *testing.T) {
	const agents, connected = "//sys/controller_agents/instances", "{orchid={controller_agent={service={connected=%true}}}}"
	healthy := map[string]string{
		"//sys/scheduler/orchid": "{}", "//sys/scheduler/@alerts": "[]", agents + "/a": connected, agents + "/b": connected,
		"//sys/discovery_servers/a": "{orchid={}}", "//sys/discovery_servers/b": "{orchid={}}",
	}
	for _, directory := range []string{"master_caches", "query_tracker/instances", "queue_agents/instances", "yql_agent/instances"} {
		healthy["//sys/"+directory+"/a"], healthy["//sys/"+directory+"/b"] = "{}", "{}"
	}
	// An empty value removes the path.
	type harm struct{ path, value, want string }
	cases := map[ytv1.ComponentType][]harm{
		ytv1.ComponentScheduler: {{"//sys/scheduler/@alerts", "[{code=1}]", "has alerts"}, {"//sys/scheduler/orchid", "", "//sys/scheduler/orchid"}},
		ytv1.ComponentControllerAgent: {
			{agents + "/b", "", "lists 1 of 2"},
			{agents + "/b/@maintenance", "%true", "b is in maintenance"},
			{agents + "/b/orchid/controller_agent/service/connected", "%false", "b is not connected"},
		},
		ytv1.ComponentDiscovery:    {{"//sys/discovery_servers/a", "", "lists 1 of 2"}, {"//sys/discovery_servers/b/orchid", "", "b/orchid"}},
		ytv1.ComponentMasterCache:  {{"//sys/master_caches/a", "", "lists 1 of 2"}},
		ytv1.ComponentQueryTracker: {{"//sys/query_tracker/instances/a", "", "lists 1 of 2"}},
		ytv1.ComponentQueueAgent:   {{"//sys/queue_agents/instances/a", "", "lists 1 of 2"}},
		ytv1.ComponentYQLAgent:     {{"//sys/yql_agent/instances/a", "", "lists 1 of 2"}},
	}
	for _, trouble := range []string{"lost_vital", "parity_missing", "data_missing", "unsafely_placed", "quorum_missing"} {
		path := "//sys/" + trouble + "_chunks"
		cases[ytv1.ComponentDataNode] = append(cases[ytv1.ComponentDataNode], harm{path + "/chunk", "{}", path + " is not empty"})
	}
	for kind, harms := range cases {
		for _, h := range harms {
			t.Run(h.path, func(t *testing.T) {
				g, r := NewWithT(t), rig.Start(t, standin.Options{})
				for _, path := range slices.Backward(slices.Sorted(maps.Keys(healthy))) {
					r.Set(path, healthy[path])
				}
				g.Expect(PreCheck(t.Context(), r.Client, kind, 2)).To(Succeed())
				if h.value == "" {
					g.Expect(r.Client.RemoveAll(t.Context(), h.path)).To(Succeed())
				} else {
					r.Set(h.path, h.value)
				}
				g.Expect(PreCheck(t.Context(), r.Client, kind, 2)).To(MatchError(ContainSubstring(h.want)))
			})
		}
	}
}

func TestAnUnknownExecNodeIsNotIdleAndHasNoFenceToLift(t *testing.T) {
	g, r, node := NewWithT(t), rig.Start(t, standin.Options{}), ExecNode("gone:9029")
	g.Expect(node.Idle(t.Context(), r.Client)).NotTo(Succeed())
	g.Expect(node.Fence(t.Context(), r.Client)).NotTo(Succeed())
	g.Expect(node.Unfence(t.Context(), r.Client)).To(Succeed())
	g.Expect(r.Client.Exists(t.Context(), node.path())).To(BeFalse())
}
