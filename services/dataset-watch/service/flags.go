package service

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"quintet.dev/services/dataset-watch/internal/plan"
)

type flags struct {
	plan.Settings
	configStorage string
	podNetworks   []string
}

func (f *flags) add(set *pflag.FlagSet) {
	set.StringVar(&f.MountRoot, "mount-root", f.MountRoot, "`folder` on each node under which new datasets are mounted")
	set.StringSliceVar(&f.LocalRoots, "local-roots", f.LocalRoots, "`folders` of a node under which a Dataset may name a host path")
	set.StringVar(&f.configStorage, "fuse-config-storage", cmp.Or(os.Getenv("THIN_FUSE_CONFIG_STORAGE"), "configmap"),
		"`kind` that holds a new runtime's config.json: configmap, or secret to put Secrets' values in it; also $THIN_FUSE_CONFIG_STORAGE")
	set.StringVar(&f.MountImage, "mount-image", f.MountImage, "`image` of the built-in profile, the operations' Jobs and the prefetcher")
	set.StringSliceVar(&f.MountPullSecrets, "mount-image-pull-secrets", nil, "`names` of the Secrets, in each Dataset's namespace, that pull that image")
	set.BoolVar(&f.AllowEnvAuth, "allow-env-auth", false, "let any Dataset use its node's own cloud credentials, with the option rclone.env_auth")
	set.StringVar(&f.SidecarMode, "sidecar-mode", sidecarModeFromEnv(f.SidecarMode),
		"`mode` of FUSE sidecars: native, legacy, or auto for native from Kubernetes 1.29; also $FUSE_SIDECAR_INJECTION_MODE")
	set.DurationVar(&f.AutoRuntimeDelay, "auto-runtime-delay", f.AutoRuntimeDelay, "how long a new Dataset waits for a runtime before it gets the built-in one")
	set.DurationVar(&f.StatisticsInterval, "statistics-interval", f.StatisticsInterval, "how often the built-in profile's FUSE pods are asked for their figures")
	set.StringSliceVar(&f.podNetworks, "pod-networks", strings.FieldsFunc(os.Getenv("QUINTET_POD_NETWORKS"), func(r rune) bool { return r == ',' }),
		"ask only FUSE pods whose address is in these `CIDRs` (default: any); also $QUINTET_POD_NETWORKS")
}

// sidecarModeFromEnv reads Fluid's variable.
func sidecarModeFromEnv(fallback string) string {
	switch os.Getenv("FUSE_SIDECAR_INJECTION_MODE") {
	case "native-sidecar":
		return "native"
	case "legacy":
		return "legacy"
	}
	return fallback
}

func (f *flags) validate() error {
	for _, root := range f.LocalRoots {
		if !path.IsAbs(root) {
			return fmt.Errorf("--local-roots %q: give absolute paths", root)
		}
	}
	for _, name := range f.MountPullSecrets {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return fmt.Errorf("--mount-image-pull-secrets %q: give the names of Secrets", name)
		}
	}
	f.PodNetworks = nil
	for _, text := range f.podNetworks {
		network, err := netip.ParsePrefix(text)
		if err != nil {
			return fmt.Errorf("--pod-networks %q: give ranges such as 10.244.0.0/16", text)
		}
		f.PodNetworks = append(f.PodNetworks, network)
	}
	f.ConfigInSecret = strings.EqualFold(f.configStorage, "secret")
	switch {
	case !path.IsAbs(f.MountRoot):
		return fmt.Errorf("--mount-root %q: give an absolute path", f.MountRoot)
	case !f.ConfigInSecret && !strings.EqualFold(f.configStorage, "configmap"):
		return fmt.Errorf("--fuse-config-storage %q: choose configmap or secret", f.configStorage)
	case f.MountImage == "" || strings.ContainsAny(f.MountImage, " \t\n"):
		return fmt.Errorf("--mount-image %q: give an image's name, with its tag or digest", f.MountImage)
	case !slices.Contains([]string{"auto", "native", "legacy"}, f.SidecarMode):
		return fmt.Errorf("--sidecar-mode %q: choose auto, native or legacy", f.SidecarMode)
	case f.AutoRuntimeDelay < 0:
		return fmt.Errorf("--auto-runtime-delay %s: it cannot be negative", f.AutoRuntimeDelay)
	case f.StatisticsInterval < time.Second:
		return fmt.Errorf("--statistics-interval %s: it must be at least 1s", f.StatisticsInterval)
	}
	return nil
}
