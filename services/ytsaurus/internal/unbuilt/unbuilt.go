// Package unbuilt is the one list of what the API accepts and the service does not do yet.
package unbuilt

import (
	"slices"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/shared/fields"
)

// Holding returns the fields in use that keep the service from touching a cluster. It would
// be harmful to ignore a shutdown, which is asked for so that nothing runs.
func Holding(yt *ytv1.Ytsaurus) []string { return fields.InUse(yt, "spec.clusterMaintenance") }

// Warnings names each field that a cluster sets in vain.
func Warnings(yt *ytv1.Ytsaurus) []string {
	var warnings []string
	for _, path := range Holding(yt) {
		warnings = append(warnings, path+" is not supported yet: while it is set, nothing in this cluster is made or changed")
	}
	// An entry for the image heater has its effect without an update.
	if slices.ContainsFunc(yt.Spec.UpdatePlan, func(entry ytv1.UpdatePlanEntry) bool { return entry.Component.Type != ytv1.ComponentImageHeater }) {
		warnings = append(warnings, fields.Warnings(yt, "spec.updatePlan")...)
	}
	return warnings
}
