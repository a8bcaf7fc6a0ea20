package test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/services/aws-pools/internal/capa"
)

var _ = Describe("A cluster's identity", func() {
	It("is used only where every link allows the namespace, and never replaced by the service's own", func() {
		f := newCluster("tenant", "tenant", `identityRef: {kind: AWSClusterRoleIdentity, name: workers}`)
		since := calls.mark()
		f = f.add("tenant", plainSpec)
		Eventually(f.ready).Should(beFalse("IdentityNotFound", "AWSClusterRoleIdentity workers"))

		Expect(sandbox.ApplyYAML(ctx, `
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSClusterStaticIdentity
metadata: {name: base}
spec: {secretRef: base, allowedNamespaces: {list: []}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSClusterRoleIdentity
metadata: {name: workers}
spec:
  roleARN: arn:aws:iam::123456789012:role/workers
  sessionName: pools
  externalID: tenant-7
  durationSeconds: 1800
  policyARNs: [arn:aws:iam::123456789012:policy/narrow]
  sourceIdentityRef: {kind: AWSClusterRoleIdentity, name: workers}
  allowedNamespaces: {selector: {matchLabels: {aws: allowed}}}`)).To(Succeed())
		role, base := &capa.AWSClusterRoleIdentity{ObjectMeta: metav1.ObjectMeta{Name: "workers"}}, &capa.AWSClusterStaticIdentity{ObjectMeta: metav1.ObjectMeta{Name: "base"}}
		Eventually(f.ready).Should(beFalse("PrincipalUsageUnauthorized", "does not allow namespace tenant"))
		patch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "tenant"}}, `{"metadata": {"labels": {"aws": "allowed"}}}`)
		Eventually(f.ready).Should(beFalse("IdentityCycle", "workers"))
		patch(role, `{"spec": {"sourceIdentityRef": {"kind": "AWSClusterStaticIdentity", "name": "base"}}}`)
		Eventually(f.ready).Should(beFalse("SourcePrincipalUsageUnauthorized", "AWSClusterStaticIdentity base"))
		patch(base, `{"spec": {"allowedNamespaces": {"list": null}}}`)
		Eventually(f.ready).Should(beFalse("IdentityNotFound", "Secret default/base"))
		Expect(since.polls(f.name)).To(BeEmpty())
		Expect(since.of("AssumeRole")).To(BeEmpty())
		Expect(since.mutations()).To(BeEmpty())

		Expect(sandbox.ApplyYAML(ctx, `{apiVersion: v1, kind: Secret, metadata: {name: base}, stringData: {AccessKeyID: base-key, SecretAccessKey: dummy}}`)).To(Succeed())
		f.awaitReported(2)
		Expect(since.of("AssumeRole")).To(ConsistOf(And(HaveField("AccessKey", "base-key"), HaveField("Form", And(
			HaveKeyWithValue("RoleSessionName", ConsistOf("pools")), HaveKeyWithValue("ExternalId", ConsistOf("tenant-7")),
			HaveKeyWithValue("DurationSeconds", ConsistOf("1800")), HaveKeyWithValue("PolicyArns.member.1.arn", ConsistOf(HaveSuffix("narrow"))),
		)))))
		Expect(append(since.polls(f.name), since.of("CreateLaunchTemplate")...)).To(HaveEach(HaveField("AccessKey", HavePrefix("ASIA"))))

		By("holding up deletion while the namespace is not allowed")
		patch(role, `{"spec": {"allowedNamespaces": null}}`)
		Eventually(f.ready).Should(beFalse("PrincipalUsageUnauthorized", "workers"))
		Expect(k8s.Delete(ctx, f.machinePool())).To(Succeed())
		Eventually(f.pool).Should(HaveField("DeletionTimestamp", Not(BeNil())))
		example.awaitPolls()
		Expect(f.instances()).To(HaveLen(2))
		patch(role, `{"spec": {"allowedNamespaces": {"list": ["tenant"]}}}`)
		Eventually(f.gone).Should(BeTrue())
		f.expectNothingInAWS()
	})

	It("may be the controller's own, within its allowed namespaces", func() {
		own := &capa.AWSClusterControllerIdentity{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
		Expect(k8s.Create(ctx, own)).To(Succeed())
		DeferCleanup(func() error { return k8s.Delete(ctx, own) })
		f := newCluster("own", "own", `identityRef: {kind: AWSClusterControllerIdentity, name: default}`).add("own", plainSpec)
		Eventually(f.ready).Should(beFalse("PrincipalUsageUnauthorized", "AWSClusterControllerIdentity default"))
		since := calls.mark()
		patch(own, `{"spec": {"allowedNamespaces": {}}}`)
		f.awaitReported(2)
		Expect(since.polls(f.name)).To(HaveEach(HaveField("AccessKey", "sandbox")))
	})
})
