package csi

import (
	"context"
	"fmt"
	"path/filepath"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"quintet.dev/services/dataset-watch/internal/csi/mounts"
	"quintet.dev/services/dataset-watch/internal/csi/tidy"
	"quintet.dev/shared/version"
)

func (p *plugin) GetPluginInfo(context.Context, *spec.GetPluginInfoRequest) (*spec.GetPluginInfoResponse, error) {
	return &spec.GetPluginInfoResponse{Name: Driver, VendorVersion: version.String()}, nil
}

func (p *plugin) GetPluginCapabilities(context.Context, *spec.GetPluginCapabilitiesRequest) (*spec.GetPluginCapabilitiesResponse, error) {
	return &spec.GetPluginCapabilitiesResponse{}, nil
}

func (p *plugin) Probe(context.Context, *spec.ProbeRequest) (*spec.ProbeResponse, error) {
	return &spec.ProbeResponse{}, nil
}

func (p *plugin) NodeGetInfo(context.Context, *spec.NodeGetInfoRequest) (*spec.NodeGetInfoResponse, error) {
	return &spec.NodeGetInfoResponse{NodeId: p.node}, nil
}

func (p *plugin) NodeGetCapabilities(context.Context, *spec.NodeGetCapabilitiesRequest) (*spec.NodeGetCapabilitiesResponse, error) {
	stages := &spec.NodeServiceCapability_RPC{Type: spec.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME}
	return &spec.NodeGetCapabilitiesResponse{Capabilities: []*spec.NodeServiceCapability{{Type: &spec.NodeServiceCapability_Rpc{Rpc: stages}}}}, nil
}

// NodeStageVolume has the FUSE pod started. Nothing is mounted at the staging path.
func (p *plugin) NodeStageVolume(ctx context.Context, request *spec.NodeStageVolumeRequest) (*spec.NodeStageVolumeResponse, error) {
	if err := checkPlace(request.GetVolumeId(), "staging_target_path", request.GetStagingTargetPath()); err != nil {
		return nil, err
	}
	v, err := p.requested(request.GetVolumeCapability(), request.GetVolumeContext())
	if err != nil {
		return nil, err
	}
	return &spec.NodeStageVolumeResponse{}, p.alone("volume "+request.GetVolumeId(), func() error {
		if err := p.detachDead(v.path); err != nil {
			return err
		}
		set, err := p.daemonSetOf(ctx, request.GetVolumeId(), v)
		if err != nil {
			return err
		}
		label := tidy.FuseLabel(set)
		if label == "" {
			return status.Errorf(codes.FailedPrecondition, "DaemonSet %s/%s does not select nodes by a fluid.io/f- label; delete it to have it made again", set.Namespace, set.Name)
		}
		p.labelling.Lock()
		defer p.labelling.Unlock()
		if labels, err := p.cluster.labels(ctx, p.cluster.live); err != nil || labels[label] == "true" {
			return err
		}
		return p.cluster.label(ctx, map[string]*string{label: new("true")})
	})
}

// NodeUnstageVolume applies the clean policy. A sweep does that from the node's state,
// since the kubelet never unstages a volume that failed to mount.
func (p *plugin) NodeUnstageVolume(_ context.Context, request *spec.NodeUnstageVolumeRequest) (*spec.NodeUnstageVolumeResponse, error) {
	if err := checkPlace(request.GetVolumeId(), "staging_target_path", request.GetStagingTargetPath()); err != nil {
		return nil, err
	}
	return &spec.NodeUnstageVolumeResponse{}, p.alone("volume "+request.GetVolumeId(), func() error {
		p.sweeps.ring()
		return nil
	})
}

func (p *plugin) daemonSetOf(ctx context.Context, id string, v volume) (*appsv1.DaemonSet, error) {
	if v.runtime.Name == "" || v.runtime.Namespace == "" {
		var err error
		if v, _, err = p.cluster.volume(ctx, id); err != nil {
			return nil, fmt.Errorf("reading PersistentVolume %s: %w", id, err)
		}
		if v.runtime.Name == "" {
			return nil, status.Errorf(codes.NotFound, "volume %s names no runtime, and no claim has it; use the claim that a Dataset makes", id)
		}
	}
	// Fluid's Jindo engine puts its own name in its DaemonSet's.
	for _, suffix := range []string{"-fuse", "-jindofs-fuse"} {
		set := &appsv1.DaemonSet{}
		err := p.cluster.live.Get(ctx, types.NamespacedName{Namespace: v.runtime.Namespace, Name: v.runtime.Name + suffix}, set)
		if !apierrors.IsNotFound(err) {
			return set, err
		}
	}
	return nil, status.Errorf(codes.FailedPrecondition, "DaemonSet %s-fuse does not exist; the Ready condition of Dataset %s says why", v.runtime, v.runtime)
}

// detachDead unmounts what dead FUSE processes left at or under dir, over which a new one refuses to mount.
func (p *plugin) detachDead(dir string) error {
	for detached := map[int]bool{}; ; {
		table, err := mounts.Read()
		if err != nil {
			return err
		}
		before := len(detached)
		for _, m := range table.Under(dir) {
			if detached[m.ID] || !mounts.IsDead(p.prober.Check(m)) {
				continue
			}
			detached[m.ID] = true
			// The FUSE pod may have mounted again meanwhile.
			now, err := mounts.Read()
			if top := now.Holding(m.Point); err == nil && top.ID == m.ID && top.Device == m.Device {
				err = mounts.Detach(m.Point)
			}
			if err != nil {
				return err
			}
		}
		if len(detached) == before {
			return nil
		}
	}
}

func checkPlace(id, field, path string) error {
	switch {
	case id == "":
		return status.Error(codes.InvalidArgument, "volume_id is missing")
	case !filepath.IsAbs(path):
		return status.Errorf(codes.InvalidArgument, "%s %q: give an absolute path", field, path)
	}
	return nil
}

func (p *plugin) requested(capability *spec.VolumeCapability, attributes map[string]string) (volume, error) {
	v, err := volumeFrom(attributes).locate(p.mountRoots)
	switch {
	case capability == nil:
		return v, status.Error(codes.InvalidArgument, "volume_capability is missing")
	case capability.GetBlock() != nil:
		return v, status.Error(codes.InvalidArgument, "a dataset is no block device; use volumeMode Filesystem")
	case attributes["csi.storage.k8s.io/ephemeral"] == "true":
		// A pod's author writes an inline volume's attributes, and could name anyone's dataset.
		return v, status.Error(codes.InvalidArgument, "a dataset cannot be an inline volume; use its claim")
	case err != nil:
		return v, status.Error(codes.InvalidArgument, err.Error())
	}
	return v, nil
}

// alone runs work unless another call has the same subject, and gives its error a code.
func (p *plugin) alone(subject string, work func() error) error {
	if _, busy := p.calls.LoadOrStore(subject, true); busy {
		return status.Errorf(codes.Aborted, "another call is working on %s", subject)
	}
	defer p.calls.Delete(subject)
	err := work()
	if _, coded := status.FromError(err); !coded {
		return status.Error(codes.Internal, err.Error())
	}
	return err
}
