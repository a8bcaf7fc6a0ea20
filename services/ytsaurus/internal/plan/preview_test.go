package plan

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/update"
)

func TestPreview(t *testing.T) {
	const (
		next       = `coreImage: "core:2", `
		everything = next + "updatePlan: [{class: Everything}]"
		readOnly   = "the cluster goes read-only"
		cells      = "every tablet cell is removed"
		health     = "the cluster's health was not checked"
	)
	w := newWorld(t, fixture.Edited(`{httpProxies: [{instanceCount: 3}], tabletNodes: [{instanceCount: 2}]}`))
	w.settle()
	for name, tc := range map[string]struct {
		spec string
		edit func(*ytv1.Ytsaurus)
		want []string
	}{
		"scaling costs nothing": {spec: "httpProxies: [{instanceCount: 5}], updatePlan: [{class: Everything}]"},
		"no plan":               {spec: next, want: []string{"{ms hp ds tnd} would have to restart"}},
		"a full update":         {spec: everything, want: []string{"this restarts {ms hp ds tnd}, 7 pods in all", readOnly, cells, health}},
		"cells that are kept": {
			spec: everything, edit: func(yt *ytv1.Ytsaurus) { yt.Annotations = map[string]string{update.KeepCellsAnnotation: "true"} },
			want: []string{"this restarts {ms hp ds tnd}", readOnly, health},
		},
		"a stateless update": {
			spec: next + "updatePlan: [{component: {type: HttpProxy}, strategy: {rollingUpdate: {}}}, {class: Stateless}]",
			want: []string{"this restarts {ds}, 1 pod in all", "this rolls {hp}, 3 pods in all", "{ms tnd} would have to restart"},
		},
		"a hot update": {
			spec: next + "updatePlan: [{component: {type: Master}, strategy: {onDelete: {}}}, {component: {type: TabletNode}, strategy: {onDelete: {}}}]",
			want: []string{"this updates {ms tnd}, 3 pods in all, and waits for you", health, "{hp ds} would have to restart"},
		},
		"rolling that means bulk": {
			spec: "primaryMasters: {image: other}, updatePlan: [{component: {type: Master}, strategy: {rollingUpdate: {}}}]",
			want: []string{"this restarts {ms}, 1 pod in all", readOnly, health},
		},
		"the cost of later updates too": {
			spec: next + "updatePlan: [{class: Everything, concurrency: 3}]",
			want: []string{"this restarts {ms hp ds tnd}", readOnly, cells, health, "{tnd} will follow in later updates"},
		},
		"masters that are shut down": {
			spec: everything + ", clusterMaintenance: {shutdown: Everything}",
			want: []string{"{ms} cannot be updated until"},
		},
		"an update under way": {
			spec: next, edit: func(yt *ytv1.Ytsaurus) {
				yt.Status.State, yt.Status.UpdateStatus.UpdatingComponentsSummary = ytv1.ClusterStateUpdating, "{hp}"
				yt.Status.UpdateStatus.UpdatingComponents = []ytv1.Component{{Type: ytv1.ComponentHTTPProxy, Name: "default"}}
			},
			want: []string{"{ms ds tnd} would have to restart", "the update of {hp} is under way"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, yt := NewWithT(t), w.yt.DeepCopy()
			g.Expect(yaml.UnmarshalStrict([]byte("{"+tc.spec+"}"), &yt.Spec)).To(Succeed())
			if tc.edit != nil {
				tc.edit(yt)
			}
			var want []OmegaMatcher
			for _, sentence := range tc.want {
				want = append(want, HavePrefix(sentence))
			}
			before := yt.DeepCopy()
			g.Expect(Preview(layout.Cluster{Ytsaurus: yt, Domain: w.domain}, w.Records, nil)).To(HaveExactElements(want))
			g.Expect(yt).To(Equal(before))
		})
	}
}
