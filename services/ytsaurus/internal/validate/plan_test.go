package validate

import (
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/services/ytsaurus/internal/fixture"
)

func TestWhatAPlanAsksInVain(t *testing.T) {
	for entries, want := range map[string]string{
		`{class: Everything, concurrency: 1}`:                                          "",
		`{component: {type: CypressProxy}}`:                                            "",
		`{component: {type: Master, name: default}, strategy: {onDelete: {}}}`:         "",
		`{component: {type: Discovery}, strategy: {runPreChecks: false}}`:              "",
		`{component: {type: ImageHeater, name: ms}, concurrency: 3}`:                   "",
		`{component: {type: HttpProxy}}, {component: {type: HttpProxy}, strategy: {}}`: "",

		`{class: Nothing, concurrency: 0}`:                              "[0].concurrency has no effect",
		`{component: {type: ClusterConnection}}`:                        "[0] has no effect",
		`{component: {type: ImageHeater}, strategy: {}}`:                "[0].strategy has no effect",
		`{component: {type: HttpProxy, name: hp}}`:                      `[0].component.name has no effect: no HttpProxy is named "hp"`,
		`{component: {type: Master}, strategy: {rollingUpdate: {}}}`:    "[0].strategy.rollingUpdate has no effect: Master is updated in bulk, so all its pods stop at once; use onDelete",
		`{component: {type: UI}, strategy: {onDelete: {}}}`:             "[0].strategy.onDelete has no effect: UI is updated in bulk",
		`{component: {type: ExecNode}, strategy: {runPreChecks: true}}`: "[0].strategy.runPreChecks has no effect",

		`{component: {type: HttpProxy}, strategy: {rollingUpdate: {}, onDelete: {}}}`:                               "[0].strategy.onDelete has no effect beside rollingUpdate",
		`{component: {type: HttpProxy}, strategy: {}}, {component: {type: HttpProxy, name: default}, strategy: {}}`: "[1].strategy has no effect, since an earlier entry",
	} {
		found := check(fixture.Edited("updatePlan: [" + entries + "]"))
		expectErrors(t, found, entries, "")
		if want == "" {
			NewWithT(t).Expect(found.Warnings).To(BeEmpty(), entries)
		} else {
			NewWithT(t).Expect(found.Warnings).To(ConsistOf(HavePrefix("spec.updatePlan"+want)), entries)
		}
	}
}
