package control

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/operation"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
)

// The webhooks fail open: the controllers make every check again, and an outage must
// not keep anyone from removing a finalizer.
//
// +kubebuilder:webhook:name=dataloads.dataset-watch.quintet.dev,path=/validate-data-fluid-io-v1alpha1-dataload,groups=data.fluid.io,versions=v1alpha1,resources=dataloads,verbs=create;update,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=dataprocesses.dataset-watch.quintet.dev,path=/validate-data-fluid-io-v1alpha1-dataprocess,groups=data.fluid.io,versions=v1alpha1,resources=dataprocesses,verbs=create;update,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=datamigrates.dataset-watch.quintet.dev,path=/validate-data-fluid-io-v1alpha1-datamigrate,groups=data.fluid.io,versions=v1alpha1,resources=datamigrates,verbs=create;update,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=databackups.dataset-watch.quintet.dev,path=/validate-data-fluid-io-v1alpha1-databackup,groups=data.fluid.io,versions=v1alpha1,resources=databackups,verbs=create;update,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1

// SetupWebhooks registers the webhook of each kind.
func SetupWebhooks(m *manager.Manager, settings plan.Settings) error {
	o := newObserver(m, settings)
	return errors.Join(register(m, o, &fluid.DataLoad{}), register(m, o, &fluid.DataProcess{}), register(m, o, &fluid.DataMigrate{}), register(m, o, &fluid.DataBackup{}))
}

func register[T operation.Object](m *manager.Manager, o *observer, kind T) error {
	return builder.WebhookManagedBy(m, kind).WithValidator(validator[T]{o}).Complete()
}

type validator[T operation.Object] struct{ *observer }

func (v validator[T]) ValidateCreate(ctx context.Context, object T) (admission.Warnings, error) {
	return v.judge(ctx, operation.Of(object))
}

// ValidateUpdate looks only at an edit of the spec, so that any object can be labelled and deleted.
func (v validator[T]) ValidateUpdate(ctx context.Context, old, object T) (admission.Warnings, error) {
	if object.GetDeletionTimestamp() != nil || old.GetGeneration() == object.GetGeneration() {
		return nil, nil
	}
	op := operation.Of(object)
	if err := operation.ValidateEdit(operation.Of(old), op); err != nil {
		return nil, refusal(op, field.ErrorList{err})
	}
	return v.judge(ctx, op)
}

func (validator[T]) ValidateDelete(context.Context, T) (admission.Warnings, error) { return nil, nil }

// judge reads from the API server: the other half of a cycle is often in the same file.
func (o *observer) judge(ctx context.Context, op *operation.Operation) (admission.Warnings, error) {
	ctx, cancel := context.WithTimeout(ctx, manager.LookupTimeout)
	defer cancel()
	seen := &operation.Observed{Operation: op, Settings: o.settings, Sites: map[string]operation.Site{}, Others: map[operation.Ref]*operation.Operation{}}
	unread := o.addAwaited(ctx, o.live, seen.Others, op)
	for _, key := range op.Datasets() {
		site, err := readSite(ctx, o.live, key)
		seen.Sites[key.Name], unread = site, errors.Join(unread, err)
	}
	warnings, err := Check(seen)
	if unread != nil {
		warnings = append(warnings, "its Dataset and the operations before it could not be read, and were not checked")
	}
	return warnings, err
}

// Check returns admission's warnings about an operation, and its refusal, if any.
func Check(seen *operation.Observed) ([]string, error) {
	errs := operation.Validate(seen.Operation, seen.Settings)
	if err := operation.Cycle(seen.Operation, seen.Others); err != nil {
		errs = append(errs, field.Forbidden(field.NewPath("spec", "runAfter"), strings.TrimPrefix(err.Error(), "spec.runAfter: ")))
	}
	if len(errs) > 0 {
		return nil, refusal(seen.Operation, errs)
	}
	warnings := operation.Warnings(seen.Operation, seen.Settings)
	if load, ok := seen.Object.(*fluid.DataLoad); ok {
		warnings = slices.Concat(warnings, seen.Target().LoadWarnings(load))
	}
	if _, _, err := operation.Preview(seen); err != nil && condition.AsProblem(err).Stalled {
		warnings = append(warnings, "it will fail: "+err.Error())
	}
	return warnings, nil
}

func refusal(op *operation.Operation, errs field.ErrorList) error {
	return apierrors.NewInvalid(fluid.GroupVersion.WithKind(string(op.Kind)).GroupKind(), op.GetName(), errs)
}
