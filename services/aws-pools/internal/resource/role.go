package resource

// Role is an IAM role.
type Role struct {
	Name     string `json:"-"`
	ARN      string `json:"arn,omitempty"`
	Path     string `json:"path,omitempty"`
	Boundary string `json:"permissionsBoundary,omitempty"`
	// Trust is the policy that says who may assume the role, as JSON.
	Trust string            `json:"trustPolicy"`
	Tags  map[string]string `json:"tags"`
	// Policies are the ARNs of the attached policies.
	Policies []string `json:"policies"`
}
