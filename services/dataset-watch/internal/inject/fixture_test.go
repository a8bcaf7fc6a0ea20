package inject

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
)

const (
	sidecars  = "serverless.fluid.io/inject=true"
	serverful = "fuse.serverful.fluid.io/inject=true"
)

func parse[T any](text string) *T {
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		panic(err)
	}
	return value
}

// dataset returns a bound Dataset with what the controller makes for it.
func dataset(name string, builtIn bool) *Claim {
	meta := metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID("uid-" + name)}
	seen := &plan.Observed{
		Key:     types.NamespacedName{Namespace: "ns", Name: name},
		Dataset: parse[fluid.Dataset](`{spec: {accessModes: [ReadWriteMany], mounts: [{name: a, mountPoint: "s3://bucket/a"}]}, status: {phase: Bound}}`),
		Runtime: parse[fluid.ThinRuntime](`{spec: {profileName: p, tieredstore: {levels: [{mediumtype: SSD, path: /cache}]}}}`),
		Profile: parse[fluid.ThinRuntimeProfile](`{spec: {fileSystemType: NFS, fuse: {image: fuse, imagePullSecrets: [{name: pull}],
			ports: [{name: fuse-metrics, containerPort: 1}, {name: health, containerPort: 2, hostPort: 2}]}}}`),
	}
	if builtIn {
		seen.Runtime.Spec.ProfileName, seen.Profile = "", plan.BuiltInProfile(plan.DefaultSettings())
	}
	seen.Dataset.ObjectMeta, seen.Runtime.ObjectMeta = meta, meta
	next, err := plan.Runtime(seen, plan.DefaultSettings())
	if err != nil {
		panic(err)
	}
	claim := &Claim{DatasetName: name, Dataset: seen.Dataset}
	for _, made := range append(next.Volume, next.Objects...) {
		switch made := made.Object.(type) {
		case *corev1.PersistentVolume:
			claim.Volume, claim.Cache.Label = made, CacheLabel(made)
		case *appsv1.DaemonSet:
			claim.Fuse = made
		}
	}
	return claim
}

// request is for a pod whose container mounts each of some Datasets at /NAME.
func request(label string, names ...string) Request {
	r := Request{
		Pod: parse[corev1.Pod](`{metadata: {name: reader, namespace: ns}, spec: {containers: [{name: app, image: app}]}}`),
		UID: "u1", Claims: map[string]*Claim{}, Settings: Settings{Image: "ours"},
	}
	labelled(label)(&r)
	for _, name := range names {
		r.Claims[name] = dataset(name, false)
		r.Pod.Spec.Volumes = append(r.Pod.Spec.Volumes, claimVolume(name))
		r.Pod.Spec.Containers[0].VolumeMounts = append(r.Pod.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/" + name})
	}
	return r
}

func claimVolume(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}
}

type edit func(*Request)

func labelled(pair string) edit {
	key, value, _ := strings.Cut(pair, "=")
	return func(r *Request) { metav1.SetMetaDataLabel(&r.Pod.ObjectMeta, key, value) }
}

func annotated(pair string) edit {
	key, value, _ := strings.Cut(pair, "=")
	return func(r *Request) { metav1.SetMetaDataAnnotation(&r.Pod.ObjectMeta, key, value) }
}

func native(r *Request) { r.Native = true }

func withInit(r *Request) {
	r.Pod.Spec.InitContainers = []corev1.Container{*parse[corev1.Container](`{name: init, volumeMounts: [{name: a, mountPath: /in}]}`)}
}

// reads makes one Dataset's FUSE container mount another's claim.
func reads(reader, source string) edit {
	return func(r *Request) {
		if r.Claims[source] == nil {
			r.Claims[source] = dataset(source, false)
		}
		template := &r.Claims[reader].Fuse.Spec.Template.Spec
		template.Volumes = append(template.Volumes, claimVolume(source))
		template.Containers[0].VolumeMounts = append(template.Containers[0].VolumeMounts, corev1.VolumeMount{Name: source, MountPath: "/source"})
	}
}

// refers makes a Dataset show a folder of another.
func refers(reference, source, folder string) edit {
	return func(r *Request) {
		from := dataset(source, false)
		from.Volume.Spec.CSI.VolumeAttributes["fluid_sub_path"] = folder
		r.Claims[reference].Volume, r.Claims[reference].Fuse = from.Volume, from.Fuse
	}
}

func try(r Request, edits ...edit) (Result, error) {
	for _, edit := range edits {
		edit(&r)
	}
	return Pod(r)
}

// injected also checks that the input is left alone, and that a second pass changes nothing.
func injected(t *testing.T, r Request, edits ...edit) *corev1.Pod {
	t.Helper()
	g := NewWithT(t)
	for _, edit := range edits {
		edit(&r)
	}
	before := r.Pod.DeepCopy()
	first, err := Pod(r)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(r.Pod).To(Equal(before))
	g.Expect(Pod(r)).To(Equal(first), "the claims were changed")
	r.Pod = first.Pod
	g.Expect(Pod(r)).To(HaveField("Pod", first.Pod))
	return first.Pod
}

func names(containers []corev1.Container) (all []string) {
	for _, container := range containers {
		all = append(all, container.Name)
	}
	return all
}

func hostPaths(pod *corev1.Pod) map[string]string {
	paths := map[string]string{}
	for _, volume := range pod.Spec.Volumes {
		if volume.HostPath != nil {
			paths[volume.Name] = volume.HostPath.Path
		}
	}
	return paths
}
