package front

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// instance is how a group's instance was launched. moto puts them all in one subnet, and
// takes little from the template.
type instance struct {
	id, subnet, zone, instanceType string
	// version is empty if the template was gone.
	version *node
	// waits has when each launch hook that holds it gives up.
	waits map[string]time.Time
}

func (c *call) describeGroups() (*node, error) {
	size := c.number("MaxRecords", 50)
	if size < 1 || size > 100 || len(c.list("AutoScalingGroupNames.member")) > size {
		return nil, refuse("ValidationError", "MaxRecords must be between 1 and 100, and no less than the number of names")
	}
	if err := c.endDeletions(); err != nil {
		return nil, err
	}
	groups, err := inRegion(c, c.groups)
	for _, g := range groups {
		if err == nil && g.deleted.IsZero() {
			err = c.advanceGroup(g)
		}
	}
	if err != nil {
		return nil, err
	}
	return c.readGroups()
}

func (c *call) advanceGroup(g *group) error {
	if g.owed && c.possible(g, g.desired) != len(g.members) {
		if _, err := c.to("autoscaling", "UpdateAutoScalingGroup", "AutoScalingGroupName", g.name).updateGroup(); err != nil {
			return err
		}
	}
	c.advanceRefresh(g)
	return nil
}

// observe takes note of a group's instances, before its template can change again.
func (c *call) observe(g *group) error {
	_, err := c.to("autoscaling", "DescribeAutoScalingGroups", "AutoScalingGroupNames.member.1", g.name).readGroups()
	return err
}

// readGroups returns moto's description, put right.
func (c *call) readGroups() (*node, error) {
	reply, err := c.send()
	if err != nil {
		return nil, err
	}
	for _, described := range reply.at("DescribeAutoScalingGroupsResult", "AutoScalingGroups").Children {
		g, err := c.to("autoscaling", "", "AutoScalingGroupName", described.at("AutoScalingGroupName").Text).group()
		if err == nil {
			err = c.noteMembers(g, described.at("Instances").texts("InstanceId"))
		}
		if err != nil {
			return nil, err
		}
		for _, name := range lostSettings {
			if g.settings.Has(name) {
				described.with(name, g.settings.Get(name))
			}
		}
		if !g.owed {
			_, _ = fmt.Sscan(described.at("DesiredCapacity").Text, &g.desired)
		}
		described.with("DesiredCapacity", fmt.Sprint(g.desired))
		if !g.deleted.IsZero() {
			described.with("Status", "Delete in progress")
		}
		for _, member := range described.at("Instances").Children {
			c.correctMember(g, member)
		}
	}
	return reply, nil
}

func (c *call) correctMember(g *group, member *node) {
	in := c.instances[member.at("InstanceId").Text]
	member.with("AvailabilityZone", cmp.Or(in.zone, member.at("AvailabilityZone").Text))
	member.with("InstanceType", cmp.Or(in.instanceType, member.at("InstanceType").Text))
	member.at("LaunchTemplate").with("Version", in.version.at("versionNumber").Text)
	for hook, until := range in.waits {
		if g.hooks[hook] != nil && c.now().Before(until) {
			member.with("LifecycleState", "Pending:Wait")
		}
	}
	if !g.deleted.IsZero() {
		member.with("LifecycleState", "Terminating")
	}
}

func (c *call) noteMembers(g *group, ids []string) error {
	g.members = slices.DeleteFunc(g.members, func(in *instance) bool { return !slices.Contains(ids, in.id) })
	for _, id := range ids {
		if slices.ContainsFunc(g.members, func(in *instance) bool { return in.id == id }) {
			continue
		}
		in := &instance{id: id, subnet: g.emptiestSubnet(), version: &node{}, waits: g.launchWaits(c.now())}
		if version, err := c.source(g.settings); err == nil {
			in.version = version
		}
		in.instanceType = g.settings.Get(mixedPolicy + "LaunchTemplate.Overrides.member.1.InstanceType")
		if in.subnet != "" {
			subnet, err := c.lookUp("subnet", in.subnet)
			if err != nil {
				return err
			}
			in.zone = subnet.at("subnetSet", "item", "availabilityZone").Text
		}
		c.instances[id], g.members = in, append(g.members, in)
		g.activities = slices.Insert(g.activities, 0, c.activity(g, c.newID(), "Successful", "Launching a new EC2 instance: "+id))
	}
	return nil
}

func (g *group) emptiestSubnet() string {
	counts := map[string]int{}
	for _, in := range g.members {
		counts[in.subnet]++
	}
	return slices.MinFunc(strings.Split(g.settings.Get("VPCZoneIdentifier"), ","), func(a, b string) int { return counts[a] - counts[b] })
}

func (c *call) activity(g *group, id, status, description string) *node {
	return element("member", text("ActivityId", id), text("AutoScalingGroupName", g.name), text("StatusCode", status), text("Description", description),
		text("Cause", "a difference between desired and actual capacity"), text("StartTime", c.now().UTC().Format(time.RFC3339)), text("Progress", "100"))
}

func (c *call) describeActivities() (*node, error) {
	g, err := c.group()
	if err != nil {
		return nil, err
	}
	activities := g.activities
	if issue := c.steering[g.name].Issue; issue != "" {
		// Auto Scaling tries again and again, and each try is a new activity.
		failure := c.activity(g, c.newID(), "Failed", "Launching a new EC2 instance.  Status Reason: "+issue).with("StatusMessage", issue)
		activities = append([]*node{failure}, activities...)
	}
	return c.scalingPage("Activities", activities)
}

func (c *call) replaceInstances() error {
	g, err := c.group()
	if err != nil {
		return err
	}
	if err := c.observe(g); err != nil {
		return err
	}
	for _, in := range g.members {
		if _, err := c.to("autoscaling", "TerminateInstanceInAutoScalingGroup", "InstanceId", in.id, "ShouldDecrementDesiredCapacity", "false").send(); err != nil {
			return err
		}
	}
	return c.observe(g)
}

func (c *call) describeInstances() (*node, error) {
	if c.Form.Has("InstanceId.1") && c.Form.Has("MaxResults") {
		return nil, refuse("InvalidParameterCombination", "The parameter instancesSet cannot be used with the parameter maxResults")
	}
	if c.Form.Has(fmt.Sprint("Filter.1.Value.", maxFilterValues+1)) {
		return nil, refuse("FilterLimitExceeded", "A call may have at most %d filter values", maxFilterValues)
	}
	reply, err := c.send()
	if err != nil {
		return nil, err
	}
	for _, reservation := range reply.at("reservationSet").Children {
		for _, described := range reservation.at("instancesSet").Children {
			if in := c.instances[described.at("instanceId").Text]; in != nil {
				in.correct(described)
			}
		}
	}
	return reply, nil
}

func (in *instance) correct(described *node) {
	data := in.version.at("launchTemplateData")
	if in.subnet != "" {
		described.with("subnetId", in.subnet).at("placement").with("availabilityZone", in.zone)
	}
	described.with("instanceType", cmp.Or(in.instanceType, described.at("instanceType").Text)).with("keyName", data.at("keyName").Text)
	groups := element("groupSet")
	for _, id := range data.at("securityGroupIdSet").texts() {
		groups.add(element("item", text("groupId", id)))
	}
	described.put(groups)
	if name := data.at("iamInstanceProfile", "name").Text; name != "" {
		owner := strings.TrimSuffix(in.version.at("createdBy").Text, "root")
		described.put(element("iamInstanceProfile", text("arn", owner+"instance-profile/"+name)))
	}
	if options := data.at("metadataOptions"); len(options.Children) > 0 {
		described.put(options)
	}
}
