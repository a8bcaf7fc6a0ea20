package programs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// goProgram is a main package, and the folder of the module that builds it.
type goProgram struct{ module, pkg string }

// goTools are others' programs, pinned by tool directives.
var goTools = map[string]goProgram{
	"etcd":        {"tools/etcd", "go.etcd.io/etcd/server/v3"},
	"kwok":        {"tools", "sigs.k8s.io/kwok/cmd/kwok"},
	"cluster-api": {"tools", "sigs.k8s.io/cluster-api/core"},
}

// binaries are Quintet's own. Each is named after its folder.
var binaries = func() map[string]goProgram {
	all := map[string]goProgram{
		"kubectl-quintet": {"cli", "cmd/kubectl-quintet"},
		"release":         {"deploy", "cmd/release"},
		"bench":           {"test/system", "cmd/bench"},
		"sandbox":         {"test/system", "cmd/sandbox"},
		"capa-standin":    {"services/aws-pools", "test/cmd/capa-standin"},
		"harbor-standin":  {"services/workspace-ops", "test/cmd/harbor-standin"},
		"yt-standin":      {"services/ytsaurus", "test/cmd/yt-standin"},
	}
	for _, service := range Services {
		all[service] = goProgram{"services/" + service, "."}
	}
	return all
}()

// goCommand sets the build flags that everything here uses, so one build cache serves all.
func (in *Installer) goCommand(ctx context.Context, module string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "go", args...)
	command.Dir = filepath.Join(in.Root, module)
	command.Env = append(command.Environ(), "CGO_ENABLED=0")
	if strings.HasPrefix(module, "tools") {
		command.Env = append(command.Env, "GOWORK=off")
	}
	return command
}

func (in *Installer) goTool(ctx context.Context, name string) (string, error) {
	tool := goTools[name]
	pins, err := os.ReadFile(filepath.Join(in.Root, tool.module, "go.mod"))
	if err != nil {
		return "", err
	}
	binary := filepath.Join(in.Cache, "go", fmt.Sprintf("%.6x", sha256.Sum256(pins)), name)
	return binary, in.once(ctx, binary, "Compiling "+name, func() error {
		if _, err := output(in.goCommand(ctx, tool.module, "build", "-trimpath", "-buildvcs=false", "-o", binary+".new", tool.pkg)); err != nil {
			return err
		}
		return os.Rename(binary+".new", binary)
	})
}

// ToolSource returns the folder with the source of a module that tools/go.mod pins.
func (in *Installer) ToolSource(ctx context.Context, module string) (string, error) {
	if _, err := output(in.goCommand(ctx, "tools", "mod", "download", module)); err != nil {
		return "", err
	}
	return output(in.goCommand(ctx, "tools", "list", "-m", "-f", "{{.Dir}}", module))
}

// build brings the named binaries in bin/ up to date.
func (in *Installer) build(ctx context.Context, names []string) error {
	if in.Built || len(names) == 0 {
		return nil
	}
	bin := filepath.Join(in.Root, "bin")
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	defer in.Progress.Step("Building " + strings.Join(names, ", "))()

	// In the workspace one command builds all, which shares the work and is faster.
	byModule := map[string][]string{}
	// Sorted, so that two processes take the locks in the same order.
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		lock := flock.New(filepath.Join(bin, "."+name+".lock"))
		if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
			return err
		}
		defer lock.Close()
		binary, module := binaries[name], "."
		if os.Getenv("GOWORK") == "off" {
			module = binary.module
		}
		byModule[module] = append(byModule[module], path.Join("quintet.dev", binary.module, binary.pkg))
	}
	for module, packages := range byModule {
		// Linking is most of a rebuild, and debug information is half of that.
		args := append([]string{"build", "-trimpath", "-buildvcs=false", "-tags=grpcnotrace", "-ldflags=-s -w", "-o", bin + "/"}, packages...)
		if _, err := output(in.goCommand(ctx, module, args...)); err != nil {
			return err
		}
	}
	return nil
}
