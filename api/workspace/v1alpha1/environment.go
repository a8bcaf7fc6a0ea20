package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Environment is the tenant's side of one environment. workspace-ops makes one
// in each of a workspace's namespaces and writes its status, never its spec.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=wsenv,categories=quintet
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Upstream",type=string,JSONPath=`.status.upstream`
// +kubebuilder:printcolumn:name="Sync",type=string,JSONPath=`.status.sync`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Environment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec EnvironmentSpec `json:"spec,omitzero"`
	// +optional
	// +kubebuilder:default={observedGeneration: 0}
	Status EnvironmentStatus `json:"status,omitzero"`
}

// EnvironmentSpec says how this environment differs from the one before.
type EnvironmentSpec struct {
	// Revisions pins each app of a Promoted environment. Changing a pin promotes
	// or rolls back; status.apps lists the choices. An app with no pin is left as it is.
	// +optional
	// +kubebuilder:validation:MaxProperties=1024
	Revisions map[string]string `json:"revisions,omitempty"`

	// Overrides change the copies here, in order. They never reach the next
	// environment.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Overrides []Override `json:"overrides,omitempty"`
}

// MirroredKind is a kind that flows from one environment to the next.
//
// +kubebuilder:validation:Enum=Deployment;Service;Ingress;Secret;ConfigMap;PersistentVolumeClaim;Application
type MirroredKind string

// The mirrored kinds.
const (
	KindDeployment            MirroredKind = "Deployment"
	KindService               MirroredKind = "Service"
	KindIngress               MirroredKind = "Ingress"
	KindSecret                MirroredKind = "Secret"
	KindConfigMap             MirroredKind = "ConfigMap"
	KindPersistentVolumeClaim MirroredKind = "PersistentVolumeClaim"
	KindApplication           MirroredKind = "Application"
)

// Override changes one copy.
type Override struct {
	// Kind is the copy's kind.
	Kind MirroredKind `json:"kind"`

	// Name is the copy's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// Patch is a strategic merge patch. Of the metadata it may change only labels
	// and annotations, and none under quintet.dev/.
	// +kubebuilder:pruning:PreserveUnknownFields
	Patch runtime.RawExtension `json:"patch"`
}

// EnvironmentStatus says what arrives here and what does not.
type EnvironmentStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready and, when a person must act, Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Upstream names the environment before this one.
	// +optional
	Upstream string `json:"upstream,omitempty"`

	// Sync is the mode that the Workspace or its class gives this environment.
	// +optional
	Sync SyncMode `json:"sync,omitempty"`

	// Apps are the revisions of each app in a Promoted environment.
	// +optional
	// +listType=map
	// +listMapKey=name
	Apps []AppStatus `json:"apps,omitempty"`

	// CopiedOnce lists, as KIND/NAME, what has been seen in an environment whose sync
	// is Once. None of it is copied here again while any environment holds it.
	// +optional
	// +listType=set
	CopiedOnce []string `json:"copiedOnce,omitempty"`

	// Blocked lists the first 100 copies that are not as they should be.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Blocked []BlockedCopy `json:"blocked,omitempty"`
}

// AppStatus lists the revisions of the objects that share app.kubernetes.io/name.
type AppStatus struct {
	// Name is that label's value, or "shared" for the objects without it.
	Name string `json:"name"`
	// Current is the revision in force.
	// +optional
	Current string `json:"current,omitempty"`
	// Offered is the revision that last rolled out upstream.
	// +optional
	Offered string `json:"offered,omitempty"`
	// History lists the other revisions that can be pinned, newest first.
	// +optional
	// +listType=atomic
	History []string `json:"history,omitempty"`
}

// BlockedCopy says why one copy is missing, out of date or unable to run.
type BlockedCopy struct {
	// Kind is the copy's kind.
	Kind MirroredKind `json:"kind"`
	// Name is the copy's name.
	Name string `json:"name"`
	// Reason is the cause in one word, such as Conflict.
	Reason string `json:"reason"`
	// Message gives the cause and the cure.
	Message string `json:"message"`
}

// GetConditions returns the conditions in the status.
func (e *Environment) GetConditions() []metav1.Condition { return e.Status.Conditions }

// SetConditions replaces the conditions in the status.
func (e *Environment) SetConditions(conditions []metav1.Condition) { e.Status.Conditions = conditions }

// SetObservedGeneration records the generation that the status describes.
func (e *Environment) SetObservedGeneration(generation int64) {
	e.Status.ObservedGeneration = generation
}

// EnvironmentList is a list of Environment objects.
//
// +kubebuilder:object:root=true
type EnvironmentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Environment `json:"items"`
}
