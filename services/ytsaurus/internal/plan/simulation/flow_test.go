package simulation

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAFullUpdateTakesEveryStepInOrder(t *testing.T) {
	s := running(t, storage, compute, queries, secondCell, controller, heating, everything)
	before := s.settings()
	s.Expect(before).To(HaveKeyWithValue("//sys/tablet_cell_bundles/default/@tablet_cell_count", "2"))
	s.edit(newImage)
	s.finishAsBefore(before)
	s.Expect(s.logged("state")).To(Equal(slices.Concat(
		[]string{"Preparing", "None", "WaitingForImageHeater"}, coldSteps[:14],
		[]string{
			"WaitingForOpArchiveUpdate", "WaitingForQTStateUpdatingPrepare", "WaitingForQTStateUpdate", "WaitingForYqlaUpdate",
			"WaitingForQAStateUpdatingPrepare", "WaitingForQAStateUpdate",
		},
		coldSteps[14:], []string{"UpdateFinished", "Preparing", "Running"},
	)))
	s.Expect(s.logged("ran")).To(Equal([]string{
		"master default WaitingForSnapshots", "master default WaitingForMasterExitReadOnly", "master default WaitingForSidecarsInitialize",
		"scheduler op-archive WaitingForOpArchiveUpdate", "query-tracker qt-state InitJob",
		"yql-agent yql-agent-environment WaitingForYqlaUpdate", "queue-agent qa-state InitJob",
	}))
	s.Expect(s.yt().Status.UpdateStatus).To(BeZero())
}

func TestAStoppedGroupWhoseWorkloadIsLostWaitsForItsTurn(t *testing.T) {
	s := running(t, everything)
	s.held["WaitingForMasterExitReadOnly"] = true
	s.edit(newImage)
	s.settle()
	s.drop(s.objects["StatefulSet ds"])
	s.settle()
	s.Expect(s.logged("start")).To(ConsistOf("ms-0"))
	clear(s.held)
	s.finish()
}
