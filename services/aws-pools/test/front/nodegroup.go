package front

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

type nodegroup struct {
	Name           string            `json:"nodegroupName"`
	ARN            string            `json:"nodegroupArn"`
	Cluster        string            `json:"clusterName"`
	CreatedAt      float64           `json:"createdAt"`
	Status         string            `json:"status"`
	Version        string            `json:"version"`
	ReleaseVersion string            `json:"releaseVersion"`
	CapacityType   string            `json:"capacityType"`
	AMIType        string            `json:"amiType"`
	DiskSize       int               `json:"diskSize,omitempty"`
	InstanceTypes  []string          `json:"instanceTypes,omitempty"`
	Subnets        []string          `json:"subnets"`
	Role           string            `json:"nodeRole"`
	Labels         map[string]string `json:"labels"`
	Taints         []taint           `json:"taints,omitempty"`
	Tags           map[string]string `json:"tags"`
	Scaling        *scaling          `json:"scalingConfig"`
	UpdateConfig   *updateConfig     `json:"updateConfig"`
	Repair         *repair           `json:"nodeRepairConfig,omitempty"`
	Template       *templateRef      `json:"launchTemplate,omitempty"`
	RemoteAccess   *struct {
		Key     string   `json:"ec2SshKey,omitempty"`
		Sources []string `json:"sourceSecurityGroups,omitempty"`
	} `json:"remoteAccess,omitempty"`
	Resources *resources `json:"resources,omitempty"`
	Health    health     `json:"health"`

	token string
	since time.Time
	// failure is why its creation or deletion failed.
	failure string
	// updates are oldest first.
	updates []*update
	// group names its Auto Scaling group, and the template that EKS makes for that.
	group string
}

type (
	taint struct {
		Key    string `json:"key"`
		Value  string `json:"value,omitempty"`
		Effect string `json:"effect"`
	}
	scaling struct {
		Min     *int `json:"minSize"`
		Max     *int `json:"maxSize"`
		Desired *int `json:"desiredSize"`
	}
	updateConfig struct {
		MaxUnavailable *int `json:"maxUnavailable,omitempty"`
		Percentage     *int `json:"maxUnavailablePercentage,omitempty"`
	}
	repair struct {
		Enabled bool `json:"enabled"`
	}
	templateRef struct {
		ID      string `json:"id"`
		Name    string `json:"name"`
		Version string `json:"version"`
	}
	resources struct {
		Groups []map[string]string `json:"autoScalingGroups"`
	}
	health struct {
		Issues []issue `json:"issues"`
	}
	issue struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	}
)

func healthOf(message string) health {
	if message == "" {
		return health{Issues: []issue{}}
	}
	return health{Issues: []issue{{"InternalFailure", message}}}
}

var eksName = regexp.MustCompile(`^[0-9A-Za-z][A-Za-z0-9_-]*$`)

// latestRelease is the newest build of EKS's image for a Kubernetes minor.
func latestRelease(version string) string { return version + ".0-20260101" }

func (c *eksCall) createNodegroup() (eksReply, error) {
	var in struct {
		nodegroup

		ClientRequestToken string
	}
	if err := c.decode(&in); err != nil {
		return eksReply{}, err
	}
	n := &in.nodegroup
	if old := c.cluster.nodegroups[n.Name]; old != nil && old.token != "" && old.token == in.ClientRequestToken {
		return eksReply{Nodegroup: old}, nil
	} else if old != nil {
		return eksReply{}, refuse("ResourceInUseException", "NodeGroup already exists with name %s and cluster name %s", n.Name, c.cluster.name)
	}
	n.Scaling = cmp.Or(n.Scaling, &scaling{Min: new(1), Max: new(2), Desired: new(2)})
	n.UpdateConfig = cmp.Or(n.UpdateConfig, &updateConfig{MaxUnavailable: new(1)})
	n.CapacityType = cmp.Or(n.CapacityType, "ON_DEMAND")
	if err := c.checkNodegroup(n); err != nil {
		return eksReply{}, err
	}
	if err := c.chooseImage(n); err != nil {
		return eksReply{}, err
	}
	n.ARN, n.Cluster, n.CreatedAt = c.childARN("nodegroup", n.Name), c.cluster.name, c.timestamp()
	n.Tags, n.Labels, n.Health, n.Resources = merged(n.Tags, nil), merged(n.Labels, nil), healthOf(""), nil
	n.Status, n.since, n.token = "CREATING", c.now(), in.ClientRequestToken
	c.cluster.nodegroups[n.Name] = n
	return eksReply{Nodegroup: n}, nil
}

