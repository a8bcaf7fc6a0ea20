package cloud

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"quintet.dev/services/aws-pools/internal/ignition"
	"quintet.dev/services/aws-pools/internal/resource"
)

func toRequest(content Content) *ec2types.RequestLaunchTemplateData {
	d := content.Data
	r := &ec2types.RequestLaunchTemplateData{
		ImageId: &d.ImageID, InstanceType: ec2types.InstanceType(d.InstanceType), KeyName: optional(d.SSHKeyName),
		SecurityGroupIds: d.SecurityGroups, UserData: optional(base64.StdEncoding.EncodeToString(content.UserData)),
		TagSpecifications: []ec2types.LaunchTemplateTagSpecificationRequest{
			{ResourceType: ec2types.ResourceTypeInstance, Tags: toEC2Tags(d.InstanceTags)},
			{ResourceType: ec2types.ResourceTypeVolume, Tags: toEC2Tags(d.VolumeTags)},
		},
	}
	if d.InstanceProfile != "" {
		r.IamInstanceProfile = &ec2types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: &d.InstanceProfile}
	}
	if m := d.Metadata; m != (resource.MetadataOptions{}) {
		r.MetadataOptions = &ec2types.LaunchTemplateInstanceMetadataOptionsRequest{
			HttpEndpoint:            ec2types.LaunchTemplateInstanceMetadataEndpointState(m.Endpoint),
			HttpProtocolIpv6:        ec2types.LaunchTemplateInstanceMetadataProtocolIpv6(m.IPv6),
			HttpPutResponseHopLimit: optional(m.HopLimit),
			HttpTokens:              ec2types.LaunchTemplateHttpTokensState(m.Tokens),
			InstanceMetadataTags:    ec2types.LaunchTemplateInstanceMetadataTagsState(m.Tags),
		}
	}
	if p := d.PrivateDNS; p != (resource.PrivateDNS{}) {
		r.PrivateDnsNameOptions = &ec2types.LaunchTemplatePrivateDnsNameOptionsRequest{
			HostnameType: ec2types.HostnameType(p.HostnameType), EnableResourceNameDnsARecord: &p.ARecord, EnableResourceNameDnsAAAARecord: &p.AAAARecord,
		}
	}
	if d.Market != "" {
		r.InstanceMarketOptions = &ec2types.LaunchTemplateInstanceMarketOptionsRequest{MarketType: ec2types.MarketType(d.Market)}
		if d.MaxPrice != "" {
			r.InstanceMarketOptions.SpotOptions = &ec2types.LaunchTemplateSpotMarketOptionsRequest{MaxPrice: &d.MaxPrice}
		}
	}
	if d.ReservationID != "" || d.ReservationPreference != "" {
		r.CapacityReservationSpecification = &ec2types.LaunchTemplateCapacityReservationSpecificationRequest{
			CapacityReservationPreference: ec2types.CapacityReservationPreference(d.ReservationPreference),
		}
		if d.ReservationID != "" {
			r.CapacityReservationSpecification.CapacityReservationTarget = &ec2types.CapacityReservationTarget{CapacityReservationId: &d.ReservationID}
		}
	}
	for _, v := range d.Volumes {
		r.BlockDeviceMappings = append(r.BlockDeviceMappings, ec2types.LaunchTemplateBlockDeviceMappingRequest{
			DeviceName: &v.Device,
			Ebs: &ec2types.LaunchTemplateEbsBlockDeviceRequest{
				VolumeSize: &v.Size, VolumeType: ec2types.VolumeType(v.Type), Iops: optional(v.IOPS), Throughput: optional(v.Throughput),
				Encrypted: optional(v.Encrypted), KmsKeyId: optional(v.Key), DeleteOnTermination: aws.Bool(!v.Retained),
			},
		})
	}
	return r
}

