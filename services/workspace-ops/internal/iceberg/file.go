package iceberg

// +kubebuilder:rbac:groups=workspace.quintet.dev,resources=workspaceclasses,verbs=create;patch
// +kubebuilder:rbac:groups="",namespace=quintet-system,resources=secrets,verbs=create;patch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

const (
	flagName    = "iceberg-config"
	defaultPath = "/etc/iceberg/integrate.yaml"
	// reread is how soon a change to the file is seen. A mounted file sends no event.
	reread = 15 * time.Second
)

// File is the flag --iceberg-config, and the controller that keeps what its file yields.
type File struct {
	path  string
	flags *pflag.FlagSet

	manager *manager.Manager
	// warned are the warnings that are in the log already.
	warned []string
}

// AddFlag adds the flag.
func (f *File) AddFlag(flags *pflag.FlagSet) {
	f.flags = flags
	flags.StringVar(&f.path, flagName, defaultPath, "iceberg's configuration `file`, which yields WorkspaceClass "+ClassName+"; the default may be missing, and \"\" is none")
}

// Validate reads the file once, so that a bad one stops the start.
func (f *File) Validate() error {
	if f.path == "" {
		return nil
	}
	_, err := f.read("")
	if errors.Is(err, fs.ErrNotExist) && !f.flags.Changed(flagName) {
		f.path, err = "", nil
	}
	return err
}

func (f *File) read(home string) (objects Objects, err error) {
	text, err := os.ReadFile(f.path)
	if err != nil {
		return objects, fmt.Errorf("--%s: %w", flagName, err)
	}
	config, err := Parse(text)
	if err == nil {
		objects, err = config.Objects(home)
	}
	if err != nil {
		return objects, fmt.Errorf("--%s %s: %w", flagName, f.path, err)
	}
	return objects, nil
}

// Setup adds the controller, if there is a file.
func (f *File) Setup(m *manager.Manager) error {
	if f.path == "" {
		return nil
	}
	f.manager = m
	request := reconcile.Request{NamespacedName: client.ObjectKey{Name: ClassName}}
	ours := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		if object.GetLabels()[Label] == "" || object.GetNamespace() != "" && object.GetNamespace() != m.Options.ServiceNamespace {
			return nil
		}
		return []reconcile.Request{request}
	})
	return m.NewController(flagName).
		Watches(&v1alpha1.WorkspaceClass{}, ours).
		Watches(&corev1.Secret{}, ours).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			queue.Add(request)
			return nil
		})).
		Complete(f)
}

// Reconcile deletes nothing: a file that is lost or spoilt leaves the class as it was.
func (f *File) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var class v1alpha1.WorkspaceClass
	if err := f.manager.GetClient().Get(ctx, request.NamespacedName, &class); client.IgnoreNotFound(err) != nil || scope.Paused(&class) {
		return reconcile.Result{}, err
	}
	objects, err := f.read(f.manager.Options.ServiceNamespace)
	if err != nil {
		return reconcile.Result{}, err
	}
	for _, warning := range objects.Warnings {
		if !slices.Contains(f.warned, warning) {
			log.FromContext(ctx).Info("Part of iceberg's configuration is not used", "file", f.path, "warning", warning)
		}
	}
	f.warned = objects.Warnings

	_, err = f.manager.Applier.Apply(ctx, apply.Set{
		// What the file does not say is only a starting point, which an admin may change.
		Objects: append(apply.Objects(objects.Secrets...), apply.Object{
			Object: objects.Class, Keep: []string{"spec.environments", "spec.upstreamVhost", "spec.kubesphere.enabled"},
		}),
		Owns: func(live client.Object) bool { return live.GetLabels()[Label] == "true" },
	})
	if err != nil {
		return reconcile.Result{}, fmt.Errorf("--%s: %w", flagName, err)
	}
	return reconcile.Result{RequeueAfter: reread}, nil
}
