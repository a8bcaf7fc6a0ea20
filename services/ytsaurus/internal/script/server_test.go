package script

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// awkward is text that a shell, YSON, YPath or Kubernetes could each misread.
const awkward = `it's "a" $(touch oops) $$ \ a@b`

// server is the state behind the recording yt command.
type server struct {
	*WithT
	t   *testing.T
	dir string
	env []string
}

func newServer(t *testing.T) *server {
	s := &server{WithT: NewWithT(t), t: t, dir: t.TempDir()}
	s.Expect(os.MkdirAll(filepath.Join(s.dir, "usr", "bin"), 0o700)).To(Succeed())
	yt, err := filepath.Abs("testdata/yt")
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(os.Symlink(yt, filepath.Join(s.dir, "usr", "bin", "yt"))).To(Succeed())
	s.set("//sys/@hydra_read_only", "false")
	s.set("//sys/@provision_lock", "%true")
	s.set("//sys/@registered_master_cell_tags", "[\n 10,\n 2\n]")
	s.set("//sys/@dynamically_propagated_masters_cell_tags", "[]")
	return s
}

func (s *server) file(path string) string {
	return filepath.Join(s.dir, strings.ReplaceAll(path, "/", "|"))
}

func (s *server) set(path, value string) {
	s.Expect(os.WriteFile(s.file(path), []byte(value), 0o600)).To(Succeed())
}

func (s *server) get(path string) string {
	s.t.Helper()
	content, err := os.ReadFile(s.file(path))
	s.Expect(err).NotTo(HaveOccurred())
	return strings.TrimSpace(string(content))
}

// bash runs a shell, and returns all that it prints.
func (s *server) bash(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, "bash", args...)
	command.Dir = s.dir
	command.Env = append([]string{"PATH=" + s.dir + ":" + os.Getenv("PATH"), "STATE=" + s.dir, "JOB_ROOT=" + s.dir, "YT_POLL_SECONDS=0"}, s.env...)
	output, err := command.CombinedOutput()
	s.Expect(s.file("oops")).NotTo(BeAnExistingFile())
	return string(output), err
}

// run runs a script as a Job does.
func (s *server) run(script string) (string, error) {
	s.set("calls", "")
	s.set("script.sh", script)
	return s.bash("-eux", "script.sh")
}

func (s *server) mustRun(script string) string {
	s.t.Helper()
	output, err := s.run(script)
	s.Expect(err).NotTo(HaveOccurred(), output)
	return output
}

func (s *server) mustFail(script string) string {
	s.t.Helper()
	output, err := s.run(script)
	s.Expect(err).To(HaveOccurred(), output)
	return output
}

// program makes a program at a path under the server's root, which is also on PATH.
func (s *server) program(path, body string) {
	// While one test has a program open for writing, another's fork would make it busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	s.Expect(os.WriteFile(filepath.Join(s.dir, path), []byte("#!/bin/bash\n"+body), 0o700)).To(Succeed())
}

// tool makes a program that notes its name and arguments among the calls, and then runs body.
func (s *server) tool(path, body string) {
	s.program(path, `(IFS='|' && echo "${0##*/}|$*") >>"$STATE/calls"`+"\n"+body)
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
