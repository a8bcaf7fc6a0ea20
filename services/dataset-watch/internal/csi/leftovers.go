package csi

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/csi/mounts"
	"quintet.dev/services/dataset-watch/internal/csi/tidy"
)

// targetName is the folder in which a FUSE pod or a sidecar mounts.
const targetName = "thin-fuse"

// unique tells a sidecar's folder, named after a UID or by Fluid after a time, from a FUSE image's own.
var unique = regexp.MustCompile(`^[0-9a-f]{8,}(-[0-9a-f]+)+$`)

// removeLeftovers clears the empty folders of sidecars that have gone, ROOT/thin/NS/N/POD/UNIQUE,
// and the whole of ROOT/thin/NS/N after its runtime.
func (p *plugin) removeLeftovers(ctx context.Context) error {
	pods, err := p.cluster.pods(ctx, false)
	if err != nil {
		return err
	}
	table, err := mounts.Read()
	if err != nil {
		return err
	}
	// folders never reads a mounted one, which might hang.
	folders := func(dir string) []string {
		if len(table.Layers(resolvedPoint(dir))) > 0 {
			return nil
		}
		return subfolders(dir)
	}
	var unused []string
	for _, root := range p.mountRoots {
		for _, namespace := range folders(filepath.Join(root, "thin")) {
			for _, dir := range folders(namespace) {
				key := types.NamespacedName{Namespace: filepath.Base(namespace), Name: filepath.Base(dir)}
				if err := p.cluster.cache.Get(ctx, key, &fluid.ThinRuntime{}); client.IgnoreNotFound(err) != nil {
					return err
				} else if err != nil {
					unused = append(unused, dir)
				}
				for _, pod := range folders(dir) {
					for _, own := range folders(pod) {
						if filepath.Base(pod) != targetName && unique.MatchString(filepath.Base(own)) {
							unused = append(unused, own, pod)
						}
					}
				}
			}
		}
	}
	unused = slices.DeleteFunc(unused, func(dir string) bool { return tidy.Named(pods, dir) })
	if len(unused) == 0 {
		return nil
	}
	// The kubelet made each folder for a pod that existed by then, so this list has that pod unless it has gone.
	if pods, err = p.cluster.pods(ctx, true); err != nil {
		return err
	}
	var errs []error
	for _, dir := range unused {
		if !tidy.Named(pods, dir) {
			errs = append(errs, p.removeEmpty(resolvedPoint(dir)))
		}
	}
	return errors.Join(errs...)
}

// removeEmpty removes dir's dead mounts and empty folders. Files and live mounts stay.
func (p *plugin) removeEmpty(dir string) error {
	if err := p.detachDead(dir); err != nil {
		return err
	}
	table, err := mounts.Read()
	if err != nil || len(table.Under(dir)) > 0 {
		return err
	}
	var prune func(string)
	prune = func(dir string) {
		for _, inner := range subfolders(dir) {
			prune(inner)
		}
		// This fails, as it should, for a folder that is not empty.
		_ = os.Remove(dir)
	}
	prune(dir)
	return nil
}

// subfolders leaves out symbolic links, and takes a folder that cannot be read as empty.
func subfolders(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var dirs []string
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, filepath.Join(dir, entry.Name()))
		}
	}
	return dirs
}

func resolvedPoint(dir string) string {
	return filepath.Join(resolved(filepath.Dir(dir)), filepath.Base(dir))
}