func (c *eksCall) checkNodegroup(n *nodegroup) error {
	switch {
	case len(c.cluster.nodegroups) >= maxNodegroups:
		return refuse("ResourceLimitExceededException", "A cluster may have at most %d node groups", maxNodegroups)
	case len(n.Name) > 63 || !eksName.MatchString(n.Name):
		return invalid("%q is not a valid name for a node group", n.Name)
	case len(n.Subnets) == 0:
		return invalid("subnets must not be empty")
	case !slices.Contains([]string{"ON_DEMAND", "SPOT", "CAPACITY_BLOCK"}, n.CapacityType):
		return invalid("%q is not a capacity type", n.CapacityType)
	case n.Template != nil && (n.DiskSize != 0 || n.RemoteAccess != nil):
		return invalid("Disk size and remote access must be specified within the launch template")
	case n.RemoteAccess != nil && n.RemoteAccess.Key == "":
		return invalid("ec2SshKey in remote-access can't be empty")
	case tagProblem(n.Tags) != "":
		return invalid("%s", tagProblem(n.Tags))
	}
	const code = "InvalidParameterException"
	if n.RemoteAccess != nil {
		if err := cmp.Or(c.require(code, "key pair", n.RemoteAccess.Key), c.require(code, "security group", n.RemoteAccess.Sources...)); err != nil {
			return err
		}
	}
	return cmp.Or(n.Scaling.check(), n.UpdateConfig.check(), checkTaints(n.Taints), c.require(code, "subnet", n.Subnets...), c.checkRole(n.Role, "ec2.amazonaws.com"))
}

func (s *scaling) check() error {
	switch {
	case s.Min == nil || s.Max == nil || s.Desired == nil:
		return invalid("scalingConfig needs all of minSize, maxSize and desiredSize, or none")
	case *s.Max > maxNodes:
		return refuse("ResourceLimitExceededException", "A node group may have at most %d nodes", maxNodes)
	case *s.Min < 0 || *s.Max < 1 || *s.Desired < *s.Min || *s.Desired > *s.Max:
		return invalid("Desired size %d must lie between minimum %d and maximum %d, which must be at least 1", *s.Desired, *s.Min, *s.Max)
	}
	return nil
}

func (u *updateConfig) check() error {
	if (u.MaxUnavailable == nil) == (u.Percentage == nil) {
		return invalid("updateConfig needs one of maxUnavailable and maxUnavailablePercentage")
	}
	if n := *cmp.Or(u.MaxUnavailable, u.Percentage); n < 1 || n > 100 {
		return invalid("updateConfig must be between 1 and 100")
	}
	return nil
}

func checkTaints(taints []taint) error {
	for _, t := range taints {
		if t.Key == "" || !slices.Contains([]string{"NO_SCHEDULE", "NO_EXECUTE", "PREFER_NO_SCHEDULE"}, t.Effect) {
			return invalid("The taint %q with effect %q is not valid", t.Key, t.Effect)
		}
	}
	return nil
}

var amiType = regexp.MustCompile(`^(AL2|AL2023|BOTTLEROCKET|WINDOWS)_`)

