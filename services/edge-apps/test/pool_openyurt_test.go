package test

import (
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/service"
	"quintet.dev/test/kit"
)

const (
	poolCRD = "nodepools.apps.openyurt.io"
	setCRD  = "yurtappsets.apps.openyurt.io"
	// yurtManagerService is headless, so the API server refuses to call it.
	yurtManagerService = `{apiVersion: v1, kind: Service, metadata: {name: yurt-manager-webhook-service, namespace: kube-system},
		spec: {clusterIP: None, ports: [{port: 443}]}}`
)

// conversionOf returns a poller of where a CRD sends its conversions.
func conversionOf(name string) func() (*apiextensionsv1.WebhookClientConfig, error) {
	return func() (*apiextensionsv1.WebhookClientConfig, error) {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := c.Get(ctx, client.ObjectKey{Name: name}, &crd); err != nil {
			return nil, err
		}
		return crd.Spec.Conversion.Webhook.ClientConfig, nil
	}
}

// These specs replace CRDs, so they have a control plane of their own in place of the suite's.
var _ = Describe("With OpenYurt's CRDs", Ordered, func() {
	toYurtManager := HaveField("Service", HaveValue(HaveField("Name", "yurt-manager-webhook-service")))
	var s *site
	BeforeAll(func() {
		own, err := kit.Start(ctx, kit.Options{Services: []string{serviceName}})
		Expect(err).NotTo(HaveOccurred())
		suites, suitesClient := sandbox, c
		DeferCleanup(func() error {
			sandbox, c = suites, suitesClient
			return own.Stop()
		})
		sandbox = own
		c, err = own.NewClient(service.AddToScheme, apiextensionsv1.AddToScheme)
		Expect(err).NotTo(HaveOccurred())
	})
	BeforeEach(func() { s = newSite() })
	// The API server takes a moment to learn of a CRD, and of a webhook's CA.
	store := func(manifests ...string) {
		GinkgoHelper()
		for _, manifest := range manifests {
			Eventually(s.try).WithArguments(manifest, "apply -f -").ShouldNot(BeEmpty())
		}
	}
	passesOf := func(controller string) OmegaMatcher {
		return ContainElement(MatchRegexp(`"` + controller + `".*"success"} [1-9]`))
	}

	It("the service converts only while yurt-manager is gone", func() {
		store(pool("a", ""))
		Expect(sandbox.ApplyYAML(ctx, yurtManagerService)).To(Succeed())
		s.kubectl("patch crd " + poolCRD + ` --type=merge -p {"spec":{"conversion":{"webhook":{"clientConfig":{"url":null,"caBundle":null,` +
			`"service":{"namespace":"kube-system","name":"yurt-manager-webhook-service","path":"/convert"}}}}}}`)
		Consistently(conversionOf(poolCRD)).Should(toYurtManager)

		s.kubectl("delete service -n kube-system yurt-manager-webhook-service")
		Eventually(conversionOf(poolCRD)).Should(And(HaveField("Service", BeNil()), HaveField("CABundle", Not(BeEmpty()))))
		Eventually(c.Get).WithArguments(ctx, client.ObjectKey{Name: s.name + "-a"}, &v1alpha1.NodePool{}).Should(Succeed())

		Expect(sandbox.ApplyYAML(ctx, yurtManagerService)).To(Succeed())
		Eventually(conversionOf(poolCRD)).Should(And(toYurtManager, HaveField("CABundle", BeEmpty())))
		s.kubectl("delete service -n kube-system yurt-manager-webhook-service")
	})

	It("of v1.6, which prune conditions, it is silent at rest", func() {
		corpus := os.Getenv("QUINTET_CORPUS")
		if corpus == "" {
			Skip("QUINTET_CORPUS is not set")
		}
		Expect(sandbox.StopService(serviceName)).To(Succeed())
		s.kubectl("delete crd " + poolCRD + " " + setCRD + " yurtappdaemons.apps.openyurt.io yurtappoverriders.apps.openyurt.io")
		s.kubectl("create -f " + filepath.Join(corpus, "edge-apps", "crds"))
		s.kubectl("wait crd --all --for=condition=Established --timeout=1m")
		Eventually(s.try).WithArguments("", "get --raw=/apis/apps.openyurt.io/v1alpha1").Should(And(
			ContainSubstring("nodepools"), ContainSubstring("yurtappsets"), ContainSubstring("yurtappdaemons"), ContainSubstring("yurtappoverriders")))
		Eventually(s.try).WithArguments("", "get --raw=/apis/apps.openyurt.io/v1beta1").Should(And(ContainSubstring("nodepools"), ContainSubstring("yurtappsets")))
		Expect(sandbox.StartService(ctx, serviceName)).To(Succeed())
		for _, crd := range []string{poolCRD, setCRD} {
			Eventually(conversionOf(crd)).Should(HaveField("CABundle", Not(BeEmpty())))
		}
		store(staffed("a", ""), s.daemon(), cacheSet, `{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppOverrider, metadata: {name: till},
			subject: {kind: YurtAppDaemon, name: till}, entries: [{pools: ["*"], items: [{replicas: 2}]}]}`)
		Eventually(s.till).Should(HaveField("Status.WorkloadSummaries", ConsistOf(HaveField("ReadyReplicas", BeEquivalentTo(2)))))
		s.becomesReady()
		Eventually(s.cacheIsReady).Should(BeTrue())
		settle()

		since := time.Now()
		Expect(sandbox.RestartService(ctx, serviceName)).To(Succeed())
		Eventually(passes).Should(And(passesOf("yurtappdaemon"), passesOf("yurtappset"), passesOf("nodepool")))
		settle()
		Expect(sandbox.Writes(serviceName, since)).To(BeEmpty())
	})

	It("of v1.7, it runs daemons alone, and neither writes nor judges a pool or a node", func() {
		Expect(sandbox.StopService(serviceName)).To(Succeed())
		s.kubectl("delete crd " + poolCRD + " " + setCRD + " yurtappoverriders.apps.openyurt.io")
		s.kubectl("create -f services/edge-apps/test/testdata/nodepools-v1.7.yaml")
		s.kubectl("wait crd --all --for=condition=Established --timeout=1m")
		Eventually(s.try).WithArguments("", "get --raw=/apis/apps.openyurt.io/v1beta2").Should(ContainSubstring("nodepools"))
		Eventually(s.try).WithArguments("", "api-resources --api-group=apps.openyurt.io").ShouldNot(ContainSubstring("yurtappoverriders"))
		// Nothing here converts to the version that the pool webhooks ask for, so they go, as with the chart's webhooks.skip.
		for kind, name := range map[string]string{"mutating": "default", "validating": "validate"} {
			s.kubectl("patch " + kind + `webhookconfiguration quintet-edge-apps -p {"webhooks":[{"name":"` + name + `.nodepool.quintet.dev","$patch":"delete"}]}`)
		}

		By("refusing to manage pools that have fields it does not know")
		Expect(sandbox.StartService(ctx, serviceName, "--controllers=nodepool")).To(MatchError(ContainSubstring("--controllers=-nodepool")))
		Expect(sandbox.StopService(serviceName)).To(Succeed())

		since := time.Now()
		Expect(sandbox.StartService(ctx, serviceName, "--controllers=yurtappdaemon")).To(Succeed())
		store(`{apiVersion: apps.openyurt.io/v1beta2, kind: NodePool, metadata: {name: @-a, labels: {site: @}},
			spec: {type: Edge, hostNetwork: true, leaderReplicas: 2, `+storeTaint+`}, status: {readyNodeNum: 1, leaderNum: 1}}`, node("a", "a"), s.daemon())
		s.becomesReady()
		Expect(s.workload("a").Pod().Spec.Tolerations).To(ContainElement(HaveField("Key", "store")))
		Expect(get[corev1.Node](s, "a")().Labels).NotTo(HaveKey(v1beta1.HostNetworkKey))
		Expect(s.kubectl("label node @-a --overwrite apps.openyurt.io/nodepool=elsewhere")).NotTo(ContainSubstring("Warning"))

		s.kubectl("label nodepools.v1beta2.apps.openyurt.io @-a site-")
		Eventually(s.served).Should(BeEmpty())
		Expect(sandbox.Writes(serviceName, since)).To(And(
			ContainElement(HaveField("Resource", "deployments")),
			Not(ContainElement(HaveField("Resource", BeElementOf("nodepools", "nodes", "customresourcedefinitions")))),
		))
	})
})
