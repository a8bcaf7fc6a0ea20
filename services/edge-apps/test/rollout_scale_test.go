package test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/condition"
	"quintet.dev/test/kit"
)

// documented returns the arguments of the manual's kubectl command that contains a text.
func documented(text string) string {
	GinkgoHelper()
	page, err := os.ReadFile("../../../docs/edge-apps-rollouts.md")
	Expect(err).NotTo(HaveOccurred())
	found := regexp.MustCompile(`(?m)^kubectl (.*` + regexp.QuoteMeta(text) + `.*)$`).FindSubmatch(page)
	Expect(found).NotTo(BeNil(), "the manual has no command with %q", text)
	return strings.ReplaceAll(string(found[1]), "'", "")
}

// It runs last, which saves both deleting its pools and having other specs read them.
var _ = Describe("A staged rollout to 200 pools", SpecPriority(-1), func() {
	const pools, patience = 200, 4 * time.Minute

	It("stops a bad image after the first wave, names the pool, and rolls back with the manual's command", func() {
		f := fleet{newSite(), "YurtAppDaemon"}
		By("making pools that are all online, with the canaries last by name")
		canaries := []string{"198", "199"}
		// Nodes are most of the cost, so the other pools are paused with a status that says they have one.
		for i := range pools - len(canaries) {
			p := &v1beta1.NodePool{ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprintf("%s-%03d", f.name, i), Labels: map[string]string{"site": f.name},
				Annotations: map[string]string{"quintet.dev/paused": "true"},
			}}
			Expect(c.Create(ctx, p)).To(Succeed())
			Expect(c.Status().Patch(ctx, p, client.RawPatch(types.MergePatchType, []byte(`{"status":{"readyNodeNum":1}}`)))).To(Succeed())
		}
		f.apply(staffed("198", ""), staffed("199", ""))
		for _, name := range canaries {
			f.label("np @-" + name + " ring=canary")
		}
		By("making the app, with pods in the canaries only")
		f.apply(`{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppOverrider, metadata: {name: till}, subject: {kind: YurtAppDaemon, name: till},
 entries: [{pools: ["*"], items: [{replicas: 0}]}, {pools: [@-198, @-199], items: [{replicas: 1}]}]}`)
		f.release("till:1")
		f.annotate("quintet.dev/rollout-waves=ring=canary quintet.dev/rollout-max-in-flight=10% quintet.dev/rollout-timeout=2s")
		becomes := func(conditionType, reason, message string) {
			GinkgoHelper()
			Eventually(f.condition, patience, 500*time.Millisecond).WithArguments(conditionType).Should(says(reason, message))
		}
		becomes("Progressing", "RolloutComplete", "200 done")
		becomes(condition.Ready, "AllPoolsReady", "ready in 200 pools")

		By("sending the bad image")
		release := documented(":" + kit.MissingTag)
		Eventually(f.kubectl, patience, time.Second).WithArguments(release + " --dry-run=server").Should(ContainSubstring("restarts 2 pods"))
		f.kubectl(release)
		becomes("Progressing", "RolloutHalted", "wave 1 of 2: 0 done, ")
		ready, err := f.condition(condition.Ready)
		Expect(err).NotTo(HaveOccurred())
		halt := regexp.MustCompile(`^pool ` + f.name + `-(19[89]) was not ready.* quintet.dev/rollback-to=(\S+)$`).FindStringSubmatch(ready.Message)
		Expect(halt).NotTo(BeNil(), ready.Message)
		Expect(f.running("registry.k8s.io/pause:" + kit.MissingTag)).To(And(ContainElement(halt[1]), HaveEach(BeElementOf(canaries))))
		Eventually(f.kubectl, patience, time.Second).WithArguments("get pods").Should(ContainSubstring("ImagePullBackOff"))

		By("rolling back")
		f.kubectl(strings.Replace(documented("rollback-to=REVISION"), "REVISION", halt[2], 1))
		becomes(condition.Ready, "AllPoolsReady", "ready in 200 pools")
		Expect(f.workloads()).To(And(HaveLen(pools), HaveEach(And(runsImage("till:1"), Satisfy(workload.Done)))))
		Expect(f.replicaSets()).To(BeNumerically("<=", pools+len(canaries)), "only the canaries ever had another pod template")
	})
})
