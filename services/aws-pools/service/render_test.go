package service

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"quintet.dev/shared/render"
)

const (
	poolYAML = `
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachinePool
metadata: {name: pool}
spec: {minSize: 1, maxSize: 4, availabilityZones: [eu-west-1a], awsLaunchTemplate: {instanceType: m5.large}}`

	// clusterYAML has VERSION for Cluster API's version, and GROUP for how that names a group.
	clusterYAML = `
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata: {name: infra}
spec: {region: eu-west-1, sshKeyName: unread, additionalTags: {team: a}}
---
apiVersion: v1
kind: Secret
metadata: {name: boot}
stringData: {value: a secret token}
---
apiVersion: cluster.x-k8s.io/VERSION
kind: Cluster
metadata: {name: prod}
spec: {infrastructureRef: {GROUP, kind: AWSCluster, name: infra}}
---
apiVersion: cluster.x-k8s.io/VERSION
kind: MachinePool
metadata: {name: workers}
spec:
  clusterName: prod
  replicas: 3
  template: {spec: {version: v1.34.3, bootstrap: {dataSecretName: boot}, infrastructureRef: {GROUP, kind: AWSMachinePool, name: pool}}}`
)

var (
	v1beta1 = strings.NewReplacer("VERSION", "v1beta1", "GROUP", "apiVersion: infrastructure.cluster.x-k8s.io/v1beta2").Replace(poolYAML + clusterYAML)
	v1beta2 = strings.NewReplacer("VERSION", "v1beta2", "GROUP", "apiGroup: infrastructure.cluster.x-k8s.io").Replace(poolYAML + clusterYAML)
)

func renderYAML(g Gomega, text string) (render.Result, error) {
	scheme := runtime.NewScheme()
	g.Expect(AddToScheme(scheme)).To(Succeed())
	g.Expect(corev1.AddToScheme(scheme)).To(Succeed())
	var objects []client.Object
	for document := range strings.SplitSeq(text, "\n---\n") {
		object, _, err := serializer.NewCodecFactory(scheme).UniversalDeserializer().Decode([]byte(document), nil, nil)
		g.Expect(err).NotTo(HaveOccurred())
		object.(client.Object).SetNamespace("ns")
		objects = append(objects, object.(client.Object))
	}
	return Render(objects)
}

func TestRenderReadsBothVersionsOfClusterAPI(t *testing.T) {
	g := NewWithT(t)
	result, err := renderYAML(g, v1beta2)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(renderYAML(g, v1beta1)).To(Equal(result))

	g.Expect(result.Outside).To(HaveExactElements(
		HaveField("Spec", And(HaveField("Region", "eu-west-1"), HaveField("Data.InstanceType", "m5.large"), HaveField("Data.UserDataHash", HaveLen(64)))),
		HaveField("Spec", And(
			HaveField("Desired", HaveValue(BeEquivalentTo(3))), HaveField("Subnets", ConsistOf(ContainSubstring("in eu-west-1a>"))),
			HaveField("Tags", And(HaveKeyWithValue("team", "a"), HaveKey("kubernetes.io/cluster/prod"))),
		)),
	))
	g.Expect(result.Warnings).To(ConsistOf(And(ContainSubstring("capa-ami-ubuntu-24.04-?1.34.3-*"), ContainSubstring("node security group"))))
	g.Expect(yaml.Marshal(result.Outside)).NotTo(ContainSubstring("secret token"))
}

func TestRenderShowsHooksAndIgnitionData(t *testing.T) {
	g := NewWithT(t)
	extras := strings.NewReplacer("minSize: 1", "minSize: 1, ignition: {}, lifecycleHooks: [{name: drain}]", "stringData: {", "stringData: {format: ignition, ")
	g.Expect(renderYAML(g, extras.Replace(v1beta2))).Error().To(MatchError(ContainSubstring("no spec.s3Bucket")))
	for bucket, text := range map[string]string{"data": strings.Replace(v1beta2, "sshKeyName: unread", "s3Bucket: {name: data}", 1), "<the bucket": poolYAML} {
		g.Expect(renderYAML(g, extras.Replace(text))).To(HaveField("Outside", HaveExactElements(
			HaveField("Kind", "LaunchTemplate"), HaveField("Spec.Hooks", ConsistOf(HaveField("Name", "drain"))),
			HaveField("Spec.Stub.Source", And(HavePrefix("s3://"+bucket), ContainSubstring("/machine-pool/pool/"))),
		)))
	}
}

func TestRenderSaysWhatTheFilesLack(t *testing.T) {
	for text, want := range map[string]string{
		poolYAML: "no MachinePool in these files",
		strings.Replace(v1beta2, "{name: prod}", "{name: other}", 1):  "Cluster prod is not in these files",
		strings.Replace(v1beta2, "{name: infra}", "{name: other}", 1): "AWSManagedControlPlane of Cluster prod is not in these files",
	} {
		g := NewWithT(t)
		g.Expect(renderYAML(g, text)).To(And(HaveField("Outside", HaveLen(2)), HaveField("Warnings", ContainElement(ContainSubstring(want)))))
	}
}

func TestRenderRefusesWhatTheServiceWould(t *testing.T) {
	g := NewWithT(t)
	g.Expect(renderYAML(g, strings.Replace(v1beta2, "minSize: 1", "minSize: 5", 1))).Error().To(MatchError(ContainSubstring("spec.minSize")))
	g.Expect(renderYAML(g, strings.Replace(v1beta2, "replicas: 3", "replicas: 5", 1))).Error().To(MatchError(ContainSubstring("asks for 5 replicas")))
}
