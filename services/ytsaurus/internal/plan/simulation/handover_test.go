package simulation

import (
	"maps"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/shared/condition"
)

// originalsConditions are the endings of the update conditions that ytsaurus-k8s-operator leaves of finished work.
var originalsConditions = []string{
	"SafeModeEnabled", "TabletCellsSaved", "TabletCellsRemovingStarted", "TabletCellsRemoved", "DataNodesWithImaginaryChunksAbsent",
	"SnaphotsSaved", "PodsRemovingStarted", "PodsRemoved", "WaitingForMasterExitReadOnlyComplete", "WaitingForSidecarsInitializeComplete",
	"CypressPatchApplied", "TabletCellsRecovered", "SafeModeDisabled",
}

// asTheOriginalLeftIt removes all that only this service keeps.
func (s *sim) asTheOriginalLeftIt() {
	s.note("handed over")
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		if _, isRecord := s.objects[key].(*appsv1.ControllerRevision); isRecord || key == "ConfigMap yt-update" {
			s.drop(s.objects[key])
			continue
		}
		change(s, s.objects[key], func(object client.Object) {
			maps.DeleteFunc(object.GetAnnotations(), func(key, _ string) bool { return strings.HasPrefix(key, "quintet.dev/") })
		})
	}
	change(s, s.yt(), func(yt *ytv1.Ytsaurus) {
		condition.Remove(yt, condition.Ready)
		yt.Status.UpdateStatus.Conditions = slices.DeleteFunc(yt.Status.UpdateStatus.Conditions, func(c metav1.Condition) bool {
			return c.Status != metav1.ConditionTrue || !slices.ContainsFunc(originalsConditions, func(ending string) bool { return strings.HasSuffix(c.Type, ending) })
		})
	})

	// It writes a group's new template and config as it stops the pods.
	wanted, err := plan.Render(layout.Cluster{Ytsaurus: s.yt(), Domain: layout.DefaultDomain}, nil)
	s.Expect(err).NotTo(HaveOccurred())
	for _, object := range wanted {
		if set, ok := object.(*appsv1.StatefulSet); ok && *get[*appsv1.StatefulSet](s.objects, set.Name).Spec.Replicas == 0 {
			change(s, get[*appsv1.StatefulSet](s.objects, set.Name), func(live *appsv1.StatefulSet) { live.Spec.Template = set.Spec.Template })
		}
	}
	clear(s.intents)
	s.restart()
}

func TestAnUpdateThatTheOriginalBeganIsFinished(t *testing.T) {
	for _, step := range sample(append([]string{"None"}, coldSteps...)) {
		t.Run(step, func(t *testing.T) {
			s := running(t, storage, everything)
			before := s.settings()
			s.edit(newImage)
			s.reach(step)
			s.round()
			s.asTheOriginalLeftIt()
			s.finishAsBefore(before)
			s.Expect(s.logged("stop")).To(ConsistOf("ms-0", "hp-0", "ds-0", "dnd-0", "tnd-0"))
			s.Expect(s.count("ran master default WaitingForSnapshots")).To(Equal(1))
		})
	}
}
