package test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The service", func() {
	It("runs only the reconcilers named, by iceberg's names too", func() {
		restart("--controllers=WorkspaceTemplateToGroup")
		provision("picked", threeStages)
		setMembers("picked", "{group: pickers, role: viewer}")
		deploy("picked-dev/api", "api:1")
		Consistently(deployment("picked-test/api")).Should(BeNil())
		Expect(bindingsIn("picked-dev")()).To(BeEmpty())

		restart("--controllers=DeploymentToEnv,RolebindingToMember")
		apply(manifest("Workspace", "unpicked", threeStages))
		Eventually(deployment("picked-prod/api")).Should(exist())
		Eventually(bindingsIn("picked-dev")).Should(ConsistOf("quintet-group-pickers-view"))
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
		// Workspaces have one cache, so the service has seen the pause once it has seen this one.
		provision("unpaused", "{className: plain, environments: [{name: dev}]}")
		deploy("paused-dev/api", "api:1")
		Consistently(deployment("paused-test/api")).Should(BeNil())
		kubectl("annotate", "workspace", "paused", "quintet.dev/paused-")
		Eventually(deployment("paused-test/api")).Should(exist())
	})
})
