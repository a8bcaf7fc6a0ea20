// Package test runs the real dataset-watch against a real control plane. Its nodes are
// simulated, so the scenarios label them as a CSI node plugin would.
package test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apitypes "k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/condition"
	"quintet.dev/test/kit"
	"quintet.dev/test/kit/specs"
)

const (
	service = "dataset-watch"
	// password is in the scenarios' Secrets, and must never be in the log.
	password = "correct-horse-battery"
)

var (
	ctx     = context.Background()
	sandbox *kit.Sandbox
	k8s     client.Client
	// ns is the scenario's own namespace, and the name of its profile.
	ns        string
	scenarios int
)

func TestScenarios(t *testing.T) {
	logf.SetLogger(GinkgoLogr)
	SetDefaultEventuallyTimeout(60 * time.Second)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	SetDefaultConsistentlyDuration(500 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	specs.Run(t, service)
}

var _ = BeforeSuite(func() {
	var err error
	sandbox, err = kit.Start(ctx, kit.Options{Services: []string{service}, CRDs: []string{"services/dataset-watch/test/testdata/juicefsruntimes.yaml"}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(sandbox.Stop)
	k8s, err = sandbox.NewClient(fluid.AddToScheme)
	Expect(err).NotTo(HaveOccurred())
	// The webhooks fail open, so until the API server trusts them they say nothing.
	ns = "default"
	Eventually(dryRun).WithArguments(manifest("ThinRuntime", "probe", "{profileName: p, disablePrometheus: true}")).Should(ContainSubstring("Warning"))
})

// sharedNamespace labels the specs that get no namespace of their own.
const sharedNamespace = "shared namespace"

var _ = BeforeEach(func() {
	if slices.Contains(CurrentSpecReport().Labels(), sharedNamespace) {
		return
	}
	scenarios++
	enter(fmt.Sprintf("s%d", scenarios))
})

var _ = JustAfterEach(func() {
	log := sandbox.Log(service)
	if CurrentSpecReport().Failed() {
		lines := strings.Split(log, "\n")
		GinkgoWriter.Println(strings.Join(lines[max(0, len(lines)-25):], "\n"))
	}
	Expect(strings.Contains(log, password)).To(BeFalse(), "a Secret's value is in the log")
	Expect(sandbox.Died()).To(Succeed())
})

// enter makes a namespace and its profile, and has what follows use them.
func enter(namespace string) {
	GinkgoHelper()
	ns = namespace
	Expect(k8s.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns}})).To(Succeed())
	Eventually(exists[corev1.ServiceAccount]).WithArguments("default").Should(BeTrue())
	apply(manifest("ThinRuntimeProfile", ns, "{fileSystemType: fuse.test, fuse: {image: fuse, imageTag: v1}}"))
}

func manifest(kind, name, spec string) string {
	namespace := ns
	if kind == "ThinRuntimeProfile" {
		namespace = `""`
	}
	more := ""
	if kind == "Dataset" {
		// Or a slow machine would give it a runtime that the scenario does not expect.
		more = `, annotations: {quintet.dev/auto-runtime: "false"}`
	}
	return fmt.Sprintf("apiVersion: data.fluid.io/v1alpha1\nkind: %s\nmetadata: {name: %s, namespace: %s%s}\nspec: %s\n", kind, name, namespace, more, spec)
}

const oneMount = "{mounts: [{name: a, mountPoint: 's3://bucket/a'}]}"

func apply(manifests ...string) {
	GinkgoHelper()
	Expect(sandbox.ApplyYAML(ctx, strings.Join(manifests, "\n---\n"))).To(Succeed())
}

func runtimeFor(name string) string { return manifest("ThinRuntime", name, "{profileName: "+ns+"}") }

// bind makes a Dataset and its runtime, and waits until both are ready.
func bind(name string) {
	GinkgoHelper()
	apply(manifest("Dataset", name, oneMount), runtimeFor(name))
	awaitBound(name)
}

func awaitBound(name string) {
	GinkgoHelper()
	eventually[fluid.Dataset](name).Should(And(beReady(), HaveField("Status.Phase", fluid.DatasetBound)))
	eventually[fluid.ThinRuntime](name).Should(beReady())
}

