package system

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"quintet.dev/test/kit/programs"
	"quintet.dev/test/system/internal/bench/isolate"
	"quintet.dev/test/system/internal/bench/result"
)

var _ = Describe("bench", func() {
	It("measures a tiny fleet, and prints its table", func(ctx context.Context) {
		installer, err := programs.NewInstaller(nil)
		Expect(err).NotTo(HaveOccurred())
		built, err := installer.Ensure(ctx, "bench")
		Expect(err).NotTo(HaveOccurred())
		paths["bench"] = built["bench"]

		results := GinkgoT().TempDir()
		run := execute(ctx, "bench", "--no-build", "--results", results,
			"--workloads=edge-apps", "--subjects=quintet", "--scales=0.002", "--runs=1", "--phases=1", "--rest=0", "--timeout=3m")
		if strings.Contains(run.Stderr, isolate.ErrUnavailable.Error()) {
			Skip(run.Stderr)
		}
		Expect(run.Code).To(BeZero(), run.Stderr)
		Expect(run.Stdout).To(And(HavePrefix("### edge-apps: 2\n"), ContainSubstring("| Create | quintet | 1 |")))

		runs, err := result.Store(results).Load()
		Expect(runs, err).To(HaveLen(1))
		Expect(runs[0].Phases[0].Figures).To(And(
			HaveKeyWithValue(result.Writes, BeNumerically(">=", 20)),
			HaveKeyWithValue(result.Seconds, BeNumerically(">", 0)),
			HaveKeyWithValue(result.Peak, BeNumerically(">", 10)),
		), "ten apps in two pools are 20 Deployments")
	})
})
