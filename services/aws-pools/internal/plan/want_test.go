package plan

import (
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

// inputs returns a small pool, with the fields in spec laid over its own.
func inputs(t *testing.T, spec string) Inputs {
	t.Helper()
	in := Inputs{
		Pool: &infrav1.AWSMachinePool{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "pool", Annotations: map[string]string{}},
			Spec:       infrav1.AWSMachinePoolSpec{MinSize: 1, MaxSize: 3},
		},
		MachinePool: &clusterv1.MachinePool{},
		Bootstrap:   Bootstrap{SecretName: "boot", Hash: "h1"},
		Parent:      Parent{Kind: capa.KindAWSCluster, Name: "parent", Cluster: "c"},
	}
	in.MachinePool.Spec.Template.Spec.Version = "v1.34.3"
	in.Parent.Spec.Network.Subnets = []capa.Subnet{
		{ID: "named", ResourceID: "private-a", AvailabilityZone: "a"},
		{ID: "public-a", AvailabilityZone: "a", IsPublic: true},
		{ID: "pods-a", AvailabilityZone: "a", Tags: map[string]string{tagAssociation: "secondary"}},
		{ID: "private-b", AvailabilityZone: "b"},
		{ID: "edge", AvailabilityZone: "lz", ZoneType: "local-zone"},
	}
	in.Parent.Status.NetworkStatus.SecurityGroups = map[string]capa.SecurityGroup{"node": {ID: "sg-node"}, "lb": {ID: "sg-lb"}}
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(spec), &in.Pool.Spec)).To(Succeed())
	return in
}

var found = resource.Found{
	Image:          resource.Image{ID: "ami-1", RootDevice: "/dev/xvda", RootSize: 20},
	Subnets:        []resource.Subnet{{ID: "matched"}, {ID: "pods", Tags: map[string]string{tagAssociation: "secondary"}}},
	SecurityGroups: [][]string{{"sg-2", "sg-1"}},
}

func wanted(t *testing.T, in Inputs) Wanted {
	t.Helper()
	want, err := Want(in, found)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return want
}

func haveReason(reason string) types.GomegaMatcher {
	return WithTransform(condition.AsProblem, HaveField("Reason", reason))
}

const anyFilter = `{filters: [{name: a, values: [b]}]}`

func TestSubnets(t *testing.T) {
	for name, tc := range map[string]struct {
		spec          string
		domains, want []string
	}{
		"are the private ones by default":      {`{}`, nil, []string{"private-a", "private-b"}},
		"by ID beat zones":                     {`{subnets: [{id: s2}, {id: s1}], availabilityZones: [a]}`, nil, []string{"s1", "s2"}},
		"by filter leave out secondary ones":   {`{subnets: [{id: s1}, ` + anyFilter + `]}`, nil, []string{"matched", "s1"}},
		"of a zone include public ones":        {`{availabilityZones: [a]}`, []string{"b"}, []string{"pods-a", "private-a", "public-a"}},
		"of a zone are narrowed by type":       {`{availabilityZones: [a], availabilityZoneSubnetType: private}`, nil, []string{"private-a"}},
		"follow the failure domains":           {`{availabilityZoneSubnetType: public}`, []string{"a"}, []string{"public-a"}},
		"must be in every zone":                {`{availabilityZones: [a, b], availabilityZoneSubnetType: public}`, nil, nil},
		"in a local zone are not picked by it": {`{availabilityZones: [lz]}`, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			g, in := NewWithT(t), inputs(t, tc.spec)
			in.MachinePool.Spec.FailureDomains = tc.domains
			want := wanted(t, in)
			g.Expect(want.Group.Subnets).To(Equal(tc.want))
			if tc.want == nil {
				g.Expect(want.GroupProblem).To(haveReason("NoSubnets"))
			}
		})
	}
}

