package component

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/override"
	"quintet.dev/services/ytsaurus/internal/script"
	"quintet.dev/services/ytsaurus/internal/yson"
)

var uiKind = layout.Kind{Type: ytv1.ComponentUI, Name: "ui", Short: "ui", Service: "ytsaurus-ui"}

const (
	uiPort         = 80
	uiClustersFile = "clusters-config.json"
	uiServerFile   = "common.js"
	uiTokenFile    = "yt-interface-secret.json"
)

func userInterface(c layout.Cluster) []Component {
	spec := c.Spec.UI
	if spec == nil {
		return nil
	}
	g := c.Group(uiKind, "", &ytv1.InstanceSpec{
		PodSpec: ytv1.PodSpec{PodOptions: spec.PodOptions}, Image: new(ptr.Deref(spec.Image, c.Spec.UIImage)),
		InstanceCount: spec.InstanceCount, Resources: spec.Resources,
	})
	port := balancerPort("http", uiPort, ptr.Deref(spec.HTTPNodePort, 0))
	if spec.ServiceType == corev1.ServiceTypeClusterIP {
		// Kubernetes would refuse the Service.
		port.NodePort = 0
	}
	return []Component{{
		Group: g, Field: "spec.ui", After: []string{c.Primary().Title()},
		Secrets: []TokenSecret{{Name: SecretName(g), Derived: uiToken}},
		Before:  []Task{registeringJob(g, "default", script.User("robot-ui"))},
		Server: &Server{Stateless: true, Deployment: &Deployment{
			Name: "ytsaurus-ui-deployment",
			Files: []File{
				{Name: uiClustersFile, YSON: yson.Marshal(config.NewUIClusters(c, spec)), Convert: override.ToJSON},
				{Name: uiServerFile, YSON: yson.Marshal(config.NewUIServer(spec)), Convert: override.ToJS},
			},
			Pod:     uiPod(g, spec),
			Service: applicationService(g, spec.ServiceType, port),
		}},
	}}
}

func uiToken(token string) map[string]string {
	return map[string]string{uiTokenFile: fmt.Sprintf(`{"oauthToken" : %q}`, token)}
}

func uiPod(g layout.Group, spec *ytv1.UISpec) corev1.PodSpec {
	c := g.Cluster
	files := []corev1.VolumeMount{
		{Name: "config", MountPath: "/opt/app/" + uiClustersFile, SubPath: uiClustersFile, ReadOnly: true},
		{Name: "config", MountPath: "/opt/app/dist/server/configs/custom/" + uiServerFile, SubPath: uiServerFile, ReadOnly: true},
	}
	vault := secretMount("vault", &corev1.LocalObjectReference{Name: SecretName(g)}, "/vault")[0]
	secrets := Mount{Name: "secrets", Path: "/opt/app/secrets", Writable: true}
	secrets.Source.EmptyDir = &corev1.EmptyDirVolumeSource{SizeLimit: new(resource.MustParse("1Mi"))}
	own := []Mount{vault, secrets}

	env := []corev1.EnvVar{{Name: "YT_AUTH_CLUSTER_ID", Value: c.Name}, {Name: "ALLOW_PASSWORD_AUTH", Value: "1"}, {Name: "APP_INSTALLATION", Value: "custom"}}
	if ptr.Deref(spec.UseInsecureCookies, false) {
		env = append(env, corev1.EnvVar{Name: "YT_AUTH_ALLOW_INSECURE", Value: "1"})
	}
	// Node takes one file of extra authorities.
	trusted, file := caRootMount(c), layout.CARootFile
	if trusted == nil {
		trusted, file = caBundleMount(c), layout.CABundleFile
	}
	if trusted != nil {
		env = append(env, corev1.EnvVar{Name: "NODE_EXTRA_CA_CERTS", Value: path.Join(trusted[0].Path, file)})
	}
	for _, extra := range spec.ExtraEnvVariables {
		env = append(env, userEnv(extra))
	}

	pod := applicationPod(g, corev1.Container{
		Name: g.Stem(), Command: []string{"supervisord"},
		Env:            append(env, commonEnv(c)...),
		Ports:          []corev1.ContainerPort{containerPort("http", uiPort)},
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/readyz", Port: intstr.FromInt32(uiPort)}}},
		VolumeMounts:   slices.Clone(files),
	}, slices.Concat(own, trusted))
	pod.Volumes = slices.Insert(pod.Volumes, 0, corev1.Volume{Name: "config", VolumeSource: configMapSource(ConfigMapName(g))})
	pod.InitContainers = []corev1.Container{{
		Name: "prepare-secret", Image: g.Image(), Resources: spec.Resources,
		Command:      []string{"bash", "-c", script.Copy(path.Join(vault.Path, uiTokenFile), secrets.Path)},
		Env:          identityEnv(),
		VolumeMounts: slices.Concat(files, volumeMounts(own)),
	}}
	return pod
}

func userEnv(v ytv1.EnvVar) corev1.EnvVar {
	env := corev1.EnvVar{Name: v.Name, Value: v.Value}
	if from := v.ValueFrom; from != nil {
		env.ValueFrom = &corev1.EnvVarSource{
			FieldRef: from.FieldRef, ResourceFieldRef: from.ResourceFieldRef,
			ConfigMapKeyRef: from.ConfigMapKeyRef, SecretKeyRef: from.SecretKeyRef,
		}
	}
	return env
}
