package front

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
)

type update struct {
	ID        string        `json:"id"`
	Status    string        `json:"status"`
	Type      string        `json:"type"`
	Params    []param       `json:"params"`
	CreatedAt float64       `json:"createdAt"`
	Errors    []updateError `json:"errors"`

	token, request string
	// apply is run if it succeeds.
	apply func(*eksCall) error
}

type param struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

type updateError struct {
	Code    string `json:"errorCode"`
	Message string `json:"errorMessage"`
}

// startUpdate starts the update that prepare returns, unless the call repeats one or must wait.
func (c *eksCall) startUpdate(prepare func(*nodegroup) (*update, error)) (eksReply, error) {
	var in struct{ ClientRequestToken string }
	n, err := c.nodegroup(c.child)
	if err := cmp.Or(err, c.decode(&in)); err != nil {
		return eksReply{}, err
	}
	for _, u := range n.updates {
		if u.token == "" || u.token != in.ClientRequestToken {
			continue
		}
		if u.request != c.Body {
			return eksReply{}, invalid("The client request token was used for another request")
		}
		return eksReply{Update: u}, nil
	}
	if n.Status != "ACTIVE" && n.Status != "DEGRADED" {
		return eksReply{}, refuse("ResourceInUseException", "Nodegroup cannot be updated as it is currently not in Active State")
	}
	u, err := prepare(n)
	if err != nil {
		return eksReply{}, err
	}
	u.ID, u.Status, u.CreatedAt, u.token, u.request = c.newID(), "InProgress", c.timestamp(), in.ClientRequestToken, c.Body
	n.updates, n.Status, n.since = append(n.updates, u), "UPDATING", c.now()
	return eksReply{Update: u}, nil
}

func (c *eksCall) endUpdate(n *nodegroup, fail bool) error {
	u := n.updates[len(n.updates)-1]
	n.Status = "ACTIVE"
	if fail {
		u.Status, u.Errors = "Failed", []updateError{{"NodeCreationFailure", cmp.Or(c.steering[n.Name].Issue, steeredToFail)}}
		return nil
	}
	u.Status = "Successful"
	return u.apply(c)
}

type configChange struct {
	Labels struct {
		AddOrUpdateLabels map[string]string
		RemoveLabels      []string
	}
	Taints           struct{ AddOrUpdateTaints, RemoveTaints []taint }
	ScalingConfig    *scaling
	UpdateConfig     *updateConfig
	NodeRepairConfig *repair
}

func hasTaint(taints []taint, t taint) bool {
	return slices.ContainsFunc(taints, func(other taint) bool { return other.Key == t.Key && other.Effect == t.Effect })
}

func (in *configChange) check() error {
	if reflect.ValueOf(*in).IsZero() {
		return invalid("The request changes nothing")
	}
	for _, key := range in.Labels.RemoveLabels {
		if _, added := in.Labels.AddOrUpdateLabels[key]; added {
			return invalid("The label %s is both added and removed", key)
		}
	}
	for _, t := range in.Taints.RemoveTaints {
		if hasTaint(in.Taints.AddOrUpdateTaints, t) {
			return invalid("The taint %s is both added and removed", t.Key)
		}
	}
	if in.UpdateConfig != nil {
		if err := in.UpdateConfig.check(); err != nil {
			return err
		}
	}
	return checkTaints(slices.Concat(in.Taints.AddOrUpdateTaints, in.Taints.RemoveTaints))
}

