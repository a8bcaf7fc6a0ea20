package cypress

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

// Like set-ups, the calls of an update look before they write. So they can be repeated, even while the masters are read-only.

const (
	safeMode         = "//sys/@enable_safe_mode"
	bundleController = "//sys/@disable_bundle_controller"
	realChunks       = "//sys/@config/node_tracker/enable_real_chunk_locations"
	tabletCells      = "//sys/tablet_cells"
)

// switchAt returns a boolean attribute, or nil if it is not set.
func switchAt(ctx context.Context, client *ytclient.Client, path string) (*bool, error) {
	on, err := ytclient.GetAs[yson.Bool](ctx, client, path)
	switch {
	case missing(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return new(bool(on)), nil
}

// SafeMode reports whether safe mode is on.
func SafeMode(ctx context.Context, client *ytclient.Client) (bool, error) {
	on, err := switchAt(ctx, client, safeMode)
	return on != nil && *on, err
}

// SetSafeMode turns safe mode on or off.
func SetSafeMode(ctx context.Context, client *ytclient.Client, on bool) error {
	if is, err := SafeMode(ctx, client); err != nil || is == on {
		return err
	}
	return client.Set(ctx, safeMode, yson.Bool(on))
}

// SavedCells is what it takes to make a cluster's tablet cells again.
type SavedCells struct {
	Bundles    []ytv1.SavedBundle
	Controller ytv1.SavedBundleController
}

// SaveCells reads each bundle's count of cells, and whether the bundle controller is disabled.
func SaveCells(ctx context.Context, client *ytclient.Client) (SavedCells, error) {
	disabled, err := switchAt(ctx, client, bundleController)
	if err != nil {
		return SavedCells{}, err
	}
	all, err := client.List(ctx, bundles, "tablet_cell_count")
	saved := SavedCells{Controller: ytv1.SavedBundleController{Disabled: disabled}}
	for _, bundle := range all {
		count, ok := yson.Field[yson.Int](bundle.Attributes, "tablet_cell_count")
		if !ok {
			return SavedCells{}, fmt.Errorf("bundle %s tells no tablet_cell_count", bundle.Name)
		}
		saved.Bundles = append(saved.Bundles, ytv1.SavedBundle{Name: bundle.Name, TabletCellCount: int(count)})
	}
	slices.SortFunc(saved.Bundles, func(a, b ytv1.SavedBundle) int { return cmp.Compare(a.Name, b.Name) })
	return saved, err
}

// RemoveCells starts to decommission every tablet cell. The bundle controller, which would make them again, is disabled first.
func RemoveCells(ctx context.Context, client *ytclient.Client) error {
	if err := put(ctx, client, bundleController, yes); err != nil {
		return err
	}
	all, err := client.List(ctx, tabletCells)
	for _, cell := range all {
		if err := client.Remove(ctx, ytclient.Child(tabletCells, cell.Name)); err != nil && !missing(err) {
			return err
		}
	}
	return err
}

// CountCells returns how many tablet cells there are.
func CountCells(ctx context.Context, client *ytclient.Client) (int, error) {
	all, err := client.List(ctx, tabletCells)
	return len(all), err
}

// Recover tops each bundle up to its count, and puts the controller's flag back. It returns the bundles that have gone.
func (s SavedCells) Recover(ctx context.Context, client *ytclient.Client) (gone []string, err error) {
	all, err := client.List(ctx, bundles)
	if err != nil {
		return nil, err
	}
	for _, bundle := range s.Bundles {
		if !slices.ContainsFunc(all, func(item ytclient.Item) bool { return item.Name == bundle.Name }) {
			gone = append(gone, bundle.Name)
		} else if err := (Setup{cells{bundle.Name, bundle.TabletCellCount}}).Apply(ctx, client, ""); err != nil {
			return nil, err
		}
	}
	if was := s.Controller.Disabled; was != nil {
		return gone, put(ctx, client, bundleController, yson.Bool(*was))
	}
	if is, err := switchAt(ctx, client, bundleController); err != nil || is == nil {
		return gone, err
	}
	return gone, client.RemoveAll(ctx, bundleController)
}

// UseRealChunks turns real chunk locations on, in a version that can do without them.
// It returns the data nodes that still have imaginary ones and are not offline.
func UseRealChunks(ctx context.Context, client *ytclient.Client) ([]string, error) {
	on, err := switchAt(ctx, client, realChunks)
	if on != nil && !*on {
		err = client.Set(ctx, realChunks, yes)
	}
	if err != nil {
		return nil, err
	}
	nodes, err := client.List(ctx, "//sys/data_nodes", "use_imaginary_chunk_locations", "state")
	var imaginary []string
	for _, node := range nodes {
		uses, _ := yson.Field[yson.Bool](node.Attributes, "use_imaginary_chunk_locations")
		if state, _ := yson.Field[yson.String](node.Attributes, "state"); uses && state != "offline" {
			imaginary = append(imaginary, node.Name)
		}
	}
	return imaginary, err
}

// Uploader makes the user of the masters' snapshot uploader, and its directory.
func Uploader(user string) Setup {
	const directory = "//sys/admin/snapshots"
	return append(PlainUser(user), node{Type: "map_node", Path: directory},
		grant{directory, inherited("object_and_descendants", allow(user, "read", "write", "remove", "create"))},
		grant{"//sys/accounts/sys", allow(user, "use")})
}
