package proof

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/access"
	"quintet.dev/services/workspace-ops/internal/admit"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/services/workspace-ops/internal/repository"
	"quintet.dev/test/kit/proof"
)

func TestFields(t *testing.T) {
	t.Run("WorkspaceClass", proof.Fields[*v1alpha1.WorkspaceClass]{
		CRD: crd("workspaceclasses"),
		// Its enum has one value, so only a refusal can show that it is read.
		Values: map[string][]string{"spec.registry.provider": {"Quay"}},
		Bases: []string{
			base("WorkspaceClass", "{kubesphere: {enabled: true}, environments: [{name: dev}]}"),
			base("WorkspaceClass", "{registry: {provider: Harbor, url: 'https://images.example.com', secretName: harbor}, environments: [{name: dev}]}"),
			base("WorkspaceClass", "{git: {provider: GitLab, url: 'https://git.example.com', secretName: git}, pipelines: [{name: default}], environments: [{name: dev}]}"),
			base("WorkspaceClass", "{git: {provider: Gitea, url: 'https://git.example.com', secretName: git}, environments: [{name: dev}]}"),
		},
		Plan: func(class *v1alpha1.WorkspaceClass) (any, []string, error) {
			warnings, err := admit.Class(class, nil)
			return planWorkspace(&v1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}, Spec: v1alpha1.WorkspaceSpec{
				Members: []v1alpha1.Member{{User: "ann", Email: "ann@example.com", Role: v1alpha1.RoleDeveloper}},
				// Only one of the providers must shorten this.
				Description: strings.Repeat("a", 300),
			}}, class), warnings, err
		},
	}.Test)

	t.Run("Workspace", proof.Fields[*v1alpha1.Workspace]{
		CRD: crd("workspaces"),
		Bases: []string{
			base("Workspace", "{environments: [{name: dev}, {name: taken}], members: [{user: ann, role: developer}]}"),
			base("Workspace", "{environments: [{name: dev}], members: [{group: devs, role: developer}]}"),
		},
		Plan: func(workspace *v1alpha1.Workspace) (any, []string, error) {
			var class *v1alpha1.WorkspaceClass
			if workspace.Spec.ClassName == "default" {
				class = &v1alpha1.WorkspaceClass{Spec: v1alpha1.WorkspaceClassSpec{Git: &v1alpha1.GitServer{Provider: v1alpha1.GitProviderGitea}}}
			}
			warnings, err := admit.Workspace(nil, workspace, class)
			return planWorkspace(workspace, class), warnings, err
		},
	}.Test)

	t.Run("Environment", proof.Fields[*v1alpha1.Environment]{
		CRD:    crd("environments"),
		Bases:  []string{base("Environment", "{overrides: [{kind: Deployment, name: cart, patch: {metadata: {labels: {tier: gold}}}}]}")},
		Values: map[string][]string{"spec.overrides[].patch": {"{spec: {replicas: 3}}"}},
		Plan: func(environment *v1alpha1.Environment) (any, []string, error) {
			warnings, err := admit.Environment(nil, environment)
			cart := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "cart", Namespace: "shop-dev"}}
			chain := mirror.Chain{WorkspaceID: "id", Stages: []*mirror.Stage{
				{Namespace: "shop-dev", Objects: map[v1alpha1.MirroredKind][]client.Object{v1alpha1.KindDeployment: {cart}}},
				{Namespace: "shop-prod", EnvironmentTemplate: v1alpha1.EnvironmentTemplate{Sync: v1alpha1.SyncContinuous}},
			}}
			chain.Stages = append(chain.Stages, &mirror.Stage{
				Namespace: "shop-live", EnvironmentTemplate: v1alpha1.EnvironmentTemplate{Sync: v1alpha1.SyncPromoted}, Spec: environment.Spec,
			})
			gated := mirror.Plan(chain, nil, mirror.All())
			if gated.Problem != nil {
				warnings = append(warnings, gated.Problem.Error())
			}
			chain.Stages = chain.Stages[:2]
			return mirror.Plan(chain, environment.Spec.Overrides, mirror.All()).Copies, warnings, err
		},
	}.Test)

	t.Run("Repository", proof.Fields[*v1alpha1.Repository]{
		CRD:   crd("repositories"),
		Bases: []string{base("Repository", "{maintainers: [ann]}")},
		Plan: func(r *v1alpha1.Repository) (any, []string, error) {
			class := &v1alpha1.WorkspaceClass{Spec: v1alpha1.WorkspaceClassSpec{Git: &v1alpha1.GitServer{Provider: v1alpha1.GitProviderGitea}}}
			wanted, err := repository.Want(r, class, "shop")
			r.Status.Git = &v1alpha1.GitRepository{Created: true}
			claims := repository.Claims{Leaving: []*v1alpha1.Repository{r}}
			grants := repository.Grants(&v1alpha1.Workspace{}, r.Spec.Maintainers, claims.Record(), repository.Access{})
			return []any{wanted, grants, claims.Disposal()}, nil, err
		},
	}.Test)
}

// workspacePlan is what the service would do for a Workspace.
type workspacePlan struct {
	Derived      []client.Object
	Namespaces   plan.NamespacePlan
	Secret       client.ObjectKey
	Group        git.Group
	GroupRecord  *v1alpha1.GitGroup
	DeletesGroup bool
	Repository   repository.Wanted
	Mirrored     []client.Object
	Project      projectPlan
	Bindings     []*rbacv1.RoleBinding
	Memberships  []access.Membership
}

// planWorkspace plans for a cluster in which a stranger has the namespace of environment
// "taken", and the workspace still has a group and the namespace of a dropped environment.
func planWorkspace(workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass) (next workspacePlan) {
	workspace.UID = "id"
	workspace.Status.Environments = []v1alpha1.EnvironmentReference{{Name: "dropped", Namespace: "shop-dropped"}}
	workspace.Status.Git = &v1alpha1.GitGroup{Path: "shop"}
	seen := plan.Cluster{Namespaces: map[string]*corev1.Namespace{
		"shop-taken":   {ObjectMeta: metav1.ObjectMeta{Name: "shop-taken"}},
		"shop-dropped": {ObjectMeta: metav1.ObjectMeta{Name: "shop-dropped", Annotations: map[string]string{v1alpha1.IDAnnotation: "id"}}},
	}}
	if environments, err := plan.Environments(workspace, class); err == nil {
		next.Namespaces = plan.Namespaces(workspace, environments, seen)
		next.Bindings, next.Memberships = access.Preview(workspace, class, environments)
		next.Mirrored = planKinds(environments, class)
	}
	if class != nil && class.Spec.Git != nil {
		if group, _, err := plan.WantedGroup(workspace, class.Spec.Git); err == nil {
			next.Group, next.GroupRecord = group, plan.GroupRecord(class.Spec.Git, group)
			next.Secret = plan.Credentials(class.Spec.Git, "home")
			// With no pipeline to match, none is wanted.
			next.Repository, _ = repository.Want(&v1alpha1.Repository{ObjectMeta: metav1.ObjectMeta{Name: "cart"}}, class, group.Path)
		}
	}
	next.Project = planProject(workspace, class)
	if class != nil {
		next.Derived = planKubeSphere(class)
	}
	next.DeletesGroup = plan.DeletesGroup(workspace)
	return next
}

func crd(plural string) string {
	return "../../../../deploy/crds/" + v1alpha1.GroupVersion.Group + "_" + plural + ".yaml"
}

func base(kind, spec string) string {
	return "{apiVersion: " + v1alpha1.GroupVersion.String() + ", kind: " + kind + ", metadata: {name: shop}, spec: " + spec + "}"
}