func fromVersion(v ec2types.LaunchTemplateVersion) resource.Version {
	r := cmp.Or(v.LaunchTemplateData, &ec2types.ResponseLaunchTemplateData{})
	version := resource.Version{
		Number: aws.ToInt64(v.VersionNumber), Description: aws.ToString(v.VersionDescription), Created: aws.ToTime(v.CreateTime),
		Data: fromResponse(r), OtherSettings: otherSettings(r),
	}
	// Data that is not base64 is left with no hash, which differs from any that is wanted.
	if userData, err := base64.StdEncoding.DecodeString(aws.ToString(r.UserData)); err == nil {
		version.Data.UserDataHash, version.Stub = fmt.Sprintf("%x", sha256.Sum256(userData)), ignition.Parse(userData)
	}
	return version
}

func fromResponse(r *ec2types.ResponseLaunchTemplateData) resource.TemplateData {
	d := resource.TemplateData{
		ImageID: aws.ToString(r.ImageId), InstanceType: string(r.InstanceType), SSHKeyName: aws.ToString(r.KeyName), SecurityGroups: r.SecurityGroupIds,
	}
	if p := r.IamInstanceProfile; p != nil {
		d.InstanceProfile = cmp.Or(aws.ToString(p.Name), aws.ToString(p.Arn))
	}
	if m := r.MetadataOptions; m != nil {
		d.Metadata = resource.MetadataOptions{
			Endpoint: string(m.HttpEndpoint), IPv6: string(m.HttpProtocolIpv6), HopLimit: aws.ToInt32(m.HttpPutResponseHopLimit),
			Tokens: string(m.HttpTokens), Tags: string(m.InstanceMetadataTags),
		}
	}
	if p := r.PrivateDnsNameOptions; p != nil {
		d.PrivateDNS = resource.PrivateDNS{
			HostnameType: string(p.HostnameType), ARecord: aws.ToBool(p.EnableResourceNameDnsARecord), AAAARecord: aws.ToBool(p.EnableResourceNameDnsAAAARecord),
		}
	}
	if m := r.InstanceMarketOptions; m != nil {
		if d.Market = string(m.MarketType); m.SpotOptions != nil {
			d.MaxPrice = aws.ToString(m.SpotOptions.MaxPrice)
		}
	}
	if c := r.CapacityReservationSpecification; c != nil {
		if d.ReservationPreference = string(c.CapacityReservationPreference); c.CapacityReservationTarget != nil {
			d.ReservationID = aws.ToString(c.CapacityReservationTarget.CapacityReservationId)
		}
	}
	for _, m := range r.BlockDeviceMappings {
		e := cmp.Or(m.Ebs, &ec2types.LaunchTemplateEbsBlockDevice{})
		d.Volumes = append(d.Volumes, resource.Volume{
			Device: aws.ToString(m.DeviceName), Size: aws.ToInt32(e.VolumeSize), Type: string(e.VolumeType),
			IOPS: aws.ToInt32(e.Iops), Throughput: aws.ToInt32(e.Throughput), Encrypted: aws.ToBool(e.Encrypted), Key: aws.ToString(e.KmsKeyId),
			Retained: e.DeleteOnTermination != nil && !*e.DeleteOnTermination,
		})
	}
	for _, spec := range r.TagSpecifications {
		switch spec.ResourceType {
		case ec2types.ResourceTypeInstance:
			d.InstanceTags = fromEC2Tags(spec.Tags)
		case ec2types.ResourceTypeVolume:
			d.VolumeTags = fromEC2Tags(spec.Tags)
		}
	}
	return d
}

// modelled are the fields that fromResponse reads.
var modelled = []string{
	"ImageId", "InstanceType", "KeyName", "SecurityGroupIds", "UserData", "IamInstanceProfile", "MetadataOptions",
	"PrivateDnsNameOptions", "InstanceMarketOptions", "CapacityReservationSpecification", "BlockDeviceMappings", "TagSpecifications",
}

// otherSettings goes by reflection so that it also finds what EC2 adds later.
func otherSettings(r *ec2types.ResponseLaunchTemplateData) []string {
	var names []string
	for field, value := range reflect.ValueOf(*r).Fields() {
		empty := value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0
		if field.IsExported() && !empty && !slices.Contains(modelled, field.Name) {
			names = append(names, field.Name)
		}
	}
	return names
}
