package config

import (
	"quintet.dev/services/ytsaurus/internal/layout"
)

// Scheduler is a scheduler's config.
type Scheduler struct {
	Server
	Scheduler struct {
		OperationsCleaner struct {
			EnableArchivation *bool `yson:"enable_operation_archivation,omitempty"`
		} `yson:"operations_cleaner"`
	} `yson:"scheduler"`
}

// NewScheduler returns the schedulers' config.
func NewScheduler(g layout.Group) Scheduler {
	s := Scheduler{Server: NewServer(g)}
	// The archive is made of dynamic tables.
	if len(g.Cluster.Spec.TabletNodes) == 0 {
		s.Scheduler.OperationsCleaner.EnableArchivation = new(false)
	}
	return s
}

// ControllerAgent is a controller agent's config.
type ControllerAgent struct {
	Server
	ControllerAgent controllerAgent `yson:"controller_agent"`
}

type controllerAgent struct {
	EnableTmpfs           bool         `yson:"enable_tmpfs"`
	UseColumnarStatistics bool         `yson:"use_columnar_statistics_default"`
	AlertManager          alertManager `yson:"alert_manager"`
}

type alertManager struct {
	LowCPUStatistics []string `yson:"low_cpu_usage_alert_statistics"`
}

// NewControllerAgent returns the controller agents' config.
func NewControllerAgent(g layout.Group) ControllerAgent {
	return ControllerAgent{NewServer(g), controllerAgent{
		EnableTmpfs: true, UseColumnarStatistics: true,
		AlertManager: alertManager{[]string{"/job/cpu/system", "/job/cpu/user"}},
	}}
}
