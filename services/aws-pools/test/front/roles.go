package front

import (
	"net/url"
	"path"
	"regexp"
	"strings"
)

var externalID = regexp.MustCompile(`"sts:ExternalId"\s*:\s*"([^"]*)"`)

// assumeRole checks the duration, and the external ID of a role that the caller's account
// has. Any other role passes, so that a test can reach another account without setting it up.
func (c *call) assumeRole() (*node, error) {
	// Only temporary keys start with ASIA.
	if seconds := c.number("DurationSeconds", 3600); seconds < 900 || seconds > 43200 || seconds > 3600 && strings.HasPrefix(c.AccessKey, "ASIA") {
		return nil, refuse("ValidationError", "DurationSeconds must be 900 to 43200, and at most 3600 for a role assumed by role chaining")
	}
	arn := c.Form.Get("RoleArn")
	if reply, err := c.to("iam", "GetRole", "RoleName", path.Base(arn)).send(); err == nil {
		role := reply.at("GetRoleResult", "Role")
		trust, _ := url.PathUnescape(role.at("AssumeRolePolicyDocument").Text)
		if want := externalID.FindStringSubmatch(trust); want != nil && role.at("Arn").Text == arn && want[1] != c.Form.Get("ExternalId") {
			return nil, refuse("AccessDenied", "The caller is not authorized to perform: sts:AssumeRole on resource: %s", arn)
		}
	}
	return c.send()
}
