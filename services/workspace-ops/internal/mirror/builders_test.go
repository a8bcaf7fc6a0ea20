package mirror_test

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/shared/condition"
)

type edit = func(*appsv1.Deployment)

// holding gives a stage a Deployment named cart.
func holding(replicas int32, edits ...edit) func(*mirror.Stage) {
	return func(stage *mirror.Stage) {
		labels := map[string]string{"app.kubernetes.io/instance": "cart"}
		deployment := &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Name: "cart", Namespace: stage.Namespace},
			Spec: appsv1.DeploymentSpec{
				Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels},
				Template: corev1.PodTemplateSpec{
					ObjectMeta: metav1.ObjectMeta{Labels: labels},
					Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "cart", Image: "cart:1"}}},
				},
			},
		}
		for _, e := range edits {
			e(deployment)
		}
		stage.Objects[v1alpha1.KindDeployment] = []client.Object{deployment}
	}
}

func annotated(key, value string) edit {
	return func(d *appsv1.Deployment) { metav1.SetMetaDataAnnotation(&d.ObjectMeta, key, value) }
}

func copyFrom(upstream string) edit {
	return func(d *appsv1.Deployment) {
		metav1.SetMetaDataLabel(&d.ObjectMeta, v1alpha1.MirroredFromLabel, upstream)
		annotated(v1alpha1.CopyOfAnnotation, "id/"+d.Namespace+"/cart")(d)
		annotated(v1alpha1.UpstreamUIDAnnotation, "uid-"+upstream)(d)
	}
}

func stage(name string, edits ...func(*mirror.Stage)) *mirror.Stage {
	s := &mirror.Stage{
		EnvironmentTemplate: v1alpha1.EnvironmentTemplate{Name: name, Sync: v1alpha1.SyncContinuous},
		Namespace:           "shop-" + name, NamespaceUID: types.UID("uid-" + name),
		Objects: map[v1alpha1.MirroredKind][]client.Object{}, ServiceAccounts: sets.New("present"),
	}
	for _, e := range edits {
		e(s)
	}
	return s
}

func syncing(mode v1alpha1.SyncMode) func(*mirror.Stage) {
	return func(s *mirror.Stage) { s.Sync = mode }
}

func unavailable(s *mirror.Stage) { s.Unavailable = "is being deleted" }

func replaced(s *mirror.Stage) { s.NamespaceUID = "another" }

func autoscaled(s *mirror.Stage) {
	s.Autoscalers = []autoscalingv2.HorizontalPodAutoscaler{{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "cart"},
	}}}
}

func overrides(patches ...string) []v1alpha1.Override {
	var all []v1alpha1.Override
	for _, patch := range patches {
		all = append(all, v1alpha1.Override{Kind: v1alpha1.KindDeployment, Name: "cart", Patch: runtime.RawExtension{Raw: []byte(patch)}})
	}
	return all
}

func chain(stages ...*mirror.Stage) mirror.Chain {
	return mirror.Chain{WorkspaceID: "id", Stages: stages}
}

// summary says what a plan does, such as "create x3" for a new copy with three replicas.
func summary(result mirror.Result) string {
	var parts []string
	for _, c := range result.Copies {
		verb, counted := "update", c.Planned
		if c.Live == nil {
			verb = "create"
		} else if slices.Contains(c.Keep, "spec.replicas") {
			counted = c.Live
		}
		parts = append(parts, fmt.Sprintf("%s x%d", verb, *counted.(*appsv1.Deployment).Spec.Replicas))
	}
	for range result.Prune {
		parts = append(parts, "prune")
	}
	for _, blocked := range result.Blocked {
		parts = append(parts, blocked.Reason)
	}
	if result.Problem != nil {
		parts = append(parts, condition.AsProblem(result.Problem).Reason)
	}
	return strings.Join(parts, ", ")
}
