package test

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/creack/pty"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/format"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gcustom"
	"github.com/onsi/gomega/types"
)

// result is how a command ended.
type result struct {
	Code           int
	Stdout, Stderr string
}

// invocation is a command line, and what surrounds it.
type invocation struct {
	// program is the plugin, unless it is set.
	program, stdin string
	env            []string
	// terminal, if set, is the size of one that takes standard output.
	terminal *pty.Winsize
}

func quintet(args ...string) result {
	GinkgoHelper()
	return invocation{}.run(args...)
}

func plan(manifests string, args ...string) result {
	GinkgoHelper()
	return invocation{stdin: manifests}.run(append([]string{"plan", "-f", "-"}, args...)...)
}

func onTerminal(env ...string) invocation {
	return invocation{env: env, terminal: &pty.Winsize{Cols: 160, Rows: 30}}
}

func (in invocation) run(args ...string) result {
	GinkgoHelper()
	return in.start(args...).wait()
}

// running is a command that has been started.
type running struct {
	process        *os.Process
	stdout, stderr *gbytes.Buffer
	screen         *os.File
	ended          chan error
}

func (in invocation) start(args ...string) *running {
	GinkgoHelper()
	command := exec.CommandContext(ctx, binary, args...)
	if in.program != "" {
		command = exec.CommandContext(ctx, in.program, args...)
	}
	path := filepath.Dir(binary) + string(os.PathListSeparator) + filepath.Join(sandbox.Root, "cli")
	command.Env = append([]string{"KUBECONFIG=" + sandbox.Kubeconfig, "HOME=" + home, "PATH=" + path, "TERM=xterm"}, in.env...)
	r := &running{stdout: gbytes.NewBuffer(), stderr: gbytes.NewBuffer(), ended: make(chan error, 1)}
	command.Dir, command.Stdin, command.Stdout, command.Stderr = sandbox.Root, strings.NewReader(in.stdin), r.stdout, r.stderr

	drain := func() {}
	if in.terminal != nil {
		screen, device, err := pty.Open()
		Expect(err).NotTo(HaveOccurred())
		defer device.Close()
		DeferCleanup(screen.Close)
		Expect(pty.Setsize(screen, in.terminal)).To(Succeed())
		r.screen, command.Stdout = screen, device
		// Reading ends with an error once the command has closed its side.
		drain = func() { _, _ = io.Copy(r.stdout, screen) }
	}
	Expect(command.Start()).To(Succeed())
	r.process = command.Process
	DeferCleanup(func() { _ = r.process.Kill() })
	go func() {
		drain()
		r.ended <- command.Wait()
	}()
	return r
}

func (r *running) wait() result {
	GinkgoHelper()
	var err error
	Eventually(r.ended).WithPolling(10 * time.Millisecond).Should(Receive(&err))
	done := result{Stdout: strings.ReplaceAll(string(r.stdout.Contents()), "\r\n", "\n"), Stderr: string(r.stderr.Contents())}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		done.Code = exit.ExitCode()
	} else {
		Expect(err).NotTo(HaveOccurred())
	}
	if r.screen == nil {
		Expect(done.Stdout+done.Stderr).NotTo(ContainSubstring("\x1b"), "only a terminal gets escapes")
	}
	return done
}

func (r *running) interrupt() result {
	GinkgoHelper()
	Expect(r.process.Signal(os.Interrupt)).To(Succeed())
	return r.wait()
}

// inOrder matches text that has these parts. A space stands for any run of them, and … for any
// text within a line.
func inOrder(parts ...string) types.GomegaMatcher {
	patterns := make([]string, len(parts))
	for i, part := range parts {
		patterns[i] = strings.NewReplacer(" ", " +", "…", `[^\n]*`).Replace(regexp.QuoteMeta(part))
	}
	return MatchRegexp(strings.Join(patterns, `(?s:.*)`))
}

func prints(parts ...string) types.GomegaMatcher { return field("Stdout", inOrder(parts...)) }
func warns(parts ...string) types.GomegaMatcher  { return field("Stderr", inOrder(parts...)) }
func exits(code int) types.GomegaMatcher         { return field("Code", Equal(code)) }

// fails matches an error, with nothing on standard output that a script could mistake for an answer.
func fails(parts ...string) types.GomegaMatcher {
	return And(exits(1), field("Stdout", BeEmpty()), warns(append([]string{"Error: "}, parts...)...))
}

// field is like HaveField, but a failure shows the whole result.
func field(name string, matcher types.GomegaMatcher) types.GomegaMatcher {
	return gcustom.MakeMatcher(func(r result) (bool, error) { return HaveField(name, matcher).Match(r) }).WithTemplate(
		"Expected {{.Data}}\nExit code {{.Actual.Code}}\nStdout:\n{{.Actual.Stdout}}\nStderr:\n{{.Actual.Stderr}}",
		name+" to satisfy "+format.Object(matcher, 0))
}

// decoded returns standard output as a T. It refuses a field that T lacks, so T pins the format.
func decoded[T any](r result) (value T) {
	GinkgoHelper()
	decoder := json.NewDecoder(strings.NewReader(r.Stdout))
	decoder.DisallowUnknownFields()
	Expect(decoder.Decode(&value)).To(Succeed(), "%+v", r)
	Expect(decoder.More()).To(BeFalse())
	return value
}

// ref is how JSON names an object.
type ref struct{ System, Kind, Namespace, Name string }
