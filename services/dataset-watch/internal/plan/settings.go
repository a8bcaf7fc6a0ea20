package plan

import (
	"net/netip"
	"time"
)

// Binary is where the mount image has our program. It is also the image's entry point.
const Binary = "/ko-app/dataset-watch"

// Settings are the service's own flags.
type Settings struct {
	// MountRoot is the folder on each node under which datasets are mounted.
	MountRoot string
	// ConfigInSecret keeps config.json in a Secret, with the values of encrypted options.
	ConfigInSecret bool
	// LocalRoots are the folders of a node under which a Dataset may name a host path.
	LocalRoots []string
	// MountImage has rclone and [Binary], and MountPullSecrets name the Secrets that pull it.
	MountImage       string
	MountPullSecrets []string
	// AllowEnvAuth lets a source use the credentials of the node or pod that it is mounted on.
	AllowEnvAuth bool
	// SidecarMode is auto, native or legacy.
	SidecarMode string
	// AutoRuntimeDelay is how long a new Dataset waits for a runtime of its author's.
	AutoRuntimeDelay time.Duration
	// StatisticsInterval is how often the built-in profile's FUSE pods are asked for their figures.
	StatisticsInterval time.Duration
	// PodNetworks hold the only addresses at which they are asked. None means any.
	PodNetworks []netip.Prefix
}

// DefaultSettings returns the flags' defaults.
func DefaultSettings() Settings {
	return Settings{
		MountRoot: "/runtime-mnt", LocalRoots: []string{"/mnt", "/data"}, MountImage: "quintet.local/dataset-watch-mount",
		SidecarMode: "auto", AutoRuntimeDelay: 10 * time.Second, StatisticsInterval: time.Minute,
	}
}
