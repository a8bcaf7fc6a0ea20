package watch_test

import (
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/services/dataset-watch/watch"
)

const (
	serverless   = "serverless.fluid.io/inject"
	sidecar      = "fuse.sidecar.fluid.io/inject"
	unprivileged = "unprivileged.sidecar.fluid.io/inject"
	injected     = "done.sidecar.fluid.io/inject"
)

var (
	running = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	ended   = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
)

// heldPod's application has ended, and its sidecar runs on.
func heldPod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a", Labels: map[string]string{serverless: "true", injected: "true"}},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "fluid-fuse-0"}, {Name: "app"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
			{Name: "fluid-fuse-0", State: running}, {Name: "app", State: ended},
		}},
	}
}

func TestShouldInQueue(t *testing.T) {
	t.Setenv("KEY_DISABLE_APP_CONTROLLER", "example.com/off")
	NewWithT(t).Expect(watch.ShouldInQueue(nil)).To(BeFalse())
	another := func(name string, state corev1.ContainerState) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, corev1.ContainerStatus{Name: name, State: state})
		}
	}
	for name, tc := range map[string]struct {
		edit func(*corev1.Pod)
		want bool
	}{
		"only its sidecar runs":        {func(*corev1.Pod) {}, true},
		"restarted on failure":         {func(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyOnFailure }, true},
		"restarted always":             {func(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyAlways }, false},
		"not injected":                 {func(p *corev1.Pod) { p.Labels[injected] = "false" }, false},
		"opted out, with any value":    {func(p *corev1.Pod) { p.Labels["example.com/off"] = "" }, false},
		"the name within a longer one": {func(p *corev1.Pod) { p.Spec.Containers[0].Name = "my-fluid-fuse-x" }, true},
		"a sidecar only among init containers": {func(p *corev1.Pod) {
			p.Spec.InitContainers, p.Spec.Containers = p.Spec.Containers[:1], p.Spec.Containers[1:]
		}, false},
		"an init container still runs": {func(p *corev1.Pod) {
			p.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "proxy", State: running}}
		}, true},
		"pending":                    {func(p *corev1.Pod) { p.Status.Phase = corev1.PodPending }, false},
		"one status":                 {func(p *corev1.Pod) { p.Status.ContainerStatuses = p.Status.ContainerStatuses[:1] }, false},
		"a second app runs":          {another("other", running), false},
		"a second app waits":         {another("other", corev1.ContainerState{}), false},
		"a second sidecar runs":      {another("fluid-fuse-1", running), true},
		"a second sidecar has ended": {another("fluid-fuse-1", ended), false},
	} {
		t.Run(name, func(t *testing.T) {
			pod := heldPod()
			tc.edit(pod)
			NewWithT(t).Expect(watch.ShouldInQueue(pod)).To(Equal(tc.want))
		})
	}
}

func TestShouldInQueueNeedsTheDefaultPlatform(t *testing.T) {
	const platform = "example.com/platform"
	t.Setenv("KEY_SERVERLESS_PLATFORM", platform)
	type labels = map[string]string
	for name, tc := range map[string]struct {
		labels     labels
		annotation string
		want       bool
	}{
		"the platform label gives its value":      {labels{platform: "default", unprivileged: "true"}, "other", true},
		"also when that is another":               {labels{platform: "other", sidecar: "true"}, "", false},
		"and none beside the serverless label":    {labels{platform: "default", serverless: "true"}, "", false},
		"neither label":                           {labels{serverless: "false"}, "default", false},
		"unprivileged":                            {labels{sidecar: "true", unprivileged: "true"}, "", false},
		"unprivileged and serverless":             {labels{serverless: "true", unprivileged: "true"}, "default", false},
		"the sidecar label beats the annotation":  {labels{sidecar: "true", serverless: "true"}, "other", true},
		"the annotation gives its value":          {labels{serverless: "true"}, "other", false},
		"also when that is the default":           {labels{serverless: "true"}, "default", true},
		"the serverless label alone is a default": {labels{serverless: "true"}, "", true},
	} {
		t.Run(name, func(t *testing.T) {
			pod := heldPod()
			pod.Labels, tc.labels[injected] = tc.labels, "true"
			if tc.annotation != "" {
				pod.Annotations = labels{"serverless.fluid.io/platform": tc.annotation}
			}
			NewWithT(t).Expect(watch.ShouldInQueue(pod)).To(Equal(tc.want))
		})
	}
}

func TestJobShouldInQueue(t *testing.T) {
	g := NewWithT(t)
	g.Expect(watch.JobShouldInQueue(nil)).To(BeFalse())
	for label, want := range map[[2]string]bool{
		{"other", "x"}: true, {"cronjob", ""}: false, {"cronjob", "nightly"}: false,
		{"parallelism", "1"}: true, {"parallelism", "0"}: true, {"parallelism", "-1"}: true,
		{"parallelism", "2"}: false, {"parallelism", "1.0"}: false, {"parallelism", ""}: false,
	} {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{label[0]: label[1]}}}
		g.Expect(watch.JobShouldInQueue(job)).To(Equal(want), "%s=%s", label[0], label[1])
	}
}
