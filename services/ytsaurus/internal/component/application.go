package component

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/script"
)

// applicationPod returns the pod of a program that is no YTsaurus server. It takes the
// group's own pod settings only: the cluster's are meant for servers and jobs.
func applicationPod(g layout.Group, container corev1.Container, mounts []Mount) corev1.PodSpec {
	own := g.Spec.PodOptions
	container.Image, container.Resources = g.Image(), g.Spec.Resources
	container.VolumeMounts = append(container.VolumeMounts, volumeMounts(mounts)...)
	pod := corev1.PodSpec{
		Containers:                    []corev1.Container{container},
		Volumes:                       volumes(mounts),
		ImagePullSecrets:              g.Cluster.Spec.ImagePullSecrets,
		NodeSelector:                  own.NodeSelector,
		Tolerations:                   own.Tolerations,
		RuntimeClassName:              own.RuntimeClassName,
		HostNetwork:                   ptr.Deref(own.HostNetwork, false),
		SetHostnameAsFQDN:             own.SetHostnameAsFQDN,
		DNSPolicy:                     ptr.Deref(own.DNSPolicy, ""),
		DNSConfig:                     own.DNSConfig,
		TerminationGracePeriodSeconds: own.TerminationGracePeriodSeconds,
	}
	if pod.HostNetwork && own.DNSPolicy == nil {
		pod.DNSPolicy = corev1.DNSClusterFirstWithHostNet
	}
	return pod
}

func applicationService(g layout.Group, serviceType corev1.ServiceType, port corev1.ServicePort) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: g.Kind.Service},
		Spec:       corev1.ServiceSpec{Type: serviceType, Ports: []corev1.ServicePort{port}},
	}
}

// scriptJob is a job with one script.
func scriptJob(name, text string) Job {
	return Job{Name: name, Reason: DefaultReason, Scripts: map[string]string{defaultScript: text}, Run: defaultScript}
}

// registeringJob is a job whose script makes a user with the group's token.
func registeringJob(g layout.Group, name, text string) Job {
	job := scriptJob(name, text)
	job.Env = []corev1.EnvVar{secretEnv(script.EnvToken, SecretName(g), TokenKey, false)}
	return job
}

// tokenSource hands the group's token to a program that logs in with it.
func tokenSource(g layout.Group) []corev1.EnvFromSource {
	return []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: SecretName(g)}}}}
}

// identityEnv is [commonEnv] for a container that has no root certificates of ours.
func identityEnv() []corev1.EnvVar {
	return commonEnv(layout.Cluster{Ytsaurus: &ytv1.Ytsaurus{}})
}
