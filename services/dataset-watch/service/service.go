// Package service is dataset-watch as its binary and the command line see it.
package service

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/admission"
	"quintet.dev/services/dataset-watch/internal/controller"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/manager"
)

// AddToScheme adds the service's kinds.
func AddToScheme(scheme *runtime.Scheme) error { return fluid.AddToScheme(scheme) }

// New describes the service to [manager.Main].
func New() manager.Service {
	f := &flags{Settings: plan.DefaultSettings()}
	indexed := false
	// withIndexes has them added by whichever part that needs them is set up first.
	withIndexes := func(setup func(*manager.Manager) error) func(context.Context, *manager.Manager) error {
		return func(ctx context.Context, m *manager.Manager) error {
			if !indexed {
				indexed = true
				if err := observe.AddIndexes(ctx, m.GetFieldIndexer()); err != nil {
					return err
				}
			}
			return setup(m)
		}
	}
	core := []client.Object{&fluid.Dataset{}, &fluid.ThinRuntime{}, &fluid.ThinRuntimeProfile{}}
	return manager.Service{
		Name:        "dataset-watch",
		AddToScheme: AddToScheme,
		AddFlags:    f.add,
		Validate:    f.validate,
		Cache:       func(manager.Options) map[client.Object]cache.ByObject { return observe.CacheLimits() },
		Uncached:    []client.Object{&corev1.Secret{}},
		Controllers: []manager.Controller{
			{Name: "dataset", Needs: core, Setup: withIndexes(controller.SetupDataset)},
			{Name: "thinruntime", Needs: core, Setup: withIndexes(func(m *manager.Manager) error { return controller.SetupRuntime(m, f.Settings) })},
			{
				Name:  "operations",
				Needs: []client.Object{&fluid.DataLoad{}, &fluid.DataProcess{}, &fluid.DataMigrate{}, &fluid.DataBackup{}},
				Setup: func(_ context.Context, m *manager.Manager) error { return controller.SetupOperations(m) },
			},
		},
		Webhooks: withIndexes(func(m *manager.Manager) error { return admission.Setup(m, f.Settings) }),
	}
}

type flags struct {
	plan.Settings
	configStorage string
}

func (f *flags) add(set *pflag.FlagSet) {
	set.StringVar(&f.MountRoot, "mount-root", f.MountRoot, "`folder` on each node under which new datasets are mounted")
	set.StringSliceVar(&f.LocalRoots, "local-roots", f.LocalRoots, "`folders` of a node under which a Dataset may name a host path")
	set.StringVar(&f.configStorage, "fuse-config-storage", cmp.Or(os.Getenv("THIN_FUSE_CONFIG_STORAGE"), "configmap"),
		"`kind` that holds a new runtime's config.json: configmap, or secret to put Secrets' values in it; also $THIN_FUSE_CONFIG_STORAGE")
}

func (f *flags) validate() error {
	if !path.IsAbs(f.MountRoot) {
		return fmt.Errorf("--mount-root %q: give an absolute path", f.MountRoot)
	}
	for _, root := range f.LocalRoots {
		if !path.IsAbs(root) {
			return fmt.Errorf("--local-roots %q: give absolute paths", root)
		}
	}
	switch strings.ToLower(f.configStorage) {
	case "configmap":
	case "secret":
		f.ConfigInSecret = true
	default:
		return fmt.Errorf("--fuse-config-storage %q: choose configmap or secret", f.configStorage)
	}
	return nil
}
