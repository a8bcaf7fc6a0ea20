package cloud

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// TaggedInstance is an instance that was found by its tags.
type TaggedInstance struct {
	ProviderID string
	Tags       map[string]string
}

// literally keeps a filter's value from being read as a pattern.
var literally = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`)

// TaggedInstances returns all pending and running instances that have these tags, or an
// error: never a part. The poller does not repeat it.
func (s *Session) TaggedInstances(ctx context.Context, tags map[string]string) (found []TaggedInstance, err error) {
	in := &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{filter("instance-state-name", "pending", "running")}, MaxResults: aws.Int32(1000)}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		in.Filters = append(in.Filters, filter("tag:"+key, literally.Replace(tags[key])))
	}
	for more := true; more; more = aws.ToString(in.NextToken) != "" {
		page, err := call(ctx, s.ec2.DescribeInstances, in)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				found = append(found, tagged(instance))
			}
		}
		in.NextToken = page.NextToken
	}
	return found, nil
}

func tagged(instance ec2types.Instance) TaggedInstance {
	zone := ""
	if instance.Placement != nil {
		zone = aws.ToString(instance.Placement.AvailabilityZone)
	}
	out := TaggedInstance{ProviderID: "aws:///" + zone + "/" + aws.ToString(instance.InstanceId), Tags: map[string]string{}}
	for _, tag := range instance.Tags {
		out.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return out
}
