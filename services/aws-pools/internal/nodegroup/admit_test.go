package nodegroup

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/aws-pools/internal/role"
)

func TestRefusalsNameTheFieldAndSpareOldObjects(t *testing.T) {
	for spec, path := range map[string]string{
		"scaling: {minSize: -1}":            "spec.scaling.minSize",
		"scaling: {maxSize: -1}":            "spec.scaling.maxSize",
		"scaling: {minSize: 3, maxSize: 2}": "spec.scaling.minSize",
		"updateConfig: {}":                  "spec.updateConfig",
		"updateConfig: {maxUnavailable: 1, maxUnavailablePercentage: 5}": "spec.updateConfig",
		"remoteAccess: {public: true, sourceSecurityGroups: [sg-1]}":     "spec.remoteAccess.sourceSecurityGroups",
		`additionalTags: {"aws:a": b}`:                                   "spec.additionalTags",
		"lifecycleHooks: [{name: a, roleARN: arn}]":                      "spec.lifecycleHooks[0]",
		"awsLaunchTemplate: {}, instanceType: m5.large":                  "spec.instanceType",
		"awsLaunchTemplate: {}, diskSize: 20":                            "spec.diskSize",
		"awsLaunchTemplate: {}, remoteAccess: {}":                        "spec.remoteAccess",
		"awsLaunchTemplate: {iamInstanceProfile: p}":                     "spec.awsLaunchTemplate.iamInstanceProfile",
	} {
		g, pool := NewWithT(t), poolOf(t, spec)
		_, err := Admit(nil, pool, role.Options{})
		g.Expect(err).To(MatchError(ContainSubstring(path)), spec)
		g.Expect(Admit(pool, pool, role.Options{})).Error().NotTo(HaveOccurred(), spec)
	}
}

func TestImmutableFields(t *testing.T) {
	for _, tc := range []struct{ before, after, refused string }{
		{"subnetIDs: [a]", "subnetIDs: [b]", "spec.subnetIDs"},
		{"subnetIDs: [a, b]", "subnetIDs: [b, a]", ""},
		{"", "availabilityZones: [a]", "spec.availabilityZones"},
		{"", "availabilityZoneSubnetType: public", "spec.availabilityZoneSubnetType"},
		{"", "diskSize: 20", "spec.diskSize"},
		{"amiType: a", "amiType: b", "spec.amiType"},
		{"", "instanceType: m5.large", "spec.instanceType"},
		{"", "remoteAccess: {}", "spec.remoteAccess"},
		{"", "rolePath: /a/", "spec.rolePath"},
		{"", "rolePermissionsBoundary: arn", "spec.rolePermissionsBoundary"},
		{"", withTemplate, "spec.awsLaunchTemplate"},
		{withTemplate, "", "spec.awsLaunchTemplate"},
		{"awsLaunchTemplate: {name: a}", "awsLaunchTemplate: {name: b}", "spec.awsLaunchTemplate.name"},
		{"", "eksNodegroupName: a, roleName: a, capacityType: spot", ""},
		{"eksNodegroupName: a", "eksNodegroupName: b", "spec.eksNodegroupName"},
		{"roleName: a", "", "spec.roleName"},
		{"capacityType: spot", "capacityType: onDemand", "spec.capacityType"},
	} {
		_, err := Admit(poolOf(t, tc.before), poolOf(t, tc.after), role.Options{})
		if tc.refused == "" {
			NewWithT(t).Expect(err).NotTo(HaveOccurred())
		} else {
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring(tc.refused + ": Forbidden: is immutable")))
		}
	}
}

func TestWarnings(t *testing.T) {
	for _, tc := range []struct{ before, after, want string }{
		{withTemplate, "awsLaunchTemplate: {instanceType: c5.large}", "changing instance type replaces 40 instances"},
		{withTemplate, withTemplate + ", additionalTags: {a: b}", "changing tags replaces 40 instances"},
		{"", "amiVersion: 1.32.0-new", "changing spec.amiVersion replaces 40 instances"},
		{withTemplate, withTemplate + ", amiVersion: 1.32.0-new", "spec.amiVersion has no effect"},
		{withTemplate, withTemplate + ", amiType: AL2_ARM_64", "spec.amiType has no effect"},
		{withTemplate, "awsLaunchTemplate: {instanceType: m5.large, versionNumber: 3}", "versionNumber"},
		{"", "roleAdditionalPolicies: [arn]", "spec.roleAdditionalPolicies"},
		{"", "taints: [{key: a, value: b, effect: no-execute}, {key: a, value: c, effect: no-execute}]", "spec.taints repeats"},
		{"amiVersion: 1.32.0-old", "additionalTags: {a: b}, labels: {a: b}", ""},
		{withTemplate, withTemplate + ", amiType: AL2_x86_64, labels: {a: b}", ""},
	} {
		before := poolOf(t, tc.before)
		before.Status.Replicas = 40
		warnings, _ := Admit(before, poolOf(t, tc.after), role.Options{})
		if tc.want == "" {
			NewWithT(t).Expect(warnings).To(BeEmpty())
		} else {
			NewWithT(t).Expect(warnings).To(ConsistOf(ContainSubstring(tc.want)))
		}
	}
}

func TestRenderWithNoOtherObjects(t *testing.T) {
	g := NewWithT(t)
	outside, warnings, err := Render(poolOf(t, withTemplate+", amiType: AL2_x86_64, rolePath: /teams/, availabilityZones: [a], scaling: {minSize: 2}"), nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(warnings).To(ContainElement(ContainSubstring("the cluster's subnets (all) in a")))
	g.Expect(outside).To(HaveExactElements(
		HaveField("Name", "<the control plane's name>-workers"), HaveField("Kind", "Role"), And(HaveField("Kind", "Nodegroup"), HaveField("Name", "demo_workers"))))
	g.Expect(json.Marshal(outside[2].Spec)).To(And(
		ContainSubstring(`"scaling":{"minSize":2,"maxSize":2,"desiredSize":2}`), ContainSubstring(`"updateConfig":{"maxUnavailable":1}`), Not(ContainSubstring("amiType"))))
}

func TestRenderNeedsAnEKSCluster(t *testing.T) {
	g, pool := NewWithT(t), poolOf(t, "remoteAccess: {}")
	cluster, machinePool := &clusterv1.Cluster{ObjectMeta: pool.ObjectMeta}, &clusterv1.MachinePool{ObjectMeta: pool.ObjectMeta}
	machinePool.Spec.ClusterName = cluster.Name
	machinePool.Spec.Template.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{Kind: Kind, Name: pool.Name}
	cluster.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{Kind: "AWSCluster", Name: "plain"}
	_, _, err := Render(pool, []client.Object{cluster, machinePool})
	g.Expect(err).To(MatchError(ContainSubstring("spec.controlPlaneRef")))

	cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{Kind: "AWSManagedControlPlane", Name: "not-in-the-files"}
	outside, _, err := Render(pool, []client.Object{cluster, machinePool})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Marshal(outside[0].Spec)).To(ContainSubstring("the control plane's SSH key"))
}
