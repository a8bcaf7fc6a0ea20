package update

import (
	"testing"

	. "github.com/onsi/gomega"

	ytv1 "quintet.dev/api/ytsaurus/v1"
)

func TestMaintenance(t *testing.T) {
	type states = []ytv1.UpdateState
	masters := []ytv1.ComponentType{master}
	restart := func(before states, after ...ytv1.UpdateState) states {
		return append(append(before, CellsEnterReadOnly, PodsRemoval, PodsCreation, MasterReady, CellsExitReadOnly), after...)
	}
	for name, tc := range map[string]struct {
		facts Facts
		want  states
	}{
		"stopped groups need no job": {Facts{Types: []ytv1.ComponentType{data}, Preparation: true}, states{PodsRemoval, PodsCreation, MasterReady}},
		"a new count is one restart": {Facts{Types: masters}, restart(nil)},
		"the first pass":             {Facts{Types: masters, Preparation: true}, restart(states{CellsPreparation}, CellsAcception)},
		"the second":                 {Facts{Types: masters, Registration: true}, restart(states{CellsRegistration}, CellsSettlement)},
		"the third":                  {Facts{Types: masters, Completion: true}, restart(nil, CellsCompletion)},
	} {
		var got states
		for _, step := range Maintenance.For(tc.facts) {
			got = append(got, step.State)
		}
		NewWithT(t).Expect(got).To(Equal(tc.want), name)
	}
}
