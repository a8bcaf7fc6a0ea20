package kubesphere

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"quintet.dev/api/workspace/v1alpha1"
)

const (
	// IgnoreAnnotation on a WorkspaceTemplate keeps it from yielding a Workspace, unless it is "false".
	IgnoreAnnotation = "quintet.dev/ignore"
	// PagerNamespace is where iceberg keeps its records.
	PagerNamespace = "devops-system"
	// PagerPrefix comes before a workspace's name in that of its Pager.
	PagerPrefix = "workspace-"

	systemWorkspace = "system-workspace"
	orphanFinalizer = "orphan.finalizers.kubesphere.io"
	maxDescription  = 1024
)

// Seen is what was observed of one name. Each pointer but Class may be nil.
type Seen struct {
	Class   *v1alpha1.WorkspaceClass
	Version Version
	// Installation is the UID of the WorkspaceTemplate CRD.
	Installation types.UID
	Template     *Template
	Workspace    *v1alpha1.Workspace
	Pager        *Pager
	// Directory is nil if a kind that it needs is not installed.
	Directory *Directory
}

// Step is what to do about the Workspace of that name.
type Step struct {
	// Want is the Workspace as it should be, or nil to leave it or its absence alone.
	Want   *v1alpha1.Workspace
	Delete bool
	// Warning, if it has a reason, is for whoever looks after the template.
	Warning Warning
}

// Warning is the content of an event.
type Warning struct{ Reason, Message string }

// Translate decides the Workspace of a WorkspaceTemplate.
func Translate(seen Seen) Step {
	template, workspace := seen.Template, seen.Workspace
	if template != nil && template.DeletionTimestamp != nil {
		template = nil
	}
	if workspace == nil {
		if template == nil || ignored(template) {
			return Step{}
		}
		return derive(seen, &v1alpha1.Workspace{
			// The id never comes from the template's annotations, which a tenant can write.
			ObjectMeta: metav1.ObjectMeta{Name: template.Name, Annotations: map[string]string{v1alpha1.IDAnnotation: string(template.UID)}},
			Spec:       v1alpha1.WorkspaceSpec{ClassName: seen.Class.Name},
		})
	}

	installation, source, derived := strings.Cut(workspace.Annotations[TemplateAnnotation], "/")
	// Under another CRD, every template was lost or restored with the old one. That is nobody's
	// wish to delete a workspace, and a new UID then does not mean a namesake.
	sameCRD := derived && installation == string(seen.Installation)
	switch {
	case workspace.DeletionTimestamp != nil:
		return Step{}
	case sameCRD && (template == nil || source != string(template.UID)):
		return Step{Delete: true}
	case template == nil, !derived && ignored(template):
		return Step{}
	case ignored(template):
		return retire(workspace)
	case !derived && workspace.Annotations[v1alpha1.AdoptAnnotation] != "true":
		return Step{Warning: Warning{"Conflict", fmt.Sprintf(
			"Workspace %s was not derived from this template, and is left alone; to hand it over, annotate it %s=true",
			workspace.Name, v1alpha1.AdoptAnnotation)}}
	}
	return derive(seen, workspace.DeepCopy())
}

func ignored(template *Template) bool {
	value, annotated := template.Annotations[IgnoreAnnotation]
	return template.Name == systemWorkspace || annotated && value != "false"
}

// retire ends the Workspace of a template that has come to be ignored. Leaving it as it is would
// let a tenant freeze its members, and an annotation is too light an order to destroy data.
func retire(workspace *v1alpha1.Workspace) Step {
	policy := workspace.Spec.DeletionPolicy
	if !slices.Contains([]v1alpha1.DeletionPolicy{policy.Namespaces, policy.Git, policy.Registry}, v1alpha1.DeletionPolicyDelete) {
		return Step{Delete: true}
	}
	want := workspace.DeepCopy()
	want.Spec.Members = nil
	return Step{Want: want, Warning: Warning{"Kept", fmt.Sprintf(
		"Workspace %s has lost its members but is kept, as its spec.deletionPolicy would destroy data; delete it yourself", workspace.Name)}}
}

// derive writes the fields that are KubeSphere's into want, and leaves the others to the admin.
func derive(seen Seen, want *v1alpha1.Workspace) Step {
	template, step := seen.Template, Step{Want: want}
	metav1.SetMetaDataAnnotation(&want.ObjectMeta, VersionAnnotation, string(seen.Version))
	metav1.SetMetaDataAnnotation(&want.ObjectMeta, TemplateAnnotation, string(seen.Installation)+"/"+string(template.UID))
	delete(want.Annotations, v1alpha1.AdoptAnnotation)
	if seen.Pager != nil {
		metav1.SetMetaDataAnnotation(&want.ObjectMeta, InheritedGroupAnnotation, seen.Pager.Spec.MessageID)
	}
	description := []rune(template.Annotations[descriptionAnnotation])
	want.Spec.Description = string(description[:min(len(description), maxDescription)])

	if seen.Directory == nil {
		step.Warning = Warning{"MembersUnknown", "the members stay as they are, as the CRD of User, WorkspaceRoleBinding or " +
			"GroupBinding in " + IAMGroup + " is missing; install it"}
		return step
	}
	want.Spec.Members = seen.Directory.Members(template, seen.Class.Spec.KubeSphere.Roles)
	if seen.Workspace == nil && seen.Version == V3 && !slices.Contains(template.Finalizers, orphanFinalizer) {
		step.Warning = Warning{"DeletesNamespaces", "KubeSphere v3 deletes a workspace's namespaces with it, whatever the Workspace's " +
			"spec.deletionPolicy says; to keep them, give this template the finalizer " + orphanFinalizer}
	}
	return step
}
