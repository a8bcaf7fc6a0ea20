package repository

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/shared/condition"
)

var stages = v1alpha1.EnvironmentTemplates{{Name: "test"}, {Name: "prod"}}

// shop has the members ann and bob in Git, cy not there yet, and dee who has just left.
func shop() *v1alpha1.Workspace {
	return &v1alpha1.Workspace{
		ObjectMeta: metav1.ObjectMeta{Name: "shop", UID: "id"},
		Spec:       v1alpha1.WorkspaceSpec{Members: []v1alpha1.Member{{User: "ann"}, {User: "bob"}, {User: "cy"}, {Group: "devs"}}},
		Status: v1alpha1.WorkspaceStatus{Members: []v1alpha1.MemberStatus{
			{User: "ann", Git: v1alpha1.RoleAdmin, GitAccount: 1}, {User: "bob", Git: v1alpha1.RoleDeveloper, GitAccount: 2}, {User: "cy"},
			{User: "dee", Git: v1alpha1.RoleDeveloper, GitAccount: 4, LeftAt: &metav1.Time{}},
		}},
	}
}

func namespaces() map[string]*corev1.Namespace {
	all := map[string]*corev1.Namespace{}
	for name, id := range map[string]string{"shop-test": "id", "shop-prod": "id", "shop-old": "id", "shop-evil": "", "shop-eu-test": "id"} {
		all[name] = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{v1alpha1.IDAnnotation: id}}}
	}
	return all
}

// cart is a Repository whose repository we made.
func cart(namespace string, policy v1alpha1.DeletionPolicy) *v1alpha1.Repository {
	return &v1alpha1.Repository{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "cart", Finalizers: []string{v1alpha1.RepositoryFinalizer}},
		Spec:       v1alpha1.RepositorySpec{DeletionPolicy: policy},
		Status:     v1alpha1.RepositoryStatus{Git: &v1alpha1.GitRepository{Path: "shop/cart", ID: 7, Created: true}},
	}
}

func deleted(r *v1alpha1.Repository) *v1alpha1.Repository {
	r.DeletionTimestamp = &metav1.Time{}
	return r
}

func reasons(errs ...error) (all []string) {
	for _, err := range errs {
		if err != nil {
			all = append(all, condition.AsProblem(err).Reason)
		}
	}
	return all
}

func TestFault1ANamespacesNameProvesNothing(t *testing.T) {
	g := NewWithT(t)
	prod, test, old, evil, eu := cart("shop-prod", ""), cart("shop-test", ""), cart("shop-old", ""), cart("shop-evil", ""), cart("shop-eu-test", "")
	evil.Status = v1alpha1.RepositoryStatus{Git: &v1alpha1.GitRepository{ID: 99}, Maintainers: []v1alpha1.MaintainerStatus{{User: "ann"}}}
	claims := Sort(shop(), stages, namespaces(), []*v1alpha1.Repository{prod, evil, old, test, eu})
	g.Expect(claims.Asking).To(Equal([]*v1alpha1.Repository{test, prod}))
	g.Expect(claims.Dropped).To(ConsistOf(old, eu))
	g.Expect(claims.Strangers).To(ConsistOf(evil))
	g.Expect(claims.Record()).To(Equal(Record{Git: test.Status.Git}))
}

func TestDisposal(t *testing.T) {
	const retain, archive, remove = v1alpha1.DeletionPolicyRetain, v1alpha1.DeletionPolicyArchive, v1alpha1.DeletionPolicyDelete
	type all = []*v1alpha1.Repository
	found, abandoned, going := deleted(cart("shop-test", remove)), deleted(cart("shop-test", remove)), shop()
	found.Status.Git.Created = false
	abandoned.Annotations = map[string]string{v1alpha1.AbandonAnnotation: "true"}
	going.DeletionTimestamp = &metav1.Time{}
	for name, tc := range map[string]struct {
		workspace *v1alpha1.Workspace
		namesakes all
		want      v1alpha1.DeletionPolicy
	}{
		"keeps by default":                     {shop(), all{deleted(cart("shop-test", ""))}, retain},
		"follows the last Repository":          {shop(), all{deleted(cart("shop-prod", remove))}, remove},
		"waits for every namesake":             {shop(), all{deleted(cart("shop-test", remove)), cart("shop-prod", remove)}, retain},
		"follows the earliest of several":      {shop(), all{deleted(cart("shop-prod", remove)), deleted(cart("shop-test", archive))}, archive},
		"keeps what we did not make":           {shop(), all{found}, retain},
		"keeps what is abandoned":              {shop(), all{abandoned}, retain},
		"takes no order from a stranger":       {shop(), all{deleted(cart("shop-evil", remove))}, retain},
		"nor from a dropped environment":       {shop(), all{deleted(cart("shop-old", remove))}, retain},
		"leaves it to a Workspace that goes":   {going, all{deleted(cart("shop-test", remove))}, retain},
		"keeps it once the Workspace has gone": {nil, all{deleted(cart("shop-test", remove))}, retain},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(Sort(tc.workspace, stages, namespaces(), tc.namesakes).Disposal()).To(Equal(tc.want))
		})
	}
}

