// Package mount is the built-in profile's FUSE process. It reads the contract that every
// FUSE image gets, runs rclone on it, and keeps rclone running.
package mount

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/mount/contract"
	"quintet.dev/services/dataset-watch/internal/rclone"
	"quintet.dev/services/dataset-watch/internal/source"
)

// settings are the command line.
type settings struct {
	config, runDir, cacheDir, engine        string
	port                                    int
	cacheBytes, uid, gid                    int64
	allowEnvAuth, count, noMetrics, sidecar bool
	recheck, drainTimeout                   time.Duration
}

func parse(args []string) (settings, error) {
	var s settings
	flags := pflag.NewFlagSet("mount", pflag.ContinueOnError)
	flags.StringVar(&s.config, "config", "/etc/fluid/config/config.json", "The Dataset's mounts, and where to mount them.")
	flags.StringVar(&s.runDir, "run-dir", contract.RunDir, "A memory volume, for the keys and rclone's socket.")
	flags.StringVar(&s.cacheDir, "cache-dir", "", "The cache's folder.")
	flags.Int64Var(&s.cacheBytes, "cache-bytes", contract.DefaultCacheBytes, "The size above which the cache is trimmed.")
	flags.Int64Var(&s.uid, "uid", 0, "The user who owns the files.")
	flags.Int64Var(&s.gid, "gid", 0, "The group that owns the files.")
	flags.BoolVar(&s.allowEnvAuth, "allow-env-auth", false, "Let a source use the credentials of this pod or its node.")
	flags.BoolVar(&s.count, "count", false, "List the sources once, for their size and number of files.")
	flags.BoolVar(&s.noMetrics, "no-metrics", false, "Serve no Prometheus metrics.")
	flags.BoolVar(&s.sidecar, strings.TrimPrefix(contract.SidecarFlag, "--"), false, "Serve no port, and take a cache of one's own within --cache-dir.")
	flags.IntVar(&s.port, "port", contract.Port, "The port for readiness and statistics: on $POD_IP if that is set, else on all addresses.")
	flags.StringVar(&s.engine, "engine", "mount2", "Which of rclone's FUSE servers to run: mount2 or mount.")
	flags.DurationVar(&s.recheck, "recheck", 10*time.Second, "How often to reread the config and its Secrets, and to try failing sources.")
	flags.DurationVar(&s.drainTimeout, "drain-timeout", 10*time.Minute, "How long to wait for queued uploads before ending.")
	switch err := flags.Parse(args); {
	case err != nil:
		return s, err
	case flags.NArg() > 0:
		return s, fmt.Errorf("mount takes only flags, and got %q", flags.Arg(0))
	case !filepath.IsAbs(s.cacheDir):
		return s, errors.New("--cache-dir: give an absolute path")
	case s.cacheBytes <= 0 || s.recheck <= 0:
		return s, errors.New("--cache-bytes and --recheck must be above zero")
	case s.engine != "mount" && s.engine != "mount2":
		return s, errors.New("--engine: give mount2 or mount")
	}
	return s, nil
}

// Main mounts a Dataset until ctx ends or it is unmounted. Both are a success, once
// what was written has been uploaded.
func Main(ctx context.Context, args []string) error {
	settings, err := parse(args)
	if err != nil {
		return err
	}
	s := &supervisor{settings: settings, log: slog.New(slog.NewTextHandler(os.Stderr, nil)), wake: make(chan struct{}, 1)}
	s.stats = contract.Stats{CapacityBytes: s.cacheBytes, Problem: "the sources have not answered yet", Counting: s.count}
	// rclone makes its socket open to all, so the folder must not be.
	if err := os.MkdirAll(s.private(), 0o700); err != nil {
		return fmt.Errorf("--run-dir: %w", err)
	}
	if !s.sidecar {
		stop, err := s.serve()
		if err != nil {
			return err
		}
		defer stop()
	}
	if err := s.lockCache(ctx); err != nil {
		return unlessDone(ctx, err)
	}
	defer s.cacheLock.Close()
	return s.run(ctx)
}

func unlessDone(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

// private returns a path in the folder that only this user can enter.
func (s *settings) private(name ...string) string {
	return filepath.Join(s.runDir, "mount", filepath.Join(name...))
}

// job is one reading of the config and its Secrets.
type job struct {
	*rclone.Config
	target   string
	writable bool
	flags    []string
}

func (j *job) same(other *job) bool {
	return j.Digest == other.Digest && j.Remote == other.Remote && j.writable == other.writable
}

func (s *settings) load(ctx context.Context) (*job, error) {
	content, err := os.ReadFile(s.config)
	if err != nil {
		return nil, err
	}
	var file struct {
		Mounts      []fluid.Mount                       `json:"mounts"`
		TargetPath  string                              `json:"targetPath"`
		AccessModes []corev1.PersistentVolumeAccessMode `json:"accessModes"`
	}
	if err := json.Unmarshal(content, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", s.config, err)
	}
	if !filepath.IsAbs(file.TargetPath) {
		return nil, fmt.Errorf("%s: targetPath must be an absolute path", s.config)
	}
	// Whoever may write the config, as in a reference's namespace, must not mount over this container's programs.
	if point := os.Getenv("MOUNT_POINT"); point != "" && filepath.Clean(point) != filepath.Clean(file.TargetPath) {
		return nil, fmt.Errorf("%s: targetPath must be $MOUNT_POINT, which is %s", s.config, point)
	}
	options := map[string]string{}
	for option := range strings.SplitSeq(os.Getenv("MOUNT_OPTIONS"), ",") {
		// The contract adds ro for ReadOnlyMany even beside a writable mode.
		if name, value, _ := strings.Cut(option, "="); name != "" && (name != "ro" || !slices.Contains(file.AccessModes, corev1.ReadOnlyMany)) {
			options[name] = value
		}
	}
	flags, errs := source.MountFlags(field.NewPath("spec", "fuse", "options"), options)
	if len(errs) > 0 {
		return nil, errs[0]
	}
	config, err := rclone.Load(ctx, "tree", file.Mounts, s.allowEnvAuth)
	if err != nil {
		return nil, err
	}
	j := &job{Config: config, target: filepath.Clean(file.TargetPath), writable: source.Writable(file.AccessModes, file.Mounts), flags: flags}
	return j, confine(j)
}
