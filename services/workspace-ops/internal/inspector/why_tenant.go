package inspector

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/scope"
)

// workspaceOf returns the only Workspace that could have a namespace, or nil, and its node.
func (e explainer) workspaceOf(ctx context.Context, namespace string) (*v1alpha1.Workspace, inspect.Node) {
	workspace, name := &v1alpha1.Workspace{}, plan.Claimant(namespace)
	if name == "" {
		return nil, inspect.Node{Ref: inspect.Ref{Kind: "Namespace", Name: namespace}, State: inspect.Unknown, Message: "its name is not WORKSPACE-ENVIRONMENT"}
	}
	node := e.Find(ctx, client.ObjectKey{Name: name}, workspace)
	if workspace.UID == "" {
		return nil, node
	}
	return workspace, node
}

func (e explainer) environment(ctx context.Context, environment *v1alpha1.Environment) inspect.Node {
	node := e.Node(environment, inspect.Summarize(environment))
	workspace, owner := e.workspaceOf(ctx, environment.Namespace)
	switch {
	case owner.State == inspect.Paused, workspace == nil && node.State != inspect.Ready:
		node.Children = append(node.Children, owner)
	case workspace != nil && slices.Contains([]string{"NamespaceUnavailable", "UpstreamUnavailable", "ClassNotFound"}, node.Reason):
		class, classNode := e.classOf(ctx, workspace)
		if class == nil {
			node.Children = append(node.Children, classNode)
		}
		for _, namespace := range e.namespaces(ctx, workspace, class) {
			if namespace.Name == environment.Namespace || namespace.Name == plan.NamespaceName(workspace.Name, environment.Status.Upstream) {
				node.Children = append(node.Children, namespace)
			}
		}
	}
	for _, app := range environment.Status.Apps {
		node.Children = append(node.Children, appNode(environment, app))
	}
	for _, blocked := range environment.Status.Blocked {
		node.Children = append(node.Children, e.blocked(ctx, environment.Namespace, blocked))
	}
	if node.State != inspect.Ready {
		return node
	}
	var deployments appsv1.DeploymentList
	if err := e.List(ctx, &deployments, client.InNamespace(environment.Namespace)); err != nil {
		node.Children = append(node.Children, inspect.Unreadable(inspect.Ref{Kind: "Deployment", Namespace: environment.Namespace, Name: "*"}, err))
	}
	for i := range deployments.Items {
		node.Children = append(node.Children, e.Describe(ctx, &deployments.Items[i]))
	}
	return node
}

func appNode(environment *v1alpha1.Environment, app v1alpha1.AppStatus) inspect.Node {
	node := inspect.Node{Ref: inspect.Ref{Kind: "App", Namespace: environment.Namespace, Name: app.Name}, State: inspect.Ready, Reason: "Current", Message: "runs " + app.Current}
	switch pin, pinned := environment.Spec.Revisions[app.Name]; {
	case pinned && pin != app.Offered && pin != app.Current && !slices.Contains(app.History, pin):
		node.Ref = inspect.Ref{Kind: "ControllerRevision", Namespace: environment.Namespace, Name: mirror.RevisionPrefix + pin}
		node.State, node.Reason = inspect.Failed, "UnknownRevision"
		node.Message = fmt.Sprintf("spec.revisions[%s] pins it, but app %[1]s has no such revision; the newest is %s", app.Name, app.Offered)
	case app.Offered != "" && app.Offered != app.Current:
		node.Reason, node.Message = "Offered", fmt.Sprintf("set spec.revisions[%s] to %s to promote it", app.Name, app.Offered)
	}
	return node
}

func (e explainer) blocked(ctx context.Context, namespace string, blocked v1alpha1.BlockedCopy) inspect.Node {
	node := inspect.Node{
		Ref:   inspect.Ref{Kind: string(blocked.Kind), Namespace: namespace, Name: blocked.Name},
		State: inspect.Failed, Reason: blocked.Reason, Message: blocked.Message,
	}
	key := client.ObjectKey{Namespace: namespace, Name: blocked.Name}
	switch blocked.Reason {
	case apply.ReasonTerminating:
		node.State = inspect.Waiting
	case "NoServiceAccount":
		var deployment appsv1.Deployment
		if e.Get(ctx, key, &deployment) == nil {
			account := inspect.Ref{Kind: "ServiceAccount", Namespace: namespace, Name: deployment.Spec.Template.Spec.ServiceAccountName}
			node.Children = []inspect.Node{{Ref: account, State: inspect.Failed, Reason: "NotFound", Message: "none is ever copied; create it here"}}
		}
	}
	return node
}

func (e explainer) repository(ctx context.Context, repository *v1alpha1.Repository) inspect.Node {
	node := e.Node(repository, inspect.Summarize(repository))
	workspace, owner := e.workspaceOf(ctx, repository.Namespace)
	var class *v1alpha1.WorkspaceClass
	switch {
	case workspace == nil || scope.Paused(workspace):
		node.Children = append(node.Children, owner)
	case node.Reason == "NotAnEnvironment":
	default:
		var classNode inspect.Node
		class, classNode = e.classOf(ctx, workspace)
		group := groupNode(workspace, class)
		if class == nil || class.Spec.Git != nil && len(classNode.Children) > 0 && classNode.Children[0].Blocker() != nil {
			// The registry's trouble is none of a repository's.
			node.Children = append(node.Children, classNode)
		}
		node.Children = append(node.Children, group)
		if node.Reason == "AwaitingAccount" {
			node.Children = append(node.Children, accessNode(workspace))
		}
	}
	if record := repository.Status.Git; record != nil && record.ID != 0 {
		made := inspect.Node{Ref: onGit(class, "Repository", record.Path), State: inspect.Ready, Message: record.CloneURL}
		if node.Reason == "Archived" || node.Reason == "Deleting" {
			made = nodeOf(made.Ref, inspect.Summarize(repository))
		}
		node.Children = append(node.Children, made)
	}
	return node
}
