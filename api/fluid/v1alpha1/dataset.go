package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Dataset names sources of files. Bound to a runtime, it appears as a PersistentVolumeClaim of the same name.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=datasets,shortName=dataset,categories=fluid
// +kubebuilder:printcolumn:name="Ufs Total Size",type=string,JSONPath=`.status.ufsTotal`
// +kubebuilder:printcolumn:name="Cached",type=string,JSONPath=`.status.cacheStates.cached`
// +kubebuilder:printcolumn:name="Cache Capacity",type=string,JSONPath=`.status.cacheStates.cacheCapacity`
// +kubebuilder:printcolumn:name="Cached Percentage",type=string,JSONPath=`.status.cacheStates.cachedPercentage`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Total Files",type=string,JSONPath=`.status.fileNum`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Dataset struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   DatasetSpec   `json:"spec,omitempty,omitzero"`
	Status DatasetStatus `json:"status,omitempty,omitzero"`
}

// DatasetList is a list of Dataset objects.
//
// +kubebuilder:object:root=true
type DatasetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Dataset `json:"items"`
}

// DatasetSpec says where a dataset's files are and how pods may use them.
type DatasetSpec struct {
	// Mounts are the sources. Their names must differ, and so must their paths.
	// +kubebuilder:validation:MinItems=1
	Mounts []Mount `json:"mounts,omitempty"`

	// Owner is the user to whom the built-in profile's files appear to belong.
	Owner *User `json:"owner,omitempty"`

	// NodeAffinity limits the nodes that may hold the cache.
	NodeAffinity *CacheableNodeAffinity `json:"nodeAffinity,omitempty"`

	// Tolerations are given to the runtime's workers.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// AccessModes are those of the volume and the claim. The default is ReadOnlyMany.
	AccessModes []corev1.PersistentVolumeAccessMode `json:"accessModes,omitempty"`

	// Runtimes has no effect: a runtime binds the dataset of its own name.
	Runtimes []Runtime `json:"runtimes,omitempty"`

	// Placement says whether workers share a node with other datasets' workers. The default is Exclusive.
	Placement PlacementMode `json:"placement,omitempty"`

	// DataRestoreLocation is a backup from which to take the dataset's totals.
	DataRestoreLocation *DataRestoreLocation `json:"dataRestoreLocation,omitempty"`

	// SharedOptions are settings for every mount.
	SharedOptions map[string]string `json:"sharedOptions,omitempty"`

	// SharedEncryptOptions are settings for every mount whose values are kept in Secrets.
	SharedEncryptOptions []EncryptOption `json:"sharedEncryptOptions,omitempty"`
}

// CacheableNodeAffinity limits the nodes that may hold a cache.
type CacheableNodeAffinity struct {
	// Required is what a node must match.
	Required *corev1.NodeSelector `json:"required,omitempty"`
}

// PlacementMode says whether a dataset's workers share nodes with those of others.
//
// +kubebuilder:validation:Enum=Exclusive;"";Shared
type PlacementMode string

// The placement modes.
const (
	PlacementExclusive PlacementMode = "Exclusive"
	PlacementShared    PlacementMode = "Shared"
)

// Runtime identifies a runtime of any engine.
type Runtime struct {
	// Name is the runtime's name.
	Name string `json:"name,omitempty"`

	// Namespace is the runtime's namespace.
	Namespace string `json:"namespace,omitempty"`

	// Category is what the runtime is for: Accelerate.
	Category string `json:"category,omitempty"`

	// Type is the engine, such as thin.
	Type string `json:"type,omitempty"`

	// MasterReplicas counts the engine's masters, if it has any.
	MasterReplicas int32 `json:"masterReplicas,omitempty"`
}

// DataRestoreLocation is where a DataBackup left its result.
type DataRestoreLocation struct {
	// Path is a local:// or pvc:// address.
	Path string `json:"path,omitempty"`

	// NodeName is the node that holds a local:// path.
	NodeName string `json:"nodeName,omitempty"`
}

// DatasetPhase sums up a dataset's state.
type DatasetPhase string

// The phases of a dataset.
const (
	DatasetNotBound      DatasetPhase = "NotBound"
	DatasetBound         DatasetPhase = "Bound"
	DatasetFailed        DatasetPhase = "Failed"
	DatasetDataMigrating DatasetPhase = "DataMigrating"
)

// DatasetStatus is what was last seen of a dataset.
type DatasetStatus struct {
	// Mounts are the sources that the runtime was last given.
	Mounts []Mount `json:"mounts,omitempty"`

	// UfsTotal is the size of all files at the sources.
	UfsTotal string `json:"ufsTotal,omitempty"`

	// Phase is Bound once pods can name the claim.
	Phase DatasetPhase `json:"phase,omitempty"`

	// Runtimes holds the runtime that the dataset is bound to.
	Runtimes []Runtime `json:"runtimes,omitempty"`

	// Conditions hold Ready, and Stalled when a person must act.
	Conditions []DatasetCondition `json:"conditions"`

	// CacheStates are figures about the cache.
	CacheStates CacheStates `json:"cacheStates,omitempty"`

	// HCFS is the Hadoop-compatible endpoint of engines that have one.
	HCFS *HCFSStatus `json:"hcfs,omitempty"`

	// FileNum counts the files at the sources.
	FileNum string `json:"fileNum,omitempty"`

	// DataLoadRef is an older form of operationRef.
	DataLoadRef string `json:"dataLoadRef,omitempty"`

	// DataBackupRef is an older form of operationRef.
	DataBackupRef string `json:"dataBackupRef,omitempty"`

	// OperationRef lists the running operations by kind, joined by commas.
	OperationRef map[string]string `json:"operationRef,omitempty"`

	// DatasetRef lists, as NAMESPACE/NAME, the datasets that refer to this one.
	DatasetRef []string `json:"datasetRef,omitempty"`
}

// HCFSStatus describes a Hadoop-compatible endpoint.
type HCFSStatus struct {
	// Endpoint is its address.
	Endpoint string `json:"endpoint,omitempty"`

	// UnderlayerFileSystemVersion is the version of the file system behind it.
	UnderlayerFileSystemVersion string `json:"underlayerFileSystemVersion,omitempty"`
}
