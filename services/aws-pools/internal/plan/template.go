package plan

import (
	"cmp"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

// EC2's limits. That of the user data is before base64.
const (
	maxUserData = 16 * 1024
	maxTags     = 50
)

// TemplateInputs is all that decides a launch template, be it a group's or a node group's.
type TemplateInputs struct {
	// Name is the template's, and Namespace the pool's.
	Name, Namespace string
	Spec            infrav1.AWSLaunchTemplate
	AdditionalTags  infrav1.Tags
	MachinePool     *clusterv1.MachinePool
	Parent          Parent
	Bootstrap       Bootstrap
}

func (in Inputs) template() TemplateInputs {
	return TemplateInputs{
		Name: in.Pool.Name, Namespace: in.Pool.Namespace, Spec: in.Pool.Spec.AWSLaunchTemplate, AdditionalTags: in.Pool.Spec.AdditionalTags,
		MachinePool: in.MachinePool, Parent: in.Parent, Bootstrap: in.Bootstrap,
	}
}

// Tags returns the tags of the template, its instances and their volumes.
func (in TemplateInputs) Tags() map[string]string {
	tags := ExtraTags(in.Parent, in.AdditionalTags)
	tags["Name"] = cmp.Or(tags["Name"], in.Name)
	tags["kubernetes.io/cluster/"+in.Parent.TagName()] = owned
	tags[OwnedTag(in.Parent.TagName())] = owned
	tags[tagPrefix+"role"] = "node"
	return tags
}

// Data returns the content of the wanted version, given the answers to Queries.
func (in TemplateInputs) Data(found resource.Found) (resource.TemplateData, error) {
	lt := in.Spec
	data := resource.TemplateData{
		ImageID: found.Image.ID, InstanceType: lt.InstanceType,
		SSHKeyName: ptr.Deref(lt.SSHKeyName, ""), InstanceProfile: lt.IAMInstanceProfile,
		ReservationID: lt.CapacityReservationID, ReservationPreference: reservationPreferences[lt.CapacityReservationPreference],
		InstanceTags: in.Tags(), VolumeTags: in.Tags(), UserDataHash: in.Bootstrap.Hash,
	}
	data.InstanceTags[tagBootstrapSecret] = in.Namespace + "/" + in.Bootstrap.SecretName
	data.InstanceTags[tagBootstrapHash] = in.Bootstrap.Hash

	if o := lt.InstanceMetadataOptions; o != nil {
		data.Metadata = resource.MetadataOptions{
			Endpoint: o.HTTPEndpoint, IPv6: o.HTTPProtocolIPv6, HopLimit: narrow(o.HTTPPutResponseHopLimit), Tokens: o.HTTPTokens, Tags: o.InstanceMetadataTags,
		}
	}
	if o := lt.PrivateDNSName; o != nil {
		data.PrivateDNS = resource.PrivateDNS{
			HostnameType: o.HostnameType, ARecord: ptr.Deref(o.EnableResourceNameDNSARecord, false), AAAARecord: ptr.Deref(o.EnableResourceNameDNSAAAARecord, false),
		}
	}
	switch {
	case lt.MarketType == infrav1.MarketTypeCapacityBlock:
		data.Market = "capacity-block"
	case lt.SpotMarketOptions != nil:
		data.Market, data.MaxPrice = "spot", lt.SpotMarketOptions.MaxPrice
	case lt.MarketType == infrav1.MarketTypeSpot:
		data.Market = "spot"
	}

	if !KnownReservationPreference(lt.CapacityReservationPreference) {
		return data, condition.Invalid("BadReservationPreference",
			"spec.awsLaunchTemplate.capacityReservationPreference is %q; use Open, None or CapacityReservationsOnly", lt.CapacityReservationPreference)
	}
	if over := len(data.InstanceTags) - maxTags; over > 0 {
		return data, condition.Invalid("TooManyTags",
			"instances would have %d tags, with those that mark them as the cluster's, and EC2 takes %d; remove %d from spec.additionalTags, here or in %s",
			len(data.InstanceTags), maxTags, over, in.Parent)
	}
	if in.Bootstrap.Size > maxUserData {
		return data, condition.Invalid("BootstrapDataTooLarge",
			"Secret %s holds %d bytes of user data, and EC2 takes %d; shorten the bootstrap configuration", in.Bootstrap.SecretName, in.Bootstrap.Size, maxUserData)
	}
	if data.ImageID == "" {
		q, _ := imageQuery(in)
		return data, condition.Invalid("ImageNotFound",
			"%s was not found for this instance type in %s; publish one, or set spec.awsLaunchTemplate.ami.id to another", DescribeImage(q), in.Parent.Spec.Region)
	}
	if root := lt.RootVolume; root != nil {
		if root.Size < int64(found.Image.RootSize) {
			return data, condition.Invalid("RootVolumeTooSmall",
				"spec.awsLaunchTemplate.rootVolume.size is %d, and image %s needs %d GiB; raise it", root.Size, found.Image.ID, found.Image.RootSize)
		}
		data.Volumes = append(data.Volumes, volume(*root, found.Image.RootDevice))
	}
	for _, v := range lt.NonRootVolumes {
		data.Volumes = append(data.Volumes, volume(v, v.DeviceName))
	}
	var err error
	data.SecurityGroups, err = securityGroups(in, found)
	return data, err
}

var reservationPreferences = map[infrav1.CapacityReservationPreference]string{
	infrav1.CapacityReservationPreferenceOpen: "open",
	infrav1.CapacityReservationPreferenceNone: "none",
	infrav1.CapacityReservationPreferenceOnly: "capacity-reservations-only",
}

// KnownReservationPreference reports whether EC2 has that preference. An empty one counts.
func KnownReservationPreference(preference infrav1.CapacityReservationPreference) bool {
	return preference == "" || reservationPreferences[preference] != ""
}

func volume(v infrav1.Volume, device string) resource.Volume {
	return resource.Volume{
		Device: device, Size: narrow(v.Size), Type: v.Type, IOPS: narrow(v.IOPS), Throughput: narrow(ptr.Deref(v.Throughput, 0)),
		Encrypted: ptr.Deref(v.Encrypted, false) || v.EncryptionKey != "", Key: v.EncryptionKey,
	}
}
