// Package inject decides how a pod that has opted in is changed: it gets FUSE sidecars,
// or affinity to the nodes that hold its datasets. It has no client.
//
// A pod's author is not trusted. Nothing that they write reaches a privileged
// container or a host path, and their containers get none of a sidecar's volumes.
package inject

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/platform"
)

const (
	labelEnabled   = "fluid.io/enable-injection"
	labelDone      = "done.sidecar.fluid.io/inject"
	labelServerful = "fuse.serverful.fluid.io/inject"
	labelWrappedBy = "fluid.io/wrapped-by"
	prefixStorage  = "fluid.io/s-"

	annotationSkipPrecheck = "sidecar.fluid.io/skip-precheck"
)

// Settings are the service's part in an injection.
type Settings struct {
	// Native makes sidecars init containers that keep running.
	Native bool
	// Image is the prefetcher's, unless a pod names another.
	Image string
	// PullSecrets name the Secrets that pull it.
	PullSecrets []string
}

// Request is a pod that is being created, and what exists around it.
type Request struct {
	// Pod has its namespace set. It is not changed.
	Pod *corev1.Pod
	// UID is the admission request's, which the API server makes.
	UID string
	// Claims has an entry for each claim that the pod or a FUSE template names, if it exists.
	Claims map[string]*Claim
	Settings
}

// Claim is what a claim leads to. Whatever is nil does not exist.
type Claim struct {
	// DatasetName is empty if the claim is no Dataset's.
	DatasetName string
	Dataset     *fluid.Dataset
	// Volume is the Dataset's own.
	Volume *corev1.PersistentVolume
	// Fuse is the DaemonSet of the Dataset's ThinRuntime.
	Fuse *appsv1.DaemonSet
	// Cache says where the data is: for a reference, its source's.
	Cache Cache
	// Blocker names a DataMigrate that has the data to itself.
	Blocker string
	// MissingSecrets are those that a reference's sidecar needs in the pod's namespace.
	MissingSecrets []string
}

// Cache describes the nodes that can serve a Dataset, and those that hold its data.
type Cache struct {
	// Label is "true" on a node that has a cache.
	Label        string
	NodeSelector map[string]string
	Affinity     *corev1.NodeAffinity
}

// Result is a changed pod. New containers come before all that the pod had.
type Result struct {
	Pod      *corev1.Pod
	Warnings []string
}

// Wanted reports whether a pod has opted in, and has yet to be injected.
func Wanted(pod *corev1.Pod) bool {
	if pod.Labels[labelEnabled] == "false" || pod.Labels[labelDone] == "true" {
		return false
	}
	return WantsSidecars(pod) || pod.Labels[labelServerful] == "true"
}

// WantsSidecars reports whether a pod asks for sidecars and not for affinity.
func WantsSidecars(pod *corev1.Pod) bool {
	return pod.Labels[platform.LabelServerless] == "true" || platform.Of(pod) != platform.None
}

// DatasetOf returns the name of the Dataset that a claim stands for, or "".
func DatasetOf(claim *corev1.PersistentVolumeClaim) string {
	if CacheLabel(claim) != "" {
		return claim.Name
	}
	return cmp.Or(claim.Labels[plan.LabelManagedBy], claim.Labels[labelWrappedBy])
}

// CacheLabel returns the key that a Dataset's own claim or volume shares with the nodes
// that cache it, or "".
func CacheLabel(object metav1.Object) string {
	for _, key := range slices.Sorted(maps.Keys(object.GetLabels())) {
		if strings.HasPrefix(key, prefixStorage) {
			return key
		}
	}
	return ""
}

