// Package resource describes things in AWS as plain values. The plan wants them and
// the cloud package reads and writes them, so neither knows the other's tools.
package resource

import (
	"time"

	"quintet.dev/services/aws-pools/internal/ignition"
)

// LatestVersion is the template version that groups launch from.
const LatestVersion = "$Latest"

// Template is a launch template as AWS has it.
type Template struct {
	ID             string
	Tags           map[string]string
	DefaultVersion int64
	// Versions are in rising order, and there is at least one.
	Versions []Version
}

// Latest returns the newest version.
func (t *Template) Latest() Version { return t.Versions[len(t.Versions)-1] }

// Version is one version of a launch template. It never changes.
type Version struct {
	Number      int64
	Description string
	Created     time.Time
	Data        TemplateData
	// Stub is set if the user data only points to an Ignition configuration.
	Stub *ignition.Stub
	// OtherSettings names what the version sets that Data has no room for.
	OtherSettings []string
}

// TemplateData is the content of a version. It holds a hash of the user data, which
// is secret, so it is safe to print.
type TemplateData struct {
	ImageID               string            `json:"imageID"`
	InstanceType          string            `json:"instanceType,omitempty"`
	SSHKeyName            string            `json:"sshKeyName,omitempty"`
	InstanceProfile       string            `json:"instanceProfile,omitempty"`
	SecurityGroups        []string          `json:"securityGroups,omitempty"`
	Metadata              MetadataOptions   `json:"metadataOptions,omitzero"`
	PrivateDNS            PrivateDNS        `json:"privateDNS,omitzero"`
	Market                string            `json:"market,omitempty"`
	MaxPrice              string            `json:"maxPrice,omitempty"`
	ReservationID         string            `json:"capacityReservationID,omitempty"`
	ReservationPreference string            `json:"capacityReservationPreference,omitempty"`
	Volumes               []Volume          `json:"volumes,omitempty"`
	InstanceTags          map[string]string `json:"instanceTags,omitempty"`
	VolumeTags            map[string]string `json:"volumeTags,omitempty"`
	UserDataHash          string            `json:"userDataSHA256,omitempty"`
}

type MetadataOptions struct {
	Endpoint string `json:"httpEndpoint,omitempty"`
	IPv6     string `json:"httpProtocolIpv6,omitempty"`
	HopLimit int32  `json:"httpPutResponseHopLimit,omitempty"`
	Tokens   string `json:"httpTokens,omitempty"`
	Tags     string `json:"instanceMetadataTags,omitempty"`
}

type PrivateDNS struct {
	HostnameType string `json:"hostnameType,omitempty"`
	ARecord      bool   `json:"aRecord,omitempty"`
	AAAARecord   bool   `json:"aaaaRecord,omitempty"`
}

type Volume struct {
	Device     string `json:"device"`
	Size       int32  `json:"size"`
	Type       string `json:"type,omitempty"`
	IOPS       int32  `json:"iops,omitempty"`
	Throughput int32  `json:"throughput,omitempty"`
	Encrypted  bool   `json:"encrypted,omitempty"`
	Key        string `json:"encryptionKey,omitempty"`
	// Retained volumes outlive their instance. We never ask for that.
	Retained bool `json:"retained,omitempty"`
}

// GroupSettings is what one call sets on an Auto Scaling group.
type GroupSettings struct {
	MinSize int32 `json:"minSize"`
	MaxSize int32 `json:"maxSize"`
	// Desired is nil to leave the size to someone else.
	Desired           *int32       `json:"desiredCapacity,omitempty"`
	Subnets           []string     `json:"subnets"`
	CooldownSeconds   int32        `json:"cooldownSeconds"`
	WarmupSeconds     int32        `json:"warmupSeconds"`
	CapacityRebalance bool         `json:"capacityRebalance,omitempty"`
	Mixed             *MixedPolicy `json:"mixedInstancesPolicy,omitempty"`
}

type MixedPolicy struct {
	InstanceTypes []string `json:"instanceTypes,omitempty"`
	// Distribution is nil to accept AWS's values.
	Distribution *Distribution `json:"distribution,omitempty"`
}

type Distribution struct {
	OnDemandStrategy   string `json:"onDemandStrategy"`
	SpotStrategy       string `json:"spotStrategy"`
	OnDemandBase       int32  `json:"onDemandBase"`
	OnDemandPercentage int32  `json:"onDemandPercentage"`
}

// Group is an Auto Scaling group as AWS has it.
type Group struct {
	GroupSettings

	ARN string
	// Status is set only while AWS deletes the group.
	Status          string
	TemplateID      string
	TemplateVersion string
	Tags            map[string]string
	// Propagated are the keys of the tags that the group passes on to its instances.
	Propagated []string
	Suspended  []string
	Instances  []Instance
}

type Instance struct {
	ID        string
	Zone      string
	InService bool
}

// Refresh is an instance refresh as AWS has it.
type Refresh struct {
	ID     string
	Status string
	// Started may be zero while it is pending.
	Started time.Time
	Percent int32
	// Reason is AWS's explanation of the status.
	Reason string
}

// RefreshRequest is how to run an instance refresh. Nil leaves a value to AWS.
type RefreshRequest struct {
	Strategy                              string
	WarmupSeconds, MinHealthy, MaxHealthy *int32
}

// TagChange is what to do to a resource's tags.
type TagChange struct {
	Set    map[string]string
	Remove []string
}

// Empty reports whether there is nothing to do.
func (c TagChange) Empty() bool { return len(c.Set)+len(c.Remove) == 0 }

// Filter is a filter of EC2's Describe calls.
type Filter struct {
	Name   string
	Values []string
}

// Image is what a template needs to know of an image.
type Image struct {
	ID         string
	RootDevice string
	RootSize   int32
}

// ImageQuery picks an image: by ID, else by SSM parameter, else by owner and name.
type ImageQuery struct {
	ID string
	// NeedRoot asks for the root device, which costs a call unless the image is found by name.
	NeedRoot bool
	// InstanceType decides the architecture.
	InstanceType string
	// Parameters are keyed by architecture.
	Parameters  map[string]string
	Owner, Name string
}

// The architectures, as EC2 names them.
const (
	AMD64 = "x86_64"
	ARM64 = "arm64"
)

// Queries is what must be looked up in AWS before a pool can be planned.
type Queries struct {
	Image ImageQuery
	// Subnets must all match.
	Subnets []Filter
	// SecurityGroups has the filters of each entry that has any.
	SecurityGroups [][]Filter
}

// Found answers [Queries]. What matched nothing is empty.
type Found struct {
	Image          Image
	Subnets        []Subnet
	SecurityGroups [][]string
}

type Subnet struct {
	ID   string
	Tags map[string]string
}
