package inspector

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/update"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

func TestProgressBetweenUpdates(t *testing.T) {
	for reason, want := range map[string]*inspect.Progress{
		"NeedUpdate": {Done: 1, Total: 4, Unit: "components"},
		"Updating":   nil,
	} {
		yt := fixture.Cluster()
		yt.Status.Conditions = []metav1.Condition{condition.True("MasterReady", "Ready", ""), condition.False("DiscoveryReady", reason, "")}
		NewWithT(t).Expect(summary(yt).Progress).To(Equal(want), reason)
	}
}

func TestOutagesOfAnUndoing(t *testing.T) {
	at := slices.IndexFunc(update.Ordinary, func(step update.Step) bool { return step.State == update.Snapshots })
	NewWithT(t).Expect(outages(update.Ordinary.Undoing(at))).To(Equal("read-only or down in step 1, safe mode in steps 1-4, no tablet cells in steps 1-3"))
}
