package front

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
)

// lostSettings are those that moto drops at creation or on update.
var lostSettings = []string{"DefaultCooldown", "DefaultInstanceWarmup", "CapacityRebalance"}

var processes = []string{
	"Launch", "Terminate", "AddToLoadBalancer", "AlarmNotification", "AZRebalance", "HealthCheck", "InstanceRefresh", "ReplaceUnhealthy", "ScheduledActions",
}

// group is what moto cannot keep, or does not check, of an Auto Scaling group.
type group struct {
	name string
	// settings has the parameters of its creation, overlaid by those of its updates.
	settings url.Values
	// desired is ahead of moto's while owed is set: moto cannot hold a launch back.
	desired   int
	owed      bool
	suspended map[string]bool
	tags      map[string]string
	hooks     map[string]url.Values
	members   []*instance
	// refreshes and activities are newest first.
	refreshes  []*refresh
	activities []*node
	deleted    time.Time
}

func (c *call) name() string { return c.Form.Get("AutoScalingGroupName") }

// endDeletions has moto delete the groups whose time has come.
func (c *call) endDeletions() error {
	groups, err := inRegion(c, c.groups)
	for _, g := range groups {
		if err == nil && !g.deleted.IsZero() && c.due(g.name, g.deleted, transitionTime) {
			_, err = c.to("autoscaling", "DeleteAutoScalingGroup", "AutoScalingGroupName", g.name).removeGroup()
		}
	}
	return err
}

func (c *call) group() (*group, error) {
	key, err := c.key(c.name())
	if err == nil && c.groups[key] == nil {
		err = refuse("ValidationError", "AutoScalingGroup name not found - AutoScalingGroup '%s' not found", c.name())
	}
	return c.groups[key], err
}

// liveGroup is group for a call that changes it.
func (c *call) liveGroup() (*group, error) {
	g, err := c.group()
	if err == nil && !g.deleted.IsZero() {
		err = refuse("ValidationError", "AutoScalingGroup %s is pending delete.", g.name)
	}
	return g, err
}

func (c *call) createGroup() (*node, error) {
	key, err := c.key(c.name())
	if err := cmp.Or(err, c.endDeletions()); err != nil {
		return nil, err
	}
	g := &group{name: c.name(), settings: url.Values{}, suspended: map[string]bool{}, tags: c.tagsAt("Tags.member"), hooks: map[string]url.Values{}}
	switch all, _ := inRegion(c, c.groups); {
	case c.groups[key] != nil:
		return nil, refuse("AlreadyExists", "AutoScalingGroup by this name already exists - A group with the name %s already exists", g.name)
	case len(all) >= maxGroups:
		return nil, refuse("LimitExceeded", "A region may have at most %d Auto Scaling groups", maxGroups)
	case tagProblem(g.tags) != "":
		return nil, refuse("ValidationError", "%s", tagProblem(g.tags))
	}
	const hooks = "LifecycleHookSpecificationList.member"
	for i := range c.list(hooks, "LifecycleHookName") {
		if err := g.putHook(c.Form, fmt.Sprintf("%s.%d.", hooks, i+1)); err != nil {
			return nil, err
		}
	}
	if err := c.writeGroup(g); err != nil {
		return nil, err
	}
	c.groups[key] = g
	return c.result(), c.observe(g)
}

// updateGroup also serves SetDesiredCapacity.
func (c *call) updateGroup() (*node, error) {
	g, err := c.liveGroup()
	if err != nil {
		return nil, err
	}
	c.Form.Set("Action", "UpdateAutoScalingGroup")
	if err := c.writeGroup(g); err != nil {
		return nil, err
	}
	return c.result(), c.observe(g)
}

const mixedPolicy = "MixedInstancesPolicy."

func namesSource(parameter string) bool {
	return hasAnyPrefix(parameter, "LaunchTemplate.", mixedPolicy)
}

func (c *call) writeGroup(g *group) error {
	if c.Form.Has("VPCZoneIdentifier") {
		c.Form.Set("VPCZoneIdentifier", strings.ReplaceAll(c.Form.Get("VPCZoneIdentifier"), " ", ""))
	}
	next := c.to("autoscaling", c.Action)
	next.Form = maps.Clone(g.settings)
	newSource := slices.ContainsFunc(slices.Collect(maps.Keys(c.Form)), namesSource)
	maps.DeleteFunc(next.Form, func(name string, _ []string) bool { return newSource && namesSource(name) })
	maps.Copy(next.Form, c.Form)

	lowest, highest := next.number("MinSize", 0), next.number("MaxSize", 0)
	desired := c.number("DesiredCapacity", min(max(g.desired, lowest), highest))
	if lowest < 0 || desired < lowest || desired > highest {
		return refuse("ValidationError", "Desired capacity:%d must be between the specified min size:%d and max size:%d", desired, lowest, highest)
	}
	if err := c.require("ValidationError", "subnet", strings.Split(c.Form.Get("VPCZoneIdentifier"), ",")...); err != nil {
		return err
	}
	if newSource {
		if err := c.checkSource(next.Form); err != nil {
			return err
		}
	}
	for name, values := range next.Form {
		// moto forgets the mixed policy at an update that does not repeat it.
		if strings.HasPrefix(name, mixedPolicy) {
			c.Form[name] = values
		}
	}
	possible := c.possible(g, desired)
	c.Form.Set("DesiredCapacity", fmt.Sprint(possible))
	if _, err := c.send(); err != nil {
		return err
	}
	g.settings, g.desired, g.owed = next.Form, desired, possible != desired
	return nil
}

