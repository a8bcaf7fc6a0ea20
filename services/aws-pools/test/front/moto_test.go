package front

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"quintet.dev/test/kit/programs"
)

const image = "ami-01343000000000001"

// bench is a front before a moto of its own, with a clock that only the tests move.
type bench struct {
	*WithT

	ctx     context.Context
	url     string
	elapsed *atomic.Int64
	calls   *Recorder
	config  aws.Config
	scaling *autoscaling.Client
	compute *ec2.Client
	// subnets are in zones a and b.
	subnets []string
}

func TestFront(t *testing.T) {
	f, start := New(startMoto(t)), time.Now()
	b := bench{WithT: NewWithT(t), ctx: t.Context(), elapsed: &atomic.Int64{}, calls: NewRecorder(f)}
	f.now = func() time.Time { return start.Add(time.Duration(b.elapsed.Load())) }
	server := httptest.NewServer(b.calls)
	t.Cleanup(server.Close)
	b.url = server.URL
	b.config = aws.Config{Region: "us-east-1", BaseEndpoint: &b.url, RetryMaxAttempts: 1, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
	b.scaling, b.compute = autoscaling.NewFromConfig(b.config), ec2.NewFromConfig(b.config)
	for _, subnet := range must(b.compute.DescribeSubnets(b.ctx, nil)).Subnets[:2] {
		b.subnets = append(b.subnets, *subnet.SubnetId)
	}

	for name, test := range map[string]func(bench){
		"template versions": templateVersions, "template limits and pages": templateLimits, "registered images": registeredImages,
		"group refusals": groupRefusals, "a group's life": groupLife, "hooks": hooks, "faults": faults, "assumed roles": assumedRoles,
		"a node group's life": nodegroupLife, "node group refusals": nodegroupRefusals, "Fargate": fargate,
	} {
		t.Run(name, func(t *testing.T) {
			b.WithT = NewWithT(t)
			defer func() { b.Expect(recover()).To(BeNil()) }()
			test(b)
		})
	}
}

var listening = regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)\s`)

// startMoto lets moto pick its port, since one picked here could be taken while it starts.
func startMoto(t *testing.T) *url.URL {
	g, dir := NewWithT(t), t.TempDir()
	paths := must(must(programs.NewInstaller(nil)).Ensure(t.Context(), "moto_server"))
	log := must(os.Create(filepath.Join(dir, "log")))
	defer log.Close()
	moto := exec.Command(paths["moto_server"], "--host", "127.0.0.1", "--port", "0")
	moto.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true", "MOTO_AMIS_PATH=" + must(filepath.Abs("../images.json"))}
	moto.Stderr = log
	g.Expect(moto.Start()).To(Succeed())
	t.Cleanup(func() {
		_ = moto.Process.Kill()
		_ = moto.Wait()
	})
	printed := func() string { return string(must(os.ReadFile(log.Name()))) }
	g.Eventually(printed, 3*time.Minute, 100*time.Millisecond).Should(MatchRegexp(listening.String()))
	return must(url.Parse(listening.FindStringSubmatch(printed())[1]))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err.Error())
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func beRefused(code string) types.GomegaMatcher {
	return WithTransform(func(err error) string {
		if refused, ok := errors.AsType[smithy.APIError](err); ok {
			return refused.ErrorCode()
		}
		return fmt.Sprint(err)
	}, Equal(code))
}

// wait lets every transition come due.
func (b bench) wait() { b.elapsed.Add(int64(refreshTime)) }

func (b bench) steer(name string, steering Steering) {
	b.Expect(Steer(b.ctx, b.url, name, steering)).To(Succeed())
}
