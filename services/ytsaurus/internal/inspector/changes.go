package inspector

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/ytsaurus/internal/forecast"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/owner"
)

const recordKind = "ControllerRevision"

// describe turns a forecast into changes.
func (f *forecaster) describe(ctx context.Context, object client.Object, o *outlook) (err error) {
	if o.changes, err = updateChanges(object, o.Forecast); err != nil {
		return err
	}
	var records []inspect.Change
	for _, e := range o.Effects {
		changes, err := f.changeOf(ctx, object, e, o)
		if condition.AsProblem(err) != nil {
			o.problems = append(o.problems, err)
		} else if err != nil {
			return err
		}
		for _, change := range changes {
			if change.Kind == recordKind {
				// It would repeat the workload and the configs.
				change.Before, change.After, change.Note = nil, nil, "only a record of what its group runs"
				records = append(records, change)
				continue
			}
			change.Note = cmp.Or(noteOn(e, o.Updates), change.Note)
			o.changes = append(o.changes, change)
		}
	}
	// Records come last, as they matter least to the reader.
	o.changes = slices.Concat(o.changes, cypressChanges(object, o.Forecast), records)
	return nil
}

// changeOf returns the change to a child, if there is one. The API server works out the outcome where it can.
func (f *forecaster) changeOf(ctx context.Context, parent client.Object, e *forecast.Effect, o *outlook) ([]inspect.Change, error) {
	one := func(change inspect.Change, err error) ([]inspect.Change, error) { return []inspect.Change{change}, err }
	_, old := forecast.Workload(e.Before)
	_, template := forecast.Workload(e.After)
	_, isSecret := e.Before.(*corev1.Secret)
	wanted := e.Wanted
	switch {
	case e.After == nil:
		return one(f.Change(e.Before, nil))
	case e.Before == nil:
		wanted = apply.Object{Object: e.After}
	case template == nil && e.Restarts():
		return one(inspect.Change{Action: inspect.Restart, Ref: f.Ref(e.After)}, nil)
	case e.Restarts() || !equality.Semantic.DeepEqual(old, template):
		return one(f.rolled(ctx, e, o))
	case isSecret:
		// Its values were not read, so only its metadata can be compared.
		after := e.Before.DeepCopyObject().(client.Object)
		after.SetLabels(layout.Merge(e.Before.GetLabels(), e.After.GetLabels()))
		after.SetAnnotations(layout.Merge(e.Before.GetAnnotations(), e.After.GetAnnotations()))
		if change, err := f.Change(e.Before, after); err != nil || !bytes.Equal(change.Before, change.After) || e.Before.GetAnnotations()[apply.HashAnnotation] == "" {
			return one(change, err)
		}
		return nil, nil
	case wanted.Object == nil:
		return nil, nil
	}
	// A job's scripts are written only in the pass that starts it, and may come out as they were.
	if before, ok := e.Before.(*corev1.ConfigMap); ok && len(wanted.Keep) > 0 {
		wanted.Overwrite = nil
		if !maps.Equal(before.Data, e.After.(*corev1.ConfigMap).Data) {
			wanted.Object, wanted.Overwrite = e.After, wanted.Keep
		}
	}
	return f.Preview(ctx, name, apply.Set{Objects: []apply.Object{wanted}, Owns: owner.ControlledBy(parent)})
}

// rolled returns the change to a workload whose template is replaced, which takes a patch.
func (f *forecaster) rolled(ctx context.Context, e *forecast.Effect, o *outlook) (inspect.Change, error) {
	after := e.Before.DeepCopyObject().(client.Object)
	replicas, template := forecast.Workload(e.After)
	switch after := after.(type) {
	case *appsv1.StatefulSet:
		after.Spec.Replicas, after.Spec.Template = &replicas, *template.DeepCopy()
		after.Spec.UpdateStrategy = e.After.(*appsv1.StatefulSet).Spec.UpdateStrategy
	case *appsv1.Deployment:
		after.Spec.Replicas, after.Spec.Template = &replicas, *template.DeepCopy()
	}
	after.SetAnnotations(layout.Merge(after.GetAnnotations(), map[string]string{plan.AnnotationTemplateHash: e.After.GetAnnotations()[plan.AnnotationTemplateHash]}))
	switch err := f.Patch(ctx, after, client.MergeFrom(e.Before)); {
	case apierrors.IsInvalid(err):
		o.problems = append(o.problems, condition.Invalid(apply.ReasonRefused, "%v; correct the spec", err))
	case apierrors.IsForbidden(err):
		o.doubt("you may not patch workloads, so new pod templates were not tried, and the API server's defaults show as removed")
	case err != nil:
		return inspect.Change{}, err
	}
	change, err := f.Change(e.Before, after)
	if e.Restarts() {
		change.Action = inspect.Restart
	}
	return change, err
}
