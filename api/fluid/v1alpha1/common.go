package v1alpha1

// Mount is one source of a dataset's files.
type Mount struct {
	// MountPoint is the source's address, such as s3://bucket/prefix. The FUSE image decides which schemes it knows.
	// +kubebuilder:validation:MinLength=5
	MountPoint string `json:"mountPoint"`

	// Options are settings for this source. They override the dataset's sharedOptions.
	Options map[string]string `json:"options,omitempty"`

	// Name tells the source apart from the dataset's others.
	// +kubebuilder:validation:MinLength=0
	Name string `json:"name,omitempty"`

	// Path is where the source appears within the dataset. The default is /NAME.
	Path string `json:"path,omitempty"`

	// ReadOnly asks the FUSE image to refuse writes to this source.
	ReadOnly bool `json:"readOnly,omitempty"`

	// Shared is passed to the FUSE image as it is.
	Shared bool `json:"shared,omitempty"`

	// EncryptOptions are settings whose values are kept in Secrets.
	EncryptOptions []EncryptOption `json:"encryptOptions,omitempty"`
}

// EncryptOption is a setting whose value is kept in a Secret.
type EncryptOption struct {
	// Name is the setting's name.
	Name string `json:"name"`

	// ValueFrom says where the value is.
	ValueFrom EncryptOptionSource `json:"valueFrom,omitempty,omitzero"`
}

// EncryptOptionSource says where a secret value is.
type EncryptOptionSource struct {
	// SecretKeyRef picks a key of a Secret in the same namespace.
	SecretKeyRef SecretKeySelector `json:"secretKeyRef,omitempty,omitzero"`
}

// SecretKeySelector picks a key of a Secret.
type SecretKeySelector struct {
	// Name is the Secret's name.
	Name string `json:"name"`

	// Key is the entry within the Secret.
	Key string `json:"key,omitempty"`
}

// User is a POSIX user and group.
type User struct {
	// UID is the user's number.
	UID int64 `json:"uid"`

	// GID is the group's number.
	GID int64 `json:"gid"`

	// UserName is the user's name.
	UserName string `json:"user"`

	// GroupName is the group's name.
	GroupName string `json:"group"`
}

// PodMetadata is added to the pods that are made for an object.
type PodMetadata struct {
	// Labels are added to the pods' labels.
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations are added to the pods' annotations.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// CacheStates holds figures about a cache as display text, by name: cached, cacheCapacity, cachedPercentage and others.
type CacheStates map[string]string
