package front

import (
	"fmt"
	"slices"
	"time"
)

// refreshTime is how long an instance refresh runs before it replaces all instances at once.
const refreshTime = 2 * time.Second

// lostSettings are those that moto drops at creation or on update.
var lostSettings = []string{"DefaultCooldown", "DefaultInstanceWarmup", "CapacityRebalance"}

// group is what moto cannot keep of an Auto Scaling group.
type group struct {
	settings map[string]string
	// refreshes are newest first.
	refreshes []*refresh
}

type refresh struct {
	id, status string
	started    time.Time
}

// active returns the refresh that is not over, or nil.
func (g *group) active() *refresh {
	if len(g.refreshes) > 0 && slices.Contains([]string{"InProgress", "Cancelling"}, g.refreshes[0].status) {
		return g.refreshes[0]
	}
	return nil
}

// state goes by ARN, so a group that is made again starts afresh.
func (c *call) state(described *node) *group {
	arn := described.at("AutoScalingGroupARN").Text
	if c.groups[arn] == nil {
		c.groups[arn] = &group{settings: map[string]string{}}
	}
	return c.groups[arn]
}

func listed(reply *node) []*node {
	return reply.at("DescribeAutoScalingGroupsResult", "AutoScalingGroups").Children
}

func (c *call) name() string { return c.form.Get("AutoScalingGroupName") }

// lookup returns the groups that have the call's name: one or none.
func (c *call) lookup() ([]*node, error) {
	reply, err := c.ask("DescribeAutoScalingGroups", "AutoScalingGroupNames.member.1", c.name())
	if err != nil {
		return nil, err
	}
	return listed(reply), nil
}

func (c *call) group() (*group, error) {
	found, err := c.lookup()
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, refuse("ValidationError", "AutoScalingGroup name not found - %s", c.name())
	}
	return c.state(found[0]), nil
}

func (c *call) createGroup() (*node, error) {
	found, err := c.lookup()
	if err != nil {
		return nil, err
	}
	if len(found) > 0 {
		return nil, refuse("AlreadyExists", "a group named %s exists", c.name())
	}
	return c.writeGroup()
}

func (c *call) updateGroup() (*node, error) {
	if _, err := c.group(); err != nil {
		return nil, err
	}
	return c.writeGroup()
}

func (c *call) writeGroup() (*node, error) {
	reply, err := c.send(c.form)
	if err != nil {
		return nil, err
	}
	g, err := c.group()
	if err != nil {
		return nil, err
	}
	for _, name := range lostSettings {
		if c.form.Has(name) {
			g.settings[name] = c.form.Get(name)
		}
	}
	return reply, nil
}

func (c *call) deleteGroup() (*node, error) {
	if _, err := c.group(); err != nil {
		return nil, err
	}
	return c.send(c.form)
}

// describeGroups is also when refreshes move on, so the front needs no timer.
func (c *call) describeGroups() (*node, error) {
	reply, err := c.send(c.form)
	if err != nil {
		return nil, err
	}
	for _, described := range listed(reply) {
		g := c.state(described)
		switch r := g.active(); {
		case r == nil:
		case r.status == "Cancelling":
			r.status = "Cancelled"
		case time.Since(r.started) > refreshTime && !refreshSuspended(described):
			if err := c.replaceInstances(described); err != nil {
				return nil, err
			}
			r.status = "Successful"
			return c.describeGroups()
		}
		for name, value := range g.settings {
			described.put(text(name, value))
		}
	}
	return reply, nil
}

func refreshSuspended(described *node) bool {
	return slices.ContainsFunc(described.at("SuspendedProcesses").Children, func(p *node) bool { return p.at("ProcessName").Text == "InstanceRefresh" })
}

func (c *call) replaceInstances(described *node) error {
	for _, instance := range described.at("Instances").Children {
		_, err := c.ask("TerminateInstanceInAutoScalingGroup", "InstanceId", instance.at("InstanceId").Text, "ShouldDecrementDesiredCapacity", "false")
		if err != nil {
			return err
		}
	}
	return nil
}

// result wraps the reply to an Auto Scaling call.
func (c *call) result(children ...*node) *node {
	action := c.form.Get("Action")
	return element(action+"Response", element(action+"Result", children...))
}

func (c *call) startRefresh() (*node, error) {
	g, err := c.group()
	if err != nil {
		return nil, err
	}
	if g.active() != nil {
		return nil, refuse("InstanceRefreshInProgress", "group %s has an instance refresh in progress", c.name())
	}
	r := &refresh{id: fmt.Sprint("refresh-", len(g.refreshes)+1), status: "InProgress", started: time.Now()}
	g.refreshes = slices.Insert(g.refreshes, 0, r)
	return c.result(text("InstanceRefreshId", r.id)), nil
}

func (c *call) cancelRefresh() (*node, error) {
	g, err := c.group()
	if err != nil {
		return nil, err
	}
	r := g.active()
	if r == nil {
		return nil, refuse("ActiveInstanceRefreshNotFound", "group %s has no instance refresh in progress", c.name())
	}
	r.status = "Cancelling"
	return c.result(text("InstanceRefreshId", r.id)), nil
}

func (c *call) describeRefreshes() (*node, error) {
	g, err := c.group()
	if err != nil {
		return nil, err
	}
	list := element("InstanceRefreshes")
	for _, r := range g.refreshes {
		list.Children = append(list.Children, element("member", text("InstanceRefreshId", r.id), text("AutoScalingGroupName", c.name()),
			text("Status", r.status), text("StartTime", r.started.UTC().Format(time.RFC3339))))
	}
	return c.result(list), nil
}
