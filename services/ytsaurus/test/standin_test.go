package test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/ytclient"
	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/services/ytsaurus/test/standin/kube"
	"quintet.dev/test/kit"
)

var _ = Describe("The stand-in", Ordered, func() {
	var c cluster
	var operator *ytclient.Client
	tree := func() (map[string]string, error) { return standin.Tree(ctx, sandbox.YTsaurusURL, c.namespace) }
	// start makes a job that logs in as the operator does.
	start := func(name, annotation string) func() ([]corev1.Pod, error) {
		GinkgoHelper()
		labels := map[string]string{layout.LabelSelector: name}
		secret := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "yt-client-secret"}}
		Expect(api.Create(ctx, &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: name, Labels: labels},
			Spec: batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{annotation: "as asked"}},
				Spec: corev1.PodSpec{
					RestartPolicy: corev1.RestartPolicyNever,
					Containers:    []corev1.Container{{Name: "init", Image: "core:1", EnvFrom: []corev1.EnvFromSource{{SecretRef: secret}}}},
				},
			}},
		})).To(Succeed())
		return func() ([]corev1.Pod, error) {
			var pods corev1.PodList
			err := api.List(ctx, &pods, client.InNamespace(c.namespace), client.MatchingLabels(labels))
			return pods.Items, err
		}
	}
	failedWith := func(message string) OmegaMatcher {
		return ConsistOf(And(HaveField("Status.Phase", corev1.PodFailed),
			HaveField("Status.ContainerStatuses", ConsistOf(HaveField("State.Terminated.Message", ContainSubstring(message))))))
	}

	It("gives a new cluster the effects of its jobs, and takes only the token that they registered", func() {
		c = create(fixture.Cluster())
		c.awaitRunning()
		Expect(tree()).To(And(
			HaveKeyWithValue("//sys/users/robot-ytsaurus-k8s-operator/@member_of", "[users;superusers;]"),
			HaveKeyWithValue("//sys/@hydra_read_only", "%false"), HaveKey("//sys/@cluster_connection"), Not(HaveKey("//sys/@provision_lock"))))
		token := string(must(get[corev1.Secret](c, "yt-client-secret")()).Data["YT_TOKEN"])
		operator = ytclient.New(sandbox.YTsaurusURL, token)
		Expect(operator.Exists(ctx, "//home")).To(BeTrue())
		Expect(ytclient.New(sandbox.YTsaurusURL, token+"x").Exists(ctx, "//home")).Error().To(MatchError(ContainSubstring("code 900")))
	})

	It("fails a job that a server would refuse or that is marked, and leaves a held one held", func() {
		held := start("yt-spyt-a-init-job-spyt-environment", kit.HoldAnnotation)
		Eventually(held).Should(HaveLen(1))
		refused, marked := start("yt-queue-agent-init-job-qa-state", "note"), start("yt-chyt-a-init-job-release", kube.FailAnnotation)
		Eventually(refused).Should(failedWith(`No such tablet cell bundle "sys"`))
		Eventually(marked).Should(failedWith("as asked"))
		Expect(held()).To(ConsistOf(HaveField("Status.Phase", corev1.PodPending)))
		Expect(tree()).NotTo(Or(HaveKey("//home/spark"), HaveKey("//sys/bin"), HaveKey("//sys/queue_agents")))

		c.kubectl("annotate", "pod", must(held())[0].Name, kit.HoldAnnotation+"-")
		Eventually(held).Should(ConsistOf(HaveField("Status.Phase", corev1.PodSucceeded)))
		Expect(tree()).To(HaveKey("//home/spark"))
	})

	It("answers only while a proxy is ready, and keeps the tree as the masters' claim stays", func() {
		c.kubectl("delete", "ytsaurus", c.name)
		operator.Timeout = 200 * time.Millisecond
		Eventually(func() error {
			_, err := operator.Exists(ctx, "//home")
			return err
		}).Should(MatchError(ContainSubstring("no ready HTTP proxy")))
		Expect(tree()).To(HaveKey("//home/spark"))
	})
})
