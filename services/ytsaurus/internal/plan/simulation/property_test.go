package simulation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/update"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/test/standin"
)

// seedsVariable asks for the long run, with that many seeds. To repeat one, set it and add -run 'Random/^SEED$' -v.
const seedsVariable, defaultSeeds = "SIMULATION_SEEDS", 5

func TestRandomEditsFaultsAndCrashesEndRunningOnTheLastSpec(t *testing.T) {
	seeds := defaultSeeds
	if asked := os.Getenv(seedsVariable); asked != "" {
		var err error
		if seeds, err = strconv.Atoi(asked); err != nil {
			t.Fatalf("%s must be a number: %v", seedsVariable, err)
		}
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { playRandomly(t, uint64(seed)) })
	}
}

// chaos is a user and a world that do as they please.
type chaos struct {
	*sim
	*rand.Rand
	// past has what the user has asked for, to go back to.
	past []wish
}

type wish struct {
	spec      ytv1.YtsaurusSpec
	overrides map[string]string
}

func oneOf[T any](c *chaos, choices ...T) T { return choices[c.IntN(len(choices))] }

func playRandomly(t *testing.T, seed uint64) {
	c := &chaos{Rand: rand.New(rand.NewPCG(seed, 0))}
	c.sim = running(t, storage, everything,

		oneOf(c, "", compute, compute, compute+queries, controller, secondCell, "ui: {instanceCount: 1, image: ui}", "primaryMasters: {instanceCount: 3, minReadyInstanceCount: 2}"))
	if c.IntN(4) == 0 {
		c.set(oneOf(c, safeMode, controllerFlag), yson.Bool(true))
	}
	before := c.settings()
	if seed%2 == 1 {
		c.shuffle = c.Rand
	}

	c.newSpec()
	for range 12 {
		for range oneOf(c, 0, 1, 2, 3, 5, 8, 13, 21, 34) {
			c.round()
		}
		oneOf(c, c.newSpec, c.newSpec, c.newPlan, c.newPlan, c.revert, c.scale, c.fault, c.heal, c.crash, c.meddle)()
	}

	c.note("the faults stop")
	c.heal()
	c.crashAfter = nil
	c.edit(shutdown(""))
	// Discovery servers that never got ready cannot pass their pre-check, so the user turns it off, as Ready advises.
	c.edit(`updatePlan: [{component: {type: Discovery}, strategy: {runPreChecks: false}}, {class: Stateless},
  {component: {type: Master}}, {component: {type: DataNode}}, {component: {type: TabletNode}}]`)
	change(c.sim, c.yt(), func(yt *ytv1.Ytsaurus) {
		for _, group := range []*ytv1.InstanceSpec{&yt.Spec.PrimaryMasters.InstanceSpec, &yt.Spec.HTTPProxies[0].InstanceSpec, &yt.Spec.Discovery} {
			if image := ptr.Deref(group.Image, ""); image == brokenImage || image == deafImage {
				group.Image = nil
			}
		}
	})
	for range 20 {
		c.round()
	}
	c.shuffle = nil
	for c.rest(); c.deleteOutdated(); {
		c.rest()
	}
	c.finishAsBefore(before)
}

func (c *chaos) remember() {
	now := wish{spec: c.yt().Spec}
	if c.overrides != nil {
		now.overrides = c.overrides.Data
	}
	c.past = append(c.past, now)
}

func (c *chaos) newSpec() {
	c.remember()
	n := c.IntN(3) + 2
	switch c.IntN(8) {
	case 0, 1, 2:
		c.edit(fmt.Sprintf(`coreImage: "core:%d"`, n))
	case 3:
		c.edit(fmt.Sprintf(oneOf(c, "primaryMasters: {image: %s}", "httpProxies: [{image: %s}]", "discovery: {image: %s}"), oneOf(c, "own", "null", brokenImage, deafImage)))
	case 4:
		c.edit(fmt.Sprintf("%s: [{resources: {limits: {cpu: %d}}}]", oneOf(c, "dataNodes", "tabletNodes", "httpProxies"), n))
	case 5:
		file := oneOf(c, "master", "http-proxy", "data-node", "tablet-node", "exec-node", "scheduler")
		c.override(map[string]string{"ytserver-" + file + ".yson": fmt.Sprintf("{note = %d}", n)})
	case 6:
		c.edit(shutdown(oneOf(c, "", "Compute", "Tablets", "ExceptMasters", "Everything")))
	case 7:
		c.edit(fmt.Sprintf("clusterFeatures: {enableImageHeater: %t}", n > 2))
	}
}