// dryRun returns kubectl's warnings and refusals.
func dryRun(text string) string {
	out, err := sandbox.Kubectl(ctx, text, "apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-")
	if err != nil {
		return out + err.Error()
	}
	return out
}

type pointer[T any] interface {
	*T
	client.Object
}

func blank[T any, P pointer[T]](name string) P {
	object := P(new(T))
	object.SetName(name)
	if namespaced, _ := k8s.IsObjectNamespaced(object); namespaced {
		object.SetNamespace(ns)
	}
	return object
}

func read[T any, P pointer[T]](name string) (P, error) {
	object := blank[T, P](name)
	return object, k8s.Get(ctx, client.ObjectKeyFromObject(object), object)
}

func get[T any, P pointer[T]](name string) P {
	GinkgoHelper()
	object, err := read[T, P](name)
	Expect(err).NotTo(HaveOccurred())
	return object
}

func eventually[T any, P pointer[T]](name string) AsyncAssertion {
	return Eventually(read[T, P]).WithArguments(name)
}

func exists[T any, P pointer[T]](name string) bool {
	_, err := read[T, P](name)
	return !apierrors.IsNotFound(err)
}

func awaitGone[T any, P pointer[T]](name string) {
	GinkgoHelper()
	Eventually(exists[T, P]).WithArguments(name).Should(BeFalse(), "%T %s is still there", P(nil), name)
}

// patch edits an object by hand, with a JSON merge patch.
func patch[T any, P pointer[T]](name, text string) {
	GinkgoHelper()
	Expect(k8s.Patch(ctx, blank[T, P](name), client.RawPatch(apitypes.MergePatchType, []byte(text)))).To(Succeed())
}

func patchStatus[T any, P pointer[T]](name, text string) {
	GinkgoHelper()
	Expect(k8s.Status().Patch(ctx, blank[T, P](name), client.RawPatch(apitypes.MergePatchType, []byte(`{"status":`+text+`}`)))).To(Succeed())
}

func remove[T any, P pointer[T]](name string) {
	GinkgoHelper()
	Expect(k8s.Delete(ctx, blank[T, P](name))).To(Succeed())
}

func haveCondition(conditionType string, matchers ...types.GomegaMatcher) types.GomegaMatcher {
	return WithTransform(condition.Object.GetConditions, ContainElement(And(append(matchers, HaveField("Type", conditionType))...)))
}

func beReady() types.GomegaMatcher {
	return haveCondition(condition.Ready, HaveField("Status", metav1.ConditionTrue))
}

func beBlocked(reason, message string) types.GomegaMatcher {
	return haveCondition(condition.Ready, HaveField("Status", metav1.ConditionFalse), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))
}

func beAnother(than client.Object) types.GomegaMatcher {
	return HaveField("UID", Not(Equal(than.GetUID())))
}

// use starts a pod on a node, with a claim.
func use(name, claim, node string) {
	GinkgoHelper()
	apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s}, spec: {nodeName: %s,
		containers: [{name: app, image: app}], volumes: [{name: data, persistentVolumeClaim: {claimName: %s}}]}}`, name, ns, node, claim))
	eventually[corev1.Pod](name).Should(HaveField("Status.Phase", corev1.PodRunning))
}

// stage labels nodes as the node plugin does, and waits for their FUSE pods.
func stage(name string, nodes ...string) {
	GinkgoHelper()
	for _, node := range nodes {
		patch[corev1.Node](node, fmt.Sprintf(`{"metadata":{"labels":{"fluid.io/f-%s-%s":"true"}}}`, ns, name))
		Eventually(fusePod).WithArguments(node).Should(HaveField("Status.Phase", corev1.PodRunning))
	}
}

func fusePod(node string) (*corev1.Pod, error) {
	var pods corev1.PodList
	err := k8s.List(ctx, &pods, client.InNamespace(ns), client.MatchingLabels{"role": "thin-fuse"}, client.MatchingFields{"spec.nodeName": node})
	if err != nil {
		return nil, err
	}
	if len(pods.Items) != 1 {
		return nil, fmt.Errorf("%s has %d FUSE pods", node, len(pods.Items))
	}
	return &pods.Items[0], nil
}

func writesSince(since time.Time) []kit.Request {
	GinkgoHelper()
	writes, err := sandbox.Writes(service, since)
	Expect(err).NotTo(HaveOccurred())
	return writes
}
