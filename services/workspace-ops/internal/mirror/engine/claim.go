package engine

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/shared/apply"
)

// claim takes over what others have set in a copy's exclusive part, such as a
// container added by hand. An apply removes only fields that are ours alone, so
// without this the container would stay for good.
//
// It reports whether it wrote. The same write voids the applier's hash, which
// causes a pass that applies the copy again, even after a crash.
func (r *Engine) claim(ctx context.Context, c mirror.Copy) (bool, error) {
	if c.Live == nil || len(c.Exclusive) == 0 {
		return false, nil
	}
	entries, err := moveFields(c.Live.GetManagedFields(), c.Exclusive, r.FieldManager)
	if entries == nil || err != nil {
		return false, err
	}
	claimed := c.Live.DeepCopyObject().(client.Object)
	claimed.SetManagedFields(entries)
	annotations := map[string]string{}
	maps.Copy(annotations, claimed.GetAnnotations())
	annotations[apply.HashAnnotation] = "void-" + claimed.GetResourceVersion()
	claimed.SetAnnotations(annotations)
	if err := r.client.Patch(ctx, claimed, client.MergeFromWithOptions(c.Live, client.MergeFromWithOptimisticLock{})); err != nil {
		return false, fmt.Errorf("taking over %s of %s %s: %w", strings.Join(c.Exclusive, " and "), c.Kind, c.Live.GetName(), err)
	}
	return true, nil
}

// Drifted reports whether others have set fields in a copy's exclusive part, which a pass removes.
func Drifted(c mirror.Copy, fieldManager string) (bool, error) {
	if c.Live == nil || len(c.Exclusive) == 0 {
		return false, nil
	}
	entries, err := moveFields(c.Live.GetManagedFields(), c.Exclusive, fieldManager)
	return entries != nil, err
}

// moveFields returns the entries with all fields beneath the dotted paths given to
// one manager, or nil if they are all its own already.
func moveFields(entries []metav1.ManagedFieldsEntry, paths []string, manager string) ([]metav1.ManagedFieldsEntry, error) {
	roots := fieldpath.NewSet()
	for _, path := range paths {
		var root fieldpath.Path
		for name := range strings.SplitSeq(path, ".") {
			root = append(root, fieldpath.PathElement{FieldName: &name})
		}
		roots.Insert(root)
	}
	ours := metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationApply, FieldsType: "FieldsV1"}
	owned, moved := fieldpath.NewSet(), fieldpath.NewSet()
	var others []metav1.ManagedFieldsEntry
	for _, entry := range entries {
		fields, err := decodeFields(entry)
		if err != nil {
			return nil, err
		}
		if entry.Manager == ours.Manager && entry.Operation == ours.Operation {
			owned = fields
			continue
		}
		rest := fields.RecursiveDifference(roots)
		if theirs := fields.Difference(rest); !theirs.Empty() {
			moved, ours.APIVersion = moved.Union(theirs), entry.APIVersion
		}
		if err := encodeFields(&entry, rest); err != nil {
			return nil, err
		}
		others = append(others, entry)
	}
	if moved.Empty() {
		return nil, nil
	}
	err := encodeFields(&ours, owned.Union(moved))
	return slices.Insert(others, 0, ours), err
}

func decodeFields(entry metav1.ManagedFieldsEntry) (*fieldpath.Set, error) {
	fields := fieldpath.NewSet()
	if entry.FieldsV1 == nil {
		return fields, nil
	}
	encoded, err := entry.FieldsV1.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return fields, fields.FromJSON(bytes.NewReader(encoded))
}

func encodeFields(entry *metav1.ManagedFieldsEntry, fields *fieldpath.Set) error {
	encoded, err := fields.ToJSON()
	if err != nil {
		return err
	}
	entry.FieldsV1 = &metav1.FieldsV1{}
	return entry.FieldsV1.UnmarshalJSON(encoded)
}
