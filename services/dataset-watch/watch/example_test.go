package watch_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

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

// A pod is queued once only its FUSE sidecar keeps it running.
func ExampleShouldInQueue() {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"serverless.fluid.io/inject": "true", "done.sidecar.fluid.io/inject": "true"}},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "fluid-fuse-0"}, {Name: "train"}}},
		Status: corev1.PodStatus{
			Phase:             corev1.PodRunning,
			ContainerStatuses: []corev1.ContainerStatus{{Name: "fluid-fuse-0", State: running}, {Name: "train", State: running}},
		},
	}
	fmt.Println("while the app runs:", watch.ShouldInQueue(pod))
	pod.Status.ContainerStatuses[1].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
	fmt.Println("after it has ended:", watch.ShouldInQueue(pod))
	// Output:
	// while the app runs: false
	// after it has ended: true
}

// This is a whole program, for a pod with $MY_POD_NAMESPACE set. It serves a webhook behind the
// Service my-webhook, renews its certificate, and keeps the API server trusting it.
func ExampleSetupWatcherForWebhook() {
	cluster, certDir := config.GetConfigOrDie(), filepath.Join(os.TempDir(), "webhook")
	uncached, err := client.New(cluster, client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	mgr, err := manager.New(cluster, manager.Options{WebhookServer: webhook.NewServer(webhook.Options{CertDir: certDir})})
	if err != nil {
		log.Fatal(err)
	}
	certificates := watch.NewCertificateBuilder(uncached, mgr.GetLogger())
	ca, err := certificates.BuildOrSyncCABundle("my-webhook", certDir)
	if err != nil {
		log.Fatal(err)
	}
	if err := watch.SetupWatcherForWebhook(mgr, certificates, ca); err != nil {
		log.Fatal(err)
	}
	allow := admission.HandlerFunc(func(context.Context, admission.Request) admission.Response { return admission.Allowed("") })
	mgr.GetWebhookServer().Register("/mutate", &admission.Webhook{Handler: allow})
	if err := mgr.Start(signals.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