func (c *chaos) newPlan() {
	const onDelete, rolling = "onDelete: {}", "rollingUpdate: {}"
	all := []string{"Master", "HttpProxy", "Discovery", "DataNode", "TabletNode", "ExecNode", "Scheduler", "ControllerAgent"}
	some := slices.DeleteFunc(slices.Clone(all), func(string) bool { return c.IntN(2) == 0 })
	c.edit(oneOf(c, everything, stateless, nothing, updating(rolling, all...), updating(onDelete, all...),
		updating(oneOf(c, "", onDelete, rolling, rolling+", runPreChecks: false"), some...),
		"updatePlan: [{class: Stateless, concurrency: 1}, {component: {type: Master}, concurrency: 1}]",
		"updatePlan: [{component: {type: ExecNode}, strategy: {"+rolling+"}}, {component: {type: DataNode}, strategy: {}}, {class: Stateless}]"))
}

// revert goes back to an earlier spec, but for its plan.
func (c *chaos) revert() {
	i := oneOf(c, 0, len(c.past)-1, c.IntN(len(c.past)))
	c.note("revert to spec %d", i)
	change(c.sim, c.yt(), func(yt *ytv1.Ytsaurus) {
		plan := yt.Spec.UpdatePlan
		yt.Spec = *c.past[i].spec.DeepCopy()
		yt.Spec.UpdatePlan = plan
	})
	c.override(c.past[i].overrides)
}

func (c *chaos) scale() {
	c.remember()
	groups := []string{"httpProxies: [{instanceCount: %d}]", "dataNodes: [{instanceCount: %d}]", "tabletNodes: [{instanceCount: %d}]", "discovery: {instanceCount: %d}"}
	if c.yt().Spec.ExecNodes != nil && c.IntN(3) == 0 {
		c.edit(fmt.Sprintf("execNodes: [{instanceCount: %d}]", c.IntN(4)))
		return
	}
	c.edit(fmt.Sprintf(oneOf(c, groups...), c.IntN(3)+1))
}

func (c *chaos) fault() {
	switch c.IntN(5) {
	case 0, 1:
		c.faults(oneOf(c, standin.NoQuorum, standin.MissingChunks, standin.FailingSnapshot, standin.BusyExecNodes))
	case 2:
		name := oneOf(c, "ms", "ms-0", "hp", "dnd", "tnd", "end-1", "heaters")
		c.note("%s is sick", name)
		c.sick[name] = true
	case 3:
		name := oneOf(c, "ms", "hp", "dnd", "tnd")
		c.note("the pods of %s linger", name)
		c.lingering[name] = true
	case 4:
		c.unanswered = regexp.MustCompile("^" + oneOf(c, "get", "list", "set", "create", "delete"))
		c.note("no answer to %s", c.unanswered)
	}
}

func (c *chaos) heal() {
	c.faults()
	clear(c.sick)
	clear(c.lingering)
	c.unanswered = nil
}

func (c *chaos) crash() {
	c.note("restart")
	c.restart()
	left := 20
	c.crashAfter = func(string) bool { left--; return left > 0 && c.IntN(4) == 0 }
}

// meddle is what a person may do by hand.
func (c *chaos) meddle() {
	lose := func(kind string, names []string) {
		if slices.Sort(names); len(names) > 0 {
			key := kind + " " + oneOf(c, names...)
			c.note("lose %s", key)
			c.remove(c.objects[key])
		}
	}
	switch c.IntN(6) {
	case 0, 1:
		c.deleteOutdated()
	case 2:
		c.annotate(update.KeepCellsAnnotation, oneOf(c, "true", "false"))
	case 3:
		lose("Job", slices.Collect(maps.Keys(byName[*batchv1.Job](c.objects))))
	case 4:
		lose("ConfigMap", slices.Collect(maps.Keys(byName[*corev1.ConfigMap](c.objects))))
	case 5:
		lose("StatefulSet", slices.DeleteFunc([]string{"hp", "ds", "sch"}, func(name string) bool { return get[*appsv1.StatefulSet](c.objects, name) == nil }))
	}
}
