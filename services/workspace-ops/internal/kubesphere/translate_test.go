package kubesphere

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
)

func newClass(name string) *v1alpha1.WorkspaceClass {
	return &v1alpha1.WorkspaceClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.WorkspaceClassSpec{KubeSphere: &v1alpha1.KubeSphere{Enabled: true}}}
}

// settled is a template with one member, and the Workspace that it has yielded.
func settled() Seen {
	seen := Seen{
		Class: newClass("sphere"), Version: V4, Installation: "crd", Template: newTemplate("shop"),
		Directory: directory(bind("shop", "shop-admin", "User/ann")),
	}
	seen.Workspace = Translate(seen).Want
	return seen
}

func TestTranslate(t *testing.T) {
	annotate := func(key, value string) func(*Seen) {
		return func(s *Seen) { metav1.SetMetaDataAnnotation(&s.Template.ObjectMeta, key, value) }
	}
	named := func(name string) func(*Seen) { return func(s *Seen) { s.Template.Name = name } }
	var (
		isNew       = func(s *Seen) { s.Workspace = nil }
		handWritten = func(s *Seen) { s.Workspace.Annotations = map[string]string{v1alpha1.IDAnnotation: "own"} }
		handedOver  = func(s *Seen) { s.Workspace.Annotations[v1alpha1.AdoptAnnotation] = "true" }
		gone        = func(s *Seen) { s.Template = nil }
		going       = func(s *Seen) { s.Template.DeletionTimestamp = &metav1.Time{} }
		remade      = func(s *Seen) { s.Template.UID = "other" }
		reinstalled = func(s *Seen) { s.Installation = "other" }
		destroys    = func(s *Seen) { s.Workspace.Spec.DeletionPolicy.Git = v1alpha1.DeletionPolicyDelete }
		old         = func(s *Seen) { s.Version = V3 }
		orphans     = func(s *Seen) { s.Template.Finalizers = []string{orphanFinalizer} }
		unknown     = func(s *Seen) { s.Directory = nil }
		ignore      = annotate(IgnoreAnnotation, "true")

		nothing = Equal(Step{})
		deletes = Equal(Step{Delete: true})
		keepAnn = HaveField("Want.Spec.Members", ConsistOf(HaveField("User", "ann")))
	)
	hasID := func(id string) types.GomegaMatcher {
		return HaveField("Want.ObjectMeta.Annotations", HaveKeyWithValue(v1alpha1.IDAnnotation, id))
	}
	warns := func(reason string) types.GomegaMatcher { return HaveField("Warning.Reason", reason) }
	type edits = []func(*Seen)
	for name, tc := range map[string]struct {
		edits edits
		want  types.GomegaMatcher
	}{
		"a template yields a Workspace":          {edits{isNew}, And(keepAnn, hasID("template"), HaveField("Want.Spec.ClassName", "sphere"), warns(""))},
		"at rest nothing differs":                {nil, Equal(Step{Want: settled().Workspace})},
		"fault 1: ecosystem is a workspace":      {edits{isNew, named("ecosystem")}, HaveField("Want.ObjectMeta.Name", "ecosystem")},
		"system-workspace is none":               {edits{isNew, named("system-workspace")}, nothing},
		"nor is an ignored one":                  {edits{isNew, ignore}, nothing},
		"a long description is cut":              {edits{annotate(descriptionAnnotation, strings.Repeat("店", 1025))}, HaveField("Want.Spec.Description", strings.Repeat("店", 1024))},
		"the admin's fields stay":                {edits{destroys}, HaveField("Want.Spec.DeletionPolicy.Git", v1alpha1.DeletionPolicyDelete)},
		"v3's cascade is warned of":              {edits{isNew, old}, warns("DeletesNamespaces")},
		"unless the template orphans":            {edits{isNew, old, orphans}, warns("")},
		"it goes with its template":              {edits{gone}, deletes},
		"as soon as that is being deleted":       {edits{going}, deletes},
		"or comes to be ignored":                 {edits{ignore}, deletes},
		"but no annotation destroys data":        {edits{ignore, destroys}, And(HaveField("Delete", false), HaveField("Want.Spec.Members", BeEmpty()), warns("Kept"))},
		"report 7: reinstalled CRDs delete none": {edits{gone, reinstalled}, nothing},
		"a restored template keeps the id":       {edits{remade, reinstalled}, And(keepAnn, hasID("template"))},
		"a missing kind revokes nothing":         {edits{unknown}, And(keepAnn, warns("MembersUnknown"))},

		"isolation: a namesake starts afresh":              {edits{remade}, deletes},
		"isolation: a template cannot choose its id":       {edits{isNew, annotate(v1alpha1.IDAnnotation, "stolen")}, hasID("template")},
		"isolation: nor its Git group":                     {edits{isNew, annotate(InheritedGroupAnnotation, "7")}, HaveField("Want.ObjectMeta.Annotations", Not(HaveKey(InheritedGroupAnnotation)))},
		"isolation: nor take a written Workspace":          {edits{handWritten, annotate(v1alpha1.AdoptAnnotation, "true")}, And(HaveField("Want", BeNil()), warns("Conflict"))},
		"isolation: nor delete one by going":               {edits{handWritten, gone}, nothing},
		"isolation: nor delete one by being ignored":       {edits{handWritten, ignore}, nothing},
		"a written Workspace that is handed over keeps id": {edits{handWritten, handedOver}, And(keepAnn, hasID("own"))},
	} {
		t.Run(name, func(t *testing.T) {
			seen := settled()
			for _, edit := range tc.edits {
				edit(&seen)
			}
			NewWithT(t).Expect(Translate(seen)).To(tc.want)
		})
	}
}

