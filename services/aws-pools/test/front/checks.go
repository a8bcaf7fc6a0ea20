package front

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// AWS's default quotas.
const (
	maxTags         = 50
	maxUserData     = 16 << 10
	maxTemplates    = 5000
	maxFilterValues = 200
	maxVersions     = 10000
	maxGroups       = 500
	maxHooks        = 50
	maxNodegroups   = 30
	maxNodes        = 450
	maxProfiles     = 10
	maxSelectors    = 5
	maxLabels       = 5
)

// tagProblem is empty if one resource may have these tags.
func tagProblem(tags map[string]string) string {
	if len(tags) > maxTags {
		return fmt.Sprintf("a resource may have at most %d tags", maxTags)
	}
	for key, value := range tags {
		if key == "" || utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(value) > 256 || strings.HasPrefix(key, "aws:") {
			return fmt.Sprintf("the tag %q is too long, empty or reserved", key)
		}
	}
	return ""
}

// as puts another refusal in the place of one. Other errors stay as they are.
func as(err error, code, format string, args ...any) error {
	if _, ok := errors.AsType[*refusal](err); ok {
		return refuse(code, format, args...)
	}
	return err
}

// known lists, by kind, the call that fails unless a thing exists, and its parameter.
var known = map[string][3]string{
	"subnet":           {"ec2", "DescribeSubnets", "SubnetId.1"},
	"image":            {"ec2", "DescribeImages", "ImageId.1"},
	"key pair":         {"ec2", "DescribeKeyPairs", "KeyName.1"},
	"security group":   {"ec2", "DescribeSecurityGroups", "GroupId.1"},
	"instance profile": {"iam", "GetInstanceProfile", "InstanceProfileName"},
}

// lookUp returns moto's description of a thing of a known kind.
func (c *call) lookUp(kind, name string) (*node, error) {
	key, err := c.key(kind + "/" + name)
	if err == nil && c.found[key] == nil {
		how := known[kind]
		c.found[key], err = c.to(how[0], how[1], how[2], name).send()
	}
	return c.found[key], err
}

// require refuses, with that code, unless each of the names that are not empty exists.
func (c *call) require(code, kind string, names ...string) error {
	for _, name := range names {
		if name == "" {
			continue
		}
		if _, err := c.lookUp(kind, name); err != nil {
			return as(err, code, "The %s '%s' does not exist", kind, name)
		}
	}
	return nil
}

// page returns the items from a token on, and the token of those that are left.
func page[T any](items []T, token string, size int) (part []T, next string, err error) {
	start := 0
	if token != "" {
		if start, err = strconv.Atoi(strings.TrimPrefix(token, "from-")); err != nil || start < 0 {
			return nil, "", refuse("InvalidNextToken", "The token '%s' is invalid", token)
		}
	}
	if items = items[min(start, len(items)):]; len(items) > size {
		return items[:size], fmt.Sprint("from-", start+size), nil
	}
	return items, "", nil
}

// list returns the parameters PREFIX.1, PREFIX.2 and so on, or the named member of each.
func (c *call) list(prefix string, member ...string) (values []string) {
	for i := 1; ; i++ {
		name := strings.Join(append([]string{prefix, strconv.Itoa(i)}, member...), ".")
		if !c.Form.Has(name) {
			return values
		}
		values = append(values, c.Form.Get(name))
	}
}

// number returns a parameter, or fallback if it is absent.
func (c *call) number(name string, fallback int) int {
	if n, err := strconv.Atoi(c.Form.Get(name)); err == nil {
		return n
	}
	return fallback
}

func (c *call) tagsAt(prefix string) map[string]string {
	tags := map[string]string{}
	for i, key := range c.list(prefix, "Key") {
		tags[key] = c.Form.Get(fmt.Sprintf("%s.%d.Value", prefix, i+1))
	}
	return tags
}
