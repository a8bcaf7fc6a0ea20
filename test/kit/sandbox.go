// Package kit starts a sandbox: a real Kubernetes control plane on loopback, with
// simulated nodes, Quintet's services as processes, and what those talk to.
//
// Tests and make run use the same sandbox. A suite starts one, and stops it at its end:
//
//	sandbox, err := kit.Start(ctx, kit.Options{Services: []string{"edge-apps"}})
//	DeferCleanup(sandbox.Stop)
package kit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/test/kit/internal/process"
	"quintet.dev/test/kit/programs"
)

const (
	// Namespace holds the services' accounts, leases and Secrets.
	Namespace = "quintet-system"
	// HoldAnnotation keeps a pod Pending until it is removed.
	HoldAnnotation = "sandbox.quintet.dev/hold"
)

// Options choose what a sandbox runs.
type Options struct {
	// Services are started, with their CRDs, RBAC and webhooks and what they talk to.
	Services []string
	// CRDs are further files or folders, installed before the garbage collector starts.
	// It takes half a minute to notice later ones.
	CRDs []string
	// Dir makes a lasting sandbox there: its processes outlive this one, and a later Start
	// only adds what is missing. Without it the sandbox is temporary.
	Dir string
	// Built has Quintet's binaries taken from bin/ as they are.
	Built bool
	// Bare starts etcd and the API server alone, for measuring. Services is left empty:
	// the caller adds what it needs with [Sandbox.Surround] and [Sandbox.Install].
	Bare     bool
	Progress *programs.Progress
}

// Sandbox is a running sandbox.
type Sandbox struct {
	// Root is the checkout, and Dir has the sandbox's state and logs.
	Root, Dir string
	// Kubeconfig and Config are an administrator's.
	Kubeconfig string
	Config     *rest.Config
	// Gitea and Harbor are set if workspace-ops runs, MotoURL and OCMURL if aws-pools does, and
	// YTsaurusURL if ytsaurus does.
	Gitea       Gitea
	Harbor      Harbor
	MotoURL     string
	OCMURL      string
	YTsaurusURL string

	installer *programs.Installer
	progress  *programs.Progress
	paths     map[string]string
	processes process.Table
	client    client.Client
	portsMu   sync.Mutex
	bare      bool
}

// Start installs and builds what is missing, and returns once everything is ready. If
// that fails, nothing is left running, unless the sandbox was running before.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	// With no logger, controller-runtime prints a stack trace. One that the caller has set stays.
	log.SetLogger(logr.Discard())
	names, err := programs.ForSandbox(options.Services)
	if err != nil {
		return nil, err
	}
	installer, err := programs.NewInstaller(options.Progress)
	if err != nil {
		return nil, err
	}
	installer.Built = options.Built
	s := &Sandbox{Root: installer.Root, installer: installer, progress: options.Progress, bare: options.Bare}
	if s.paths, err = installer.Ensure(ctx, names...); err != nil {
		return nil, err
	}
	if options.Dir == "" {
		s.Dir, err = os.MkdirTemp("", "quintet-sandbox-")
	} else {
		s.Dir, err = filepath.Abs(options.Dir)
	}
	if err != nil {
		return nil, err
	}
	s.processes = process.Table{Dir: s.Dir, Detach: options.Dir != ""}

	resumed := Running(s.Dir)
	if resumed {
		err = s.forgetDead()
	} else {
		err = s.reset()
	}
	if err == nil {
		err = s.start(ctx, options)
	}
	if err == nil {
		return s, nil
	}
	if !resumed {
		err = errors.Join(err, s.Stop())
	}
	return nil, err
}

