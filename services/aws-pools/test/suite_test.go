// Package test runs the aws-pools binary beside Cluster API's own manager, against moto.
package test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/services/aws-pools/service"
	"quintet.dev/services/aws-pools/test/front"
	"quintet.dev/services/aws-pools/test/standin"
	"quintet.dev/test/kit"
	"quintet.dev/test/kit/specs"
)

const (
	serviceName = "aws-pools"
	region      = "us-east-1"
	// These are in images.json.
	image134    = "ami-01343000000000001"
	image134Arm = "ami-01343000000000a64"
	image135    = "ami-01350000000000001"
)

var (
	ctx     = context.Background()
	sandbox *kit.Sandbox
	k8s     client.Client
	// The tests' own AWS clients go round the proxy, which so sees only the service.
	scaling *autoscaling.Client
	compute *ec2.Client
	eksAPI  *eks.Client
	iamAPI  *iam.Client
	s3API   *s3.Client
	calls   *proxy
	// steered has the names that the running scenario has steered.
	steered []string
	// serviceArgs send the service through the proxy, and make it poll often.
	serviceArgs []string
)

func TestScenarios(t *testing.T) {
	ctrllog.SetLogger(GinkgoLogr)
	// This outlasts the service's longest backoff, and Cluster API's 30 seconds between tries.
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(150 * time.Millisecond)
	specs.Run(t, serviceName)
}

var _ = BeforeSuite(func() {
	var err error
	sandbox, err = kit.Start(ctx, kit.Options{Services: []string{serviceName}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(sandbox.Stop)
	k8s, err = sandbox.NewClient(service.AddToScheme)
	Expect(err).NotTo(HaveOccurred())
	config := standin.Config(sandbox.MotoURL, region)
	scaling, compute = autoscaling.NewFromConfig(config), ec2.NewFromConfig(config)
	eksAPI, iamAPI, s3API = eks.NewFromConfig(config), iam.NewFromConfig(config), s3.NewFromConfig(config)

	By("running the example's first cluster as make run does, with AWS_ENDPOINT_URL")
	Expect(sandbox.Apply(ctx, "deploy/examples/aws-pools/1-cluster.yaml", "deploy/examples/aws-pools/2-pool.yaml")).To(Succeed())
	Eventually(example.ready, 3*time.Minute).Should(beTrue)

	calls = newProxy(sandbox.MotoURL)
	server := httptest.NewServer(calls)
	DeferCleanup(server.Close)
	serviceArgs = []string{
		"--poll-interval=1s", "--capa-namespace=default", "--enable-iam", "--allow-additional-roles",
		fmt.Sprintf("--service-endpoints=%s:ec2=%[2]s,autoscaling=%[2]s,ssm=%[2]s,sts=%[2]s,eks=%[2]s,iam=%[2]s,s3=%[2]s", region, server.URL),
	}
	restart()
})

var _ = AfterEach(func() {
	calls.Heal()
	for _, name := range steered {
		Expect(front.Steer(ctx, sandbox.MotoURL, name, front.Steering{})).To(Succeed())
	}
	steered = nil
	if CurrentSpecReport().Failed() {
		log := sandbox.Log(serviceName)
		GinkgoWriter.Println(log[max(len(log)-4000, 0):])
	}
	Expect(sandbox.Died()).To(Succeed())
})

// restart starts the service afresh. Its arguments come after the usual ones, and so win.
func restart(args ...string) {
	GinkgoHelper()
	Expect(sandbox.RestartService(ctx, serviceName, slices.Concat(serviceArgs, args)...)).To(Succeed())
}
