// Package admission refuses what can never work, names the fields that have no effect,
// and says what an edit will cost.
package admission

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/reference"
	"quintet.dev/shared/manager"
)

// The webhooks fail open: the controllers make every check again, and an outage must
// not keep anyone from removing a finalizer.
//
// +kubebuilder:webhook:name=datasets.dataset-watch.quintet.dev,path=/validate-data-fluid-io-v1alpha1-dataset,groups=data.fluid.io,versions=v1alpha1,resources=datasets,verbs=create;update,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=thinruntimes.dataset-watch.quintet.dev,path=/validate-data-fluid-io-v1alpha1-thinruntime,groups=data.fluid.io,versions=v1alpha1,resources=thinruntimes,verbs=create;update,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=thinruntimeprofiles.dataset-watch.quintet.dev,path=/validate-data-fluid-io-v1alpha1-thinruntimeprofile,groups=data.fluid.io,versions=v1alpha1,resources=thinruntimeprofiles,verbs=create;update,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1

// Setup registers the webhooks.
func Setup(m *manager.Manager, settings plan.Settings) error {
	c := &costs{observer: observe.New(m), settings: settings}
	return errors.Join(
		register(m, &fluid.Dataset{}, c), register(m, &fluid.ThinRuntime{}, c), register(m, &fluid.ThinRuntimeProfile{}, c),
	)
}

func register[T client.Object](m *manager.Manager, kind T, c *costs) error {
	return builder.WebhookManagedBy(m, kind).WithValidator(validator[T]{c}).Complete()
}

// Check returns admission's warnings about a new object, and its refusal, if any.
func Check(object client.Object) ([]string, error) {
	return inVain(object), refusal(object, faults(object))
}

// inVain names the fields that have no effect.
func inVain(object client.Object) []string {
	if dataset, ok := object.(*fluid.Dataset); ok {
		return append(plan.Warnings(object), reference.Warnings(dataset)...)
	}
	return plan.Warnings(object)
}

func faults(object client.Object) field.ErrorList {
	switch object := object.(type) {
	case *fluid.Dataset:
		return plan.ValidateDataset(object)
	case *fluid.ThinRuntime:
		return plan.ValidateRuntime(object)
	case *fluid.ThinRuntimeProfile:
		return plan.ValidateProfile(object)
	}
	return nil
}

// Kind returns a typed object's kind, whether or not its TypeMeta is filled.
func Kind(object client.Object) string { return reflect.TypeOf(object).Elem().Name() }

func refusal(object client.Object, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return apierrors.NewInvalid(fluid.GroupVersion.WithKind(Kind(object)).GroupKind(), object.GetName(), errs)
}

type validator[T client.Object] struct {
	costs *costs
}

func (v validator[T]) ValidateCreate(ctx context.Context, object T) (admission.Warnings, error) {
	warnings, err := Check(object)
	if err != nil {
		return warnings, err
	}
	return append(warnings, v.costs.ofPair(ctx, object)...), nil
}

// ValidateUpdate refuses only what an edit of the spec brings, so that an object that is
// already wrong can still be repaired, labelled and deleted.
func (v validator[T]) ValidateUpdate(ctx context.Context, old, object T) (admission.Warnings, error) {
	var warnings []string
	edited := old.GetGeneration() != object.GetGeneration()
	if object.GetDeletionTimestamp() != nil || !edited && equality.Semantic.DeepEqual(old.GetAnnotations(), object.GetAnnotations()) {
		return nil, nil
	}
	if dataset, ok := client.Object(old).(*fluid.Dataset); ok && plan.OtherEngine(dataset) != "" {
		return nil, nil
	}
	known := faults(old)
	fresh := slices.DeleteFunc(faults(object), func(err *field.Error) bool {
		return slices.ContainsFunc(known, func(was *field.Error) bool { return was.Error() == err.Error() })
	})
	if edited {
		if err := refusal(object, fresh); err != nil {
			return nil, err
		}
		warnings = append(inVain(object), v.costs.ofPair(ctx, object)...)
	}
	for _, err := range fresh {
		warnings = append(warnings, err.Error())
	}
	return append(warnings, v.costs.of(ctx, object)...), nil
}

func (validator[T]) ValidateDelete(context.Context, T) (admission.Warnings, error) { return nil, nil }
