// Package scope holds one reconcile's object and client. It stores finalizers,
// and writes the status only if it changed.
package scope

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"quintet.dev/shared/condition"
)

// PausedAnnotation stops work on the object that has it, unless its value is "false".
const PausedAnnotation = "quintet.dev/paused"

// Paused reports whether the object asks to be left alone.
func Paused(object metav1.Object) bool {
	value, ok := object.GetAnnotations()[PausedAnnotation]
	return ok && value != "false"
}

// Scope is one pass over one object. The reconciler edits the object's status in
// place, and ends the pass with [Scope.Report].
//
// Every write carries the resourceVersion that the pass saw, so a pass that began
// on a stale read cannot overwrite newer progress.
type Scope struct {
	client client.Client
	object client.Object
	// stored has the status that the API server holds.
	stored client.Object
	wake   time.Duration
	// unobserved is set if Report is to leave the observed generation alone.
	unobserved bool
	// conditions are those that this pass has set, by type.
	conditions map[string]metav1.Condition
}

// New starts a pass. The object must point to a struct with a field named Status.
// If it is a [condition.Object] it gets Ready and Stalled from the pass's outcome,
// and if it has a method SetObservedGeneration(int64), Report calls that.
func New(c client.Client, object client.Object) *Scope {
	return &Scope{client: c, object: object, stored: clone(object), conditions: map[string]metav1.Condition{}}
}

// SetConditions sets conditions on the object, to be written with its status. If a
// pass sets one type twice, only the last counts: it is no transition.
func (s *Scope) SetConditions(conditions ...metav1.Condition) {
	object, ok := s.object.(condition.Object)
	if !ok {
		return
	}
	for _, c := range conditions {
		c.ObservedGeneration = s.object.GetGeneration()
		since := time.Now()
		if before := condition.Get(s.stored.(condition.Object), c.Type); before != nil && before.Status == c.Status {
			since = before.LastTransitionTime.Time
		}
		condition.Set(object, since, c)
		s.conditions[c.Type] = c
	}
}

// RemoveConditions takes conditions off the object.
func (s *Scope) RemoveConditions(conditionTypes ...string) {
	if object, ok := s.object.(condition.Object); ok {
		condition.Remove(object, conditionTypes...)
	}
}

// KeepObservedGeneration has Report leave status.observedGeneration as it is, for
// when that still records how far another controller got.
func (s *Scope) KeepObservedGeneration() { s.unobserved = true }

// WakeAfter asks for another pass within d, whatever the watches say.
func (s *Scope) WakeAfter(d time.Duration) {
	if d > 0 && (s.wake == 0 || d < s.wake) {
		s.wake = d
	}
}

// AddFinalizer stores a finalizer now. Call it before making what it covers.
func (s *Scope) AddFinalizer(ctx context.Context, name string) error {
	return s.Patch(ctx, func() { controllerutil.AddFinalizer(s.object, name) })
}

// RemoveFinalizer drops a finalizer now.
func (s *Scope) RemoveFinalizer(ctx context.Context, name string) error {
	return client.IgnoreNotFound(s.Patch(ctx, func() { controllerutil.RemoveFinalizer(s.object, name) }))
}

// Patch calls edit, which changes the object's metadata or spec, and stores the
// difference now, if there is one. Edits to the status wait for Save or Report.
func (s *Scope) Patch(ctx context.Context, edit func()) error {
	before := clone(s.object)
	edit()
	if equality.Semantic.DeepEqual(before, s.object) {
		return nil
	}
	sent := clone(s.object)
	if err := s.client.Patch(ctx, sent, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		// What was not stored must not look stored to the rest of the pass.
		reflect.ValueOf(s.object).Elem().Set(reflect.ValueOf(before).Elem())
		return fmt.Errorf("updating %s: %w", s.object.GetName(), err)
	}
	s.object.SetResourceVersion(sent.GetResourceVersion())
	// A change of ours to the spec makes a generation that this pass has seen.
	s.object.SetGeneration(sent.GetGeneration())
	return nil
}

// Save writes the status now, if it changed. It is for a record of intent that must
// be stored before an outside call; a pass that ends calls Report instead.
func (s *Scope) Save(ctx context.Context) error {
	if equality.Semantic.DeepEqual(status(s.stored), status(s.object)) {
		return nil
	}
	// An update, since a patch would leave out required fields that are still zero.
	sent := clone(s.object)
	if err := s.client.Status().Update(ctx, sent); err != nil {
		return fmt.Errorf("writing the status of %s: %w", s.object.GetName(), err)
	}
	s.object.SetResourceVersion(sent.GetResourceVersion())
	s.stored = clone(s.object)
	return nil
}

func clone(object client.Object) client.Object { return object.DeepCopyObject().(client.Object) }

func status(object client.Object) any {
	return reflect.ValueOf(object).Elem().FieldByName("Status").Interface()
}
