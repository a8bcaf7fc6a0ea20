package inspector

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/scope"
)

// explainer builds trees. Beneath an object that is not Ready it puts only what can hold
// that object up, so that a pod in trouble is not blamed for a Git server's outage.
type explainer struct{ *inspect.Cluster }

func why(ctx context.Context, cluster *inspect.Cluster, object client.Object) (inspect.Node, error) {
	e := explainer{cluster}
	switch object := object.(type) {
	case *v1alpha1.WorkspaceClass:
		return e.class(object), nil
	case *v1alpha1.Workspace:
		return e.workspace(ctx, object), nil
	case *v1alpha1.Environment:
		return e.environment(ctx, object), nil
	case *v1alpha1.Repository:
		return e.repository(ctx, object), nil
	}
	return inspect.Node{}, fmt.Errorf("%s is not one of %s's kinds", cluster.Ref(object), service)
}

func nodeOf(ref inspect.Ref, s inspect.Summary, children ...inspect.Node) inspect.Node {
	return inspect.Node{Ref: ref, State: s.State, Reason: s.Reason, Message: s.Message, Children: children}
}

type conditioned interface {
	condition.Object
	metav1.Object
}

// reported returns how one part of an object stands, by the condition of that part.
func reported(object conditioned, conditionType string) inspect.Summary {
	c, stalled := condition.Get(object, conditionType), condition.Get(object, condition.Stalled)
	if c == nil || c.ObservedGeneration < object.GetGeneration() {
		return inspect.Summary{State: inspect.Unknown, Reason: "NotReported"}
	}
	s := inspect.Summary{State: inspect.Waiting, Reason: c.Reason, Message: c.Message}
	switch {
	case c.Status == metav1.ConditionTrue:
		s.State = inspect.Ready
	case c.Reason == scope.ReasonCallFailed, stalled != nil && stalled.Status == metav1.ConditionTrue && stalled.Reason == c.Reason:
		s.State = inspect.Failed
	}
	return s
}

func (e explainer) class(class *v1alpha1.WorkspaceClass) inspect.Node {
	node, signIn := e.Node(class, inspect.Summarize(class)), reported(class, condition.Ready)
	if server := class.Spec.Git; server != nil {
		node.Children = append(node.Children, serverNode(onGit(class, "Server", strings.TrimRight(server.URL, "/")), server.SecretName, signIn))
	}
	if server := class.Spec.Registry; server != nil {
		node.Children = append(node.Children, serverNode(onRegistry("Server", plan.RegistryURL(server)), server.SecretName, signIn))
	}
	if condition.Get(class, v1alpha1.AccountsReadyCondition) != nil && node.State == inspect.Ready {
		node.Children = append(node.Children, nodeOf(onGit(class, "Account", "*"), reported(class, v1alpha1.AccountsReadyCondition)))
	}
	return node
}

// serverNode describes one of a class's servers. A class has one condition for both, so the
// one at fault is that whose address or Secret the message names.
func serverNode(ref inspect.Ref, secret string, signIn inspect.Summary) inspect.Node {
	if signIn.State == inspect.Ready {
		return nodeOf(ref, inspect.Summary{State: inspect.Ready, Reason: signIn.Reason})
	}
	if named := regexp.MustCompile(`Secret ([a-z0-9-]+)/` + regexp.QuoteMeta(secret) + `($|[ ;:,])`).FindStringSubmatch(signIn.Message); named != nil {
		return nodeOf(ref, inspect.Summary{State: signIn.State, Reason: "NotSignedIn"},
			nodeOf(inspect.Ref{Kind: "Secret", Namespace: named[1], Name: secret}, signIn))
	}
	if regexp.MustCompile(regexp.QuoteMeta(ref.Name) + `/?($|[ ;,]|: )`).MatchString(signIn.Message) {
		return nodeOf(ref, signIn)
	}
	return nodeOf(ref, inspect.Summary{State: inspect.Unknown, Reason: "NotReported"})
}

// classOf returns a workspace's class, or nil, and its node.
func (e explainer) classOf(ctx context.Context, workspace *v1alpha1.Workspace) (*v1alpha1.WorkspaceClass, inspect.Node) {
	class := &v1alpha1.WorkspaceClass{}
	node := e.Find(ctx, client.ObjectKey{Name: workspace.Spec.ClassName}, class)
	if class.UID == "" {
		if node.State == inspect.Waiting {
			node.Message += "; create it"
		}
		return nil, node
	}
	if node = e.class(class); node.State == inspect.Paused {
		// A class's pause stops none of its workspaces.
		node.State = inspect.Unknown
	}
	return class, node
}

