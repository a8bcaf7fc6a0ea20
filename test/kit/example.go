package kit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// RunExample applies a service's folder in deploy/examples, and waits until it is Ready.
func (s *Sandbox) RunExample(ctx context.Context, service string) error {
	objects, err := s.read("deploy/examples/" + service)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := recordAsKubectl(object); err != nil {
			return err
		}
	}
	if err := s.ensure(ctx, objects); err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(object manifest) bool { return !slices.Contains(recipes[service].ready, object.GetKind()) })
	if len(objects) == 0 {
		return fmt.Errorf("the example of %s has none of the kinds %s", service, recipes[service].ready)
	}
	for _, object := range objects {
		if err := s.awaitReady(ctx, service, object); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sandbox) awaitReady(ctx context.Context, service string, object manifest) error {
	name := object.GetKind() + " " + object.GetName()
	reason := ""
	err := s.await(ctx, func(ctx context.Context) error {
		ready, err := s.readyCondition(ctx, object)
		switch {
		case err != nil:
			return err
		case ready.Status == metav1.ConditionTrue:
			return nil
		case ready.Reason != reason:
			reason = ready.Reason
			s.progress.Printf("%s: %s: %s", service, name, ready.Message)
		}
		return fmt.Errorf("%s: %s", ready.Reason, ready.Message)
	})
	if err != nil {
		return fmt.Errorf("%s is not Ready: %w", name, err)
	}
	s.progress.Printf("%s: %s is Ready", service, name)
	return nil
}

// readyCondition returns an object's Ready condition, if that is about its present spec.
func (s *Sandbox) readyCondition(ctx context.Context, object manifest) (metav1.Condition, error) {
	live := object.DeepCopy()
	if err := s.client.Get(ctx, client.ObjectKeyFromObject(object), live); err != nil {
		return metav1.Condition{}, err
	}
	var reported struct {
		Status struct {
			ObservedGeneration int64              `json:"observedGeneration"`
			Conditions         []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &reported); err != nil {
		return metav1.Condition{}, err
	}
	ready := meta.FindStatusCondition(reported.Status.Conditions, "Ready")
	seen := reported.Status.ObservedGeneration
	if ready == nil || ready.Status == metav1.ConditionTrue && seen != 0 && seen != live.GetGeneration() {
		return metav1.Condition{}, errors.New("its controller has not reported on it")
	}
	return *ready, nil
}

// recordAsKubectl adds the annotation without which a user's kubectl apply warns, and removes no field.
func recordAsKubectl(object manifest) error {
	applied, err := object.MarshalJSON()
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{corev1.LastAppliedConfigAnnotation: string(applied)}))
	return err
}
