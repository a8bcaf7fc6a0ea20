package plan_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
)

type edit = func(*v1alpha1.Workspace)

func shop(edits ...edit) *v1alpha1.Workspace {
	workspace := &v1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: "shop", UID: "id-1"}}
	for _, e := range edits {
		e(workspace)
	}
	return workspace
}

func named(name string) edit { return func(w *v1alpha1.Workspace) { w.Name = name } }

func adopting(what v1alpha1.Adoptable) edit {
	return func(w *v1alpha1.Workspace) { w.Spec.Adopt = append(w.Spec.Adopt, what) }
}

func deleting(w *v1alpha1.Workspace) {
	w.Spec.DeletionPolicy.Namespaces = v1alpha1.DeletionPolicyDelete
}

func recordedOld(w *v1alpha1.Workspace) {
	w.Status.Environments = []v1alpha1.EnvironmentReference{{Name: "old", Namespace: "shop-old"}}
}

func namespace(name, id string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{v1alpha1.IDAnnotation: id}}}
}

func terminating(n *corev1.Namespace) *corev1.Namespace {
	n.DeletionTimestamp = &metav1.Time{}
	return n
}

func reason(err error) string {
	if err == nil {
		return ""
	}
	return condition.AsProblem(err).Reason
}

func TestNamespaces(t *testing.T) {
	type outcome struct{ Apply, Delete, Record, Reason string }
	both := outcome{Apply: "shop-dev shop-prod", Record: "dev prod"}
	notOwned := outcome{Apply: "shop-prod", Record: "prod", Reason: "NotOwned"}
	adopt := adopting(v1alpha1.AdoptNamespaces)
	for name, tc := range map[string]struct {
		workspace *v1alpha1.Workspace
		live      *corev1.Namespace
		want      outcome
	}{
		"keeps its own":                           {shop(), namespace("shop-dev", "id-1"), both},
		"goes on past an unmarked namespace":      {shop(), namespace("shop-dev", ""), notOwned},
		"leaves a namesake's":                     {shop(), namespace("shop-dev", "gone"), notOwned},
		"adopts an unmarked one when told to":     {shop(adopt), namespace("shop-dev", ""), both},
		"adopts one whose workspace is gone":      {shop(adopt), namespace("shop-dev", "gone"), both},
		"never adopts a living workspace's":       {shop(adopt), namespace("shop-dev", "alive"), notOwned},
		"does not adopt on the word for Git":      {shop(adopting(v1alpha1.AdoptGit)), namespace("shop-dev", ""), notOwned},
		"waits for its own to finish terminating": {shop(), terminating(namespace("shop-dev", "id-1")), outcome{"shop-prod", "", "dev prod", "Terminating"}},
		"retains a dropped one by default":        {shop(recordedOld), namespace("shop-old", "id-1"), both},
		"deletes a dropped one when told to":      {shop(recordedOld, deleting), namespace("shop-old", "id-1"), outcome{both.Apply, "shop-old", "dev prod old", "Deleting"}},
		"deletes it only once":                    {shop(recordedOld, deleting), terminating(namespace("shop-old", "id-1")), outcome{both.Apply, "", "dev prod old", "Deleting"}},
		"spares a dropped one without its mark":   {shop(recordedOld, deleting), namespace("shop-old", ""), both},
		"spares one that was retained earlier":    {shop(deleting), namespace("shop-old", "id-1"), both},
		"knows its own after a restore": {shop(func(w *v1alpha1.Workspace) {
			w.Annotations = map[string]string{v1alpha1.IDAnnotation: "before"}
		}), namespace("shop-dev", "before"), both},
	} {
		t.Run(name, func(t *testing.T) {
			next := plan.Namespaces(tc.workspace, v1alpha1.EnvironmentTemplates{{Name: "dev"}, {Name: "prod"}}, plan.Cluster{
				Namespaces: map[string]*corev1.Namespace{tc.live.Name: tc.live}, Living: sets.New("id-1", "alive"),
			})
			NewWithT(t).Expect(outcome{
				Apply:  join(next.Apply, func(p plan.Place) string { return p.Namespace.Name }),
				Delete: join(next.Delete, (*corev1.Namespace).GetName),
				Record: join(next.Record, func(r v1alpha1.EnvironmentReference) string { return r.Name }),
				Reason: reason(next.Problem),
			}).To(Equal(tc.want))
		})
	}
}

func join[T any](items []T, name func(T) string) string {
	var names []string
	for _, item := range items {
		names = append(names, name(item))
	}
	return strings.Join(names, " ")
}

func TestTheClustersOwnNamespacesAreNeverAdopted(t *testing.T) {
	for _, workspace := range []string{"kube", "quintet"} {
		name := workspace + "-system"
		next := plan.Namespaces(shop(named(workspace), adopting(v1alpha1.AdoptNamespaces)), v1alpha1.EnvironmentTemplates{{Name: "system"}},
			plan.Cluster{Namespaces: map[string]*corev1.Namespace{name: namespace(name, "")}, Home: "quintet-system"})
		NewWithT(t).Expect(next.Apply).To(BeEmpty())
		NewWithT(t).Expect(next.Problem).To(MatchError(ContainSubstring("never adopted")))
	}
}

func TestEnvironments(t *testing.T) {
	class := &v1alpha1.WorkspaceClass{Spec: v1alpha1.WorkspaceClassSpec{Environments: v1alpha1.EnvironmentTemplates{{Name: "dev"}, {Name: "prod"}}}}
	own := func(w *v1alpha1.Workspace) { w.Spec.Environments = v1alpha1.EnvironmentTemplates{{Name: "lab"}} }
	for name, tc := range map[string]struct {
		workspace    *v1alpha1.Workspace
		class        *v1alpha1.WorkspaceClass
		want, reason string
	}{
		"come from the class":            {shop(), class, "dev prod", ""},
		"are replaced by its own":        {shop(own), class, "lab", ""},
		"need no class if its own":       {shop(own), nil, "lab", ""},
		"wait for a missing class":       {shop(), nil, "", "ClassNotFound"},
		"are never none":                 {shop(), &v1alpha1.WorkspaceClass{}, "", "NoEnvironments"},
		"must fit in a namespace's name": {shop(named(strings.Repeat("a", 59))), class, "", "InvalidSpec"},
		"need an id that a mark can hold": {shop(func(w *v1alpha1.Workspace) {
			w.Annotations = map[string]string{v1alpha1.IDAnnotation: "a]/b"}
		}), class, "", "InvalidSpec"},
	} {
		t.Run(name, func(t *testing.T) {
			environments, err := plan.Environments(tc.workspace, tc.class)
			NewWithT(t).Expect(join(environments, func(e v1alpha1.EnvironmentTemplate) string { return e.Name })).To(Equal(tc.want))
			NewWithT(t).Expect(reason(err)).To(Equal(tc.reason))
		})
	}
}

func TestClaimant(t *testing.T) {
	for namespace, want := range map[string]string{"shop-fat": "shop", "shop-eu-fat": "shop-eu", "website": ""} {
		NewWithT(t).Expect(plan.Claimant(namespace)).To(Equal(want))
	}
}
