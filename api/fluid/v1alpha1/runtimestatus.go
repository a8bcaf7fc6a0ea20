package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RuntimePhase says how many of a component's pods are ready.
type RuntimePhase string

// The phases of a runtime's components.
const (
	RuntimeNotReady     RuntimePhase = "NotReady"
	RuntimePartialReady RuntimePhase = "PartialReady"
	RuntimeReady        RuntimePhase = "Ready"
)

// RuntimeStatus is what was last seen of a runtime.
type RuntimeStatus struct {
	// ValueFile is required by the schema, and reads N/A.
	ValueFile string `json:"valueFile"`

	// MasterPhase is empty: a thin runtime has no masters.
	MasterPhase RuntimePhase `json:"masterPhase"`

	// MasterReason is empty.
	MasterReason string `json:"masterReason,omitempty"`

	// DesiredMasterNumberScheduled is zero.
	DesiredMasterNumberScheduled int32 `json:"desiredMasterNumberScheduled"`

	// CurrentMasterNumberScheduled is zero.
	CurrentMasterNumberScheduled int32 `json:"currentMasterNumberScheduled"`

	// MasterNumberReady is zero.
	MasterNumberReady int32 `json:"masterNumberReady"`

	// WorkerPhase says whether all, some or none of the workers are ready.
	WorkerPhase RuntimePhase `json:"workerPhase"`

	// WorkerReason explains that phase.
	WorkerReason string `json:"workerReason,omitempty"`

	// DesiredWorkerNumberScheduled counts the workers that should run.
	DesiredWorkerNumberScheduled int32 `json:"desiredWorkerNumberScheduled"`

	// CurrentWorkerNumberScheduled counts the workers that exist.
	CurrentWorkerNumberScheduled int32 `json:"currentWorkerNumberScheduled"`

	// WorkerNumberReady counts the workers that are ready.
	WorkerNumberReady int32 `json:"workerNumberReady"`

	// WorkerNumberAvailable counts the workers that are available.
	WorkerNumberAvailable int32 `json:"workerNumberAvailable,omitempty"`

	// WorkerNumberUnavailable counts the workers that should be available and are not.
	WorkerNumberUnavailable int32 `json:"workerNumberUnavailable,omitempty"`

	// FusePhase says whether all, some or none of the FUSE pods are ready.
	FusePhase RuntimePhase `json:"fusePhase"`

	// FuseReason explains that phase.
	FuseReason string `json:"fuseReason,omitempty"`

	// DesiredFuseNumberScheduled counts the FUSE pods that should run.
	DesiredFuseNumberScheduled int32 `json:"desiredFuseNumberScheduled"`

	// CurrentFuseNumberScheduled counts the FUSE pods that exist.
	CurrentFuseNumberScheduled int32 `json:"currentFuseNumberScheduled"`

	// FuseNumberReady counts the FUSE pods that are ready.
	FuseNumberReady int32 `json:"fuseNumberReady"`

	// FuseNumberAvailable counts the FUSE pods that are available.
	FuseNumberAvailable int32 `json:"fuseNumberAvailable,omitempty"`

	// FuseNumberUnavailable counts the FUSE pods that should be available and are not.
	FuseNumberUnavailable int32 `json:"fuseNumberUnavailable,omitempty"`

	// SetupDuration is the time from the runtime's creation until it was first ready.
	SetupDuration string `json:"setupDuration,omitempty"`

	// Conditions hold Ready and its parts, and Stalled when a person must act.
	Conditions []Condition `json:"conditions,omitempty"`

	// CacheStates are figures about the cache.
	CacheStates CacheStates `json:"cacheStates,omitempty"`

	// Selector is the label selector of the workers.
	Selector string `json:"selector,omitempty"`

	// APIGateway is the endpoint of engines that have one.
	APIGateway *APIGatewayStatus `json:"apiGateway,omitempty"`

	// MountTime is when an engine with masters last mounted the sources.
	MountTime *metav1.Time `json:"mountTime,omitempty"`

	// Mounts are the sources that the FUSE pods were last given, without their options.
	Mounts []Mount `json:"mounts,omitempty"`

	// CacheAffinity describes the nodes on which the workers may run.
	CacheAffinity *corev1.NodeAffinity `json:"cacheAffinity,omitempty"`
}

// APIGatewayStatus describes an engine's HTTP gateway.
type APIGatewayStatus struct {
	// Endpoint is its address.
	Endpoint string `json:"endpoint,omitempty"`
}
