package plan

import (
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/shared/condition"
)

// Cluster is what was observed of a workspace's namespaces.
type Cluster struct {
	// Namespaces has the listed and the recorded ones by name, or nil for one that is missing.
	Namespaces map[string]*corev1.Namespace
	Living     Living
	// Home is the namespace of workspace-ops itself.
	Home string
}

// Place is one environment's namespace and the Environment in it.
type Place struct {
	Namespace   *corev1.Namespace
	Environment *v1alpha1.Environment
}

// NamespacePlan is what to do about a workspace's namespaces.
type NamespacePlan struct {
	// Record is the new status.environments, to be stored before anything is made.
	Record []v1alpha1.EnvironmentReference
	Apply  []Place
	Delete []*corev1.Namespace
	// Problem says what is still not so once the rest is done.
	Problem error
}

// Namespaces plans a namespace for each of environments, and applies the deletion
// policy to those recorded that are not among them. A workspace that is being
// deleted has no environments.
func Namespaces(workspace *v1alpha1.Workspace, environments v1alpha1.EnvironmentTemplates, seen Cluster) NamespacePlan {
	var next NamespacePlan
	var problems []error
	for _, environment := range environments {
		name := NamespaceName(workspace.Name, environment.Name)
		live := seen.Namespaces[name]
		if err := checkClaim(workspace, live, seen); err != nil {
			problems = append(problems, err)
			continue
		}
		next.Record = append(next.Record, v1alpha1.EnvironmentReference{Name: environment.Name, Namespace: name})
		if live != nil && live.DeletionTimestamp != nil {
			problems = append(problems, condition.Waiting("Terminating", "namespace %s is being deleted; it is made again once it is gone", name))
			continue
		}
		next.Apply = append(next.Apply, place(workspace, environment))
	}

	// Going by the record, not by the marks, means that a namespace retained long
	// ago is not deleted by a later change of policy.
	var going []string
	for _, recorded := range workspace.Status.Environments {
		live := seen.Namespaces[recorded.Namespace]
		if IndexOf(environments, recorded.Name) >= 0 || !Owns(workspace, live) ||
			workspace.Spec.DeletionPolicy.Namespaces != v1alpha1.DeletionPolicyDelete {
			continue
		}
		next.Record = append(next.Record, recorded)
		going = append(going, live.Name)
		if live.DeletionTimestamp == nil {
			next.Delete = append(next.Delete, live)
		}
	}
	if len(going) > 0 {
		problems = append(problems, condition.Waiting("Deleting",
			"waiting for namespaces to go: %s; if one stays, its own conditions say why", condition.Names(going)))
	}
	next.Problem = errors.Join(problems...)
	return next
}

func checkClaim(workspace *v1alpha1.Workspace, live *corev1.Namespace, seen Cluster) error {
	if live == nil || Owns(workspace, live) {
		return nil
	}
	if slices.Contains([]string{metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease, seen.Home}, live.Name) {
		return condition.Invalid("NotOwned", "namespace %s belongs to the cluster and is never adopted; use another name", live.Name)
	}
	if live.DeletionTimestamp != nil {
		return condition.Waiting("Terminating", "an earlier namespace %s is being deleted; ours is made once it is gone", live.Name)
	}
	if kubesphere.Joins(workspace, live) {
		return nil
	}
	if why := refusal(workspace, v1alpha1.AdoptNamespaces, live.Annotations[v1alpha1.IDAnnotation], seen.Living); why != "" {
		return condition.Invalid("NotOwned", "namespace %s %s", live.Name, why)
	}
	return nil
}

// place gives neither object an owner reference: losing a Workspace, or its CRD,
// must not take the team's data or overrides with it.
func place(workspace *v1alpha1.Workspace, environment v1alpha1.EnvironmentTemplate) Place {
	name := NamespaceName(workspace.Name, environment.Name)
	marks := map[string]string{v1alpha1.WorkspaceLabel: workspace.Name, v1alpha1.EnvironmentLabel: environment.Name}
	labels := map[string]string{}
	maps.Copy(labels, environment.NamespaceLabels)
	maps.Copy(labels, kubesphere.NamespaceLabels(workspace))
	maps.Copy(labels, marks)
	return Place{
		Namespace: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: labels, Annotations: map[string]string{v1alpha1.IDAnnotation: ID(workspace)},
		}},
		Environment: &v1alpha1.Environment{ObjectMeta: metav1.ObjectMeta{Name: environment.Name, Namespace: name, Labels: marks}},
	}
}