func (c *eksCall) updateConfig() (eksReply, error) {
	// The desired size that a change leaves out is the Auto Scaling group's present one.
	if _, err := c.describeNodegroup(); err != nil {
		return eksReply{}, err
	}
	return c.startUpdate(func(n *nodegroup) (*update, error) {
		var in configChange
		if err := cmp.Or(c.decode(&in), in.check()); err != nil {
			return nil, err
		}
		sizes := cmp.Or(in.ScalingConfig, &scaling{})
		sizes = &scaling{cmp.Or(sizes.Min, n.Scaling.Min), cmp.Or(sizes.Max, n.Scaling.Max), cmp.Or(sizes.Desired, n.Scaling.Desired)}
		return &update{Type: "ConfigUpdate", apply: func(c *eksCall) error {
			maps.DeleteFunc(n.Labels, func(key, _ string) bool { return slices.Contains(in.Labels.RemoveLabels, key) })
			maps.Copy(n.Labels, in.Labels.AddOrUpdateLabels)
			n.Taints = append(slices.DeleteFunc(n.Taints, func(t taint) bool {
				return hasTaint(in.Taints.RemoveTaints, t) || hasTaint(in.Taints.AddOrUpdateTaints, t)
			}), in.Taints.AddOrUpdateTaints...)
			n.UpdateConfig, n.Repair = cmp.Or(in.UpdateConfig, n.UpdateConfig), cmp.Or(in.NodeRepairConfig, n.Repair)
			if in.ScalingConfig == nil {
				return nil
			}
			n.Scaling = sizes
			return c.resize(n)
		}}, sizes.check()
	})
}

func (c *eksCall) updateVersion() (eksReply, error) {
	return c.startUpdate(func(n *nodegroup) (*update, error) {
		var in struct {
			Version, ReleaseVersion string
			LaunchTemplate          *templateRef
		}
		if err := c.decode(&in); err != nil {
			return nil, err
		}
		data, err := c.resolve(in.LaunchTemplate)
		version := cmp.Or(in.Version, c.cluster.version)
		release := cmp.Or(in.ReleaseVersion, latestRelease(version))
		switch custom := n.AMIType == "CUSTOM"; {
		case err != nil:
			return nil, err
		case in.LaunchTemplate != nil && (n.Template == nil || n.Template.ID != in.LaunchTemplate.ID):
			return nil, invalid("A node group keeps the launch template that it was created with")
		case custom && (in.Version != "" || in.ReleaseVersion != "" || data.at("imageId").Text == ""):
			return nil, invalid("A node group with a custom image is updated by a launch template version with an image, and nothing else")
		case custom:
			release = data.at("imageId").Text
		case minor(version) < minor(n.Version) || minor(version) > minor(c.cluster.version):
			return nil, invalid("Version %s must lie between the node group's, %s, and the cluster's, %s", version, n.Version, c.cluster.version)
		case in.ReleaseVersion != "":
			err = checkRelease(release, version, n.AMIType)
		}
		params := []param{{"Version", version}, {"ReleaseVersion", release}}
		if to := in.LaunchTemplate; to != nil {
			params = append(params, param{"LaunchTemplateName", to.Name}, param{"LaunchTemplateVersion", to.Version})
		}
		return &update{Type: "VersionUpdate", Params: params, apply: func(c *eksCall) error {
			n.Version, n.ReleaseVersion, n.Template = version, release, cmp.Or(in.LaunchTemplate, n.Template)
			return c.roll(n)
		}}, err
	})
}

func (c *eksCall) listUpdates() (reply eksReply, err error) {
	n, err := c.nodegroup(c.Form.Get("nodegroupName"))
	if err != nil {
		return reply, err
	}
	var ids []string
	for _, u := range n.updates {
		ids = append(ids, u.ID)
	}
	reply.UpdateIDs, reply.NextToken, err = c.page(ids)
	return reply, err
}

func (c *eksCall) describeUpdate() (eksReply, error) {
	n, err := c.nodegroup(c.Form.Get("nodegroupName"))
	if err != nil {
		return eksReply{}, err
	}
	if i := slices.IndexFunc(n.updates, func(u *update) bool { return u.ID == c.child }); i >= 0 {
		return eksReply{Update: n.updates[i]}, nil
	}
	return eksReply{}, refuse("ResourceNotFoundException", "No update found for ID: %s", c.child)
}
