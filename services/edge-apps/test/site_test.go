package test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ktypes "k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/condition"
)

// site is one spec's namespace. Its pools and nodes are named after it, and labelled
// site=NAME. In manifests and arguments, "@" stands for that name.
type site struct {
	name string
	kind *workload.Kind
}

var sites int

func newSite() *site {
	sites++
	s := &site{name: fmt.Sprintf("s%d", sites), kind: workload.Deployment}
	Expect(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}})).To(Succeed())
	// Paused apps cost later specs nothing, and pausing is cheaper than deleting. Most of these do not exist.
	DeferCleanup(func() {
		for _, app := range []string{"yad till", "yas till", "yas cache"} {
			_, _ = s.mark(c, "annotations", app+" quintet.dev/paused=true")
		}
	})
	return s
}

func (s *site) expand(text string) string { return strings.ReplaceAll(text, "@", s.name) }

func (s *site) try(stdin, command string) (string, error) {
	return sandbox.Kubectl(ctx, s.expand(stdin), append([]string{"-n", s.name}, strings.Fields(s.expand(command))...)...)
}

// kubectl returns what the command printed, warnings included.
func (s *site) kubectl(command string) string {
	GinkgoHelper()
	output, err := s.try("", command)
	Expect(err).NotTo(HaveOccurred())
	return output
}

// refusal returns what a command that must fail printed.
func (s *site) refusal(command string) string {
	GinkgoHelper()
	output, err := s.try("", command)
	Expect(err).To(HaveOccurred(), output)
	return output
}

func pool(name, spec string) string {
	return `{apiVersion: apps.openyurt.io/v1beta1, kind: NodePool, metadata: {name: @-` + name + `, labels: {site: @}}, spec: {` + spec + `}}`
}

func node(name, pool string) string {
	return `{apiVersion: v1, kind: Node, metadata: {name: @-` + name + `, labels: {apps.openyurt.io/nodepool: @-` + pool + `}}}`
}

// staffed is a pool with one node.
func staffed(name, spec string) string { return pool(name, spec) + "\n---\n" + node(name, name) }

// daemon returns the manifest of the daemon "till", after each pair of edits: old, new.
func (s *site) daemon(edits ...string) string {
	GinkgoHelper()
	text := `{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppDaemon, metadata: {name: till},
 spec: {selector: {matchLabels: {app: till}}, nodepoolSelector: {matchLabels: {site: @}},
  workloadTemplate: {` + s.kind.Field + `: {metadata: {labels: {app: till, team: a}}, spec: {replicas: 1, template: {
   metadata: {labels: {app: till}}, spec: {containers: [{name: main, image: "till:1"}]}}}}}}}`
	return withEdits(text, edits...)
}

func (s *site) till() *v1alpha1.YurtAppDaemon {
	GinkgoHelper()
	daemon := &v1alpha1.YurtAppDaemon{}
	Expect(c.Get(ctx, client.ObjectKey{Namespace: s.name, Name: "till"}, daemon)).To(Succeed())
	return daemon
}

// ready returns the Ready condition of the present generation, or an empty one.
func (s *site) ready() metav1.Condition {
	daemon := s.till()
	if ready := condition.Get(daemon, condition.Ready); ready != nil && daemon.Status.ObservedGeneration == daemon.Generation {
		return *ready
	}
	return metav1.Condition{}
}

func (s *site) becomesReady() {
	GinkgoHelper()
	Eventually(s.ready).Should(HaveField("Status", metav1.ConditionTrue))
}

func blockedBy(reason, message string) types.GomegaMatcher {
	return And(HaveField("Status", metav1.ConditionFalse), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))
}

func (s *site) workloads() []workload.Workload {
	GinkgoHelper()
	list := s.kind.NewList()
	Expect(c.List(ctx, list, client.InNamespace(s.name))).To(Succeed())
	var found []workload.Workload
	Expect(meta.EachListItem(list, func(item runtime.Object) error {
		found = append(found, workload.Wrap(item))
		return nil
	})).To(Succeed())
	return found
}

func (s *site) poolOf(w workload.Workload) string {
	return strings.TrimPrefix(w.Selector().MatchLabels[v1beta1.PoolNameLabel], s.name+"-")
}

// served has the pool of each workload.
func (s *site) served() []string {
	var pools []string
	for _, w := range s.workloads() {
		pools = append(pools, s.poolOf(w))
	}
	return pools
}

// in returns a poller of a pool's workload.
func (s *site) in(pool string) func() (workload.Workload, error) {
	return func() (workload.Workload, error) {
		for _, w := range s.workloads() {
			if s.poolOf(w) == pool {
				return w, nil
			}
		}
		return nil, fmt.Errorf("pool %s has no workload", pool)
	}
}

func (s *site) workload(pool string) workload.Workload {
	GinkgoHelper()
	w, err := s.in(pool)()
	Expect(err).NotTo(HaveOccurred())
	return w
}

// edit changes a pool's workload by hand, with a strategic merge patch.
func (s *site) edit(pool, patch string) {
	GinkgoHelper()
	Expect(c.Patch(ctx, s.workload(pool).Object(), client.RawPatch(ktypes.StrategicMergePatchType, []byte(patch)))).To(Succeed())
}

func (s *site) revisions() map[string]int64 {
	GinkgoHelper()
	var list appsv1.ControllerRevisionList
	Expect(c.List(ctx, &list, client.InNamespace(s.name))).To(Succeed())
	numbers := map[string]int64{}
	for _, r := range list.Items {
		if owner := metav1.GetControllerOf(&r); owner == nil || owner.Kind == "YurtAppDaemon" {
			numbers[r.Name] = r.Revision
		}
	}
	return numbers
}

// replicaSets counts the pod templates that the site's Deployments have ever had.
func (s *site) replicaSets() int {
	GinkgoHelper()
	var list appsv1.ReplicaSetList
	Expect(c.List(ctx, &list, client.InNamespace(s.name))).To(Succeed())
	return len(list.Items)
}

func (s *site) events() []string { return s.eventsOn("YurtAppDaemon") }

func (s *site) eventsOn(kind string) []string {
	GinkgoHelper()
	return eventsWith(client.MatchingFields{"metadata.namespace": s.name, "involvedObject.kind": kind})
}

func eventsWith(fields client.MatchingFields) []string {
	GinkgoHelper()
	var list corev1.EventList
	Expect(c.List(ctx, &list, fields)).To(Succeed())
	var found []string
	for _, event := range list.Items {
		found = append(found, event.Reason+": "+event.Message)
	}
	return found
}

func runsImage(image string) types.GomegaMatcher {
	return HaveField("Pod().Spec.Containers", ContainElement(HaveField("Image", image)))
}

var passCounter = regexp.MustCompile(`(?m)^controller_runtime_reconcile_total.*$`)

// passes returns the counters of every controller's reconciles.
func passes() []string {
	GinkgoHelper()
	url, err := sandbox.MetricsURL(serviceName)
	Expect(err).NotTo(HaveOccurred())
	response, err := http.Get(url)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	Expect(err).NotTo(HaveOccurred())
	return passCounter.FindAllString(string(body), -1)
}

// settle waits until no controller has run for longer than a conflict's retry takes.
func settle() {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		g.Consistently(passes, 1500*time.Millisecond).Should(And(Not(BeEmpty()), Equal(passes())))
	}).Should(Succeed())
}
