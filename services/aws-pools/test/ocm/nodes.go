package ocm

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// transition is how long a change takes to have its effect.
const transition = 200 * time.Millisecond

// image is one of those in images.json.
const image = "ami-01343000000000001"

// Node is an instance of a pool.
type Node struct {
	ID, Zone              string
	InstanceType, Version string
}

// size is where an autoscaler with nothing to do would leave the pool.
func (p *Pool) size() int {
	switch bounds := p.Spec.Autoscaling; {
	case p.Deleting:
		return 0
	case bounds != nil:
		return min(max(len(p.Nodes), bounds.Min), bounds.Max)
	}
	return *p.Spec.Replicas
}

func (p *Pool) outdated(n Node) bool {
	return n.InstanceType != p.Spec.AWS.InstanceType || n.Version != p.Spec.RawVersion()
}

func (p *Pool) settled() bool {
	return len(p.Nodes) == p.size() && !slices.ContainsFunc(p.Nodes, p.outdated)
}

// advance carries out what is due.
func (s *Server) advance(c *cluster) error {
	for name, p := range c.pools {
		if len(p.Policies) > 0 && c.controls.UpgradeState != "" {
			p.Policies[0].State.Value = c.controls.UpgradeState
		}
		if time.Since(p.changed) < transition || p.Deleting && c.controls.HoldDeletion {
			continue
		}
		if len(p.Policies) > 0 && c.controls.UpgradeState == "" && p.Policies[0].State.Value != "failed" {
			to := p.Policies[0].Version
			p.Spec.Version.ID = versionID.ReplaceAllString(p.Spec.Version.ID, "openshift-v"+to+"${2}")
			p.Upgraded, p.Policies = append(p.Upgraded, to), nil
		}
		if err := s.resize(p); err != nil {
			return err
		}
		if p.Deleting {
			delete(c.pools, name)
		}
	}
	return nil
}

func (s *Server) resize(p *Pool) error {
	if p.settled() {
		return nil
	}
	// Not the request's context: a caller that dies must not leave instances unrecorded.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	size := p.size()
	var kept []Node
	var surplus []string
	for _, node := range p.Nodes {
		if p.outdated(node) || len(kept) == size {
			surplus = append(surplus, node.ID)
		} else {
			kept = append(kept, node)
		}
	}
	if len(surplus) > 0 && s.options.Compute != nil {
		if _, err := s.options.Compute.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: surplus}); err != nil {
			return err
		}
	}
	p.Nodes = kept
	ids, err := s.launch(ctx, p.Spec, size-len(kept))
	for _, id := range ids {
		p.Nodes = append(p.Nodes, Node{id, p.Spec.Zone, p.Spec.AWS.InstanceType, p.Spec.RawVersion()})
	}
	return err
}

func (s *Server) launch(ctx context.Context, spec Spec, count int) (ids []string, err error) {
	if s.options.Compute == nil || count == 0 {
		for i := range count {
			ids = append(ids, fmt.Sprintf("i-%017x", time.Now().UnixNano()+int64(i)))
		}
		return ids, nil
	}
	tags := ec2types.TagSpecification{ResourceType: ec2types.ResourceTypeInstance}
	for key, value := range spec.AWS.Tags {
		tags.Tags = append(tags.Tags, ec2types.Tag{Key: &key, Value: &value})
	}
	out, err := s.options.Compute.RunInstances(ctx, &ec2.RunInstancesInput{
		ImageId: aws.String(image), InstanceType: ec2types.InstanceType(spec.AWS.InstanceType), MinCount: new(int32(count)), MaxCount: new(int32(count)),
		Placement: &ec2types.Placement{AvailabilityZone: &spec.Zone}, TagSpecifications: []ec2types.TagSpecification{tags},
	})
	if err != nil {
		return nil, err
	}
	for _, instance := range out.Instances {
		ids = append(ids, aws.ToString(instance.InstanceId))
	}
	return ids, nil
}
