package component

import (
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// Mount is a volume and where it goes.
type Mount struct {
	Name, Path string
	Source     corev1.VolumeSource
	Writable   bool
}

func volumes(mounts []Mount) []corev1.Volume {
	var all []corev1.Volume
	for _, m := range mounts {
		all = append(all, corev1.Volume{Name: m.Name, VolumeSource: m.Source})
	}
	return all
}

func volumeMounts(mounts []Mount) []corev1.VolumeMount {
	var all []corev1.VolumeMount
	for _, m := range mounts {
		all = append(all, corev1.VolumeMount{Name: m.Name, MountPath: m.Path, ReadOnly: !m.Writable})
	}
	return all
}

func configMapSource(name string) corev1.VolumeSource {
	return corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}}
}

// secretMount returns no mount if no Secret is named.
func secretMount(name string, secret *corev1.LocalObjectReference, directory string) []Mount {
	if secret == nil {
		return nil
	}
	return []Mount{{Name: name, Path: directory, Source: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret.Name}}}}
}

// bundleMount returns no mount if there is no bundle.
func bundleMount(name string, bundle *ytv1.FileSource, directory, file string) []Mount {
	if bundle == nil {
		return nil
	}
	var items []corev1.KeyToPath
	for _, item := range bundle.Items {
		items = append(items, corev1.KeyToPath{Key: item.Key, Path: item.Path, Mode: item.Mode})
	}
	if len(items) == 0 && bundle.Key != "" {
		items = []corev1.KeyToPath{{Key: bundle.Key, Path: file}}
	}
	source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: bundle.Name, Items: items}}
	if bundle.Kind != "Secret" {
		source = configMapSource(bundle.Name)
		source.ConfigMap.Items = items
	}
	return []Mount{{Name: name, Path: directory, Source: source}}
}

func caRootMount(c layout.Cluster) []Mount {
	return bundleMount("ca-root-bundle", c.Spec.CARootBundle, layout.CARootDir, layout.CARootFile)
}

func caBundleMount(c layout.Cluster) []Mount {
	return bundleMount("ca-bundle", c.Spec.CABundle, layout.CABundleDir, layout.CABundleFile)
}

func busClientMount(transport *ytv1.BusTransport) []Mount {
	return secretMount("bus-client-secret", ptr.Deref(transport, ytv1.BusTransport{}).TLSClientSecret, layout.BusClientDir)
}

func userVolume(v ytv1.Volume) corev1.Volume {
	return corev1.Volume{Name: v.Name, VolumeSource: corev1.VolumeSource{
		HostPath: v.HostPath, EmptyDir: v.EmptyDir, Secret: v.Secret, NFS: v.NFS, ISCSI: v.ISCSI,
		PersistentVolumeClaim: v.PersistentVolumeClaim, DownwardAPI: v.DownwardAPI, FC: v.FC,
		ConfigMap: v.ConfigMap, CSI: v.CSI, Ephemeral: v.Ephemeral, Image: v.Image,
	}}
}

// commonEnv is in every container that we write.
func commonEnv(c layout.Cluster) []corev1.EnvVar {
	field := func(name, fieldPath string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: fieldPath}}}
	}
	env := []corev1.EnvVar{field("K8S_POD_NAME", "metadata.name"), field("K8S_POD_NAMESPACE", "metadata.namespace"), field("K8S_NODE_NAME", "spec.nodeName")}
	if c.Spec.CARootBundle != nil {
		file := path.Join(layout.CARootDir, layout.CARootFile)
		env = append(env,
			corev1.EnvVar{Name: "SSL_CERT_FILE", Value: file},
			corev1.EnvVar{Name: "SSL_CERT_DIR", Value: layout.CARootDir},
			corev1.EnvVar{Name: "REQUESTS_CA_BUNDLE", Value: file})
	}
	return env
}

func secretEnv(name, secret, key string, optional bool) corev1.EnvVar {
	selector := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: secret}, Key: key}
	if optional {
		selector.Optional = &optional
	}
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: selector}}
}

func containerPort(name string, port int32) corev1.ContainerPort {
	return corev1.ContainerPort{Name: name, ContainerPort: port, Protocol: corev1.ProtocolTCP}
}

// placement returns the pod settings that a group's servers share with its jobs.
func placement(g layout.Group) corev1.PodSpec {
	pod := g.Pod()
	return corev1.PodSpec{
		ImagePullSecrets:  g.Cluster.Spec.ImagePullSecrets,
		NodeSelector:      pod.NodeSelector,
		Tolerations:       pod.Tolerations,
		HostNetwork:       *pod.HostNetwork,
		SetHostnameAsFQDN: pod.SetHostnameAsFQDN,
		DNSPolicy:         ptr.Deref(pod.DNSPolicy, ""),
		DNSConfig:         pod.DNSConfig,
	}
}
