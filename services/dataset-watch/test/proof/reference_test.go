package proof

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/test/kit/proof"
)

func view(folder string) string {
	return fmt.Sprintf(`{apiVersion: data.fluid.io/v1alpha1, kind: Dataset, metadata: {name: view, namespace: "${RUN}"},
  spec: {mounts: [{mountPoint: "dataset://${RUN}/photos/%s"}]}}`, folder)
}

func referenceScenario() proof.Scenario {
	return proof.Scenario{
		Name: "reference", Spacing: 3,
		Steps: []proof.Step{
			proof.Apply(stream(namespace, secret, profile("v1"), dataset(`{name: a, mountPoint: "s3://a"}`), runtime(false)),
				`^Dataset .* status.phase=Bound`, `!offered-volume`).Given(),
			proof.Apply(view("cats"), `^Dataset \S+/view status.phase=Bound`, `^PersistentVolume .*fluid_sub_path=cats`, `!offered-volume`,
				`^Dataset \S+/photos status.datasetRef\[0\]=${RUN}/view`, `^DaemonSet \S+/view-fuse .*fuse-balloon`, `^ConfigMap \S+/view-fuse-conf .*s3://a`),
			proof.Delete(view(""), `!^(Dataset|ThinRuntime|PersistentVolume|PersistentVolumeClaim|DaemonSet|ConfigMap) \S+view`, `!datasetRef`,
				`^Dataset \S+/photos status.phase=Bound`),
		},
		Invariants: []func(context.Context, *proof.Run) error{sourceIsHeld},
		// Kubernetes counts a DaemonSet's templates.
		History: []string{`^DaemonSet .*daemonset\.template\.generation=`},
		// A volume that is promised to another claim is no longer ours: that is a ClaimConflict.
		Consequential: []string{`^PersistentVolume .* spec\.claimRef\.`},
	}
}

// sourceIsHeld matters because only that entry keeps the source from being deleted under the
// reference's pods. A reference gets its label just before its volume is made.
func sourceIsHeld(ctx context.Context, r *proof.Run) error {
	key := client.ObjectKey{Namespace: r.Prefix, Name: "view"}
	labelled := func() (types.UID, error) {
		referrer := &unstructured.Unstructured{}
		referrer.SetGroupVersionKind(fluid.GroupVersion.WithKind("Dataset"))
		if err := r.Client.Get(ctx, key, referrer); err != nil || referrer.GetLabels()[plan.LabelDatasetID] == "" {
			return "", client.IgnoreNotFound(err)
		}
		return referrer.GetUID(), nil
	}
	before, err := labelled()
	if before == "" {
		return err
	}
	source, err := getFluid(ctx, r, "Dataset")
	if entries, _, _ := unstructured.NestedStringSlice(source.Object, "status", "datasetRef"); err != nil || slices.Contains(entries, key.String()) {
		return err
	}
	// It may have been deleted between the reads.
	if after, err := labelled(); after != before {
		return err
	}
	return fmt.Errorf("%s is bound, and its source does not list it", key.Name)
}