// ClaimNames returns the claims that volumes name, sorted.
func ClaimNames(volumes []corev1.Volume) []string {
	var names []string
	for _, volume := range volumes {
		if volume.PersistentVolumeClaim != nil {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Pod returns the pod as it should be stored. An error is the reason to refuse it.
func Pod(request Request) (Result, error) {
	if !Wanted(request.Pod) {
		return Result{Pod: request.Pod}, nil
	}
	in := &injection{Request: request, pod: request.Pod.DeepCopy(), used: map[string]*Claim{}}
	if err := in.use(in.pod.Spec.Volumes); err != nil {
		return Result{}, err
	}
	change := in.steer
	if WantsSidecars(in.pod) {
		change = in.addSidecars
	}
	if err := change(); err != nil {
		return Result{}, err
	}
	if len(in.used) > 0 {
		metav1.SetMetaDataAnnotation(&in.pod.ObjectMeta, plan.AnnotationDatasetsInUse, strings.Join(slices.Sorted(maps.Keys(in.used)), ","))
	}
	return Result{Pod: in.pod, Warnings: in.warnings}, nil
}

type injection struct {
	Request
	pod *corev1.Pod
	// used has the pod's Datasets by name.
	used     map[string]*Claim
	warnings []string
}

// use records the Datasets behind some volumes, if a new pod may have them.
func (in *injection) use(volumes []corev1.Volume) error {
	for _, name := range ClaimNames(volumes) {
		claim := in.Claims[name]
		switch {
		case claim == nil:
			return fmt.Errorf("there is no PersistentVolumeClaim %q in namespace %s; create it or its Dataset first, and wait until the Dataset is Bound", name, in.pod.Namespace)
		case claim.DatasetName == "":
			continue
		case claim.Dataset == nil:
			return fmt.Errorf("the labels of PersistentVolumeClaim %s name Dataset %s, which does not exist; create it, or remove them", name, claim.DatasetName)
		case !plan.IsBound(claim.Dataset) && in.pod.Annotations[annotationSkipPrecheck] != "true":
			return fmt.Errorf("the Dataset %s is not bound, and its Ready condition says why; wait for it, or annotate the pod with %s=true", claim.DatasetName, annotationSkipPrecheck)
		case claim.Blocker != "" && in.pod.Labels["role"] != "datamigrate-pod":
			return fmt.Errorf("DataMigrate %s blocks Dataset %s; create the pod when it has finished", claim.Blocker, claim.DatasetName)
		}
		in.used[claim.DatasetName] = claim
	}
	return nil
}

// datasetBehind returns what a volume leads to, or nil if that is no Dataset.
func (in *injection) datasetBehind(volume corev1.Volume) *Claim {
	if volume.PersistentVolumeClaim == nil {
		return nil
	}
	if claim := in.Claims[volume.PersistentVolumeClaim.ClaimName]; claim != nil && claim.DatasetName != "" {
		return claim
	}
	return nil
}

func (in *injection) warn(format string, args ...any) {
	in.warnings = append(in.warnings, fmt.Sprintf(format, args...))
}

// containers returns the pod's init containers, and then the others.
func (in *injection) containers() []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{in.pod.Spec.InitContainers, in.pod.Spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func (in *injection) checkContainerName(name string) error {
	if slices.ContainsFunc(in.containers(), func(c *corev1.Container) bool { return c.Name == name }) {
		return fmt.Errorf("the container name %s is needed for an injected one; rename yours", name)
	}
	return nil
}

// addVolume adds a volume under its name or a free one like it, which it returns. A
// name that a container mounts is not free even with no volume behind it: the mount
// would get the sidecar's host path or credentials.
func (in *injection) addVolume(name string, source corev1.VolumeSource) string {
	taken := map[string]bool{}
	for _, volume := range in.pod.Spec.Volumes {
		taken[volume.Name] = true
	}
	for _, container := range in.containers() {
		for _, mount := range container.VolumeMounts {
			taken[mount.Name] = true
		}
		for _, device := range container.VolumeDevices {
			taken[device.Name] = true
		}
	}
	free := dnsLabel(name, "")
	for i := 1; taken[free]; i++ {
		free = dnsLabel(name, fmt.Sprintf("-%d", i))
	}
	in.pod.Spec.Volumes = append(in.pod.Spec.Volumes, corev1.Volume{Name: free, VolumeSource: source})
	return free
}

// dnsLabel makes a DNS label of any text, and ends it with suffix.
func dnsLabel(text, suffix string) string {
	const limit = 63
	text = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(text))
	return cmp.Or(strings.Trim(text[:min(len(text), limit-len(suffix))], "-"), "x") + suffix
}
