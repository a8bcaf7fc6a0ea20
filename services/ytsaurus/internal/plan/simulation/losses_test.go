package simulation

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/shared/condition"
)

// Each test here is a window in which ytsaurus-k8s-operator loses state.

const mastersJob = "yt-master-init-job-default"

func TestAPlanEditedMidwayChangesNoStep(t *testing.T) {
	s := running(t, storage, everything)
	before := s.settings()
	s.edit(newImage)
	// Each step sees the plan both emptied and switched.
	for _, step := range coldSteps {
		s.reach(step)
		s.edit(nothing)
		s.round()
		s.edit(updating("onDelete: {}", "Master", "TabletNode"))
	}
	s.finishAsBefore(before)
	s.Expect(s.logged("state")).To(Equal(slices.Concat([]string{"Preparing", "None"}, coldSteps, []string{"UpdateFinished", "Preparing", "Running"})))
}

func TestAShutdownEditedMidwayChangesNoStep(t *testing.T) {
	for _, level := range []string{"Tablets", "ExceptMasters", "Everything"} {
		t.Run(level, func(t *testing.T) {
			s := running(t, storage, everything)
			before := s.settings()
			s.edit(newImage)
			s.reach("WaitingForTabletCellsRemoved")
			s.edit(shutdown(level))
			s.rest()
			s.Expect(s.state()).To(Equal("Maintenance"))
			s.Expect(s.logged("state")[2 : len(coldSteps)+2]).To(Equal(coldSteps))
			s.Expect(s.objects).NotTo(HaveKey("Pod tnd-0"))
			s.edit(shutdown(""))
			s.finishAsBefore(before)
		})
	}
}

func TestHeatingSwitchedOffMidwayLetsTheUpdateGoOn(t *testing.T) {
	s := running(t, storage, heating, everything)
	before := s.settings()
	s.sick["heaters"] = true
	s.edit(newImage)
	s.settle()
	s.Expect(s.state()).To(Equal("WaitingForImageHeater"))
	s.edit("clusterFeatures: {enableImageHeater: false}")
	s.finishAsBefore(before)
	s.Expect(s.logged("state")).To(ContainElements(coldSteps))
}

func TestASecondaryCellIsUpdatedAlone(t *testing.T) {
	s := running(t, secondCell, `updatePlan: [{component: {type: Master, name: "2"}}]`)
	before := s.settings()
	s.edit(newImage)
	s.rest()
	s.Expect(s.state()).To(Equal("UpdateBlocked"))
	s.Expect(s.logged("stop")).To(ConsistOf("ms-2-0"))
	s.Expect(s.logged("ran")).To(ContainElements("master default WaitingForSnapshots", "master default WaitingForMasterExitReadOnly"))
	s.Expect(s.image("ms-2-0")).To(Equal("core:2"))
	s.Expect(s.settings()).To(Equal(before))
}

var notePatch = map[string]string{"cypress-patch.yson": `{"//sys/@config" = [{op = add; path = "/note"; value = patched}]}`}

func TestAPatchOutlivesACrashAfterItsRecord(t *testing.T) {
	s := running(t)
	s.crashAfter = func(write string) bool { return write == "ConfigMap yt-cypress-patch" }
	s.override(notePatch)
	s.until(func() bool { return slices.Contains(s.log, "crash") })
	s.Expect(get[*corev1.ConfigMap](s.objects, "yt-cypress-patch").Data["cypress-patch.yson"]).To(ContainSubstring("patched"))
	s.Expect(s.cypress("//sys/@config")).NotTo(ContainSubstring("patched"))
	s.finish()
	s.Expect(s.cypress("//sys/@config")).To(ContainSubstring("note=patched"))
}

func TestAPatchThatFailsLetsTheUpdateGoOnAndIsReported(t *testing.T) {
	s := running(t, storage, everything)
	before := s.settings()
	s.edit(newImage)
	s.reach("WaitingForPodsCreation")
	s.override(map[string]string{"cypress-patch.yson": `{"//sys" = [{op = test; path = "/@cluster_name"; value = other}]}`})
	s.reach("UpdateFinished")
	s.settle()
	s.Expect(s.settings()).To(Equal(before))
	s.Expect(condition.IsTrue(s.yt(), condition.Ready)).To(BeFalse())
	s.Expect(s.message(condition.Ready)).To(And(ContainSubstring("Cypress patch"), ContainSubstring("@cluster_name")))

	s.override(notePatch)
	s.finish()
	s.Expect(s.cypress("//sys/@config")).To(ContainSubstring("note=patched"))
}

func TestAFailedListOfDataNodesIsNoAnswer(t *testing.T) {
	s := running(t, storage, everything)
	s.unanswered = regexp.MustCompile(`^list .*//sys/data_nodes`)
	s.edit(newImage)
	s.settle()
	s.Expect(s.state()).To(Equal("WaitingForImaginaryChunksAbsence"))
	s.Expect(s.message(condition.Ready)).To(ContainSubstring("//sys/data_nodes"))
	s.unanswered = nil
	s.finish()
}

func TestDataNodesStoppedForImaginaryChunksReturnUnchanged(t *testing.T) {
	s := running(t, storage, `updatePlan: [{component: {type: Master}}]`)
	s.faults(standin.ImaginaryChunks)
	s.edit(newImage)
	s.reach("WaitingForSnapshots")
	s.Expect(s.logged("stop")).To(ConsistOf("dnd-0"))
	s.reach("WaitingForSidecarsInitialize")
	s.Expect(s.image("dnd-0")).To(Equal("core:1"))
	s.rest()
	s.Expect(s.state()).To(Equal("UpdateBlocked"))
	s.Expect([]string{s.image("ms-0"), s.image("dnd-0")}).To(Equal([]string{"core:2", "core:1"}))
}

