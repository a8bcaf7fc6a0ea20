package ship

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"quintet.dev/test/kit"
	"quintet.dev/test/kit/programs"
)

const nodePools = "nodepools.apps.openyurt.io"

// convertBy sends the conversions of a CRD to a Service that does not exist.
func (c cluster) convertBy(ctx context.Context, crd, service string) {
	GinkgoHelper()
	c.kubectl(ctx, "patch", "crd", crd, "--type=merge", "-p", fmt.Sprintf(
		`{"spec": {"conversion": {"webhook": {"clientConfig": {"url": null, "service": {"namespace": %q, "name": %q, "path": "/convert"}}}}}}`, kit.Namespace, service))
}

var _ = Describe("the five charts, side by side", Ordered, func() {
	var c cluster
	BeforeAll(func(ctx context.Context) {
		c = startCluster(ctx)
		Expect(c.Surround(ctx, programs.Services...)).To(Succeed())
	})

	It("install under restricted Pod Security", func(ctx context.Context) {
		Expect(c.crds(ctx)).NotTo(ContainElement(BeElementOf(shippedCRDs())))
		forAll(func(service string) {
			c.helm(ctx, "install", "quintet-"+service, chart(service), "--wait")
			Expect(c.field(ctx, service, ".status.availableReplicas")).To(Equal("2"))
		})
		Expect(c.crds(ctx)).To(ContainElements(shippedCRDs()))
	})

	It("run the node plugin of dataset-watch on every node, and let it change only its labels", func(ctx context.Context) {
		c.expectNodePlugin(ctx)
	})

	It("leave room in Helm's Secret, even with the Ytsaurus CRD", func(ctx context.Context) {
		stored, err := base64.StdEncoding.DecodeString(
			c.kubectl(ctx, "get", "secret", "sh.helm.release.v1.quintet-ytsaurus.v1", "-n", kit.Namespace, "-o", "jsonpath={.data.release}"))
		Expect(err).NotTo(HaveOccurred())
		AddReportEntry("bytes in the release of ytsaurus", len(stored))
		Expect(len(stored)).To(And(BeNumerically(">", 0), BeNumerically("<", 1<<20*3/4)))
	})

	It("upgrade, and keep the CA that a service has put into its webhooks", func(ctx context.Context) {
		forAll(func(service string) {
			const ca = "Y2E="
			hooks := "validatingwebhookconfiguration/quintet-" + service
			c.kubectl(ctx, "patch", hooks, "--type=json", "-p", `[{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "`+ca+`"}]`)
			c.helm(ctx, "upgrade", "quintet-"+service, chart(service), "--wait", "--set", "image.tag=next,networkPolicy.enabled=true", "--set", readers)
			Expect(c.field(ctx, service, "..image")).To(HaveSuffix(service + ":next"))
			Expect(c.field(ctx, service, ".status.updatedReplicas")).To(Equal("2"))
			Expect(c.kubectl(ctx, "get", hooks, "-o", "jsonpath={.webhooks[0].clientConfig.caBundle}")).To(Equal(ca))
		})
	})

	It("keep the CRDs when they are switched off, and take them back in a new install", func(ctx context.Context) {
		c.helm(ctx, "upgrade", "quintet-edge-apps", chart("edge-apps"), "--set", "crds.install=false")
		Expect(c.crds(ctx)).To(ContainElements(shippedCRDs()))
		c.helm(ctx, "uninstall", "quintet-edge-apps")
		c.helm(ctx, "install", "quintet-edge-apps", chart("edge-apps"), "--set", readers)
	})

	It("give each binary the arguments and the rights to reconcile its example", func(ctx context.Context) {
		forAll(func(service string) {
			Expect(c.RunInstalled(ctx, service, paths[service])).To(Succeed())
			Expect(c.RunExample(ctx, service)).To(Succeed())
			c.expectNoRefusal(service)
		})
		Expect(c.kubectl(ctx, "get", "nodepools.v1alpha1.apps.openyurt.io", "-o", "name")).To(ContainSubstring("leeds"), "conversion works")
		Eventually(c.Kubectl).WithArguments(ctx, "", "run", "opted-in", "--image=none", "-n", "dataset-watch-example", "--labels=fuse.serverful.fluid.io/inject=true",
			"--dry-run=server", "-o", "jsonpath={.spec.affinity}").Should(ContainSubstring("fluid.io/dataset-num"), "the pod webhook answers")
	})

	It("serve metrics to their readers alone, as the ServiceMonitors ask for them", func(ctx context.Context) {
		forAll(func(service string) { c.expectGuardedMetrics(ctx, service) })
	})

	It("uninstall, and leave the CRDs, users' objects and what was made for them", func(ctx context.Context) {
		// An object that is being deleted shows its time.
		objects := func() string {
			return c.kubectl(ctx, "get", "-A", "ytsaurus,workspaces,datasets,nodepools,yurtappdaemons,awsmachinepools,statefulsets,daemonsets",
				"-l", "app.kubernetes.io/part-of!=quintet", "-o", "jsonpath={.items[*].metadata['uid','deletionTimestamp']}")
		}
		before := objects()
		Expect(c.leftovers(ctx)).NotTo(BeEmpty())
		forAll(func(service string) {
			Expect(c.StopService(service)).To(Succeed())
			c.helm(ctx, "uninstall", "quintet-"+service, "--wait")
		})
		Expect(c.leftovers(ctx)).To(BeEmpty())
		Expect(c.crds(ctx)).To(ContainElements(shippedCRDs()))
		Expect(objects()).To(Equal(before))
	})

	It("block nothing afterwards, though the conversion webhook is gone", func(ctx context.Context) {
		for _, crd := range []string{nodePools, "yurtappsets.apps.openyurt.io"} {
			c.convertBy(ctx, crd, "quintet-edge-apps-webhook")
		}
		Eventually(func() error {
			_, err := c.Kubectl(ctx, "", "get", "nodepools.v1alpha1.apps.openyurt.io", "leeds", "--request-timeout=5s")
			return err
		}).Should(HaveOccurred())

		Expect(c.ApplyYAML(ctx, `{apiVersion: apps.openyurt.io/v1beta1, kind: NodePool, metadata: {name: later}}
---
{apiVersion: apps.openyurt.io/v1beta1, kind: YurtAppSet, metadata: {name: later, namespace: edge-apps-example}, spec: {workload: {workloadTemplate: {}}}}`)).To(Succeed())
		Expect(c.kubectl(ctx, "get", "nodepools", "-o", "name")).To(And(ContainSubstring("leeds"), ContainSubstring("later")))
		c.kubectl(ctx, "delete", "nodepool", "later", "leeds", "--timeout=1m")
		c.kubectl(ctx, "delete", "namespace", "edge-apps-example", "ytsaurus-example", "--timeout=2m")
	})
})

