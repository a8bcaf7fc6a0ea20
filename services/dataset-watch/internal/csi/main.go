// Package csi is the node plugin: it starts a dataset's FUSE pod on the node, binds its
// mount into pods, repairs the binds when that pod restarts, and clears up afterwards.
package csi

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"k8s.io/klog/v2"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/services/dataset-watch/internal/csi/mounts"
)

// Driver is the CSI driver's name, which is Fluid's.
const Driver = "fuse.csi.fluid.io"

const (
	// probePatience is how long a FUSE process has to answer one call.
	probePatience = 5 * time.Second
	// resync catches what no watch shows, such as a FUSE process that died and left its mount.
	resync = time.Minute
	// settle gathers a burst of changes into one pass.
	settle = 100 * time.Millisecond
)

type options struct {
	node, kubeconfig, kubeletRoot, hostRoot string
	mountRoots                              []string
	mountTimeout                            time.Duration
}

func parse(args []string) (options, error) {
	var o options
	flags := pflag.NewFlagSet("node-plugin", pflag.ContinueOnError)
	flags.StringVar(&o.node, "node-name", os.Getenv("NODE_NAME"), "`name` of this node; also $NODE_NAME")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "`file` to use in place of the pod's ServiceAccount")
	flags.StringVar(&o.kubeletRoot, "kubelet-root", "/var/lib/kubelet", "the kubelet's `folder`")
	flags.StringSliceVar(&o.mountRoots, "mount-root", []string{"/runtime-mnt"}, "`folders` under which datasets are mounted; nothing else is published")
	flags.StringVar(&o.hostRoot, "host-root", "/", "`folder` that shows the node's root, through which caches are removed")
	flags.DurationVar(&o.mountTimeout, "mount-timeout", 30*time.Second, "how long one call waits for a FUSE pod's mount")
	switch err := flags.Parse(args); {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; node-plugin takes only flags", flags.Arg(0))
	case o.node == "":
		return o, errors.New("--node-name is empty: give it, or set $NODE_NAME")
	case o.mountTimeout <= 0:
		return o, fmt.Errorf("--mount-timeout %s: give a time above zero", o.mountTimeout)
	case !filepath.IsAbs(o.kubeletRoot):
		return o, fmt.Errorf("--kubelet-root %q: give an absolute path", o.kubeletRoot)
	case !filepath.IsAbs(o.hostRoot):
		return o, fmt.Errorf("--host-root %q: give an absolute path", o.hostRoot)
	case len(o.mountRoots) == 0 || slices.ContainsFunc(o.mountRoots, func(root string) bool { return !filepath.IsAbs(root) }):
		return o, fmt.Errorf("--mount-root %q: give absolute paths", o.mountRoots)
	}
	return o, nil
}

func (o options) stateDir() string { return filepath.Join(o.kubeletRoot, "csi-plugins", Driver) }

type plugin struct {
	spec.UnimplementedIdentityServer
	spec.UnimplementedNodeServer
	options
	cluster *cluster
	prober  *mounts.Prober
	log     *slog.Logger

	// calls has the volumes and targets that a call is working on.
	calls sync.Map
	// binding is held from reading the mount table to changing it, and never across a call into FUSE.
	binding sync.Mutex
	// labelling keeps a sweep from undoing a label that was set after it had looked.
	labelling sync.Mutex

	recoveries, sweeps alarm
}

// Main runs the plugin until ctx ends. Published volumes stay as they are.
func Main(ctx context.Context, args []string) error {
	o, err := parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	p := &plugin{
		options: o, prober: &mounts.Prober{Patience: probePatience}, log: slog.New(slog.NewTextHandler(os.Stderr, nil)),
		recoveries: make(alarm, 1), sweeps: make(alarm, 1),
	}
	logf.SetLogger(logr.FromSlogHandler(p.log.Handler()))
	klog.SetSlogLogger(p.log)
	changed := func() {
		p.recoveries.ring()
		p.sweeps.ring()
	}
	if p.cluster, err = connect(ctx, o, changed); err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.serve(ctx) })
	group.Go(func() error { return p.cluster.cache.Start(ctx) })
	group.Go(func() error { return mounts.Watch(ctx, changed) })
	group.Go(func() error { return p.repeat(ctx, "recovery", p.recoveries, (&healer{plugin: p}).pass) })
	group.Go(func() error { return p.repeat(ctx, "sweep", p.sweeps, p.sweep) })
	return group.Wait()
}

func (p *plugin) serve(ctx context.Context) error {
	socket := filepath.Join(p.stateDir(), "csi.sock")
	if err := os.MkdirAll(p.stateDir(), 0o700); err != nil {
		return err
	}
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(p.logFailure), grpc.WaitForHandlers(true))
	spec.RegisterIdentityServer(server, p)
	spec.RegisterNodeServer(server, p)
	defer context.AfterFunc(ctx, server.Stop)()
	p.log.Info("serving", "socket", socket, "node", p.node)
	if err := server.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// logFailure leaves the request out, since it may hold Secrets.
func (p *plugin) logFailure(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	response, err := handle(ctx, request)
	if err != nil {
		p.log.Error("call failed", "method", info.FullMethod, "error", err)
	}
	return response, err
}

// alarm wakes a loop. Rings during a pass make one more pass.
type alarm chan struct{}

func (a alarm) ring() {
	select {
	case a <- struct{}{}:
	default:
	}
}

func (p *plugin) repeat(ctx context.Context, name string, woken alarm, pass func(context.Context) error) error {
	if !p.cluster.cache.WaitForCacheSync(ctx) {
		return nil
	}
	for backoff := settle; ; {
		wait := resync
		if err := pass(ctx); err != nil && ctx.Err() == nil {
			p.log.Error("will try again", "task", name, "error", err)
			backoff = min(2*backoff, resync)
			wait = backoff
		} else {
			backoff = settle
		}
		select {
		case <-ctx.Done():
			return nil
		case <-woken:
			// A bind that fails changes the mount table too, and so wakes us at once.
			time.Sleep(min(backoff, time.Second))
		case <-time.After(wait):
		}
	}
}