func TestAConfigIsWrittenBeforeItsTemplate(t *testing.T) {
	for _, strategy := range []string{"", "rollingUpdate: {}", "onDelete: {}"} {
		t.Run(strategy, func(t *testing.T) {
			s := running(t, updating(strategy, "Discovery"))
			template := get[*appsv1.StatefulSet](s.objects, "ds").Spec.Template
			s.crashAfter = func(string) bool {
				if !maps.Equal(get[*appsv1.StatefulSet](s.objects, "ds").Spec.Template.Annotations, template.Annotations) {
					s.Expect(get[*corev1.ConfigMap](s.objects, "yt-discovery-config").Data).To(ContainElement(ContainSubstring("edited")))
				}
				return false
			}
			s.override(map[string]string{"ytserver-discovery.yson": "{note = edited}"})
			s.settle()
			s.deleteOutdated()
			s.finish()
			s.Expect(s.logged("start")).To(ConsistOf("ds-0"))
		})
	}
}

// The script's own test of read-only is in package script.
func TestTheFirstRunOutlivesAPodThatDiesAfterGoingReadOnly(t *testing.T) {
	s := newSim(t)
	s.dying["CellsInitialization"] = true
	s.until(func() bool { return len(s.dying) == 0 })
	s.Expect(s.cypress("//sys/@hydra_read_only")).To(Equal("%true"))
	s.finish()
	s.Expect(s.logged("failed")).To(BeEmpty())
}

func TestTheFirstRunAwaitsTheRestartOfMasters(t *testing.T) {
	s := newSim(t, "primaryMasters: {instanceCount: 3, minReadyInstanceCount: 2}")
	s.lingering["ms"] = true
	s.settle()
	s.Expect(s.logged("stop")).To(ConsistOf("ms-2"), "the two old pods are a quorum")
	s.Expect(s.logged("ran")).To(ConsistOf("master default CellsInitialization"))
	clear(s.lingering)
	s.finish()
	s.Expect(slices.Index(s.log, "stop ms-0")).To(BeNumerically("<", slices.Index(s.log, "ran master default ClusterInitialization")))
}

func TestJobsUseTheImageAndConfigOfTheMastersThatRun(t *testing.T) {
	s := running(t, everything)
	jobOf := func(reason string) (image, config string) {
		s.held = map[string]bool{reason: true}
		s.settle()
		s.Expect(s.state()).To(Equal(reason))
		return get[*batchv1.Job](s.objects, mastersJob).Spec.Template.Spec.Containers[0].Image,
			get[*corev1.ConfigMap](s.objects, mastersJob+"-config").Data[layout.ClientConfig]
	}
	s.edit(newImage)
	s.override(map[string]string{layout.ClientConfig: "{note = edited}"})
	image, config := jobOf("WaitingForSnapshots")
	s.Expect(image).To(Equal("core:1"))
	s.Expect(config).NotTo(ContainSubstring("edited"))
	image, config = jobOf("WaitingForMasterExitReadOnly")
	s.Expect(image).To(Equal("core:2"))
	s.Expect(config).To(ContainSubstring("edited"))
}

func (s *sim) loseStatus() {
	s.note("the status is lost")
	change(s, s.yt(), func(yt *ytv1.Ytsaurus) { yt.Status = ytv1.YtsaurusStatus{} })
}

func TestTheCountsOfCellsOutliveTheStatus(t *testing.T) {
	for _, step := range sample(coldSteps[3:15]) {
		t.Run(step, func(t *testing.T) {
			s := running(t, storage, controller, everything)
			// More than the spec's bootstrap would make again.
			s.Expect(s.admin().CreateObject(context.Background(), "tablet_cell", yson.Dict{"tablet_cell_bundle": yson.String("default")}.Map())).To(Succeed())
			s.settle()
			before := s.settings()
			s.edit(newImage)
			s.reach(step)
			s.round()
			s.loseStatus()
			s.finishAsBefore(before)
		})
	}
}

func TestSafeModeAndTheControllersFlagEndAsTheyWere(t *testing.T) {
	s := running(t, storage, controller, everything)
	for i, on := range []bool{true, false} {
		s.set(safeMode, yson.Bool(on))
		s.set(controllerFlag, yson.Bool(on))
		before := s.settings()
		s.edit([]string{newImage, oldImage}[i])
		s.finishAsBefore(before)
	}
	s.Expect(s.count("state WaitingForSafeModeDisabled")).To(Equal(2))
}

func TestABundleRemovedMidwayIsSkipped(t *testing.T) {
	s, ctx := running(t, storage, everything), context.Background()
	before := s.settings()
	options := yson.Dict{"changelog_account": yson.String("sys"), "snapshot_account": yson.String("sys")}
	s.Expect(s.admin().CreateObject(ctx, "tablet_cell_bundle", yson.Dict{"name": yson.String("brief"), "options": options.Map()}.Map())).To(Succeed())
	s.Expect(s.admin().CreateObject(ctx, "tablet_cell", yson.Dict{"tablet_cell_bundle": yson.String("brief")}.Map())).To(Succeed())
	s.settle()
	s.edit(newImage)
	s.reach("WaitingForSidecarsInitialize")
	s.Expect(s.yt().Status.UpdateStatus.TabletCellBundles).To(ContainElement(ytv1.SavedBundle{Name: "brief", TabletCellCount: 1}))
	s.Expect(s.admin().Remove(ctx, "//sys/tablet_cell_bundles/brief")).To(Succeed())
	s.finishAsBefore(before)
	s.Expect(s.logged("event")).To(ContainElement(And(HavePrefix("Warning"), ContainSubstring("brief"))))
}
