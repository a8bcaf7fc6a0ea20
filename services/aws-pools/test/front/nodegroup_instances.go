package front

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"
)

// advanceNodegroups ends the transitions that are due.
func (c *eksCall) advanceNodegroups() {
	for name, n := range c.cluster.nodegroups {
		steering := c.steering[name]
		var err error
		switch {
		case !strings.HasSuffix(n.Status, "ING") || !c.due(name, n.since, transitionTime):
		case n.Status == "UPDATING":
			err = c.endUpdate(n, steering.Fail)
		case steering.Fail:
			n.Status = failed[n.Status]
		case n.Status == "CREATING":
			err = c.launch(n)
		default:
			err = c.dismantle(n)
		}
		if err != nil {
			// It is the node group's trouble, and not that of the call that happened to come by.
			n.Status, steering.Issue = cmp.Or(failed[n.Status], "DEGRADED"), err.Error()
		}
		switch n.Health = healthOf(steering.Issue); {
		case strings.HasSuffix(n.Status, "_FAILED"):
			n.failure = cmp.Or(steering.Issue, n.failure, steeredToFail)
			n.Health = healthOf(n.failure)
		case n.Status == "ACTIVE" && steering.Issue != "":
			n.Status = "DEGRADED"
		case n.Status == "DEGRADED" && steering.Issue == "":
			n.Status = "ACTIVE"
		}
	}
}

const steeredToFail = "failed, as the test asked"

// launchData is the data of the template that EKS keeps for itself: a copy of the user's,
// so that deleting that does not stop the node group.
func (c *eksCall) launchData(n *nodegroup) ([]string, error) {
	data := &node{}
	if n.Template != nil {
		version, err := c.templateVersion(n.Template.ID, "", n.Template.Version)
		if _, gone := errors.AsType[*refusal](err); err != nil && !gone {
			return nil, err
		} else if !gone {
			data = version.at("launchTemplateData")
		}
	}
	return []string{
		"LaunchTemplateName", n.group, "LaunchTemplateData.ImageId", cmp.Or(data.at("imageId").Text, EKSImage),
		"LaunchTemplateData.InstanceType", cmp.Or(data.at("instanceType").Text, strings.Join(n.InstanceTypes[:min(1, len(n.InstanceTypes))], ""), "t3.medium"),
	}, nil
}

func (c *eksCall) launch(n *nodegroup) error {
	n.group = "eks-" + n.Name + "-" + path.Base(n.ARN)
	data, err := c.launchData(n)
	if err != nil {
		return err
	}
	if _, err := c.to("ec2", "CreateLaunchTemplate", data...).createTemplate(); err != nil {
		return err
	}
	parameters := append(n.Scaling.parameters(), "AutoScalingGroupName", n.group, "VPCZoneIdentifier", strings.Join(n.Subnets, ","),
		"LaunchTemplate.LaunchTemplateName", n.group, "LaunchTemplate.Version", "$Latest")
	for i, tag := range [][2]string{
		{"eks:cluster-name", n.Cluster}, {"eks:nodegroup-name", n.Name}, {"kubernetes.io/cluster/" + n.Cluster, "owned"},
		{"k8s.io/cluster-autoscaler/enabled", "true"}, {"k8s.io/cluster-autoscaler/" + n.Cluster, "owned"},
	} {
		prefix := fmt.Sprintf("Tags.member.%d.", i+1)
		parameters = append(parameters, prefix+"Key", tag[0], prefix+"Value", tag[1], prefix+"PropagateAtLaunch", "true",
			prefix+"ResourceId", n.group, prefix+"ResourceType", "auto-scaling-group")
	}
	if _, err := c.to("autoscaling", "CreateAutoScalingGroup", parameters...).createGroup(); err != nil {
		return err
	}
	n.Status, n.Resources = "ACTIVE", &resources{Groups: []map[string]string{{"name": n.group}}}
	return nil
}

func (c *eksCall) resize(n *nodegroup) error {
	_, err := c.to("autoscaling", "UpdateAutoScalingGroup", append(n.Scaling.parameters(), "AutoScalingGroupName", n.group)...).updateGroup()
	return err
}

// roll replaces all of a node group's instances.
func (c *eksCall) roll(n *nodegroup) error {
	data, err := c.launchData(n)
	if err != nil {
		return err
	}
	if _, err := c.to("ec2", "CreateLaunchTemplateVersion", data...).createVersion(); err != nil {
		return err
	}
	return c.to("autoscaling", "", "AutoScalingGroupName", n.group).replaceInstances()
}

func (c *eksCall) dismantle(n *nodegroup) error {
	if n.group != "" {
		_, groupErr := c.to("autoscaling", "DeleteAutoScalingGroup", "AutoScalingGroupName", n.group, "ForceDelete", "true").removeGroup()
		_, templateErr := c.to("ec2", "DeleteLaunchTemplate", "LaunchTemplateName", n.group).deleteTemplate()
		for _, err := range []error{groupErr, templateErr} {
			// A test may have deleted either.
			if _, gone := errors.AsType[*refusal](err); err != nil && !gone {
				return err
			}
		}
	}
	delete(c.cluster.nodegroups, n.Name)
	return nil
}