// chooseImage fills in what EKS derives from the template, or else from the cluster.
func (c *eksCall) chooseImage(n *nodegroup) error {
	data, err := c.resolve(n.Template)
	if err != nil {
		return err
	}
	image, instanceType := data.at("imageId").Text, data.at("instanceType").Text
	switch {
	case instanceType != "" && len(n.InstanceTypes) > 0:
		return invalid("Cannot specify instance types in launch template and API request")
	case image != "" && (n.AMIType != "" && n.AMIType != "CUSTOM" || n.Version != "" || n.ReleaseVersion != ""):
		return invalid("You cannot specify amiType, version or releaseVersion when the launch template has an image")
	case image != "":
		n.AMIType, n.ReleaseVersion = "CUSTOM", image
	case n.AMIType != "" && !amiType.MatchString(n.AMIType):
		return invalid("AMI type %s is not valid without a launch template that has an image", n.AMIType)
	case n.Version != "" && n.Version != c.cluster.version:
		return invalid("Nodegroup Kubernetes version %s must be the cluster's, %s", n.Version, c.cluster.version)
	case n.ReleaseVersion != "":
		if err := checkRelease(n.ReleaseVersion, c.cluster.version, n.AMIType); err != nil {
			return err
		}
	}
	n.Version, n.AMIType = c.cluster.version, cmp.Or(n.AMIType, "AL2023_x86_64_STANDARD")
	n.ReleaseVersion = cmp.Or(n.ReleaseVersion, latestRelease(n.Version))
	if n.Template == nil {
		n.DiskSize = cmp.Or(n.DiskSize, 20)
	}
	if instanceType == "" && len(n.InstanceTypes) == 0 {
		n.InstanceTypes = []string{"t3.medium"}
	}
	return nil
}

// checkRelease goes by Amazon Linux's releases, whose names start with the Kubernetes version.
func checkRelease(release, version, amiType string) error {
	if !hasAnyPrefix(amiType, "BOTTLEROCKET", "WINDOWS") && !strings.HasPrefix(release, version+".") {
		return invalid("Requested release version %s is not valid for kubernetes version %s.", release, version)
	}
	return nil
}

// resolve completes a reference to a template's version, and returns its data. Without a
// reference the data is empty.
func (c *eksCall) resolve(ref *templateRef) (*node, error) {
	if ref == nil {
		return &node{}, nil
	}
	if (ref.ID == "") == (ref.Name == "") {
		return nil, invalid("Either provide launch template ID or launch template name in the request.")
	}
	version, err := c.templateVersion(ref.ID, ref.Name, ref.Version)
	if err != nil {
		return nil, as(err, "InvalidParameterException", "Launch template %s%s has no version %q", ref.ID, ref.Name, ref.Version)
	}
	*ref = templateRef{version.at("launchTemplateId").Text, version.at("launchTemplateName").Text, version.at("versionNumber").Text}
	data := version.at("launchTemplateData")
	if len(data.at("iamInstanceProfile").Children) > 0 {
		return nil, invalid("Launch template %s should not specify an instance profile", ref.Name)
	}
	return data, c.checkLaunchable("InvalidParameterException", data)
}

func (c *eksCall) describeNodegroup() (eksReply, error) {
	n, err := c.nodegroup(c.child)
	if err != nil || n.group == "" || n.Status == "DELETING" {
		return eksReply{Nodegroup: n}, err
	}
	// An autoscaler resizes the Auto Scaling group itself, and EKS follows.
	if g, err := c.to("autoscaling", "", "AutoScalingGroupName", n.group).group(); err == nil {
		n.Scaling.Desired = new(g.desired)
	}
	return eksReply{Nodegroup: n}, nil
}

func (c *eksCall) nodegroup(name string) (*nodegroup, error) {
	if n := c.cluster.nodegroups[name]; n != nil {
		return n, nil
	}
	return nil, refuse("ResourceNotFoundException", "No node group found for name: %s.", name)
}

func (c *eksCall) listNodegroups() (reply eksReply, err error) {
	reply.Nodegroups, reply.NextToken, err = c.page(slices.Sorted(maps.Keys(c.cluster.nodegroups)))
	return reply, err
}

func (c *eksCall) deleteNodegroup() (eksReply, error) {
	n, err := c.nodegroup(c.child)
	if err == nil && n.Status != "DELETING" {
		if n.Status == "UPDATING" {
			n.updates[len(n.updates)-1].Status = "Cancelled"
		}
		n.Status, n.since = "DELETING", c.now()
	}
	return eksReply{Nodegroup: n}, err
}

func minor(version string) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(version, "1."))
	return n
}

func (s *scaling) parameters() []string {
	return []string{"MinSize", fmt.Sprint(*s.Min), "MaxSize", fmt.Sprint(*s.Max), "DesiredCapacity", fmt.Sprint(*s.Desired)}
}
