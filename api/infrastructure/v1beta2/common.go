package v1beta2

import "time"

// Duration is a length of time such as "90s" or "1h30m". It is text because
// the schemas accept any text, and one object that could not be decoded would
// make every list of its kind fail.
type Duration string

// Parse returns the length of time, which is zero for an empty Duration.
func (d Duration) Parse() (time.Duration, error) {
	if d == "" {
		return 0, nil
	}
	return time.ParseDuration(string(d))
}

// Tags are the keys and values of AWS tags.
type Tags map[string]string

// AWSResourceReference picks AWS resources, either by ID or by filters.
type AWSResourceReference struct {
	// ID is the resource's ID.
	ID string `json:"id,omitempty"`
	// Filters must all match.
	Filters []Filter `json:"filters,omitempty"`
}

// Filter is a filter of EC2's Describe calls.
type Filter struct {
	// Name is the attribute to test, such as "tag:team".
	Name string `json:"name"`
	// Values are the alternatives that match.
	Values []string `json:"values"`
}

// SubnetType narrows the subnets of a zone.
// +kubebuilder:validation:Enum=public;private;all
type SubnetType string

// The subnet types.
const (
	SubnetTypePublic  SubnetType = "public"
	SubnetTypePrivate SubnetType = "private"
	SubnetTypeAll     SubnetType = "all"
)

// LifecycleHook holds instances back as they launch or terminate.
type LifecycleHook struct {
	// Name is unique within the group.
	Name string `json:"name"`
	// LifecycleTransition is the moment at which an instance is held.
	// +kubebuilder:validation:Enum="autoscaling:EC2_INSTANCE_LAUNCHING";"autoscaling:EC2_INSTANCE_TERMINATING"
	LifecycleTransition string `json:"lifecycleTransition"`
	// HeartbeatTimeout is how long an instance is held. The default is an hour.
	// +kubebuilder:validation:Format=duration
	HeartbeatTimeout Duration `json:"heartbeatTimeout,omitempty"`
	// DefaultResult is what happens on timeout. The default is ABANDON.
	// +kubebuilder:validation:Enum=CONTINUE;ABANDON
	DefaultResult string `json:"defaultResult,omitempty"`
	// NotificationTargetARN is the queue or topic to notify. It needs roleARN.
	NotificationTargetARN string `json:"notificationTargetARN,omitempty"`
	// RoleARN is the role that may publish to the target.
	RoleARN string `json:"roleARN,omitempty"`
	// NotificationMetadata is sent with each notification.
	NotificationMetadata string `json:"notificationMetadata,omitempty"`
}
