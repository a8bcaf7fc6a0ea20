package test

import (
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/test/front"
	"quintet.dev/shared/condition"
)

const (
	podExecutionPolicy = "arn:aws:iam::aws:policy/AmazonEKSFargatePodExecutionRolePolicy"
	profileFinalizer   = "awsfargateprofile.infrastructure.cluster.x-k8s.io"
)

// profileFixture is an AWSFargateProfile with the default name in EKS.
type profileFixture struct{ fixture }

func profileIn(cluster fixture, name string) profileFixture {
	cluster.name = name
	return profileFixture{cluster}
}

func (f profileFixture) awsName() string { return f.namespace + "_" + f.name }

// create takes more fields of the spec.
func (f profileFixture) create(spec string) profileFixture {
	GinkgoHelper()
	Expect(sandbox.ApplyYAML(ctx, fmt.Sprintf(`
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSFargateProfile
metadata: {namespace: %s, name: %s}
spec: {clusterName: %s, selectors: [{namespace: jobs, labels: {on-demand: "yes"}}], %s}`, f.namespace, f.name, f.cluster, spec))).To(Succeed())
	return f
}

func (f profileFixture) key() *infrav1.AWSFargateProfile {
	return &infrav1.AWSFargateProfile{ObjectMeta: f.meta()}
}

func (f profileFixture) ready() metav1.Condition { return conditionOf(f.key(), condition.Ready) }

func (f profileFixture) gone() bool { return isGone(f.key()) }

func (f profileFixture) sent(since mark, action string) []awsCall {
	return slices.DeleteFunc(since.about(f.awsName()), func(c awsCall) bool { return c.Action != action })
}

func (f profileFixture) inEKS() (*ekstypes.FargateProfile, error) {
	out, err := eksAPI.DescribeFargateProfile(ctx, &eks.DescribeFargateProfileInput{ClusterName: new(f.eksName()), FargateProfileName: new(f.awsName())})
	if err != nil {
		return nil, err
	}
	return out.FargateProfile, nil
}

// preexist makes the profile in EKS as someone else would have.
func (f profileFixture) preexist(role string, tags map[string]string) {
	GinkgoHelper()
	// EKS refuses while it is at work on the one before.
	Eventually(func() error {
		_, err := eksAPI.CreateFargateProfile(ctx, &eks.CreateFargateProfileInput{
			ClusterName: new(f.eksName()), FargateProfileName: new(f.awsName()), PodExecutionRoleArn: must(iamRole(role)).Arn, Tags: tags,
			Subnets:   f.subnets("private-us-east-1a"),
			Selectors: []ekstypes.FargateProfileSelector{{Namespace: new("jobs"), Labels: map[string]string{"on-demand": "yes"}}},
		})
		return err
	}).Should(Succeed())
}

func iamRole(name string) (*iamtypes.Role, error) {
	out, err := iamAPI.GetRole(ctx, &iam.GetRoleInput{RoleName: &name})
	if err != nil {
		return nil, err
	}
	return out.Role, nil
}

func iamRoleTags(name string) map[string]string {
	tags := map[string]string{}
	for _, tag := range must(iamRole(name)).Tags {
		tags[*tag.Key] = *tag.Value
	}
	return tags
}

func attachedPolicies(role string) (arns []string) {
	for _, policy := range must(iamAPI.ListAttachedRolePolicies(ctx, &iam.ListAttachedRolePoliciesInput{RoleName: &role})).AttachedPolicies {
		arns = append(arns, *policy.PolicyArn)
	}
	return arns
}

func makePodRole(name, policy string, tags ...iamtypes.Tag) {
	GinkgoHelper()
	must(iamAPI.CreateRole(ctx, &iam.CreateRoleInput{RoleName: &name, Tags: tags, AssumeRolePolicyDocument: new(`{"Version": "2012-10-17",
		"Statement": [{"Effect": "Allow", "Principal": {"Service": ["eks-fargate-pods.amazonaws.com"]}, "Action": ["sts:AssumeRole"]}]}`)}))
	must(iamAPI.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: &name, PolicyArn: &policy}))
}

