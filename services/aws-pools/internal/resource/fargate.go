package resource

// FargateProfile is a Fargate profile of an EKS cluster.
type FargateProfile struct {
	Name string `json:"-"`
	// Cluster is the name of the EKS cluster.
	Cluster   string            `json:"cluster"`
	Subnets   []string          `json:"subnets"`
	Selectors []PodSelector     `json:"selectors"`
	Tags      map[string]string `json:"tags"`
	RoleARN   string            `json:"podExecutionRole"`

	// The rest is what EKS reports.
	ARN    string `json:"arn,omitempty"`
	Status string `json:"status,omitempty"`
	// Issues are EKS's words on what is wrong with the profile.
	Issues []string `json:"issues,omitempty"`
}

// PodSelector picks the pods of a namespace that have all its labels.
type PodSelector struct {
	Namespace string            `json:"namespace"`
	Labels    map[string]string `json:"labels,omitempty"`
}
