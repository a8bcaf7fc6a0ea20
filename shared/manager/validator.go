package manager

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// LookupTimeout leaves a webhook time to answer within the API server's ten seconds.
const LookupTimeout = 5 * time.Second

// Validator is an [admission.Validator] with one function for creates and updates. Its
// functions get a context that ends after [LookupTimeout].
type Validator[T client.Object] struct {
	// Write judges a create, for which old is nil, or an update.
	Write func(ctx context.Context, object, old T) (admission.Warnings, error)
	// Remove, if set, judges a deletion.
	Remove func(ctx context.Context, object T) (admission.Warnings, error)
	// Judged, if set, returns the part of an object that Write looks at. An update that
	// leaves it alone is allowed unseen, so that nothing holds up a finalizer's removal.
	Judged func(T) any
}

// ValidateCreate calls Write.
func (v Validator[T]) ValidateCreate(ctx context.Context, object T) (admission.Warnings, error) {
	var none T
	return v.write(ctx, object, none)
}

// ValidateUpdate calls Write, unless the judged part is as it was.
func (v Validator[T]) ValidateUpdate(ctx context.Context, old, object T) (admission.Warnings, error) {
	if v.Judged != nil && equality.Semantic.DeepEqual(v.Judged(old), v.Judged(object)) {
		return nil, nil
	}
	return v.write(ctx, object, old)
}

func (v Validator[T]) write(ctx context.Context, object, old T) (admission.Warnings, error) {
	ctx, cancel := context.WithTimeout(ctx, LookupTimeout)
	defer cancel()
	return v.Write(ctx, object, old)
}

// ValidateDelete calls Remove.
func (v Validator[T]) ValidateDelete(ctx context.Context, object T) (admission.Warnings, error) {
	if v.Remove == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, LookupTimeout)
	defer cancel()
	return v.Remove(ctx, object)
}
