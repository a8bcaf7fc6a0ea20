package test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

var _ = Describe("another engine", func() {
	It("is noticed when its CRD comes after the service has started", func() {
		apply(manifest("Dataset", "d", oneMount), `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
			metadata: {name: vineyardruntimes.data.fluid.io},
			spec: {group: data.fluid.io, scope: Namespaced, names: {kind: VineyardRuntime, plural: vineyardruntimes}, versions: [
				{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object}}}}}]}}`)
		Eventually(sandbox.Kubectl).WithArguments(ctx, manifest("VineyardRuntime", "d", "{}"), "apply", "--validate=false", "-f", "-").ShouldNot(BeEmpty())
		eventually[fluid.Dataset]("d").Should(And(HaveField("Status.Phase", fluid.DatasetNotBound),
			beBlocked("EngineNotSupported", "VineyardRuntime is not supported; delete it to use the built-in cache, or add a ThinRuntime")))

		Expect(sandbox.Kubectl(ctx, "", "delete", "vineyardruntimes.data.fluid.io", "d", "-n", ns)).Error().NotTo(HaveOccurred())
		eventually[fluid.Dataset]("d").Should(beBlocked("NoRuntime", ""))
	})
})
