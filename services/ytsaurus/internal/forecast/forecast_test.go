package forecast

import (
	"context"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/shared/condition"
)

// empty is a namespace with nothing in it.
type empty struct{ client.Reader }

func (empty) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

// next loads what a forecast has left, so that tokens are sealed, and forecasts for an edit of the spec.
func next(t *testing.T, source client.Reader, yt *ytv1.Ytsaurus, spec string) (*World, Forecast) {
	g := NewWithT(t)
	w, err := Load(t.Context(), source, yt.Namespace)
	g.Expect(err).NotTo(HaveOccurred())
	yt = yt.DeepCopy()
	yt.UID, yt.Generation = "uid", yt.Generation+1
	g.Expect(yaml.UnmarshalStrict([]byte(spec), &yt.Spec)).To(Succeed())
	f, err := w.Run(t.Context(), yt, Inputs{Domain: "d"})
	g.Expect(err).NotTo(HaveOccurred())
	return w, f
}

// story has the events as name:what@update.step.
func story(f Forecast) string {
	var words []string
	for _, e := range f.Effects {
		for _, event := range e.Events {
			what := []string{"stop", "start", "replace", "run"}[event.What]
			words = append(words, fmt.Sprintf("%s:%s@%d.%d", event.Workload.GetName(), what, event.Update, event.Step))
		}
	}
	return strings.Join(words, " ")
}

func TestEdits(t *testing.T) {
	running, first := next(t, empty{}, fixture.Cluster(), `{tabletNodes: [{instanceCount: 1}], rpcProxies: [{instanceCount: 3}, {role: b, instanceCount: 1}], ui: {instanceCount: 1, image: ui}}`)
	NewWithT(t).Expect(first.Blocker).NotTo(HaveOccurred())
	for name, tc := range map[string]struct{ spec, story, blocker string }{
		"holds back what the plan does not allow": {`coreImage: "core:2"`, "", "UpdateBlocked"},
		"rolls one group in each update": {
			`{rpcProxies: [{instanceCount: 3, image: b}, {role: b, instanceCount: 1, image: b}], updatePlan: [{component: {type: RpcProxy}, concurrency: 1, strategy: {rollingUpdate: {}}}]}`,
			"rp:replace@1.1 rp-b:replace@2.1", "",
		},
		"takes on-delete pods to be deleted": {
			`{discovery: {instanceCount: 1, image: b}, updatePlan: [{component: {type: Discovery}, strategy: {onDelete: {}}}]}`, "ds:replace@1.1", "",
		},
		"stops tablet nodes after their cells": {
			`{tabletNodes: [{instanceCount: 1, image: b}], updatePlan: [{class: Everything}]}`, "tnd:stop@1.5 tnd:start@1.6", "",
		},
		"shuts down with no update":          {`clusterMaintenance: {shutdown: Tablets}`, "tnd:stop@0.0", ""},
		"keeps a departed group's data":      {`tabletNodes: []`, "", "GroupRemoved"},
		"writes nothing for an invalid spec": {`httpProxies: []`, "", "InvalidSpec"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			_, f := next(t, running, running.clusters["yt"], tc.spec)
			g.Expect(story(f)).To(Equal(tc.story))
			if tc.blocker == "" {
				g.Expect(f.Blocker).NotTo(HaveOccurred())
			} else {
				g.Expect(condition.AsProblem(f.Blocker)).To(HaveField("Reason", tc.blocker))
			}
		})
	}

	t.Run("finds nothing to do at rest, with no token to compare", func(t *testing.T) {
		g := NewWithT(t)
		_, f := next(t, running, running.clusters["yt"], "{}")
		g.Expect(f).To(And(HaveField("Blocker", BeNil()), HaveField("Calls", BeEmpty()), HaveField("Effects", Not(BeEmpty()))))
		for _, e := range f.Effects {
			g.Expect(e.Events).To(BeEmpty())
			g.Expect(equality.Semantic.DeepEqual(e.Before.GetAnnotations(), e.After.GetAnnotations())).To(BeTrue(), e.Before.GetName())
		}
	})
}

func TestTrouble(t *testing.T) {
	g := NewWithT(t)
	w, _ := next(t, empty{}, fixture.Cluster(), "{}")
	yt := w.clusters["yt"]
	pod := w.children[podType]["hp-0"].(*corev1.Pod)
	w.find(&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "hp"}}).(*appsv1.StatefulSet).Status.UpdateRevision = "live"
	pod.Labels[appsv1.StatefulSetRevisionLabel] = "live"
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "StatefulSet", Controller: new(true)}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}}}

	left, f := next(t, w, yt, "{}")
	g.Expect(f.Blocker).To(MatchError(ContainSubstring("pod hp-0 is held by ImagePullBackOff")), "a pod in trouble stays so")
	g.Expect(left.children[podType]["hp-0"].GetLabels()).To(HaveKeyWithValue(appsv1.StatefulSetRevisionLabel, revision), "it does not count as outdated")

	job := w.find(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "yt-client-init-job-user"}}).(*batchv1.Job)
	job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
	condition.Set(yt, w.now, condition.False("userYtsaurusClientInitJobCompleted", "InitJob", "it has failed"))
	_, f = next(t, w, yt, `httpProxies: [{instanceCount: 1, image: mended}]`)
	g.Expect(story(f)).To(Equal("hp:replace@0.0 yt-client-init-job-user:run@0.0"), "a correction needs no plan, and a failed job runs again")
	g.Expect(f.Blocker).NotTo(HaveOccurred())
}
