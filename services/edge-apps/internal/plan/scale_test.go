package plan

import (
	"fmt"
	"testing"
)

// BenchmarkPlan is one pass in the middle of a staged rollout.
func BenchmarkPlan(b *testing.B) {
	for _, pools := range []int{100, 1000} {
		var names []string
		for i := range pools {
			names = append(names, fmt.Sprint("store-", i))
		}
		e, app := newEstate(b, till(b), names...), oneAtATime(b, v4, v5)
		e.pass(app)
		settled := map[string]Settled{}
		for _, step := range e.plan(app).Steps {
			settled[step.Pool.Name], _ = step.Settled()
		}
		for name, recalled := range map[string]map[string]Settled{"first": nil, "later": settled} {
			b.Run(fmt.Sprintf("%d pools/%s", pools, name), func(b *testing.B) {
				e.Settled = recalled
				for b.Loop() {
					e.plan(app)
				}
			})
		}
	}
}
