package cloud

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"quintet.dev/services/aws-pools/internal/resource"
)

// InstanceDetails returns those of the instances that EC2 knows and is not terminating, by ID.
func (s *Session) InstanceDetails(ctx context.Context, ids []string) (map[string]resource.InstanceDetails, error) {
	// EC2 takes 200 filter values in a call, those of the state among them.
	const mostPerCall = 190
	details := map[string]resource.InstanceDetails{}
	for chunk := range slices.Chunk(ids, mostPerCall) {
		// Asked for by ID, one unknown instance would fail the call.
		instances, err := s.describeInstances(ctx, filter("instance-id", chunk...), filter("instance-state-name", "pending", "running", "stopping", "stopped"))
		if err != nil {
			return nil, err
		}
		for _, instance := range instances {
			details[aws.ToString(instance.InstanceId)] = fromInstance(instance)
		}
	}
	return details, nil
}

// TaggedInstance is an instance that was found by its tags.
type TaggedInstance struct {
	ProviderID string
	Tags       map[string]string
}

// literally keeps a filter's value from being read as a pattern.
var literally = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`)

// TaggedInstances returns the pending and running instances that have these tags. The
// poller does not repeat it.
func (s *Session) TaggedInstances(ctx context.Context, tags map[string]string) (found []TaggedInstance, err error) {
	filters := []ec2types.Filter{filter("instance-state-name", "pending", "running")}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		filters = append(filters, filter("tag:"+key, literally.Replace(tags[key])))
	}
	instances, err := s.describeInstances(ctx, filters...)
	for _, i := range instances {
		at := resource.Instance{ID: aws.ToString(i.InstanceId), Zone: aws.ToString(cmp.Or(i.Placement, &ec2types.Placement{}).AvailabilityZone)}
		found = append(found, TaggedInstance{ProviderID: at.ProviderID(), Tags: fromEC2Tags(i.Tags)})
	}
	return found, err
}

// describeInstances returns all that match, or an error: never a part.
func (s *Session) describeInstances(ctx context.Context, filters ...ec2types.Filter) (all []ec2types.Instance, err error) {
	in := &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(1000)}
	for more := true; more; more = aws.ToString(in.NextToken) != "" {
		page, err := call(ctx, s.ec2.DescribeInstances, in)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			all = append(all, reservation.Instances...)
		}
		in.NextToken = page.NextToken
	}
	return all, nil
}

func fromInstance(i ec2types.Instance) resource.InstanceDetails {
	d := resource.InstanceDetails{
		ImageID: aws.ToString(i.ImageId), Type: string(i.InstanceType), SSHKeyName: aws.ToString(i.KeyName),
		SubnetID: aws.ToString(i.SubnetId), PublicIP: aws.ToString(i.PublicIpAddress) != "",
	}
	if p := i.IamInstanceProfile; p != nil {
		d.ProfileARN = aws.ToString(p.Arn)
	}
	for _, group := range i.SecurityGroups {
		d.SecurityGroups = append(d.SecurityGroups, aws.ToString(group.GroupId))
	}
	if m := i.MetadataOptions; m != nil {
		d.Metadata = resource.MetadataOptions{
			Endpoint: string(m.HttpEndpoint), IPv6: string(m.HttpProtocolIpv6), HopLimit: aws.ToInt32(m.HttpPutResponseHopLimit),
			Tokens: string(m.HttpTokens), Tags: string(m.InstanceMetadataTags),
		}
	}
	return d
}
