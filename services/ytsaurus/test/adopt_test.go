package test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/scope"
)

var _ = Describe("A cluster that the original operator made", func() {
	It("is adopted with no change to any pod template, job, port, server's config or token", func() {
		const deliveryConfig = "yt-master-timbertruck-config"
		golden := fixture.ReadCase(GinkgoT(), filepath.Dir(fixture.Corpus(GinkgoT(), "expected/with-all-components/Ytsaurus.yaml")[0]))
		yt, status := golden.Cluster, golden.Cluster.Status.DeepCopy()
		// Its own namespace, which its configs name.
		c := cluster{yt.Namespace, yt.Name}
		Expect(api.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.namespace}})).To(Succeed())
		yt.ResourceVersion, yt.Annotations = "", map[string]string{scope.PausedAnnotation: "true"}
		// As its Service has it. The schema's default, which the corpus was rendered without, is NodePort.
		yt.Spec.UI.ServiceType = corev1.ServiceTypeClusterIP
		// It is older than our webhook, which like the original's refuses its query tracker for want of tablet nodes.
		admit := func(selector string) {
			c.kubectl("patch", "validatingwebhookconfiguration", "quintet-ytsaurus", "-p", `{"webhooks":[{"name":"ytsaurus.ytsaurus.quintet.dev","namespaceSelector":`+selector+`}]}`)
		}
		admit(`{"matchExpressions":[{"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["` + c.namespace + `"]}]}`)
		DeferCleanup(admit, "null")
		Eventually(func() error { return api.Create(ctx, yt) }).Should(Succeed())
		DeferCleanup(func() { Expect(api.Delete(ctx, yt)).To(Succeed()) })
		yt.Status = *status
		for i := range yt.Status.Conditions {
			yt.Status.Conditions[i].LastTransitionTime = metav1.NewTime(time.Now())
		}
		Expect(api.Status().Update(ctx, yt)).To(Succeed())

		// One is lost, so that the takeover has something to make.
		golden.Children = slices.DeleteFunc(golden.Children, func(o client.Object) bool { return o.GetName() == "yt-discovery-monitoring" })
		for _, object := range golden.Children {
			object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(yt, ytv1.GroupVersion.WithKind("Ytsaurus"))})
			switch o := object.(type) {
			case *appsv1.StatefulSet:
				addNameserver(&o.Spec.Template.Spec)
			case *batchv1.Job:
				addNameserver(&o.Spec.Template.Spec)
				// It has run already, and the corpus lacks its script.
				o.Spec.ManagedBy = new("quintet.dev/nobody")
			}
		}
		var refusals []error
		for _, object := range append(golden.Inputs, golden.Children...) {
			object.SetResourceVersion("")
			refusals = append(refusals, api.Create(ctx, object))
		}
		Expect(errors.Join(refusals...)).To(Succeed())

		findings, left := c.checked(), c.children()
		c.kubectl("annotate", "ytsaurus", c.name, scope.PausedAnnotation+"-")
		// The corpus was rendered without the schema's defaults, such as a logger's format. With them the
		// spec asks for other configs, so those wait for an update, as they would under the original.
		Eventually(c.status).Should(And(
			haveCondition(condition.Ready, metav1.ConditionFalse, "UpdateBlocked", ""),
			haveCondition("ReadyToWork", metav1.ConditionTrue, "UpdateBlocked", "")))
		Expect(c.status()).NotTo(HaveField("Conditions", ContainElement(HaveField("Message", ContainSubstring("changes its pod template")))))
		Expect(get[appsv1.StatefulSet](c, "ms")()).To(HaveField("Annotations", HaveKey("quintet.dev/template-hash")))
		for _, before := range golden.Children {
			now := before.DeepCopyObject().(client.Object)
			Expect(api.Get(ctx, client.ObjectKeyFromObject(before), now)).To(Succeed())
			Expect(now.GetUID()).To(Equal(before.GetUID()), before.GetName())
			// Log delivery's config needs no update, so it takes those defaults at once.
			if before.GetName() == deliveryConfig {
				Expect(fixture.Substance(now)).NotTo(Equal(fixture.Substance(before)))
			} else {
				Expect(fixture.Substance(now)).To(BeComparableTo(fixture.Substance(before)), before.GetName())
			}
		}

		By("having done what check said")
		Expect(findings).To(ContainElement(HavePrefix("Ytsaurus adopted: no pod restarts and no finished job runs again; it is then not Ready (UpdateBlocked): " +
			must(c.status()).UpdateStatus.BlockedComponentsSummary)))
		Expect(findings).NotTo(ContainElement(HavePrefix("Ytsaurus refused")))
		changed := slices.DeleteFunc(findings, func(line string) bool { return !strings.HasPrefix(line, "Ytsaurus changed") })
		var happened []string
		for _, change := range c.changesSince(left) {
			// An update to no more than labels and annotations is left out, as are our records.
			if !strings.HasPrefix(change, "update ") && !strings.Contains(change, "ControllerRevision") {
				happened = append(happened, "Ytsaurus changed: "+change)
			}
		}
		Expect(happened).To(ConsistOf("Ytsaurus changed: create Service yt-discovery-monitoring"))
		Expect(changed).To(ConsistOf(happened[0], "Ytsaurus changed: update ConfigMap "+deliveryConfig))
	})
})

// addNameserver gives a pod what an API server demands with the DNS policy None. The corpus was made without one.
func addNameserver(pod *corev1.PodSpec) {
	if pod.DNSPolicy == corev1.DNSNone && len(pod.DNSConfig.Nameservers) == 0 {
		pod.DNSConfig.Nameservers = []string{"192.0.2.1"}
	}
}
