package mirror

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
)

// Deployments are the [Rules] for Deployments.
type Deployments struct{ Plain }

// Kind implements [Rules].
func (Deployments) Kind() v1alpha1.MirroredKind { return v1alpha1.KindDeployment }

// New implements [Rules].
func (Deployments) New() client.Object { return &appsv1.Deployment{} }

// NewList implements [Rules].
func (Deployments) NewList() client.ObjectList { return &appsv1.DeploymentList{} }

// Takes takes every Deployment, except under Once. There it takes one per app, of its
// first version, and only to where no Deployment of that app is yet.
func (Deployments) Takes(source client.Object, hop Hop) (bool, *Objection) {
	if hop.To.Sync != v1alpha1.SyncOnce {
		return true, nil
	}
	app := source.GetLabels()[appNameLabel]
	sibling := func(other client.Object) bool {
		return app != "" && other.GetLabels()[appNameLabel] == app && other.GetName() != source.GetName()
	}
	ahead := func(other client.Object) bool {
		return sibling(other) && firstVersion(other) && chosen(other) && !optedOut(other) && other.GetName() < source.GetName()
	}
	return firstVersion(source) &&
		!slices.ContainsFunc(hop.To.Objects[v1alpha1.KindDeployment], sibling) &&
		!slices.ContainsFunc(hop.From.Objects[v1alpha1.KindDeployment], ahead), nil
}

func firstVersion(deployment client.Object) bool { return deployment.GetLabels()["version"] == "v1" }

// Clean clears the state of the source's rollout, and a replica count that only
// reflects the source's load.
func (Deployments) Clean(planned client.Object, from, _ *Stage) {
	deployment := planned.(*appsv1.Deployment)
	deployment.Status = appsv1.DeploymentStatus{}
	deployment.Spec.Paused = false
	deployment.Annotations = without(deployment.Annotations, func(key string) bool { return under(key, "deployment.kubernetes.io") })
	template := &deployment.Spec.Template
	template.Annotations = without(template.Annotations, func(key string) bool { return key == "kubectl.kubernetes.io/restartedAt" })
	if autoscaled(from, deployment.Name) {
		deployment.Spec.Replicas = nil
	}
}

// Settle leaves the replica count alone where an autoscaler chooses it. The pods'
// spec is wholly the source's, but not their annotations, so that a rollout
// restart of the copy works.
func (Deployments) Settle(next *Copy, origin client.Object, to *Stage) *Objection {
	planned := next.Planned.(*appsv1.Deployment)
	next.Exclusive = []string{"spec.template.spec"}
	if next.Adopting {
		// Nothing of its old spec may outlive the handing over.
		next.Exclusive = []string{"spec"}
	}
	if planned.Spec.Replicas == nil || autoscaled(to, planned.Name) {
		next.Keep = []string{"spec.replicas"}
		planned.Spec.Replicas = cmp.Or(planned.Spec.Replicas, origin.(*appsv1.Deployment).Spec.Replicas)
	}
	if live, exists := next.Live.(*appsv1.Deployment); exists && !equality.Semantic.DeepEqual(planned.Spec.Selector, live.Spec.Selector) {
		return objection("Immutable", "spec.selector differs from its source's and cannot change; delete this Deployment to have it made again")
	}
	return nil
}

// Lacks reports a missing ServiceAccount. One is never copied, as what it may do
// is each environment's own decision.
func (Deployments) Lacks(planned client.Object, to *Stage) *Objection {
	pod := planned.(*appsv1.Deployment).Spec.Template.Spec
	account := cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount, "default")
	if account == "default" || to.ServiceAccounts == nil || to.ServiceAccounts.Has(account) {
		return nil
	}
	return objection("NoServiceAccount", "its pods cannot start without ServiceAccount %s; create that in %s", account, to.Namespace)
}

func autoscaled(stage *Stage, name string) bool {
	return slices.ContainsFunc(stage.Autoscalers, func(autoscaler autoscalingv2.HorizontalPodAutoscaler) bool {
		target := autoscaler.Spec.ScaleTargetRef
		return target.Kind == "Deployment" && target.Name == name && strings.HasPrefix(target.APIVersion, appsv1.GroupName+"/")
	})
}
