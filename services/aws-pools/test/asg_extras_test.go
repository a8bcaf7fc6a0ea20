package test

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/test/front"
)

func (f fixture) lifecycleHooks() []astypes.LifecycleHook {
	return must(scaling.DescribeLifecycleHooks(ctx, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: &f.name})).LifecycleHooks
}

func (f fixture) userData() string {
	return string(must(base64.StdEncoding.DecodeString(*f.latest().UserData)))
}

var _ = Describe("A pool", func() {
	It("keeps its hooks and its Ignition data in S3, says why a launch fails, and deletes it all", func() {
		const bucket = "ignition-data"
		key := func(data string) string { return "machine-pool/flatcar/" + plan.Hash([]byte(data)) }
		keys := func() (keys []string) {
			for _, object := range must(s3API.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: new(bucket)})).Contents {
				keys = append(keys, *object.Key)
			}
			return keys
		}
		named := func(name string) OmegaMatcher { return HaveField("LifecycleHookName", HaveValue(Equal(name))) }
		steer("flatcar", front.Steering{Issue: "There is no capacity."})
		since := calls.mark()
		f := newCluster("ignition", "ignition", "s3Bucket: {name: "+bucket+"}").add("flatcar", `{minSize: 0, maxSize: 5, awsLaunchTemplate: {}, ignition: {version: "3.4"},
  lifecycleHooks: [{name: drain, lifecycleTransition: "autoscaling:EC2_INSTANCE_TERMINATING", heartbeatTimeout: 600s, notificationMetadata: note}]}`)
		Eventually(f.ready).Should(beFalse("InstanceLaunchFailed", "There is no capacity."))
		Expect(f.lifecycleHooks()).To(ConsistOf(And(named("drain"), HaveField("HeartbeatTimeout", HaveValue(BeEquivalentTo(600))),
			HaveField("DefaultResult", HaveValue(Equal("ABANDON"))), HaveField("NotificationMetadata", HaveValue(Equal("note"))))))
		Expect(since.of("PutLifecycleHook")).To(BeEmpty(), "the group is made with it")
		Expect(f.userData()).To(Equal("join with token-1"), "the data is not in Ignition's format")
		steer("flatcar", front.Steering{})

		By("changing the hooks beside someone else's, and the data to more than EC2 takes")
		must(scaling.PutLifecycleHook(ctx, &autoscaling.PutLifecycleHookInput{
			AutoScalingGroupName: &f.name, LifecycleHookName: new("theirs"), LifecycleTransition: new("autoscaling:EC2_INSTANCE_TERMINATING"),
		}))
		patch(f.pool(), `{"spec": {"lifecycleHooks": [{"name": "save", "lifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING"}]}}`)
		large := strings.Repeat("x", 20_000)
		patch(f.secret(), `{"stringData": {"format": "ignition", "value": %q}}`, large)
		Eventually(f.lifecycleHooks).Should(ConsistOf(named("save"), named("theirs")))
		Eventually(f.userData).Should(ContainSubstring("s3://"))
		Expect(f.userData()).To(MatchJSON(`{"ignition": {"version": "3.4.0", "config": {"merge": [{"source": "s3://` + bucket + "/" + key(large) + `"}]}}}`))
		object := must(s3API.GetObject(ctx, &s3.GetObjectInput{Bucket: new(bucket), Key: new(key(large))}))
		defer object.Body.Close()
		Expect(io.ReadAll(object.Body)).To(BeEquivalentTo(large))
		Expect(object.ServerSideEncryption).To(BeEquivalentTo("aws:kms"))

		By("giving instances a presigned URL, and dropping the object that no version fetches")
		patch(f.parent(), `{"spec": {"s3Bucket": {"presignedURLDuration": "1h"}}}`)
		Eventually(f.userData).Should(ContainSubstring("X-Amz-Expires=3600"))
		for _, data := range []string{"token-2", "token-3"} {
			patch(f.secret(), `{"stringData": {"value": %q}}`, data)
			Eventually(f.userData).Should(ContainSubstring(key(data)))
		}
		Eventually(keys).Should(ConsistOf(key("token-2"), key("token-3")))
		var stub struct {
			Ignition struct {
				Config struct{ Merge []struct{ Source string } }
			}
		}
		Expect(json.Unmarshal([]byte(f.userData()), &stub)).To(Succeed())
		response, err := http.Get(stub.Ignition.Config.Merge[0].Source)
		Expect(err).NotTo(HaveOccurred())
		defer response.Body.Close()
		Expect(io.ReadAll(response.Body)).To(BeEquivalentTo("token-3"))
		Expect(*f.templates()[0].LatestVersionNumber).To(BeEquivalentTo(5))
		Expect(f.refreshes()).To(BeEmpty())

		By("waiting while AWS deletes the group")
		steer("flatcar", front.Steering{Hold: true})
		Expect(k8s.Delete(ctx, f.pool())).To(Succeed())
		Eventually(f.pool).Should(HaveField("Status.ASGStatus", "Delete in progress"))
		Expect(f.templates()).To(HaveLen(1))
		steer("flatcar", front.Steering{})
		Eventually(f.gone).Should(BeTrue())
		f.expectNothingInAWS()
		Expect(keys()).To(BeEmpty())
		Expect(sandbox.Log(serviceName)).NotTo(ContainSubstring("X-Amz-Signature"))
	})

	It("has a Machine for each instance when asked", func() {
		cluster := newCluster("machines", "machines", "")
		// With --namespace, the example's pool gets no Machines.
		restart("--machine-pool-machines", "--namespace=machines")
		DeferCleanup(func() { restart() })
		f := cluster.add("machines", plainSpec)
		ofPool := []client.ListOption{client.InNamespace(f.namespace), client.MatchingLabels{clusterv1.MachinePoolNameLabel: f.name}}
		awsMachines := func() []capa.AWSMachine {
			var list capa.AWSMachineList
			Expect(k8s.List(ctx, &list, ofPool...)).To(Succeed())
			return list.Items
		}
		awaitMachines := func(n int) {
			GinkgoHelper()
			Eventually(func(g Gomega) {
				var machines clusterv1.MachineList
				g.Expect(k8s.List(ctx, &machines, ofPool...)).To(Succeed())
				var ids []string
				for _, machine := range awsMachines() {
					ids = append(ids, machine.Spec.ProviderID)
					g.Expect(machines.Items).To(ContainElement(HaveField("Spec.InfrastructureRef.Name", f.name+"-"+machine.Spec.InstanceID)))
					g.Expect(machine.Spec).To(And(HaveField("InstanceType", "m5.large"), HaveField("AMI.ID", image134)))
				}
				g.Expect(ids).To(And(HaveLen(n), ConsistOf(f.providerIDs())))
				g.Expect(machines.Items).To(HaveLen(n))
			}).Should(Succeed())
		}
		awaitMachines(2)
		Expect(f.pool().Status.InfrastructureMachineKind).To(Equal("AWSMachine"))
		patch(f.machinePool(), `{"spec": {"replicas": 1}}`)
		awaitMachines(1)
		f.remove()
		Eventually(awsMachines).Should(BeEmpty())
	})
})
