package resource

// Hook is a lifecycle hook of an Auto Scaling group.
type Hook struct {
	Name             string `json:"name"`
	Transition       string `json:"transition"`
	HeartbeatSeconds int32  `json:"heartbeatSeconds"`
	DefaultResult    string `json:"defaultResult"`
	TargetARN        string `json:"notificationTargetARN,omitempty"`
	RoleARN          string `json:"roleARN,omitempty"`
	Metadata         string `json:"notificationMetadata,omitempty"`
}

// HookChange is what to do to a group's hooks, in the order of its fields.
type HookChange struct {
	Delete []string
	Put    []Hook
}

// Empty reports whether there is nothing to do.
func (c HookChange) Empty() bool { return len(c.Put)+len(c.Delete) == 0 }
