package bench

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
)

const ytsaurusManifest = `
apiVersion: cluster.ytsaurus.tech/v1
kind: Ytsaurus
metadata: {name: yt, namespace: yt-%d}
spec:
  coreImage: ghcr.io/ytsaurus/ytsaurus:stable-25.2.2
  ephemeralCluster: true
  discovery: {instanceCount: 1}
  httpProxies: [{instanceCount: 1, serviceType: ClusterIP}]
  primaryMasters:
    cellTag: 1
    instanceCount: 1
    locations:
    - {locationType: MasterChangelogs, path: /yt/data/changelogs}
    - {locationType: MasterSnapshots, path: /yt/data/snapshots}
    volumes: [{name: data, emptyDir: {}}]
    volumeMounts: [{name: data, mountPath: /yt/data}]`

// ytsaurusClusters is the smallest cluster that serves, each in its own namespace.
func ytsaurusClusters(n int) fleet {
	running := expect(n, "clusters Running", func(y *ytv1.Ytsaurus) bool {
		return y.Status.State == ytv1.ClusterStateRunning && y.Status.ObservedGeneration == y.Generation
	})
	ready := func(sets int, pods int32) goal {
		return expect(sets, fmt.Sprintf("StatefulSets with %d ready", pods), func(set *appsv1.StatefulSet) bool { return set.Status.ReadyReplicas == pods })
	}
	return fleet{
		outside: []string{"yt-standin"},
		prepare: func(ctx context.Context, s *stage) error {
			return errors.Join(s.driveSets(ctx), s.driveJobs(ctx),
				each(ctx, n, func(ctx context.Context, i int) error { return s.namespace(ctx, fmt.Sprint("yt-", i)) }))
		},
		phases: []phase{
			{"Create", func(ctx context.Context, s *stage) error {
				return each(ctx, n, func(ctx context.Context, i int) error { return s.create(ctx, ytsaurusManifest, i) })
			}, []goal{running, ready(3*n, 1)}},
			{oneChange + ": add a proxy", func(ctx context.Context, s *stage) error {
				return s.replace(ctx, &ytv1.Ytsaurus{ObjectMeta: named("yt-0", "yt")}, "/spec/httpProxies/0/instanceCount", "2")
			}, []goal{running, ready(1, 2)}},
		},
	}
}
