package plan

import (
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/services/edge-apps/internal/rollout"
)

func TestAForecastIsWhereThePassesEnd(t *testing.T) {
	for name, tc := range map[string]struct {
		prepare func(*estate, *App)
		want    []string
		// obstacle is the last pool's.
		obstacle rollout.Obstacle
	}{
		"every wave in its turn": {func(*estate, *App) {}, []string{v5, v5, v5}, ""},
		"no wave after the hold": {func(_ *estate, app *App) { app.Annotations[rollout.HoldAfterAnnotation] = "1" }, []string{v5, v4, v4}, rollout.Hold},
		"no held pool": {func(e *estate, _ *App) {
			e.Pools[2].Annotations = map[string]string{rollout.HoldAnnotation: "true"}
		}, []string{v5, v5, v4}, rollout.Hold},
		"no offline pool":            {func(e *estate, _ *App) { e.Pools[2].Status.ReadyNodeNum = 0 }, []string{v5, v5, v4}, rollout.Offline},
		"a new pool, after its wait": {func(e *estate, _ *App) { e.Pools = append(e.Pools, store("d")) }, []string{v5, v5, v5, v5}, ""},
		"none once a render has halted it": {func(e *estate, app *App) {
			e.Overriders = append(e.Overriders, overrider(t, app, "bad", 1, "[{pools: [a], patches: [{operation: remove, path: /spec/nothing}]}]"))
		}, []string{v4, v4, v4}, rollout.Halt},
	} {
		t.Run(name, func(t *testing.T) {
			g, e, app := NewWithT(t), newEstate(t, till(t), "a", "b", "c"), oneAtATime(t, v4, v5, "spec: {selector", "spec: {revisionHistoryLimit: 1, selector")
			e.Pools[0].Labels["ring"] = "canary"
			tc.prepare(e, app)
			forecast := app.Forecast(e.Seen)
			var images []string
			for _, step := range forecast.Steps {
				w := step.Live
				if step.Action != Leave {
					w = step.Want
				}
				images = append(images, w.Pod().Spec.Containers[0].Image)
			}
			g.Expect(images).To(Equal(tc.want))
			g.Expect(forecast.Places()["c"]).To(And(HaveField("Stage", "wave 2 of 2"), HaveField("Obstacle", tc.obstacle)))

			for range 12 {
				e.pass(app)
				e.finish()
			}
			g.Expect(e.images()).To(Equal(tc.want))
			g.Expect(e.plan(app).Expired).To(HaveLen(len(forecast.Expired)))
		})
	}
}
