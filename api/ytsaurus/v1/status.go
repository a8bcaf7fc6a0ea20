package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClusterState is where a cluster is in its life.
type ClusterState string

// The values of ClusterState.
const (
	ClusterStateCreated         ClusterState = "Created"
	ClusterStateInitializing    ClusterState = "Initializing"
	ClusterStatePreparing       ClusterState = "Preparing"
	ClusterStateRunning         ClusterState = "Running"
	ClusterStateReconfiguration ClusterState = "Reconfiguration"
	ClusterStateUpdating        ClusterState = "Updating"
	ClusterStateUpdateBlocked   ClusterState = "UpdateBlocked"
	ClusterStateUpdateFinished  ClusterState = "UpdateFinished"
	ClusterStateUpdateCanceled  ClusterState = "UpdateCanceled"
	ClusterStateMaintenance     ClusterState = "Maintenance"
)

// UpdateState is the step that an update is in.
type UpdateState string

// YtsaurusStatus is what was last seen of a cluster.
type YtsaurusStatus struct {
	// State is where the cluster is in its life.
	// +kubebuilder:default=Created
	State ClusterState `json:"state,omitempty"`
	// ObservedGeneration is the last generation at which the cluster settled.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions hold Ready, each component's state, and the record of finished jobs.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// UpdateStatus follows an update.
	UpdateStatus UpdateStatus `json:"updateStatus,omitzero"`
}

// UpdateStatus is the progress of an update.
type UpdateStatus struct {
	// State is the current step.
	State UpdateState `json:"state,omitempty"`
	// UpdatingComponents are the groups in this update.
	UpdatingComponents []Component `json:"updatingComponents,omitempty"`
	// UpdatingComponentsSummary has their short names.
	UpdatingComponentsSummary string `json:"updatingComponentsSummary,omitempty"`
	// BlockedComponentsSummary has the short names of outdated groups that must wait.
	BlockedComponentsSummary string `json:"blockedComponentsSummary,omitempty"`
	// Conditions record the finished steps.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// TabletCellBundles are the cell counts to restore.
	TabletCellBundles []SavedBundle `json:"tabletCellBundles,omitempty"`
	// BundleController is the setting to restore.
	BundleController *SavedBundleController `json:"bundleController,omitempty"`
	// MasterCellsMaintenance lists cells that are being added.
	MasterCellsMaintenance []MasterCellMaintenance `json:"masterCellsMaintenance,omitempty"`
}

// SavedBundle is a bundle's cell count from before an update.
type SavedBundle struct {
	// Name is the bundle's name.
	// +required
	Name string `json:"name"`
	// TabletCellCount is how many cells it had.
	// +required
	TabletCellCount int `json:"tabletCellCount"`
}

// SavedBundleController is the bundle controller's switch from before an update.
type SavedBundleController struct {
	// Disabled is absent if the switch was unset.
	Disabled *bool `json:"disabled,omitempty"`
}

// MasterCellMaintenance is a secondary cell that is being added.
type MasterCellMaintenance struct {
	// CellTag identifies the cell.
	// +required
	CellTag int `json:"cellTag"`
	// Unregistered is true until the primary cell knows it.
	// +required
	Unregistered bool `json:"unregistered"`
}
