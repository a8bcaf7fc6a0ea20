package csi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/csi/mounts"
	"quintet.dev/services/dataset-watch/internal/csi/tidy"
	"quintet.dev/services/dataset-watch/internal/mount/contract"
	"quintet.dev/services/dataset-watch/internal/plan"
)

// sweep makes the node's labels, caches and folders fit its pods.
func (p *plugin) sweep(ctx context.Context) error {
	next, err := p.relabel(ctx)
	errs := []error{err}
	for _, dir := range next.RemoveCaches {
		if err := p.removeCache(dir); err != nil {
			errs = append(errs, fmt.Errorf("removing the cache %s: %w", dir, err))
			continue
		}
		p.log.Info("removed a cache", "folder", dir)
		delete(next.Ledger.Caches, dir)
		errs = append(errs, p.store(next.Ledger))
	}
	return errors.Join(append(errs, p.removeLeftovers(ctx))...)
}

func (p *plugin) relabel(ctx context.Context) (tidy.Plan, error) {
	p.labelling.Lock()
	defer p.labelling.Unlock()
	node, err := p.observe(ctx)
	if err != nil {
		return tidy.Plan{}, err
	}
	next := node.Plan()
	if len(next.Labels) > 0 || len(next.RemoveCaches) > 0 {
		if err := p.confirm(ctx, &node, next); err != nil {
			return tidy.Plan{}, err
		}
		next = node.Plan()
	}
	if err := p.store(next.Ledger); err != nil {
		return tidy.Plan{}, err
	}
	if len(next.Labels) == 0 {
		return next, nil
	}
	return next, p.cluster.label(ctx, next.Labels)
}

// observe reads the watches' caches, the mount table and the ledger.
func (p *plugin) observe(ctx context.Context) (tidy.Node, error) {
	node := tidy.Node{
		Exists: map[types.NamespacedName]bool{}, Bound: map[types.NamespacedName]bool{},
		Claims: map[types.NamespacedName]types.NamespacedName{}, Unsent: map[string]bool{},
	}
	cached := p.cluster.cache
	var runtimes fluid.ThinRuntimeList
	var errs [6]error
	var table mounts.Table
	var volumes map[string]volume
	node.Labels, errs[0] = p.cluster.labels(ctx, cached)
	node.Pods, errs[1] = p.cluster.pods(ctx, false)
	node.Ledger, errs[2] = p.ledger()
	volumes, errs[3] = p.cluster.volumes(ctx)
	table, errs[4] = mounts.Read()
	errs[5] = cached.List(ctx, &runtimes, client.UnsafeDisableDeepCopy)
	if err := errors.Join(errs[:]...); err != nil {
		return node, err
	}

	for i := range runtimes.Items {
		runtime := &runtimes.Items[i]
		key := client.ObjectKeyFromObject(runtime)
		node.Exists[key] = true
		var set appsv1.DaemonSet
		var profile fluid.ThinRuntimeProfile
		if err := errors.Join(
			client.IgnoreNotFound(cached.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: plan.DaemonSetName(key.Name)}, &set)),
			client.IgnoreNotFound(cached.Get(ctx, client.ObjectKey{Name: plan.ProfileName(runtime)}, &profile)),
		); err != nil {
			return node, err
		}
		if r, ok := tidy.NewRuntime(runtime, &profile, &set); ok {
			node.Runtimes = append(node.Runtimes, r)
			// Its own claim counts even before the watch shows its volume.
			node.Claims[key] = key
		}
	}
	for _, v := range volumes {
		node.Claims[v.claim] = v.runtime
	}
	for _, published := range p.publications(table) {
		node.Bound[volumes[published.volume].runtime] = true
	}
	return node, nil
}

// confirm reads again what a change rests on, since a watch may lag, and looks for
// uploads, which is too slow for every pass.
func (p *plugin) confirm(ctx context.Context, node *tidy.Node, next tidy.Plan) (err error) {
	if node.Labels, err = p.cluster.labels(ctx, p.cluster.live); err != nil {
		return err
	}
	if node.Pods, err = p.cluster.pods(ctx, true); err != nil {
		return err
	}
	for _, owner := range next.Ledger.Caches {
		if !node.Exists[owner] {
			err := p.cluster.live.Get(ctx, owner, &fluid.ThinRuntime{})
			if client.IgnoreNotFound(err) != nil {
				return err
			}
			node.Exists[owner] = err == nil
		}
	}
	if !node.Plan().Removes() {
		return nil
	}
	for dir := range next.Ledger.Caches {
		queued, err := contract.Queued(filepath.Join(p.hostRoot, dir))
		if node.Unsent[dir] = queued > 0 || err != nil; node.Unsent[dir] {
			p.log.Info("keeping a cache that may hold files not yet uploaded", "folder", dir, "files", queued, "error", err)
		}
	}
	return nil
}

func (p *plugin) removeCache(dir string) error {
	host, err := os.OpenRoot(p.hostRoot)
	if err != nil {
		return err
	}
	defer host.Close()
	table, err := mounts.Read()
	if err != nil {
		return err
	}
	if inner := table.Under(filepath.Join(p.hostRoot, dir)); len(inner) > 0 {
		return fmt.Errorf("%s is a mount point; unmount it", inner[0].Point)
	}
	dir = strings.TrimPrefix(dir, "/")
	entries, err := fs.ReadDir(host.FS(), dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		// Only what the cache is made of, in case the folder was chosen badly and holds more.
		name := entry.Name()
		if name != contract.DataDir && name != contract.RecordsDir && name != "lock" && !strings.HasPrefix(name, contract.SidecarCache) {
			continue
		}
		if err := host.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	_ = host.Remove(dir)
	return nil
}

func (p *plugin) ledgerFile() string { return filepath.Join(p.stateDir(), "ledger.json") }

func (p *plugin) ledger() (ledger tidy.Ledger, err error) {
	text, err := os.ReadFile(p.ledgerFile())
	if errors.Is(err, fs.ErrNotExist) {
		return ledger, nil
	} else if err != nil {
		return ledger, err
	}
	if err := json.Unmarshal(text, &ledger); err != nil {
		// The caches in use are found again, and only the others are lost sight of.
		p.log.Error("starting a new ledger", "file", p.ledgerFile(), "error", err)
		return tidy.Ledger{}, nil
	}
	return ledger, nil
}

func (p *plugin) store(ledger tidy.Ledger) error {
	text, err := json.Marshal(ledger)
	if old, _ := os.ReadFile(p.ledgerFile()); err != nil || bytes.Equal(old, text) {
		return err
	}
	draft := p.ledgerFile() + ".new"
	if err := os.WriteFile(draft, text, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, p.ledgerFile())
}
