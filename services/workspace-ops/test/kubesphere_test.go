package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	eventsv1 "k8s.io/api/events/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
)

const kubeSphereCRDs = "services/workspace-ops/test/crds/kubesphere/"

// console writes what KubeSphere's console would, at one API version. No controller of KubeSphere's runs.
type console string

func (c console) template(name, manager string) {
	GinkgoHelper()
	apply(fmt.Sprintf(`{apiVersion: tenant.kubesphere.io/%s, kind: WorkspaceTemplate,
  metadata: {name: %s, annotations: {kubesphere.io/description: A team}}, spec: {placement: {}, template: {spec: {manager: %s}}}}`, c, name, manager))
}

func (c console) user(name, state string) {
	GinkgoHelper()
	apply(fmt.Sprintf(`{apiVersion: iam.kubesphere.io/%s, kind: User, metadata: {name: %s},
  spec: {email: %[2]s@example.com, password: Secret123}, status: {state: %s}}`, c, name, state))
}

func (c console) bind(workspace, role, kind, name string) {
	GinkgoHelper()
	apply(fmt.Sprintf(`{apiVersion: iam.kubesphere.io/%s, kind: WorkspaceRoleBinding, metadata: {name: %s-%s, labels: {kubesphere.io/workspace: %[2]s}},
  roleRef: {apiGroup: iam.kubesphere.io, kind: WorkspaceRole, name: %[2]s-%[4]s}, subjects: [{kind: %[5]s, name: %[3]s}]}`, c, workspace, name, role, kind))
}

func (c console) delete(group, kind, name string) {
	GinkgoHelper()
	Expect(k8s.Delete(ctx, metadataOf(group+"/"+string(c), kind, name))).To(Succeed())
}

func metadataOf(apiVersion, kind, name string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}, ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// installKubeSphere gives the running service CRDs until the end of the scenario.
func installKubeSphere(paths ...string) {
	GinkgoHelper()
	Expect(sandbox.Apply(ctx, paths...)).To(Succeed())
	DeferCleanup(uninstallKubeSphere)
}

func uninstallKubeSphere() {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		crds := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinitionList"}}
		g.Expect(k8s.List(ctx, &crds)).To(Succeed())
		var left []string
		for _, crd := range crds.Items {
			if strings.HasSuffix(crd.Name, ".kubesphere.io") || strings.HasSuffix(crd.Name, kubesphere.PagerGroup) {
				left = append(left, crd.Name)
				g.Expect(client.IgnoreNotFound(k8s.Delete(ctx, metadataOf(crds.APIVersion, "CustomResourceDefinition", crd.Name)))).To(Succeed())
			}
		}
		g.Expect(left).To(BeEmpty())
	}).Should(Succeed())
}

// enableKubeSphere makes the one class that may, until the end of the scenario.
func enableKubeSphere() {
	GinkgoHelper()
	apply(manifest("WorkspaceClass", "sphere", "{environments: [{name: dev}], kubesphere: {enabled: true, roles: {release-manager: admin}}}"))
	DeferCleanup(func() { remove(class("sphere")) })
}

// haveMembers takes each as USER=ROLE.
func haveMembers(members ...string) types.GomegaMatcher {
	return have("Spec.Members", WithTransform(func(all []v1alpha1.Member) (got []string) {
		for _, member := range all {
			got = append(got, member.User+"="+string(member.Role))
		}
		return got
	}, ConsistOf(members)))
}

// boundIn returns each plain binding of a namespace as SUBJECT=KIND/ROLE, and v4's with "iam " in front if asked.
func boundIn(namespace string, v4 bool) func() ([]string, error) {
	return func() (got []string, err error) {
		var plain rbacv1.RoleBindingList
		var own kubesphere.RoleBindingList
		if err = k8s.List(ctx, &plain, client.InNamespace(namespace)); err == nil && v4 {
			err = k8s.List(ctx, &own, client.InNamespace(namespace))
		}
		for _, b := range plain.Items {
			got = append(got, b.Subjects[0].Name+"="+b.RoleRef.Kind+"/"+b.RoleRef.Name)
		}
		for _, b := range own.Items {
			got = append(got, "iam "+b.Subjects[0].Name+"="+b.RoleRef.Kind+"/"+b.RoleRef.Name)
		}
		return got, err
	}
}

func warningsAbout(template string) func() ([]string, error) {
	return func() (reasons []string, err error) {
		var events eventsv1.EventList
		err = k8s.List(ctx, &events, client.MatchingFields{"regarding.kind": "WorkspaceTemplate", "regarding.name": template})
		for _, event := range events.Items {
			reasons = append(reasons, event.Reason)
		}
		return reasons, err
	}
}

