package front

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	dataPrefix    = "LaunchTemplateData."
	userDataField = dataPrefix + "UserData"
)

type version struct {
	number int
	// parameters are those of its data, for a later version to inherit.
	parameters url.Values
	described  *node
}

// version finds one by number, or as $Latest or $Default.
func (t *template) version(name string) (*version, error) {
	number, _ := strconv.Atoi(name)
	number = cmp.Or(number, map[string]int{"$Latest": t.latest().number, "$Default": t.theDefault}[name])
	if i := slices.IndexFunc(t.versions, func(v *version) bool { return v.number == number }); i >= 0 {
		return t.versions[i], nil
	}
	return nil, refuse("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s for template %s", name, t.id)
}

// templateVersion describes the version that a group or node group names.
func (c *call) templateVersion(id, name, number string) (*node, error) {
	t, err := c.findTemplate(id, name)
	if err != nil {
		return nil, err
	}
	v, err := t.version(cmp.Or(number, "$Default"))
	if err != nil {
		return nil, err
	}
	return v.described, nil
}

// sendData checks a call's launch template data, and sends the call less its user data,
// which in moto makes every later launch fail.
func (c *call) sendData() (*version, *node, error) {
	v := &version{parameters: maps.Clone(c.Form)}
	maps.DeleteFunc(v.parameters, func(name string, _ []string) bool { return !strings.HasPrefix(name, dataPrefix) })
	if data, err := base64.StdEncoding.DecodeString(c.Form.Get(userDataField)); err != nil || len(data) > maxUserData {
		return nil, nil, refuse("InvalidUserData.Malformed", "User data must be base64, and is limited to %d bytes", maxUserData)
	}
	if len(c.Form.Get("VersionDescription")) > 255 {
		return nil, nil, refuse("InvalidParameterValue", "VersionDescription may have at most 255 characters")
	}
	for i := range c.list(dataPrefix+"TagSpecification", "ResourceType") {
		if problem := tagProblem(c.tagsAt(fmt.Sprintf("%sTagSpecification.%d.Tag", dataPrefix, i+1))); problem != "" {
			return nil, nil, refuse("InvalidParameterValue", "%s", problem)
		}
	}
	c.Form.Del(userDataField)
	reply, err := c.send()
	return v, reply, err
}

// add stores a version as moto described it, less moto's mistakes.
func (t *template) add(v *version, described *node) {
	data := described.at("launchTemplateData")
	data.with("userData", v.parameters.Get(userDataField))
	// moto puts the template's own tags into its first version.
	tags := data.at("tagSpecificationSet")
	tags.Children = slices.DeleteFunc(tags.Children, func(spec *node) bool { return spec.at("resourceType").Text == "launch-template" })
	t.made++
	v.number, v.described = t.made, described
	t.versions = append(t.versions, v)
}

func (c *call) createVersion() (*node, error) {
	t, err := c.template()
	if err != nil {
		return nil, err
	}
	if reply, err := c.replay(t); reply != nil || err != nil {
		return reply, err
	}
	if len(t.versions) >= maxVersions {
		return nil, refuse("VersionLimitExceeded", "A launch template may have at most %d versions", maxVersions)
	}
	if c.Form.Has("SourceVersion") {
		source, err := t.version(c.Form.Get("SourceVersion"))
		if err != nil {
			return nil, err
		}
		c.inherit(source)
	}
	v, reply, err := c.sendData()
	if err != nil {
		return nil, err
	}
	t.add(v, reply.at("launchTemplateVersion"))
	t.requests[c.Form.Get("ClientToken")] = request{c.Body, reply}
	return reply, nil
}

// inherit takes each member of the source's data that the call does not give.
func (c *call) inherit(source *version) {
	member := func(name string) string { return strings.Split(strings.TrimPrefix(name, dataPrefix), ".")[0] }
	given := map[string]bool{}
	for name := range c.Form {
		given[member(name)] = given[member(name)] || strings.HasPrefix(name, dataPrefix)
	}
	for name, values := range source.parameters {
		if !given[member(name)] {
			c.Form[name] = values
		}
	}
}

func (c *call) deleteVersions() (*node, error) {
	t, err := c.template()
	if err != nil {
		return nil, err
	}
	numbers := c.list("LaunchTemplateVersion")
	if len(numbers) == 0 || len(numbers) > 200 {
		return nil, refuse("InvalidParameterValue", "A call deletes 1 to 200 versions")
	}
	deleted, kept := element("successfullyDeletedLaunchTemplateVersionSet"), element("unsuccessfullyDeletedLaunchTemplateVersionSet")
	for _, number := range numbers {
		item := element("item", text("launchTemplateId", t.id), text("launchTemplateName", t.name), text("versionNumber", number))
		switch v, err := t.version(number); {
		case err != nil:
			kept.add(item.add(element("responseError", text("code", "launchTemplateVersionDoesNotExist"), text("message", "The version does not exist."))))
		case v.number == t.theDefault:
			kept.add(item.add(element("responseError", text("code", "unexpectedError"), text("message", "The default version cannot be deleted."))))
		default:
			t.versions = slices.DeleteFunc(t.versions, func(other *version) bool { return other == v })
			deleted.add(item)
		}
	}
	return element("DeleteLaunchTemplateVersionsResponse", deleted, kept), nil
}

func (c *call) describeVersions() (*node, error) {
	names := c.list("LaunchTemplateVersion")
	templates, err := inRegion(c, c.templates)
	if c.Form.Has("LaunchTemplateId") || c.Form.Has("LaunchTemplateName") {
		templates = make([]*template, 1)
		templates[0], err = c.template()
	} else if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, "$") }) {
		err = refuse("MissingParameter", "Without a launch template, the versions must be $Latest or $Default")
	}
	if err != nil {
		return nil, err
	}
	var items []*node
	for _, t := range templates {
		var chosen []*version
		for _, name := range names {
			v, err := t.version(name)
			if err != nil {
				return nil, err
			}
			chosen = append(chosen, v)
		}
		for _, v := range t.versions {
			if (len(names) == 0 || slices.Contains(chosen, v)) && v.number >= c.number("MinVersion", 0) && v.number <= c.number("MaxVersion", t.made) {
				items = append(items, element("item", slices.Clone(v.described.Children)...).with("defaultVersion", fmt.Sprint(v.number == t.theDefault)))
			}
		}
	}
	return c.ec2Page("launchTemplateVersionSet", items)
}

// checkLaunchable refuses data that names something unknown. EC2 stores such data, and
// only what launches from it objects.
func (c *call) checkLaunchable(code string, data *node) error {
	return cmp.Or(
		c.require(code, "image", data.at("imageId").Text), c.require(code, "key pair", data.at("keyName").Text),
		c.require(code, "instance profile", data.at("iamInstanceProfile", "name").Text),
		c.require(code, "security group", data.at("securityGroupIdSet").texts()...))
}
