package test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/test/front"
	"quintet.dev/services/aws-pools/test/standin"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/scope"
)

const tagPrefix = "sigs.k8s.io/cluster-api-provider-aws/"

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// fixture is a pool. Its MachinePool, bootstrap Secret, group and template have its name.
type fixture struct{ namespace, cluster, name string }

// example is the pool of deploy/examples. Scenarios that need no cluster of their own add pools to its.
var example = fixture{"aws-pools-example", "demo", "demo-workers"}

// newCluster makes a self-managed cluster in a new namespace. parentSpec is more fields of its AWSCluster.
func newCluster(namespace, name, parentSpec string) fixture {
	GinkgoHelper()
	return applyCluster(standin.Cluster{Namespace: namespace, Name: name, Region: region, Spec: parentSpec}, standin.Cluster.SelfManaged)
}

// newEKSCluster is newCluster with an AWSManagedControlPlane.
func newEKSCluster(namespace, name, parentSpec string) fixture {
	GinkgoHelper()
	return applyCluster(standin.Cluster{Namespace: namespace, Name: name, Region: region, Spec: parentSpec}, standin.Cluster.EKS)
}

// newROSACluster is newCluster with a ROSAControlPlane, whose ID in OCM is NAMESPACE-NAME.
func newROSACluster(namespace, name, parentSpec string) fixture {
	GinkgoHelper()
	return applyCluster(standin.Cluster{Namespace: namespace, Name: name, Region: region, Spec: parentSpec}, standin.Cluster.ROSA)
}

func applyCluster(cluster standin.Cluster, manifests func(standin.Cluster) string) fixture {
	GinkgoHelper()
	Expect(sandbox.ApplyYAML(ctx, manifests(cluster))).To(Succeed())
	return fixture{namespace: cluster.Namespace, cluster: cluster.Name}
}

func (f fixture) eksName() string { return f.namespace + "_" + f.cluster }

// addPool makes a pool of that kind in f's cluster, with a bootstrap Secret and a MachinePool
// of two replicas. They go when the scenario ends. templateSpec replaces the MachinePool's
// version and bootstrap.
func (f fixture) addPool(kind, name, spec, templateSpec string) fixture {
	GinkgoHelper()
	f.name = name
	Expect(sandbox.ApplyYAML(ctx, fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {namespace: %[1]s, name: %[3]s}, stringData: {value: join with token-1}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: %[4]s
metadata: {namespace: %[1]s, name: %[3]s}
spec: %[5]s
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata: {namespace: %[1]s, name: %[3]s}
spec:
  clusterName: %[2]s
  replicas: 2
  template:
    spec: {clusterName: %[2]s, infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: %[4]s, name: %[3]s}, %[6]s}`,
		f.namespace, f.cluster, name, kind, spec, cmp.Or(templateSpec, "version: v1.34.3, bootstrap: {dataSecretName: "+name+"}")))).To(Succeed())
	DeferCleanup(func() {
		pool := &metav1.PartialObjectMetadata{ObjectMeta: f.meta()}
		pool.SetGroupVersionKind(infrav1.GroupVersion.WithKind(kind))
		// Not waiting for Cluster API to pass the deletion on saves seconds.
		Expect(client.IgnoreNotFound(k8s.Delete(ctx, pool.DeepCopy()))).To(Succeed())
		Expect(client.IgnoreNotFound(k8s.Delete(ctx, &clusterv1.MachinePool{ObjectMeta: f.meta()}))).To(Succeed())
		Eventually(func() bool { return isGone(pool.DeepCopy()) }).Should(BeTrue())
	})
	return f
}

func isGone(object client.Object) bool {
	return apierrors.IsNotFound(k8s.Get(ctx, client.ObjectKeyFromObject(object), object))
}

// orphan deletes pools of an EKS or ROSA cluster, but lets the service at them only once
// their MachinePools, the control plane and the Cluster are gone. It waits until they are too.
func (f fixture) orphan(pools ...client.Object) {
	GinkgoHelper()
	cluster := f.clusterObject()
	controlPlane := &metav1.PartialObjectMetadata{ObjectMeta: f.controlPlaneMeta()}
	controlPlane.SetGroupVersionKind(capa.ControlPlaneGroupVersion.WithKind(cluster.Spec.ControlPlaneRef.Kind))
	var owners []client.Object
	for _, pool := range pools {
		patch(pool, `{"metadata": {"annotations": {%q: "true"}}}`, scope.PausedAnnotation)
		Expect(k8s.Delete(ctx, pool)).To(Succeed())
		owners = append(owners, &clusterv1.MachinePool{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: pool.GetName()}})
	}
	for _, owner := range append(owners, controlPlane, cluster) {
		Expect(client.IgnoreNotFound(k8s.Delete(ctx, owner))).To(Succeed())
		Eventually(func() error {
			return k8s.Patch(ctx, owner.DeepCopyObject().(client.Object), client.RawPatch(k8stypes.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`)))
		}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	}
	for _, pool := range pools {
		patch(pool, `{"metadata": {"annotations": {%q: null}}}`, scope.PausedAnnotation)
	}
	for _, pool := range pools {
		Eventually(isGone).WithArguments(pool).Should(BeTrue())
	}
}