func (s *Sandbox) start(ctx context.Context, options Options) error {
	// Outside systems need no cluster, so they start beside it.
	group, groupCtx := errgroup.WithContext(ctx)
	for _, name := range options.Services {
		if start := recipes[name].outside; start != nil {
			group.Go(func() error { return start(groupCtx, s) })
		}
	}
	group.Go(func() error {
		if err := s.startAPIServer(groupCtx); err != nil {
			return err
		}
		if err := s.install(groupCtx, options); err != nil || s.bare {
			return err
		}
		return s.startControllers(groupCtx)
	})
	if err := group.Wait(); err != nil {
		return err
	}

	group, groupCtx = errgroup.WithContext(ctx)
	for _, name := range options.Services {
		group.Go(func() error { return s.bringUp(groupCtx, name) })
	}
	return group.Wait()
}

// forgetDead reports the processes that have died, so that they can be started again.
func (s *Sandbox) forgetDead() error {
	if err := s.Died(); err != nil {
		s.progress.Printf("%v", err)
	}
	for _, name := range s.processes.Names() {
		if !s.processes.Running(name) {
			if err := s.processes.Stop(name, syscall.SIGKILL); err != nil {
				return err
			}
		}
	}
	return nil
}

// reset clears what an earlier sandbox left in the folder.
func (s *Sandbox) reset() error {
	if err := s.forgetDead(); err != nil {
		return err
	}
	if err := errors.Join(Stop(s.Dir), os.RemoveAll(filepath.Join(s.Dir, "logs"))); err != nil {
		return err
	}
	for _, folder := range []string{"bin", "logs", "state/home", "state/ports", "state/applied"} {
		if err := os.MkdirAll(filepath.Join(s.Dir, folder), 0o700); err != nil {
			return err
		}
	}
	return os.Symlink(s.paths["kubectl"], filepath.Join(s.Dir, "bin", "kubectl"))
}

// state returns a path among the things that go when the sandbox stops.
func (s *Sandbox) state(parts ...string) string {
	return filepath.Join(append([]string{s.Dir, "state"}, parts...)...)
}

// Running reports whether any process of the sandbox in dir is alive.
func Running(dir string) bool {
	table := process.Table{Dir: dir}
	return slices.ContainsFunc(table.Names(), table.Running)
}

// Stop ends the processes of the sandbox in dir, and removes its state. The logs stay.
func Stop(dir string) error {
	table := process.Table{Dir: dir}
	var errs []error
	for _, name := range table.Names() {
		// No data is kept, so there is nothing for a graceful stop to save.
		errs = append(errs, table.Stop(name, syscall.SIGKILL))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if elsewhere, err := os.Readlink(filepath.Join(dir, "state", giteaFolder)); err == nil {
		errs = append(errs, os.RemoveAll(elsewhere))
	}
	for _, name := range []string{"state", "run", "bin", "kubeconfig"} {
		errs = append(errs, os.RemoveAll(filepath.Join(dir, name)))
	}
	return errors.Join(errs...)
}

// Stop ends the sandbox. A temporary one's logs go too, unless QUINTET_KEEP_LOGS is set.
func (s *Sandbox) Stop() error {
	if err := Stop(s.Dir); err != nil || s.processes.Detach {
		return err
	}
	if os.Getenv("QUINTET_KEEP_LOGS") != "" {
		fmt.Fprintln(os.Stderr, "The sandbox's logs are in", filepath.Join(s.Dir, "logs"))
		return nil
	}
	return os.RemoveAll(s.Dir)
}

// Died returns an error, with the end of its log, for each process that has died.
func (s *Sandbox) Died() error { return s.processes.Died() }

// Log returns all that a process has printed.
func (s *Sandbox) Log(name string) string {
	content, err := os.ReadFile(s.processes.LogFile(name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err.Error()
	}
	return string(content)
}

// NewClient returns an administrator's client, with no cache, for Kubernetes' own kinds
// and those given.
func (s *Sandbox) NewClient(kinds ...func(*runtime.Scheme) error) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(append(kinds, clientgoscheme.AddToScheme)...)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return client.NewWithWatch(s.Config, client.Options{Scheme: scheme})
}
