package watch

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

// FakePodReconciler is a [Controller] of pods that does nothing, for tests to embed.
type FakePodReconciler struct{}

// Reconcile succeeds.
func (FakePodReconciler) Reconcile(context.Context, reconcile.Request) (reconcile.Result, error) {
	return reconcile.Result{}, nil
}

// ControllerName is empty. A Setup function needs a name, so override it for those.
func (FakePodReconciler) ControllerName() string { return "" }

// ManagedResource returns an empty Pod.
func (FakePodReconciler) ManagedResource() client.Object { return &corev1.Pod{} }

// FakeRuntimeReconciler is a [Controller] of ThinRuntimes that does nothing, for tests to embed.
type FakeRuntimeReconciler struct{}

// Reconcile succeeds.
func (FakeRuntimeReconciler) Reconcile(context.Context, reconcile.Request) (reconcile.Result, error) {
	return reconcile.Result{}, nil
}

// ControllerName is empty. A Setup function needs a name, so override it for those.
func (FakeRuntimeReconciler) ControllerName() string { return "" }

// ManagedResource returns a ThinRuntime with only its TypeMeta filled.
func (FakeRuntimeReconciler) ManagedResource() client.Object {
	return &fluid.ThinRuntime{TypeMeta: metav1.TypeMeta{APIVersion: fluid.GroupVersion.String(), Kind: "ThinRuntime"}}
}
