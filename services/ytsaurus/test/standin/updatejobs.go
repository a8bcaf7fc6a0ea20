package standin

import (
	"errors"
	"fmt"
	"slices"

	"quintet.dev/services/ytsaurus/internal/yson"
)

const (
	// ordinarySnapshot is the reason of the snapshot that is taken while users can reach the cluster.
	ordinarySnapshot = "WaitingForSnapshots"
	chunkRefresh     = "//sys/@config/chunk_manager/enable_chunk_refresh"
	secondaryCells   = connection + "/secondary_masters"
)

// reachesAllCells has a job hang while a registered cell has no ready master.
func (r *run) reachesAllCells() bool {
	for tag, peers := range r.c.pods.Masters {
		if !r.past && r.c.registered(tag) && !slices.ContainsFunc(peers, func(peer Peer) bool { return peer.Ready }) {
			r.err = fmt.Errorf("%w for the masters of cell %d", ErrWaiting, tag)
		}
	}
	return r.err == nil
}

// snapshot is the only way into read-only after the first run, so that mode vouches for a
// snapshot of every cell with no mutation since.
func snapshot(r *run) {
	switch {
	case r.past:
	case !r.reachesAllCells():
		return
	case r.c.has(FailingSnapshot):
		r.err = errors.New("a master could not write its snapshot: no space left on device")
	default:
		r.c.judge.snapshot(r.Reason == ordinarySnapshot)
	}
	r.setReadOnly(true)
}

func exitReadOnly(r *run) {
	if !r.past && r.c.readOnly() {
		r.c.judge.exitReadOnly()
	}
	if r.reachesAllCells() {
		r.setReadOnly(false)
	}
}

func (r *run) refreshChunks(on yson.Bool) {
	r.set(chunkRefresh, on)
	r.set("//sys/@config/chunk_manager/enable_chunk_requisition_update", on)
	if r.err == nil {
		r.c.judge.owesRefresh = !bool(on)
	}
}

func prepareCells(r *run) {
	r.set(provisionLock, yson.Bool(true))
	r.refreshChunks(false)
	r.set("//sys/@config/multicell_manager/testing/allow_master_cell_with_empty_role", yson.Bool(true))
	r.set("//sys/@config/multicell_manager/remove_secondary_cell_default_roles", yson.Bool(true))
}

func awaitCells(r *run) {
	for _, tag := range r.Facts.SecondaryTags {
		if !r.past && !r.c.registered(tag) {
			r.err = fmt.Errorf("%w for cell %d to register", ErrWaiting, tag)
		}
	}
}

func settleCells(r *run) {
	propagated, _ := r.get("//sys/@" + propagatedCells).(yson.List)
	switch {
	case r.past:
	case r.get(provisionLock) == nil:
		r.err = errors.New("roles are assigned without the provision lock")
	case len(propagated) > 0:
		r.err = fmt.Errorf("roles are assigned while cells %s are propagated dynamically", yson.Compact(propagated))
	}
	if r.err != nil {
		r.c.judge.breach(11, "%v", r.err)
	}
	r.assignRoles()
	wanted, _ := lookup(r.Facts.Connection, pathOf("secondary_masters"))
	cells, _ := wanted.(yson.List)
	for _, item := range cells {
		if cell, _ := item.(yson.Map); !slices.Contains(r.c.cellIDs(), text(cell, "cell_id")) {
			r.setIfAbsent(secondaryCells, yson.List{})
			r.set(secondaryCells+"/end", cell)
		}
	}
	r.republish()
}

func completeCells(r *run) {
	r.refreshChunks(true)
	r.unlock()
}

// migrated notes that a group's state in Cypress fits its servers again.
func (r *run) migrated() {
	if u := r.c.judge.update; u != nil && r.err == nil {
		delete(u.unmigrated, r.stem)
	}
}

func (c *Cluster) readOnly() bool { return flag(c.at("sys").attributes, "hydra_read_only") }

func (c *Cluster) safeMode() bool { return flag(c.at("sys").attributes, "enable_safe_mode") }

// cellIDs returns those in the published connection, the primary's first.
func (c *Cluster) cellIDs() []string {
	secondaries, _ := c.read(secondaryCells).(yson.List)
	var ids []string
	for _, item := range append(yson.List{c.read(connection + "/primary_master")}, secondaries...) {
		if cell, ok := item.(yson.Map); ok {
			ids = append(ids, text(cell, "cell_id"))
		}
	}
	return ids
}
