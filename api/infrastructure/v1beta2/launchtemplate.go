package v1beta2

// AWSLaunchTemplate describes the instances of a pool.
type AWSLaunchTemplate struct {
	// Name has no effect: the template is named after the pool.
	Name string `json:"name,omitempty"`
	// VersionNumber has no effect: the latest version is used.
	VersionNumber *int64 `json:"versionNumber,omitempty"`
	// AMI picks the image. Without an ID, one is looked up by Kubernetes version.
	AMI AMIReference `json:"ami,omitempty,omitzero"`
	// ImageLookupFormat is a Go template for the image's name, over .BaseOS and .K8sVersion.
	ImageLookupFormat string `json:"imageLookupFormat,omitempty"`
	// ImageLookupOrg is the account that owns the image.
	ImageLookupOrg string `json:"imageLookupOrg,omitempty"`
	// ImageLookupBaseOS is the operating system in the image's name.
	ImageLookupBaseOS string `json:"imageLookupBaseOS,omitempty"`
	// InstanceType is the EC2 instance type, such as m5.large.
	InstanceType string `json:"instanceType,omitempty"`
	// IAMInstanceProfile is the name of the instances' profile.
	IAMInstanceProfile string `json:"iamInstanceProfile,omitempty"`
	// SSHKeyName is the EC2 key pair. Absent or empty means none.
	SSHKeyName *string `json:"sshKeyName,omitempty"`
	// RootVolume sizes the root device.
	RootVolume *Volume `json:"rootVolume,omitempty"`
	// NonRootVolumes are further devices, each with a deviceName.
	NonRootVolumes []Volume `json:"nonRootVolumes,omitempty"`
	// AdditionalSecurityGroups are attached beside the cluster's own.
	AdditionalSecurityGroups []AWSResourceReference `json:"additionalSecurityGroups,omitempty"`
	// SpotMarketOptions asks for spot instances.
	SpotMarketOptions *SpotMarketOptions `json:"spotMarketOptions,omitempty"`
	// MarketType is how instances are bought.
	MarketType MarketType `json:"marketType,omitempty"`
	// CapacityReservationID is the reservation to launch into.
	CapacityReservationID string `json:"capacityReservationId,omitempty"`
	// CapacityReservationPreference says whether instances use reservations: Open, None or CapacityReservationsOnly.
	CapacityReservationPreference CapacityReservationPreference `json:"capacityReservationPreference,omitempty"`
	// InstanceMetadataOptions configures the instance metadata service.
	InstanceMetadataOptions *InstanceMetadataOptions `json:"instanceMetadataOptions,omitempty"`
	// PrivateDNSName configures the instances' host names.
	PrivateDNSName *PrivateDNSName `json:"privateDnsName,omitempty"`
}

// AMIReference picks an image.
type AMIReference struct {
	// ID is the image's ID.
	ID string `json:"id,omitempty"`
	// EKSLookupType is the family of EKS-optimized image to look up.
	EKSLookupType EKSLookupType `json:"eksLookupType,omitempty"`
}

// EKSLookupType is a family of EKS-optimized images.
// +kubebuilder:validation:Enum=AmazonLinux;AmazonLinuxGPU;AmazonLinux2023;AmazonLinux2023GPU
type EKSLookupType string

// The families of EKS-optimized images.
const (
	AmazonLinux        EKSLookupType = "AmazonLinux"
	AmazonLinuxGPU     EKSLookupType = "AmazonLinuxGPU"
	AmazonLinux2023    EKSLookupType = "AmazonLinux2023"
	AmazonLinux2023GPU EKSLookupType = "AmazonLinux2023GPU"
)

// MarketType is a way to buy instances.
// +kubebuilder:validation:Enum=OnDemand;Spot;CapacityBlock
type MarketType string

// The market types.
const (
	MarketTypeOnDemand      MarketType = "OnDemand"
	MarketTypeSpot          MarketType = "Spot"
	MarketTypeCapacityBlock MarketType = "CapacityBlock"
)

// CapacityReservationPreference says whether instances use capacity reservations.
type CapacityReservationPreference string

// The capacity reservation preferences.
const (
	CapacityReservationPreferenceNone CapacityReservationPreference = "None"
	CapacityReservationPreferenceOnly CapacityReservationPreference = "CapacityReservationsOnly"
	CapacityReservationPreferenceOpen CapacityReservationPreference = "Open"
)

// Volume is an EBS volume that goes when its instance does.
type Volume struct {
	// DeviceName is where the volume is attached. The root device's comes from the image.
	DeviceName string `json:"deviceName,omitempty"`
	// Size is in GiB.
	// +kubebuilder:validation:Minimum=8
	Size int64 `json:"size"`
	// Type is the EBS volume type, such as gp3.
	Type string `json:"type,omitempty"`
	// IOPS is required for io1 and io2.
	IOPS int64 `json:"iops,omitempty"`
	// Throughput is in MiB/s, for gp3 only.
	Throughput *int64 `json:"throughput,omitempty"`
	// Encrypted asks for encryption.
	Encrypted *bool `json:"encrypted,omitempty"`
	// EncryptionKey is a KMS key's ID or ARN. It implies encryption.
	EncryptionKey string `json:"encryptionKey,omitempty"`
}

// SpotMarketOptions configures spot instances.
type SpotMarketOptions struct {
	// MaxPrice is the most to pay for an hour. Absent or empty means the on-demand price.
	MaxPrice string `json:"maxPrice,omitempty"`
}

// InstanceMetadataOptions configures the instance metadata service.
type InstanceMetadataOptions struct {
	// HTTPEndpoint turns the service on or off.
	// +kubebuilder:validation:Enum=enabled;disabled
	// +kubebuilder:default=enabled
	HTTPEndpoint string `json:"httpEndpoint,omitempty"`
	// HTTPProtocolIPv6 turns its IPv6 address on or off.
	// +kubebuilder:validation:Enum=enabled;disabled
	// +kubebuilder:default=disabled
	HTTPProtocolIPv6 string `json:"httpProtocolIpv6,omitempty"`
	// HTTPPutResponseHopLimit is how many network hops a token may travel.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=64
	// +kubebuilder:default=1
	HTTPPutResponseHopLimit int64 `json:"httpPutResponseHopLimit,omitempty"`
	// HTTPTokens is "required" to allow IMDSv2 only.
	// +kubebuilder:validation:Enum=optional;required
	// +kubebuilder:default=optional
	HTTPTokens string `json:"httpTokens,omitempty"`
	// InstanceMetadataTags says whether the service shows the instance's tags.
	// +kubebuilder:validation:Enum=enabled;disabled
	// +kubebuilder:default=disabled
	InstanceMetadataTags string `json:"instanceMetadataTags,omitempty"`
}

// PrivateDNSName configures the host names of instances.
type PrivateDNSName struct {
	// EnableResourceNameDNSAAAARecord answers AAAA queries for the resource name.
	EnableResourceNameDNSAAAARecord *bool `json:"enableResourceNameDnsAAAARecord,omitempty"`
	// EnableResourceNameDNSARecord answers A queries for the resource name.
	EnableResourceNameDNSARecord *bool `json:"enableResourceNameDnsARecord,omitempty"`
	// HostnameType says whether names come from the address or the instance ID.
	// +kubebuilder:validation:Enum=ip-name;resource-name
	HostnameType string `json:"hostnameType,omitempty"`
}
