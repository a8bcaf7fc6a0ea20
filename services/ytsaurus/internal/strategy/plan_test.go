package strategy

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

func TestAdmit(t *testing.T) {
	for plan, want := range map[string]string{
		`[]`:                                    "",
		`[{class: Nothing}]`:                    "",
		`[{class: Everything}]`:                 "ms-2 ms hp hp-control dnd dnd-ssd ui tnd cyp",
		`[{class: Stateless}]`:                  "hp hp-control ui cyp",
		`[{class: Everything, concurrency: 2}]`: "ms-2 ms",

		`[{component: {type: DataNode}}]`:                 "dnd dnd-ssd",
		`[{component: {type: DataNode, name: ssd}}]`:      "dnd-ssd",
		`[{component: {type: DataNode, name: default}}]`:  "dnd",
		`[{component: {type: HttpProxy, name: default}}]`: "hp",
		`[{component: {type: Master, name: default}}]`:    "ms",
		`[{component: {type: Master, name: "2"}}]`:        "ms-2",
		`[{component: {type: DataNode}, concurrency: 0}]`: "",
		`[{component: {type: DataNode}, concurrency: 1}]`: "dnd",

		`[{component: {type: UI}}, {component: {type: CypressProxy}}]`:                         "ui cyp",
		`[{component: {type: ImageHeater}}, {component: {type: ClusterConnection}}]`:           "",
		`[{component: {type: HttpProxy}, concurrency: 1}, {class: Stateless, concurrency: 2}]`: "hp hp-control ui",
	} {
		c := planned(plan)
		outdated := []layout.Group{
			c.Group(layout.Master, "2", nil), c.Group(layout.Master, "", nil), c.Group(httpProxy, "default", nil), c.Group(httpProxy, "control", nil),
			c.Group(layout.DataNode, "", nil), c.Group(layout.DataNode, "ssd", nil), c.Group(layout.Kind{Type: ytv1.ComponentUI, Short: "ui"}, "", nil),
			c.Group(layout.TabletNode, "", nil), c.Group(layout.CypressProxy, "", nil),
		}
		admitted, blocked := Admit(outdated)
		var names []string
		for _, g := range admitted {
			names = append(names, g.ShortName())
		}
		NewWithT(t).Expect(strings.Join(names, " ")).To(Equal(want), plan)
		NewWithT(t).Expect(append(admitted, blocked...)).To(ConsistOf(outdated), plan)
	}
}

func TestEachTypeGetsOnlyTheModesThatItSupports(t *testing.T) {
	for kinds, want := range map[string][2]Mode{
		"HttpProxy RpcProxy TcpProxy CypressProxy Discovery MasterCache DataNode ExecNode Scheduler ControllerAgent": {Rolling, OnDelete},
		"Master TabletNode": {Bulk, OnDelete},
		"QueryTracker QueueAgent YqlAgent KafkaProxy BundleController TabletBalancer UI StrawberryController": {Bulk, Bulk},
	} {
		for name := range strings.FieldsSeq(kinds) {
			kind := layout.Kind{Type: ytv1.ComponentType(name)}
			mode := func(strategy string) Mode { return For(using(kind, strategy).Group(kind, "", nil)).Mode }
			NewWithT(t).Expect([2]Mode{mode("{rollingUpdate: {}, onDelete: {}}"), mode("{onDelete: {}}")}).To(Equal(want), name)
		}
	}
}

func TestFor(t *testing.T) {
	const ssd = "component: {type: DataNode, name: ssd}"
	for plan, want := range map[string]Choice{
		`[{class: Everything}]`:         {Bulk, false},
		`[{` + ssd + `}]`:               {Bulk, false},
		`[{` + ssd + `, strategy: {}}]`: {Bulk, true},

		`[{` + ssd + `, strategy: {rollingUpdate: {}, runPreChecks: false}}]`:                    {Rolling, false},
		`[{component: {type: DataNode}}, {` + ssd + `, strategy: {onDelete: {}}}]`:               {OnDelete, true},
		`[{component: {type: DataNode, name: hdd}, strategy: {onDelete: {}}}]`:                   {Bulk, false},
		`[{component: {type: DataNode}, strategy: {}}, {` + ssd + `, strategy: {onDelete: {}}}]`: {Bulk, true},
	} {
		NewWithT(t).Expect(For(planned(plan).Group(layout.DataNode, "ssd", nil))).To(Equal(want), plan)
	}
}

func TestWithOnlyMastersUpAllGoesInBulk(t *testing.T) {
	c := using(layout.DataNode, "{rollingUpdate: {}}")
	c.Spec.ClusterMaintenance = &ytv1.ClusterMaintenance{Shutdown: ytv1.ShutdownExceptMasters}
	NewWithT(t).Expect(For(c.Group(layout.DataNode, "", nil))).To(Equal(Choice{Mode: Bulk}))
}

func TestAnEditedPlanChangesOnlyWhetherChecksRun(t *testing.T) {
	for plan, want := range map[string]Choice{
		`[]`: {Rolling, true},
		`[{component: {type: DataNode}, strategy: {onDelete: {}}}]`:        {Rolling, true},
		`[{component: {type: DataNode}, strategy: {runPreChecks: false}}]`: {Rolling, false},
	} {
		g := group(using(layout.DataNode, "{rollingUpdate: {}}"), layout.DataNode, "o")
		g.store(Pin(g.Group))
		g.Cluster.Spec.UpdatePlan = planned(plan).Spec.UpdatePlan
		NewWithT(t).Expect(Pinned(g.Group)).To(Equal(want), plan)
	}
}
