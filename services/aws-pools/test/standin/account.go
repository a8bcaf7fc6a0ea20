package standin

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
)

// Config returns a configuration that reaches only endpoint, with keys that are good nowhere else.
func Config(endpoint, region string) aws.Config {
	return aws.Config{Region: region, BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("sandbox", "sandbox", "")}
}

// stackSuffix ends the names of what clusterawsadm puts into an account.
const stackSuffix = ".cluster-api-provider-aws.sigs.k8s.io"

// stackRoles has the service that each of its roles trusts.
var stackRoles = map[string]string{"eks-nodegroup" + stackSuffix: "ec2.amazonaws.com", "eks-fargate" + stackSuffix: "eks-fargate-pods.amazonaws.com"}

// account makes what an account has before any pool. Each region has one network, which
// all its clusters share, as if their users had brought it. Nothing goes with a cluster.
type account struct {
	endpoint string
	mu       sync.Mutex
	networks map[string]network
}

func (a *account) network(ctx context.Context, region string) (network, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	made, ok := a.networks[region]
	if ok {
		return made, nil
	}
	if err := errors.Join(a.stack(ctx, region), a.keyPair(ctx, region, "default")); err != nil {
		return made, err
	}
	made, err := makeNetwork(ctx, ec2.NewFromConfig(Config(a.endpoint, region)), region)
	if err != nil {
		return made, fmt.Errorf("making a network in %s: %w", region, err)
	}
	a.networks[region] = made
	return made, nil
}

func ignoring(code string, err error) error {
	if refused, ok := errors.AsType[smithy.APIError](err); ok && refused.ErrorCode() == code {
		return nil
	}
	return err
}

func (a *account) stack(ctx context.Context, region string) error {
	client := iam.NewFromConfig(Config(a.endpoint, region))
	for name, service := range stackRoles {
		trust := fmt.Sprintf(`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"Service":[%q]},"Action":["sts:AssumeRole"]}]}`, service)
		if _, err := client.CreateRole(ctx, &iam.CreateRoleInput{RoleName: &name, AssumeRolePolicyDocument: &trust}); ignoring("EntityAlreadyExists", err) != nil {
			return err
		}
	}
	_, err := client.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: aws.String("nodes" + stackSuffix)})
	return ignoring("EntityAlreadyExists", err)
}

func (a *account) keyPair(ctx context.Context, region, name string) error {
	// This type costs moto the least to make.
	_, err := ec2.NewFromConfig(Config(a.endpoint, region)).CreateKeyPair(ctx, &ec2.CreateKeyPairInput{KeyName: &name, KeyType: ec2types.KeyTypeEd25519})
	return ignoring("InvalidKeyPair.Duplicate", err)
}

func (a *account) bucket(ctx context.Context, region, name string) error {
	in := &s3.CreateBucketInput{Bucket: &name}
	// S3 refuses its first region by name.
	if region != "us-east-1" {
		in.CreateBucketConfiguration = &s3types.CreateBucketConfiguration{LocationConstraint: s3types.BucketLocationConstraint(region)}
	}
	_, err := s3.NewFromConfig(Config(a.endpoint, region)).CreateBucket(ctx, in)
	return ignoring("BucketAlreadyOwnedByYou", err)
}

// eksCluster makes a cluster, or brings it to that version.
func (a *account) eksCluster(ctx context.Context, region, name, version string) error {
	client := eks.NewFromConfig(Config(a.endpoint, region))
	_, err := client.UpdateClusterVersion(ctx, &eks.UpdateClusterVersionInput{Name: &name, Version: &version})
	if _, missing := errors.AsType[*ekstypes.ResourceNotFoundException](err); missing {
		_, err = client.CreateCluster(ctx, &eks.CreateClusterInput{
			Name: &name, Version: &version, RoleArn: aws.String("arn:aws:iam::123456789012:role/eks-controlplane" + stackSuffix),
			ResourcesVpcConfig: &ekstypes.VpcConfigRequest{},
		})
	}
	return err
}
