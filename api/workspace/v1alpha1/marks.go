package v1alpha1

// Labels and annotations that workspace-ops writes.
const (
	// IDAnnotation on a Workspace is its identity. It is set once, from the UID,
	// so a restored Workspace keeps it and a namesake does not. On a namespace it
	// says which Workspace owns it.
	IDAnnotation = "quintet.dev/id"
	// WorkspaceLabel names the Workspace of a namespace or an Environment.
	WorkspaceLabel = "quintet.dev/workspace"
	// EnvironmentLabel names the environment that a namespace holds.
	EnvironmentLabel = "quintet.dev/environment"
	// MirroredFromLabel names the environment that a copy was taken from.
	MirroredFromLabel = "quintet.dev/mirrored-from"
	// CopyOfAnnotation proves that an object is a copy. Its value,
	// WORKSPACE-ID/NAMESPACE/NAME, names the copy itself, so a manifest that is
	// pasted elsewhere proves nothing.
	CopyOfAnnotation = "quintet.dev/copy-of"
	// UpstreamUIDAnnotation is the UID of the namespace that a copy was taken
	// from. It tells a source that was deleted from one lost with its namespace.
	UpstreamUIDAnnotation = "quintet.dev/upstream-uid"
	// MirroredAnnotation on the copy of a Secret says what it has from its source:
	// [MirrorKeys] or [MirrorValues].
	MirroredAnnotation = "quintet.dev/mirrored"
	// UpstreamVhostAnnotation repeats the upstream-vhost that workspace-ops gave an
	// Ingress. Any other value there is a user's.
	UpstreamVhostAnnotation = "quintet.dev/upstream-vhost"
	// AppLabel names the app of a revision, and of a copy that came from one.
	AppLabel = "quintet.dev/app"
)

// Annotations that users write.
const (
	// MirrorAnnotation set to "false" keeps an object out of later environments.
	// Set to "true" it sends a claim that no Deployment mounts. A Secret goes only
	// with [MirrorKeys] or [MirrorValues].
	MirrorAnnotation = "quintet.dev/mirror"
	// AdoptAnnotation set to "true" hands over an object that is in a copy's way.
	AdoptAnnotation = "quintet.dev/adopt"
	// AbandonAnnotation set to "true" lets a deleted Workspace go without
	// cleaning up on outside servers.
	AbandonAnnotation = "quintet.dev/abandon"
)

// What [MirrorAnnotation] may ask for on a Secret.
const (
	// MirrorKeys sends the keys with empty values, for each environment to fill in.
	MirrorKeys = "keys"
	// MirrorValues sends the values too, as far as environments have secretValues.
	MirrorValues = "values"
)

// WorkspaceFinalizer holds a Workspace until its deletion policy is carried out.
const WorkspaceFinalizer = "workspace.quintet.dev/cleanup"

// The conditions that a Workspace has beside Ready. None waits for another.
const (
	NamespacesReadyCondition = "NamespacesReady"
	GitReadyCondition        = "GitReady"
	RegistryReadyCondition   = "RegistryReady"
	AccessReadyCondition     = "AccessReady"
)
