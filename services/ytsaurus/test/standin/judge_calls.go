package standin

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/yson"
)

const (
	off = yson.Bool(false)
	// sysServes is the answer that lets tables be migrated.
	sysServes = "bundle sys"
)

// healthChecks are the directories in //sys that tell whether masters and tablet nodes may stop. The bundles are last.
var healthChecks = []string{"primary_masters", "lost_vital_chunks", "quorum_missing_chunks", "tablet_cell_bundles"}

func slotsOf(pod types.UID) string { return "the slots of pod " + string(pod) }

// matters reports whether the verdict on a call rests on the objects, so that they must be current.
func matters(in call) bool {
	rest, ok := strings.CutPrefix(text(in.parameters, "path"), "//sys/")
	directory, _, _ := strings.Cut(rest, "/")
	if commands[in.name].method != http.MethodGet {
		return text(in.parameters, "type") == tabletCell ||
			ok && slices.Contains([]string{"@enable_safe_mode", "@disable_bundle_controller", "@cluster_connection", "tablet_cells", "exec_nodes"}, directory)
	}
	return ok && (slices.Contains(healthChecks, rest) || slices.Contains(chunkCounters, directory) || directory == "exec_nodes" || directory == "data_nodes")
}

// read notes a good answer.
func (j *judge) read(in call) {
	if j.update == nil || len(in.path) < 2 || in.path[0].Name != "sys" {
		return
	}
	j.clock++
	name := in.path[1].Name
	directory := j.c.at("sys", name)
	note := func(question string, good bool) {
		if good {
			j.update.answers[question] = j.clock
		}
	}
	switch {
	case slices.Contains(chunkCounters, name):
		note(name, len(directory.children) == 0)
	case name == "primary_masters":
		note(name, !j.c.has(NoQuorum))
	case name == "tablet_cell_bundles":
		note(name, !slices.ContainsFunc(directory.names(), func(bundle string) bool { return text(directory.children[bundle].attributes, "health") != "good" }))
		note(sysServes, j.c.serves("sys") == nil)
	case name == "exec_nodes":
		for address, n := range directory.children {
			slots, _ := lookup(n.attributes, pathOf("resource_usage", "user_slots"))
			note(slotsOf(n.pod), slots == yson.Int(0) && (len(in.path) == 2 || in.path[2].Name == address))
		}
	}
}

// unanswered returns the first question that has had no good answer in this update, after a given time.
func (j *judge) unanswered(since int, questions ...string) string {
	for _, question := range questions {
		if j.update == nil || !j.update.partial && j.update.answers[question] <= since {
			return question
		}
	}
	return ""
}

// write looks at the cluster just before a mutation. What it returns is to be called if the mutation takes effect.
func (j *judge) write(in call) (done func()) {
	c := j.c
	target, rest := c.resolve(in.path)
	ids, repeats, safeMode := c.cellIDs(), repeatedEntries(target), c.safeMode()
	var cells map[string]int
	if in.name == "remove" && len(rest) == 0 && target.kind() == tabletCell {
		cells = c.runningCells()
	}
	return func() {
		if path := text(in.parameters, "path"); path == connection && len(ids) > 0 {
			j.breach(12, "%s was replaced whole after the first run", connection)
		} else if now := c.cellIDs(); len(now) < len(ids) || !slices.Equal(now[:len(ids)], ids) {
			j.breach(12, "a write to %s changed the published cell ids", path)
		} else if repeatedEntries(target) > repeats {
			j.breach(13, "a write to %s doubled an ACL entry", path)
		}
		if j.update == nil {
			return
		}
		if cells != nil {
			j.cellRemoved(cells)
		}
		if text(in.parameters, "type") == tabletCell || cells != nil {
			delete(j.update.answers, sysServes)
		}
		if safeMode && !c.safeMode() {
			j.safeModeEnded()
		}
	}
}

func repeatedEntries(n *node) int {
	acl, _ := yson.Field[yson.List](n.attributes, "acl")
	distinct := map[string]bool{}
	for _, entry := range acl {
		distinct[written(entry)] = true
	}
	return len(acl) - len(distinct)
}

