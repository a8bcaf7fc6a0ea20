// Package ocm reads and writes the node pools of OpenShift Cluster Manager (OCM), which runs
// ROSA clusters. Red Hat's own SDK is left out: it is generated for the whole of OCM's API,
// and would be linked for eight calls.
package ocm

import "time"

// NodePool is a node pool, or a change to one. In a change, nil leaves a list or map alone
// and an empty one clears it.
type NodePool struct {
	Kind             string            `json:"kind,omitempty"`
	ID               string            `json:"id,omitempty"`
	Replicas         *int32            `json:"replicas,omitempty"`
	Autoscaling      *Autoscaling      `json:"autoscaling,omitempty"`
	AutoRepair       *bool             `json:"auto_repair,omitempty"`
	AvailabilityZone string            `json:"availability_zone,omitempty"`
	Subnet           string            `json:"subnet,omitempty"`
	Labels           map[string]string `json:"labels,omitzero"`
	Taints           []Taint           `json:"taints,omitzero"`
	TuningConfigs    []string          `json:"tuning_configs,omitzero"`
	ImageType        string            `json:"image_type,omitempty"`
	Version          Version           `json:"version,omitzero"`
	AWS              AWSNodePool       `json:"aws_node_pool,omitzero"`
	DrainGracePeriod *Period           `json:"node_drain_grace_period,omitempty"`
	Rollout          Rollout           `json:"management_upgrade,omitzero"`
	Status           Status            `json:"status,omitzero"`
}

type Autoscaling struct {
	Min int32 `json:"min_replica"`
	Max int32 `json:"max_replica"`
}

type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Effect string `json:"effect"`
}

type Version struct {
	// ID is like openshift-v4.18.3-candidate, and RawID like 4.18.3.
	ID                string   `json:"id,omitempty"`
	RawID             string   `json:"raw_id,omitempty"`
	AvailableUpgrades []string `json:"available_upgrades,omitempty"`
}

type AWSNodePool struct {
	InstanceType   string            `json:"instance_type,omitempty"`
	Tags           map[string]string `json:"tags,omitempty"`
	SecurityGroups []string          `json:"additional_security_group_ids,omitempty"`
	RootVolume     Volume            `json:"root_volume,omitzero"`
	Reservation    Reservation       `json:"capacity_reservation,omitzero"`
}

type Volume struct {
	// Size is in GiB.
	Size int `json:"size"`
}

type Reservation struct {
	ID string `json:"id"`
}

type Period struct {
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
}

// Minutes is zero for nil.
func (p *Period) Minutes() float64 {
	switch {
	case p == nil:
		return 0
	case p.Unit == "hour" || p.Unit == "hours":
		return p.Value * 60
	}
	return p.Value
}

// Rollout limits the replacement of nodes, by numbers or percentages.
type Rollout struct {
	MaxSurge       string `json:"max_surge,omitempty"`
	MaxUnavailable string `json:"max_unavailable,omitempty"`
}

type Status struct {
	CurrentReplicas int32 `json:"current_replicas"`
	// Message is empty unless the pool is changing or in trouble.
	Message string `json:"message,omitempty"`
}

// UpgradeNodePool is the type of the policies that change a node pool's version.
const UpgradeNodePool = "NodePool"

// UpgradePolicy is a scheduled upgrade.
type UpgradePolicy struct {
	Kind         string      `json:"kind,omitempty"`
	ID           string      `json:"id,omitempty"`
	NodePoolID   string      `json:"node_pool_id"`
	UpgradeType  string      `json:"upgrade_type"`
	ScheduleType string      `json:"schedule_type"`
	Version      string      `json:"version"`
	NextRun      time.Time   `json:"next_run"`
	AllowMinor   bool        `json:"enable_minor_version_upgrades"`
	State        PolicyState `json:"state,omitzero"`
}

type PolicyState struct {
	// Value is pending, scheduled, started, delayed, failed, cancelled or completed.
	Value       string `json:"value"`
	Description string `json:"description,omitempty"`
}
