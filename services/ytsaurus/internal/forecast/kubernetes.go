package forecast

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/shared/apply"
)

const revision = "forecast"

var podType = reflect.TypeFor[*corev1.Pod]()

// Workload returns the size and the template of a StatefulSet or a Deployment. For anything else the template is nil.
func Workload(object client.Object) (replicas int32, template *corev1.PodTemplateSpec) {
	switch o := object.(type) {
	case *appsv1.StatefulSet:
		return ptr.Deref(o.Spec.Replicas, 1), &o.Spec.Template
	case *appsv1.Deployment:
		return ptr.Deref(o.Spec.Replicas, 1), &o.Spec.Template
	}
	return 0, nil
}

// catchUp finishes what Kubernetes has under way. A pod in trouble stays so until its template changes.
func (w *World) catchUp() {
	troubled := map[string]client.Object{}
	for _, objects := range w.children {
		maps.DeleteFunc(objects, func(_ string, object client.Object) bool { return object.GetDeletionTimestamp() != nil })
	}
	for name, pod := range w.children[podType] {
		if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind != "Job" && plan.Troubled(*pod.(*corev1.Pod)) {
			troubled[name] = pod
		}
	}
	w.children[podType] = troubled
	for kind := range w.children {
		for _, object := range w.sorted(kind) {
			w.play(object, object.DeepCopyObject().(client.Object))
		}
	}
}

// play stores an object, which takes the place of before, as Kubernetes would leave it.
func (w *World) play(before, object client.Object) {
	switch o := object.(type) {
	case *appsv1.StatefulSet:
		o.Status.ObservedGeneration, o.Status.UpdateRevision = o.Generation, revision
	case *appsv1.Deployment:
		o.Status.ObservedGeneration = o.Generation
	case *appsv1.DaemonSet:
		o.Status = appsv1.DaemonSetStatus{ObservedGeneration: o.Generation}
	case *batchv1.Job:
		if !Failed(o) {
			o.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
		}
	}
	w.store(object)
	replicas, template := Workload(object)
	if template == nil {
		return
	}

	// Whatever the strategy, all pods are replaced at once: the end is the same, and a roll of a thousand takes no longer.
	_, old := Workload(before)
	same := equality.Semantic.DeepEqual(old, template)
	for _, pod := range w.takePods(template) {
		if same && replicas > 0 && plan.Troubled(*pod) {
			if set, ok := before.(*appsv1.StatefulSet); ok && pod.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision {
				// It is no older than its template.
				pod = pod.DeepCopy()
				pod.Labels[appsv1.StatefulSetRevisionLabel] = revision
			}
			w.store(pod)
			replicas--
		}
	}
	var status corev1.PodStatus
	for _, container := range template.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Ready: true, Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
		})
	}
	labels := layout.Merge(template.Labels, map[string]string{appsv1.StatefulSetRevisionLabel: revision})
	for i := 0; replicas > 0; i++ {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(object.GetName(), "-", i), Labels: labels, Annotations: template.Annotations}, Status: status}
		if w.find(pod) == nil {
			w.store(pod)
			replicas--
		}
	}
}

// takePods removes a workload's pods, and returns them.
func (w *World) takePods(template *corev1.PodTemplateSpec) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, pod := range w.sorted(podType) {
		if pod.GetLabels()[layout.LabelSelector] == template.Labels[layout.LabelSelector] {
			w.remove(pod)
			pods = append(pods, pod.(*corev1.Pod))
		}
	}
	return pods
}

// Failed reports whether Kubernetes has given up on a Job.
func Failed(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobFailed && c.Status == corev1.ConditionTrue
	})
}

// applied returns what an apply makes of a live object, which may be nil, but for other managers' fields.
func applied(wanted apply.Object, live client.Object) (client.Object, error) {
	if live == nil {
		return wanted.DeepCopyObject().(client.Object), nil
	}
	values, err := runtime.DefaultUnstructuredConverter.ToUnstructured(wanted.Object)
	if err != nil {
		return nil, err
	}
	found, err := runtime.DefaultUnstructuredConverter.ToUnstructured(live)
	if err != nil {
		return nil, err
	}
	for _, kept := range append([]string{"status", "metadata.uid"}, wanted.Keep...) {
		if slices.Contains(wanted.Overwrite, kept) {
			continue
		}
		path := strings.Split(kept, ".")
		unstructured.RemoveNestedField(values, path...)
		if value, ok, _ := unstructured.NestedFieldNoCopy(found, path...); ok {
			if err := unstructured.SetNestedField(values, value, path...); err != nil {
				return nil, err
			}
		}
	}
	next := reflect.New(reflect.TypeOf(live).Elem()).Interface().(client.Object)
	return next, runtime.DefaultUnstructuredConverter.FromUnstructured(values, next)
}