var _ = Describe("the five charts, each kept to its example's namespaces", Ordered, func() {
	served := map[string][]string{"workspace-ops": {"shop-dev", "shop-test", "shop-prod"}, "aws-pools": {"aws-pools-example", "capa-system"}}
	for _, service := range []string{"ytsaurus", "dataset-watch", "edge-apps"} {
		served[service] = []string{service + "-example"}
	}
	var c cluster
	BeforeAll(func(ctx context.Context) {
		c = startCluster(ctx)
		Expect(c.Surround(ctx, programs.Services...)).To(Succeed())
		forAll(func(service string) {
			for _, namespace := range served[service] {
				c.kubectl(ctx, "create", "namespace", namespace)
			}
			c.helm(ctx, "install", "quintet-"+service, chart(service), "--set", "namespaces={"+strings.Join(served[service], ",")+"}")
		})
	})

	It("reconcile the examples with Roles", func(ctx context.Context) {
		forAll(func(service string) {
			Expect(c.RunInstalled(ctx, service, paths[service])).To(Succeed())
			if service == "workspace-ops" {
				// Its namespaces had to exist for the Roles.
				Expect(c.Apply(ctx, "deploy/examples/workspace-ops")).To(Succeed())
				c.kubectl(ctx, "patch", "workspace", "shop", "--type=merge", "-p", `{"spec": {"adopt": ["Namespaces"]}}`)
			}
			Expect(c.RunExample(ctx, service)).To(Succeed())
		})
		Eventually(c.kubectl).WithArguments(ctx, "get", "deployments", "-n", "shop-prod", "-o", "name").ShouldNot(BeEmpty())
		forAll(c.expectNoRefusal)
		Expect(c.Log("dataset-watch")).NotTo(ContainSubstring("unknown namespace"), "the volumes of ytsaurus are none of its business")
	})

	DescribeTable("have no rights in other namespaces", func(ctx context.Context, service, resource string) {
		for namespace, answer := range map[string]string{served[service][len(served[service])-1]: "yes", "default": "no"} {
			// It exits with 1 for a no.
			output, _ := c.Kubectl(ctx, "", "auth", "can-i", "list", resource, "-n", namespace, "--as", "system:serviceaccount:"+kit.Namespace+":quintet-"+service)
			Expect(output).To(HavePrefix(answer), namespace)
		}
	},
		Entry(nil, "ytsaurus", "secrets"),
		Entry(nil, "workspace-ops", "deployments"),
		Entry(nil, "dataset-watch", "secrets"),
		Entry(nil, "edge-apps", "deployments"),
		Entry(nil, "aws-pools", "secrets"),
	)
})

