package csi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/dataset-watch/internal/csi/mounts"
)

// healer stacks a fresh bind on each one whose FUSE process has been replaced. It takes
// no layer off: a running container follows only the one that was on top when it started.
type healer struct {
	*plugin
	// current has the device that each of the kubelet's sub-path binds last showed while it was live.
	current map[string]string
	// failed has the last failure reported of each point.
	failed map[string]string
}

func (h *healer) pass(ctx context.Context) error {
	table, err := mounts.Read()
	if err != nil {
		return err
	}
	volumes, err := h.cluster.volumes(ctx)
	if err != nil {
		return err
	}
	if h.current == nil {
		h.current, h.failed = map[string]string{}, map[string]string{}
	}
	gone := func(point, _ string) bool { return len(table.Layers(point)) == 0 }
	maps.DeleteFunc(h.current, gone)
	maps.DeleteFunc(h.failed, gone)

	var errs []error
	var reports []func() error
	cleared := map[string]bool{}
	for _, published := range h.publications(table) {
		v, ours := volumes[published.volume]
		if top := table.Holding(published.point); !ours && strings.HasPrefix(top.Type, "fuse") && mounts.IsDead(h.prober.Check(top)) {
			v, ours, err = h.cluster.volume(ctx, published.volume)
			errs = append(errs, err)
		}
		if v, err = v.locate(h.mountRoots); !ours || err != nil {
			continue
		}
		if !cleared[v.path] {
			cleared[v.path] = true
			errs = append(errs, h.detachDead(v.path))
		}
		healed, err := h.heal(table, published, v)
		errs = append(errs, err)
		reports = append(reports, func() error { return h.report(ctx, published, v, healed, err) })
	}
	// Events come last, so that a slow API server holds up no pod.
	for _, report := range reports {
		errs = append(errs, report())
	}
	return errors.Join(errs...)
}

func (h *healer) heal(table mounts.Table, published publication, v volume) (healed bool, err error) {
	healed, err = h.renew(table, published.point, v)
	errs := []error{err}
	for _, point := range published.subPaths {
		part, ok := partOf(v, table.Layers(published.point), table.Layers(point))
		live := table.Holding(filepath.Join(part.path, part.sub)).Device
		// The kubelet takes a sub-path's layers off one by one when its pod ends, and must not find them put back.
		if !ok || h.current[point] == live {
			continue
		}
		renewed, err := h.renew(table, point, part)
		if renewed || table.Holding(point).Device == live {
			h.current[point] = live
		}
		healed, errs = healed || renewed, append(errs, err)
	}
	return healed, errors.Join(errs...)
}

// partOf returns the part of a volume that a sub-path bind shows. It compares the bind with
// the volume's layer from which it was made.
func partOf(v volume, volumeLayers, subPathLayers []mounts.Mount) (volume, bool) {
	for _, bind := range subPathLayers {
		for _, layer := range volumeLayers {
			if inner, err := filepath.Rel(layer.Root, bind.Root); layer.Device == bind.Device && err == nil && filepath.IsLocal(inner) {
				v.sub = filepath.Join(v.sub, inner)
				return v, true
			}
		}
	}
	return v, false
}

// renew binds v over point if that is stale and the FUSE pod has mounted again.
func (h *healer) renew(table mounts.Table, point string, v volume) (bool, error) {
	isStale := func(table mounts.Table, source string) bool {
		layers, live := table.Layers(point), table.Holding(source)
		return len(layers) > 0 && mounts.Within(live.Point, v.path) && !isCurrent(layers, live, layers[0].ReadOnly())
	}
	if !isStale(table, filepath.Join(v.path, v.sub)) {
		return false, nil
	}
	v.skipCheck = false
	source, err := h.open(v)
	if err != nil {
		return false, err
	}
	defer source.Close()

	h.binding.Lock()
	defer h.binding.Unlock()
	// It may have been unpublished since, or have received the layer of a peer.
	if table, err = mounts.Read(); err != nil || !isStale(table, source.Path) {
		return false, err
	}
	err = source.Bind(point, slices.ContainsFunc(table.Layers(point), mounts.Mount.ReadOnly))
	return err == nil, err
}

// report tells of each repair, and of each new failure. A mount that is not up yet is none.
func (h *healer) report(ctx context.Context, published publication, v volume, healed bool, failure error) error {
	subject := fmt.Sprintf("volume %s of the pod with UID %s on node %s", published.volume, published.pod, h.node)
	switch {
	case failure != nil && !errors.Is(failure, errNotUp) && h.failed[published.point] != failure.Error():
		h.failed[published.point] = failure.Error()
		return h.cluster.event(ctx, v.claim, corev1.EventTypeWarning, "FuseRecoverFailed", fmt.Sprintf("Could not mount %s again: %v", subject, failure))
	case failure == nil && healed:
		delete(h.failed, published.point)
		h.log.Info("recovered", "target", published.point)
		return h.cluster.event(ctx, v.claim, corev1.EventTypeNormal, "FuseRecoverSucceed", fmt.Sprintf("Mounted %s again after its FUSE process restarted", subject))
	}
	return nil
}
