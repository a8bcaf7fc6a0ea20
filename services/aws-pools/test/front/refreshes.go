package front

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// refreshTime is how long an instance refresh runs before it replaces all instances at once.
const refreshTime = 2 * time.Second

type refresh struct {
	id, status, reason string
	started, ended     time.Time
}

// active returns the refresh that is not over, or nil.
func (g *group) active() *refresh {
	if len(g.refreshes) > 0 && g.refreshes[0].ended.IsZero() {
		return g.refreshes[0]
	}
	return nil
}

func (c *call) advanceRefresh(g *group) {
	r := g.active()
	switch steering := c.steering[g.name]; {
	case r == nil:
		return
	case r.status == "Cancelling":
		r.status = "Cancelled"
	case !c.due(g.name, r.started, refreshTime) || g.suspended["InstanceRefresh"] || g.suspended["Launch"] || g.suspended["Terminate"]:
		return
	case steering.Fail:
		r.status, r.reason = "Failed", cmp.Or(steering.Issue, steeredToFail)
	default:
		if err := c.to("autoscaling", "", "AutoScalingGroupName", g.name).replaceInstances(); err != nil {
			// A launch that fails, say from a deleted template, fails the refresh and not the reader's call.
			r.status, r.reason = "Failed", err.Error()
		} else {
			r.status = "Successful"
		}
	}
	r.ended = c.now()
}

func (c *call) startRefresh() (*node, error) {
	g, err := c.liveGroup()
	if err != nil {
		return nil, err
	}
	lowest := c.number("Preferences.MinHealthyPercentage", 90)
	switch highest := c.number("Preferences.MaxHealthyPercentage", 100); {
	case g.active() != nil:
		return nil, refuse("InstanceRefreshInProgress", "An Instance Refresh is already in progress and blocks the execution of this Instance Refresh.")
	case lowest < 0 || lowest > 100 || highest < 100 || highest > lowest+100:
		return nil, refuse("ValidationError", "MinHealthyPercentage is 0 to 100, and MaxHealthyPercentage 100 to 200 and at most 100 above it")
	}
	r := &refresh{id: fmt.Sprint("refresh-", len(g.refreshes)+1), status: "InProgress", started: c.now()}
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
		return nil, refuse("ActiveInstanceRefreshNotFound", "No in progress or pending Instance Refresh found for Auto Scaling group %s", g.name)
	}
	r.status = "Cancelling"
	return c.result(text("InstanceRefreshId", r.id)), nil
}

func (c *call) describeRefreshes() (*node, error) {
	g, err := c.group()
	if err != nil {
		return nil, err
	}
	c.advanceRefresh(g)
	ids := c.list("InstanceRefreshIds.member")
	var members []*node
	for _, r := range g.refreshes {
		if len(ids) > 0 && !slices.Contains(ids, r.id) {
			continue
		}
		percent, left := 0, len(g.members)
		if r.status == "Successful" {
			percent, left = 100, 0
		}
		member := element("member", text("InstanceRefreshId", r.id), text("AutoScalingGroupName", g.name), text("Status", r.status),
			text("StartTime", r.started.UTC().Format(time.RFC3339)), text("PercentageComplete", fmt.Sprint(percent)), text("InstancesToUpdate", fmt.Sprint(left)))
		if !r.ended.IsZero() {
			member.with("EndTime", r.ended.UTC().Format(time.RFC3339))
		}
		members = append(members, member.with("StatusReason", r.reason))
	}
	return c.scalingPage("InstanceRefreshes", members)
}