func TestOnlyWhatWeMadeCountsAsCreated(t *testing.T) {
	found := &git.Repository{Group: "shop", Name: "cart", ID: 7}
	for name, tc := range map[string]struct {
		record *v1alpha1.GitRepository
		want   bool
	}{
		"one found with no record":       {nil, false},
		"one found after a crash":        {Intent(*found).Git, true},
		"an intent in another group":     {&v1alpha1.GitRepository{Path: "old/cart", Created: true}, false},
		"the one on record":              {&v1alpha1.GitRepository{Path: "shop/cart", ID: 7, Created: true}, true},
		"a namesake of the one recorded": {&v1alpha1.GitRepository{Path: "shop/cart", ID: 6, Created: true}, false},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(Record{Git: tc.record}.Of(found).Created()).To(Equal(tc.want)) })
	}
}

func TestFault5AnUnknownPipelineIsReported(t *testing.T) {
	class := &v1alpha1.WorkspaceClass{}
	g := NewWithT(t)
	g.Expect(Pipeline(class, "")).To(HaveField("Name", "default"), "a class that lists none")
	for _, name := range []string{"java", "go", "django", "rust", "Elm"} {
		class.Spec.Pipelines = append(class.Spec.Pipelines, v1alpha1.Pipeline{Name: name})
	}
	for asked, want := range map[string]string{
		"django": "django", "Elm": "Elm", "Django": "go", "JavaScript": "java", "go-and-java": "java", "RUST": "rust",
		"": "", "python3": "", "cobol": "",
	} {
		pipeline, err := Pipeline(class, asked)
		g.Expect(pipeline.Name).To(Equal(want), asked)
		if want == "" {
			g.Expect(reasons(err)).To(ConsistOf("UnknownPipeline"), asked)
		}
	}
}

func TestWant(t *testing.T) {
	g := NewWithT(t)
	class := &v1alpha1.WorkspaceClass{Spec: v1alpha1.WorkspaceClassSpec{
		Git:       &v1alpha1.GitServer{Provider: v1alpha1.GitProviderGitLab},
		Pipelines: []v1alpha1.Pipeline{{Name: "default", Template: "templates/plain", CIConfigPath: "ci.yml"}},
	}}
	r := cart("shop-test", "")
	wanted, err := Want(r, class, "teams/shop")
	g.Expect(wanted, err).To(Equal(Wanted{git.Repository{Group: "teams/shop", Name: "cart", CIConfigPath: "ci.yml"}, "templates/plain"}))

	found := git.Repository{Description: "By hand", CIConfigPath: "ci.yml"}
	_, changed := Settings(wanted, found, false)
	g.Expect(changed).To(BeFalse(), "another's description is kept")
	next, changed := Settings(wanted, found, true)
	g.Expect(changed).To(BeTrue())
	g.Expect(next.Description).To(BeEmpty())

	r.Name = "wikis"
	_, err = Want(r, class, "shop")
	g.Expect(reasons(err, Unusable(found), Unusable(git.Repository{Archived: true}), Unusable(git.Repository{Deleting: true}))).
		To(Equal([]string{"NameRefused", "Archived", "Deleting"}))
}

