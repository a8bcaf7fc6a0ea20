package layout

import ytv1 "quintet.dev/api/ytsaurus/v1"

// The kinds that can also run apart from their cluster, as remote groups.
var (
	DataNode   = Kind{Type: ytv1.ComponentDataNode, Name: "data-node", Short: "dnd", Service: "data-nodes", RPCPort: 9012, MonitoringPort: 10012}
	ExecNode   = Kind{Type: ytv1.ComponentExecNode, Name: "exec-node", Short: "end", Service: "exec-nodes", RPCPort: 9029, MonitoringPort: 10029}
	TabletNode = Kind{Type: ytv1.ComponentTabletNode, Name: "tablet-node", Short: "tnd", Service: "tablet-nodes", RPCPort: 9022, MonitoringPort: 10022}
	Gateway    = Kind{Type: ytv1.ComponentOffshoreDataGateway, Name: "offshore-data-gateway", Short: "odg", Service: "offshore-data-gateways", RPCPort: 9032, MonitoringPort: 10032}
)

// Locations returns the group's locations of one type.
func (g Group) Locations(locationType ytv1.LocationType) []ytv1.Location {
	var found []ytv1.Location
	for _, location := range g.Spec.Locations {
		if location.LocationType == locationType {
			found = append(found, location)
		}
	}
	return found
}
