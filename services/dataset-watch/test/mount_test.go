package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/mount/contract"
	"quintet.dev/services/dataset-watch/internal/source"
)

// supervised is the mount subcommand with its folders.
type supervised struct {
	*machine
	*gexec.Session
	home, cache, address string
}

func (m *machine) supervise() *supervised {
	home, err := os.MkdirTemp(m.dir, "")
	Expect(err).NotTo(HaveOccurred())
	return &supervised{machine: m, home: home, cache: filepath.Join(home, "cache")}
}

func (s *supervised) target() string { return filepath.Join(s.home, "thin-fuse") }

func (s *supervised) file(name string) string { return s.path(s.target(), name) }

func (s *supervised) configure(mode corev1.PersistentVolumeAccessMode, mounts ...fluid.Mount) {
	GinkgoHelper()
	encoded, err := json.Marshal(mounts)
	Expect(err).NotTo(HaveOccurred())
	putFile(filepath.Join(s.home, "config.json"), fmt.Appendf(nil, `{"mounts":%s,"targetPath":%q,"accessModes":[%q]}`, encoded, s.target(), mode))
}

func (s *supervised) launch(flags ...string) {
	command := s.command(s.programs[service], append([]string{"mount", "--config", filepath.Join(s.home, "config.json"),
		"--run-dir", s.home, "--cache-dir", s.cache, "--port=0", "--recheck=300ms"}, flags...)...)
	command.Env = append(command.Env, "POD_IP=127.0.0.1")
	s.Session, s.address = s.start(command), ""
}

func (s *supervised) stats() (contract.Stats, error) {
	if s.address == "" {
		s.address = loggedAddress(s.Session)
	}
	return contract.Fetch(ctx, s.address)
}

