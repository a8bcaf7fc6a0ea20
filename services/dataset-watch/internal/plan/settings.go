package plan

import (
	"encoding/json"
	"net/netip"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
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

// annotationSettings, on the built-in profile, tells the command line the flags that shape what is made.
const annotationSettings = "quintet.dev/settings"

type recordedSettings struct {
	MountRoot        *string   `json:"mountRoot"`
	ConfigInSecret   *bool     `json:"configInSecret"`
	LocalRoots       *[]string `json:"localRoots"`
	MountImage       *string   `json:"mountImage"`
	MountPullSecrets *[]string `json:"mountPullSecrets"`
	AllowEnvAuth     *bool     `json:"allowEnvAuth"`
}

func (s *Settings) recorded() *recordedSettings {
	return &recordedSettings{&s.MountRoot, &s.ConfigInSecret, &s.LocalRoots, &s.MountImage, &s.MountPullSecrets, &s.AllowEnvAuth}
}

// Record writes the settings on the built-in profile.
func (s Settings) Record(profile *fluid.ThinRuntimeProfile) {
	// No list is null, which would be read as absent. Strings and booleans always encode.
	s.LocalRoots, s.MountPullSecrets = append([]string{}, s.LocalRoots...), append([]string{}, s.MountPullSecrets...)
	encoded, _ := json.Marshal(s.recorded())
	metav1.SetMetaDataAnnotation(&profile.ObjectMeta, annotationSettings, string(encoded))
}

// RecordedSettings returns what the built-in profile records, or else the defaults and false.
func RecordedSettings(profile *fluid.ThinRuntimeProfile) (Settings, bool) {
	settings := DefaultSettings()
	if profile == nil || json.Unmarshal([]byte(profile.Annotations[annotationSettings]), settings.recorded()) != nil {
		return DefaultSettings(), false
	}
	return settings, true
}
