package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RemoteYtsaurus holds the addresses of a cluster that runs elsewhere. Its name is that cluster's name.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=remoteytsaurus,singular=remoteytsaurus,categories=ytsaurus-all;yt-all
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Masters",type=string,JSONPath=`.spec.primaryMaster.hostAddresses`
// +kubebuilder:printcolumn:name="HostAddresses",type=string,JSONPath=`.spec.hostAddresses`
type RemoteYtsaurus struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   RemoteYtsaurusSpec   `json:"spec,omitempty"`
	Status RemoteYtsaurusStatus `json:"status,omitzero"`
}

// RemoteYtsaurusList is a list of RemoteYtsaurus objects.
//
// +kubebuilder:object:root=true
type RemoteYtsaurusList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RemoteYtsaurus `json:"items"`
}

// RemoteYtsaurusSpec locates a cluster's masters.
//
// +kubebuilder:validation:XValidation:rule="has(self.cellTag) || (has(self.primaryMaster) && has(self.primaryMaster.cellTag))",message="set primaryMaster.cellTag"
// +kubebuilder:validation:XValidation:rule="!(has(self.cellTag) && has(self.primaryMaster) && has(self.primaryMaster.cellTag)) || self.cellTag == self.primaryMaster.cellTag",message="cellTag differs from primaryMaster.cellTag; remove cellTag"
type RemoteYtsaurusSpec struct {
	// PrimaryMaster is the primary cell.
	PrimaryMaster *MasterCell `json:"primaryMaster,omitempty"`
	// SecondaryMasters are the other cells.
	// +kubebuilder:validation:MaxItems=48
	SecondaryMasters []MasterCell `json:"secondaryMasters,omitempty"`
	// MasterCaches locates the caches.
	MasterCaches *RemoteMasterCaches `json:"masterCaches,omitempty"`
	// CellTag is the former place of primaryMaster.cellTag.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=61440
	CellTag int `json:"cellTag,omitempty"`
	// HostAddresses is the former place of primaryMaster.hostAddresses.
	HostAddresses []string `json:"hostAddresses,omitempty"`
	// CellTagMasterCaches has no effect.
	CellTagMasterCaches int `json:"cellTagMasterCaches,omitempty"`
	// HostAddressesMasterCaches is the former place of masterCaches.hostAddresses.
	HostAddressesMasterCaches []string `json:"hostAddressesMasterCaches,omitempty"`
}

// RemoteMasterCaches locates a remote cluster's master caches.
type RemoteMasterCaches struct {
	// HostAddresses are their hosts.
	// +listType=set
	HostAddresses []string `json:"hostAddresses,omitempty"`
}

// RemoteYtsaurusStatus is empty: the object is only data.
type RemoteYtsaurusStatus struct{}

// RemoteDataNodes runs data nodes for a cluster elsewhere.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=remotedatanodes,singular=remotedatanodes,categories=ytsaurus-all;yt-all
// +kubebuilder:printcolumn:name="ReleaseStatus",type=string,JSONPath=`.status.releaseStatus`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
type RemoteDataNodes struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   RemoteDataNodesSpec `json:"spec,omitempty"`
	Status RemoteStatus        `json:"status,omitzero"`
}

// GetConditions returns the status's conditions.
func (o *RemoteDataNodes) GetConditions() []metav1.Condition { return o.Status.Conditions }

// SetConditions replaces the status's conditions.
func (o *RemoteDataNodes) SetConditions(conditions []metav1.Condition) {
	o.Status.Conditions = conditions
}

// RemoteDataNodesList is a list of RemoteDataNodes objects.
//
// +kubebuilder:object:root=true
type RemoteDataNodesList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RemoteDataNodes `json:"items"`
}

// RemoteDataNodesSpec describes the group and names its cluster.
type RemoteDataNodesSpec struct {
	CommonSpec `json:",inline"`

	DataNodesSpec `json:",inline"`

	// RemoteClusterSpec names the RemoteYtsaurus to join.
	// +required
	RemoteClusterSpec *corev1.LocalObjectReference `json:"remoteClusterSpec"`
}

