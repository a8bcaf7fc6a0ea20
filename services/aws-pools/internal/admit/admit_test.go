package admit

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
)

func pool(t *testing.T, spec string) *infrav1.AWSMachinePool {
	t.Helper()
	p := &infrav1.AWSMachinePool{Spec: infrav1.AWSMachinePoolSpec{MaxSize: 1}, Status: infrav1.AWSMachinePoolStatus{Replicas: 40}}
	p.Name = "pool"
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(spec), &p.Spec)).To(Succeed())
	return p
}

func TestRefusalsNameTheFieldAndSpareOldObjects(t *testing.T) {
	const template = "awsLaunchTemplate: "
	for spec, field := range map[string]string{
		`minSize: 2`:                    "spec.minSize",
		`defaultCoolDown: -1s`:          "spec.defaultCoolDown",
		`defaultInstanceWarmup: a week`: "spec.defaultInstanceWarmup",
		`additionalTags: {"aws:x": a}`:  "spec.additionalTags",
		`additionalTags: {a: "b&c"}`:    "spec.additionalTags[a]",

		`subnets: [{id: a, filters: [{name: b}]}]`:                                  "spec.subnets[0].id",
		`refreshPreferences: {maxHealthyPercentage: 150}`:                           "maxHealthyPercentage",
		`refreshPreferences: {maxHealthyPercentage: 150, minHealthyPercentage: 49}`: "maxHealthyPercentage",
		`lifecycleHooks: [{name: a}, {name: a}]`:                                    "spec.lifecycleHooks[1].name",
		`lifecycleHooks: [{name: "a b"}]`:                                           "spec.lifecycleHooks[0].name",
		`ignition: {proxy: {httpProxy: a}}`:                                         "spec.ignition.proxy",
		`ignition: {version: "3.0", tls: {certificateAuthorities: [a]}}`:            "spec.ignition.tls",
		`lifecycleHooks: [{name: a, roleARN: r}]`:                                   "spec.lifecycleHooks[0]",
		`lifecycleHooks: [{name: a, heartbeatTimeout: 29s}]`:                        "heartbeatTimeout",
		`{mixedInstancesPolicy: {}, ` + template + `{spotMarketOptions: {}}}`:       "spotMarketOptions",

		template + `{rootVolume: {type: io2}}`:                                       "rootVolume.iops",
		template + `{rootVolume: {type: gp2, throughput: 200}}`:                      "rootVolume.throughput",
		template + `{rootVolume: {type: gp3, throughput: 100}}`:                      "rootVolume.throughput",
		template + `{nonRootVolumes: [{size: 8}]}`:                                   "nonRootVolumes[0].deviceName",
		template + `{marketType: OnDemand, spotMarketOptions: {}}`:                   "marketType",
		template + `{marketType: CapacityBlock}`:                                     "marketType",
		template + `{marketType: Spot, capacityReservationId: a}`:                    "capacityReservationId",
		template + `{capacityReservationId: a, capacityReservationPreference: Open}`: "capacityReservationPreference",
		template + `{capacityReservationPreference: Always}`:                         "capacityReservationPreference",
		template + `{imageLookupFormat: "{{.Distro}}"}`:                              "imageLookupFormat",
		template + `{imageLookupFormat: "{{if .BaseOS}}{{range 3}}a{{end}}{{end}}"}`: "imageLookupFormat",
	} {
		g, bad := NewWithT(t), pool(t, spec)
		_, err := Create(bad)
		g.Expect(err).To(MatchError(ContainSubstring(field)), spec)
		_, err = Update(pool(t, `{}`), bad)
		g.Expect(err).To(MatchError(ContainSubstring(field)), spec)

		reported := bad.DeepCopy()
		reported.Spec.ProviderIDList = []string{"aws:///a/i-1"}
		_, err = Update(bad, reported)
		g.Expect(err).NotTo(HaveOccurred(), spec)
	}
}

func TestWarnings(t *testing.T) {
	for spec, want := range map[string]string{
		`awsLaunchTemplate: {ami: {id: ami-1}}`:                               "changing image replaces 40 instances",
		`awsLaunchTemplate: {ami: {eksLookupType: AmazonLinux2023}}`:          "changing image replaces 40 instances",
		`{additionalTags: {a: b}, refreshPreferences: {disable: true}}`:       "leaves 40 instances on the old template",
		`awsLaunchTemplate: {name: mine}`:                                     "spec.awsLaunchTemplate.name has no effect",
		`lifecycleHooks: [{name: a, heartbeatTimeout: 121m}]`:                 "spec.lifecycleHooks[0].heartbeatTimeout",
		`ignition: {storageType: UnencryptedUserData, proxy: {httpProxy: a}}`: "spec.ignition.proxy",
	} {
		NewWithT(t).Expect(Update(pool(t, `{}`), pool(t, spec))).To(ConsistOf(ContainSubstring(want)), spec)
	}
}