var _ = Describe("KubeSphere", func() {
	const v3, v4 = console(kubesphere.APIVersionV3), console(kubesphere.APIVersionV4)

	// onboard gives a v3 workspace a manager, a group of developers and a viewer.
	onboard := func(name string) {
		GinkgoHelper()
		enableKubeSphere()
		for _, user := range []string{"mia", "gus", "vic"} {
			v3.user(user, "Active")
		}
		v3.template(name, "mia")
		v3.bind(name, "regular", "Group", "devs")
		v3.bind(name, "viewer", "User", "vic")
		apply(`{apiVersion: iam.kubesphere.io/v1alpha2, kind: GroupBinding, metadata: {name: devs}, groupRef: {name: devs}, users: [gus]}`)
		Eventually(workspace(name)).Should(And(
			haveMembers("mia=admin", "gus=developer", "vic=viewer"), have("Spec.Description", "A team"), beReady("Provisioned")))
		Eventually(boundIn(name+"-dev", false)).Should(ConsistOf("mia=Role/admin", "gus=Role/operator", "vic=Role/viewer"))
		Expect(namespace(name + "-dev")()).To(have("ObjectMeta.Labels", And(HaveKeyWithValue("kubesphere.io/workspace", name), Not(HaveKey("kubesphere.io/managed")))))
	}

	It("is followed from a late installation of v3, through an upgrade to v4, to its removal", func() {
		installKubeSphere(kubeSphereCRDs + "v3.yaml")
		onboard("orbit")
		Eventually(dryRun).WithArguments(manifest("WorkspaceClass", "second", "{kubesphere: {enabled: true}}")).Should(
			ContainSubstring("spec.kubesphere.enabled: WorkspaceClass sphere has it already"))

		By("upgrading")
		Expect(sandbox.Apply(ctx, kubeSphereCRDs+"v4.yaml")).To(Succeed())
		Eventually(boundIn("orbit-dev", true)).Should(ConsistOf("iam mia=Role/admin", "iam gus=Role/operator", "iam vic=Role/viewer"))
		Eventually(namespace("orbit-dev")).Should(have("ObjectMeta.Labels", HaveKeyWithValue("kubesphere.io/managed", "true")))

		By("following roles and people both ways")
		v4.bind("orbit", "release-manager", "User", "vic")
		v4.user("gus", "Disabled")
		v4.user("mia", "AuthLimitExceeded")
		Eventually(boundIn("orbit-dev", true)).Should(ConsistOf("iam mia=Role/admin", "iam vic=Role/admin"))
		v4.delete(kubesphere.IAMGroup, "WorkspaceRoleBinding", "orbit-vic")
		Eventually(boundIn("orbit-dev", true)).Should(ConsistOf("iam mia=Role/admin"))

		By("letting no template claim what is somebody else's")
		apply(manifest("Workspace", "written", "{className: plain, environments: [{name: dev}]}"))
		apply(`{apiVersion: v1, kind: Namespace, metadata: {name: squat-dev, labels: {kubesphere.io/workspace: orbit}}}`)
		Eventually(workspace("written")).Should(beReady("Provisioned"))
		for _, name := range []string{"written", "squat", "no.label"} {
			v4.template(name, "mia")
		}
		Eventually(warningsAbout("written")).Should(ContainElement("Conflict"))
		Eventually(warningsAbout("no.label")).Should(ContainElement("Refused"))
		Eventually(workspace("squat")).Should(beBlocked("NotOwned", "squat-dev"))
		Expect(workspace("written")()).To(haveMembers())
		Expect(boundIn("squat-dev", true)()).To(BeEmpty())

		By("deleting a Workspace with its template")
		v4.delete(kubesphere.TenantGroup, "WorkspaceTemplate", "squat")
		Eventually(workspace("squat")).Should(BeNil())

		By("report 7: losing and reinstalling the CRDs takes nothing")
		uninstallKubeSphere()
		Expect(workspace("orbit")()).To(And(stay(), haveMembers("mia=admin")))
		Expect(sandbox.Apply(ctx, kubeSphereCRDs+"v4.yaml")).To(Succeed())
		v4.template("written", "nobody")
		patch(workspace("written"), `{"metadata":{"annotations":{"quintet.dev/adopt":"true"}}}`)
		Eventually(workspace("written")).Should(have("Spec.Description", "A team"))
		Expect(workspace("orbit")()).To(And(stay(), haveMembers("mia=admin")))
		Expect(sandbox.Log(service)).NotTo(ContainSubstring("Secret123"))
	})

	It("works on v3's own CRDs", func() {
		corpus := os.Getenv("QUINTET_CORPUS")
		if corpus == "" {
			Skip("QUINTET_CORPUS is not set")
		}
		installKubeSphere(filepath.Join(corpus, "workspace-ops", "kubesphere-v3"))
		onboard("original")
	})
})
