// Package programs finds, installs and builds what a sandbox runs.
//
// It imports little, so that it compiles in seconds on a new machine and can then
// install programs while everything else compiles.
package programs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

// Services are the names of Quintet's services.
var Services = []string{"ytsaurus", "workspace-ops", "dataset-watch", "edge-apps", "aws-pools"}

// beside lists what a service needs in a sandbox, besides a control plane.
var beside = map[string][]string{
	"ytsaurus":      {"yt-standin"},
	"workspace-ops": {"gitea", "harbor-standin"},
	"aws-pools":     {"moto_server", "cluster-api", "capa-standin"},
}

// ForSandbox returns the programs that a sandbox with these services runs.
func ForSandbox(services []string) ([]string, error) {
	names := []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "kwok"}
	for _, service := range services {
		if !slices.Contains(Services, service) {
			return nil, fmt.Errorf("there is no service %q; choose from %s", service, strings.Join(Services, " "))
		}
		names = append(append(names, service), beside[service]...)
	}
	return names, nil
}

// Installer provides programs by name.
type Installer struct {
	// Root is the checkout.
	Root string
	// Cache holds what is installed, for all checkouts.
	Cache string
	// Progress, if set, is told of each slow step.
	Progress *Progress
	// Built has Quintet's own binaries taken from bin/ as they are.
	Built bool
}

// NewInstaller returns an Installer for the checkout around the working directory.
func NewInstaller(progress *Progress) (*Installer, error) {
	root, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	for !exists(filepath.Join(root, "tools", "etcd", "go.mod")) {
		if root == filepath.Dir(root) {
			return nil, errors.New("the working directory is not inside a checkout of Quintet")
		}
		root = filepath.Dir(root)
	}
	cache, err := cacheDir()
	return &Installer{Root: root, Cache: cache, Progress: progress}, err
}

func cacheDir() (string, error) {
	if dir := os.Getenv("QUINTET_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	if os.Geteuid() == 0 {
		// Gitea runs as another user, who cannot enter root's home.
		return "/var/cache/quintet", nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "quintet"), err
}

// Ensure returns the paths of the named programs. It installs packages while it compiles.
func (in *Installer) Ensure(ctx context.Context, names ...string) (map[string]string, error) {
	var packaged, tools, own []string
	for _, name := range names {
		switch {
		case packageOf(name) != nil:
			packaged = append(packaged, name)
		case goTools[name].module != "":
			tools = append(tools, name)
		case binaries[name].module != "":
			own = append(own, name)
		default:
			return nil, fmt.Errorf("there is no program %q", name)
		}
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var mu sync.Mutex
	paths := map[string]string{}
	each := func(names []string, find func(context.Context, string) (string, error)) {
		for _, name := range names {
			path, err := find(ctx, name)
			if err != nil {
				cancel(err)
				return
			}
			mu.Lock()
			paths[name] = path
			mu.Unlock()
		}
	}
	var group sync.WaitGroup
	group.Go(func() { each(packaged, in.packaged) })
	// One build at a time: two would compile the libraries that they share twice.
	if err := in.build(ctx, own); err != nil {
		cancel(err)
	}
	each(own, func(_ context.Context, name string) (string, error) { return filepath.Join(in.Root, "bin", name), nil })
	each(tools, in.goTool)
	group.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return paths, nil
}

// once calls install unless marker exists. Other processes that want the same wait.
func (in *Installer) once(ctx context.Context, marker, step string, install func() error) error {
	if exists(marker) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(marker), 0o755); err != nil {
		return fmt.Errorf("%w; set QUINTET_CACHE to a folder that you can write", err)
	}
	defer in.Progress.Step(step)()
	lock := flock.New(marker + ".lock")
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return err
	}
	defer lock.Close()
	if exists(marker) {
		return nil
	}
	return install()
}

// output runs a command. Its error has what the command said.
func output(command *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	command.WaitDelay = lockPoll
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(command.Args, " "), err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
