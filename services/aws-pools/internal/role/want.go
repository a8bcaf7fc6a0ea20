// Package role keeps the IAM roles of node groups and Fargate profiles. [Want] and [Next]
// are pure; a [Keeper] carries them out.
package role

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"quintet.dev/services/aws-pools/internal/eksname"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

const (
	maxName = 64
	maxTags = 50
	owned   = "owned"
)

// Options are the flags that say what may be done in IAM.
type Options struct{ EnableIAM, AllowAdditional bool }

// Use is what a role is for.
type Use int

const (
	Nodegroup Use = iota
	Fargate
)

var uses = map[Use]struct {
	// shared is the role that clusterawsadm makes.
	shared, suffix, principal string
	policies                  []string
}{
	Nodegroup: {
		shared: "eks-nodegroup", suffix: "nodegroup-iam-service-role", principal: "ec2.amazonaws.com",
		policies: []string{"AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryReadOnly"},
	},
	Fargate: {
		shared: "eks-fargate", suffix: "fargate", principal: "eks-fargate-pods.amazonaws.com",
		policies: []string{"AmazonEKSFargatePodExecutionRolePolicy"},
	},
}

// DefaultName returns the role of a node group or profile whose spec names none.
func (u Use) DefaultName(enableIAM bool, cluster, name string) string {
	if !enableIAM {
		return uses[u].shared + ".cluster-api-provider-aws.sigs.k8s.io"
	}
	return eksname.Generate(cluster+"-"+name, uses[u].suffix, maxName)
}

// Request is what a pool or profile asks of its role.
type Request struct {
	Use                          Use
	Name, Path, Boundary, Region string
	// Cluster is the name in the ownership tag.
	Cluster string
	// ExtraTags are those that users ask for, and LastApplied those that they asked for before.
	ExtraTags, LastApplied map[string]string
	AdditionalPolicies     []string
}

// Wanted is a role as it is made.
type Wanted = resource.Role

// Want returns what the role should be, if it is the cluster's.
func Want(r Request, o Options) (Wanted, error) {
	want := Wanted{
		Name: r.Name, Path: r.Path, Boundary: r.Boundary,
		Trust: trustPolicy(uses[r.Use].principal), Tags: Tags(r.Cluster, r.ExtraTags), Policies: r.policies(),
	}
	if len(r.AdditionalPolicies) > 0 && !o.AllowAdditional {
		return Wanted{}, condition.Invalid("AdditionalPoliciesNotAllowed",
			"spec.roleAdditionalPolicies needs the service's flags --enable-iam and --allow-additional-roles; set them, or remove the field")
	}
	if len(want.Tags) > maxTags {
		return Wanted{}, condition.Invalid("TooManyTags",
			"additionalTags and the cluster's own tag come to %d, and AWS allows %d; remove some", len(want.Tags), maxTags)
	}
	return want, nil
}

// Warnings names the fields that the flags leave without effect.
func Warnings(r Request, o Options) (warnings []string) {
	for _, f := range []struct{ name, value string }{{"rolePath", r.Path}, {"rolePermissionsBoundary", r.Boundary}} {
		if f.value != "" && !o.EnableIAM {
			warnings = append(warnings, fmt.Sprintf("spec.%s is for a role that the service makes, and without --enable-iam it makes none", f.name))
		}
	}
	if len(r.AdditionalPolicies) > 0 && !o.AllowAdditional {
		warnings = append(warnings, "spec.roleAdditionalPolicies holds the pool up until the service has --enable-iam and --allow-additional-roles")
	}
	return warnings
}

func (r Request) policies() []string {
	arns := slices.Clone(r.AdditionalPolicies)
	for _, name := range uses[r.Use].policies {
		arns = append(arns, "arn:"+partition(r.Region)+":iam::aws:policy/"+name)
	}
	slices.Sort(arns)
	return slices.Compact(arns)
}

// partitions has those other than "aws", by how their regions' names start. The SDK keeps
// its own table internal.
var partitions = map[string]string{
	"cn-": "aws-cn", "us-gov-": "aws-us-gov", "eusc-": "aws-eusc",
	"us-iso-": "aws-iso", "us-isob-": "aws-iso-b", "eu-isoe-": "aws-iso-e", "us-isof-": "aws-iso-f",
}

func partition(region string) string {
	for prefix, name := range partitions {
		if strings.HasPrefix(region, prefix) {
			return name
		}
	}
	return "aws"
}

// ClusterTag returns the key of the tag that marks a cluster's roles, node groups and profiles.
func ClusterTag(cluster string) string { return "kubernetes.io/cluster/" + cluster }

// Owned reports whether these tags mark a role, node group or profile as the cluster's.
func Owned(tags map[string]string, cluster string) bool { return tags[ClusterTag(cluster)] == owned }

// Tags returns the tags of a role, node group or profile.
func Tags(cluster string, extra map[string]string) map[string]string {
	tags := map[string]string{}
	maps.Copy(tags, extra)
	tags[ClusterTag(cluster)] = owned
	return tags
}
