package component

import (
	"cmp"
	"path"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/script"
)

// DefaultReason is what a job runs for, unless it names another.
const DefaultReason = "InitJob"

const (
	defaultScript = "init-job-script.sh"
	jobContainer  = "ytsaurus-init"
)

// Target is how jobs reach the masters. It comes from the masters that run, not from
// the spec: a client of another version may hang.
type Target struct{ Image, ClientConfig string }

// JobName names a component's Job.
func (c Component) JobName(job Job) string { return c.Stem() + "-init-job-" + job.Name }

// JobConfigMap returns a job's ConfigMap.
func (c Component) JobConfigMap(job Job, target Target) *corev1.ConfigMap {
	data := layout.Merge(job.Scripts)
	if !job.NoClient {
		data[layout.ClientConfig] = target.ClientConfig
	}
	m := ConfigMap(c.Group, c.JobName(job)+"-config", data)
	m.Annotations[AnnotationReason] = job.Reason
	return m
}

// Job returns a job's Job.
func (c Component) Job(job Job, target Target) *batchv1.Job {
	name, cluster := c.JobName(job), c.Cluster
	like := ptr.Deref(job.Like, c.Group)

	scripts := configMapSource(name + "-config")
	scripts.ConfigMap.DefaultMode = new(int32(0o500))
	mounts := slices.Concat([]Mount{{Name: "init-script", Path: layout.ConfigDir, Source: scripts}},
		caRootMount(cluster), caBundleMount(cluster), busClientMount(cluster.Spec.NativeTransport))
	file := path.Join(layout.ConfigDir, job.Run)
	container := corev1.Container{
		Name: jobContainer, Image: cmp.Or(job.Image, target.Image),
		Command:                  []string{"/bin/bash", "-eux", file},
		Env:                      append(commonEnv(cluster), job.Env...),
		EnvFrom:                  job.EnvFrom,
		VolumeMounts:             volumeMounts(mounts),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	pod := placement(like)
	pod.RestartPolicy = corev1.RestartPolicyOnFailure
	pod.Volumes = volumes(mounts)
	// Validation names a location that is on no volume. The job can do without its log.
	if logs, err := locationMounts(like, c.Field, false, ytv1.LocationInitJobLogs); err == nil && len(logs) > 0 {
		container.Command = []string{"/bin/bash", "-euxc", script.Logged(file, path.Join(like.Location(ytv1.LocationInitJobLogs), name+".log"))}
		container.VolumeMounts = append(container.VolumeMounts, logs...)
		for _, mount := range logs {
			if !slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
				pod.Volumes = append(pod.Volumes, firstPodsVolume(like, mount.Name))
			}
		}
	}
	pod.Containers = []corev1.Container{container}
	if job.Amend != nil {
		pod = *pod.DeepCopy()
		job.Amend(&pod)
	}

	// The group's Services must not select a job's pod.
	labels := c.Labels()
	labels[layout.LabelKind] += "-init-job"
	labels[layout.LabelSelector] += "-init-job"
	reason := map[string]string{AnnotationReason: job.Reason}
	object := &batchv1.Job{
		ObjectMeta: Meta(c.Group, name),
		Spec: batchv1.JobSpec{
			ActiveDeadlineSeconds: new(int64(3600)),
			BackoffLimit:          new(int32(3)),
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{
					Name: jobContainer, Namespace: cluster.Namespace,
					Labels: labels, Annotations: layout.Merge(cluster.Spec.ExtraPodAnnotations, reason),
				},
				Spec: pod,
			},
		},
	}
	object.Annotations[AnnotationReason] = job.Reason
	return object
}

// firstPodsVolume returns the named volume as a group's first pod has it.
func firstPodsVolume(g layout.Group, name string) corev1.Volume {
	for _, volume := range g.Spec.Volumes {
		if volume.Name == name {
			return userVolume(volume)
		}
	}
	claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name + "-" + g.StatefulSet() + "-0"}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}
}
