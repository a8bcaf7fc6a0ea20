package controller

import (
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
