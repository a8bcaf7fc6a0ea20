package webhook

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/update"
)

func TestGoesBack(t *testing.T) {
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{UID: "ms"}}
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "ytserver", Image: "core:2"}}
	history := make([]appsv1.ControllerRevision, 2)
	for i := range history {
		history[i].OwnerReferences = []metav1.OwnerReference{{UID: set.UID, Controller: new(true)}}
		history[i].Data.Raw = fmt.Appendf(nil, `{"spec":{"template":{"$patch":"replace","spec":{"containers":[{"name":"ytserver","image":"core:%d"}]}}}}`, i+1)
	}
	const hot = `updatePlan: [{component: {type: Master}, strategy: {onDelete: {}}}]`
	for name, tc := range map[string]struct {
		spec string
		step ytv1.UpdateState
		want bool
	}{
		"after the update":                 {spec: `coreImage: "core:1"`, want: true},
		"once read-only is being left":     {spec: `coreImage: "core:1"`, step: update.MasterExitReadOnly, want: true},
		"in an update with no read-only":   {spec: hot, step: update.MasterReady, want: true},
		"not while masters are read-only":  {spec: `coreImage: "core:1"`, step: update.MasterReady},
		"not to the image that still runs": {spec: `coreImage: "core:2"`},
		"not to an image that never ran":   {spec: `coreImage: "core:3"`},
	} {
		yt := fixture.Edited(tc.spec)
		if yt.Status.State, yt.Status.UpdateStatus.State = ytv1.ClusterStateRunning, tc.step; tc.step != "" {
			yt.Status.State = ytv1.ClusterStateUpdating
		}
		NewWithT(t).Expect(goesBack(layout.Cluster{Ytsaurus: yt}.Primary().Group, set, history)).To(Equal(tc.want), name)
	}
}
