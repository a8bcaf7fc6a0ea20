package bench

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

const (
	datasetNamespaces = 10

	profileManifest = `
apiVersion: data.fluid.io/v1alpha1
kind: ThinRuntimeProfile
metadata: {name: s3}
spec:
  fileSystemType: fuse.s3fs
  fuse: {image: registry.example.com/s3-fuse, imageTag: "1.0"}`

	runtimeManifest = `
apiVersion: data.fluid.io/v1alpha1
kind: ThinRuntime
metadata: {name: set-%d, namespace: data-%d}
spec: {profileName: s3}`

	datasetManifest = `
apiVersion: data.fluid.io/v1alpha1
kind: Dataset
metadata: {name: set-%[1]d, namespace: data-%[2]d}
spec:
  mounts: [{name: files, mountPoint: "s3://bucket/set-%[1]d"}]`
)

// datasets is Datasets with a ThinRuntime each, of a profile that Fluid can serve too.
func datasets(n int) fleet {
	add := func(ctx context.Context, s *stage, i int) error {
		return errors.Join(s.create(ctx, runtimeManifest, i, i%datasetNamespaces), s.create(ctx, datasetManifest, i, i%datasetNamespaces))
	}
	goals := func(n int) []goal {
		return []goal{
			expect(n, "datasets Bound", func(d *fluid.Dataset) bool { return d.Status.Phase == fluid.DatasetBound }),
			expect(n, "FUSE DaemonSets", func(*appsv1.DaemonSet) bool { return true }),
			expect(n, "volumes", func(*corev1.PersistentVolume) bool { return true }),
			expect(n, "claims", func(*corev1.PersistentVolumeClaim) bool { return true }),
		}
	}
	return fleet{
		prepare: func(ctx context.Context, s *stage) error {
			return errors.Join(s.create(ctx, profileManifest), s.driveSets(ctx), s.driveClaims(ctx),
				each(ctx, datasetNamespaces, func(ctx context.Context, i int) error { return s.namespace(ctx, fmt.Sprint("data-", i)) }))
		},
		phases: []phase{
			{"Create", func(ctx context.Context, s *stage) error {
				return each(ctx, n, func(ctx context.Context, i int) error { return add(ctx, s, i) })
			}, goals(n)},
			{oneChange + ": add a dataset", func(ctx context.Context, s *stage) error { return add(ctx, s, n) }, goals(n + 1)},
		},
	}
}
