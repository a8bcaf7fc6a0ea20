// Package unbuilt is the one list of what the API accepts and the service does not do yet.
package unbuilt

import (
	"fmt"
	"slices"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/shared/fields"
)

// kinds have no controller.
var kinds = []string{"Chyt", "Spyt", "RemoteYtsaurus", "RemoteDataNodes", "RemoteExecNodes", "RemoteTabletNodes", "OffshoreDataGateways"}

// holding are fields that it would be harmful to ignore: overrides may hold security
// settings, and a shutdown is asked for so that nothing runs.
var holding = []string{"spec.configOverrides", "spec.clusterMaintenance"}

// components are servers and sidecars that are not started.
var components = slices.Concat(
	[]string{
		"spec.masterCaches", "spec.rpcProxies", "spec.tcpProxies", "spec.kafkaProxies", "spec.cypressProxies",
		"spec.dataNodes", "spec.execNodes", "spec.tabletNodes", "spec.schedulers", "spec.controllerAgents",
		"spec.queryTrackers", "spec.queueAgents", "spec.yqlAgents", "spec.bundleController", "spec.tabletBalancers",
		"spec.clusterFeatures.enableImageHeater", "spec.timbertruck",
	},
	within(cells, "timbertruck", "hydraPersistenceUploader"),
	within(groups, "structuredLoggers[].enableDelivery"),
)

// inert are settings of those components, or of updates.
var inert = slices.Concat(
	[]string{"spec.updatePlan", "spec.bootstrap", "spec.jobImage", "spec.uiImage", "spec.usePorto"},
	within(groups, "locations[].medium=default", "locations[].quota", "locations[].lowWatermark", "locations[].maxTrashMilliseconds"),
	// A template always makes a plain claim.
	within(groups, "volumeClaimTemplates[].apiVersion=v1", "volumeClaimTemplates[].kind=PersistentVolumeClaim"),
)

var (
	cells  = []string{"spec.primaryMasters", "spec.secondaryMasters[]"}
	groups = append([]string{"spec.discovery", "spec.httpProxies[]"}, cells...)
)

func within(parents []string, names ...string) []string {
	var paths []string
	for _, parent := range parents {
		for _, name := range names {
			paths = append(paths, parent+"."+name)
		}
	}
	return paths
}

// Holding returns the fields in use that keep the service from touching a cluster.
func Holding(yt *ytv1.Ytsaurus) []string { return fields.InUse(yt, holding...) }

// Components returns the fields that ask for components which are not started. A
// cluster that has any is not Ready.
func Components(yt *ytv1.Ytsaurus) []string {
	asked := fields.InUse(yt, components...)
	// These two are asked for by being there, even with nothing in them.
	if yt.Spec.UI != nil {
		asked = append(asked, "spec.ui")
	}
	if yt.Spec.Strawberry != nil {
		asked = append(asked, "spec.strawberry")
	}
	return asked
}

// Warnings names each field that a cluster sets in vain.
func Warnings(yt *ytv1.Ytsaurus) []string {
	var warnings []string
	for _, path := range Holding(yt) {
		warnings = append(warnings, path+" is not supported yet: while it is set, nothing in this cluster is made or changed")
	}
	for _, path := range Components(yt) {
		warnings = append(warnings, path+" is not supported yet: it is not started, and the cluster does not become Ready")
	}
	return append(warnings, fields.Warnings(yt, inert...)...)
}

// KindWarnings warns of an object of one of our kinds that has no controller.
func KindWarnings(kind, name string) []string {
	if !slices.Contains(kinds, kind) {
		return nil
	}
	return []string{fmt.Sprintf("kind %s is not supported yet: %s is stored and has no effect", kind, name)}
}
