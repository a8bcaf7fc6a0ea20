package simulation

import (
	"bytes"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/update"
)

// https://github.com/ytsaurus/ytsaurus-k8s-operator/issues/851
func TestANewCPULimitFollowsThePlan(t *testing.T) {
	s := running(t, storage, stateless)
	s.edit(`dataNodes: [{resources: {limits: {cpu: "3"}}}]`)
	s.settle()
	s.Expect(s.state()).To(Equal("UpdateBlocked"))
	s.Expect(s.yt().Status.UpdateStatus.BlockedComponentsSummary).To(Equal("{dnd}"))
	s.Expect(s.logged("stop")).To(BeEmpty())

	s.edit(`updatePlan: [{component: {type: DataNode}}]`)
	s.finish()
	s.Expect(s.logged("stop")).To(ConsistOf("dnd-0"))
	s.Expect(get[*corev1.Pod](s.objects, "dnd-0").Spec.Containers[0].Resources.Limits.Cpu().String()).To(Equal("3"))
}

// https://github.com/ytsaurus/ytsaurus-k8s-operator/issues/353 and 749
func TestScalingAndRepairRollOutNothingThatThePlanForbids(t *testing.T) {
	s := running(t, storage, stateless)
	s.edit(newImage)
	s.override(map[string]string{"ytserver-tablet-node.yson": "{note = edited}"})
	s.settle()
	s.Expect(s.state()).To(Equal("UpdateBlocked"))
	s.forget()

	s.edit("tabletNodes: [{instanceCount: 2}]")
	lost := []string{"ConfigMap yt-tablet-node-config", "Service tablet-nodes", "ConfigMap yt-master-config", "Service yt-data-node-monitoring"}
	for _, key := range lost {
		s.drop(s.objects[key])
	}
	s.settle()
	for _, key := range lost {
		s.Expect(s.objects[key]).NotTo(BeNil(), key)
	}
	s.Expect(s.logged("stop")).To(BeEmpty())
	s.Expect(s.image("tnd-1")).To(Equal("core:1"))
	s.Expect(get[*corev1.ConfigMap](s.objects, "yt-tablet-node-config").Data).NotTo(ContainElement(ContainSubstring("edited")))

	s.drop(s.objects["StatefulSet dnd"])
	s.settle()
	s.Expect(s.image("dnd-0")).To(Equal("core:1"))
	s.Expect(s.yt().Status.UpdateStatus.BlockedComponentsSummary).To(Equal("{ms dnd tnd}"))
}

// https://github.com/ytsaurus/ytsaurus-k8s-operator/issues/825
func TestANewReleaseOfTheOperatorRestartsNothing(t *testing.T) {
	s := running(t, storage, everything)
	// An earlier release rendered other templates, and so had another version in its hashes.
	for _, set := range list[*appsv1.StatefulSet](s.objects) {
		hash := set.Annotations[plan.AnnotationTemplateHash]
		earlier := "v0-" + strings.Repeat("0", 32)
		change(s, set, func(set *appsv1.StatefulSet) { set.Annotations[plan.AnnotationTemplateHash] = earlier })
		for _, record := range list[*appsv1.ControllerRevision](s.objects) {
			change(s, record, func(r *appsv1.ControllerRevision) {
				r.Data.Raw = bytes.ReplaceAll(r.Data.Raw, []byte(hash), []byte(earlier))
			})
		}
	}
	s.restart()
	s.finish()
	s.Expect(s.logged("state")).To(BeEmpty())
	s.Expect(s.logged("stop")).To(BeEmpty())

	s.edit(newImage)
	s.finish()
	s.Expect(s.image("ms-0")).To(Equal("core:2"), "a later edit still counts")
}

// https://github.com/ytsaurus/ytsaurus-k8s-operator/issues/780
func TestAnAnnotationKeepsTheTabletCells(t *testing.T) {
	s := running(t, storage, everything)
	before := s.settings()
	s.annotate(update.KeepCellsAnnotation, "true")
	s.edit(newImage)
	s.finishAsBefore(before)
	s.Expect(s.logged("stop")).To(ContainElement("tnd-0"))
	s.Expect(s.logged("state")).To(And(ContainElement("WaitingForSnapshots"), Not(ContainElement(ContainSubstring("TabletCells")))))
	s.Expect(s.writes).NotTo(ContainElement(ContainSubstring("tablet_cell")))
}
