package component

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/cypress"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/script"
)

// UploaderContainer is the masters' sidecar that copies their snapshots and changelogs to Cypress.
const UploaderContainer = "hydra-persistence-uploader"

const (
	uploaderUser   = "robot-" + UploaderContainer
	uploaderSecret = uploaderUser + "-secret"
)

// uploaderImage is "" for a cell with no uploader.
func uploaderImage(cell layout.Cell) string {
	return ptr.Deref(ptr.Deref(cell.Masters.HydraPersistenceUploader, ytv1.HydraPersistenceUploader{}).Image, "")
}

// uploads reports whether any cell has an uploader. They all share one user.
func uploads(c layout.Cluster) bool {
	return slices.ContainsFunc(append(c.Secondaries(), c.Primary()), func(cell layout.Cell) bool { return uploaderImage(cell) != "" })
}

// UploaderSetup registers an uploader that comes after the masters' first run, or whose token is replaced.
func UploaderSetup(c layout.Cluster) Setup {
	setup := Setup{Condition: "UploaderRegistered", Inherited: true}
	if uploads(c) {
		setup.Calls, setup.Secret = cypress.Uploader(uploaderUser), uploaderSecret
	}
	return setup
}

// withUploader adds the sidecar ahead of the user's own. It reads snapshots with the
// very binary that wrote them, which the server's container shares when it starts.
func withUploader(cell layout.Cell, field string) func(*corev1.PodSpec) error {
	return func(pod *corev1.PodSpec) error {
		data, err := locationMounts(cell.Group, field, true, ytv1.LocationMasterSnapshots, ytv1.LocationMasterChangelogs)
		if err != nil {
			return err
		}
		binaries := []Mount{{Name: "shared-binaries", Path: "/shared-binaries", Source: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}, Writable: true}}
		pod.Volumes = append(pod.Volumes, volumes(binaries)...)

		server := &pod.Containers[0]
		server.VolumeMounts = append(server.VolumeMounts, volumeMounts(binaries)...)
		share := []string{"/bin/bash", "-c", script.ShareBinary("/usr/bin/ytserver-all", binaries[0].Path)}
		server.Lifecycle = &corev1.Lifecycle{PostStart: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: share}}}

		login := []corev1.EnvVar{secretEnv(TokenKey, uploaderSecret, TokenKey, false), {Name: "YT_PROXY", Value: cell.Cluster.ProxyAddress()}}
		pod.Containers = slices.Insert(pod.Containers, len(pod.Containers)-len(cell.Masters.Sidecars), corev1.Container{
			Name: UploaderContainer, Image: uploaderImage(cell), ImagePullPolicy: corev1.PullIfNotPresent,
			Command:      []string{"/usr/bin/hydra_persistence_uploader"},
			Env:          append(login, identityEnv()...),
			VolumeMounts: slices.Concat([]corev1.VolumeMount{{Name: "config-template", MountPath: layout.ConfigDir, ReadOnly: true}}, data, volumeMounts(binaries)),
		})
		return nil
	}
}
