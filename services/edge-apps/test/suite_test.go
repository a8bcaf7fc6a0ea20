package test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/services/edge-apps/service"
	"quintet.dev/test/kit"
	"quintet.dev/test/kit/specs"
)

const serviceName = "edge-apps"

var (
	ctx     context.Context
	sandbox *kit.Sandbox
	c       client.Client
)

func TestEdgeApps(t *testing.T) {
	ctx = t.Context()
	log.SetLogger(GinkgoLogr)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	SetDefaultConsistentlyDuration(time.Second)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	specs.Run(t, serviceName)
}

var _ = BeforeSuite(func() {
	var err error
	sandbox, err = kit.Start(ctx, kit.Options{Services: []string{serviceName}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(sandbox.Stop)
	sandbox.Config.WarningHandlerWithContext = listener{}
	c, err = sandbox.NewClient(service.AddToScheme)
	Expect(err).NotTo(HaveOccurred())
	// This also waits until the API server trusts the webhooks.
	Expect(sandbox.RunExample(ctx, serviceName)).To(Succeed())
})

var _ = BeforeEach(func() {
	start := len(sandbox.Log(serviceName))
	DeferCleanup(func() {
		if logged := sandbox.Log(serviceName); CurrentSpecReport().Failed() {
			fmt.Fprintln(GinkgoWriter, logged[min(start, len(logged)):])
		}
		Expect(sandbox.Died()).To(Succeed())
	})
})
