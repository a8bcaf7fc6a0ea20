// Command capa-standin runs, for tests and the sandbox, the stand-in for Cluster API's
// providers, the front to moto and the stand-in for OCM.
package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/test/front"
	"quintet.dev/services/aws-pools/test/ocm"
	"quintet.dev/services/aws-pools/test/standin"
)

// rosaRegion has the instances of every ROSA cluster.
const rosaRegion = "us-east-1"

var (
	kubeconfig   = pflag.String("kubeconfig", "", "kubeconfig `file` of a throwaway cluster; it is also copied into Secrets there")
	awsEndpoint  = pflag.String("aws-endpoint", "", "`URL` of moto")
	probeAddress = pflag.String("health-probe-bind-address", "0", "`address` of /readyz; 0 is off")
	frontAddress = pflag.String("front-bind-address", "", "`address` at which to serve moto with its gaps filled")
	ocmAddress   = pflag.String("ocm-bind-address", "", "`address` at which to serve the stand-in for OCM (default: off)")
)

func main() {
	pflag.Parse()
	log.SetLogger(klog.Background())
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "capa-standin:", err)
		os.Exit(1)
	}
}

func run() error {
	// There are no defaults, so that it cannot meet a real cluster or account by mistake.
	moto, err := url.Parse(*awsEndpoint)
	if err != nil || moto.Host == "" || *kubeconfig == "" || *frontAddress == "" {
		return errors.New("it needs --kubeconfig, --front-bind-address, and moto's URL in --aws-endpoint")
	}
	content, err := selfContained(*kubeconfig)
	if err != nil {
		return fmt.Errorf("--kubeconfig: %w", err)
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(content)
	if err != nil {
		return fmt.Errorf("--kubeconfig: %w", err)
	}
	config.QPS = -1

	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), clusterv1.AddToScheme(scheme), infrav1.AddToScheme(scheme), capa.AddToScheme(scheme)); err != nil {
		return err
	}
	m, err := manager.New(config, manager.Options{Scheme: scheme, HealthProbeBindAddress: *probeAddress, Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	serve := func(name, address string, handler http.Handler) error {
		if address == "" {
			return nil
		}
		return m.Add(&manager.Server{Name: name, Server: &http.Server{Addr: address, Handler: handler, ReadHeaderTimeout: time.Minute}})
	}
	frontURL := "http://" + *frontAddress
	rosa := ocm.New(ocm.Options{Compute: ec2.NewFromConfig(standin.Config(frontURL, rosaRegion)), Region: rosaRegion})
	if err := errors.Join(serve("front", *frontAddress, front.New(moto)), serve("ocm", *ocmAddress, rosa)); err != nil {
		return err
	}
	synced := func(r *http.Request) error {
		if !m.GetCache().WaitForCacheSync(r.Context()) {
			return errors.New("the caches are not filled yet")
		}
		return nil
	}
	if err := errors.Join(m.AddReadyzCheck("caches", synced), standin.Setup(m, frontURL, content)); err != nil {
		return err
	}
	return m.Start(signals.SetupSignalHandler())
}

// selfContained returns a kubeconfig with the files that it names copied in.
func selfContained(path string) ([]byte, error) {
	config, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return nil, err
	}
	if err := clientcmdapi.FlattenConfig(config); err != nil {
		return nil, err
	}
	return clientcmd.Write(*config)
}
