package component

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
)

func TestHeaters(t *testing.T) {
	const on = `clusterFeatures: {enableImageHeater: true}`
	for name, tc := range map[string]struct {
		spec           string
		existing, want []string
	}{
		"off by default":                {spec: `updatePlan: [{class: Everything}]`},
		"equal targets share the first": {spec: on, want: []string{"ih-ds: ds hp ms, 100 at once"}},
		"or the one that exists":        {on, []string{"ih-ms", "ih-hp"}, []string{"ih-hp: ds hp ms, 100 at once"}},
		"an image or a placement sets one apart": {
			spec: on + `, discovery: {image: other}, primaryMasters: {nodeSelector: {a: b}}`,
			want: []string{"ih-ds: ds, 100 at once", "ih-hp: hp, 100 at once", "ih-ms: ms, 100 at once"},
		},
		"an entry takes the switch's place": {
			spec: on + `, updatePlan: [{component: {type: ImageHeater, name: ms}}]`, want: []string{"ih-ms: ms, 100 at once"},
		},
		"the first entry that matches counts": {
			spec: `updatePlan: [{component: {type: ImageHeater, name: hp}, concurrency: 1}, {component: {type: ImageHeater}, concurrency: 5}]`,
			want: []string{"ih-ds: ds ms, 5 at once", "ih-hp: hp, 1 at once"},
		},
		"long names": {
			spec: `useShortNames: false, updatePlan: [{component: {type: ImageHeater, name: ms}}, {component: {type: ImageHeater, name: hp-yt}}]`,
			want: []string{"ih-hp-yt-yt: hp-yt ms-yt, 100 at once"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			all := All(layout.Cluster{Ytsaurus: fixture.Edited("{" + tc.spec + "}")})
			var heaters []string
			if all[0].Heaters != nil {
				sets, err := all[0].Heaters(all, tc.existing)
				g.Expect(err).NotTo(HaveOccurred())
				for _, set := range sets {
					heaters = append(heaters, fmt.Sprintf("%s: %s, %s at once", set.Name, set.Annotations[AnnotationHeaterTargets], set.Spec.UpdateStrategy.RollingUpdate.MaxUnavailable))
				}
			}
			g.Expect(heaters).To(Equal(tc.want))
		})
	}
}
