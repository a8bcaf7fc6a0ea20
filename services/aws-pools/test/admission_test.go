package test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func create(kind, spec string, args ...string) (string, error) {
	manifest := fmt.Sprintf(`{"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2", "kind": %q, "metadata": {"name": "trial"}, "spec": %s}`, kind, spec)
	return sandbox.Kubectl(ctx, manifest, append([]string{"create", "-f", "-"}, args...)...)
}

var _ = Describe("Admission", func() {
	It("refuses a bad pool by field, and defaults a good one", func() {
		_, err := create("AWSMachinePool", `{"minSize": 3, "maxSize": 2, "defaultCoolDown": "soon", "awsLaunchTemplate": {}}`)
		Expect(err).To(MatchError(And(ContainSubstring("spec.minSize"), ContainSubstring("spec.defaultCoolDown"))))
		Expect(create("AWSMachinePool", `{"awsLaunchTemplate": {"versionNumber": 3}}`, "--dry-run=server", "-o=yaml")).To(And(
			ContainSubstring("defaultCoolDown: 5m0s"), ContainSubstring("Warning: spec.awsLaunchTemplate.versionNumber has no effect")))
	})

	It("says how many instances a change replaces", func() {
		try := func(change string) (string, error) {
			return sandbox.Kubectl(ctx, "", "patch", "-n", example.namespace, "awsmp", example.name, "--dry-run=server", "--type=merge", "-p", change)
		}
		Expect(try(`{"spec": {"awsLaunchTemplate": {"instanceType": "c5.large"}}}`)).To(ContainSubstring("Warning: changing instance type replaces 2 instances"))
		Expect(try(`{"spec": {"maxSize": 8}}`)).NotTo(ContainSubstring("Warning"))
		_, err := try(`{"spec": {"minSize": 8}}`)
		Expect(err).To(MatchError(ContainSubstring("spec.minSize")))
	})
})
