package test

import (
	"encoding/json"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	. "github.com/onsi/gomega/gstruct"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/nodegroup"
	"quintet.dev/services/aws-pools/test/front"
)

var _ = Describe("AWSManagedMachinePool", func() {
	It("makes, changes, upgrades and deletes node groups with and without a template", func() {
		cluster := newEKSCluster("nodegroups", "life", "sshKeyName: default")
		plain := nodegroupIn(cluster, "plain").create(`{
			instanceType: m5.large, diskSize: 40, capacityType: spot, amiVersion: 1.34.0-20251201, remoteAccess: {}, scaling: {maxSize: 5},
			labels: {a: "1"}, taints: [{key: a, value: "1", effect: no-schedule}], additionalTags: {team: a},
			lifecycleHooks: [{name: drain, lifecycleTransition: "autoscaling:EC2_INSTANCE_TERMINATING"}]}`,
			`version: v1.34.3, bootstrap: {dataSecretName: ""}`)
		custom := nodegroupIn(cluster, "custom").create(`{awsLaunchTemplate: {instanceType: m5.large, ami: {id: `+image134+`}}}`, "")

		plain.awaitNodes(2)
		custom.awaitNodes(2)
		Eventually(plain.ready).Should(beTrue)
		Expect(plain.inEKS()).To(And(
			HaveField("InstanceTypes", ConsistOf("m5.large")), HaveField("DiskSize", PointTo(BeEquivalentTo(40))),
			HaveField("CapacityType", ekstypes.CapacityTypesSpot), HaveField("ReleaseVersion", PointTo(Equal("1.34.0-20251201"))),
			HaveField("RemoteAccess.SourceSecurityGroups", ConsistOf(cluster.securityGroup("cluster"))),
			HaveField("Tags", Equal(map[string]string{"team": "a", "kubernetes.io/cluster/nodegroups_life": "owned"})),
			HaveField("NodeRole", PointTo(HaveSuffix("/"+plain.object().Spec.RoleName))),
		))
		Eventually(plain.memberTags).Should(ContainElement("team=a true"))
		Eventually(plain.hookNames).Should(ConsistOf("drain"))
		Expect(append(plain.rolls(), custom.rolls()...)).To(BeEmpty())
		Expect(k8s.Patch(ctx, plain.key(), client.RawPatch(types.MergePatchType, []byte(`{"spec": {"diskSize": 50}}`)))).
			To(MatchError(ContainSubstring("spec.diskSize: Forbidden: is immutable")))

		By("holding an update with bad bootstrap data, while the other pool's settings change")
		steer(custom.awsName(), front.Steering{Hold: true})
		patch(custom.secret(), `{"stringData": {"value": "bad"}}`)
		must(eksAPI.TagResource(ctx, &eks.TagResourceInput{ResourceArn: must(plain.inEKS()).NodegroupArn, Tags: map[string]string{"theirs": "1"}}))
		patch(plain.machinePool(), `{"spec": {"replicas": 3}}`)
		patch(plain.key(), `{"spec": {"labels": {"a": null, "b": "2"}, "taints": null, "additionalTags": {"team": null, "owner": "b"}, "lifecycleHooks": null,
			"nodeRepairConfig": {"enabled": true}, "updateConfig": {"maxUnavailable": null, "maxUnavailablePercentage": 50}}}`)
		Eventually(custom.ready).Should(beFalse("UpdateRunning", "version 2 of launch template"))
		Expect(custom.object().Status).To(And(HaveField("Ready", true), HaveField("LaunchTemplateVersion", "2")))
		steer(custom.awsName(), front.Steering{Fail: true})
		Eventually(plain.inEKS).Should(And(
			HaveField("Labels", Equal(map[string]string{"b": "2"})), HaveField("Taints", BeEmpty()),
			HaveField("ScalingConfig.DesiredSize", PointTo(BeEquivalentTo(3))), HaveField("NodeRepairConfig.Enabled", PointTo(BeTrue())),
			HaveField("UpdateConfig.MaxUnavailablePercentage", PointTo(BeEquivalentTo(50))),
			HaveField("Tags", And(HaveKey("theirs"), HaveKey("owner"), Not(HaveKey("team")))),
		))
		Eventually(plain.memberTags).Should(And(ContainElement("owner=b true"), Not(ContainElement("team=a true"))))
		Eventually(plain.hookNames).Should(BeEmpty())
		Eventually(custom.ready).Should(beFalse("UpdateFailed", "NodeCreationFailure"))

		By("fixing the data with a lost reply, while the other pool waits for its control plane")
		steer(custom.awsName(), front.Steering{})
		calls.loseReply("UpdateNodegroupVersion")
		patch(custom.secret(), `{"stringData": {"value": "good"}}`)
		patch(plain.key(), `{"spec": {"amiVersion": null}}`)
		patch(plain.machinePool(), `{"spec": {"template": {"spec": {"version": "v1.35.0"}}}}`)
		Eventually(plain.upToDate).Should(beFalse("WaitingForEKSControlPlane", "1.35"))
		Eventually(custom.rolls).Should(HaveLen(2))
		calls.Heal()
		patch(&capa.AWSManagedControlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.namespace, Name: cluster.cluster}}, `{"spec": {"version": "v1.35"}}`)
		Eventually(plain.inEKS).Should(HaveField("Version", PointTo(Equal("1.35"))))
		Eventually(custom.ready).Should(beTrue)
		Eventually(plain.ready).Should(beTrue)
		Expect(custom.inEKS()).To(HaveField("LaunchTemplate.Version", PointTo(Equal("3"))))
		Expect(custom.rolls()).To(ConsistOf("Failed", "Successful"))
		Expect(plain.rolls()).To(ConsistOf("Successful"))

		By("deleting one whose node group is gone already, and one whose deletion fails at first")
		patch(custom.key(), `{"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}}`)
		Eventually(func() metav1.Condition { return conditionOf(custom.key(), "Paused") }).Should(beTrue)
		must(eksAPI.DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: new(cluster.eksName()), NodegroupName: new(custom.awsName())}))
		roles := []string{plain.object().Spec.RoleName, custom.object().Spec.RoleName}
		Expect(leftovers(roles[1])).NotTo(BeEmpty())
		steer(plain.awsName(), front.Steering{Fail: true})
		Expect(k8s.Delete(ctx, plain.key())).To(Succeed())
		Expect(k8s.Delete(ctx, custom.key())).To(Succeed())
		Eventually(plain.ready).Should(beFalse("DeleteFailed", "failed, as the test asked"))
		steer(plain.awsName(), front.Steering{})
		patch(custom.key(), `{"metadata": {"annotations": {"cluster.x-k8s.io/paused": null}}}`)
		Eventually(plain.gone).Should(BeTrue())
		Eventually(custom.gone).Should(BeTrue())
		Expect(leftovers("")).NotTo(ContainElement(Or(
			ContainSubstring("nodegroups_life"), ContainSubstring("life-custom"), ContainSubstring(roles[0]), ContainSubstring(roles[1]))))
	})

	It("adopts the original's node groups as they are, keeps others off them, and never touches a stranger's", func() {
		// It is older than the rest, and of no cluster.
		outsider := nodegroupIn(fixture{namespace: "default"}, "outsider").key()
		Expect(k8s.Create(ctx, outsider)).To(Succeed())
		DeferCleanup(func() error { return k8s.Delete(ctx, outsider) })
		cluster := newEKSCluster("nodegroups", "adopt", "")
		adopted, templated, foreign := nodegroupIn(cluster, "adopted"), nodegroupIn(cluster, "templated"), nodegroupIn(cluster, "foreign")
		owned := map[string]string{"kubernetes.io/cluster/nodegroups_adopt": "owned"}
		adopted.preexist(owned, nil)
		preexistingTemplate("adopt-templated", cluster.eksName(), image134, cluster.securityGroup("node"), cluster.securityGroup("node-eks-additional"))
		templated.preexist(owned, &ekstypes.LaunchTemplateSpecification{Name: new("adopt-templated"), Version: new("1")})
		foreign.preexist(nil, nil)
		DeferCleanup(func() {
			must(eksAPI.DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: new(cluster.eksName()), NodegroupName: new(foreign.awsName())}))
			Eventually(func() []string { _, _ = foreign.inEKS(); return leftovers(foreign.awsName()) }).Should(BeEmpty())
		})

		since := calls.mark()
		adopted.create("{amiVersion: 1.34.0-20251201}", "")
		templated.create(`{awsLaunchTemplate: {instanceType: m5.large, ami: {id: `+image134+`}}}`, "")
		foreign.create("{}", "")
		Eventually(foreign.ready).Should(beFalse("NameTaken", "kubernetes.io/cluster/nodegroups_adopt"))
		Eventually(adopted.ready).Should(beTrue)
		Expect(adopted.upToDate().Message).To(ContainSubstring("differ in AMI version"))
		Expect(adopted.object().Spec).To(And(HaveField("RoleName", sharedNodeRole), HaveField("ProviderIDList", HaveLen(2))))
		Eventually(templated.ready).Should(beTrue)
		Expect(templated.upToDate().Reason).To(Equal("UpToDate"))
		Expect(templated.object().Status).To(And(HaveField("LaunchTemplateVersion", "1"), HaveField("Replicas", BeEquivalentTo(2))))

		By("deleting younger pools that lead to the same node group or template, and the one that leads to a stranger's")
		younger := nodegroupIn(cluster, "younger").create("{labels: {a: b}, eksNodegroupName: "+adopted.awsName()+"}", "")
		namesake := cluster.add("adopt-templated", plainSpec)
		Eventually(younger.ready).Should(beFalse("NameTaken", "nodegroups/adopted"))
		Eventually(namesake.ready).Should(beFalse("NameTaken", "the launch template of pool templated"))
		namesake.remove()
		for _, f := range []nodegroupFixture{younger, foreign} {
			patch(f.key(), `{"metadata": {"finalizers": ["awsmanagedmachinepools.infrastructure.cluster.x-k8s.io"]}}`)
			Expect(k8s.Delete(ctx, f.key())).To(Succeed())
			Eventually(f.gone).Should(BeTrue())
		}
		Expect(since.mutations()).To(BeEmpty())

		By("ignoring a record that was copied to a namespace with no way into the account")
		at, _ := link.Recorded(adopted.object())
		at.Identity = &capa.IdentityRef{Kind: capa.KindRoleIdentity, Name: "not-theirs"}
		patch(outsider, `{"metadata": {"annotations": {%q: %q, %q: %q}}}`,
			link.LocationAnnotation, must(json.Marshal(at)), nodegroup.NamesAnnotation, adopted.object().Annotations[nodegroup.NamesAnnotation])

		By("following an autoscaler, also while the node group is degraded")
		steer(adopted.awsName(), front.Steering{Issue: "the subnet is full"})
		patch(adopted.machinePool(), `{"metadata": {"annotations": {"cluster.x-k8s.io/replicas-managed-by": "autoscaler"}}}`)
		patch(adopted.key(), `{"spec": {"scaling": {"maxSize": 4}}}`)
		Eventually(adopted.inEKS).Should(HaveField("ScalingConfig.MaxSize", PointTo(BeEquivalentTo(4))))
		Eventually(adopted.ready).Should(beFalse("Degraded", "the subnet is full"))
		Eventually(func(g Gomega) {
			// The service may not yet have seen the annotation, and then puts the size back once.
			must(scaling.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: adopted.members().AutoScalingGroupName, DesiredCapacity: new(int32(3))}))
			g.Expect(adopted.machinePool().Spec.Replicas).To(PointTo(BeEquivalentTo(3)))
		}).WithPolling(500 * time.Millisecond).Should(Succeed())
		Expect(adopted.object().Status.Ready).To(BeTrue())
		Expect(append(adopted.rolls(), templated.rolls()...)).To(BeEmpty())

		By("deleting both once their MachinePools, Cluster and control plane are gone")
		cluster.orphan(adopted.key(), templated.key())
		Expect(leftovers("")).NotTo(ContainElement(Or(ContainSubstring(adopted.awsName()), ContainSubstring("templated"))))
	})
})
