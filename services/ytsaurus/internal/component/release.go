package component

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/script"
)

// The names of a release's jobs, besides the one that uploads it.
const (
	ReleaseUserJob  = "user"
	PublicCliqueJob = "ch-public"
)

// Chyt describes the jobs that release ClickHouse into a cluster.
func Chyt(c layout.Cluster, chyt *ytv1.Chyt) Component {
	c.Owner, c.OwnerKind = chyt, "Chyt"
	g, spec := c.Group(layout.Kind{Type: "CHYT", Name: "chyt"}, chyt.Name, &ytv1.InstanceSpec{}), chyt.Spec
	upload := releaseJob(g, "release", script.ChytRelease(spec.MakeDefault), spec.Image, spec.ImagePullSecrets)
	upload.Env = []corev1.EnvVar{{Name: "YT_PROXY", Value: c.ProxyAddress()}}
	tasks := []Task{registeringJob(g, ReleaseUserJob, script.Superuser("chyt_releaser")), upload}
	if ptr.Deref(spec.CreatePublicClique, false) && c.Spec.Strawberry != nil {
		tasks = append(tasks, releaseJob(g, PublicCliqueJob, script.PublicClique(c.ProxyAddress(), strawberryHost(c)), spec.Image, spec.ImagePullSecrets))
	}
	return Component{Group: g, Field: "spec", Token: true, Then: tasks}
}

// Spyt describes the jobs that release Spark into a cluster.
func Spyt(c layout.Cluster, spyt *ytv1.Spyt) Component {
	c.Owner, c.OwnerKind = spyt, "Spyt"
	g, spec := c.Group(layout.Kind{Type: "SPYT", Name: "spyt"}, spyt.Name, &ytv1.InstanceSpec{}), spyt.Spec
	upload := releaseJob(g, "spyt-environment", script.SpytEnvironment(), spec.Image, spec.ImagePullSecrets)
	upload.Env = []corev1.EnvVar{{Name: "YT_PROXY", Value: c.ProxyAddress()}, {Name: "EXTRA_PUBLISH_CLUSTER_OPTIONS", Value: "--ignore-existing"}}
	if spec.SparkDistribOffline {
		upload.Env = append(upload.Env, corev1.EnvVar{Name: "SPARK_DISTRIB_OFFLINE", Value: "true"})
	}
	var spark string
	if len(spec.SparkVersions) > 0 {
		spark = spec.SparkVersions[0]
		upload.Env = append(upload.Env, corev1.EnvVar{Name: "SPARK_DISTRIB_VERSIONS", Value: strings.Join(spec.SparkVersions, " ")})
	}
	user := registeringJob(g, ReleaseUserJob, script.SpytUser("spyt_releaser", spark, imageTag(spec.Image)))
	return Component{Group: g, Field: "spec", Token: true, Then: []Task{user, upload}}
}

// releaseJob runs the release's image with its token, and its pull secrets after the cluster's.
func releaseJob(g layout.Group, name, text, image string, pullSecrets []corev1.LocalObjectReference) Job {
	job := scriptJob(name, text)
	job.Image, job.EnvFrom = image, tokenSource(g)
	job.Amend = func(pod *corev1.PodSpec) {
		// Even if there is none: the masters' image cannot stand in for it.
		pod.Containers[0].Image = image
		for _, secret := range pullSecrets {
			if !slices.Contains(pod.ImagePullSecrets, secret) {
				pod.ImagePullSecrets = append(pod.ImagePullSecrets, secret)
			}
		}
	}
	return job
}

// imageTag is "" for an image with no tag. A registry's port and a digest have colons too.
func imageTag(image string) string {
	name, _, _ := strings.Cut(image, "@")
	_, tag, _ := strings.Cut(name[strings.LastIndexByte(name, '/')+1:], ":")
	return tag
}
