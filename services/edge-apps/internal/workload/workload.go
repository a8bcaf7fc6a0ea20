// Package workload hides whether an app runs Deployments or StatefulSets, and
// reads and writes the raw templates that they are made from.
package workload

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1beta1"
)

// Workload is a Deployment or a StatefulSet. Its accessors point into the object.
type Workload interface {
	metav1.Object
	// Object returns the API object, for a client.
	Object() client.Object
	Kind() *Kind
	Meta() *metav1.ObjectMeta
	Pod() *corev1.PodTemplateSpec
	Selector() *metav1.LabelSelector
	SetSelector(*metav1.LabelSelector)
	// Replicas is spec.replicas, or its default.
	Replicas() int32
	SetReplicas(int32)
	Progress() Progress

	// defaultSpec fills in what the API server would, outside the pod template.
	defaultSpec()
}

// Kind is what differs between kinds of workload, apart from the objects themselves.
type Kind struct {
	Name string
	// Field is the kind's field in a workloadTemplate.
	Field string
	// Mutable lists the fields of a template's spec that an update may change.
	Mutable []string
	// MaxName is the longest name that leaves room for what Kubernetes appends.
	MaxName int
	// NoDots is set if the name becomes part of a host name.
	NoDots  bool
	New     func() Workload
	NewList func() client.ObjectList

	slot func(*v1beta1.WorkloadTemplate) **v1beta1.ObjectTemplate
}

// Kinds are all the kinds of workload.
var Kinds = []*Kind{Deployment, StatefulSet}

// Progress is what a workload's own controller reports.
type Progress struct {
	Observed                 bool
	Replicas, Ready, Updated int32
	Available                metav1.ConditionStatus
	// Trouble is the reason for which the workload is stuck, if it gives one.
	Trouble string
}

// Done reports whether w runs all its replicas, ready, on its present pod
// template, and no others.
func Done(w Workload) bool {
	p := w.Progress()
	return p.Observed && p.Ready >= w.Replicas() && p.Updated >= w.Replicas() && p.Replicas <= p.Updated
}

// Clone returns a deep copy.
func Clone(w Workload) Workload {
	return Wrap(w.Object().DeepCopyObject())
}

// SameSpec reports whether two workloads have one spec.
func SameSpec(a, b Workload) bool {
	return equality.Semantic.DeepEqual(specOf(a), specOf(b))
}

// Defaulted returns a copy with the defaults that the API server would add.
func Defaulted(w Workload) Workload {
	w = Clone(w)
	w.SetReplicas(w.Replicas())
	w.defaultSpec()
	pod := &w.Pod().Spec
	defaultPod(pod)
	// The API server keeps this old alias in step with the field.
	setDefault(&pod.ServiceAccountName, pod.DeprecatedServiceAccount)
	pod.DeprecatedServiceAccount = pod.ServiceAccountName
	return w
}
