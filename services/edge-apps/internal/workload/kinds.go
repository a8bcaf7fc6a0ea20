package workload

import (
	"fmt"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1beta1"
)

var (
	// Deployment is the kind that a deploymentTemplate makes.
	Deployment = &Kind{
		Name:    "Deployment",
		Field:   "deploymentTemplate",
		Mutable: []string{"replicas", "template", "strategy"},
		MaxName: 63,
		New:     func() Workload { return deployment{&appsv1.Deployment{}} },
		NewList: func() client.ObjectList { return &appsv1.DeploymentList{} },
		slot:    func(t *v1beta1.WorkloadTemplate) **v1beta1.ObjectTemplate { return &t.DeploymentTemplate },
	}
	// StatefulSet is the kind that a statefulSetTemplate makes.
	StatefulSet = &Kind{
		Name:    "StatefulSet",
		Field:   "statefulSetTemplate",
		Mutable: []string{"replicas", "template", "updateStrategy"},
		MaxName: 52,
		NoDots:  true,
		New:     func() Workload { return statefulSet{&appsv1.StatefulSet{}} },
		NewList: func() client.ObjectList { return &appsv1.StatefulSetList{} },
		slot:    func(t *v1beta1.WorkloadTemplate) **v1beta1.ObjectTemplate { return &t.StatefulSetTemplate },
	}
)

// Wrap returns the adapter for an object of one of [Kinds].
func Wrap(object runtime.Object) Workload {
	switch object := object.(type) {
	case *appsv1.Deployment:
		return deployment{object}
	case *appsv1.StatefulSet:
		return statefulSet{object}
	}
	panic(fmt.Sprintf("%T is not a workload", object))
}

func specOf(w Workload) any {
	return reflect.ValueOf(w.Object()).Elem().FieldByName("Spec").Interface()
}

type deployment struct{ *appsv1.Deployment }

func (d deployment) Object() client.Object               { return d.Deployment }
func (d deployment) Kind() *Kind                         { return Deployment }
func (d deployment) Meta() *metav1.ObjectMeta            { return &d.ObjectMeta }
func (d deployment) Pod() *corev1.PodTemplateSpec        { return &d.Spec.Template }
func (d deployment) Selector() *metav1.LabelSelector     { return d.Spec.Selector }
func (d deployment) SetSelector(s *metav1.LabelSelector) { d.Spec.Selector = s }
func (d deployment) Replicas() int32                     { return ptr.Deref(d.Spec.Replicas, 1) }
func (d deployment) SetReplicas(n int32)                 { d.Spec.Replicas = &n }

func (d deployment) Progress() Progress {
	p := Progress{
		Observed: d.Status.ObservedGeneration >= d.Generation,
		Replicas: d.Status.Replicas, Ready: d.Status.ReadyReplicas, Updated: d.Status.UpdatedReplicas,
		Available: metav1.ConditionUnknown,
	}
	for _, c := range d.Status.Conditions {
		switch {
		case c.Type == appsv1.DeploymentAvailable:
			p.Available = metav1.ConditionStatus(c.Status)
		case c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse,
			c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue:
			p.Trouble = c.Reason
		}
	}
	return p
}

func (d deployment) defaultSpec() {
	setDefault(&d.Spec.RevisionHistoryLimit, new(int32(10)))
	setDefault(&d.Spec.ProgressDeadlineSeconds, new(int32(600)))
	strategy := &d.Spec.Strategy
	setDefault(&strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		setDefault(&strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
		setDefault(&strategy.RollingUpdate.MaxSurge, new(intstr.FromString("25%")))
		setDefault(&strategy.RollingUpdate.MaxUnavailable, new(intstr.FromString("25%")))
	}
}

type statefulSet struct{ *appsv1.StatefulSet }

func (s statefulSet) Object() client.Object               { return s.StatefulSet }
func (s statefulSet) Kind() *Kind                         { return StatefulSet }
func (s statefulSet) Meta() *metav1.ObjectMeta            { return &s.ObjectMeta }
func (s statefulSet) Pod() *corev1.PodTemplateSpec        { return &s.Spec.Template }
func (s statefulSet) Selector() *metav1.LabelSelector     { return s.Spec.Selector }
func (s statefulSet) SetSelector(l *metav1.LabelSelector) { s.Spec.Selector = l }
func (s statefulSet) Replicas() int32                     { return ptr.Deref(s.Spec.Replicas, 1) }
func (s statefulSet) SetReplicas(n int32)                 { s.Spec.Replicas = &n }

func (s statefulSet) Progress() Progress {
	p := Progress{
		Observed: s.Status.ObservedGeneration >= s.Generation,
		Replicas: s.Status.Replicas, Ready: s.Status.ReadyReplicas, Updated: s.Status.UpdatedReplicas,
		Available: metav1.ConditionFalse,
	}
	// A StatefulSet has no Available condition of its own.
	if s.Status.AvailableReplicas >= s.Replicas() {
		p.Available = metav1.ConditionTrue
	}
	return p
}

func (s statefulSet) defaultSpec() {
	setDefault(&s.Spec.RevisionHistoryLimit, new(int32(10)))
	setDefault(&s.Spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	strategy := &s.Spec.UpdateStrategy
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		setDefault(&strategy.RollingUpdate, &appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate != nil {
		setDefault(&strategy.RollingUpdate.Partition, new(int32(0)))
	}
	setDefault(&s.Spec.PersistentVolumeClaimRetentionPolicy, &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	retention := s.Spec.PersistentVolumeClaimRetentionPolicy
	setDefault(&retention.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	setDefault(&retention.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	for i := range s.Spec.VolumeClaimTemplates {
		claim := &s.Spec.VolumeClaimTemplates[i]
		claim.APIVersion, claim.Kind = "v1", "PersistentVolumeClaim"
		setDefault(&claim.Status.Phase, corev1.ClaimPending)
		defaultClaim(&claim.Spec)
	}
}
