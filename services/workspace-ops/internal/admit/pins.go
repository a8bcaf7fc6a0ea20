package admit

import (
	appsv1 "k8s.io/api/apps/v1"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
)

// Pins says what a change to an Environment's pins will cost, given the
// ControllerRevisions in its namespace. Old is nil for a new one, whose sync is not
// known yet. An unknown pin is not refused: its revision may be about to be offered.
func Pins(old, environment *v1alpha1.Environment, revisions []appsv1.ControllerRevision) []string {
	if old == nil {
		old = &v1alpha1.Environment{}
	}
	return mirror.PinWarnings(old, environment, revisions)
}
