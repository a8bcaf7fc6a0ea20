package plan

import (
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/rollout"
)

// Fault 2: a pool's event wakes only the apps that it concerns.
func TestConcerns(t *testing.T) {
	apps := map[string]*App{
		"daemon": till(t), "staged": oneAtATime(t), "set": cache(t),
		"tweaked":   cache(t, "[{pools: [leeds], tweaks", "[{nodepoolSelector: {matchLabels: {size: big}}, tweaks"),
		"elsewhere": cache(t, "{pools: [leeds], workload", "{pools: [york], workload"),
	}
	woken := func(before, after *v1beta1.NodePool) []string {
		var names []string
		for name, app := range apps {
			if Concerns(app.Object, before, after) {
				names = append(names, name)
			}
		}
		return names
	}
	users := []string{"daemon", "staged", "set", "tweaked"}
	for name, tc := range map[string]struct {
		edit func(*v1beta1.NodePool)
		want []string
	}{
		"one more ready node":        {func(p *v1beta1.NodePool) { p.Status.ReadyNodeNum, p.Status.Nodes = 2, []string{"a", "b"} }, nil},
		"labels for its nodes":       {func(p *v1beta1.NodePool) { p.Spec.Labels = map[string]string{"a": "b"} }, nil},
		"a label that nobody uses":   {func(p *v1beta1.NodePool) { p.Labels["a"] = "b" }, nil},
		"the label of a selector":    {func(p *v1beta1.NodePool) { p.Labels = nil }, []string{"daemon", "staged"}},
		"the label of a wave":        {func(p *v1beta1.NodePool) { p.Labels["ring"] = "canary" }, []string{"staged"}},
		"fault 9: a tweak's label":   {func(p *v1beta1.NodePool) { p.Labels["size"] = "big" }, []string{"tweaked"}},
		"a taint, which sets ignore": {func(p *v1beta1.NodePool) { *p = store("leeds", "cold") }, []string{"daemon", "staged"}},
		"going offline":              {func(p *v1beta1.NodePool) { p.Status.ReadyNodeNum = 0 }, users},
		"a hold":                     {func(p *v1beta1.NodePool) { p.Annotations = map[string]string{rollout.HoldAnnotation: "true"} }, users},
	} {
		t.Run(name, func(t *testing.T) {
			before, after := store("leeds"), store("leeds")
			tc.edit(&after)
			NewWithT(t).Expect(woken(&before, &after)).To(ConsistOf(tc.want))
			NewWithT(t).Expect(woken(&after, &before)).To(ConsistOf(tc.want))
		})
	}
	NewWithT(t).Expect([][]string{woken(nil, new(store("leeds"))), woken(new(store("leeds")), nil)}).To(HaveEach(ConsistOf(users)))
}
