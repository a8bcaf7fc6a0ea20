package test

import (
	"fmt"
	"path/filepath"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/service"
	"quintet.dev/services/aws-pools/test/ocm"
	"quintet.dev/shared/condition"
)

// publishedPool is an object of one of the four kinds, from a published template.
type publishedPool struct {
	file   string
	object client.Object
	// field is the map in the spec that the scenario changes, and outside reads it back from the cloud.
	field   string
	outside func() (map[string]string, error)
}

func (p publishedPool) String() string { return fmt.Sprintf("%T of %s", p.object, p.file) }

// publishedPools returns the pools among the objects of a cluster's template.
func publishedPools(file string, cluster fixture, objects []client.Object) (pools []publishedPool) {
	eksName := func() *string {
		return &get(&capa.AWSManagedControlPlane{ObjectMeta: cluster.controlPlaneMeta()}).Spec.EKSClusterName
	}
	for _, object := range objects {
		pool := publishedPool{file: file, field: "additionalTags"}
		switch object := object.(type) {
		case *infrav1.AWSMachinePool:
			pool.object, pool.outside = object, func() (map[string]string, error) {
				return fixture{cluster.namespace, cluster.cluster, object.Name}.groupTags(), nil
			}
		case *infrav1.AWSManagedMachinePool:
			pool.object, pool.outside = object, func() (map[string]string, error) {
				out, err := eksAPI.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: eksName(), NodegroupName: &get(object).Spec.EKSNodegroupName})
				if err != nil {
					return nil, err
				}
				return out.Nodegroup.Tags, nil
			}
		case *infrav1.AWSFargateProfile:
			pool.object, pool.outside = object, func() (map[string]string, error) {
				out, err := eksAPI.DescribeFargateProfile(ctx, &eks.DescribeFargateProfileInput{ClusterName: eksName(), FargateProfileName: &get(object).Spec.ProfileName})
				if err != nil {
					return nil, err
				}
				return out.FargateProfile.Tags, nil
			}
		case *infrav1.ROSAMachinePool:
			patch(object, `{"metadata": {"annotations": {%q: "", "quintet.dev/take-over": "true"}}}`, clusterv1.PausedAnnotation)
			remote := ocm.Remote{URL: sandbox.OCMURL}
			Eventually(func() string {
				remote.Cluster = get(&capa.ROSAControlPlane{ObjectMeta: cluster.controlPlaneMeta()}).Status.ID
				return remote.Cluster
			}).ShouldNot(BeEmpty())
			DeferCleanup(func() { Expect(remote.Record(ctx)).To(HaveField("Pools", BeEmpty())) })
			pool.object, pool.field, pool.outside = object, "labels", func() (map[string]string, error) {
				record, err := remote.Record(ctx)
				return record.Pools[object.Spec.NodePoolName].Spec.Labels, err
			}
		default:
			continue
		}
		pools = append(pools, pool)
	}
	return pools
}

func (f fixture) controlPlaneMeta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.namespace, Name: f.clusterObject().Spec.ControlPlaneRef.Name}
}

// awaitPublished waits until the pools are ready, and each MachinePool has a Node for each replica.
func awaitPublished(clusters []fixture, pools []publishedPool) {
	GinkgoHelper()
	for _, pool := range pools {
		Eventually(conditionOf).WithArguments(pool.object, condition.Ready).Should(beTrue, pool.String())
	}
	for _, cluster := range clusters {
		for _, machinePool := range machinePoolsOf(cluster) {
			fixture{cluster.namespace, cluster.cluster, machinePool.Name}.awaitNodes(int(*machinePool.Spec.Replicas))
		}
	}
}

func machinePoolsOf(cluster fixture) []clusterv1.MachinePool {
	var list clusterv1.MachinePoolList
	Expect(k8s.List(ctx, &list, client.InNamespace(cluster.namespace))).To(Succeed())
	return list.Items
}

// The templates run side by side, since most of their time is spent waiting.
var _ = DescribeTable("The pools of every published template render, run, change and go with their Clusters", func(prefix string, original bool) {
	files := corpusFiles("manifests")
	if original {
		useOriginalCRDs()
	}
	var clusters []fixture
	var pools []publishedPool
	for i, file := range files {
		name := fmt.Sprintf("%s-%d", prefix, i)
		cluster, objects := fixture{namespace: name, cluster: name}, applyPublished(file, name)
		rendered := must(service.Render(objects)).Outside
		found := publishedPools(filepath.Base(file), cluster, objects)
		Expect(found).NotTo(BeEmpty(), file)
		Expect(len(rendered)).To(BeNumerically(">=", len(found)), file)
		clusters, pools = append(clusters, cluster), append(pools, found...)
	}
	awaitPublished(clusters, pools)

	By("changing and scaling them")
	for _, pool := range pools {
		patch(pool.object, `{"spec": {%q: {"stage": "changed"}}}`, pool.field)
	}
	for _, cluster := range clusters {
		for _, machinePool := range machinePoolsOf(cluster) {
			patch(&machinePool, `{"spec": {"replicas": 2}}`)
		}
	}
	for _, pool := range pools {
		Eventually(pool.outside).Should(HaveKeyWithValue("stage", "changed"), pool.String())
	}
	awaitPublished(clusters, pools)

	By("deleting their Clusters")
	held := leftovers(prefix)
	for _, cluster := range clusters {
		Expect(held).To(ContainElement(ContainSubstring(cluster.cluster)))
		Expect(k8s.Delete(ctx, cluster.clusterObject())).To(Succeed())
	}
	for _, pool := range pools {
		Eventually(isGone).WithArguments(pool.object).Should(BeTrue(), pool.String())
	}
	Expect(leftovers(prefix)).To(BeEmpty())
},
	Entry("with our CRDs", "published-ours", false),
	Entry("with the original's CRDs", "published-theirs", true),
)
