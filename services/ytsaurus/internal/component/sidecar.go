package component

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// locationMounts shows a sidecar or a job the group's locations of the given types, at the
// server's paths, and nothing else of their volumes.
func locationMounts(g layout.Group, field string, readOnly bool, types ...ytv1.LocationType) ([]corev1.VolumeMount, error) {
	var mounts []corev1.VolumeMount
	for i, location := range g.Spec.Locations {
		mounted := slices.ContainsFunc(mounts, func(m corev1.VolumeMount) bool { return m.MountPath == location.Path })
		if mounted || !slices.Contains(types, location.LocationType) {
			continue
		}
		holder := layout.MountOf(g.Spec.VolumeMounts, location.Path)
		if holder == nil {
			return nil, fmt.Errorf("%s.locations[%d]: a sidecar reads %s, which is on no volume; cover it in volumeMounts", field, i, location.Path)
		}
		below := strings.TrimLeft(strings.TrimPrefix(path.Clean(location.Path), path.Clean(holder.MountPath)), "/")
		mount := corev1.VolumeMount{Name: holder.Name, MountPath: location.Path, ReadOnly: readOnly}
		if holder.SubPathExpr == "" {
			mount.SubPath = path.Join(holder.SubPath, below)
		} else {
			mount.SubPathExpr = path.Join(holder.SubPathExpr, below)
		}
		mounts = append(mounts, mount)
	}
	// A parent that came later would hide its child.
	slices.SortStableFunc(mounts, func(a, b corev1.VolumeMount) int { return cmp.Compare(len(a.MountPath), len(b.MountPath)) })
	return mounts, nil
}
