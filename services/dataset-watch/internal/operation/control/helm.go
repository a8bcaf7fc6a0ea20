package control

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/dataset-watch/internal/operation"
)

// removeHelmRecords deletes those of the release by which Fluid made an operation's Job.
// They would keep Fluid from running another of that name.
func (r *reconciler) removeHelmRecords(ctx context.Context, seen *operation.Observed) error {
	for _, kind := range []string{"Secret", "ConfigMap"} {
		var records metav1.PartialObjectMetadataList
		records.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind + "List"))
		if err := r.live.List(ctx, &records, client.InNamespace(seen.GetNamespace()), client.MatchingLabels{"owner": "helm", "name": seen.Release()}); err != nil {
			return fmt.Errorf("listing the records of Helm release %s: %w", seen.Release(), err)
		}
		for i := range records.Items {
			records.Items[i].SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
			if err := r.remove(ctx, &records.Items[i], metav1.DeletePropagationBackground); err != nil {
				return err
			}
		}
	}
	return nil
}
