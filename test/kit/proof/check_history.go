package proof

import (
	"slices"
	"strconv"
	"strings"
)

// histories create at once what the scenario reaches by changes.
func histories(b *bench) []point {
	var points []point
	for step := 1; step < len(b.scenario.Steps); step++ {
		if b.scenario.Steps[step].delete && step == len(b.scenario.Steps)-1 {
			break
		}
		if b.scenario.Steps[step].midway {
			continue
		}
		points = append(points, point{name: "step-" + strconv.Itoa(step+1), try: func(r *Run) error {
			r.strike("created the objects as they are after step %d, so + is what creating gives", step+1)
			if err := r.start(); err != nil {
				return err
			}
			if err := r.do(Apply(b.manifestsAfter(step))); err != nil {
				return err
			}
			return r.reach(b.states[step], compile(b.scenario.History...)...)
		}})
	}
	return points
}

// manifestsAfter returns the latest form of each object that exists after a step.
func (b *bench) manifestsAfter(last int) string {
	// Unlike the placeholder, this is plain text to YAML.
	const stand = "the-runs-own-prefix"
	var latest []object
	for _, step := range b.scenario.Steps[:last+1] {
		// The bench has decoded each step before.
		objects, _ := decode(strings.ReplaceAll(step.manifests, placeholder, stand))
		for _, o := range objects {
			switch i := slices.IndexFunc(latest, func(earlier object) bool { return title(earlier) == title(o) }); {
			case i >= 0 && step.delete:
				latest = slices.Delete(latest, i, i+1)
			case i >= 0:
				latest[i] = o
			case !step.delete:
				latest = append(latest, o)
			}
		}
	}
	var stream strings.Builder
	for _, o := range latest {
		encoded, _ := o.MarshalJSON()
		stream.WriteString("---\n" + strings.ReplaceAll(string(encoded), stand, placeholder))
	}
	return stream.String()
}
