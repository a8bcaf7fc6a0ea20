package bench

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	yurtalpha "quintet.dev/api/openyurt/v1alpha1"
	yurt "quintet.dev/api/openyurt/v1beta1"
)

const (
	oldImage = "registry.example.com/app:1"
	newImage = "registry.example.com/app:2"

	poolManifest = `
apiVersion: apps.openyurt.io/v1beta1
kind: NodePool
metadata: {name: site-%d, labels: {tier: store}}
spec: {type: Edge}`

	deploymentSpec = `{replicas: 1, selector: {matchLabels: {app: %[1]s}},
        template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: "` + oldImage + `"}]}}}`

	daemonManifest = `
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppDaemon
metadata: {name: %[1]s, namespace: default}
spec:
  nodepoolSelector: {matchLabels: {tier: store}}
  selector: {matchLabels: {app: %[1]s}}
  workloadTemplate:
    deploymentTemplate:
      metadata: {labels: {app: %[1]s}}
      spec: ` + deploymentSpec

	setManifest = `
apiVersion: apps.openyurt.io/v1beta1
kind: YurtAppSet
metadata: {name: %[1]s, namespace: default}
spec:
  nodepoolSelector: {matchLabels: {tier: store}}
  workload:
    workloadTemplate:
      deploymentTemplate:
        metadata: {labels: {app: %[1]s}}
        spec: ` + deploymentSpec
)

func runs(d *appsv1.Deployment, image string) bool {
	return rolledOut(d) && d.Spec.Template.Spec.Containers[0].Image == image
}

// edgeApps is five daemons and five sets over the pools.
func edgeApps(pools int) fleet {
	const apps = 10
	name := func(i int) string { return fmt.Sprint("app-", i) }
	goals := func(pools int, image string) []goal {
		deployments := expect(apps*pools, "Deployments ready on the image", func(d *appsv1.Deployment) bool { return runs(d, image) })
		// When its cache lags, the original makes a pool's Deployment twice, and keeps both.
		deployments.role = func(d client.Object) string {
			return metav1.GetControllerOf(d).Name + " " + d.GetLabels()["apps.openyurt.io/pool-name"]
		}
		return []goal{
			deployments,
			expect(apps/2, "daemons that list every pool", func(d *yurtalpha.YurtAppDaemon) bool {
				return d.Status.ObservedGeneration == d.Generation && len(d.Status.NodePools) == pools
			}),
			expect(apps/2, "sets that report every pool ready", func(s *yurt.YurtAppSet) bool {
				return s.Status.ObservedGeneration == s.Generation && int(s.Status.ReadyWorkloads) >= pools && int(s.Status.UpdatedWorkloads) >= pools
			}),
		}
	}
	create := func(ctx context.Context, s *stage) error {
		return each(ctx, apps, func(ctx context.Context, i int) error {
			return s.create(ctx, []string{daemonManifest, setManifest}[i%2], name(i))
		})
	}
	change := func(ctx context.Context, s *stage) error {
		return each(ctx, apps, func(ctx context.Context, i int) error {
			var app client.Object = &yurtalpha.YurtAppDaemon{ObjectMeta: named("default", name(i))}
			path := "/spec"
			if i%2 == 1 {
				app, path = &yurt.YurtAppSet{ObjectMeta: named("default", name(i))}, "/spec/workload"
			}
			return s.replace(ctx, app, path+"/workloadTemplate/deploymentTemplate/spec/template/spec/containers/0/image", strconv.Quote(newImage))
		})
	}
	return fleet{
		prepare: func(ctx context.Context, s *stage) error {
			return errors.Join(drive(ctx, s, s.rollOut), each(ctx, pools, func(ctx context.Context, i int) error { return s.create(ctx, poolManifest, i) }))
		},
		phases: []phase{
			{"Create", create, goals(pools, oldImage)},
			{"Change the image", change, goals(pools, newImage)},
			{oneChange + ": add a pool", func(ctx context.Context, s *stage) error { return s.create(ctx, poolManifest, pools) }, goals(pools+1, newImage)},
		},
	}
}
