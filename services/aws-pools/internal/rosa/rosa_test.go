package rosa

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/link"
)

func TestOnlyAPoolThatWasHandedOverIsServedAndJudged(t *testing.T) {
	for _, tc := range []struct {
		annotations       map[string]string
		beside, exclusive link.Claim
	}{
		{nil, link.Theirs, link.Ours},
		{map[string]string{clusterv1.PausedAnnotation: ""}, link.Theirs, link.Ours},
		{map[string]string{TakeOverAnnotation: "true"}, link.Theirs, link.Ours},
		{map[string]string{TakeOverAnnotation: "false", clusterv1.PausedAnnotation: ""}, link.Theirs, link.Ours},
		{map[string]string{TakeOverAnnotation: "true", clusterv1.PausedAnnotation: ""}, link.Shared, link.Shared},
	} {
		g := NewWithT(t)
		invalid := &infrav1.ROSAMachinePool{ObjectMeta: metav1.ObjectMeta{Annotations: tc.annotations}}
		for exclusive, want := range map[bool]link.Claim{false: tc.beside, true: tc.exclusive} {
			g.Expect(Claim(invalid, exclusive)).To(Equal(want), "%v", tc)
			if warnings, err := (webhook{exclusive}).judge(t.Context(), invalid, nil); want == link.Theirs {
				g.Expect(warnings, err).To(ConsistOf(NotHandedOver))
			} else {
				g.Expect(err).To(HaveOccurred())
			}
		}
	}
}

func TestTheFlagNamesTheTokenServiceBeforeTheEnvironment(t *testing.T) {
	t.Setenv("OCM_TOKEN_URL", "http://127.0.0.1:1")
	g, options, flags := NewWithT(t), &link.Options{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddFlags(flags)
	g.Expect(tokenURL(options)).To(Equal("http://127.0.0.1:1"))
	g.Expect(flags.Set("ocm-token-url", "http://127.0.0.1:2")).To(Succeed())
	g.Expect(tokenURL(options)).To(Equal("http://127.0.0.1:2"))
}

func TestRenderFollowsThePoolToItsControlPlane(t *testing.T) {
	g, named := NewWithT(t), metav1.ObjectMeta{Name: "demo"}
	pool := &infrav1.ROSAMachinePool{ObjectMeta: named, Spec: infrav1.ROSAMachinePoolSpec{NodePoolName: "workers", InstanceType: "m5.xlarge", Version: "4.18.3"}}
	machinePool := &clusterv1.MachinePool{ObjectMeta: named, Spec: clusterv1.MachinePoolSpec{ClusterName: "demo", Replicas: new(int32(3))}}
	machinePool.Spec.Template.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{Kind: "ROSAMachinePool", Name: "demo"}
	cluster := &clusterv1.Cluster{ObjectMeta: named}
	cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{Kind: capa.KindROSAControlPlane, Name: "demo"}
	controlPlane := &capa.ROSAControlPlane{ObjectMeta: named, Spec: capa.ROSASpec{Version: "4.18.5", ChannelGroup: "fast"}}
	all := []client.Object{pool, machinePool, cluster, controlPlane}

	outside, _, err := Render(pool, all)
	g.Expect(outside, err).To(ConsistOf(And(HaveField("Spec.Version.ID", "openshift-v4.18.3-fast"), HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(3))))))
	_, warnings, err := Render(pool, nil)
	g.Expect(warnings, err).To(ContainElement(ContainSubstring("no MachinePool")))
	controlPlane.Spec.Version = "4.17.0"
	g.Expect(Render(pool, all)).Error().To(MatchError(ContainSubstring("spec.version is 4.18.3")))
}

func TestAReleasedPoolIsServedOnlyToItsEnd(t *testing.T) {
	g, pool := NewWithT(t), &infrav1.ROSAMachinePool{}
	pool.Annotations = map[string]string{TakeOverAnnotation: released}
	g.Expect(Claim(pool, false)).To(Equal(link.Theirs))
	pool.DeletionTimestamp = new(metav1.Now())
	g.Expect(Claim(pool, false)).To(Equal(link.Shared))
}

func TestClusterAPIIsWokenOnlyForWhatItWouldCopy(t *testing.T) {
	g, pool, machinePool := NewWithT(t), &infrav1.ROSAMachinePool{}, &clusterv1.MachinePool{}
	g.Expect(lags(machinePool, pool)).To(BeFalse(), "not ready")
	pool.Status.Ready, pool.Status.Replicas = true, 1
	g.Expect(lags(machinePool, pool)).To(BeFalse(), "no instance found")
	pool.Spec.ProviderIDList = []string{"a"}
	g.Expect(lags(machinePool, pool)).To(BeTrue())
	machinePool.Spec.ProviderIDList, machinePool.Status.Replicas = []string{"a"}, new(int32(1))
	machinePool.Status.Initialization.InfrastructureProvisioned = new(true)
	g.Expect(lags(machinePool, pool)).To(BeFalse())
	pool.Spec.ProviderIDList = []string{"b"}
	g.Expect(lags(machinePool, pool)).To(BeTrue())
}
