package config

import (
	"testing"

	. "github.com/onsi/gomega"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
)

func TestAJobsClientLearnsOfACellAsItRegisters(t *testing.T) {
	g := NewWithT(t)
	c := layout.Cluster{Ytsaurus: fixture.Edited(`secondaryMasters: [{cellTag: 2, instanceCount: 1}]`), Domain: "d"}
	c.Status.UpdateStatus.MasterCellsMaintenance = []ytv1.MasterCellMaintenance{{CellTag: 2, Unregistered: true}}
	cell, client, master := c.Secondaries()[0], yson.Marshal(NewClient(c)), yson.Marshal(NewMaster(c.Primary()))
	g.Expect(Names(master, cell)).To(BeTrue())
	g.Expect(Reaches(WithRegistered(c, client, master), cell)).To(BeFalse())

	c.Status.UpdateStatus.MasterCellsMaintenance = nil
	g.Expect(yson.Same(WithRegistered(c, client, master), yson.Marshal(NewClient(c)))).To(BeTrue())
}

func TestWithMasters(t *testing.T) {
	written := func(spec string) string {
		return yson.Marshal(NewServer(layout.Cluster{Ytsaurus: fixture.Edited("{" + spec + "}"), Domain: "d"}.Discovery()))
	}
	const (
		grown  = `primaryMasters: {instanceCount: 3}, secondaryMasters: [{cellTag: 2, instanceCount: 1}], `
		caches = `masterCaches: {instanceCount: 1}`
	)
	for name, tc := range map[string]struct{ have, other, want string }{
		"takes new peers and cells":  {``, grown, grown},
		"and nothing else":           {``, grown + `useIpv6: true`, grown},
		"not even new master caches": {caches, grown + `masterCaches: {instanceCount: 2}`, grown + caches},
	} {
		NewWithT(t).Expect(yson.Same(WithMasters(written(tc.have), written(tc.other)), written(tc.want))).To(BeTrue(), name)
	}
	NewWithT(t).Expect(WithMasters("not = [yson", written(grown))).To(Equal("not = [yson"))
}
