package standin

import (
	"cmp"
	"fmt"
	"time"

	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

const (
	tabletCell = "tablet_cell"
	lifeStage  = "tablet_cell_life_stage"
)

func (c *Cluster) bundle(name string) (*node, error) {
	if bundle := c.at("sys", "tablet_cell_bundles").children[name]; bundle != nil {
		return bundle, nil
	}
	return nil, refuse(ytclient.CodeNoSuchPath, "No such tablet cell bundle %q", name)
}

func (c *Cluster) createCell(bundleName string) (*node, error) {
	bundle, err := c.bundle(bundleName)
	if err != nil {
		return nil, err
	}
	made, _ := yson.Field[yson.Int](bundle.attributes, "cells_ever_made")
	bundle.mark("cells_ever_made", made+1)
	id := guid(fmt.Sprint(bundleName, "/", made))
	path := pathOf("sys", "tablet_cells", id)
	cell := newNode(tabletCell, path, yson.Dict{"tablet_cell_bundle": yson.String(bundleName), lifeStage: yson.String("running")}.Map())
	cell.mark("id", yson.String(id))
	cell.since = c.options.Now()
	return cell, c.attach(path, cell, true)
}

func (c *Cluster) decommission(cell *node) {
	if text(cell.attributes, lifeStage) == "running" {
		cell.mark(lifeStage, yson.String("decommissioning_on_master"))
		cell.since = c.options.Now()
	}
}

// ageCells does what time has done to cells since the last look, so that no timer is needed.
func (c *Cluster) ageCells() {
	now, cells := c.options.Now(), c.at("sys", "tablet_cells")
	young := func(cell *node) bool { return now.Sub(cell.since) < c.delay() }
	for id, cell := range cells.children {
		if text(cell.attributes, lifeStage) == "running" || young(cell) {
			continue
		}
		delete(cells.children, id)
		if c.pods.BundleController && !flag(c.at("sys").attributes, "disable_bundle_controller") {
			// It fails only if the bundle has gone, and then no cell is due.
			_, _ = c.createCell(text(cell.attributes, "tablet_cell_bundle"))
		}
	}

	counts, sick := map[string]int{}, map[string]string{}
	for _, cell := range cells.children {
		bundle, health := text(cell.attributes, "tablet_cell_bundle"), "good"
		switch {
		case !c.pods.TabletNode:
			health, sick[bundle] = "failed", "failed"
		case young(cell):
			health, sick[bundle] = "initializing", "initializing"
		default:
			cell.since = time.Time{}
		}
		cell.mark("health", yson.String(health))
		counts[bundle]++
	}
	for name, bundle := range c.at("sys", "tablet_cell_bundles").children {
		bundle.mark("tablet_cell_count", yson.Int(counts[name]))
		bundle.mark("health", yson.String(cmp.Or(sick[name], "good")))
	}
}

// serves returns an error unless a bundle's tables can be mounted.
func (c *Cluster) serves(name string) error {
	bundle, err := c.bundle(name)
	if err != nil {
		return err
	}
	if count, _ := yson.Field[yson.Int](bundle.attributes, "tablet_cell_count"); count == 0 || text(bundle.attributes, "health") != "good" {
		return refuse(ytclient.CodeGeneric, "No healthy tablet cells in bundle %q", name)
	}
	return nil
}

func (c *Cluster) mount(path steps) error {
	table, rest := c.resolve(path)
	if len(rest) > 0 {
		return noSuch(rest[0])
	}
	if text(table.attributes, "tablet_state") == "" {
		return refuse(ytclient.CodeGeneric, "Only a dynamic table can be mounted")
	}
	if err := c.serves(cmp.Or(text(table.attributes, "tablet_cell_bundle"), "default")); err != nil {
		return err
	}
	table.mark("tablet_state", yson.String("mounted"))
	return nil
}
