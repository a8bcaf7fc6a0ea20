package simulation

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/shared/condition"
)

func TestARevertBeforeAnyPodStopsCancelsTheUpdate(t *testing.T) {
	for _, step := range append([]string{"None"}, coldSteps[:slices.Index(coldSteps, "WaitingForPodsRemoval")]...) {
		t.Run(step, func(t *testing.T) {
			// At each point of the step's work.
			for rounds := 0; ; rounds++ {
				s := running(t, storage, controller, everything)
				before := s.settings()
				s.edit(newImage)
				s.reach(step)
				for range rounds {
					s.round()
				}
				if s.state() != step {
					return
				}
				s.edit(oldImage)
				s.finishAsBefore(before)
				s.Expect(s.logged("stop")).To(BeEmpty())
				s.Expect(s.logged("state")).To(And(ContainElement("UpdateCanceled"), Not(ContainElement("UpdateFinished"))))
			}
		})
	}
}

func TestARevertWhileTheMastersAreReadOnlyNeedsNoSecondSnapshot(t *testing.T) {
	for _, step := range []string{"WaitingForPodsRemoval", "WaitingForMasterReady", "WaitingForMasterExitReadOnly"} {
		t.Run(step, func(t *testing.T) {
			s := running(t, storage, everything)
			before := s.settings()
			s.edit(newImage)
			s.reach(step)
			s.round()
			s.edit(oldImage)
			s.finishAsBefore(before)
			s.Expect(s.count("ran master default WaitingForSnapshots")).To(Equal(1))
		})
	}
}

func TestALaterRevertIsANewUpdate(t *testing.T) {
	for _, step := range sample(coldSteps[slices.Index(coldSteps, "WaitingForPodsCreation"):]) {
		t.Run(step, func(t *testing.T) {
			s := running(t, storage, everything)
			before := s.settings()
			s.edit(newImage)
			s.reach(step)
			s.edit(oldImage)
			s.finishAsBefore(before)
			s.Expect(s.count("ran master default WaitingForSnapshots")).To(Equal(2))
		})
	}
}

func TestACorrectedImageReachesMastersThatDoNotStart(t *testing.T) {
	s := running(t, storage, everything)
	before := s.settings()
	s.edit("primaryMasters: {image: " + brokenImage + "}")
	s.settle()
	s.Expect(s.state()).To(Equal("WaitingForMasterReady"))
	s.Expect(s.message(condition.Ready)).To(ContainSubstring("ms-0"))
	s.edit("primaryMasters: {image: mended}")
	s.finishAsBefore(before)
	s.Expect(s.count("ran master default WaitingForSnapshots")).To(Equal(1))
}

func TestARevertTurnsARollBack(t *testing.T) {
	s := running(t, "httpProxies: [{instanceCount: 3}]", updating("rollingUpdate: {}", "HttpProxy"))
	s.edit("httpProxies: [{image: " + brokenImage + "}]")
	s.settle()
	s.Expect(s.state()).To(Equal("WaitingForPodsRemoval"))
	s.edit(`httpProxies: [{image: null}]`)
	s.finish()
	s.Expect(s.logged("stop")).To(HaveEach("hp-2"))
}

// Pods that run without being ready let an update go on, so the correction comes after their step.
func TestACorrectedImageReachesPodsThatNeverGetReady(t *testing.T) {
	for _, group := range []string{"httpProxies", "dataNodes", "tabletNodes"} {
		t.Run(group, func(t *testing.T) {
			s := running(t, storage, everything)
			before := s.settings()
			s.edit(newImage + "\n" + group + ": [{image: " + deafImage + "}]")
			s.settle()
			s.Expect(condition.IsTrue(s.yt(), condition.Ready)).To(BeFalse())
			s.edit(group + ": [{image: null}]")
			s.finishAsBefore(before)
		})
	}
}
