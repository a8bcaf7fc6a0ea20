// Package test runs the real workspace-ops against a real control plane and a real Gitea.
package test

import (
	"context"
	"strings"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	workspaceops "quintet.dev/services/workspace-ops/service"
	"quintet.dev/test/kit"
	"quintet.dev/test/kit/specs"
)

const service = "workspace-ops"

var (
	ctx     = context.Background()
	sandbox *kit.Sandbox
	k8s     client.Client
	git     *gitea.Client
)

func TestScenarios(t *testing.T) {
	log.SetLogger(GinkgoLogr)
	SetDefaultEventuallyTimeout(90 * time.Second)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	SetDefaultConsistentlyDuration(time.Second)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	specs.Run(t, service)
}

var _ = BeforeSuite(func() {
	var err error
	sandbox, err = kit.Start(ctx, kit.Options{Services: []string{service}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(sandbox.Stop)
	k8s, err = sandbox.NewClient(workspaceops.AddToScheme)
	Expect(err).NotTo(HaveOccurred())
	git, err = gitea.NewClient(sandbox.Gitea.URL, gitea.SetToken(sandbox.Gitea.Token))
	Expect(err).NotTo(HaveOccurred())

	// Scenarios that are not about Git use this class.
	apply(`{apiVersion: workspace.quintet.dev/v1alpha1, kind: WorkspaceClass, metadata: {name: plain}}`)
	// The webhooks fail open, so until the API server trusts them they say nothing.
	Eventually(dryRun).WithArguments(manifest("Repository", "default/probe", "{}")).Should(ContainSubstring("Warning"))
	// The service is running by now, so every scenario with an Application shows that its CRD may come late.
	Expect(sandbox.Apply(ctx, "services/workspace-ops/test/crds/application")).To(Succeed())
})

var _ = JustAfterEach(func() {
	output := sandbox.Log(service)
	if CurrentSpecReport().Failed() {
		lines := strings.Split(output, "\n")
		GinkgoWriter.Println(strings.Join(lines[max(0, len(lines)-40):], "\n"))
	}
	Expect(strings.Contains(output, sandbox.Gitea.Token)).To(BeFalse(), "the token is in the log")
	Expect(sandbox.Died()).To(Succeed())
})
