package test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	"quintet.dev/test/kit/programs"
)

// machine stands in for a node's kernel: a mount namespace whose mounts are shared among
// themselves, as a kubelet's are, and never reach the real machine.
type machine struct {
	// dir is a temporary folder to mount under.
	dir string
	// programs has the paths of rclone, fusermount3 and dataset-watch.
	programs map[string]string
	// holder is the process that keeps the namespace.
	holder int
}

// newMachine returns a machine that lasts as long as the spec or the Ordered container.
// It skips the spec where FUSE is not allowed, unless QUINTET_REQUIRE_FUSE is set.
func newMachine() *machine {
	GinkgoHelper()
	isolate := []string{"--mount", "--propagation", "private"}
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err == nil {
		Expect(device.Close()).To(Succeed())
		if out, failed := exec.Command("unshare", append(isolate, "true")...).CombinedOutput(); failed != nil {
			err = fmt.Errorf("a mount namespace needs root: %w: %s", failed, out)
		}
	}
	if err != nil && os.Getenv("QUINTET_REQUIRE_FUSE") == "" {
		Skip("FUSE is not allowed here: " + err.Error())
	}
	Expect(err).NotTo(HaveOccurred(), "QUINTET_REQUIRE_FUSE is set")

	installer, err := programs.NewInstaller(nil)
	Expect(err).NotTo(HaveOccurred())
	m := &machine{dir: GinkgoT().TempDir()}
	m.programs, err = installer.Ensure(ctx, "rclone", "fusermount3")
	Expect(err).NotTo(HaveOccurred())
	// The suite's sandbox has built it.
	m.programs[service] = filepath.Join(installer.Root, "bin", service)

	// It ends with its input, so also if the test is killed.
	holder := exec.Command("unshare", append(isolate, "sh", "-ec", "mount --make-rshared /; echo; exec cat")...)
	holder.Stderr = GinkgoWriter
	input, err := holder.StdinPipe()
	Expect(err).NotTo(HaveOccurred())
	output, err := holder.StdoutPipe()
	Expect(err).NotTo(HaveOccurred())
	Expect(holder.Start()).To(Succeed())
	DeferCleanup(func() {
		Expect(input.Close()).To(Succeed())
		Expect(holder.Wait()).To(Succeed())
	})
	Expect(bufio.NewReader(output).ReadString('\n')).To(Equal("\n"))
	m.holder = holder.Process.Pid
	return m
}

// command returns a command that runs on the machine, with rclone and fusermount3 on its
// PATH. Its process is the program's own.
func (m *machine) command(program string, args ...string) *exec.Cmd {
	command := exec.Command("nsenter", append([]string{"--mount", "--target", strconv.Itoa(m.holder), "--", program}, args...)...)
	command.Env = []string{
		"PATH=" + filepath.Dir(m.programs["rclone"]) + ":" + filepath.Dir(m.programs["fusermount3"]) + ":/usr/sbin:/usr/bin:/sbin:/bin",
		"AWS_EC2_METADATA_DISABLED=true", "RCLONE_CONFIG=/dev/null", "HOME=" + m.dir,
	}
	return command
}

// path returns the path by which the test sees a file as the machine does.
func (m *machine) path(elements ...string) string {
	return filepath.Join(append([]string{"/proc", strconv.Itoa(m.holder), "root"}, elements...)...)
}

// run runs a program on the machine, and expects it to succeed.
func (m *machine) run(program string, args ...string) {
	GinkgoHelper()
	out, err := m.command(program, args...).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", out)
}

// start starts one of the machine's commands. It and its children are killed after the spec.
func (m *machine) start(command *exec.Cmd) *gexec.Session {
	GinkgoHelper()
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	session, err := gexec.Start(command, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(crash, session)
	return session
}

// crash kills a started command and its children, as the end of a container does.
func crash(session *gexec.Session) {
	GinkgoHelper()
	if session.ExitCode() < 0 {
		Expect(syscall.Kill(-session.Command.Process.Pid, syscall.SIGKILL)).To(Or(Succeed(), MatchError(syscall.ESRCH)))
	}
	Eventually(session.Exited).Should(BeClosed())
}
