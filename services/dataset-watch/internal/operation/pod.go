package operation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/source"
	"quintet.dev/services/dataset-watch/internal/work"
)

const (
	volumeDataset = "fluid-dataset-vol"
	// datasetDir is where our own programs have the Dataset's claim.
	datasetDir = "/data"

	schemeLocal = "local://"
	schemeClaim = "pvc://"

	// nobody is the user of a pod that needs no files of anyone's.
	nobody = 65532
)

// scheduledPod returns a pod for our own program, still without its task.
func (s *Observed) scheduledPod() *corev1.PodSpec {
	pod := &corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		Affinity: s.Affinity.DeepCopy(), Tolerations: slices.Clone(s.Tolerations), NodeSelector: maps.Clone(s.NodeSelector), SchedulerName: s.SchedulerName,
		Containers: []corev1.Container{{
			Name: s.lowerKind(), Image: s.Settings.MountImage, Command: []string{plan.Binary}, Resources: *s.Resources.DeepCopy(),
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		}},
	}
	for _, name := range s.Settings.MountPullSecrets {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	return pod
}

// runAs makes a pod of any user but root meet the restricted Pod Security Standard.
// Root keeps its default capabilities, with which it reads other users' files.
func runAs(pod *corev1.PodSpec, uid, gid int64) {
	security := pod.Containers[0].SecurityContext
	security.RunAsUser, security.RunAsGroup = &uid, &gid
	if uid != 0 {
		security.RunAsNonRoot, security.Capabilities = new(true), &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
	}
}

// reader is a user who can read all of a Dataset through its claim. The built-in profile lets anyone.
func (s Site) reader() int64 {
	if plan.IsBuiltIn(s.Runtime) {
		return nobody
	}
	return 0
}

func claimSource(name string) corev1.VolumeSource {
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
}

// datasetMount lets in the new mount that the node plugin stacks on a dead one.
func datasetMount(path, subPath string) corev1.VolumeMount {
	return corev1.VolumeMount{Name: volumeDataset, MountPath: path, SubPath: subPath, MountPropagation: new(corev1.MountPropagationHostToContainer)}
}

func (s *Observed) mountDataset(pod *corev1.PodSpec) {
	mount := datasetMount(datasetDir, "")
	mount.ReadOnly = true
	addMount(pod, claimSource(s.dataset.Name), mount)
}

// addMount gives a claim one volume however often it is mounted: the kubelet never
// starts a pod that has two for the same claim.
func addMount(pod *corev1.PodSpec, from corev1.VolumeSource, mount corev1.VolumeMount) {
	if i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return equality.Semantic.DeepEqual(v.VolumeSource, from) }); i >= 0 {
		mount.Name = pod.Volumes[i].Name
	} else {
		mount.Name = cmp.Or(mount.Name, fmt.Sprint("volume-", len(pod.Volumes)))
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: from})
	}
	mounts := &pod.Containers[0].VolumeMounts
	if i := slices.IndexFunc(*mounts, func(m corev1.VolumeMount) bool { return m.MountPath == mount.MountPath }); i >= 0 {
		(*mounts)[i].ReadOnly = (*mounts)[i].ReadOnly && mount.ReadOnly
		return
	}
	*mounts = append(*mounts, mount)
}

// addFolder mounts the folder behind a local:// or pvc:// address.
func (s *Observed) addFolder(pod *corev1.PodSpec, folder source.Volume, readOnly bool) {
	folder.ReadOnly = readOnly
	// By way of another pod, since this one may have the claim already.
	alone := &corev1.PodSpec{Containers: make([]corev1.Container, 1)}
	plan.AddSourceVolumes(alone, []source.Volume{folder}, s.Settings)
	addMount(pod, alone.Volumes[0].VolumeSource, alone.Containers[0].VolumeMounts[0])
}

func policy(settings plan.Settings) source.Policy {
	return source.Policy{LocalRoots: settings.LocalRoots, AllowEnvAuth: settings.AllowEnvAuth}
}

// backupFolder reads a backupPath that has one of the two schemes.
func backupFolder(backup *fluid.DataBackup, settings plan.Settings) source.Report {
	at := field.NewPath("spec", "backupPath")
	report := source.CheckMount(at, fluid.Mount{MountPoint: backup.Spec.BackupPath, Path: "/"}, policy(settings))
	for _, err := range report.Errors {
		err.Field = at.String()
	}
	return report
}

func (s *Observed) addBackup(pod *corev1.PodSpec, backup *fluid.DataBackup) {
	folder := backupFolder(backup, s.Settings).Volumes[0]
	s.mountDataset(pod)
	s.addFolder(pod, folder, false)
	pod.Containers[0].Args = work.Backup{Root: datasetDir, Dir: folder.MountPath, Name: s.dataset.Name, Namespace: s.GetNamespace()}.Args()
	user := cmp.Or(backup.Spec.RunAs, s.Target().Runtime.Spec.RunAs, &fluid.User{})
	runAs(pod, user.UID, user.GID)
}
