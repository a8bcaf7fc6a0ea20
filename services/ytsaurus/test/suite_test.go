// Package test runs the service's binary on a real control plane, whose pods are simulated.
package test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/shared/condition"
	"quintet.dev/test/kit"
	"quintet.dev/test/kit/specs"
)

const service = "ytsaurus"

var (
	ctx     = context.Background()
	sandbox *kit.Sandbox
	api     client.Client
	// blamed counts the breaches that have failed a spec already.
	blamed int
	// wronged is the namespace in which a spec causes breaches on purpose.
	wronged string
)

func TestScenarios(t *testing.T) {
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	SetDefaultConsistentlyDuration(1500 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	specs.Run(t, service)
}

var _ = BeforeSuite(func() {
	ctrllog.SetLogger(GinkgoLogr)
	var err error
	sandbox, err = kit.Start(ctx, kit.Options{Services: []string{service}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(sandbox.Stop)
	api, err = sandbox.NewClient(ytv1.AddToScheme)
	Expect(err).NotTo(HaveOccurred())
})

var _ = AfterEach(func() {
	if log := sandbox.Log(service); CurrentSpecReport().Failed() {
		GinkgoWriter.Println(log[max(0, len(log)-5000):])
	}
	Expect(sandbox.Died()).To(Succeed())
	breaches := must(standin.Breaches(ctx, sandbox.YTsaurusURL, ""))[blamed:]
	blamed += len(breaches)
	Expect(standin.Join(slices.DeleteFunc(breaches, func(b standin.Breach) bool { return b.Namespace == wronged }))).To(Succeed())
})

// cluster is a Ytsaurus on the control plane.
type cluster struct{ namespace, name string }

func newNamespace() string {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "yt-"}}
	Expect(api.Create(ctx, namespace)).To(Succeed())
	return namespace.Name
}

// create stores a cluster in a namespace of its own.
func create(yt *ytv1.Ytsaurus) cluster {
	GinkgoHelper()
	yt.Namespace = newNamespace()
	Eventually(func() error { return api.Create(ctx, yt) }).Should(Succeed())
	return cluster{yt.Namespace, yt.Name}
}

// get returns a function that reads one of a cluster's objects.
func get[O any, P interface {
	*O
	client.Object
}](c cluster, name string) func() (P, error) {
	return func() (P, error) {
		object := P(new(O))
		return object, api.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: name}, object)
	}
}

func must[V any](value V, err error) V {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func (c cluster) status() (ytv1.YtsaurusStatus, error) {
	yt, err := get[ytv1.Ytsaurus](c, c.name)()
	return yt.Status, err
}

func (c cluster) kubectl(args ...string) string {
	GinkgoHelper()
	return must(sandbox.Kubectl(ctx, "", append([]string{"--namespace", c.namespace}, args...)...))
}

// patch merges JSON into the cluster's spec, and returns what kubectl prints.
func (c cluster) patch(spec string) string {
	GinkgoHelper()
	return c.kubectl("patch", "ytsaurus", c.name, "--type=merge", "--patch", `{"spec":`+spec+`}`)
}

// awaitRunning waits until the cluster is Ready for its present spec.
func (c cluster) awaitRunning() {
	GinkgoHelper()
	generation := must(get[ytv1.Ytsaurus](c, c.name)()).Generation
	Eventually(c.status).Should(And(inState(ytv1.ClusterStateRunning), HaveField("ObservedGeneration", generation),
		haveCondition(condition.Ready, metav1.ConditionTrue, "Running", "")))
}

func (c cluster) statefulSets() ([]string, error) {
	var list appsv1.StatefulSetList
	err := api.List(ctx, &list, client.InNamespace(c.namespace))
	var names []string
	for _, set := range list.Items {
		names = append(names, set.Name)
	}
	return names, err
}

// pods returns the identity of each server's pod.
func (c cluster) pods() (map[string]types.UID, error) {
	var list corev1.PodList
	err := api.List(ctx, &list, client.InNamespace(c.namespace), client.HasLabels{appsv1.StatefulSetPodNameLabel})
	pods := map[string]types.UID{}
	for _, pod := range list.Items {
		pods[pod.Name] = pod.UID
	}
	return pods, err
}

func inState(state ytv1.ClusterState) OmegaMatcher { return HaveField("State", state) }

func haveCondition(conditionType string, status metav1.ConditionStatus, reason, message string) OmegaMatcher {
	return HaveField("Conditions", ContainElement(And(
		HaveField("Type", conditionType), HaveField("Status", status), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))))
}

// expectSilence fails if the service goes on writing, or writes after a restart.
func expectSilence() {
	GinkgoHelper()
	writesSince := func(since time.Time) func() ([]kit.Request, error) {
		return func() ([]kit.Request, error) { return sandbox.Writes(service, since) }
	}
	Eventually(func() ([]kit.Request, error) { return writesSince(time.Now().Add(-time.Second))() }).Should(BeEmpty())
	since := time.Now()
	Expect(sandbox.RestartService(ctx, service)).To(Succeed())
	Eventually(metrics).Should(MatchRegexp(`controller_runtime_reconcile_total\{controller="ytsaurus",result="success"\} [1-9]`))
	Consistently(writesSince(since), 2*time.Second).Should(BeEmpty())
}

func metrics() (string, error) {
	response, err := http.Get(must(sandbox.MetricsURL(service)))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
