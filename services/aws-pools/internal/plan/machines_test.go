package plan

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/resource"
)

func TestMachinesAreMatchedByProviderID(t *testing.T) {
	g, in := NewWithT(t), inputs(t, `{}`)
	machine := func(id string) capa.AWSMachine {
		return *Machine(in, resource.Instance{ID: id, Zone: "a"}, resource.InstanceDetails{})
	}
	adopted, left, strangers := machine("i-1"), machine("i-2"), machine("i-3")
	adopted.Name, strangers.OwnerReferences = "pool-x7k2p", nil
	missing, surplus := NextMachines(in.Pool, []resource.Instance{{ID: "i-1", Zone: "a"}, {ID: "i-4", Zone: "a"}}, []capa.AWSMachine{adopted, left, strangers})
	g.Expect(missing).To(ConsistOf(HaveField("ID", "i-4")))
	g.Expect(surplus).To(ConsistOf(HaveField("Name", "pool-i-2")))
}

func TestMachine(t *testing.T) {
	g, in := NewWithT(t), inputs(t, `{}`)
	in.MachinePool.Name, in.Pool.Labels = strings.Repeat("a", 64), map[string]string{clusterv1.WatchLabel: "blue"}
	machine := Machine(in, resource.Instance{ID: "i-1", Zone: "a"}, resource.InstanceDetails{
		ImageID: "ami-1", Type: "m5.large", SSHKeyName: "k", ProfileARN: "arn:aws:iam::1:instance-profile/path/nodes", SubnetID: "s",
		SecurityGroups: []string{"sg-2", "sg-1"}, PublicIP: true, Metadata: resource.MetadataOptions{Tokens: "required"},
	})
	g.Expect(machine.Labels).To(And(HaveKeyWithValue(clusterv1.MachinePoolNameLabel, HavePrefix("hash_")),
		HaveKeyWithValue(clusterv1.ClusterNameLabel, "c"), HaveKeyWithValue(clusterv1.WatchLabel, "blue")))
	g.Expect(machine.OwnerReferences).To(ConsistOf(And(HaveField("Controller", BeNil()), HaveField("BlockOwnerDeletion", HaveValue(BeTrue())))))
	g.Expect(mustJSON(machine.Spec)).To(MatchJSON(`{"providerID": "aws:///a/i-1", "instanceID": "i-1", "ami": {"id": "ami-1"}, "instanceType": "m5.large",
		"publicIP": true, "sshKeyName": "k", "iamInstanceProfile": "nodes", "instanceMetadataOptions": {"httpTokens": "required"},
		"subnet": {"id": "s"}, "additionalSecurityGroups": [{"id": "sg-1"}, {"id": "sg-2"}]}`))
}
