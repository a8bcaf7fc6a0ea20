package process

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
)

func shell(name, script string) Spec {
	return Spec{Name: name, Path: "/bin/sh", Args: []string{"-c", script}, Env: []string{"PATH=/usr/bin:/bin"}}
}

func newTable(t *testing.T) Table {
	table := Table{Dir: t.TempDir()}
	t.Cleanup(func() {
		for _, name := range table.Names() {
			NewWithT(t).Expect(table.Stop(name, syscall.SIGKILL)).To(Succeed())
		}
	})
	return table
}

func TestOnlyAChangedServerIsRestarted(t *testing.T) {
	g, table := NewWithT(t), newTable(t)
	g.Expect(table.Start(shell("a", "sleep 100"))).To(BeTrue())
	g.Expect(table.Start(shell("a", "sleep 100"))).To(BeFalse())
	g.Expect(table.Start(shell("a", "sleep 200"))).To(BeTrue())
	g.Expect(table.Died()).To(Succeed())
}

func TestADeathIsReportedWithTheEndOfTheLog(t *testing.T) {
	g, table := NewWithT(t), newTable(t)
	g.Expect(table.Start(shell("a", "echo first-line; seq 100; echo last-words >&2; exit 1"))).To(BeTrue())
	report := MatchError(And(HavePrefix("a died"), ContainSubstring("last-words"), Not(ContainSubstring("first-line"))))
	g.Expect(table.Await(t.Context(), "a", func(context.Context) error { return errors.New("not yet") })).To(report)
	g.Expect(table.Died()).To(report)
}

func TestStopEndsChildrenToo(t *testing.T) {
	g, table := NewWithT(t), newTable(t)
	g.Expect(table.Start(shell("a", "sleep 100 & echo forked; wait"))).To(BeTrue())
	g.Eventually(table.Tail, "30s").WithArguments("a").Should(ContainSubstring("forked"))
	g.Expect(table.Stop("a", syscall.SIGTERM)).To(Succeed())
	g.Expect(table.Running("a")).To(BeFalse())
	g.Expect(table.Died()).To(Succeed())
}

func TestStopSparesAStrangerWithAnOldProcessID(t *testing.T) {
	g, table := NewWithT(t), newTable(t)
	g.Expect(table.Start(shell("a", "true"))).To(BeTrue())
	g.Eventually(table.Running, "30s").WithArguments("a").Should(BeFalse())
	stranger := exec.Command("sleep", "100")
	stranger.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	g.Expect(stranger.Start()).To(Succeed())
	g.Expect(os.WriteFile(table.file("a", ".json"), []byte(`{"PID":`+strconv.Itoa(stranger.Process.Pid)+`}`), 0o600)).To(Succeed())

	g.Expect(table.Stop("a", syscall.SIGKILL)).To(Succeed())
	g.Expect(stranger.Process.Signal(syscall.SIGTERM)).To(Succeed())
	g.Expect(stranger.Wait()).To(MatchError("signal: terminated"))
}
