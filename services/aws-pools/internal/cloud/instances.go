package cloud

import (
	"context"
	"slices"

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
		in := &ec2.DescribeInstancesInput{MaxResults: aws.Int32(1000), Filters: []ec2types.Filter{
			{Name: aws.String("instance-id"), Values: chunk},
			{Name: aws.String("instance-state-name"), Values: []string{"pending", "running", "stopping", "stopped"}},
		}}
		for more := true; more; more = aws.ToString(in.NextToken) != "" {
			page, err := call(ctx, s.ec2.DescribeInstances, in)
			if err != nil {
				return nil, err
			}
			for _, reservation := range page.Reservations {
				for _, instance := range reservation.Instances {
					details[aws.ToString(instance.InstanceId)] = fromInstance(instance)
				}
			}
			in.NextToken = page.NextToken
		}
	}
	return details, nil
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
