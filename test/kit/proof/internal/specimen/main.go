// Command specimen is a small controller on which the proof kit is tested. It is sound
// unless --bug gives it one of the faults that the kit must find.
//
// A Gadget gets a ConfigMap with its words, and one thing in an outside system.
package main

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var (
	bug       = flag.String("bug", "", "the fault to have")
	thingsURL = flag.String("things", "", "the outside system")
	shard     = flag.String("watch-filter", "", "")
	elect     = flag.Bool("leader-elect", false, "")
	home      = flag.String("service-namespace", "", "")
	resync    = flag.Duration("sync-period", time.Hour, "")
)

func main() {
	for _, unused := range []string{"webhook-port", "metrics-bind-address", "health-probe-bind-address"} {
		flag.String(unused, "", "")
	}
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	addGadget(scheme.Scheme)
	lease := 4 * time.Second
	if *bug == "never-takes-over" {
		lease = time.Hour
	}
	m, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics: metricsserver.Options{BindAddress: "0"}, Cache: cache.Options{SyncPeriod: resync},
		LeaderElection: *elect, LeaderElectionID: *shard, LeaderElectionNamespace: *home,
		LeaseDuration: &lease, RenewDeadline: new(3500 * time.Millisecond), RetryPeriod: new(500 * time.Millisecond),
	})
	if err != nil {
		return err
	}

	options := controller.Options{MaxConcurrentReconciles: 4}
	outside := things{url: *thingsURL, client: &http.Client{Timeout: 3 * time.Second}}
	switch *bug {
	case "hot-loop":
		options.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](0, 0)
	case "one-worker":
		options.MaxConcurrentReconciles = 1
	case "no-deadline":
		outside.client.Timeout = 0
	}
	builder := ctrl.NewControllerManagedBy(m).For(&Gadget{}).WithOptions(options)
	if *bug != "no-watch" {
		builder = builder.Owns(&corev1.ConfigMap{})
	}
	r := &gadgets{client: client.WithFieldOwner(m.GetClient(), "quintet-specimen"), things: outside}
	if err := builder.Complete(reconcile.AsReconciler(m.GetClient(), r)); err != nil {
		return err
	}
	return m.Start(ctrl.SetupSignalHandler())
}
