package plan

import (
	"cmp"
	"fmt"
	"strings"
	"text/template"
	"text/template/parse"

	"k8s.io/apimachinery/pkg/util/version"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

// Where Cluster API Provider AWS publishes its images.
const (
	defaultImageOwner  = "819546954734"
	defaultImageFormat = "capa-ami-{{.BaseOS}}-?{{.K8sVersion}}-*"
	defaultImageOS     = "ubuntu-24.04"
)

// Queries returns what must be looked up in AWS for [Want].
func Queries(in Inputs) (resource.Queries, error) {
	q, err := in.template().Queries()
	for _, ref := range in.Pool.Spec.Subnets {
		if ref.ID == "" {
			q.Subnets = append(q.Subnets, filters(ref)...)
		}
	}
	return q, err
}

// Queries returns what must be looked up in AWS for Data.
func (in TemplateInputs) Queries() (resource.Queries, error) {
	image, err := imageQuery(in)
	q := resource.Queries{Image: image}
	for _, ref := range in.Spec.AdditionalSecurityGroups {
		if byFilter(ref) {
			q.SecurityGroups = append(q.SecurityGroups, filters(ref))
		}
	}
	return q, err
}

// byFilter is false for an empty entry too: a query with no filter would match everything.
func byFilter(ref infrav1.AWSResourceReference) bool { return ref.ID == "" && len(ref.Filters) > 0 }

func filters(ref infrav1.AWSResourceReference) []resource.Filter {
	var out []resource.Filter
	for _, f := range ref.Filters {
		out = append(out, resource.Filter(f))
	}
	return out
}

func imageQuery(in TemplateInputs) (resource.ImageQuery, error) {
	lt, parent := in.Spec, in.Parent.Spec
	q := resource.ImageQuery{ID: lt.AMI.ID, NeedRoot: lt.RootVolume != nil}
	if q.ID != "" {
		return q, nil
	}
	q.InstanceType = lt.InstanceType

	kubernetes := in.MachinePool.Spec.Template.Spec.Version
	parsed, err := version.ParseGeneric(kubernetes)
	if err != nil {
		return q, condition.Invalid("NoKubernetesVersion",
			"MachinePool %s has spec.template.spec.version %q, so no image can be looked up; set it to a version such as v1.34.3, or set spec.awsLaunchTemplate.ami.id",
			in.MachinePool.Name, kubernetes)
	}
	format := cmp.Or(lt.ImageLookupFormat, parent.ImageLookupFormat)
	owner := cmp.Or(lt.ImageLookupOrg, parent.ImageLookupOrg)
	baseOS := cmp.Or(lt.ImageLookupBaseOS, parent.ImageLookupBaseOS)
	if in.Parent.EKS() && format+owner+baseOS == "" {
		q.Parameters = eksParameters(parsed, lt.AMI.EKSLookupType)
		return q, nil
	}

	q.Owner = cmp.Or(owner, defaultImageOwner)
	q.Name, err = ImageName(cmp.Or(format, defaultImageFormat), cmp.Or(baseOS, defaultImageOS), kubernetes)
	if err != nil {
		return q, condition.Invalid("BadImageLookupFormat", "imageLookupFormat %q: %v", format, err)
	}
	return q, nil
}

// ImageName fills in an imageLookupFormat.
func ImageName(format, baseOS, kubernetes string) (string, error) {
	const cure = "use text, {{.BaseOS}} and {{.K8sVersion}}"
	t, err := template.New("name").Parse(format)
	if err != nil {
		return "", fmt.Errorf("%w; %s", err, cure)
	}
	if t.Tree != nil && loops(t.Root) {
		return "", fmt.Errorf("range and template are not allowed; %s", cure)
	}
	var name strings.Builder
	if err := t.Execute(&name, struct{ BaseOS, K8sVersion string }{baseOS, strings.TrimPrefix(kubernetes, "v")}); err != nil {
		return "", fmt.Errorf("%w; %s", err, cure)
	}
	return name.String(), nil
}

// loops reports whether a template could run for long, and so hold up other pools.
func loops(list *parse.ListNode) bool {
	if list == nil {
		return false
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.RangeNode, *parse.TemplateNode:
			return true
		case *parse.IfNode:
			if loops(node.List) || loops(node.ElseList) {
				return true
			}
		case *parse.WithNode:
			if loops(node.List) || loops(node.ElseList) {
				return true
			}
		}
	}
	return false
}

func eksParameters(kubernetes *version.Version, family infrav1.EKSLookupType) map[string]string {
	amd64, arm64 := "amazon-linux-2", "amazon-linux-2-arm64"
	switch family {
	case infrav1.AmazonLinuxGPU:
		amd64, arm64 = "amazon-linux-2-gpu", "amazon-linux-2-gpu"
	case infrav1.AmazonLinux2023:
		amd64, arm64 = "amazon-linux-2023/x86_64/standard", "amazon-linux-2023/arm64/standard"
	case infrav1.AmazonLinux2023GPU:
		amd64, arm64 = "amazon-linux-2023/x86_64/nvidia", "amazon-linux-2023/x86_64/nvidia"
	}
	path := func(image string) string {
		return fmt.Sprintf("/aws/service/eks/optimized-ami/%d.%d/%s/recommended/image_id", kubernetes.Major(), kubernetes.Minor(), image)
	}
	return map[string]string{resource.AMD64: path(amd64), resource.ARM64: path(arm64)}
}

// DescribeImage says in words which image a query picks.
func DescribeImage(q resource.ImageQuery) string {
	switch {
	case q.ID != "":
		return "the image " + q.ID
	case q.Parameters != nil:
		return fmt.Sprintf("the image in SSM parameter %s, or its arm64 twin", q.Parameters[resource.AMD64])
	}
	return fmt.Sprintf("the newest image named %s of account %s", q.Name, q.Owner)
}

// DescribeFilters writes filters as the AWS command line would.
func DescribeFilters(filters []resource.Filter) string {
	var parts []string
	for _, f := range filters {
		parts = append(parts, f.Name+"="+strings.Join(f.Values, ","))
	}
	return strings.Join(parts, " ")
}
