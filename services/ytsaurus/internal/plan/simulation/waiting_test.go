package simulation

import (
	"regexp"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/shared/condition"
)

func TestAnUpdateThatWaitsSaysWhyAndWritesNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		plan        string
		trouble     func(*sim)
		state, says string
	}{
		"for the plan":        {nothing, func(*sim) {}, "UpdateBlocked", "spec.updatePlan"},
		"for a quorum":        {everything, func(s *sim) { s.faults(standin.NoQuorum) }, "UpdateBlocked", "Quorum"},
		"for lost chunks":     {everything, func(s *sim) { s.faults(standin.MissingChunks) }, "UpdateBlocked", "chunks"},
		"for an answer":       {everything, func(s *sim) { s.unanswered = regexp.MustCompile("^set") }, "WaitingForSafeModeEnabled", "enable_safe_mode"},
		"for a job":           {everything, func(s *sim) { s.held["WaitingForSnapshots"] = true }, "WaitingForSnapshots", mastersJob},
		"for pods to stop":    {everything, func(s *sim) { s.lingering["dnd"] = true }, "WaitingForPodsRemoval", "DataNode"},
		"for a user's delete": {updating("onDelete: {}", "Master"), func(*sim) {}, "WaitingForPodsRemoval", "ms-0"},
		"for a roll":          {updating("rollingUpdate: {}", "HttpProxy"), func(s *sim) { s.lingering["hp"] = true }, "WaitingForPodsRemoval", "hp-0"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage, tc.plan)
			tc.trouble(s)
			s.edit(newImage)
			s.settle()
			s.Expect(s.state()).To(Equal(tc.state))
			s.Expect(s.message(condition.Ready)).To(ContainSubstring(tc.says))

			s.writes = nil
			for range 4 {
				s.now, s.operator.woken = s.now.Add(time.Hour), true
				s.round()
			}
			s.Expect(s.writes).To(BeEmpty())
		})
	}
}

func TestAnUnhealthyClustersMastersAndDataAreNotUpdated(t *testing.T) {
	s := running(t, storage, everything)
	// Overrides bring no new generation, so the last answer about health is an old one.
	s.faults(standin.MissingChunks)
	s.override(map[string]string{"ytserver-master.yson": "{note = 1}", "ytserver-data-node.yson": "{note = 1}", "ytserver-http-proxy.yson": "{note = 1}"})
	s.settle()
	s.Expect(s.state()).To(Equal("UpdateBlocked"))
	s.Expect(s.message("UpdateIsPossible")).To(ContainSubstring("chunks"))
	s.Expect(s.yt().Status.UpdateStatus.BlockedComponentsSummary).To(Equal("{ms dnd}"))
	s.Expect(s.logged("stop")).To(ConsistOf("hp-0"), "a stateless update may be the cure")
	s.faults()
	s.finish()
}

func TestAFailedSnapshotStopsNoMaster(t *testing.T) {
	s := running(t, storage, everything)
	before := s.settings()
	s.faults(standin.FailingSnapshot)
	s.edit(newImage)
	s.until(func() bool { s.now = s.now.Add(time.Minute); return len(s.logged("failed")) == 2 })
	s.Expect(s.state()).To(Equal("WaitingForSnapshots"))
	s.Expect(s.logged("failed")).To(HaveLen(2))
	s.Expect(s.logged("stop")).To(BeEmpty())
	s.faults()
	s.finishAsBefore(before)
}