func (s *supervised) page(path string) (string, error) {
	response, err := http.Get("http://" + s.address + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.Status + "\n" + string(body), err
}

func (s *supervised) check(args ...string) (string, error) {
	out, err := s.command(s.programs[service], append([]string{"mount-check", "--run-dir", s.home}, args...)...).CombinedOutput()
	return string(out), err
}

// rcloneOf returns the process and the command line of the rclone that a session has mounted with.
func rcloneOf(session *gexec.Session) (pid int, commandLine string) {
	GinkgoHelper()
	files, err := filepath.Glob("/proc/[0-9]*/cmdline")
	Expect(err).NotTo(HaveOccurred())
	for _, file := range files {
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
		if group, _ := syscall.Getpgid(pid); group != session.Command.Process.Pid {
			continue
		}
		if line, _ := os.ReadFile(file); strings.HasPrefix(string(line), "rclone\x00mount") {
			return pid, string(line)
		}
	}
	Fail("no rclone is mounted")
	return 0, ""
}

func bucketMount(bucket *fileServer, prefix, path, secret string) fluid.Mount {
	return fluid.Mount{MountPoint: "s3://" + prefix, Path: path,
		Options: map[string]string{"fs.s3a.endpoint": bucket.url, "aws.accessKeyId": bucketKey, "aws.secretKey": secret}}
}

var _ = Describe("The mount subcommand", Ordered, ContinueOnFailure, Label(sharedNamespace), func() {
	var m *machine
	var bucket *fileServer
	ready := HaveField("Ready", true)

	BeforeAll(func() {
		m = newMachine()
		bucket = m.serveBuckets()
		putFile(filepath.Join(bucket.dir, "shelf/top/a.txt"), []byte("top"))
		putFile(filepath.Join(bucket.dir, "shelf/year=1 2/b.txt"), []byte("spaced"))
	})

	It("joins S3, HTTP, WebDAV and a volume in one tree, and counts it", func() {
		web, dav := m.serveFiles("http"), m.serveFiles("webdav", "--user=ann", "--pass="+password)
		putFile(filepath.Join(web.dir, "pub/c.txt"), []byte("web"))
		putFile(filepath.Join(dav.dir, "d.txt"), []byte("dav"))
		mounts := []fluid.Mount{
			bucketMount(bucket, "shelf/top", "/", password), bucketMount(bucket, "shelf/year=1 2", "/deep/er/with space", password),
			{MountPoint: web.url + "/pub", Path: "/deep/web"},
			{MountPoint: strings.Replace(dav.url, "http", "webdav", 1), Name: "dav", Options: map[string]string{"user": "ann", "password": password + "\n"}},
			{MountPoint: "pvc://claim", Name: "volume"},
		}
		config, err := json.Marshal(mounts)
		Expect(err).NotTo(HaveOccurred())
		volume := filepath.Join(m.dir, "volume")
		putFile(filepath.Join(volume, "folder/e.txt"), []byte("volume"))
		putFile(filepath.Join(volume, "swapped/f.txt"), []byte("f"))
		Expect(os.Symlink("folder/e.txt", filepath.Join(volume, "link"))).To(Succeed())
		putFile(filepath.Join(m.dir, "config/config.json"), fmt.Appendf(nil, `{"mounts":%s,"targetPath":"/out/tree"}`, config))
		s := &supervised{machine: m}
		s.Session = m.runCommand([]string{"/ko-app/dataset-watch", "mount", "--cache-dir=/cache", "--port=0", "--recheck=300ms", "--uid=7", "--gid=8"},
			[]string{"POD_IP=127.0.0.1", "MOUNT_OPTIONS=file_perms=0640"},
			bound{from: filepath.Join(m.dir, "config"), to: "/etc/fluid/config"}, bound{from: m.onHost("/out"), to: "/out"},
			bound{from: volume, to: source.CheckMount(nil, mounts[4], source.Policy{}).Volumes[0].MountPath})
		Eventually(s.stats).Should(ready)

		tree := m.path(m.onHost("/out"), "tree")
		for name, content := range map[string]string{
			"a.txt": "top", "deep/er/with space/b.txt": "spaced", "deep/web/c.txt": "web", "dav/d.txt": "dav", "volume/folder/e.txt": "volume",
		} {
			Expect(os.ReadFile(filepath.Join(tree, name))).To(BeEquivalentTo(content), name)
		}
		Expect(os.Readlink(filepath.Join(tree, "volume/link"))).To(Equal("folder/e.txt"))
		info, err := os.Stat(filepath.Join(tree, "a.txt"))
		Expect(err).NotTo(HaveOccurred())
		Expect(info.Mode()).To(BeEquivalentTo(0o640))
		Expect(info.Sys()).To(And(HaveField("Uid", BeEquivalentTo(7)), HaveField("Gid", BeEquivalentTo(8))))
		Expect(os.WriteFile(filepath.Join(tree, "new"), nil, 0o644)).To(MatchError(syscall.EROFS))

		By("following no link that replaces a folder which it has listed")
		Expect(os.RemoveAll(filepath.Join(volume, "swapped"))).To(Succeed())
		Expect(os.Symlink("/etc/fluid/config", filepath.Join(volume, "swapped"))).To(Succeed())
		Expect(os.ReadFile(filepath.Join(tree, "volume/swapped/config.json"))).Error().To(HaveOccurred())
		Expect(os.Remove(filepath.Join(volume, "swapped"))).To(Succeed())

		By("showing a new file after a refresh")
		putFile(filepath.Join(dav.dir, "later.txt"), []byte("later"))
		Expect(filepath.Join(tree, "dav/later.txt")).NotTo(BeAnExistingFile())
		Expect(contract.Refresh(ctx, s.address, "one")).To(Succeed())
		Eventually(s.stats).Should(And(HaveField("Refreshed", "one"), HaveField("Counting", false),
			HaveField("Totals", Equal(&contract.Totals{Files: 7, Bytes: int64(len("top" + "spaced" + "web" + "dav" + "later" + "volume" + "folder/e.txt"))}))))
		Expect(os.ReadFile(filepath.Join(tree, "dav/later.txt"))).To(BeEquivalentTo("later"))
		Expect(s.page(contract.MetricsPath)).To(ContainSubstring("\nquintet_mount_ready 1\n"))
	})

	It("says that a key is wrong without showing it, and mounts once it is right", func() {
		s := m.supervise()
		s.configure(corev1.ReadOnlyMany, bucketMount(bucket, "shelf/top", "/", "wrong-"+password))
		s.launch("--count", "--no-metrics")
		Eventually(s.stats).Should(And(Not(ready), HaveField("Problem", And(HavePrefix("spec.mounts[0] cannot be listed"), ContainSubstring("SignatureDoesNotMatch")))))
		Expect(s.page(contract.ReadyPath)).To(And(HavePrefix("503"), Not(MatchRegexp(`RequestID|\d\d:\d\d:\d\d`))))
		out, err := s.check("--timeout=100ms", s.target())
		Expect(err).To(HaveOccurred())
		Expect(out).To(ContainSubstring("SignatureDoesNotMatch"))

		By("serving the sources that work meanwhile")
		s.configure(corev1.ReadOnlyMany, bucketMount(bucket, "shelf/top", "/a", password), bucketMount(bucket, "shelf/top", "/b", "wrong"))
		Eventually(s.stats).Should(And(Not(ready), HaveField("Problem", HavePrefix("spec.mounts[1]"))))
		Expect(os.ReadFile(s.file("a/a.txt"))).To(BeEquivalentTo("top"))

		s.configure(corev1.ReadOnlyMany, bucketMount(bucket, "shelf/top", "/a", password), bucketMount(bucket, "shelf/top", "/b", password))
		Eventually(s.stats).Should(And(ready, HaveField("Problem", ""), HaveField("Totals", Equal(&contract.Totals{Files: 2, Bytes: 6}))))
		Expect(os.ReadFile(s.file("b/a.txt"))).To(BeEquivalentTo("top"))
		Expect(s.page(contract.ReadyPath)).To(HavePrefix("200"))
		Expect(s.page(contract.MetricsPath)).To(HavePrefix("404"))
		Expect(string(s.Err.Contents())).NotTo(ContainSubstring(password))
	})

	DescribeTable("loses no write", func(engine string) {
		s, name := m.supervise(), "shelf/"+engine
		uploaded := func(file string) ([]byte, error) { return os.ReadFile(filepath.Join(bucket.dir, name, file)) }
		s.configure(corev1.ReadWriteMany, bucketMount(bucket, name, "/", password))
		s.launch("--engine", engine)
		Eventually(s.stats).Should(ready)

		By("when rclone is killed with a file open")
		bucket.refuseUploads.Store(true)
		Expect(os.WriteFile(s.file("killed"), []byte("1"), 0o644)).To(Succeed())
		// The kernel tells rclone of a close after the call has returned.
		Eventually(s.stats).Should(HaveField("Uploads", 1))
		Expect(contract.Queued(s.cache)).To(Equal(1))
		open, err := os.Open(s.file("."))
		Expect(err).NotTo(HaveOccurred())
		pid, commandLine := rcloneOf(s.Session)
		Expect(commandLine).NotTo(ContainSubstring(password))
		Expect(syscall.Kill(pid, syscall.SIGKILL)).To(Succeed())
		Eventually(s.stats).Should(And(ready, HaveField("Restarts", 1)))
		Expect(os.ReadFile(s.file("killed"))).To(BeEquivalentTo("1"))
		_ = open.Close()
		bucket.refuseUploads.Store(false)

		By("when it is told to stop")
		Eventually(s.Terminate()).Should(gexec.Exit(0))
		Expect(uploaded("killed")).To(BeEquivalentTo("1"))
		Expect(os.ReadDir(s.file("."))).To(BeEmpty())

		By("when it is unmounted")
		s.launch("--engine", engine)
		Eventually(s.stats).Should(ready)
		Expect(os.WriteFile(s.file("unmounted"), []byte("2"), 0o644)).To(Succeed())
		Eventually(func() error { return m.command("umount", s.target()).Run() }).Should(Succeed())
		Eventually(s.Session).Should(gexec.Exit(0))
		Expect(uploaded("unmounted")).To(BeEquivalentTo("2"))
		Expect(contract.Queued(s.cache)).To(BeZero())
	}, Entry("with mount2", "mount2"), Entry("with mount", "mount"))

	It("gives sidecars a cache each, and drops the cache of an earlier source", func() {
		first, second := m.supervise(), m.supervise()
		second.cache = first.cache
		earlier := filepath.Join(first.cache, "sidecar-0/vfs/tree-old/file")
		putFile(earlier, nil)
		putFile(filepath.Join(first.cache, "sidecar-0/vfsMeta/tree-old/file"), []byte(`{"Dirty":false}`))
		unsent := filepath.Join(first.cache, "sidecar-0/vfs/tree-unsent/file")
		putFile(unsent, nil)
		putFile(filepath.Join(first.cache, "sidecar-0/vfsMeta/tree-unsent/file"), []byte(`{"Dirty":true}`))
		for _, s := range []*supervised{first, second} {
			s.configure(corev1.ReadOnlyMany, bucketMount(bucket, "shelf", "/", password))
			s.launch(contract.SidecarFlag)
		}
		for _, s := range []*supervised{first, second} {
			Expect(s.check("--timeout=60s", s.target(), "/top")).To(BeEmpty())
			Expect(os.ReadFile(s.file("top/a.txt"))).To(BeEquivalentTo("top"))
		}
		Expect(filepath.Glob(filepath.Join(first.cache, "sidecar-*/vfs/*/shelf/top/a.txt"))).To(HaveLen(2))
		Expect(earlier).NotTo(BeAnExistingFile())
		Expect(unsent).To(BeAnExistingFile())
		_, err := first.check("--timeout=100ms", first.target(), "absent")
		Expect(err).To(HaveOccurred())

		By("letting a user other than root read (report 2500)")
		Expect(m.command("sh", "-ec", `cd "$0"; exec setpriv --reuid=1234 --regid=1234 --clear-groups cat top/a.txt`, first.target()).Output()).To(BeEquivalentTo("top"))
	})
})
