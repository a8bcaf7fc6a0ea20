package config

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// A location keeps a tenth of its disk free, up to these.
const (
	maxStoreReserve = 25 << 30
	maxSlotReserve  = 10 << 30
)

type diskLocation struct {
	Path         string `yson:"path"`
	MinDiskSpace int64  `yson:"min_disk_space,omitempty"`
	Medium       string `yson:"medium_name,omitempty"`
}

type chunkLocation struct {
	diskLocation
	Quota    int64     `yson:"quota,omitempty"`
	IOConfig *ioEngine `yson:"io_config,omitempty"`
}

type storeLocation struct {
	chunkLocation
	HighWatermark          int64  `yson:"high_watermark,omitempty"`
	LowWatermark           int64  `yson:"low_watermark,omitempty"`
	DisableWritesWatermark int64  `yson:"disable_writes_watermark,omitempty"`
	TrashCleanupWatermark  int64  `yson:"trash_cleanup_watermark,omitempty"`
	MaxTrashTTL            *int64 `yson:"max_trash_ttl,omitempty"`
}

type slotLocation struct {
	diskLocation
	Quota          *int64 `yson:"disk_quota,omitempty"`
	UsageWatermark int64  `yson:"disk_usage_watermark"`
	// EnforceQuota stays off, as Kubernetes volumes have no file system quotas.
	EnforceQuota bool `yson:"enable_disk_quota"`
}

// firstMount returns the first mount whose path is a string prefix of a directory, or an empty one.
// That is looser than [layout.MountOf], but the stricter rule would change running nodes' configs.
func firstMount(spec *ytv1.InstanceSpec, directory string) corev1.VolumeMount {
	i := slices.IndexFunc(spec.VolumeMounts, func(m corev1.VolumeMount) bool { return strings.HasPrefix(directory, m.MountPath) })
	if i < 0 {
		return corev1.VolumeMount{}
	}
	return spec.VolumeMounts[i]
}

// diskSize is the room that a location has, in bytes. Either bound is nil if unknown.
type diskSize struct{ request, limit *int64 }

func claimSize(claim corev1.PersistentVolumeClaimSpec) diskSize {
	known := func(list corev1.ResourceList) *int64 {
		if list.Storage().IsZero() {
			return nil
		}
		return byteCount(list.Storage())
	}
	return diskSize{known(claim.Resources.Requests), known(claim.Resources.Limits)}
}

func sizeOf(spec *ytv1.InstanceSpec, location ytv1.Location) diskSize {
	if quota := byteCount(location.Quota); quota != nil {
		return diskSize{quota, quota}
	}
	name := firstMount(spec, location.Path).Name
	for _, claim := range spec.VolumeClaimTemplates {
		if claim.Metadata.Name == name {
			return claimSize(claim.Spec)
		}
	}
	for _, volume := range spec.Volumes {
		switch {
		case volume.Name != name:
		case volume.EmptyDir != nil:
			return diskSize{byteCount(volume.EmptyDir.SizeLimit), byteCount(volume.EmptyDir.SizeLimit)}
		case volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil:
			return claimSize(volume.Ephemeral.VolumeClaimTemplate.Spec)
		}
	}
	return diskSize{}
}

func newDiskLocation(location ytv1.Location) diskLocation {
	return diskLocation{Path: location.Path, MinDiskSpace: ptr.Deref(byteCount(location.LowWatermark), 0), Medium: location.Medium}
}

func newChunkLocation(c layout.Cluster, location ytv1.Location, quota *int64) chunkLocation {
	chunks := chunkLocation{diskLocation: newDiskLocation(location), Quota: ptr.Deref(quota, 0)}
	if c.Spec.EphemeralCluster {
		chunks.IOConfig = &ioEngine{EnableSync: false}
	}
	return chunks
}

func storeLocations(g layout.Group) []storeLocation {
	var stores []storeLocation
	for _, location := range g.Locations(ytv1.LocationChunkStore) {
		size := sizeOf(g.Spec, location)
		low := ptr.Deref(byteCount(location.LowWatermark), min(ptr.Deref(size.request, 0)/10, maxStoreReserve))
		store := storeLocation{
			chunkLocation: newChunkLocation(g.Cluster, location, size.limit),
			LowWatermark:  low, HighWatermark: low / 2, DisableWritesWatermark: low / 4, TrashCleanupWatermark: low,
			MaxTrashTTL: location.MaxTrashMilliseconds,
		}
		store.MinDiskSpace = low
		stores = append(stores, store)
	}
	return stores
}

func cacheLocations(g layout.Group) []chunkLocation {
	var caches []chunkLocation
	for _, location := range g.Locations(ytv1.LocationChunkCache) {
		caches = append(caches, newChunkLocation(g.Cluster, location, sizeOf(g.Spec, location).request))
	}
	return caches
}

func slotLocations(g layout.Group) []slotLocation {
	var slots []slotLocation
	for _, location := range g.Locations(ytv1.LocationSlots) {
		quota := sizeOf(g.Spec, location).request
		slots = append(slots, slotLocation{diskLocation: newDiskLocation(location), Quota: quota, UsageWatermark: min(ptr.Deref(quota, 0)/10, maxSlotReserve)})
	}
	return slots
}
