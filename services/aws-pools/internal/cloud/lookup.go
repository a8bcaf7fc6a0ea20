package cloud

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"quintet.dev/services/aws-pools/internal/resource"
)

const (
	// lookupLife is how late a new image, subnet or security group may be noticed.
	lookupLife = 5 * time.Minute
	// factLife is for what does not change.
	factLife = 2 * time.Hour
)

// Lookup answers a plan's queries.
func (s *Session) Lookup(ctx context.Context, q resource.Queries) (resource.Found, error) {
	// The answers are remembered, so asking at each poll costs a call only when one expires.
	return watchedAt(ctx, subject{s, lookups, fmt.Sprintf("%#v", q)}, func(ctx context.Context) (resource.Found, error) { return s.lookup(ctx, q) })
}

func (s *Session) lookup(ctx context.Context, q resource.Queries) (found resource.Found, err error) {
	if found.Image, err = s.image(ctx, q.Image); err != nil {
		return found, err
	}
	if len(q.Subnets) > 0 {
		if found.Subnets, err = s.subnets(ctx, q.Subnets); err != nil {
			return found, err
		}
	}
	for _, filters := range q.SecurityGroups {
		ids, err := s.securityGroups(ctx, filters)
		if err != nil {
			return found, err
		}
		found.SecurityGroups = append(found.SecurityGroups, ids)
	}
	return found, nil
}

func (s *Session) image(ctx context.Context, q resource.ImageQuery) (resource.Image, error) {
	id := q.ID
	if id == "" {
		architecture, err := s.architecture(ctx, q.InstanceType)
		if err != nil {
			return resource.Image{}, err
		}
		if q.Parameters == nil {
			return s.newestImage(ctx, &ec2.DescribeImagesInput{Filters: []ec2types.Filter{
				filter("owner-id", q.Owner), filter("name", q.Name), filter("architecture", architecture),
				filter("state", "available"), filter("virtualization-type", "hvm"),
			}}, fmt.Sprintf("image %q %q %s", q.Owner, q.Name, architecture))
		}
		if id, err = s.parameter(ctx, q.Parameters[architecture]); err != nil {
			return resource.Image{}, err
		}
	}
	if id == "" || !q.NeedRoot {
		return resource.Image{ID: id}, nil
	}
	return s.newestImage(ctx, &ec2.DescribeImagesInput{ImageIds: []string{id}}, "image "+id)
}

// newestImage sets no page size, for which EC2 returns all matches at once.
func (s *Session) newestImage(ctx context.Context, in *ec2.DescribeImagesInput, key string) (resource.Image, error) {
	return remember(s, key, lookupLife, func() (resource.Image, bool, error) {
		out, err := call(ctx, s.ec2.DescribeImages, in)
		if err != nil || len(out.Images) == 0 {
			return resource.Image{}, false, ignore(err, "InvalidAMIID.")
		}
		// The dates sort as text. The ID settles a tie, or each poll might roll the pool.
		newest := slices.MaxFunc(out.Images, func(a, b ec2types.Image) int {
			return cmp.Or(cmp.Compare(aws.ToString(a.CreationDate), aws.ToString(b.CreationDate)), cmp.Compare(aws.ToString(a.ImageId), aws.ToString(b.ImageId)))
		})
		image := resource.Image{ID: aws.ToString(newest.ImageId), RootDevice: aws.ToString(newest.RootDeviceName)}
		if m := newest.BlockDeviceMappings; len(m) > 0 && m[0].Ebs != nil {
			image.RootSize = aws.ToInt32(m[0].Ebs.VolumeSize)
		}
		return image, true, nil
	})
}

func (s *Session) architecture(ctx context.Context, instanceType string) (string, error) {
	if instanceType == "" {
		return resource.AMD64, nil
	}
	return remember(s, "architecture "+instanceType, factLife, func() (string, bool, error) {
		out, err := call(ctx, s.ec2.DescribeInstanceTypes, &ec2.DescribeInstanceTypesInput{InstanceTypes: []ec2types.InstanceType{ec2types.InstanceType(instanceType)}})
		if err != nil {
			// Older policies lack this permission.
			return resource.AMD64, true, ignore(err, "UnauthorizedOperation")
		}
		for _, info := range out.InstanceTypes {
			for _, a := range cmp.Or(info.ProcessorInfo, &ec2types.ProcessorInfo{}).SupportedArchitectures {
				if a == resource.AMD64 || a == resource.ARM64 {
					return string(a), true, nil
				}
			}
		}
		return "", false, fmt.Errorf("instance type %s runs neither x86_64 nor arm64; change spec.awsLaunchTemplate.instanceType, or set ami.id", instanceType)
	})
}

func (s *Session) parameter(ctx context.Context, name string) (string, error) {
	return remember(s, "parameter "+name, lookupLife, func() (string, bool, error) {
		out, err := call(ctx, s.ssm.GetParameter, &ssm.GetParameterInput{Name: &name})
		if err != nil || out.Parameter == nil {
			return "", false, ignore(err, "ParameterNotFound")
		}
		return aws.ToString(out.Parameter.Value), true, nil
	})
}

func (s *Session) subnets(ctx context.Context, filters []resource.Filter) ([]resource.Subnet, error) {
	return remember(s, fmt.Sprintf("subnets %q", filters), lookupLife, func() ([]resource.Subnet, bool, error) {
		out, err := call(ctx, s.ec2.DescribeSubnets, &ec2.DescribeSubnetsInput{Filters: ec2Filters(filters)})
		if err != nil {
			return nil, false, err
		}
		var subnets []resource.Subnet
		for _, subnet := range out.Subnets {
			subnets = append(subnets, resource.Subnet{ID: aws.ToString(subnet.SubnetId), Tags: fromEC2Tags(subnet.Tags)})
		}
		slices.SortFunc(subnets, func(a, b resource.Subnet) int { return cmp.Compare(a.ID, b.ID) })
		return subnets, len(subnets) > 0, nil
	})
}

func (s *Session) securityGroups(ctx context.Context, filters []resource.Filter) ([]string, error) {
	return remember(s, fmt.Sprintf("security groups %q", filters), lookupLife, func() ([]string, bool, error) {
		out, err := call(ctx, s.ec2.DescribeSecurityGroups, &ec2.DescribeSecurityGroupsInput{Filters: ec2Filters(filters)})
		if err != nil {
			return nil, false, err
		}
		var ids []string
		for _, group := range out.SecurityGroups {
			ids = append(ids, aws.ToString(group.GroupId))
		}
		slices.Sort(ids)
		return ids, len(ids) > 0, nil
	})
}

func filter(name string, values ...string) ec2types.Filter {
	return ec2types.Filter{Name: &name, Values: values}
}

func ec2Filters(filters []resource.Filter) []ec2types.Filter {
	var out []ec2types.Filter
	for _, f := range filters {
		out = append(out, filter(f.Name, f.Values...))
	}
	return out
}
