package front

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"
)

const (
	launching   = "autoscaling:EC2_INSTANCE_LAUNCHING"
	terminating = "autoscaling:EC2_INSTANCE_TERMINATING"
)

var hookFields = []string{"LifecycleHookName", "LifecycleTransition", "DefaultResult", "HeartbeatTimeout", "NotificationMetadata", "NotificationTargetARN", "RoleARN"}

// putHook takes a hook from the parameters with that prefix. What they leave out stays as it was.
func (g *group) putHook(form url.Values, prefix string) error {
	name := form.Get(prefix + "LifecycleHookName")
	hook := url.Values{"DefaultResult": {"ABANDON"}, "HeartbeatTimeout": {"3600"}}
	maps.Copy(hook, g.hooks[name])
	for _, field := range hookFields {
		if form.Has(prefix + field) {
			hook.Set(field, form.Get(prefix+field))
		}
	}
	switch heartbeat, _ := strconv.Atoi(hook.Get("HeartbeatTimeout")); {
	case g.hooks[name] == nil && len(g.hooks) >= maxHooks:
		return refuse("LimitExceeded", "A group may have at most %d lifecycle hooks", maxHooks)
	case heartbeat < 30 || heartbeat > 7200:
		return refuse("ValidationError", "HeartbeatTimeout must be between 30 and 7200")
	case !slices.Contains([]string{launching, terminating}, hook.Get("LifecycleTransition")):
		return refuse("ValidationError", "LifecycleTransition must be %s or %s", launching, terminating)
	case !slices.Contains([]string{"ABANDON", "CONTINUE"}, hook.Get("DefaultResult")):
		return refuse("ValidationError", "DefaultResult must be ABANDON or CONTINUE")
	case hook.Get("NotificationTargetARN") != "" && hook.Get("RoleARN") == "":
		return refuse("ValidationError", "'RoleARN' parameter required when 'NotificationTargetARN' parameter is specified")
	}
	g.hooks[name] = hook
	return nil
}

func (g *group) launchWaits(now time.Time) map[string]time.Time {
	waits := map[string]time.Time{}
	for name, hook := range g.hooks {
		if seconds, _ := strconv.Atoi(hook.Get("HeartbeatTimeout")); hook.Get("LifecycleTransition") == launching {
			waits[name] = now.Add(time.Duration(seconds) * time.Second)
		}
	}
	return waits
}

func (c *call) putHook() (*node, error) {
	g, err := c.liveGroup()
	if err != nil {
		return nil, err
	}
	return c.result(), g.putHook(c.Form, "")
}

func (c *call) hook() (g *group, name string, err error) {
	name = c.Form.Get("LifecycleHookName")
	if g, err = c.group(); err == nil && g.hooks[name] == nil {
		err = refuse("ValidationError", "No Lifecycle Hook found with name '%s' for group '%s'", name, g.name)
	}
	return g, name, err
}

func (c *call) deleteHook() (*node, error) {
	g, name, err := c.hook()
	if err != nil {
		return nil, err
	}
	delete(g.hooks, name)
	return c.result(), nil
}

// completeHook lets an instance go on, whatever the result.
func (c *call) completeHook() (*node, error) {
	_, name, err := c.hook()
	if err != nil {
		return nil, err
	}
	in := c.instances[c.Form.Get("InstanceId")]
	if in == nil || in.waits[name].IsZero() {
		return nil, refuse("ValidationError", "No active Lifecycle Action found with instance ID %s", c.Form.Get("InstanceId"))
	}
	delete(in.waits, name)
	return c.result(), nil
}

func (c *call) describeHooks() (*node, error) {
	g, err := c.group()
	if err != nil {
		return nil, err
	}
	names, list := c.list("LifecycleHookNames.member"), element("LifecycleHooks")
	for _, name := range slices.Sorted(maps.Keys(g.hooks)) {
		if len(names) > 0 && !slices.Contains(names, name) {
			continue
		}
		member := element("member", text("AutoScalingGroupName", g.name))
		for _, field := range hookFields {
			member.with(field, g.hooks[name].Get(field))
		}
		list.add(member)
	}
	return c.result(list), nil
}
