package validate

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
)

const (
	stopped   = `clusterMaintenance: {shutdown: ExceptMasters}, `
	assigning = `clusterMaintenance: {shutdown: ExceptMasters, assignMasterCellsRoles: true}, `
)

func TestChangedCells(t *testing.T) {
	const (
		explicit = `primaryMasters: {roles: [chunk_host, cypress_node_host, transaction_coordinator]}, `
		dormant  = `secondaryMasters: [{cellTag: 2}]`
		live     = `secondaryMasters: [{cellTag: 2, instanceCount: 1}]`
		three    = `primaryMasters: {instanceCount: 3}`
	)
	roles := func(list string) string {
		return `secondaryMasters: [{cellTag: 2, instanceCount: 1, roles: [` + list + `]}]`
	}
	more := roles("cypress_node_host, chunk_host, transaction_coordinator")
	for name, tc := range map[string]struct{ before, after, want string }{
		"a tag is fixed":                      {``, `primaryMasters: {cellTag: 2}`, "change it back to 1"},
		"a cell comes with no instances":      {``, explicit + dormant, ""},
		"and not with some":                   {stopped, stopped + explicit + live, "with 0 instances"},
		"going multicell needs listed roles":  {``, dormant, "list the roles that it has"},
		"a trailing empty cell may go":        {explicit + dormant, explicit, ""},
		"an earlier one may not":              {`secondaryMasters: [{cellTag: 2}, {cellTag: 3}]`, `secondaryMasters: [{cellTag: 3}]`, "change it back to 2"},
		"nor a live one":                      {explicit + live, explicit, "cannot be removed"},
		"no cell goes back to 0":              {stopped + live, stopped + dormant, "cannot go back to 0"},
		"a count changes under maintenance":   {stopped, stopped + three, ""},
		"not as maintenance begins":           {``, stopped + three, "in an earlier edit"},
		"not as it ends":                      {stopped, three, "keep it in this one"},
		"a cell starts once it is listed":     {stopped + dormant, stopped + live, ""},
		"and not before":                      {stopped + `secondaryMasters: [{cellTag: 3}]`, stopped + `secondaryMasters: [{cellTag: 3, instanceCount: 1}]`, "as unregistered yet"},
		"an empty cell's roles are free":      {dormant, `secondaryMasters: [{cellTag: 2, roles: []}]`, ""},
		"listing the defaults is no change":   {live, roles("chunk_host, cypress_node_host"), ""},
		"a role comes with the switch":        {stopped + live, assigning + more, ""},
		"not without it":                      {stopped + live, stopped + more, "the edit that turns"},
		"not while it stays on":               {assigning + live, assigning + more, "turn it off first"},
		"not outside maintenance":             {live, assigning + more, "in an earlier edit"},
		"the chunk roles swap":                {stopped + live, assigning + roles("cypress_node_host, dedicated_chunk_host"), ""},
		"but one of them stays":               {stopped + live, assigning + roles("cypress_node_host"), "put back [chunk_host]"},
		"an empty list would take every role": {stopped, assigning + `primaryMasters: {roles: []}`, "spec.primaryMasters.roles"},
	} {
		before := fixture.Edited("{" + tc.before + "}")
		before.Status.UpdateStatus.MasterCellsMaintenance = []ytv1.MasterCellMaintenance{{CellTag: 2, Unregistered: true}}
		expectErrors(t, Change(before, fixture.Edited("{"+tc.after+"}")), name, tc.want)
	}
}

func TestRolesWaitForAnUpdate(t *testing.T) {
	before := fixture.Edited("{" + stopped + "}")
	before.Status.State = ytv1.ClusterStateUpdating
	after := fixture.Edited("{" + assigning + "primaryMasters: {roles: [cypress_node_host, transaction_coordinator, dedicated_chunk_host]}}")
	expectErrors(t, Change(before, after), "roles", "try again in state Maintenance")
}

func TestANewCountKeepsTheQuorum(t *testing.T) {
	for _, tc := range []struct {
		was, ready, count int
		want              string
	}{
		{1, 1, 5, ""},
		{3, 3, 1, ""},
		{3, 2, 1, "1 of the 3 masters may be behind"},
		{5, 4, 3, ""},
		{5, 3, 3, "2 of the 5 masters may be behind"},
		{3, 3, 5, ""},
		{3, 3, 7, "a quorum of at most 5"},
		{3, 2, 5, "a quorum of at most 3"},
		{3, 0, 3, ""},
	} {
		sized := func(count int) *ytv1.Ytsaurus {
			return fixture.Edited(fmt.Sprintf(`{%sprimaryMasters: {instanceCount: %d, minReadyInstanceCount: %d}}`, stopped, count, tc.ready))
		}
		expectErrors(t, Change(sized(tc.was), sized(tc.count)), fmt.Sprint(tc), tc.want)
	}
}

func TestMaintenanceSaysWhatItDoes(t *testing.T) {
	g := NewWithT(t)
	g.Expect(check(fixture.Edited(`clusterMaintenance: {shutdown: Compute, assignMasterCellsRoles: true}`)).Warnings).To(
		ContainElement(HavePrefix("spec.clusterMaintenance.assignMasterCellsRoles has no effect")))

	after := fixture.Edited("{" + stopped + "}")
	g.Expect(Change(fixture.Cluster(), after).Warnings).To(ConsistOf(ContainSubstring("stops every server but the masters")))
	after.Status.State = ytv1.ClusterStateUpdating
	g.Expect(Change(fixture.Cluster(), after).Warnings).To(ConsistOf(HavePrefix("spec.clusterMaintenance.shutdown takes effect only once")))
}
