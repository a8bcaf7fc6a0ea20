package proof

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/test/kit"
	"quintet.dev/test/kit/internal/process"
)

const placeholder = "${RUN}"

// Run is one playing of a scenario, with names, proxies and processes of its own.
type Run struct {
	// Prefix is what ${RUN} stands for.
	Prefix string
	// Client is an administrator's, with no cache.
	Client client.Client

	bench *bench
	// ctx ends, with the cause, when the run fails.
	ctx  context.Context
	fail context.CancelCauseFunc
	// shard is the service's --watch-filter. fill and hide turn a scenario's text into the
	// run's, and back.
	shard      string
	fill, hide *strings.Replacer
	described  map[string][]string
	applied    []object
	// extraPatience is for a fault that is meant to take time.
	extraPatience time.Duration

	// processMu is held while a process is replaced, so that this is not taken for a death.
	processMu sync.Mutex
	processes process.Table
	started   int

	mu       sync.Mutex
	fault    fault
	step     int
	calls    []*call
	writes   int
	lastCall time.Time
	struck   []string
	cleanUps []func()
}

func (b *bench) newRun(ctx context.Context) (*Run, error) {
	dir, err := os.MkdirTemp(b.Sandbox.Dir, "proof-")
	if err != nil {
		return nil, err
	}
	r := &Run{
		Prefix: "r" + strings.ToLower(rand.Text()[:7]), Client: b.client,
		bench: b, described: map[string][]string{}, processes: process.Table{Dir: dir},
	}
	r.ctx, r.fail = context.WithCancelCause(ctx)
	r.shard = r.Prefix
	fill, hide := []string{placeholder, r.Prefix}, []string{r.Prefix, placeholder}
	for _, system := range b.Systems {
		address := proxy{run: r, system: system, transport: http.DefaultTransport}.serve()
		fill, hide = append(fill, system.URL, address), append(hide, address, "${"+system.Name+"}")
	}
	r.fill, r.hide = strings.NewReplacer(fill...), strings.NewReplacer(hide...)
	return r, nil
}

// close removes the run's processes, and starts the removal of its objects. Namespaces
// stay: deleting one costs the control plane more than a whole run does.
func (r *Run) close() {
	r.fail(context.Canceled)
	r.processMu.Lock()
	for _, name := range r.processes.Names() {
		_ = r.processes.Stop(name, syscall.SIGKILL)
	}
	r.processMu.Unlock()
	for _, o := range slices.Backward(r.applied) {
		if o.GetKind() != "Namespace" {
			_ = r.Client.Delete(context.WithoutCancel(r.ctx), o)
		}
	}
	for _, cleanUp := range r.cleanUps {
		cleanUp()
	}
}

func (r *Run) cleanUp(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanUps = append(r.cleanUps, do)
}

func (r *Run) processName(n int) string { return fmt.Sprintf("%s-%d", r.bench.Service, n) }

// start runs one more process of the service.
func (r *Run) start(args ...string) error {
	r.processMu.Lock()
	defer r.processMu.Unlock()
	return r.startLocked(args)
}

func (r *Run) startLocked(args []string) error {
	if r.ctx.Err() != nil {
		return context.Cause(r.ctx)
	}
	b := r.bench
	r.started++
	server := proxy{run: r, system: System{Name: kubernetes, URL: b.Sandbox.Config.Host}, transport: b.account, process: r.started}.serve()
	kubeconfig := filepath.Join(r.processes.Dir, r.processName(r.started)+".kubeconfig")
	content := fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server)
	if err := os.WriteFile(kubeconfig, []byte(content), 0o600); err != nil {
		return err
	}
	spec := process.Spec{Name: r.processName(r.started), Path: b.Program, Dir: r.processes.Dir, Env: []string{"HOME=" + r.processes.Dir}}
	for _, arg := range slices.Concat([]string{
		"--kubeconfig=" + kubeconfig, "--watch-filter=" + r.shard, "--service-namespace=" + kit.Namespace,
		"--webhook-port=0", "--metrics-bind-address=0", "--health-probe-bind-address=0",
	}, b.Args, args) {
		spec.Args = append(spec.Args, r.fill.Replace(arg))
	}
	for _, variable := range b.env {
		spec.Env = append(spec.Env, r.fill.Replace(variable))
	}
	_, err := r.processes.Start(spec)
	return err
}

// kill ends the n-th process at once.
func (r *Run) kill(n int) error {
	r.processMu.Lock()
	defer r.processMu.Unlock()
	return r.processes.Stop(r.processName(n), syscall.SIGKILL)
}

// restart kills the latest process, and starts one with nothing in memory.
func (r *Run) restart(args ...string) error {
	r.processMu.Lock()
	defer r.processMu.Unlock()
	return errors.Join(r.processes.Stop(r.processName(r.started), syscall.SIGKILL), r.startLocked(args))
}

// trouble returns why the run cannot go on, if it cannot.
func (r *Run) trouble() error {
	r.processMu.Lock()
	defer r.processMu.Unlock()
	return errors.Join(context.Cause(r.ctx), r.processes.Died())
}

func (r *Run) log() string {
	r.processMu.Lock()
	defer r.processMu.Unlock()
	return r.processes.Tail(r.processName(r.started))
}

func (r *Run) inject(f fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = f
}

// strike notes where the fault first hit, and reports whether this is that time.
func (r *Run) strike(format string, args ...any) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.struck) > 0 {
		return false
	}
	r.struck = []string{fmt.Sprintf(format, args...)}
	return true
}

// strikeAgain notes one more place where the fault hit.
func (r *Run) strikeAgain(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.struck = append(r.struck, fmt.Sprintf(format, args...))
}

func (r *Run) strikes() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.struck)
}

func (r *Run) struckAt() string { return strings.Join(r.strikes(), "; ") }

// begin records a call, and returns the fault that applies to it.
func (r *Run) begin(c *call) fault {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.step = r.step
	r.calls = append(r.calls, c)
	if c.matters() {
		r.lastCall = time.Now()
	}
	return r.fault
}

// wrote numbers a write that has had its effect, and checks the invariants before the
// service hears of it.
func (r *Run) wrote(c *call) {
	r.mu.Lock()
	if c.step >= r.bench.first {
		r.writes++
		c.number = r.writes
	}
	r.mu.Unlock()
	for i, invariant := range r.bench.scenario.Invariants {
		if err := invariant(r.ctx, r); err != nil {
			r.fail(fmt.Errorf("invariant %d broke at write %d (%s): %w", i+1, c.number, c, err))
		}
	}
}

// history returns copies of the calls so far.
func (r *Run) history() []call {
	r.mu.Lock()
	defer r.mu.Unlock()
	calls := make([]call, len(r.calls))
	for i, c := range r.calls {
		calls[i] = *c
	}
	return calls
}

// quietFor returns how long the service has not tried to write.
func (r *Run) quietFor() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.lastCall)
}
