package test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

var _ = Describe("Releases", func() {
	It("wait for their cluster, finish, and go again on a new image while an update is blocked", func() {
		yt := fixture.Cluster()
		yt.Namespace = newNamespace()
		c := cluster{yt.Namespace, yt.Name}
		meta, target := metav1.ObjectMeta{Namespace: c.namespace, Name: "r"}, &corev1.LocalObjectReference{Name: c.name}
		Eventually(func() error {
			return api.Create(ctx, &ytv1.Chyt{ObjectMeta: meta, Spec: ytv1.ChytSpec{Ytsaurus: target, Image: "chyt:1"}})
		}).Should(Succeed())
		Expect(api.Create(ctx, &ytv1.Spyt{ObjectMeta: meta, Spec: ytv1.SpytSpec{Ytsaurus: target, Image: "spyt:1"}})).To(Succeed())
		chyt, spyt := get[ytv1.Chyt](c, "r"), get[ytv1.Spyt](c, "r")
		Eventually(chyt).Should(HaveField("Status", haveCondition(condition.Ready, metav1.ConditionFalse, "YtsaurusNotFound", c.name)))

		finished := func(image string) OmegaMatcher {
			return HaveField("Status", And(
				HaveField("ReleaseStatus", BeEquivalentTo("Finished")), haveCondition(condition.Ready, metav1.ConditionTrue, "Finished", image)))
		}
		Expect(api.Create(ctx, yt)).To(Succeed())
		c.awaitRunning()
		Eventually(chyt).Should(finished("chyt:1"))
		Eventually(spyt).Should(finished("spyt:1"))

		c.patch(`{"coreImage": "core:2"}`)
		Eventually(c.status).Should(inState(ytv1.ClusterStateUpdateBlocked))
		plan := c.expectPatchAsPlanned(must(chyt()), `{"spec": {"image": "chyt:2"}}`, func() { Eventually(chyt).Should(finished("chyt:2")) })
		Expect(plan).To(And(haveChange(inspect.Restart, "Job", "yt-chyt-r-init-job-release", "runs"), haveChange(inspect.Update, "Release", "r", "")))
		// Report 8: the job that talks to the masters runs their image, not the one that waits in the spec.
		for job, image := range map[string]string{"user": "core:1", "release": "chyt:2"} {
			Expect(get[batchv1.Job](c, "yt-chyt-r-init-job-"+job)()).To(HaveField("Spec.Template.Spec.Containers", ConsistOf(HaveField("Image", image))))
		}
	})
})
