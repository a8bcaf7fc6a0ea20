// Package process runs servers that can outlive their starter, and finds them again.
//
// Each server inherits a locked file, and counts as running while that lock is held. A
// process ID alone would not do: after a crash or a reboot it may be a stranger's.
package process

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	poll = 50 * time.Millisecond
	// grace is how long a server has to stop before it is killed.
	grace     = 10 * time.Second
	tailLines = 20
)

// Spec is a server to run.
type Spec struct {
	Name string
	Path string
	Args []string
	// Env is the whole environment.
	Env []string
	Dir string
	// User, if set, is who it runs as.
	User *syscall.Credential
}

// Table is the servers of one sandbox.
type Table struct {
	// Dir gets a folder run, with a record and a lock for each server, and a folder logs.
	Dir string
	// Detach lets the servers outlive this process.
	Detach bool
}

type record struct {
	PID int
	// Fingerprint changes with the program or its arguments.
	Fingerprint string
}

func (t Table) file(name, suffix string) string { return filepath.Join(t.Dir, "run", name+suffix) }

// LogFile returns the file that has a server's output.
func (t Table) LogFile(name string) string { return filepath.Join(t.Dir, "logs", name+".log") }

// Start runs the server, unless the very same is running. An outdated one is replaced.
func (t Table) Start(spec Spec) (started bool, err error) {
	program, err := os.Stat(spec.Path)
	if err != nil {
		return false, err
	}
	identity, err := buildIdentity(spec.Path, program)
	if err != nil {
		return false, err
	}
	fingerprint := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %q %q", identity, spec.Args, spec.Env)))
	if last, _ := t.read(spec.Name); last.Fingerprint == fingerprint && t.Running(spec.Name) {
		return false, nil
	}
	if err := t.Stop(spec.Name, syscall.SIGTERM); err != nil {
		return false, err
	}

	if err := errors.Join(os.MkdirAll(filepath.Join(t.Dir, "run"), 0o700), os.MkdirAll(filepath.Join(t.Dir, "logs"), 0o700)); err != nil {
		return false, err
	}
	lock, err := os.Create(t.file(spec.Name, ".lock"))
	if err != nil {
		return false, err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return false, err
	}
	log, err := os.OpenFile(t.LogFile(spec.Name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return false, err
	}
	defer log.Close()

	command := exec.Command(spec.Path, spec.Args...)
	command.Env, command.Dir = spec.Env, spec.Dir
	command.Stdout, command.Stderr, command.ExtraFiles = log, log, []*os.File{lock}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: spec.User}
	if !t.Detach {
		dieWithParent(command.SysProcAttr)
	}
	if err := command.Start(); err != nil {
		return false, fmt.Errorf("starting %s: %w", spec.Name, err)
	}
	go command.Wait() //nolint:errcheck // This only reaps it; the lock tells that it has ended.
	encoded, _ := json.Marshal(record{PID: command.Process.Pid, Fingerprint: fingerprint})
	if err := os.WriteFile(t.file(spec.Name, ".json"), encoded, 0o600); err != nil {
		return false, errors.Join(err, command.Process.Kill())
	}
	return true, nil
}

// buildIdentity tells one build of a program from the next. The time will not do, as
// go build touches a binary that is up to date. A Go binary's first pages have its build ID.
func buildIdentity(path string, info os.FileInfo) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	head := make([]byte, min(info.Size(), 32<<10))
	_, err = file.ReadAt(head, 0)
	return fmt.Sprintf("%d %x", info.Size(), sha256.Sum256(head)), err
}

func (t Table) read(name string) (record, error) {
	var r record
	encoded, err := os.ReadFile(t.file(name, ".json"))
	if err != nil {
		return r, err
	}
	err = json.Unmarshal(encoded, &r)
	return r, err
}

// PID returns the process ID of a server that is running.
func (t Table) PID(name string) (int, error) {
	if !t.Running(name) {
		return 0, fmt.Errorf("%s is not running. %s", name, t.Tail(name))
	}
	last, err := t.read(name)
	return last.PID, err
}

// Running reports whether the server, or a child of it, is alive.
func (t Table) Running(name string) bool {
	lock, err := os.Open(t.file(name, ".lock"))
	if err != nil {
		return false
	}
	defer lock.Close()
	return errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// Names returns the servers that were started and not stopped.
func (t Table) Names() []string {
	entries, _ := os.ReadDir(filepath.Join(t.Dir, "run"))
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			names = append(names, name)
		}
	}
	return names
}

// Died returns an error, with the end of its log, for each server that has ended
// without being stopped.
func (t Table) Died() error {
	var errs []error
	for _, name := range t.Names() {
		if !t.Running(name) {
			errs = append(errs, fmt.Errorf("%s died. %s", name, t.Tail(name)))
		}
	}
	return errors.Join(errs...)
}

// Tail returns the end of a server's log, under a line that names the file.
func (t Table) Tail(name string) string {
	content, _ := os.ReadFile(t.LogFile(name))
	lines := strings.Split(strings.TrimRight(string(content), "\n"), "\n")
	return fmt.Sprintf("The end of %s:\n    %s", t.LogFile(name), strings.Join(lines[max(0, len(lines)-tailLines):], "\n    "))
}

// Stop sends the signal to a server and its children, kills them if they take too long,
// and returns once they have ended.
func (t Table) Stop(name string, signal syscall.Signal) error {
	last, err := t.read(name)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil || last.PID < 2 {
		return errors.Join(fmt.Errorf("%s is damaged", t.file(name, ".json")), err)
	}
	for _, signal := range []syscall.Signal{signal, syscall.SIGKILL} {
		if !t.Running(name) {
			break
		}
		if err := syscall.Kill(-last.PID, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
			return fmt.Errorf("stopping %s: %w", name, err)
		}
		for deadline := time.Now().Add(grace); t.Running(name) && time.Now().Before(deadline); {
			time.Sleep(poll)
		}
	}
	if t.Running(name) {
		return fmt.Errorf("%s (process %d) does not stop", name, last.PID)
	}
	return os.Remove(t.file(name, ".json"))
}

// Await calls ready until it succeeds. It gives up when ctx ends or the server dies.
func (t Table) Await(ctx context.Context, name string, ready func(context.Context) error) error {
	for {
		err := ready(ctx)
		switch {
		case !t.Running(name):
			return fmt.Errorf("%s died. %s", name, t.Tail(name))
		case err == nil:
			return nil
		}
		select {
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				return ctx.Err()
			}
			return fmt.Errorf("%s did not become ready: %w. %s", name, err, t.Tail(name))
		case <-time.After(2 * poll):
		}
	}
}
