package standin

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"quintet.dev/services/aws-pools/internal/capa"
)

type network struct {
	subnets []capa.Subnet
	groups  map[string]capa.SecurityGroup
}

// makeNetwork makes a private and a public subnet in each of three zones, tagged with
// their tier, and a security group for each role. The subnets are large, since moto never
// frees the address of a terminated instance.
func makeNetwork(ctx context.Context, client *ec2.Client, region string) (network, error) {
	made := network{groups: map[string]capa.SecurityGroup{}}
	vpc, err := client.CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: aws.String("10.0.0.0/16")})
	if err != nil {
		return made, err
	}
	for _, zone := range []string{region + "a", region + "b", region + "c"} {
		for _, tier := range []string{"private", "public"} {
			subnet, err := client.CreateSubnet(ctx, &ec2.CreateSubnetInput{
				VpcId: vpc.Vpc.VpcId, AvailabilityZone: &zone, CidrBlock: aws.String(fmt.Sprintf("10.0.%d.0/19", 32*len(made.subnets))),
				TagSpecifications: []ec2types.TagSpecification{{ResourceType: ec2types.ResourceTypeSubnet, Tags: []ec2types.Tag{{Key: aws.String("tier"), Value: &tier}}}},
			})
			if err != nil {
				return made, err
			}
			made.subnets = append(made.subnets, capa.Subnet{
				ID: tier + "-" + zone, ResourceID: *subnet.Subnet.SubnetId, AvailabilityZone: zone, IsPublic: tier == "public",
			})
		}
	}
	for _, role := range []string{"node", "lb", "node-eks-additional", "bastion", "cluster"} {
		group, err := client.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{VpcId: vpc.Vpc.VpcId, GroupName: &role, Description: &role})
		if err != nil {
			return made, err
		}
		made.groups[role] = capa.SecurityGroup{ID: *group.GroupId}
	}
	return made, nil
}