var _ = Describe("A Fargate profile", func() {
	It("waits its turn, shares a role, and does not block its Cluster's deletion (issue 4728)", func() {
		const hold = "test.quintet.dev/hold"
		const role, boundary = "fargate-life-pods", "arn:aws:iam::aws:policy/ReadOnlyAccess"
		const roleSpec = "roleName: " + role + ", rolePath: /pods/, rolePermissionsBoundary: '" + boundary + "'"
		cluster := newEKSCluster("fargate-life", "demo", "additionalTags: {parent: x}")
		first, second := profileIn(cluster, "first"), profileIn(cluster, "second")
		since := calls.mark()

		By("holding the second back while EKS creates the first")
		steer(first.awsName(), front.Steering{Hold: true})
		first.create(roleSpec + ", additionalTags: {team: a, old: x}")
		Eventually(first.ready).Should(beFalse("Creating", first.awsName()))
		Expect(get(first.key()).Status.Ready).To(BeFalse())
		second.create(roleSpec + ", additionalTags: {second: x}")
		Eventually(second.ready).Should(beFalse("WaitingForOtherProfile", first.awsName()))
		Expect(second.sent(since, "CreateFargateProfile")).To(BeEmpty())
		steer(first.awsName(), front.Steering{})
		Eventually(first.ready).Should(beTrue)
		Eventually(second.ready).Should(beTrue)

		Expect(get(first.key())).To(And(
			HaveField("Status.Ready", true), HaveField("Spec.ProfileName", "fargate-life_first"),
			HaveField("Labels", HaveKeyWithValue("cluster.x-k8s.io/cluster-name", "demo")),
			HaveField("OwnerReferences", HaveExactElements(HaveField("UID", cluster.clusterObject().UID)))))
		made := must(first.inEKS())
		Expect(made.Subnets).To(ConsistOf(cluster.subnets("private-us-east-1a", "private-us-east-1b", "private-us-east-1c")))
		Expect(made.Tags).To(Equal(map[string]string{"team": "a", "old": "x", "kubernetes.io/cluster/demo": "owned"}))
		Expect(*made.PodExecutionRoleArn).To(HaveSuffix(":role/pods/" + role))
		Expect(*must(iamRole(role)).PermissionsBoundary.PermissionsBoundaryArn).To(Equal(boundary))

		By("changing its tags and no other's, and putting the role right")
		must(eksAPI.TagResource(ctx, &eks.TagResourceInput{ResourceArn: made.FargateProfileArn, Tags: map[string]string{"audit": "x"}}))
		must(iamAPI.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: new(role), PolicyArn: new(boundary)}))
		must(iamAPI.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{RoleName: new(role), PolicyDocument: new(
			`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"}, "Action": "sts:AssumeRole"}]}`)}))
		patch(first.key(), `{"spec": {"additionalTags": {"team": "b", "old": null}}}`)
		Eventually(first.inEKS).Should(HaveField("Tags", map[string]string{"team": "b", "audit": "x", "kubernetes.io/cluster/demo": "owned"}))
		Eventually(iamRoleTags).WithArguments(role).Should(Equal(map[string]string{"team": "b", "second": "x", "kubernetes.io/cluster/demo": "owned"}))
		Eventually(attachedPolicies).WithArguments(role).Should(ConsistOf(podExecutionPolicy))
		Eventually(iamRole).WithArguments(role).Should(HaveField("AssumeRolePolicyDocument", HaveValue(ContainSubstring("eks-fargate-pods"))))
		Expect(k8s.Patch(ctx, first.key(), client.RawPatch(types.MergePatchType, []byte(`{"spec": {"subnetIDs": ["x"]}}`)))).
			To(MatchError(ContainSubstring("spec.subnetIDs: Forbidden")))

		By("retrying a failed deletion, and leaving the role to the other")
		steer(first.awsName(), front.Steering{Fail: true})
		// The object lingers, as when two are deleted together, and must not keep the role for ever.
		patch(first.key(), `{"metadata": {"finalizers": [%q, %q]}}`, profileFinalizer, hold)
		Expect(k8s.Delete(ctx, first.key())).To(Succeed())
		Eventually(func() int { return len(first.sent(since, "DeleteFargateProfile")) }).Should(BeNumerically(">=", 2))
		Expect(get(first.key()).Finalizers).To(ContainElement(profileFinalizer))
		steer(first.awsName(), front.Steering{})
		Eventually(func() []string { return get(first.key()).Finalizers }).Should(ConsistOf(hold))
		Expect(attachedPolicies(role)).To(ConsistOf(podExecutionPolicy))

		By("going while the Cluster is still held, as EKS would hold it")
		patch(cluster.clusterObject(), `{"metadata": {"finalizers": ["cluster.cluster.x-k8s.io", %q]}}`, hold)
		Expect(k8s.Delete(ctx, cluster.clusterObject())).To(Succeed())
		Eventually(second.gone).Should(BeTrue())
		Expect(leftovers("fargate-life")).To(BeEmpty())
		Expect(iamRole(role)).Error().To(MatchError(ContainSubstring("NoSuchEntity")))
		patch(first.key(), `{"metadata": {"finalizers": null}}`)
		patch(cluster.clusterObject(), `{"metadata": {"finalizers": null}}`)
	})

	It("is adopted from the original as it is, and never touches another's profile or role", func() {
		const ownRole, usersRole, usersPolicy = "kept-fargate-kept_adopted_fargate", "fargate-kept-users", "arn:aws:iam::aws:policy/ReadOnlyAccess"
		cluster := newEKSCluster("fargate-kept", "kept", "")
		adopted, foreign, borrower := profileIn(cluster, "adopted"), profileIn(cluster, "foreign"), profileIn(cluster, "borrower")
		makePodRole(ownRole, podExecutionPolicy, iamtypes.Tag{Key: new("kubernetes.io/cluster/kept"), Value: new("owned")})
		makePodRole(usersRole, usersPolicy)
		adopted.preexist(ownRole, map[string]string{"kubernetes.io/cluster/kept": "owned"})
		borrower.preexist(usersRole, map[string]string{"kubernetes.io/cluster/kept": "owned"})
		foreign.preexist(usersRole, nil)

		since := calls.mark()
		adopted.create("")
		borrower.create("roleName: " + usersRole)
		foreign.create("additionalTags: {team: a}")
		Eventually(adopted.ready).Should(beTrue)
		Eventually(borrower.ready).Should(beTrue)
		Eventually(foreign.ready).Should(beFalse("NameTaken", "kubernetes.io/cluster/kept=owned"))
		Expect(get(adopted.key()).Spec.RoleName).To(Equal(ownRole))
		Expect(since.about("fargate-kept")).To(HaveEach(HaveField("Mutates()", false)))

		By("deleting them once the Cluster, its control plane and one of the profiles are gone")
		patch(adopted.key(), `{"metadata": {"annotations": {"quintet.dev/paused": ""}}}`)
		Expect(k8s.Delete(ctx, adopted.key())).To(Succeed())
		Expect(k8s.Delete(ctx, foreign.key())).To(Succeed())
		Eventually(func() error {
			_, err := eksAPI.DeleteFargateProfile(ctx, &eks.DeleteFargateProfileInput{ClusterName: new(cluster.eksName()), FargateProfileName: new(adopted.awsName())})
			return err
		}).Should(Succeed())
		Eventually(func() error { _, err := adopted.inEKS(); return err }).Should(MatchError(ContainSubstring("ResourceNotFound")))
		cluster.orphan(adopted.key(), borrower.key())
		Eventually(foreign.gone).Should(BeTrue())
		Expect(iamRole(ownRole)).Error().To(MatchError(ContainSubstring("NoSuchEntity")))
		Expect(borrower.inEKS()).Error().To(MatchError(ContainSubstring("ResourceNotFound")))
		Expect(foreign.inEKS()).To(And(HaveField("Status", ekstypes.FargateProfileStatusActive), HaveField("Tags", BeEmpty())))
		Expect(attachedPolicies(usersRole)).To(ConsistOf(usersPolicy))
		must(eksAPI.DeleteFargateProfile(ctx, &eks.DeleteFargateProfileInput{ClusterName: new(cluster.eksName()), FargateProfileName: new(foreign.awsName())}))
	})

	It("uses the account's own role, and makes none, without --enable-iam", func() {
		restart("--enable-iam=false", "--allow-additional-roles=false")
		DeferCleanup(func() { restart() })
		cluster := newEKSCluster("fargate-plain", "demo", "")
		since := calls.mark()
		plain, lacking := profileIn(cluster, "plain").create(""), profileIn(cluster, "lacking").create("roleName: fargate-plain-pods")
		Eventually(plain.ready).Should(beTrue)
		Expect(*must(plain.inEKS()).PodExecutionRoleArn).To(HaveSuffix("/eks-fargate.cluster-api-provider-aws.sigs.k8s.io"))
		Eventually(lacking.ready).Should(beFalse("RoleNotFound", "--enable-iam"))

		By("going on once someone makes the role, and leaving even a tagged one behind")
		makePodRole("fargate-plain-pods", podExecutionPolicy, iamtypes.Tag{Key: new("kubernetes.io/cluster/demo"), Value: new("owned")})
		Eventually(lacking.ready).Should(beTrue)
		Expect(k8s.Delete(ctx, cluster.clusterObject())).To(Succeed())
		Eventually(plain.gone).Should(BeTrue())
		Eventually(lacking.gone).Should(BeTrue())
		Expect(leftovers("fargate-plain")).To(HaveExactElements(HavePrefix("role fargate-plain-pods")))
		Expect(slices.Concat(since.of("CreateRole"), since.of("DeleteRole"))).To(BeEmpty())
	})
})