// conditionOf reads the object afresh. The condition is empty if it has none of that type.
func conditionOf(object client.Object, conditionType string) metav1.Condition {
	GinkgoHelper()
	if c := condition.Get(fresh(object).(condition.Object), conditionType); c != nil {
		return *c
	}
	return metav1.Condition{}
}

// parent returns the cluster's AWSCluster, or the like fields of its AWSManagedControlPlane.
func (f fixture) parent() *capa.AWSCluster {
	GinkgoHelper()
	kind, name := capa.ParentRef(f.clusterObject())
	meta := metav1.ObjectMeta{Namespace: f.namespace, Name: name}
	if kind == capa.KindAWSManagedControlPlane {
		return (*capa.AWSCluster)(get(&capa.AWSManagedControlPlane{ObjectMeta: meta}))
	}
	return get(&capa.AWSCluster{ObjectMeta: meta})
}

// readyParent is parent, once the stand-in has given it a network.
func (f fixture) readyParent() *capa.AWSCluster {
	GinkgoHelper()
	Eventually(f.parent).Should(HaveField("Status.Ready", true))
	return f.parent()
}

// awaitNodes waits until Cluster API has matched n instances of the pool with Nodes.
func (f fixture) awaitNodes(n int) {
	GinkgoHelper()
	Eventually(f.machinePool).Should(And(HaveField("Status.Phase", "Running"), HaveField("Status.NodeRefs", HaveLen(n)), HaveField("Spec.ProviderIDList", HaveLen(n))))
}

// steer holds or fails the transitions of what has that name in AWS, until the scenario ends.
func steer(name string, steering front.Steering) {
	GinkgoHelper()
	Expect(front.Steer(ctx, sandbox.MotoURL, name, steering)).To(Succeed())
	steered = append(steered, name)
}

// leftovers returns what the account holds that has the text in its name or tags.
func leftovers(text string) []string {
	GinkgoHelper()
	all := must(standin.Leftovers(ctx, standin.Config(sandbox.MotoURL, region)))
	return slices.DeleteFunc(all, func(line string) bool { return !strings.Contains(line, text) })
}

func (f fixture) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.namespace, Name: f.name}
}

func get[T client.Object](object T) T {
	GinkgoHelper()
	Expect(k8s.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
	return object
}

// fresh reads into an empty object, where no field of an earlier read can linger.
func fresh(object client.Object) client.Object {
	GinkgoHelper()
	empty := must(k8s.Scheme().New(must(k8s.GroupVersionKindFor(object)))).(client.Object)
	Expect(k8s.Get(ctx, client.ObjectKeyFromObject(object), empty)).To(Succeed())
	return empty
}

func patch(object client.Object, format string, args ...any) {
	GinkgoHelper()
	Expect(k8s.Patch(ctx, object, client.RawPatch(k8stypes.MergePatchType, fmt.Appendf(nil, format, args...)))).To(Succeed())
}

func (f fixture) machinePool() *clusterv1.MachinePool {
	return get(&clusterv1.MachinePool{ObjectMeta: f.meta()})
}

func (f fixture) secret() *corev1.Secret { return get(&corev1.Secret{ObjectMeta: f.meta()}) }

func (f fixture) clusterObject() *clusterv1.Cluster {
	return get(&clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: f.cluster}})
}

func (f fixture) securityGroup(role string) string {
	return f.readyParent().Status.NetworkStatus.SecurityGroups[role].ID
}

// subnets returns the IDs of the stand-in's subnets, which have names like private-us-east-1a.
func (f fixture) subnets(names ...string) (ids []string) {
	for _, subnet := range f.readyParent().Spec.Network.Subnets {
		if slices.Contains(names, subnet.ID) {
			ids = append(ids, subnet.ResourceID)
		}
	}
	return ids
}

var beTrue = HaveField("Status", metav1.ConditionTrue)

func beFalse(reason, message string) types.GomegaMatcher {
	return And(HaveField("Status", metav1.ConditionFalse), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))
}

func tagMap(tags []ec2types.Tag) map[string]string {
	out := map[string]string{}
	for _, tag := range tags {
		out[*tag.Key] = *tag.Value
	}
	return out
}
