package csi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/services/dataset-watch/internal/csi/mounts"
)

// errNotUp marks what may end by itself, once the FUSE pod has mounted.
var errNotUp = errors.New("the dataset is not mounted")

// NodePublishVolume waits for the FUSE pod's mount, and binds or links it to the target.
func (p *plugin) NodePublishVolume(ctx context.Context, request *spec.NodePublishVolumeRequest) (*spec.NodePublishVolumeResponse, error) {
	if err := checkPlace(request.GetVolumeId(), "target_path", request.GetTargetPath()); err != nil {
		return nil, err
	}
	capability := request.GetVolumeCapability()
	v, err := p.requested(capability, request.GetVolumeContext())
	if err != nil {
		return nil, err
	}
	mode := capability.GetAccessMode().GetMode()
	readOnly := request.GetReadonly() || slices.Contains(capability.GetMount().GetMountFlags(), "ro") ||
		mode == spec.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY || mode == spec.VolumeCapability_AccessMode_SINGLE_NODE_READER_ONLY

	return &spec.NodePublishVolumeResponse{}, p.alone("target "+filepath.Clean(request.GetTargetPath()), func() error {
		source, err := p.await(ctx, request.GetVolumeId(), v)
		if err != nil {
			return err
		}
		defer source.Close()
		if err := os.MkdirAll(filepath.Dir(filepath.Clean(request.GetTargetPath())), 0o750); err != nil {
			return err
		}
		target, err := mounts.Canonical(request.GetTargetPath())
		if err != nil {
			return err
		}
		if v.symlink {
			return link(source.Path, target)
		}
		return p.bind(source, target, readOnly)
	})
}

func (p *plugin) await(ctx context.Context, id string, v volume) (*mounts.Source, error) {
	for deadline := time.Now().Add(p.mountTimeout); ; {
		source, err := p.open(v)
		switch {
		case !errors.Is(err, errNotUp):
			return source, err
		case time.Now().After(deadline):
			return nil, status.Errorf(codes.Unavailable, "%v; %s", err, p.whyNotUp(ctx, id, v))
		}
		select {
		case <-ctx.Done():
			return nil, status.FromContextError(ctx.Err()).Err()
		case <-time.After(settle):
		}
	}
}

// open returns what a volume publishes, if its FUSE pod is up.
func (p *plugin) open(v volume) (*mounts.Source, error) {
	table, err := mounts.Read()
	if err != nil {
		return nil, err
	}
	notUp := fmt.Errorf("%w at %s", errNotUp, v.path)
	if !v.skipCheck && !slices.ContainsFunc(table.Under(v.path), func(m mounts.Mount) bool { return p.prober.Check(m) == nil }) {
		return nil, notUp
	}
	holder := table.Holding(filepath.Join(v.path, v.sub))
	source, err := p.prober.Open(holder, v.path, v.sub)
	switch {
	case mounts.IsDead(err), errors.Is(err, mounts.ErrHung), errors.Is(err, fs.ErrNotExist) && !mounts.Within(holder.Point, v.path):
		return nil, notUp
	case err != nil:
		return nil, status.Errorf(codes.FailedPrecondition, "cannot open %q in the dataset: %v; the path must exist there, and no symbolic link may lead out of it", v.sub, cmp.Or(errors.Unwrap(err), err))
	case !mounts.Within(source.Path, v.path):
		source.Close()
		return nil, status.Errorf(codes.FailedPrecondition, "fluid_path %s is a symbolic link; the FUSE image must mount at that very path", v.path)
	}
	// Had the mount gone before it was opened, this would be the empty folder beneath it.
	if now, err := mounts.Read(); err != nil || now.Holding(filepath.Join(v.path, v.sub)).Device != holder.Device {
		source.Close()
		return nil, cmp.Or(err, notUp)
	}
	return source, nil
}

// whyNotUp explains from the FUSE pod's state. The kubelet shows it in the waiting pod's events.
func (p *plugin) whyNotUp(ctx context.Context, id string, v volume) string {
	set, err := p.daemonSetOf(ctx, id, v)
	if err != nil {
		return status.Convert(err).Message()
	}
	pods, err := p.cluster.pods(ctx, true)
	if err != nil {
		return err.Error()
	}
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return metav1.IsControlledBy(&pod, set) })
	if i < 0 {
		return fmt.Sprintf("DaemonSet %s/%s has no pod on node %s: see its events, its node selector, and whether its pod fits the node", set.Namespace, set.Name, p.node)
	}
	return fmt.Sprintf("see the events and log of FUSE pod %s/%s (%s)", set.Namespace, pods[i].Name, stateOf(&pods[i]))
}

// stateOf gives reasons and no messages: the reader may be of another namespace.
func stateOf(pod *corev1.Pod) string {
	for _, container := range pod.Status.ContainerStatuses {
		ended := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
		switch {
		case container.State.Running != nil:
		case ended != nil:
			return fmt.Sprintf("%s, exit code %d", ended.Reason, ended.ExitCode)
		case container.State.Waiting != nil:
			return container.State.Waiting.Reason
		}
	}
	return cmp.Or(pod.Status.Reason, string(pod.Status.Phase))
}

func (p *plugin) bind(source *mounts.Source, target string, readOnly bool) error {
	p.binding.Lock()
	defer p.binding.Unlock()
	table, err := mounts.Read()
	if err != nil {
		return err
	}
	layers := table.Layers(target)
	if len(layers) == 0 {
		if err := makePoint(target, source.IsDir); err != nil {
			return err
		}
		return source.Bind(target, readOnly)
	}
	holder := table.Holding(source.Path)
	if was := layers[0].ReadOnly(); was && !readOnly && !holder.ReadOnly() {
		return status.Errorf(codes.AlreadyExists, "%s is already published read-only; unpublish it first", target)
	}
	if isCurrent(layers, holder, readOnly) {
		return nil
	}
	return source.Bind(target, readOnly)
}

// isCurrent reports whether the top layer shows the live file system, and no more writably than it should.
func isCurrent(layers []mounts.Mount, live mounts.Mount, readOnly bool) bool {
	top := layers[len(layers)-1]
	return top.Device == live.Device && (top.ReadOnly() || !readOnly)
}

func makePoint(target string, isDir bool) error {
	if err := removePoint(target); err != nil {
		return err
	}
	if isDir {
		return os.Mkdir(target, 0o750)
	}
	return os.WriteFile(target, nil, 0o600)
}

// removePoint is never recursive, so it cannot reach a dataset's files.
func removePoint(target string) error {
	if err := os.Remove(target); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func link(source, target string) error {
	if current, _ := os.Readlink(target); current == source {
		return nil
	}
	if err := removePoint(target); err != nil {
		return err
	}
	return os.Symlink(source, target)
}

// NodeUnpublishVolume goes by the mount table alone, so a dead or hung mount cannot stop it,
// nor an API server that is down.
func (p *plugin) NodeUnpublishVolume(_ context.Context, request *spec.NodeUnpublishVolumeRequest) (*spec.NodeUnpublishVolumeResponse, error) {
	if err := checkPlace(request.GetVolumeId(), "target_path", request.GetTargetPath()); err != nil {
		return nil, err
	}
	return &spec.NodeUnpublishVolumeResponse{}, p.alone("target "+filepath.Clean(request.GetTargetPath()), func() error {
		target, err := mounts.Canonical(request.GetTargetPath())
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		p.binding.Lock()
		defer p.binding.Unlock()
		table, err := mounts.Read()
		if err != nil {
			return err
		}
		for range table.Layers(target) {
			if err := mounts.Detach(target); err != nil {
				return err
			}
		}
		return removePoint(target)
	})
}
