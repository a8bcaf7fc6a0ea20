package inspector

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/admit"
	"quintet.dev/services/workspace-ops/internal/iceberg"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/inspect"
)

// findings are those about one WorkspaceTemplate.
type findings struct {
	about inspect.Ref
	all   []inspect.Finding
}

func (f *findings) add(verdict inspect.Verdict, format string, args ...any) {
	f.all = append(f.all, inspect.Finding{Ref: f.about, Verdict: verdict, Message: fmt.Sprintf(format, args...)})
}

// check plans for each WorkspaceTemplate, or for the one that could have a namespace.
func check(ctx context.Context, cluster *inspect.Cluster, namespace string) ([]inspect.Finding, error) {
	p := newPlanner(cluster)
	class, err := p.enabledClass(ctx)
	if apierrors.IsForbidden(err) {
		err = nil
	}
	assumed := class == nil
	if assumed && err == nil {
		class, err = iceberg.UsualClass()
	}
	var s sphere
	if err == nil {
		s, err = p.readSphere(ctx, class)
	}
	var all []inspect.Finding
	for _, template := range s.templates {
		if err == nil && (namespace == "" || plan.Claimant(namespace) == template.Name) {
			f := &findings{about: p.Ref(template)}
			err = newPlanner(cluster).checkTemplate(ctx, s, template, f)
			all = append(all, f.all...)
		}
	}
	if assumed && len(all) > 0 {
		all = append(all, inspect.Finding{Ref: p.Ref(class), Verdict: inspect.Unchecked,
			Message: "iceberg's file holds credentials, and is not read; it is taken to name a GitLab and a Harbor, and its pipelines are not checked"})
	}
	if apierrors.IsForbidden(err) {
		return append(all, inspect.Finding{Ref: inspect.Ref{Kind: "WorkspaceTemplate", Name: "*"}, Verdict: inspect.Unchecked, Message: err.Error()}), nil
	}
	return all, err
}

func (p *planner) checkTemplate(ctx context.Context, s sphere, template *kubesphere.Template, f *findings) error {
	seen, step, err := p.translate(ctx, s, template)
	workspace := step.Want
	switch {
	case err != nil:
		return err
	case step.Warning.Reason == "Conflict":
		f.add(inspect.Refused, "%s", step.Warning.Message)
		return nil
	case seen.Workspace != nil && kubesphere.VersionOf(seen.Workspace) != kubesphere.None:
		f.add(inspect.Served, "it has its Workspace")
		return nil
	case workspace == nil:
		f.add(inspect.Ignored, "it yields no Workspace, being KubeSphere's own or annotated %s", kubesphere.IgnoreAnnotation)
		return nil
	}
	if _, err = admit.Workspace(nil, workspace, s.Class); err == nil && len(validation.IsDNS1123Label(workspace.Name)) > 0 {
		err = fmt.Errorf("metadata.name: %s cannot begin a namespace's name", workspace.Name)
	}
	if err != nil {
		f.add(inspect.Refused, "%v; correct that, or annotate it %s=true", err, kubesphere.IgnoreAnnotation)
		return nil
	}
	f.add(inspect.Adopted, "yields Workspace %s, with %s", workspace.Name, inspect.Count(len(workspace.Spec.Members), "member"))
	if step.Warning.Reason != "" {
		f.add(inspect.Unchecked, "%s", step.Warning.Message)
	}
	if err := p.planWorkspace(ctx, workspace, s.Class, everything); err != nil {
		return err
	}
	for _, change := range p.result.Changes {
		f.judge(change, seen.Pager)
	}
	for _, warning := range p.result.Warnings {
		verdict := inspect.Unchecked
		if slices.ContainsFunc(p.refusals, func(refusal string) bool { return strings.HasSuffix(warning, refusal) }) {
			verdict = inspect.Refused
		}
		f.add(verdict, "%s", strings.TrimPrefix(warning, p.Ref(workspace).String()+": "))
	}
	return p.checkLeftovers(ctx, workspace, s.Class, f)
}

// judge says what a planned change means for what iceberg left. Pager is its record of the group, or nil.
func (f *findings) judge(change inspect.Change, pager *kubesphere.Pager) {
	switch {
	case change.Kind == "Environment", change.System == "" && change.Kind == "Repository":
		// These are Quintet's own records, and change nothing that runs.
	case change.Kind == "Namespace" && change.Action == inspect.Update:
		f.add(inspect.Adopted, "%s gets Quintet's marks, and no workload in it restarts", change.Ref)
	case change.Kind == "Group" && pager != nil:
		f.add(inspect.Unchecked, "%s is adopted if its id is %s, as Pager %s says; its description then gets our mark", change.Ref, pager.Spec.MessageID, pager.Name)
	case change.Kind == "Project" && pager != nil:
		f.add(inspect.Unchecked, "%s is adopted with the group if iceberg's account owns it, and stays public", change.Ref)
	case change.Kind == "Group", change.Kind == "Project":
		f.add(inspect.Unchecked, "%s is made if the name is free; iceberg left no Pager, so one that exists needs spec.adopt", change.Ref)
	case change.Kind == "Repository":
		f.add(inspect.Unchecked, "%s is used as it is if it exists, and else made", change.Ref)
	case change.Kind == "Maintainer":
		f.add(inspect.Unchecked, "%s is granted only on a repository that Quintet makes", change.Ref)
	case change.Kind == "Member":
		f.add(inspect.Changed, "%s: %s", change.Ref, change.Note)
	default:
		f.add(inspect.Changed, "%s", strings.TrimSuffix(fmt.Sprintf("%ss %s: %s", change.Action, change.Ref, change.Note), ": "))
	}
}

// checkLeftovers names what iceberg worked on, and Quintet would leave alone.
func (p *planner) checkLeftovers(ctx context.Context, workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass, f *findings) error {
	var namespaces corev1.NamespaceList
	if err := p.List(ctx, &namespaces, client.MatchingLabels{kubesphere.WorkspaceLabel: workspace.Name}); err != nil {
		return err
	}
	// If they cannot be worked out, the plan has said so.
	environments, _ := plan.Environments(workspace, class)
	for _, namespace := range namespaces.Items {
		if name, ok := strings.CutPrefix(namespace.Name, workspace.Name+"-"); !ok || plan.IndexOf(environments, name) < 0 {
			if iceberg.Mirrored(namespace.Name) {
				f.add(inspect.Ignored, "iceberg took namespace %s for an environment by its name; nothing is copied from it any more", namespace.Name)
			}
			continue
		}
		var bindings rbacv1.RoleBindingList
		if err := p.List(ctx, &bindings, client.InNamespace(namespace.Name)); err != nil {
			return err
		}
		for _, binding := range bindings.Items {
			user, named := strings.CutSuffix(binding.Name, "-operator")
			if _, member := emailOf(workspace, user); named && !member && binding.Labels[kubesphere.IAMGroup+"/user-ref"] == user {
				f.add(inspect.Ignored, "%s is left alone, though %s is no member; delete it to end their access", p.Ref(&binding), user)
			}
		}
	}
	return nil
}
