package watch_test

import (
	"context"
	"fmt"
	"log"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/watch"
)

type printer struct{}

func (printer) ControllerName() string         { return "printer" }
func (printer) ManagedResource() client.Object { return &fluid.ThinRuntime{} }

func (printer) Reconcile(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
	fmt.Println("something changed around", request.NamespacedName)
	return reconcile.Result{}, nil
}

// This is a whole program. Against the cluster in $KUBECONFIG, it prints a line when a
// ThinRuntime, its Dataset or one of its workloads changes.
func Example() {
	mgr, err := manager.New(config.GetConfigOrDie(), manager.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if err := fluid.AddToScheme(mgr.GetScheme()); err != nil {
		log.Fatal(err)
	}
	if err := watch.SetupWatcherForReconcilerWithDataset(mgr, controller.Options{}, printer{}, "thin"); err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(signals.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}

func ExampleJobShouldInQueue() {
	for _, labels := range []map[string]string{nil, {"parallelism": "4"}, {"cronjob": "nightly"}} {
		fmt.Println(labels, watch.JobShouldInQueue(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Labels: labels}}))
	}
	// Output:
	// map[] true
	// map[parallelism:4] false
	// map[cronjob:nightly] false
}
