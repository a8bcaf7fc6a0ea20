package front

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// template is the front's copy of a launch template. moto gets every write, since it
// launches from its own, and no read.
type template struct {
	id, name, created, creator string
	tags                       map[string]string
	// versions are oldest first. Numbers are never used twice, so made may be above the last.
	versions         []*version
	made, theDefault int
	// requests are by client token.
	requests map[string]request
}

type request struct {
	parameters string
	reply      *node
}

// replay returns the reply to an earlier call with the same client token, or nil.
func (c *call) replay(t *template) (*node, error) {
	token := c.Form.Get("ClientToken")
	if len(token) > 128 {
		return nil, refuse("InvalidParameterValue", "ClientToken may have at most 128 characters")
	}
	if t == nil || token == "" {
		return nil, nil
	}
	earlier, seen := t.requests[token]
	if seen && earlier.parameters != c.Body {
		return nil, refuse("IdempotentParameterMismatch", "The client token was used with other parameters")
	}
	return earlier.reply, nil
}

func (t *template) latest() *version { return t.versions[len(t.versions)-1] }

func (t *template) describe(name string) *node {
	tags := element("tagSet")
	for _, key := range slices.Sorted(maps.Keys(t.tags)) {
		tags.add(element("item", text("key", key), text("value", t.tags[key])))
	}
	return element(name, text("launchTemplateId", t.id), text("launchTemplateName", t.name), text("createTime", t.created), text("createdBy", t.creator),
		text("defaultVersionNumber", fmt.Sprint(t.theDefault)), text("latestVersionNumber", fmt.Sprint(t.latest().number)), tags)
}

// inRegion returns, by name, those of the caller's account and region.
func inRegion[T any](c *call, all map[string]T) (found []T, err error) {
	prefix, err := c.key("")
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if strings.HasPrefix(key, prefix) {
			found = append(found, all[key])
		}
	}
	return found, err
}

func (c *call) findTemplate(id, name string) (*template, error) {
	all, err := inRegion(c, c.templates)
	i := slices.IndexFunc(all, func(t *template) bool { return t.id == id || t.name == name })
	switch {
	case err != nil:
		return nil, err
	case (id == "") == (name == ""):
		return nil, refuse("InvalidParameterCombination", "Either provide launch template ID or launch template name")
	case i >= 0:
		return all[i], nil
	case id != "":
		return nil, refuse("InvalidLaunchTemplateId.NotFound", "The specified launch template, with template ID %s, does not exist.", id)
	}
	return nil, refuse("InvalidLaunchTemplateName.NotFoundException", "The specified launch template, with template name %s, does not exist.", name)
}

func (c *call) template() (*template, error) {
	return c.findTemplate(c.Form.Get("LaunchTemplateId"), c.Form.Get("LaunchTemplateName"))
}

var templateName = regexp.MustCompile(`^[a-zA-Z0-9().\-/_]{3,128}$`)

func (c *call) createTemplate() (*node, error) {
	name, tags := c.Form.Get("LaunchTemplateName"), c.tagsAt("TagSpecification.1.Tag")
	key, err := c.key(name)
	if err != nil {
		return nil, err
	}
	if reply, err := c.replay(c.templates[key]); reply != nil || err != nil {
		return reply, err
	}
	switch all, _ := inRegion(c, c.templates); {
	case !templateName.MatchString(name):
		return nil, refuse("InvalidLaunchTemplateName.MalformedException", "A launch template's name has 3 to 128 letters, digits and ( ) . - / _")
	case len(all) >= maxTemplates:
		return nil, refuse("LaunchTemplateLimitExceeded", "A region may have at most %d launch templates", maxTemplates)
	case tagProblem(tags) != "":
		return nil, refuse("InvalidParameterValue", "%s", tagProblem(tags))
	}
	first, reply, err := c.sendData()
	if err != nil {
		return nil, err
	}
	made := reply.at("launchTemplate")
	t := &template{
		id: made.at("launchTemplateId").Text, name: name, created: made.at("createTime").Text, creator: made.at("createdBy").Text,
		tags: tags, theDefault: 1, requests: map[string]request{},
	}
	described, err := c.to("ec2", "DescribeLaunchTemplateVersions", "LaunchTemplateId", t.id).send()
	if err != nil {
		return nil, err
	}
	t.add(first, described.at("launchTemplateVersionSet", "item"))
	c.templates[key], t.requests[c.Form.Get("ClientToken")] = t, request{c.Body, reply}
	return reply, nil
}

