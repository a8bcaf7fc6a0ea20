package work

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/mount/contract"
	"quintet.dev/services/dataset-watch/internal/rclone"
)

// The sides are in the environment because a plain option can be a key, and every process on
// a node can read the others' arguments.
const (
	fromVariable = "QUINTET_FROM"
	toVariable   = "QUINTET_TO"
)

const (
	// transfersEach is rclone's default, which Parallelism multiplies.
	transfersEach = 4
	// maxTransfers bounds the memory: each transfer has its buffers.
	maxTransfers = 256
)

// Migrate copies files with rclone. It deletes nothing, on either side.
type Migrate struct {
	From, To Side
	// Parallelism scales the number of transfers at a time.
	Parallelism int32
	// Options are what [CheckMigrateOptions] admits.
	Options map[string]string
	// AllowEnvAuth lets a source use the credentials of the pod or its node.
	AllowEnvAuth bool
}

// Side is one end of a copy. It has either Mounts or Dir.
type Side struct {
	// Mounts are sources to reach directly, in the form that config.json has them.
	Mounts []fluid.Mount `json:"mounts,omitempty"`
	// Dir is where a claim is mounted.
	Dir string `json:"dir,omitempty"`
	// Path is the place within.
	Path string `json:"path,omitempty"`
}

// Args returns a container's arguments. It needs [Migrate.Env] as well.
func (m Migrate) Args() []string {
	args := []string{"migrate", fmt.Sprintf("--parallelism=%d", max(m.Parallelism, 1))}
	for _, name := range slices.Sorted(maps.Keys(m.Options)) {
		args = append(args, "--option="+name+"="+m.Options[name])
	}
	if m.AllowEnvAuth {
		args = append(args, "--allow-env-auth")
	}
	return containerArgs(args...)
}

// Env returns a container's environment.
func (m Migrate) Env() []corev1.EnvVar {
	encode := func(side Side) string {
		encoded, _ := json.Marshal(side) // It holds only strings and booleans.
		// A kubelet would replace $(NAME).
		return strings.ReplaceAll(string(encoded), "$", `\u0024`)
	}
	return []corev1.EnvVar{{Name: fromVariable, Value: encode(m.From)}, {Name: toVariable, Value: encode(m.To)}}
}

// MigrateMain is the subcommand migrate.
func MigrateMain(ctx context.Context, args []string) error {
	m := Migrate{Options: map[string]string{}}
	flags := pflag.NewFlagSet("migrate", pflag.ContinueOnError)
	flags.Int32Var(&m.Parallelism, "parallelism", 1, "copy four `times` this many files at once")
	flags.BoolVar(&m.AllowEnvAuth, "allow-env-auth", false, "let a source use the credentials of the pod or its node")
	options := flags.StringArray("option", nil, "`NAME=VALUE` from a DataMigrate's options; repeatable")
	runDir := flags.String("run-dir", contract.RunDir, "`folder` in memory for rclone's configuration")
	return run(flags, args, nil, func() (Totals, error) {
		for _, option := range *options {
			name, value, _ := strings.Cut(option, "=")
			m.Options[name] = value
		}
		if err := errors.Join(
			m.From.read(fromVariable), m.To.read(toVariable), CheckMigrateOptions(field.NewPath("spec", "options"), m.Options).ToAggregate(),
		); err != nil {
			return Totals{}, err
		}
		return m.run(ctx, *runDir)
	})
}

func (s *Side) read(variable string) error {
	if err := json.Unmarshal([]byte(os.Getenv(variable)), s); err != nil || (s.Dir == "") == (len(s.Mounts) == 0) {
		return fmt.Errorf("$%s must be a JSON object with either mounts or dir", variable)
	}
	return nil
}

func (m Migrate) run(ctx context.Context, runDir string) (Totals, error) {
	var configs []*rclone.Config
	locate := func(name string, side Side) (string, error) {
		if side.Dir != "" {
			// Only an absolute path is never taken for a remote.
			return filepath.Abs(filepath.Join(side.Dir, within(side.Path)))
		}
		config, err := rclone.Load(ctx, name, side.Mounts, m.AllowEnvAuth)
		if err != nil {
			return "", fmt.Errorf("spec.%s: %w", name, err)
		}
		configs = append(configs, config)
		return config.Remote + strings.TrimPrefix(path.Clean("/"+side.Path), "/"), nil
	}
	from, fromErr := locate("from", m.From)
	to, toErr := locate("to", m.To)
	if err := errors.Join(fromErr, toErr); err != nil {
		return Totals{}, err
	}

	dir, err := os.MkdirTemp(runDir, "migrate-")
	if err != nil {
		return Totals{}, err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "rclone.conf")
	if err := rclone.WriteConfig(file, configs...); err != nil {
		return Totals{}, err
	}
	return copyFiles(ctx, slices.Concat([]string{
		"--config=" + file, "--cache-dir=" + dir, fmt.Sprintf("--transfers=%d", min(int64(max(m.Parallelism, 1))*transfersEach, maxTransfers)),
	}, copyFlags(m.Options), []string{"--", from, to}), func(text string) string {
		for _, config := range configs {
			text = config.Redact(text)
		}
		return text
	})
}

// logLine is the part of rclone's JSON log that says how a copy went.
type logLine struct {
	Message string `json:"msg"`
	Object  string `json:"object"`
	Stats   *struct {
		Bytes     int64 `json:"bytes"`
		Transfers int64 `json:"transfers"`
	} `json:"stats"`
}

// copyFiles runs rclone copy, passes its log on without secrets, and returns what it moved.
func copyFiles(ctx context.Context, args []string, redact func(string) string) (totals Totals, err error) {
	command := exec.CommandContext(ctx, "rclone", append([]string{
		"copy", "--use-json-log", "--stats=1m", "--stats-one-line", "--stats-log-level=NOTICE",
	}, args...)...)
	// Given the time, it aborts the multipart uploads that a store would go on charging for.
	command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(syscall.SIGTERM) }, 20*time.Second
	log, err := command.StderrPipe()
	if err != nil {
		return Totals{}, err
	}
	if err := command.Start(); err != nil {
		return Totals{}, fmt.Errorf("a DataMigrate needs an image with rclone: %w", err)
	}
	var last string
	for lines := bufio.NewReader(log); err == nil; {
		var text string
		if text, err = lines.ReadString('\n'); strings.TrimSpace(text) == "" {
			continue
		}
		var line logLine
		if json.Unmarshal([]byte(text), &line) != nil {
			line = logLine{Message: text}
		}
		if line.Object != "" {
			line.Message = line.Object + ": " + line.Message
		}
		message := redact(strings.TrimSpace(line.Message))
		fmt.Fprintln(os.Stderr, message)
		if line.Stats != nil {
			totals = Totals{Files: line.Stats.Transfers, Bytes: line.Stats.Bytes}
		} else {
			last = message
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if err := errors.Join(command.Wait(), err); err != nil {
		// The log is redacted already, so any config can take the request IDs out.
		return Totals{}, cmp.Or(ctx.Err(), errors.New("rclone copy: "+cmp.Or(new(rclone.Config).Cause(last), err.Error())))
	}
	return totals, nil
}