// RemoteExecNodes runs exec nodes for a cluster elsewhere.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=remoteexecnodes,singular=remoteexecnodes,categories=ytsaurus-all;yt-all
// +kubebuilder:printcolumn:name="ReleaseStatus",type=string,JSONPath=`.status.releaseStatus`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
type RemoteExecNodes struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   RemoteExecNodesSpec `json:"spec,omitempty"`
	Status RemoteStatus        `json:"status,omitzero"`
}

// GetConditions returns the status's conditions.
func (o *RemoteExecNodes) GetConditions() []metav1.Condition { return o.Status.Conditions }

// SetConditions replaces the status's conditions.
func (o *RemoteExecNodes) SetConditions(conditions []metav1.Condition) {
	o.Status.Conditions = conditions
}

// RemoteExecNodesList is a list of RemoteExecNodes objects.
//
// +kubebuilder:object:root=true
type RemoteExecNodesList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RemoteExecNodes `json:"items"`
}

// RemoteExecNodesSpec describes the group and names its cluster.
type RemoteExecNodesSpec struct {
	CommonSpec `json:",inline"`

	ExecNodesSpec `json:",inline"`

	// RemoteClusterSpec names the RemoteYtsaurus to join.
	// +required
	RemoteClusterSpec *corev1.LocalObjectReference `json:"remoteClusterSpec"`
}

// RemoteTabletNodes runs tablet nodes for a cluster elsewhere.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=remotetabletnodes,singular=remotetabletnodes,categories=ytsaurus-all;yt-all
// +kubebuilder:printcolumn:name="ReleaseStatus",type=string,JSONPath=`.status.releaseStatus`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
type RemoteTabletNodes struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   RemoteTabletNodesSpec `json:"spec,omitempty"`
	Status RemoteStatus          `json:"status,omitzero"`
}

// GetConditions returns the status's conditions.
func (o *RemoteTabletNodes) GetConditions() []metav1.Condition { return o.Status.Conditions }

// SetConditions replaces the status's conditions.
func (o *RemoteTabletNodes) SetConditions(conditions []metav1.Condition) {
	o.Status.Conditions = conditions
}

// RemoteTabletNodesList is a list of RemoteTabletNodes objects.
//
// +kubebuilder:object:root=true
type RemoteTabletNodesList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RemoteTabletNodes `json:"items"`
}

// RemoteTabletNodesSpec describes the group and names its cluster.
type RemoteTabletNodesSpec struct {
	CommonSpec `json:",inline"`

	TabletNodesSpec `json:",inline"`

	// RemoteClusterSpec names the RemoteYtsaurus to join.
	// +required
	RemoteClusterSpec *corev1.LocalObjectReference `json:"remoteClusterSpec"`
}

// OffshoreDataGateways runs gateways to outside storage for a cluster elsewhere.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=offshoredatagateways,singular=offshoredatagateways,categories=ytsaurus-all;yt-all
// +kubebuilder:printcolumn:name="ReleaseStatus",type=string,JSONPath=`.status.releaseStatus`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
type OffshoreDataGateways struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   OffshoreDataGatewaysSpec `json:"spec,omitempty"`
	Status RemoteStatus             `json:"status,omitzero"`
}

// GetConditions returns the status's conditions.
func (o *OffshoreDataGateways) GetConditions() []metav1.Condition { return o.Status.Conditions }

// SetConditions replaces the status's conditions.
func (o *OffshoreDataGateways) SetConditions(conditions []metav1.Condition) {
	o.Status.Conditions = conditions
}

// OffshoreDataGatewaysList is a list of OffshoreDataGateways objects.
//
// +kubebuilder:object:root=true
type OffshoreDataGatewaysList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []OffshoreDataGateways `json:"items"`
}

// OffshoreDataGatewaysSpec describes the group and names its cluster.
type OffshoreDataGatewaysSpec struct {
	CommonSpec `json:",inline"`

	InstanceSpec `json:",inline"`

	// RemoteClusterSpec names the RemoteYtsaurus to join.
	// +required
	RemoteClusterSpec *corev1.LocalObjectReference `json:"remoteClusterSpec"`
}

// RemoteStatus is what was last seen of a remote group.
type RemoteStatus struct {
	// ObservedGeneration is the generation last acted on.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions hold the group's state.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// ReleaseStatus is Pending or Running.
	ReleaseStatus ReleasePhase `json:"releaseStatus,omitempty"`
}
