package manager

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"quintet.dev/shared/version"
)

const preflightTimeout = 10 * time.Second

func loadConfig(s Service, kubeconfig string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; pass --kubeconfig, set KUBECONFIG, or run in a pod")
	} else if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig (--kubeconfig): %w", err)
	}
	config.UserAgent = s.objectName() + "/" + version.String()
	// The server's priority and fairness limits us, and --concurrency does.
	config.QPS = -1
	return config, nil
}

// preflight fails at once, with the cause, where a manager would wait for its caches.
// It returns the service's scheme for this cluster.
func preflight(config *rest.Config, s Service, controllers []Controller) (*runtime.Scheme, error) {
	config = rest.CopyConfig(config)
	config.Timeout = preflightTimeout
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig (--kubeconfig): %w", err)
	}
	if _, err := server.ServerResourcesForGroupVersion("v1"); apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("the API server at %s refuses our credentials: %w", config.Host, err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot reach the API server at %s: %w; check that it runs, and --kubeconfig", config.Host, err)
	}
	served := func(kind schema.GroupVersionKind) (bool, error) {
		list, err := server.ServerResourcesForGroupVersion(kind.GroupVersion().String())
		if apierrors.IsNotFound(err) {
			return false, nil
		} else if err != nil {
			return false, fmt.Errorf("asking the API server at %s about %s: %w", config.Host, kind.GroupVersion(), err)
		}
		return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind }), nil
	}

	scheme := runtime.NewScheme()
	if s.SchemeFor != nil {
		err = s.SchemeFor(scheme, served)
	} else {
		err = s.AddToScheme(scheme)
	}
	if err := errors.Join(err, clientgoscheme.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return scheme, checkNeeds(scheme, controllers, served)
}

func checkNeeds(scheme *runtime.Scheme, controllers []Controller, served func(schema.GroupVersionKind) (bool, error)) error {
	var missing []string
	for _, controller := range controllers {
		for _, object := range controller.Needs {
			kind, err := apiutil.GVKForObject(object, scheme)
			if err != nil {
				return err
			}
			if ok, err := served(kind); err != nil {
				return err
			} else if !ok {
				missing = append(missing, fmt.Sprintf("%s (%s)", kind.Kind, kind.GroupVersion()))
			}
		}
	}
	if len(missing) > 0 {
		slices.Sort(missing)
		return fmt.Errorf("the cluster has no CRD for %s; install what is missing (Quintet's own CRDs are in deploy/crds), "+
			"or leave out the controllers that need it with --controllers", strings.Join(slices.Compact(missing), ", "))
	}
	return nil
}
