package component

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/script"
	"quintet.dev/services/ytsaurus/internal/yson"
)

var strawberryKind = layout.Kind{Type: ytv1.ComponentStrawberryController, Name: "strawberry-controller", Short: "strawberry", Service: "strawberry"}

const (
	strawberryProgram  = "/usr/bin/chyt-controller"
	strawberryFile     = "strawberry-controller.yson"
	strawberryInitFile = "chyt-init-cluster.yson"
)

// strawberryHost is the name of Strawberry's Service, which never has the cluster's name in it.
func strawberryHost(c layout.Cluster) string {
	return fmt.Sprintf("%s.%s.svc.%s", strawberryKind.Service, c.Namespace, c.Domain)
}

func strawberry(c layout.Cluster) []Component {
	spec := c.Spec.Strawberry
	if spec == nil {
		return nil
	}
	g := c.Group(strawberryKind, "", &ytv1.InstanceSpec{
		PodSpec: ytv1.PodSpec{PodOptions: spec.PodOptions}, Image: spec.Image, InstanceCount: 1, Resources: spec.Resources,
	})
	arguments := func(action, file string) []string {
		words := []string{action, "--config-path", path.Join(layout.ConfigDir, file)}
		if spec.LogToStderr {
			words = append(words, "--log-to-stderr")
		}
		return words
	}

	url := fmt.Sprintf("http://%s:%d", strawberryHost(c), config.StrawberryPort)
	prepare := scriptJob("cluster", script.Run(strawberryProgram, arguments("init-cluster", strawberryInitFile)...))
	prepare.Scripts[strawberryInitFile] = yson.Marshal(config.NewStrawberryInit(c, spec))
	prepare.NoClient, prepare.OwnImage, prepare.EnvFrom = true, true, tokenSource(g)

	// The controller passes the native transport's files on to its cliques.
	transport := ptr.Deref(c.Spec.NativeTransport, ytv1.BusTransport{})
	mounts := slices.Concat([]Mount{{Name: "config", Path: layout.ConfigDir, Source: configMapSource(ConfigMapName(g)), Writable: true}},
		caRootMount(c), caBundleMount(c), busClientMount(&transport), secretMount("bus-secret", transport.TLSSecret, layout.BusSecretDir))
	pod := applicationPod(g, corev1.Container{
		Name:    "strawberry",
		Command: append([]string{strawberryProgram}, arguments("run", strawberryFile)...),
		Env:     commonEnv(c), EnvFrom: tokenSource(g),
		Ports:          []corev1.ContainerPort{containerPort("http", config.StrawberryPort)},
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(config.StrawberryPort)}}},
	}, mounts)

	return []Component{{
		Group: g, Field: "spec.strawberry", Token: true,
		After:  []string{c.Primary().Title(), Every(ytv1.ComponentScheduler), Every(ytv1.ComponentDataNode)},
		Before: []Task{registeringJob(g, "user", script.StrawberryUser(config.StrawberryUser, url)), prepare},
		Server: &Server{Stateless: true, Deployment: &Deployment{
			Name:      "strawberry-controller",
			Files:     []File{{Name: strawberryFile, YSON: yson.Marshal(config.NewStrawberry(c, spec))}},
			Pod:       pod,
			Service:   applicationService(g, corev1.ServiceTypeClusterIP, balancerPort("http", config.StrawberryPort, 0)),
			Unwatched: true,
		}},
	}}
}
