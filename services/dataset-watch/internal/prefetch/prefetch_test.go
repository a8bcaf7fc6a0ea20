package prefetch

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func tree(t *testing.T) string {
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(os.MkdirAll(dir+"/sub/deep", 0o755)).To(Succeed())
	for name, size := range map[string]int{"a.bin": 1, "b.txt": 10, "sub/c.bin": 100, "sub/deep/d.txt": 1000} {
		g.Expect(os.WriteFile(filepath.Join(dir, name), make([]byte, size), 0o644)).To(Succeed())
	}
	g.Expect(os.Symlink("..", dir+"/sub/loop")).To(Succeed())
	return dir
}

func TestPatterns(t *testing.T) {
	dir := tree(t)
	for pattern, want := range map[string]int64{"**": 1111, "*.bin": 1, "**/*.bin": 101, "sub": 1100, "sub/**": 1100, "*": 1111, "none": 0} {
		r := &reader{buffer: make([]byte, 64), seen: map[string]bool{}}
		r.match(t.Context(), dir+"/"+pattern)
		r.match(t.Context(), dir+"/"+pattern)
		NewWithT(t).Expect([]int64{r.bytes, int64(r.failures)}).To(Equal([]int64{want, 0}), pattern)
	}
}

func TestTheHookEndsWhenTheFilesAreReadAndAJobsPrefetcherAfterIt(t *testing.T) {
	g, status := NewWithT(t), t.TempDir()
	t.Setenv(EnvFiles, tree(t)+"/**")
	t.Setenv(EnvTimeout, "600")
	t.Setenv(EnvAsync, "false")
	ended := make(chan error, 1)
	go func() { ended <- Main(t.Context(), []string{"--status-dir", status, "--exit"}) }()
	g.Expect(Main(t.Context(), []string{"--status-dir", status, "--wait"})).To(Succeed())
	g.Expect(os.ReadFile(filepath.Join(status, StatusFile))).To(BeEquivalentTo("prefetch_result=success\n"))
	g.Eventually(ended, time.Minute).Should(Receive(BeNil()))
}

func TestAFailureIsReportedAndFailsNothing(t *testing.T) {
	g, dir, status := NewWithT(t), tree(t), t.TempDir()
	g.Expect(os.Symlink("gone", dir+"/broken")).To(Succeed())
	t.Setenv(EnvFiles, dir+"/**")
	t.Setenv(EnvTimeout, "0")
	g.Expect(Main(t.Context(), []string{"--status-dir", status, "--wait"})).To(Succeed(), "a wait that times out")

	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- Main(ctx, []string{"--status-dir", status}) }()
	g.Eventually(os.ReadFile, time.Minute).WithArguments(filepath.Join(status, StatusFile)).Should(BeEquivalentTo("prefetch_result=fail\n"))
	g.Expect(ended).NotTo(Receive())
	stop()
	g.Eventually(ended, time.Minute).Should(Receive(BeNil()))
}
