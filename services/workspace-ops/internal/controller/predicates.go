package controller

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// edited passes every change that a plan can depend on, and so none to the status
// alone. It also passes a resync, and a namesake that took an object's place while
// the watch was down.
var edited = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, now := e.ObjectOld, e.ObjectNew
	return old.GetResourceVersion() == now.GetResourceVersion() ||
		old.GetUID() != now.GetUID() || old.GetGeneration() != now.GetGeneration() ||
		!equality.Semantic.DeepEqual(old.GetLabels(), now.GetLabels()) ||
		!equality.Semantic.DeepEqual(old.GetAnnotations(), now.GetAnnotations()) ||
		!equality.Semantic.DeepEqual(old.GetOwnerReferences(), now.GetOwnerReferences())
}}

// retargeted keeps out an autoscaler's status, which changes with every measurement.
var retargeted = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, now := e.ObjectOld.(*autoscalingv2.HorizontalPodAutoscaler), e.ObjectNew.(*autoscalingv2.HorizontalPodAutoscaler)
	return old.Spec.ScaleTargetRef != now.Spec.ScaleTargetRef
}}
