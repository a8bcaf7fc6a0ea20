package front

import (
	"maps"
	"slices"
	"time"
)

type profile struct {
	Name      string   `json:"fargateProfileName"`
	ARN       string   `json:"fargateProfileArn"`
	Cluster   string   `json:"clusterName"`
	CreatedAt float64  `json:"createdAt"`
	Role      string   `json:"podExecutionRoleArn"`
	Subnets   []string `json:"subnets"`
	Selectors []struct {
		Namespace string            `json:"namespace"`
		Labels    map[string]string `json:"labels,omitempty"`
	} `json:"selectors"`
	Status string            `json:"status"`
	Tags   map[string]string `json:"tags"`
	Health health            `json:"health"`

	token string
	since time.Time
}

func (p *profile) changing() bool { return p.Status == "CREATING" || p.Status == "DELETING" }

func (c *eksCall) advanceProfiles() {
	for name, p := range c.cluster.profiles {
		steering := c.steering[name]
		switch {
		case !p.changing() || !c.due(name, p.since, transitionTime):
		case steering.Fail:
			p.Status = failed[p.Status]
		case p.Status == "CREATING":
			p.Status = "ACTIVE"
		default:
			delete(c.cluster.profiles, name)
		}
		p.Health = healthOf(steering.Issue)
	}
}

var failed = map[string]string{"CREATING": "CREATE_FAILED", "DELETING": "DELETE_FAILED"}

// awaitTurn refuses unless every profile of the cluster is at rest.
func (c *eksCall) awaitTurn() error {
	for _, p := range c.cluster.profiles {
		if p.changing() {
			return refuse("ResourceInUseException", "Cluster %s has Fargate profile %s in status %s", c.cluster.name, p.Name, p.Status)
		}
	}
	return nil
}

func (c *eksCall) createProfile() (eksReply, error) {
	var in struct {
		profile

		ClientRequestToken string
	}
	if err := c.decode(&in); err != nil {
		return eksReply{}, err
	}
	p := &in.profile
	if old := c.cluster.profiles[p.Name]; old != nil && old.token != "" && old.token == in.ClientRequestToken {
		return eksReply{FargateProfile: old}, nil
	} else if old != nil {
		return eksReply{}, refuse("ResourceInUseException", "A Fargate Profile already exists with this name in this cluster.")
	}
	if err := c.checkProfile(p); err != nil {
		return eksReply{}, err
	}
	if err := c.awaitTurn(); err != nil {
		return eksReply{}, err
	}
	p.ARN, p.Cluster, p.CreatedAt, p.Tags = c.childARN("fargateprofile", p.Name), c.cluster.name, c.timestamp(), merged(p.Tags, nil)
	p.Status, p.since, p.token = "CREATING", c.now(), in.ClientRequestToken
	c.cluster.profiles[p.Name] = p
	return eksReply{FargateProfile: p}, nil
}

func (c *eksCall) checkProfile(p *profile) error {
	switch {
	case len(c.cluster.profiles) >= maxProfiles:
		return refuse("ResourceLimitExceededException", "A cluster may have at most %d Fargate profiles", maxProfiles)
	case len(p.Name) > 100 || !eksName.MatchString(p.Name):
		return invalid("%q is not a valid name for a Fargate profile", p.Name)
	case len(p.Selectors) == 0 || len(p.Selectors) > maxSelectors:
		return invalid("A Fargate profile needs 1 to %d selectors", maxSelectors)
	case tagProblem(p.Tags) != "":
		return invalid("%s", tagProblem(p.Tags))
	}
	for _, selector := range p.Selectors {
		if selector.Namespace == "" || len(selector.Labels) > maxLabels {
			return invalid("A selector needs a namespace, and may have at most %d labels", maxLabels)
		}
	}
	if err := c.require("InvalidParameterException", "subnet", p.Subnets...); err != nil {
		return err
	}
	return c.checkRole(p.Role, "eks-fargate-pods.amazonaws.com")
}

func (c *eksCall) describeProfile() (eksReply, error) {
	p := c.cluster.profiles[c.child]
	if p == nil {
		return eksReply{}, refuse("ResourceNotFoundException", "No Fargate Profile found with name: %s.", c.child)
	}
	return eksReply{FargateProfile: p}, nil
}

func (c *eksCall) listProfiles() (reply eksReply, err error) {
	reply.ProfileNames, reply.NextToken, err = c.page(slices.Sorted(maps.Keys(c.cluster.profiles)))
	return reply, err
}

func (c *eksCall) deleteProfile() (eksReply, error) {
	reply, err := c.describeProfile()
	if err != nil || reply.FargateProfile.Status == "DELETING" {
		return reply, err
	}
	if err := c.awaitTurn(); err != nil {
		return reply, err
	}
	reply.FargateProfile.Status, reply.FargateProfile.since = "DELETING", c.now()
	return reply, nil
}