func TestImageQuery(t *testing.T) {
	const eks = "/aws/service/eks/optimized-ami/1.34/"
	for name, tc := range map[string]struct {
		template, parentKind, parentOS string
		want                           types.GomegaMatcher
	}{
		"takes an ID as it is":      {`{ami: {id: ami-9}}`, "", "", Equal(resource.ImageQuery{ID: "ami-9"})},
		"has the provider's images": {`{}`, "", "", Equal(resource.ImageQuery{Owner: "819546954734", Name: "capa-ami-ubuntu-24.04-?1.34.3-*"})},
		"falls back to the parent field by field": {
			`{imageLookupFormat: "{{.BaseOS}}/{{.K8sVersion}}", imageLookupOrg: "42"}`, "", "flatcar", Equal(resource.ImageQuery{Owner: "42", Name: "flatcar/1.34.3"}),
		},
		"asks SSM on EKS": {`{}`, capa.KindAWSManagedControlPlane, "", HaveField("Parameters", HaveKeyWithValue("arm64", eks+"amazon-linux-2-arm64/recommended/image_id"))},
		"asks SSM for the family": {
			`{ami: {eksLookupType: AmazonLinux2023}}`, capa.KindAWSManagedControlPlane, "",
			HaveField("Parameters", HaveKeyWithValue("x86_64", eks+"amazon-linux-2023/x86_64/standard/recommended/image_id")),
		},
		"goes by name on EKS once a lookup field is set": {`{imageLookupBaseOS: rhel}`, capa.KindAWSManagedControlPlane, "flatcar", HaveField("Name", "capa-ami-rhel-?1.34.3-*")},
	} {
		t.Run(name, func(t *testing.T) {
			in := inputs(t, "awsLaunchTemplate: "+tc.template)
			in.Parent.Kind, in.Parent.Spec.ImageLookupBaseOS = tc.parentKind, tc.parentOS
			NewWithT(t).Expect(imageQuery(in.template())).To(tc.want)
		})
	}
}

func TestTemplateData(t *testing.T) {
	for template, want := range map[string]types.GomegaMatcher{
		`{marketType: Spot}`:                                              And(HaveField("Market", "spot"), HaveField("MaxPrice", "")),
		`{marketType: OnDemand}`:                                          HaveField("Market", ""),
		`{marketType: CapacityBlock}`:                                     HaveField("Market", "capacity-block"),
		`{capacityReservationPreference: None}`:                           HaveField("ReservationPreference", "none"),
		`{rootVolume: {size: 20, encryptionKey: k}}`:                      HaveField("Volumes", ConsistOf(resource.Volume{Device: "/dev/xvda", Size: 20, Encrypted: true, Key: "k"})),
		`{additionalSecurityGroups: [{}, {id: sg-1}, ` + anyFilter + `]}`: HaveField("SecurityGroups", []string{"sg-1", "sg-2", "sg-lb", "sg-node"}),
	} {
		NewWithT(t).Expect(wanted(t, inputs(t, "awsLaunchTemplate: "+template)).Template).To(want, template)
	}
}

func TestTemplateProblems(t *testing.T) {
	for reason, edit := range map[string]func(*Inputs, *resource.Found){
		"ImageNotFound":         func(_ *Inputs, f *resource.Found) { f.Image = resource.Image{} },
		"BootstrapDataTooLarge": func(in *Inputs, _ *resource.Found) { in.Bootstrap.Size = 16*1024 + 1 },
		"TooManyTags": func(in *Inputs, _ *resource.Found) {
			in.Parent.Spec.AdditionalTags = map[string]string{}
			for i := range 45 {
				in.Parent.Spec.AdditionalTags[strconv.Itoa(i)] = "x"
			}
		},
		"RootVolumeTooSmall": func(in *Inputs, _ *resource.Found) {
			in.Pool.Spec.AWSLaunchTemplate.RootVolume = &infrav1.Volume{Size: 19}
		},
		"WaitingForSecurityGroups": func(in *Inputs, _ *resource.Found) { in.Parent.Kind = capa.KindAWSManagedControlPlane },
		"NoSecurityGroup":          func(_ *Inputs, f *resource.Found) { f.SecurityGroups = [][]string{nil} },
		"BadReservationPreference": func(in *Inputs, _ *resource.Found) {
			in.Pool.Spec.AWSLaunchTemplate.CapacityReservationPreference = "x"
		},
	} {
		in, f := inputs(t, `awsLaunchTemplate: {additionalSecurityGroups: [`+anyFilter+`]}`), found
		edit(&in, &f)
		NewWithT(t).Expect(Want(in, f)).Error().To(haveReason(reason))
	}
}

func TestTagsCannotTakeAwayOwnership(t *testing.T) {
	in := inputs(t, `additionalTags: {Name: mine, team: pool, "sigs.k8s.io/cluster-api-provider-aws/cluster/c": shared}`)
	in.Parent.Spec.AdditionalTags = map[string]string{"team": "parent", "cost": "7"}
	NewWithT(t).Expect(wanted(t, in).Tags).To(Equal(map[string]string{
		"Name": "mine", "team": "pool", "cost": "7", "kubernetes.io/cluster/c": "owned", OwnedTag("c"): "owned", tagPrefix + "role": "node",
	}))
}

