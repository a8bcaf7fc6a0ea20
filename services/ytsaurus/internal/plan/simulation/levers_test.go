package simulation

import (
	"regexp"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/shared/condition"
)

func TestAStepIsForcedByItsCondition(t *testing.T) {
	s := running(t, `dataNodes: [{instanceCount: 1, `+chunks+`}]`, everything)
	s.unanswered = regexp.MustCompile("//sys/data_nodes")
	s.edit(`dataNodes: [{image: "core:2"}]`)
	s.settle()
	s.Expect(s.state()).To(Equal("WaitingForImaginaryChunksAbsence"))
	change(s, s.yt(), func(yt *ytv1.Ytsaurus) {
		meta.SetStatusCondition(&yt.Status.UpdateStatus.Conditions, condition.True("DataNodesWithImaginaryChunksAbsent", "ByHand", ""))
	})
	s.finish()
	s.Expect(s.logged("event")).To(ContainElement(HavePrefix("Warning StepForced")))
}

func TestAPersonMayVouchForAnUnhealthyCluster(t *testing.T) {
	s := running(t, `dataNodes: [{instanceCount: 1, `+chunks+`}]`, everything)
	s.faults(standin.MissingChunks)
	s.edit(`dataNodes: [{image: "core:2"}]`)
	s.settle()
	s.Expect(s.state()).To(Equal("UpdateBlocked"))
	change(s, s.yt(), func(yt *ytv1.Ytsaurus) {
		forced := condition.True("UpdateIsPossible", "Forced", "")
		forced.ObservedGeneration = yt.Generation
		condition.Set(yt, s.now, forced)
	})
	s.reach("WaitingForPodsRemoval")
}

func TestACorrectionReachesAGroupThatServesNobody(t *testing.T) {
	for name, tc := range map[string]struct {
		group, image, plan string
		taken              bool
	}{
		"that crashes, whatever the plan":           {"rpcProxies: [{instanceCount: 1, ", brokenImage, nothing, true},
		"that is not ready, if the plan allows":     {"rpcProxies: [{instanceCount: 1, ", deafImage, everything, true},
		"but not one that may be starting":          {"rpcProxies: [{instanceCount: 1, ", deafImage, nothing, false},
		"data nodes through an update":              {"dataNodes: [{instanceCount: 1, " + chunks + ", ", brokenImage, everything, true},
		"but not data nodes that the plan protects": {"dataNodes: [{instanceCount: 1, " + chunks + ", ", brokenImage, nothing, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, tc.plan)
			s.edit(tc.group + "image: " + tc.image + "}]")
			s.settle()
			s.Expect(s.state()).To(Equal("Reconfiguration"))
			s.edit(tc.group + `image: "core:1"}]`)
			if tc.taken {
				s.finish()
				return
			}
			s.settle()
			s.Expect(s.logged("stop")).To(BeEmpty())
			s.Expect(s.message(condition.Ready)).To(ContainSubstring("spec.updatePlan"))
		})
	}
}

func TestAMigrationThatAShutdownSkippedIsMadeUp(t *testing.T) {
	s := running(t, storage, compute, everything)
	s.edit(shutdown("Tablets"))
	s.reach("Maintenance")
	s.edit(`schedulers: {image: "core:2"}`)
	s.reach("UpdateFinished")
	s.reach("Maintenance")
	s.Expect(s.logged("ran")).To(BeEmpty())
	s.edit(shutdown(""))
	s.finish()
	s.Expect(s.logged("ran")).To(ConsistOf(ContainSubstring("InitOperationsArchive")))
}

func TestARollOutlivesTheStatus(t *testing.T) {
	s := running(t, `httpProxies: [{instanceCount: 3}]`, updating("rollingUpdate: {}", "HttpProxy"))
	s.edit(`httpProxies: [{image: "core:2"}]`)
	s.Expect(s.until(func() bool { return slices.Contains(s.logged("start"), "hp-2") })).To(BeTrue())
	change(s, s.yt(), func(yt *ytv1.Ytsaurus) { yt.Status = ytv1.YtsaurusStatus{} })
	s.finish()
}

func TestAnUploaderAndItsNextTokenAreRegistered(t *testing.T) {
	s := running(t, everything)
	logsIn := func() error {
		token := get[*corev1.Secret](s.objects, "robot-hydra-persistence-uploader-secret").Data[component.TokenKey]
		_, err := s.server.Client(string(token)).Exists(t.Context(), "//sys/admin/snapshots")
		return err
	}
	s.edit(`primaryMasters: {hydraPersistenceUploader: {image: uploader}}`)
	s.finish()
	s.Expect(logsIn()).To(Succeed())

	s.forget()
	change(s, get[*corev1.Secret](s.objects, "robot-hydra-persistence-uploader-secret"), func(secret *corev1.Secret) {
		secret.Data[component.TokenKey] = []byte("mine")
	})
	s.Expect(logsIn()).NotTo(Succeed())
	s.finish()
	s.Expect(logsIn()).To(Succeed())
	s.Expect(s.logged("stop")).To(BeEmpty())
}

func TestChangedClaimTemplatesHoldAGroupBack(t *testing.T) {
	s := running(t, everything)
	s.edit(`primaryMasters: {volumeClaimTemplates: [{metadata: {name: other}}]}`)
	s.settle()
	s.Expect(s.message(condition.Stalled)).To(ContainSubstring("spec.primaryMasters.volumeClaimTemplates"))
	s.Expect(s.logged("stop")).To(BeEmpty())
}

func TestDataNodesThatLeaveTheSpecWhileStoppedComeBack(t *testing.T) {
	s := running(t, `dataNodes: [{instanceCount: 1, `+chunks+`}]`, everything)
	s.edit(`dataNodes: [{image: "core:2"}]`)
	s.reach("WaitingForPodsCreation")
	s.edit(`dataNodes: []`)
	s.settle()
	s.Expect(s.image("dnd-0")).To(Equal("core:1"))
	s.Expect(s.message(condition.Stalled)).To(ContainSubstring("may hold data"))
}

func TestMastersLeftToTheUserDoNotSendAColdUpdateBack(t *testing.T) {
	s := running(t, secondCell, `updatePlan: [{component: {type: Master, name: "2"}, strategy: {onDelete: {}}}, {component: {type: Master}}]`)
	s.edit(newImage)
	for s.state() != "WaitingForMasterExitReadOnly" {
		s.Expect(s.until(func() bool { return s.state() == "WaitingForMasterExitReadOnly" }) || s.deleteOutdated()).To(BeTrue())
	}
	s.edit(`secondaryMasters: [{image: "core:3"}]`)
	s.reach("UpdateFinished")
}
