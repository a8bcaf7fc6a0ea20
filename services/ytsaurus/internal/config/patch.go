package config

import (
	"fmt"
	"slices"

	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
)

// Patches are edits to Cypress, by the path that they are relative to.
type Patches map[string][]Patch

// Patch is one edit to Cypress.
type Patch struct {
	Op    string     `yson:"op"`
	Path  string     `yson:"path"`
	From  string     `yson:"from,omitempty"`
	Value yson.Value `yson:"value,omitempty"`
}

const connectionPath = "//sys/@cluster_connection"

// MasterPatches keep a cell's entry in the published connection current. The first
// stops the rest from reaching the wrong cluster.
func MasterPatches(cell layout.Cell) Patches {
	c, primary := cell.Cluster, cell.Name == ""
	base := "/primary_master"
	if !primary {
		i := slices.IndexFunc(secondaries(c, true), func(other layout.Cell) bool { return other.Name == cell.Name })
		if i < 0 {
			return nil
		}
		base = fmt.Sprintf("/secondary_masters/%d", i)
	}
	m := newMasterCell(cell)
	patches := []Patch{
		{Op: "test", Path: base + "/cell_id", Value: yson.String(m.CellID)},
		{Op: "replace", Path: base + "/addresses", Value: yson.ValueOf(m.Addresses)},
		{Op: "replace", Path: base + "/peers", Value: yson.ValueOf(m.Peers)},
	}
	if primary {
		tls := Patch{Op: "remove", Path: "/bus_client"}
		if client := jobBusClient(c); client != nil {
			tls.Op, tls.Value = "replace", yson.ValueOf(client)
		}
		patches = append(patches, tls)
	}
	return Patches{connectionPath: patches}
}

// YQLAgentPatches keep the agents' addresses in the published connection current.
func YQLAgentPatches(g layout.Group) Patches {
	return Patches{connectionPath: {{Op: "replace", Path: "/yql_agent/stages/production/channel/addresses", Value: yson.ValueOf(g.Addresses())}}}
}

// RepublishPatches copy the connection into the directory of clusters. The empty
// attributes before the path sort it after every other patch.
func RepublishPatches(c layout.Cluster) Patches {
	return Patches{"<>//sys/clusters": {{Op: "copy", Path: "/" + c.Name, From: connectionPath}}}
}

// JoinPatches concatenates written [Patches], base path by base path.
func JoinPatches(texts ...string) (string, error) {
	joined := map[string]yson.List{}
	for _, text := range texts {
		value, err := yson.ParseOverride(text)
		if err != nil {
			return "", err
		}
		set, ok := yson.Bare(value).(yson.Map)
		if !ok {
			return "", fmt.Errorf("a patch set must be a map, not a %T", value)
		}
		for _, entry := range set {
			patches, ok := yson.Bare(entry.Value).(yson.List)
			if !ok {
				return "", fmt.Errorf("the patches of %s must be a list, not a %T", entry.Key, entry.Value)
			}
			joined[entry.Key] = append(joined[entry.Key], patches...)
		}
	}
	return yson.Exact(yson.ValueOf(joined)), nil
}