func (e explainer) workspace(ctx context.Context, workspace *v1alpha1.Workspace) inspect.Node {
	class, classNode := e.classOf(ctx, workspace)
	node := e.Node(workspace, inspect.Summarize(workspace), classNode)
	node.Children = append(node.Children, e.namespaces(ctx, workspace, class)...)
	if group := groupNode(workspace, class); group.Reason != "NotConfigured" {
		node.Children = append(node.Children, group)
	}
	if project := reported(workspace, v1alpha1.RegistryReadyCondition); project.Reason != "NotConfigured" {
		node.Children = append(node.Children, nodeOf(onRegistry("Project", workspace.Name), project))
	}
	if members := accessNode(workspace); members.Reason != "NotConfigured" {
		node.Children = append(node.Children, members)
	}
	if node.State == inspect.Ready {
		for _, recorded := range workspace.Status.Environments {
			node.Children = append(node.Children, e.tenants(ctx, recorded)...)
		}
	}
	return node
}

// tenants describes the Environment and the Repositories in one of a workspace's namespaces.
func (e explainer) tenants(ctx context.Context, in v1alpha1.EnvironmentReference) []inspect.Node {
	environment := &v1alpha1.Environment{}
	nodes := []inspect.Node{e.Find(ctx, client.ObjectKey{Namespace: in.Namespace, Name: in.Name}, environment)}
	if environment.UID != "" {
		nodes[0] = e.environment(ctx, environment)
	}
	var repositories v1alpha1.RepositoryList
	if err := e.List(ctx, &repositories, client.InNamespace(in.Namespace)); err != nil {
		return append(nodes, inspect.Unreadable(inspect.Ref{Kind: "Repository", Namespace: in.Namespace, Name: "*"}, err))
	}
	for i := range repositories.Items {
		nodes = append(nodes, e.Describe(ctx, &repositories.Items[i]))
	}
	return nodes
}

func (e explainer) namespaces(ctx context.Context, workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass) []inspect.Node {
	var environments v1alpha1.EnvironmentTemplates
	if workspace.DeletionTimestamp == nil {
		// If they cannot be worked out, the Workspace or its class says so.
		environments, _ = plan.Environments(workspace, class)
	}
	seen, err := part.Namespaces(ctx, e, e, home, workspace, environments)
	if err != nil {
		return []inspect.Node{inspect.Unreadable(inspect.Ref{Kind: "Namespace", Name: workspace.Name + "-*"}, err)}
	}
	// With no record, a plan for one environment has only that one's problem.
	unrecorded := workspace.DeepCopy()
	unrecorded.Status.Environments = nil
	var nodes []inspect.Node
	for i, environment := range environments {
		name := plan.NamespaceName(workspace.Name, environment.Name)
		node := e.namespace(ctx, name)
		if problem := condition.AsProblem(plan.Namespaces(unrecorded, environments[i:i+1], seen).Problem); problem != nil && problem.Stalled {
			node.State, node.Reason, node.Message = inspect.Failed, problem.Reason, problem.Message
		} else if own := reported(workspace, v1alpha1.NamespacesReadyCondition); own.State == inspect.Failed && seen.Namespaces[name] == nil && strings.Contains(own.Message, name) {
			node = nodeOf(node.Ref, own)
		}
		nodes = append(nodes, node)
	}
	for _, recorded := range workspace.Status.Environments {
		if plan.IndexOf(environments, recorded.Name) < 0 && seen.Namespaces[recorded.Namespace] != nil {
			nodes = append(nodes, e.namespace(ctx, recorded.Namespace))
		}
	}
	return nodes
}

// namespace adds to one that is being deleted what Kubernetes says holds it.
func (e explainer) namespace(ctx context.Context, name string) inspect.Node {
	var namespace corev1.Namespace
	node := e.Find(ctx, client.ObjectKey{Name: name}, &namespace)
	for _, c := range namespace.Status.Conditions {
		if c.Status == corev1.ConditionTrue {
			node.Message += "; " + c.Message
		}
	}
	return node
}

func groupNode(workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass) inspect.Node {
	record := cmp.Or(workspace.Status.Git, &v1alpha1.GitGroup{Path: workspace.Name})
	node := nodeOf(onGit(class, "Group", record.Path), reported(workspace, v1alpha1.GitReadyCondition))
	node.Message = cmp.Or(node.Message, record.URL)
	return node
}

// accessNode lists the members, and blames those whom the condition names.
func accessNode(workspace *v1alpha1.Workspace) inspect.Node {
	own := reported(workspace, v1alpha1.AccessReadyCondition)
	node := nodeOf(inspect.Ref{Kind: "Access", Name: workspace.Name}, own)
	for _, entry := range workspace.Status.Members {
		member := inspect.Node{Ref: inspect.Ref{Kind: "User", Name: entry.User}, State: inspect.Ready, Message: string(entry.Role)}
		if entry.Group != "" {
			member.Ref = inspect.Ref{Kind: "Group", Name: entry.Group}
		}
		names := func(noun string) bool { return strings.Contains(own.Message, noun+" "+entry.User+" ") }
		switch {
		case entry.LeftAt != nil:
			member.State, member.Reason, member.Message = inspect.Unknown, "Revoking", "has left, and is still on record"
		case entry.User != "" && slices.ContainsFunc([]string{"user", "account"}, names):
			member = nodeOf(member.Ref, own)
		}
		node.Children = append(node.Children, member)
	}
	return node
}
