package manager

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Options are the flags that every service takes.
type Options struct {
	Kubeconfig string
	// Namespaces limits the namespaced objects that are served. Empty means all.
	Namespaces []string
	// ServiceNamespace is the service's own, for its lease and its Secrets.
	ServiceNamespace       string
	WatchFilter            string
	Controllers            []string
	Concurrency            int
	SyncPeriod             time.Duration
	LeaderElect            bool
	MetricsBindAddress     string
	MetricsSecure          bool
	ProfilerAddress        string
	HealthProbeBindAddress string
	WebhookHost            string
	WebhookPort            int
	LogLevel               string
	LogFormat              string
}

func (o *Options) addFlags(flags *pflag.FlagSet, s Service) {
	flags.StringVar(&o.Kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: $KUBECONFIG, ~/.kube/config, or the pod's ServiceAccount)")
	flags.StringSliceVar(&o.Namespaces, "namespace", nil, "serve only this `namespace`; may be repeated (default: all)")
	flags.StringVar(&o.ServiceNamespace, "service-namespace", podNamespace(), "the service's own `namespace`, which holds its lease and Secrets (default: the pod's, or else quintet-system)")
	// The help must read the same wherever it is printed.
	flags.Lookup("service-namespace").DefValue = ""
	flags.StringVar(&o.WatchFilter, "watch-filter", "", "serve only objects whose label "+s.ShardLabel+" has this `value`")
	flags.StringSliceVar(&o.Controllers, "controllers", []string{"*"}, "`names` of the controllers to run: * is all, -NAME leaves one out; from "+controllerNames(s.Controllers))
	flags.IntVar(&o.Concurrency, "concurrency", 10, "objects that each controller works on at once")
	flags.DurationVar(&o.SyncPeriod, "sync-period", 10*time.Hour, "how often every object is looked at again without an event")
	flags.BoolVar(&o.LeaderElect, "leader-elect", false, "work only while holding the lease, so that replicas can stand by")
	flags.StringVar(&o.MetricsBindAddress, "metrics-bind-address", ":8080", "`address` of /metrics; 0 is off")
	flags.BoolVar(&o.MetricsSecure, "metrics-secure", false, "serve metrics over HTTPS, and only to bearer tokens that may get /metrics")
	flags.StringVar(&o.ProfilerAddress, "profiler-address", "", "`address` of Go's profiles at /debug/pprof, which anyone who reaches it can read (default: off)")
	flags.StringVar(&o.HealthProbeBindAddress, "health-probe-bind-address", ":8081", "`address` of /healthz and /readyz; 0 is off")
	flags.StringVar(&o.WebhookHost, "webhook-host", "", "`address` that the webhooks listen on (default: all)")
	flags.IntVar(&o.WebhookPort, "webhook-port", 9443, "`port` of the webhooks; 0 is off")
	flags.StringVar(&o.LogLevel, "log-level", "info", "`level`: debug, info or error")
	flags.StringVar(&o.LogFormat, "log-format", "text", "`format`: text or json")
}

func podNamespace() string {
	mounted, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	return cmp.Or(strings.TrimSpace(string(mounted)), "quintet-system")
}

func (o *Options) validate() error {
	for _, namespace := range o.Namespaces {
		if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
			return fmt.Errorf("--namespace %q: %s", namespace, problems[0])
		}
	}
	if problems := validation.IsDNS1123Label(o.ServiceNamespace); len(problems) > 0 {
		return fmt.Errorf("--service-namespace %q: %s", o.ServiceNamespace, problems[0])
	}
	if problems := validation.IsValidLabelValue(o.WatchFilter); len(problems) > 0 {
		return fmt.Errorf("--watch-filter %q: give the label's value alone; %s", o.WatchFilter, problems[0])
	}
	switch {
	case o.Concurrency < 1:
		return fmt.Errorf("--concurrency %d: it must be at least 1", o.Concurrency)
	case o.SyncPeriod < time.Second:
		return fmt.Errorf("--sync-period %s: it must be at least 1s", o.SyncPeriod)
	case o.WebhookPort < 0 || o.WebhookPort > 65535:
		return fmt.Errorf("--webhook-port %d: give a port up to 65535, or 0 for no webhooks", o.WebhookPort)
	case !isAddress(o.MetricsBindAddress):
		return fmt.Errorf("--metrics-bind-address %q: give HOST:PORT, :PORT, or 0 for none", o.MetricsBindAddress)
	case o.ProfilerAddress != "" && !isAddress(o.ProfilerAddress):
		return fmt.Errorf("--profiler-address %q: give HOST:PORT, such as localhost:6060", o.ProfilerAddress)
	case !isAddress(o.HealthProbeBindAddress):
		return fmt.Errorf("--health-probe-bind-address %q: give HOST:PORT, :PORT, or 0 for none", o.HealthProbeBindAddress)
	}
	return nil
}

func isAddress(address string) bool {
	_, _, err := net.SplitHostPort(address)
	return address == "0" || err == nil
}

// pick returns the controllers that --controllers names. With only exclusions, it
// starts from all.
func pick(all []Controller, names []string) ([]Controller, error) {
	chosen := map[string]bool{}
	everything := !slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, "-") })
	for _, entry := range names {
		if entry == "*" {
			everything = true
			continue
		}
		name, exclude := strings.CutPrefix(entry, "-")
		i := slices.IndexFunc(all, func(c Controller) bool {
			return slices.ContainsFunc(append([]string{c.Name}, c.Aliases...), func(known string) bool { return strings.EqualFold(known, name) })
		})
		if i < 0 {
			return nil, fmt.Errorf("--controllers: there is no controller %q; choose from %s", name, controllerNames(all))
		}
		chosen[all[i].Name] = !exclude
	}
	return slices.DeleteFunc(slices.Clone(all), func(c Controller) bool {
		on, named := chosen[c.Name]
		return !on && (named || !everything)
	}), nil
}

func controllerNames(all []Controller) string {
	names := make([]string, len(all))
	for i, c := range all {
		names[i] = c.Name
	}
	return strings.Join(names, ", ")
}
