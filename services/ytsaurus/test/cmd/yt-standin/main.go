// Command yt-standin plays, for tests and the sandbox, the YTsaurus clusters of a
// Kubernetes cluster whose nodes run no containers.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/services/ytsaurus/test/standin/kube"
)

var (
	kubeconfig = pflag.String("kubeconfig", "", "kubeconfig `file` of a throwaway cluster")
	address    = pflag.String("bind-address", "", "`address` of the HTTP API, and of /readyz")
	dir        = pflag.String("state-dir", "", "`folder` that keeps the trees for the next start (default: none)")
	cellDelay  = pflag.Duration("cell-delay", 100*time.Millisecond, "how long a tablet cell takes to turn healthy, and to vanish")
)

func main() {
	pflag.Parse()
	log.SetLogger(klog.Background())
	if err := run(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "yt-standin:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	// There are no defaults, so that it cannot meet a real cluster by mistake.
	if *kubeconfig == "" || *address == "" {
		return errors.New("it needs --kubeconfig and --bind-address")
	}
	if *dir != "" {
		if err := os.MkdirAll(*dir, 0o700); err != nil {
			return fmt.Errorf("--state-dir: %w", err)
		}
	}
	m, err := newManager()
	if err != nil {
		return err
	}
	server := standin.New(standin.Options{CellDelay: *cellDelay, Dir: *dir, OnBreach: func(breach standin.Breach) {
		log.Log.Error(breach, "The operator did what a real cluster might not survive")
	}})
	mux := http.NewServeMux()
	mux.Handle("/", server)
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, r *http.Request) {
		for _, kind := range []client.Object{&ytv1.Ytsaurus{}, &corev1.Pod{}, &batchv1.Job{}, &appsv1.StatefulSet{}} {
			if informer, err := m.GetCache().GetInformer(r.Context(), kind); err != nil || !informer.HasSynced() {
				http.Error(w, "the caches are not filled yet", http.StatusServiceUnavailable)
				return
			}
		}
	})
	front := &manager.Server{Name: "proxy", Server: &http.Server{Addr: *address, Handler: mux, ReadHeaderTimeout: time.Minute}}
	if err := errors.Join(m.Add(front), kube.Setup(m, server)); err != nil {
		return err
	}
	return m.Start(ctx)
}

func newManager() (manager.Manager, error) {
	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	config.QPS = -1
	scheme := runtime.NewScheme()
	cache, err := kube.Cache()
	if err := errors.Join(err, corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), batchv1.AddToScheme(scheme), ytv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return manager.New(config, manager.Options{Scheme: scheme, Cache: cache, Metrics: metricsserver.Options{BindAddress: "0"}})
}
