package role

import (
	"strconv"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

const (
	fargatePolicy = "arn:aws:iam::aws:policy/AmazonEKSFargatePodExecutionRolePolicy"
	extraPolicy   = "arn:aws:iam::123456789012:policy/extra"
)

type tags = map[string]string

func TestDefaultName(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Nodegroup.DefaultName(false, "prod", "a")).To(Equal("eks-nodegroup.cluster-api-provider-aws.sigs.k8s.io"))
	g.Expect(Fargate.DefaultName(false, "prod", "a")).To(Equal("eks-fargate.cluster-api-provider-aws.sigs.k8s.io"))
	g.Expect(Nodegroup.DefaultName(true, "prod", "a")).To(Equal("prod-a_nodegroup-iam-service-role"))
	g.Expect(Fargate.DefaultName(true, "prod", "a")).To(Equal("prod-a_fargate"))
	g.Expect(Nodegroup.DefaultName(true, "default_prod-control-plane", "default_prod-pool-0")).To(MatchRegexp(`^capa_[0-9a-z]{27}$`))
}

func TestPoliciesAreInTheRegionsPartition(t *testing.T) {
	for region, partition := range map[string]string{
		"eu-west-1": "aws", "us-east-1": "aws", "us-gov-west-1": "aws-us-gov", "cn-north-1": "aws-cn",
		"us-iso-east-1": "aws-iso", "us-isob-east-1": "aws-iso-b", "eusc-de-east-1": "aws-eusc",
	} {
		prefix := "arn:" + partition + ":iam::aws:policy/"
		NewWithT(t).Expect(Request{Use: Nodegroup, Region: region, AdditionalPolicies: []string{extraPolicy, extraPolicy}}.policies()).To(ConsistOf(
			prefix+"AmazonEKSWorkerNodePolicy", prefix+"AmazonEKS_CNI_Policy", prefix+"AmazonEC2ContainerRegistryReadOnly", extraPolicy), region)
	}
}

func TestWantRefusesWhatCannotBe(t *testing.T) {
	g := NewWithT(t)
	additional := Request{AdditionalPolicies: []string{extraPolicy}}
	_, err := Want(additional, Options{EnableIAM: true})
	g.Expect(condition.AsProblem(err)).To(And(HaveField("Stalled", true), HaveField("Message", ContainSubstring("spec.roleAdditionalPolicies"))))
	g.Expect(Want(additional, Options{EnableIAM: true, AllowAdditional: true})).To(HaveField("Policies", ContainElement(extraPolicy)))

	many := Request{Cluster: "prod", ExtraTags: tags{}}
	for i := range 49 {
		many.ExtraTags[strconv.Itoa(i)] = ""
	}
	g.Expect(Want(many, Options{})).To(HaveField("Tags", HaveLen(50)))
	many.ExtraTags["one more"] = ""
	g.Expect(Want(many, Options{})).Error().To(MatchError(ContainSubstring("come to 51")))
}

func TestTagsCannotTakeAwayOwnership(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Owned(Tags("prod", tags{"kubernetes.io/cluster/prod": "shared"}), "prod")).To(BeTrue())
	g.Expect(Owned(tags{"kubernetes.io/cluster/prod": "shared", "kubernetes.io/cluster/test": "owned"}, "prod")).To(BeFalse())
}

func TestNext(t *testing.T) {
	const service = "eks-fargate-pods.amazonaws.com"
	right, both := trustPolicy(service), trustPolicy(service, "ec2.amazonaws.com")
	trust := func(text string) func(*resource.Role) { return func(r *resource.Role) { r.Trust = text } }
	tag := func(key, value string) func(*resource.Role) { return func(r *resource.Role) { r.Tags[key] = value } }
	attachExtra := func(r *resource.Role) { r.Policies = append(r.Policies, extraPolicy) }
	const allow = `"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "` + service + `"`
	teamB := Request{Use: Fargate, ExtraTags: tags{"team": "b"}}
	setTeam := Step{Tags: resource.TagChange{Set: tags{"team": "a"}}}

	for name, tc := range map[string]struct {
		edit    func(*resource.Role)
		sharers []Sharer
		want    Step
	}{
		"leaves a role as made alone":         {edit: func(*resource.Role) {}},
		"reads IAM's wording of the trust":    {edit: trust(`{"Version": "2012-10-17", "Statement": {"Sid": "", ` + allow + `}}}`)},
		"drops a trusted account":             {edit: trust(`{"Statement": [{` + allow + `, "AWS": "*"}}]}`), want: Step{Trust: right}},
		"drops a condition":                   {edit: trust(`{"Statement": [{` + allow + `}, "Condition": {}}]}`), want: Step{Trust: right}},
		"drops another service":               {edit: trust(both), want: Step{Trust: right}},
		"restores a lost service":             {edit: trust(trustPolicy("ec2.amazonaws.com")), want: Step{Trust: right}},
		"attaches a missing policy":           {edit: func(r *resource.Role) { r.Policies = nil }, want: Step{Attach: []string{fargatePolicy}}},
		"detaches another policy":             {edit: attachExtra, want: Step{Detach: []string{extraPolicy}}},
		"keeps a stranger's tag":              {edit: tag("audit", "x")},
		"removes a tag once asked for":        {edit: tag("old", "x"), want: Step{Tags: resource.TagChange{Remove: []string{"old"}}}},
		"corrects a tag":                      {edit: tag("team", "b"), want: setTeam},
		"keeps a sharer's policy":             {edit: attachExtra, sharers: []Sharer{{Request: Request{AdditionalPolicies: []string{extraPolicy}}}}},
		"keeps a sharer's service":            {edit: trust(both), sharers: []Sharer{{Request: Request{Use: Nodegroup}}}},
		"joins a sharer's service":            {edit: trust(trustPolicy("ec2.amazonaws.com")), sharers: []Sharer{{}}, want: Step{Trust: both}},
		"keeps a sharer's tag":                {edit: tag("old", "x"), sharers: []Sharer{{Request: Request{ExtraTags: tags{"old": "x"}}}}},
		"yields a tag to an older sharer":     {edit: tag("team", "b"), sharers: []Sharer{{Request: teamB, Older: true}}},
		"takes a tag from a younger sharer":   {edit: tag("team", "b"), sharers: []Sharer{{Request: teamB}}, want: setTeam},
		"attaches nothing on a sharer's word": {edit: func(*resource.Role) {}, sharers: []Sharer{{Request: Request{AdditionalPolicies: []string{extraPolicy}}}}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			r := Request{Use: Fargate, Cluster: "prod", Region: "eu-west-1", ExtraTags: tags{"team": "a"}, LastApplied: tags{"team": "a", "old": "x"}}
			have, err := Want(r, Options{})
			g.Expect(err).NotTo(HaveOccurred())
			tc.edit(&have)
			g.Expect(Next(r, have, tc.sharers)).To(Equal(tc.want))
		})
	}
}
