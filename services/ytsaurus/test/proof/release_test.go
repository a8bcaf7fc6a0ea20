package proof

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/shared/condition"
	"quintet.dev/test/kit/proof"
)

func releaseObject(kind, image string) string {
	return fmt.Sprintf("\n---\n{apiVersion: cluster.ytsaurus.tech/v1, kind: %s, metadata: {name: r, namespace: \"${RUN}\"}, spec: {ytsaurus: {name: yt}, image: %q}}", kind, image)
}

// The kinds share one reconciler, so only one of them has a change.
func releaseScenarios(e env) []proof.Scenario {
	yt, releases := cluster("{instanceCount: 1, serviceType: ClusterIP}"), releaseObject("Chyt", "chyt:1")+releaseObject("Spyt", "spyt:1")
	return []proof.Scenario{{
		Name: "release", Spacing: 8,
		Steps: []proof.Step{
			proof.Apply(namespace + yt).Given(),
			proof.Apply(releases, `^Chyt .* status.releaseStatus=Finished`, `^Spyt .* status.releaseStatus=Finished`,
				`^Job \S+/yt-chyt-r-init-job-release .*image=chyt:1`, `^Job \S+/yt-spyt-r-init-job-spyt-environment .*image=spyt:1`),
			proof.Apply(releaseObject("Chyt", "chyt:2"), `^Chyt .* status.releaseStatus=Finished`, `^Job \S+/yt-chyt-r-init-job-release .*image=chyt:2`),
			proof.Delete(yt+releases, `!^(Chyt|Spyt|Ytsaurus|Job|ConfigMap|Secret) `),
		},
		Invariants: []func(context.Context, *proof.Run) error{finishedMeansUploaded(e.api)},
		History:    []string{statefulSetsRevision},
		// A finished release has no more use for its objects, so it does not mend them.
		Kept: append([]string{`^\w+ \S+/yt-(chyt|spyt)-r-`}, clusterScenarios(e)[0].Kept...),
	}}
}

// finishedMeansUploaded reads the Chyt on both sides of its Job, and judges only if it stood still meanwhile.
func finishedMeansUploaded(api client.Client) func(context.Context, *proof.Run) error {
	return func(ctx context.Context, run *proof.Run) error {
		var before, after ytv1.Chyt
		var job batchv1.Job
		for i, object := range []client.Object{&before, &job, &after} {
			name := []string{"r", "yt-chyt-r-init-job-release", "r"}[i]
			if err := api.Get(ctx, client.ObjectKey{Namespace: run.Prefix, Name: name}, object); err != nil {
				return client.IgnoreNotFound(err)
			}
		}
		ready := condition.Get(&after, condition.Ready)
		if before.ResourceVersion != after.ResourceVersion || !condition.IsTrue(&after, condition.Ready) || ready.ObservedGeneration != after.Generation {
			return nil
		}
		if image := job.Spec.Template.Spec.Containers[0].Image; image != after.Spec.Image {
			return fmt.Errorf("the Chyt is Ready for %s, but its Job ran %s", after.Spec.Image, image)
		}
		return nil
	}
}
