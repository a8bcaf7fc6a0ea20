package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OperationKind is the kind of a data operation.
//
// +kubebuilder:validation:Enum=DataLoad;DataBackup;DataMigrate;DataProcess
type OperationKind string

// The kinds of data operation.
const (
	DataLoadKind    OperationKind = "DataLoad"
	DataBackupKind  OperationKind = "DataBackup"
	DataMigrateKind OperationKind = "DataMigrate"
	DataProcessKind OperationKind = "DataProcess"
)

// OperationRef identifies a data operation.
type OperationRef struct {
	// APIVersion is the operation's API version.
	APIVersion string `json:"apiVersion,omitempty"`

	// Kind is the operation's kind.
	Kind OperationKind `json:"kind"`

	// Name is the operation's name.
	Name string `json:"name"`

	// Namespace is the operation's namespace. The default is that of the object that refers to it.
	Namespace string `json:"namespace,omitempty"`
}

// RunAfter names an operation that must complete first.
type RunAfter struct {
	OperationRef `json:",inline"`

	// AffinityStrategy places this operation near an earlier one.
	AffinityStrategy AffinityStrategy `json:"affinityStrategy,omitempty,omitzero"`
}

// AffinityPolicy says how firmly an operation is placed near an earlier one.
type AffinityPolicy string

// The affinity policies.
const (
	AffinityRequire AffinityPolicy = "Require"
	AffinityPrefer  AffinityPolicy = "Prefer"
)

// AffinityStrategy places an operation on nodes like the one where an earlier operation ran.
type AffinityStrategy struct {
	// DependOn is that earlier operation. The default is the one in runAfter.
	DependOn *OperationRef `json:"dependOn,omitempty"`

	// Policy is Require or Prefer. Empty leaves the placement free.
	Policy AffinityPolicy `json:"policy,omitempty"`

	// Prefers are the node labels that should match, under Prefer.
	Prefers []PreferredLabel `json:"prefers,omitempty"`

	// Requires are the node labels that must match, under Require.
	Requires []RequiredLabel `json:"requires,omitempty"`
}

// PreferredLabel is a node label that should match.
type PreferredLabel struct {
	// Name is the label's key.
	Name string `json:"name"`

	// Weight is the preference's weight, from 1 to 100.
	Weight int32 `json:"weight"`
}

// RequiredLabel is a node label that must match.
type RequiredLabel struct {
	// Name is the label's key.
	Name string `json:"name"`
}

// OperationFlow ties an operation to others and limits its life.
type OperationFlow struct {
	// RunAfter names an operation that must complete first.
	RunAfter *RunAfter `json:"runAfter,omitempty"`

	// TTLSecondsAfterFinished deletes the operation this long after it ends, once no other awaits it.
	TTLSecondsAfterFinished *int32 `json:"ttlSecondsAfterFinished,omitempty"`
}

// OperationPolicy says when an operation runs.
//
// +kubebuilder:validation:Enum=Once;Cron;OnEvent
type OperationPolicy string

// The operation policies.
const (
	PolicyOnce    OperationPolicy = "Once"
	PolicyCron    OperationPolicy = "Cron"
	PolicyOnEvent OperationPolicy = "OnEvent"
)

// OperationScheduling says when and where an operation's pods run.
type OperationScheduling struct {
	// Policy is Once or Cron. OnEvent is refused.
	// +kubebuilder:default=Once
	Policy OperationPolicy `json:"policy,omitempty"`

	// Schedule is a cron expression, for the policy Cron.
	Schedule string `json:"schedule,omitempty"`

	// PodMetadata is added to the pods.
	PodMetadata PodMetadata `json:"podMetadata,omitempty,omitzero"`

	// Affinity is the pods'.
	Affinity *corev1.Affinity `json:"affinity,omitempty"`

	// Tolerations are the pods'.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// NodeSelector is the pods'.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// SchedulerName names the scheduler that places the pods.
	SchedulerName string `json:"schedulerName,omitempty"`

	// Resources are the container's.
	Resources corev1.ResourceRequirements `json:"resources,omitempty,omitzero"`
}

// TargetDataset identifies the dataset that an operation works on.
type TargetDataset struct {
	// Name is the dataset's name.
	Name string `json:"name"`

	// Namespace must be the operation's own, or empty.
	Namespace string `json:"namespace,omitempty"`
}

// OperationPhase sums up an operation's state.
type OperationPhase string

// The phases of an operation.
const (
	OperationPending   OperationPhase = "Pending"
	OperationExecuting OperationPhase = "Executing"
	OperationComplete  OperationPhase = "Complete"
	OperationFailed    OperationPhase = "Failed"
)

// OperationStatus is what was last seen of a data operation.
type OperationStatus struct {
	// Phase is Pending, Executing, Complete or Failed.
	Phase OperationPhase `json:"phase"`

	// Duration is how long the operation took, or Unfinished.
	Duration string `json:"duration"`

	// Conditions hold Ready, and Stalled when a person must act.
	Conditions []Condition `json:"conditions"`

	// Infos are results that depend on the kind of operation.
	Infos map[string]string `json:"infos,omitempty"`

	// LastScheduleTime is when a Cron operation last started.
	LastScheduleTime *metav1.Time `json:"lastScheduleTime,omitempty"`

	// LastSuccessfulTime is when a Cron operation last completed.
	LastSuccessfulTime *metav1.Time `json:"lastSuccessfulTime,omitempty"`

	// WaitingFor says what holds the operation back.
	WaitingFor WaitingStatus `json:"waitingFor,omitempty,omitzero"`

	// NodeAffinity describes the node on which the operation ran.
	NodeAffinity *corev1.NodeAffinity `json:"nodeAffinity,omitempty"`
}

// WaitingStatus says what holds an operation back.
type WaitingStatus struct {
	// OperationComplete is true while the operation in runAfter is awaited.
	OperationComplete *bool `json:"operationComplete,omitempty"`
}