func TestIsolationOnlyAnUnmarkedNamespaceWithKubeSpheresLabelJoins(t *testing.T) {
	g, derived := NewWithT(t), settled().Workspace
	namespace := func(label, id string) *corev1.Namespace {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Labels: map[string]string{WorkspaceLabel: label}, Annotations: map[string]string{v1alpha1.IDAnnotation: id},
		}}
	}
	g.Expect(Joins(derived, namespace("shop", ""))).To(BeTrue())
	g.Expect(Joins(derived, namespace("bank", ""))).To(BeFalse())
	g.Expect(Joins(derived, namespace("shop", "a-namesake"))).To(BeFalse())
	g.Expect(Joins(&v1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}, namespace("shop", ""))).To(BeFalse())
}

func TestAPagerVouchesForOneGroup(t *testing.T) {
	g, seen := NewWithT(t), settled()
	g.Expect(InheritsGroup(seen.Workspace, 0)).To(BeFalse())
	seen.Pager = &Pager{}
	seen.Pager.Spec.MessageID = "7"
	g.Expect(InheritsGroup(Translate(seen).Want, 7)).To(BeTrue())
	g.Expect(InheritsGroup(Translate(seen).Want, 8)).To(BeFalse())
}

func TestTheOlderClassKeepsKubeSphere(t *testing.T) {
	newer := newClass("a")
	newer.CreationTimestamp = metav1.NewTime(time.Unix(1, 0))
	NewWithT(t).Expect(Enabled([]v1alpha1.WorkspaceClass{{}, *newer, *newClass("c"), *newClass("b")}).Name).To(Equal("b"))
}

func TestAPasswordIsNotDecoded(t *testing.T) {
	g := NewWithT(t)
	var user User
	g.Expect(json.Unmarshal([]byte(`{"spec": {"email": "ann@example.com", "password": "Secret123"}}`), &user)).To(Succeed())
	g.Expect(json.Marshal(user)).To(And(ContainSubstring("ann@example.com"), Not(ContainSubstring("Secret123"))))
}

func TestDerive(t *testing.T) {
	g := NewWithT(t)
	objects := []client.Object{
		(*TemplateV3)(newTemplate("shop")), (*UserV3)(newUser("ann", "ann@example.com", "")), (*BindingV3)(bind("shop", "shop-regular", "User/ann")),
	}
	derived, warnings := Derive(objects)
	g.Expect(derived).To(BeEmpty())
	g.Expect(warnings).To(ConsistOf(ContainSubstring("spec.kubesphere.enabled")))

	derived, _ = Derive(append(objects, newClass("sphere")))
	g.Expect(derived).To(ConsistOf(And(
		WithTransform(VersionOf, Equal(V3)), HaveField("Spec.Members", ConsistOf(HaveField("Role", v1alpha1.RoleDeveloper))))))
}