// source describes the template version from which a group with those settings launches.
func (c *call) source(settings url.Values) (*node, error) {
	get := func(name string) string {
		return cmp.Or(settings.Get("LaunchTemplate."+name), settings.Get(mixedPolicy+"LaunchTemplate.LaunchTemplateSpecification."+name))
	}
	return c.templateVersion(get("LaunchTemplateId"), get("LaunchTemplateName"), get("Version"))
}

func (c *call) checkSource(settings url.Values) error {
	version, err := c.source(settings)
	if err != nil {
		return as(err, "ValidationError", "You must use a valid fully-formed launch template. %v", err)
	}
	data := version.at("launchTemplateData")
	if settings.Get("LaunchTemplate.LaunchTemplateId")+settings.Get("LaunchTemplate.LaunchTemplateName") == "" && data.at("instanceMarketOptions", "marketType").Text == "spot" {
		return refuse("InvalidQueryParameter", "Incompatible launch template: a mixed instances policy cannot use one that requests Spot Instances")
	}
	return c.checkLaunchable("ValidationError", data)
}

// possible returns how near a group can come to the desired size.
func (c *call) possible(g *group, desired int) int {
	if g.suspended["Launch"] || c.steering[g.name].Issue != "" {
		desired = min(desired, len(g.members))
	}
	if g.suspended["Terminate"] {
		desired = max(desired, len(g.members))
	}
	return desired
}

func (c *call) deleteGroup() (*node, error) {
	if err := c.endDeletions(); err != nil {
		return nil, err
	}
	g, err := c.group()
	switch {
	case err != nil:
		return nil, err
	case len(g.members) > 0 && c.Form.Get("ForceDelete") != "true":
		return nil, refuse("ResourceInUse", "You cannot delete an AutoScalingGroup while there are instances still in the group.")
	case g.deleted.IsZero():
		g.deleted = c.now()
	}
	return c.result(), nil
}

// removeGroup is a deletion that takes no time.
func (c *call) removeGroup() (*node, error) {
	g, err := c.group()
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(c.groups, func(_ string, other *group) bool { return other == g })
	return c.send()
}

func (c *call) switchProcesses() (*node, error) {
	g, err := c.liveGroup()
	if err != nil {
		return nil, err
	}
	named := c.list("ScalingProcesses.member")
	if slices.ContainsFunc(named, func(name string) bool { return !slices.Contains(processes, name) }) {
		return nil, refuse("ValidationError", "The scaling processes are %s", strings.Join(processes, ", "))
	}
	for _, name := range processes {
		if len(named) == 0 || slices.Contains(named, name) {
			g.suspended[name] = c.Action == "SuspendProcesses"
		}
	}
	return c.send()
}

// tagGroups follows CreateOrUpdateTags and DeleteTags.
func (c *call) tagGroups() (*node, error) {
	changed := map[*group]map[string]string{}
	for i, name := range c.list("Tags.member", "ResourceId") {
		g, err := c.to("autoscaling", "", "AutoScalingGroupName", name).group()
		if err != nil {
			return nil, err
		}
		prefix := fmt.Sprintf("Tags.member.%d.", i+1)
		if changed[g] == nil {
			changed[g] = maps.Clone(g.tags)
		}
		if changed[g][c.Form.Get(prefix+"Key")] = c.Form.Get(prefix + "Value"); c.Action == "DeleteTags" {
			delete(changed[g], c.Form.Get(prefix+"Key"))
		}
		if problem := tagProblem(changed[g]); problem != "" {
			return nil, refuse("ValidationError", "%s", problem)
		}
	}
	for g, tags := range changed {
		g.tags = tags
	}
	return c.send()
}

// result wraps the reply to an Auto Scaling call.
func (c *call) result(children ...*node) *node {
	return element(c.Action+"Response", element(c.Action+"Result", children...))
}

// scalingPage is the result of a call that lists.
func (c *call) scalingPage(name string, members []*node) (*node, error) {
	size := c.number("MaxRecords", 50)
	if size < 1 || size > 100 {
		return nil, refuse("ValidationError", "MaxRecords must be between 1 and 100")
	}
	members, next, err := page(members, c.Form.Get("NextToken"), size)
	reply := c.result(element(name, members...))
	reply.Children[0].with("NextToken", next)
	return reply, err
}
