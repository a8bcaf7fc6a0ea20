package link

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
)

func TestFlags(t *testing.T) {
	validate := func(g Gomega, args ...string) error {
		options, flags := &Options{}, pflag.NewFlagSet("test", pflag.ContinueOnError)
		options.AddFlags(flags)
		g.Expect(flags.Parse(args)).To(Succeed())
		return options.Validate()
	}
	g := NewWithT(t)
	g.Expect(validate(g, "--enable-iam", "--allow-additional-roles", "--tag-unmanaged-network-resources=false")).To(Succeed())
	for arg, cause := range map[string]string{
		"--allow-additional-roles":    "needs --enable-iam",
		"--service-endpoints=r:ec2=x": "--service-endpoints",
		"--capa-namespace=Not_a_name": "--capa-namespace",
		"--poll-interval=10ms":        "at least 1s",
		"--ocm-token-url=sso.test":    "--ocm-token-url",
	} {
		g.Expect(validate(g, arg)).To(MatchError(ContainSubstring(cause)), arg)
	}
}

func TestPausedBy(t *testing.T) {
	annotated := &infrav1.ROSAMachinePool{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{clusterv1.PausedAnnotation: ""}}}
	paused := &clusterv1.Cluster{Spec: clusterv1.ClusterSpec{Paused: new(true)}}
	g := NewWithT(t)
	g.Expect(PausedBy(annotated, Ours, nil)).To(ContainSubstring("annotation"))
	g.Expect(PausedBy(annotated, Shared, &clusterv1.Cluster{})).To(BeEmpty())
	g.Expect(PausedBy(annotated, Shared, paused)).To(ContainSubstring("spec.paused"))
	g.Expect(PausedBy(&infrav1.AWSFargateProfile{}, Ours, paused)).To(ContainSubstring("spec.paused"))
}

func TestAGroupAndANodegroupWithOneTemplateNameFindEachOther(t *testing.T) {
	g := NewWithT(t)
	group := &infrav1.AWSMachinePool{ObjectMeta: metav1.ObjectMeta{Name: "demo-workers"}}
	nodegroup := &infrav1.AWSManagedMachinePool{ObjectMeta: metav1.ObjectMeta{Name: "workers"}}
	find := func(pool client.Object, controlPlane string) string {
		if other, name, possible := namesake(pool, controlPlane); possible {
			return fmt.Sprintf("%T %s", other, name)
		}
		return ""
	}
	g.Expect(find(group, "demo")).To(HaveSuffix(".AWSManagedMachinePool workers"))
	g.Expect(find(group, "other")).To(BeEmpty())
	g.Expect(find(nodegroup, "demo")).To(BeEmpty())
	nodegroup.Spec.AWSLaunchTemplate = &infrav1.AWSLaunchTemplate{}
	g.Expect(find(nodegroup, "demo")).To(HaveSuffix(".AWSMachinePool demo-workers"))
}

// A record that came out otherwise would stop every existing pool with LocationChanged.
func TestTheStoredLocationKeepsItsForm(t *testing.T) {
	g := NewWithT(t)
	pool := &infrav1.AWSMachinePool{}
	at := Location{Place: Place{Account: "1", Region: "r", Cluster: "c"}, Identity: &capa.IdentityRef{Kind: "K", Name: "n"}}
	(&Pass{pool: pool}).Record(at)
	g.Expect(pool.Annotations).To(HaveKeyWithValue("quintet.dev/aws-location", `{"account":"1","region":"r","cluster":"c","identityRef":{"kind":"K","name":"n"}}`))
	for text, valid := range map[string]bool{pool.Annotations[LocationAnnotation]: true, "": false, "{": false, `{"account":"1"}`: false} {
		pool.Annotations[LocationAnnotation] = text
		_, ok := Recorded(pool)
		g.Expect(ok).To(Equal(valid), text)
	}
}
