package test

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"quintet.dev/services/aws-pools/internal/manifests"
	"quintet.dev/services/aws-pools/service"
	"quintet.dev/services/aws-pools/test/front"
)

// applyPublished applies a published cluster template in a namespace of the cluster's name,
// and returns its typed objects. The sandbox has no conversion webhook for Cluster API, so
// its Cluster and MachinePool are converted here. The provider's objects go in unchanged.
func applyPublished(file, cluster string) (objects []client.Object) {
	GinkgoHelper()
	corpus := os.Getenv("QUINTET_CORPUS")
	if corpus == "" {
		Skip("QUINTET_CORPUS is not set")
	}
	text := strings.NewReplacer(
		"${CLUSTER_NAME}", cluster, "${AWS_REGION}", region, "${AWS_AVAILABILITY_ZONE}", region+"b", "${AWS_SSH_KEY_NAME}", "ops",
		"${KUBERNETES_VERSION}", "v1.34.3", "${CONTROL_PLANE_MACHINE_COUNT}", "1", "${WORKER_MACHINE_COUNT}", "2",
		"${AWS_CONTROL_PLANE_MACHINE_TYPE}", "t3.large", "${AWS_NODE_MACHINE_TYPE}", "t3.large",
	).Replace(string(must(os.ReadFile(filepath.Join(corpus, serviceName, "manifests", file)))))

	Expect(k8s.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: cluster}})).To(Succeed())
	decoder := serializer.NewCodecFactory(k8s.Scheme()).UniversalDeserializer()
	var unchanged []string
	for document := range strings.SplitSeq(text, "\n---\n") {
		var kind metav1.TypeMeta
		Expect(yaml.Unmarshal([]byte(document), &kind)).To(Succeed())
		group := kind.GroupVersionKind().Group
		if decoded, _, err := decoder.Decode([]byte(document), nil, nil); err == nil {
			object := decoded.(client.Object)
			object.SetNamespace(cluster)
			objects = append(objects, object)
			if kind.Kind == "Cluster" || kind.Kind == "MachinePool" {
				Expect(k8s.Create(ctx, manifests.Upgrade(object.DeepCopyObject().(client.Object)))).To(Succeed())
			}
		}
		if strings.HasSuffix(group, "."+clusterv1.GroupVersion.Group) && !strings.HasPrefix(group, "addons.") {
			unchanged = append(unchanged, document)
		}
	}
	Expect(sandbox.Kubectl(ctx, strings.Join(unchanged, "\n---\n"), "apply", "-n", cluster, "-f", "-")).NotTo(ContainSubstring("Warning"))
	return objects
}

var _ = DescribeTable("A published template renders, runs and goes with its Cluster", func(file, cluster, image, tagName string, subnets []string) {
	objects := applyPublished(file, cluster)
	Expect(must(service.Render(objects)).Outside).To(HaveExactElements(HaveField("Kind", "LaunchTemplate"), HaveField("Kind", "AutoScalingGroup")))

	f := fixture{cluster, cluster, cluster + "-mp-0"}
	f.awaitRunning(2)
	Expect(*f.latest()).To(And(HaveField("ImageId", HaveValue(Equal(image))), HaveField("KeyName", HaveValue(Equal("ops")))))
	Expect(strings.Split(*f.group().VPCZoneIdentifier, ",")).To(ConsistOf(example.subnets(subnets...)))
	Expect(f.groupTags()).To(HaveKeyWithValue("kubernetes.io/cluster/"+tagName, "owned"))

	Expect(k8s.Delete(ctx, f.clusterObject())).To(Succeed())
	Eventually(f.gone).Should(BeTrue())
	f.expectNothingInAWS()
},
	Entry("with kubeadm", "machinepool.yaml", "kubeadm", image134, "kubeadm", []string{"private-us-east-1b", "public-us-east-1b"}),
	Entry("with EKS", "eks-machinepool.yaml", "eks", front.EKSImage, "eks_eks-control-plane", []string{"private-us-east-1a", "private-us-east-1b", "private-us-east-1c"}),
)