var _ = Describe("a service that converts", func() {
	It("is ready while its cache waits for a conversion", func(ctx context.Context) {
		sandbox, err := kit.Start(ctx, kit.Options{Services: []string{"edge-apps"}, Built: true})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(sandbox.Stop)
		c := cluster{sandbox}

		By("storing a pool in the older version")
		c.kubectl(ctx, "patch", "crd", nodePools, "--type=json", "-p",
			`[{"op": "replace", "path": "/spec/versions/0/storage", "value": true}, {"op": "replace", "path": "/spec/versions/1/storage", "value": false}]`)
		c.kubectl(ctx, "wait", "crd/"+nodePools, "--for=jsonpath={.status.storedVersions[1]}=v1alpha1")
		Expect(c.ApplyYAML(ctx, "{apiVersion: apps.openyurt.io/v1beta1, kind: NodePool, metadata: {name: older}}")).To(Succeed())
		Expect(c.StopService("edge-apps")).To(Succeed())

		By("cutting the API server off from the webhook, as a Service with no ready pod does")
		c.convertBy(ctx, nodePools, "no-ready-pod")
		Eventually(func() error {
			_, err := c.Kubectl(ctx, "", "get", "nodepool", "older", "--request-timeout=5s")
			return err
		}).Should(HaveOccurred())
		since := time.Now()
		Expect(c.StartService(ctx, "edge-apps")).To(Succeed())
		Eventually(c.Requests).WithArguments("edge-apps", since).
			Should(ContainElement(And(HaveField("Resource", "nodepools"), HaveField("Code", BeNumerically(">=", 400)))))
		// It is running, so this only asks whether it is still ready.
		Expect(c.StartService(ctx, "edge-apps")).To(Succeed())
	})
})

var _ = Describe("the five bases, side by side", Ordered, func() {
	var c cluster
	BeforeAll(func(ctx context.Context) { c = startCluster(ctx) })

	It("apply on the server's side, under restricted Pod Security, and again without a change", func(ctx context.Context) {
		forAll(func(service string) {
			c.kubectl(ctx, "apply", "--server-side", "-k", "deploy/kustomize/"+service)
			c.kubectl(ctx, "wait", "deployment/quintet-"+service, "-n", kit.Namespace, "--for=jsonpath={.status.availableReplicas}=2", "--timeout=2m")
			c.kubectl(ctx, "apply", "--server-side", "-k", "deploy/kustomize/"+service)
			Expect(c.field(ctx, service, ".metadata.generation")).To(Equal("1"))
		})
		Expect(c.crds(ctx)).To(ConsistOf(shippedCRDs()))
	})

	It("leave the CRDs and the namespace when their controllers are deleted", func(ctx context.Context) {
		forAll(func(service string) { c.kubectl(ctx, "delete", "-k", "deploy/kustomize/"+service+"/controller") })
		Expect(c.leftovers(ctx)).To(BeEmpty())
		Expect(c.crds(ctx)).To(ConsistOf(shippedCRDs()))
		Expect(c.kubectl(ctx, "get", "namespace", kit.Namespace, "-o", "jsonpath={.status.phase}")).To(Equal("Active"))
	})
})