// runningCells counts by bundle the cells that are not on their way out.
func (c *Cluster) runningCells() map[string]int {
	counts := map[string]int{}
	for _, cell := range c.at("sys", "tablet_cells").children {
		if text(cell.attributes, lifeStage) == "running" {
			counts[text(cell.attributes, "tablet_cell_bundle")]++
		}
	}
	return counts
}

// eachBundle visits the bundles that had cells when this update removed the first, and that still exist.
func (j *judge) eachBundle(visit func(name string, had, has int)) {
	now := j.c.runningCells()
	for _, name := range slices.Sorted(maps.Keys(j.update.cells)) {
		if _, err := j.c.bundle(name); err == nil {
			visit(name, j.update.cells[name], now[name])
		}
	}
}

func (j *judge) cellRemoved(before map[string]int) {
	if j.update.cells == nil && !j.update.partial {
		j.update.cells = before
	}
	if j.c.read(controllerFlag) != yson.Bool(true) {
		j.breach(6, "a tablet cell was removed while the bundle controller was not disabled")
	}
	j.lookAtSavedCounts()
}

// savedCounts reads the status, and once that has lost them, the copy in a ConfigMap.
func savedCounts(now Objects) []ytv1.SavedBundle {
	if saved := now.Ytsaurus.Status.UpdateStatus.TabletCellBundles; len(saved) > 0 {
		return slices.Clone(saved)
	}
	for _, m := range now.ConfigMaps {
		var kept ytv1.UpdateStatus
		if content := m.Data["status.json"]; content != "" && json.Unmarshal([]byte(content), &kept) == nil {
			return kept.TabletCellBundles
		}
	}
	return nil
}

// lookAtSavedCounts demands a bundle's count for as long as cells of it are missing.
func (j *judge) lookAtSavedCounts() {
	j.eachBundle(func(name string, had, has int) {
		if has < had && !slices.Contains(j.saved, ytv1.SavedBundle{Name: name, TabletCellCount: had}) {
			j.breach(6, "bundle %s lacks some of its %d cells, and the saved counts are %v", name, had, j.saved)
		}
	})
}

func (j *judge) snapshot(ordinary bool) {
	if ordinary && !j.c.safeMode() {
		j.breach(2, "the masters were snapshotted outside safe mode")
	}
	if address := j.c.imaginaryNode(); address != "" {
		j.breach(8, "the masters were snapshotted while %s had imaginary chunks", address)
	}
	if j.update != nil && ordinary {
		j.update.cold = true
	}
}

// away returns a group that an update has stopped and must bring back, or "".
func (j *judge) away(matches func(identity) bool) string {
	for _, stem := range slices.Sorted(maps.Keys(j.groups)) {
		if id := j.groups[stem].identity; matches(id) && j.pasts[id].away && !j.mayBeOff(id) {
			return stem
		}
	}
	return ""
}

func (j *judge) exitReadOnly() {
	if cell := j.away(func(id identity) bool { return id.is(master) }); cell != "" {
		j.breach(4, "read-only was left before %s had a quorum on its new revision", cell)
	}
}

func (j *judge) safeModeEnded() {
	if !j.update.cold {
		return
	}
	j.update.cold = false
	if stem := j.away(func(identity) bool { return true }); stem != "" {
		j.breach(2, "safe mode ended before %s was back", stem)
	}
	j.eachBundle(func(name string, had, has int) {
		if has < had {
			j.breach(2, "safe mode ended before the cells of bundle %s were back", name)
		}
	})
	// Under a shutdown, migrations are put off. With no tablet node, a scheduler has no archive.
	if j.wishes.some(func(w *wish) bool { return w.shutdown != "" }) {
		return
	}
	for _, stem := range slices.Sorted(maps.Keys(j.update.unmigrated)) {
		if !j.mayBeOff(identity{kind: stem}) && (stem != scheduler || j.c.read("//sys/operations_archive") != nil) {
			j.breach(2, "safe mode ended before the state of %s was migrated", stem)
		}
	}
}

func (j *judge) migration(job string) {
	if j.update != nil && j.c.serves("sys") != nil && j.unanswered(0, sysServes) != "" {
		j.breach(13, "%s ran before bundle sys was healthy", job)
	}
}