func TestSuspendAllSparesThoseSetFalse(t *testing.T) {
	NewWithT(t).Expect(wanted(t, inputs(t, `suspendProcesses: {all: true, processes: {launch: false}}`)).Suspended).To(And(HaveLen(8), Not(ContainElement("Launch"))))
}

// If this fails, an upgrade would replace every instance: restore the hash, or raise hashVersion.
func TestRollHashIsStable(t *testing.T) {
	in := inputs(t, `
additionalTags: {a: b}
awsLaunchTemplate:
  instanceType: m5.large
  sshKeyName: key
  iamInstanceProfile: nodes
  spotMarketOptions: {maxPrice: "0.5"}
  capacityReservationId: cr-1
  capacityReservationPreference: None
  instanceMetadataOptions: {httpTokens: required}
  privateDnsName: {hostnameType: ip-name, enableResourceNameDnsARecord: true, enableResourceNameDnsAAAARecord: true}
  rootVolume: {size: 30, type: gp3, iops: 3000, throughput: 125, encryptionKey: k}`)
	in.Pool.Annotations[RollAnnotation] = "1"
	NewWithT(t).Expect(wanted(t, in).RollHash).To(Equal("v1-f795224d300e5f721627f4047f6eba08"))
}

func TestWhatReplacesInstances(t *testing.T) {
	for spec, replaces := range map[string]bool{
		`awsLaunchTemplate: {instanceType: c5.large}`:                                                    true,
		`awsLaunchTemplate: {sshKeyName: k}`:                                                             true,
		`awsLaunchTemplate: {iamInstanceProfile: p}`:                                                     true,
		`awsLaunchTemplate: {additionalSecurityGroups: [{id: sg-9}]}`:                                    true,
		`awsLaunchTemplate: {instanceMetadataOptions: {}, rootVolume: null}`:                             false,
		`awsLaunchTemplate: {instanceMetadataOptions: {httpTokens: required}}`:                           true,
		`awsLaunchTemplate: {privateDnsName: {hostnameType: resource-name}}`:                             true,
		`awsLaunchTemplate: {spotMarketOptions: {}}`:                                                     true,
		`awsLaunchTemplate: {capacityReservationId: cr-1}`:                                               true,
		`awsLaunchTemplate: {nonRootVolumes: [{deviceName: b, size: 8}]}`:                                true,
		`additionalTags: {a: b}`:                                                                         true,
		`awsLaunchTemplate: {sshKeyName: "", marketType: OnDemand, capacityReservationPreference: Open}`: false,
		`{maxSize: 9, availabilityZones: [a], mixedInstancesPolicy: {}, suspendProcesses: {all: true}}`:  false,
		`refreshPreferences: {minHealthyPercentage: 10}`:                                                 false,
	} {
		g, before, after := NewWithT(t), inputs(t, `{}`), inputs(t, spec)
		after.Bootstrap.Hash = "rotated"
		rolls, warns := wanted(t, before).RollHash != wanted(t, after).RollHash, len(Changes(before.Pool, after.Pool)) > 0
		g.Expect(rolls).To(Equal(replaces), spec)
		g.Expect(warns).To(Equal(replaces), "admission must agree: "+spec)
	}
}

func TestANewBootstrapSecretReplacesInstances(t *testing.T) {
	in := inputs(t, `{}`)
	before := wanted(t, in)
	in.Bootstrap.SecretName = "other"
	g := NewWithT(t)
	g.Expect(wanted(t, in).RollHash).NotTo(Equal(before.RollHash))
	g.Expect(Replacing(before.Template, wanted(t, in).Template)).To(ConsistOf("bootstrap Secret name"))
}

func TestTemplatesAreComparedByMeaning(t *testing.T) {
	want := wanted(t, inputs(t, `awsLaunchTemplate: {iamInstanceProfile: nodes, spotMarketOptions: {maxPrice: "0.5"}, instanceMetadataOptions: {httpTokens: required, httpProtocolIpv6: disabled}}`)).Template
	have := want
	have.InstanceProfile, have.MaxPrice, have.Metadata.IPv6 = "arn:aws:iam::1:instance-profile/path/nodes", "0.500000", ""
	have.SecurityGroups, have.InstanceTags = []string{"sg-node", "sg-lb"}, want.VolumeTags
	NewWithT(t).Expect(Replacing(have, want)).To(BeEmpty())
}
