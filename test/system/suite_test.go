// Package system tests Quintet as its users meet it: through its binaries.
package system

import (
	"context"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"quintet.dev/test/kit/programs"
	"quintet.dev/test/kit/specs"
)

var (
	root  string
	paths map[string]string
)

func TestSystem(t *testing.T) {
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	specs.Run(t, "system")
}

var _ = BeforeSuite(func(ctx context.Context) {
	installer, err := programs.NewInstaller(nil)
	Expect(err).NotTo(HaveOccurred())
	names, err := programs.ForSandbox(programs.Services)
	Expect(err).NotTo(HaveOccurred())
	root = installer.Root
	paths, err = installer.Ensure(ctx, append(names, "sandbox", "kubectl-quintet")...)
	Expect(err).NotTo(HaveOccurred())
})

// outcome is how a command ended.
type outcome struct {
	Code           int
	Stdout, Stderr string
}

// execute runs one of the programs in the checkout.
func execute(ctx context.Context, program string, args ...string) outcome {
	GinkgoHelper()
	var stdout, stderr strings.Builder
	command := exec.CommandContext(ctx, paths[program], args...)
	command.Dir, command.Stdout, command.Stderr = root, &stdout, &stderr
	err := command.Run()
	Expect(command.ProcessState).NotTo(BeNil(), "%v", err)
	GinkgoWriter.Printf("%s %s\n%s", program, strings.Join(args, " "), &stderr)
	return outcome{Code: command.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// succeed runs a program that must exit with 0, and returns what it printed.
func succeed(ctx context.Context, program string, args ...string) string {
	GinkgoHelper()
	result := execute(ctx, program, args...)
	Expect(result.Code).To(BeZero(), result.Stdout+result.Stderr)
	return result.Stdout
}

// forEachService runs a check for all the services at once, since each mostly waits.
func forEachService(check func(service string)) {
	var group sync.WaitGroup
	for _, service := range programs.Services {
		group.Go(func() {
			defer GinkgoRecover()
			check(service)
		})
	}
	group.Wait()
}
