package front

import (
	"fmt"
	"slices"
)

// template is what moto cannot keep of a launch template. Its maps are by version number.
type template struct {
	// userData is kept from moto, where it makes every later launch fail.
	userData map[string]string
	deleted  map[string]bool
	// replies are by client token.
	replies map[string]*node
}

func (c *call) template(id string) *template {
	if c.templates[id] == nil {
		c.templates[id] = &template{userData: map[string]string{}, deleted: map[string]bool{}, replies: map[string]*node{}}
	}
	return c.templates[id]
}

func (c *call) createVersion() (*node, error) {
	token := c.form.Get("ClientToken")
	if reply, ok := c.template(c.form.Get("LaunchTemplateId")).replies[token]; ok && token != "" {
		return reply, nil
	}
	const field = "LaunchTemplateData.UserData"
	userData := c.form.Get(field)
	c.form.Del(field)
	reply, err := c.send(c.form)
	if err != nil {
		return nil, err
	}
	version := reply.at("launchTemplateVersion")
	t := c.template(version.at("launchTemplateId").Text)
	t.userData[version.at("versionNumber").Text], t.replies[token] = userData, reply
	return reply, nil
}

func (c *call) deleteVersions() (*node, error) {
	t := c.template(c.form.Get("LaunchTemplateId"))
	for i := 1; c.form.Has(fmt.Sprint("LaunchTemplateVersion.", i)); i++ {
		t.deleted[c.form.Get(fmt.Sprint("LaunchTemplateVersion.", i))] = true
	}
	return element("DeleteLaunchTemplateVersionsResponse"), nil
}

func (c *call) describeVersions() (*node, error) {
	// moto cuts the list at this length, and counts the versions that we hide.
	c.form.Set("MaxResults", "10000")
	reply, err := c.send(c.form)
	if err != nil {
		return nil, err
	}
	versions := reply.at("launchTemplateVersionSet")
	versions.Children = slices.DeleteFunc(versions.Children, func(version *node) bool {
		t, number := c.template(version.at("launchTemplateId").Text), version.at("versionNumber").Text
		if userData := t.userData[number]; userData != "" {
			version.at("launchTemplateData").put(text("userData", userData))
		}
		// moto puts the template's own tags into its first version.
		tags := version.at("launchTemplateData", "tagSpecificationSet")
		tags.Children = slices.DeleteFunc(tags.Children, func(spec *node) bool { return spec.at("resourceType").Text == "launch-template" })
		return t.deleted[number]
	})
	return reply, nil
}

// describeTemplates gives each template its present tags. moto gives those it was made with.
func (c *call) describeTemplates() (*node, error) {
	reply, err := c.send(c.form)
	if err != nil {
		return nil, err
	}
	for _, t := range reply.at("launchTemplates").Children {
		tags, err := c.ask("DescribeTags", "Filter.1.Name", "resource-id", "Filter.1.Value.1", t.at("launchTemplateId").Text)
		if err != nil {
			return nil, err
		}
		t.put(element("tagSet", tags.at("tagSet").Children...))
	}
	return reply, nil
}