func (c *call) deleteTemplate() (*node, error) {
	t, err := c.template()
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(c.templates, func(_ string, other *template) bool { return other == t })
	return c.send()
}

func (c *call) modifyTemplate() (*node, error) {
	t, err := c.template()
	if err != nil {
		return nil, err
	}
	v, err := t.version(cmp.Or(c.Form.Get("SetDefaultVersion"), "$Default"))
	if err != nil {
		return nil, err
	}
	t.theDefault = v.number
	c.Form.Set("SetDefaultVersion", fmt.Sprint(v.number))
	_, err = c.send()
	return element("ModifyLaunchTemplateResponse", t.describe("launchTemplate")), err
}

func (c *call) describeTemplates() (*node, error) {
	found, err := inRegion(c, c.templates)
	if err != nil {
		return nil, err
	}
	ids, names := c.list("LaunchTemplateId"), c.list("LaunchTemplateName")
	for _, id := range ids {
		if _, err := c.findTemplate(id, ""); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		if _, err := c.findTemplate("", name); err != nil {
			return nil, err
		}
	}
	if len(ids)+len(names) > 0 {
		found = slices.DeleteFunc(found, func(t *template) bool { return !slices.Contains(ids, t.id) && !slices.Contains(names, t.name) })
	}
	for i, filter := range c.list("Filter", "Name") {
		values := c.list(fmt.Sprintf("Filter.%d.Value", i+1))
		if len(values) > maxFilterValues {
			return nil, refuse("FilterLimitExceeded", "A call may have at most %d filter values", maxFilterValues)
		}
		if !hasAnyPrefix(filter, "launch-template-name", "tag:", "tag-key") {
			return nil, refuse("InvalidParameterValue", "The filter '%s' is invalid", filter)
		}
		found = slices.DeleteFunc(found, func(t *template) bool { return !matchesAny(values, t.filtered(filter)...) })
	}
	var items []*node
	for _, t := range found {
		items = append(items, t.describe("item"))
	}
	return c.ec2Page("launchTemplates", items)
}

// filtered returns the values that a filter looks at.
func (t *template) filtered(filter string) []string {
	key, byTag := strings.CutPrefix(filter, "tag:")
	switch value, tagged := t.tags[key]; {
	case byTag && tagged:
		return []string{value}
	case byTag:
		return nil
	case filter == "tag-key":
		return slices.Collect(maps.Keys(t.tags))
	}
	return []string{t.name}
}

// matchesAny takes * and ? as EC2's filters do: they match a slash too.
func matchesAny(patterns []string, values ...string) bool {
	plain := strings.NewReplacer("/", "\x00", "[", "\x01")
	for _, pattern := range patterns {
		for _, value := range values {
			if matched, _ := path.Match(plain.Replace(pattern), plain.Replace(value)); matched {
				return true
			}
		}
	}
	return false
}

func (c *call) ec2Page(name string, items []*node) (*node, error) {
	size := c.number("MaxResults", 200)
	if size < 1 || size > 200 {
		return nil, refuse("InvalidParameterValue", "MaxResults must be between 1 and 200")
	}
	items, next, err := page(items, c.Form.Get("NextToken"), size)
	return element(c.Action+"Response", element(name, items...)).with("nextToken", next), err
}

// tagTemplates follows CreateTags and DeleteTags, which are for resources of any kind.
func (c *call) tagTemplates() (*node, error) {
	changed := map[*template]map[string]string{}
	for _, id := range c.list("ResourceId") {
		if !strings.HasPrefix(id, "lt-") {
			continue
		}
		t, err := c.findTemplate(id, "")
		if err != nil {
			return nil, err
		}
		named := c.tagsAt("Tag")
		changed[t] = merged(t.tags, named)
		if c.Action == "DeleteTags" {
			// With no keys all tags go, and one with a value goes only if it has that value.
			changed[t] = maps.Clone(t.tags)
			maps.DeleteFunc(changed[t], func(key, value string) bool {
				only, listed := named[key]
				return len(named) == 0 || listed && (only == "" || only == value)
			})
		}
		if problem := tagProblem(changed[t]); problem != "" {
			return nil, refuse("TagLimitExceeded", "%s", problem)
		}
	}
	reply, err := c.send()
	if err != nil {
		return nil, err
	}
	for t, tags := range changed {
		t.tags = tags
	}
	return reply, nil
}
