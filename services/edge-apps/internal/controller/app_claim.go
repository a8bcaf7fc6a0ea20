package controller

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/workload"
)

const (
	// originalManager is the field manager of OpenYurt's controllers.
	originalManager = "yurt-manager"
	// unknownManager is the API server's name for whoever wrote an object with no managers.
	unknownManager = "before-first-apply"
)

// claim makes us the only manager of a workload's spec, in one write of metadata
// alone. Without it an apply would leave behind whatever the new template lacks:
// OpenYurt manages most fields, and nobody manages those that its webhook injected.
func (r appReconciler) claim(ctx context.Context, step plan.Step) error {
	fail := func(err error) error {
		return fmt.Errorf("taking over %s %s: %w", step.Live.Kind().Name, step.Live.GetName(), err)
	}
	live, err := r.readRaw(ctx, step)
	if err != nil {
		return err
	}

	// The server knows the schema, so a dry run has it name the fields.
	probe := &unstructured.Unstructured{Object: map[string]any{"spec": live.DeepCopy().Object["spec"]}}
	workload.DropShadowedEnv(probe.Object)
	probe.SetGroupVersionKind(live.GroupVersionKind())
	probe.SetNamespace(live.GetNamespace())
	probe.SetName(live.GetName())
	err = r.GetClient().Apply(ctx, client.ApplyConfigurationFromUnstructured(probe),
		client.FieldOwner(plan.FieldManager), client.ForceOwnership, client.DryRunAll)
	if err != nil {
		return fail(err)
	}
	entries, err := soleManager(probe.GetManagedFields())
	if err != nil {
		return fail(err)
	}

	claimed := live.DeepCopy()
	claimed.SetManagedFields(entries)
	// With no hash, the next pass compares the pod template by value.
	for _, key := range []string{plan.RenderedAnnotation, plan.DriftedAnnotation, plan.ResyncAnnotation} {
		unstructured.RemoveNestedField(claimed.Object, "metadata", "annotations", key)
	}
	if metav1.GetControllerOf(live) == nil {
		claimed.SetOwnerReferences(append(live.GetOwnerReferences(), step.Want.GetOwnerReferences()...))
	}
	if err := r.GetClient().Patch(ctx, claimed, client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{})); err != nil {
		return fail(err)
	}
	return nil
}

// soleManager drops the entries of OpenYurt and of our own patches, and takes the spec
// out of everyone else's but an autoscaler's.
func soleManager(entries []metav1.ManagedFieldsEntry) ([]metav1.ManagedFieldsEntry, error) {
	var kept []metav1.ManagedFieldsEntry
	for _, entry := range entries {
		ours := entry.Manager == plan.FieldManager
		switch {
		case entry.Subresource != "", entry.FieldsV1 == nil, ours && entry.Operation == metav1.ManagedFieldsOperationApply:
		case ours, entry.Manager == originalManager, entry.Manager == unknownManager:
			continue
		default:
			var fields map[string]json.RawMessage
			if err := json.Unmarshal(workload.Marshal(entry.FieldsV1), &fields); err != nil {
				return nil, err
			}
			delete(fields, "f:spec")
			entry.FieldsV1 = &metav1.FieldsV1{}
			if err := entry.FieldsV1.UnmarshalJSON(workload.Marshal(fields)); err != nil {
				return nil, err
			}
		}
		kept = append(kept, entry)
	}
	return kept, nil
}