func TestGrants(t *testing.T) {
	type names = []string
	ids := map[string]int64{"ann": 1, "bob": 2, "robert": 2, "dee": 4, "eve": 5}
	members := []git.Member{{ID: 1, User: "ann", Role: v1alpha1.RoleAdmin}, {ID: 2, User: "bob", Role: v1alpha1.RoleDeveloper}, {ID: 4, User: "dee"}}
	for name, tc := range map[string]struct {
		listed, recorded, held names
		foreign                bool
		want                   string
	}{
		"grants a member":                          {listed: names{"bob"}, want: "+[bob] -[] [{bob 2}] []"},
		"rests":                                    {listed: names{"bob"}, recorded: names{"bob"}, held: names{"bob"}, want: "+[] -[] [{bob 2}] []"},
		"revokes one who is dropped":               {recorded: names{"bob"}, held: names{"bob"}, want: "+[] -[bob] [] []"},
		"and one who has renamed the account":      {recorded: names{"bob"}, held: names{"robert"}, want: "+[] -[robert] [] []"},
		"and one who has left the workspace":       {listed: names{"eve"}, recorded: names{"eve"}, held: names{"eve"}, want: "+[] -[eve] [] [NotAMember]"},
		"but not while their role may be changing": {listed: names{"dee"}, recorded: names{"dee"}, held: names{"dee"}, want: "+[] -[] [{dee 4}] [NotAMember]"},
		"grants nothing new to one who leaves":     {listed: names{"dee"}, want: "+[] -[] [] [NotAMember]"},
		"leaves a grant by hand alone":             {held: names{"eve"}, want: "+[] -[] [] []"},
		"and does not make it ours":                {listed: names{"bob"}, held: names{"bob"}, want: "+[] -[] [] []"},
		"lets nobody in from outside":              {listed: names{"eve", "devs", "bob"}, want: "+[bob] -[] [{bob 2}] [NotAMember NotAMember]"},
		"waits for an account":                     {listed: names{"cy"}, want: "+[] -[] [] [AwaitingAccount]"},
		"hands over no repository by its name":     {listed: names{"ann", "bob"}, foreign: true, want: "+[] -[] [] [NotCreated]"},
	} {
		t.Run(name, func(t *testing.T) {
			record, seen := Record{Git: &v1alpha1.GitRepository{Created: !tc.foreign}}, Access{Members: members}
			for _, user := range tc.recorded {
				record.Maintainers = append(record.Maintainers, v1alpha1.MaintainerStatus{User: user, GitAccount: ids[user]})
			}
			for _, user := range tc.held {
				seen.Grants = append(seen.Grants, git.Member{ID: ids[user], User: user, Role: v1alpha1.RoleAdmin})
			}
			next, g := Grants(shop(), tc.listed, record, seen), NewWithT(t)
			g.Expect(fmt.Sprintf("+%v -%v %v %v", next.Grant, next.Revoke, next.After, reasons(next.Problems...))).To(Equal(tc.want))
			g.Expect(next.Before).To(And(ContainElements(record.Maintainers), ContainElements(next.After)))
		})
	}
}

func TestFromApplication(t *testing.T) {
	type annotations = map[string]string
	for name, tc := range map[string]struct {
		annotations annotations
		want        *v1alpha1.RepositorySpec
	}{
		"makes its creator the maintainer": {annotations{creatorAnnotation: "bob"}, &v1alpha1.RepositorySpec{Pipeline: "Java", Maintainers: []string{"bob"}}},
		"unless they are no member":        {annotations{creatorAnnotation: "eve"}, &v1alpha1.RepositorySpec{Pipeline: "Java"}},
		"needs no creator":                 {nil, &v1alpha1.RepositorySpec{Pipeline: "Java"}},
		"yields none for admin":            {annotations{creatorAnnotation: "admin"}, nil},
		"nor for a copy":                   {annotations{v1alpha1.CopyOfAnnotation: "id/shop-prod/cart"}, nil},
		"but for a copy that was pasted":   {annotations{v1alpha1.CopyOfAnnotation: "id/shop-test/cart"}, &v1alpha1.RepositorySpec{Pipeline: "Java"}},
	} {
		t.Run(name, func(t *testing.T) {
			source := &metav1.ObjectMeta{Namespace: "shop-prod", Name: "cart", Labels: map[string]string{typeLabel: "Java"}, Annotations: tc.annotations}
			derived, g := FromApplication(shop(), source, "crd"), NewWithT(t)
			if tc.want == nil {
				g.Expect(derived).To(BeNil())
			} else {
				g.Expect(derived).To(And(HaveField("Spec", *tc.want), HaveField("OwnerReferences", BeEmpty()), Satisfy(Derived)))
			}
		})
	}
}
