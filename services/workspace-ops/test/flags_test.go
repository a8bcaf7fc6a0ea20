package test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The service", func() {
	It("runs only the reconcilers named, by iceberg's names too", func() {
		restart("--controllers=WorkspaceTemplateToGroup")
		provision("picked", threeStages)
		deploy("picked-dev/api", "api:1")
		Consistently(deployment("picked-test/api")).Should(BeNil())

		restart("--controllers=DeploymentToEnv")
		apply(manifest("Workspace", "unpicked", threeStages))
		Eventually(deployment("picked-prod/api")).Should(exist())
		Expect(namespace("unpicked-dev")()).To(BeNil())
	})

	It("picks Workspaces by --watch-filter, and where to mirror by --namespace", func() {
		restart("--watch-filter=blue", "--namespace=blue-dev", "--namespace=blue-test")
		for _, name := range []string{"green", "blue"} {
			apply(manifest("Workspace", name, "{environments: [{name: dev}, {name: test}, {name: prod}]}"))
			kubectl("label", "workspace", name, "quintet.dev/shard="+name)
		}
		Eventually(workspace("blue")).Should(beReady("Provisioned"))
		deploy("blue-dev/api", "api:1")
		Eventually(deployment("blue-test/api")).Should(exist())
		Expect(environment("blue-prod/prod")()).To(exist())
		Consistently(deployment("blue-prod/api")).Should(BeNil())
		Expect(namespace("green-dev")()).To(BeNil())
	})

	It("stops mirroring while the Workspace is paused", func() {
		provision("paused", threeStages)
		kubectl("annotate", "workspace", "paused", "quintet.dev/paused=true")
		deploy("paused-dev/api", "api:1")
		Consistently(deployment("paused-test/api")).Should(BeNil())
		kubectl("annotate", "workspace", "paused", "quintet.dev/paused-")
		Eventually(deployment("paused-test/api")).Should(exist())
	})
})
