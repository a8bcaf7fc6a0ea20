package v1alpha1

// RegistryProject locates a workspace's project on the registry.
type RegistryProject struct {
	// Server is the registry's address, as the class gave it.
	Server string `json:"server"`
	// ID is the project's number on that server. It is absent while the project is
	// being created.
	// +optional
	ID int64 `json:"id,omitempty"`
	// ImagePrefix is what the names of the project's images start with.
	ImagePrefix string `json:"imagePrefix"`
	// Public says that anyone may pull from the project.
	// +optional
	Public bool `json:"public,omitempty"`
}
