package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/test/harbor"
	"quintet.dev/test/kit"
)

// testRegistry is a Harbor of one scenario's own, and the class of the same name that uses it.
type testRegistry struct {
	harbor.Control
	name string
	// failing makes every call of the service fail. A 500 does not make it back off.
	failing atomic.Bool
}

func startRegistry(name, options string) *testRegistry {
	GinkgoHelper()
	r := &testRegistry{name: name}
	server := harbor.New("Admin123")
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.failing.Load() && strings.HasPrefix(request.URL.Path, "/api/") {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		server.ServeHTTP(w, request)
	}))
	DeferCleanup(listener.Close)
	// Once the port is free another server may take it, so the service must stop calling it.
	DeferCleanup(kubectl, "-n", kit.Namespace, "delete", "secret", name)
	r.Control = harbor.Control{URL: listener.URL, User: harbor.Admin, Password: "Admin123"}
	r.signInAs(r.User, r.Password)
	apply(manifest("WorkspaceClass", name, fmt.Sprintf(
		"{environments: [{name: dev}], registry: {provider: Harbor, url: %q, secretName: %s, %s}}", r.URL, name, options)))
	return r
}

func (r *testRegistry) signInAs(user, password string) {
	GinkgoHelper()
	apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, stringData: {username: %s, password: %s}}",
		r.name, kit.Namespace, user, password))
}

func (r *testRegistry) project(name string) func() (*harbor.Project, error) {
	return func() (*harbor.Project, error) { return r.Project(ctx, name) }
}

type dockerLogin struct{ Username, Password string }

// login returns what a namespace's pull secret holds for this registry, if anything.
func (r *testRegistry) login(namespace string) (dockerLogin, error) {
	found, err := pullSecret(namespace)()
	if found == nil {
		return dockerLogin{}, err
	}
	var config struct{ Auths map[string]dockerLogin }
	err = json.Unmarshal(found.Data[corev1.DockerConfigJsonKey], &config)
	return config.Auths[strings.TrimPrefix(r.URL, "http://")], err
}

// pulls reports whether a pod in the namespace could pull from the project.
func (r *testRegistry) pulls(project, namespace string) func() (bool, error) {
	return func() (bool, error) {
		login, err := r.login(namespace)
		if err != nil {
			return false, err
		}
		return r.CanPull(ctx, project, login.Username, login.Password)
	}
}

func pullSecret(namespace string) func() (*corev1.Secret, error) {
	return fetch[corev1.Secret](namespace + "/quintet-registry")
}

func defaultAccount(namespace string) func() (*corev1.ServiceAccount, error) {
	return fetch[corev1.ServiceAccount](namespace + "/default")
}

// lookAgain stands in for the next retry of a Workspace, which may already have ended it.
func lookAgain(name string) {
	GinkgoHelper()
	object := &v1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	Expect(client.IgnoreNotFound(k8s.Patch(ctx, object, patchFor(object, `{"metadata":{"annotations":{"example.com/look":"again"}}}`)))).To(Succeed())
}

var _ = Describe("The registry", func() {
	It("gives a private project and a pull secret that keeps working, and takes it away at the end", func() {
		r := startRegistry("images", "storageLimit: 1Gi")
		Eventually(class("images")).Should(report("Ready", metav1.ConditionTrue, "SignedIn", r.URL+" as admin"))
		provision("gallery", "{className: images, environments: [{name: dev}, {name: prod}]}")

		By("fault 3: images are not public")
		made := must(r.project("gallery"))
		Expect(made).To(And(HaveField("Public", false), HaveField("Storage", BeEquivalentTo(1<<30))))
		Expect(made.Robots).To(ConsistOf(HaveField("Actions", []string{"pull"})))
		Expect(r.pulls("gallery", "gallery-dev")()).To(BeTrue())
		Expect(r.pulls("gallery", "gallery-prod")()).To(BeTrue())
		first, err := r.login("gallery-dev")
		Expect(err).NotTo(HaveOccurred())

		By("keeping a tenant's own pull secrets, and restoring ours")
		patch(defaultAccount("gallery-dev"), `{"imagePullSecrets":[{"name":"theirs"}]}`)
		remove(pullSecret("gallery-prod"))
		Eventually(defaultAccount("gallery-dev")).Should(have("ImagePullSecrets", ConsistOf(HaveField("Name", "theirs"), HaveField("Name", "quintet-registry"))))
		Eventually(r.pulls("gallery", "gallery-prod")).Should(BeTrue())

		By("report 9: a replaced robot gets the password that its users have")
		Expect(r.SetRepositories(ctx, "gallery", 2)).To(Succeed())
		Expect(r.Call(ctx, http.MethodDelete, fmt.Sprint("/robots/", made.Robots[0].ID), "")).To(Succeed())
		patch(class("images"), `{"spec":{"registry":{"storageLimit":"2Gi"}}}`)
		Eventually(r.project("gallery")).Should(have("Storage", BeEquivalentTo(2<<30)))
		Eventually(r.pulls("gallery", "gallery-dev")).Should(BeTrue())
		Expect(r.login("gallery-dev")).To(Equal(first))

		By("moving the pull secret with the environments while Harbor is down")
		Eventually(workspace("gallery")).Should(beReady("Provisioned"))
		r.failing.Store(true)
		patch(workspace("gallery"), `{"spec":{"environments":[{"name":"dev"},{"name":"qa"}]}}`)
		Eventually(workspace("gallery")).Should(report(v1alpha1.RegistryReadyCondition, metav1.ConditionFalse, "RegistryUnavailable", r.URL))
		Eventually(r.pulls("gallery", "gallery-qa")).Should(BeTrue())
		Eventually(pullSecret("gallery-prod")).ShouldNot(exist())
		Expect(defaultAccount("gallery-prod")()).To(have("ImagePullSecrets", BeEmpty()))
		r.failing.Store(false)

		By("replacing the password when its Secret is deleted")
		stored := fetch[corev1.Secret](kit.Namespace + "/quintet-robot-gallery")
		remove(stored)
		Eventually(r.login).WithArguments("gallery-dev").ShouldNot(Equal(first))
		Expect(r.pulls("gallery", "gallery-dev")()).To(BeTrue())
		Expect(r.CanPull(ctx, "gallery", first.Username, first.Password)).To(BeFalse())
		Expect(strings.Contains(sandbox.Log(service), first.Password)).To(BeFalse(), "the password is in the log")

		By("deleting no images")
		patch(workspace("gallery"), `{"spec":{"deletionPolicy":{"registry":"Delete"}}}`)
		Expect(kubectl("delete", "workspace", "gallery", "--wait=false")).To(ContainSubstring("deletes Harbor project"))
		Eventually(workspace("gallery")).Should(beBlocked("ProjectNotEmpty", "Retain"))
		Expect(r.project("gallery")()).To(have("Robots", ConsistOf(HaveField("Disabled", true))))
		Expect(pullSecret("gallery-dev")()).NotTo(exist())
		Expect(defaultAccount("gallery-dev")()).To(have("ImagePullSecrets", ConsistOf(HaveField("Name", "theirs"))))
		Expect(r.SetRepositories(ctx, "gallery", 0)).To(Succeed())
		lookAgain("gallery")
		Eventually(workspace("gallery")).ShouldNot(exist())
		Expect(r.project("gallery")()).NotTo(exist())
		Expect(stored()).NotTo(exist())
	})

	It("follows the credentials, and works without an administrator but for quotas", func() {
		r := startRegistry("modest", "public: true")
		r.signInAs("builder", "Builder123")
		Eventually(class("modest")).Should(beBlocked("Unauthorized", "Secret quintet-system/modest"))
		Expect(r.AddUser(ctx, "maker", "Maker123")).To(Succeed())
		r.signInAs("maker", "Maker123")
		Eventually(class("modest")).Should(report("Ready", metav1.ConditionTrue, "SignedIn", "as maker"))

		Expect(r.Call(ctx, http.MethodPost, "/projects", `{"project_name":"hidden"}`)).To(Succeed())
		apply(manifest("Workspace", "hidden", "{className: modest, adopt: [Registry]}"))
		provision("2024", "{className: modest}")
		Expect(r.project("2024")()).To(And(have("Owner", "maker"), have("Public", true)))
		Eventually(workspace("hidden")).Should(beBlocked("NotOwned", "maker may not manage it"))

		patch(class("modest"), `{"spec":{"registry":{"storageLimit":"1Gi"}}}`)
		Eventually(class("modest")).Should(beBlocked("QuotaRefused", "storageLimit"))
		Eventually(workspace("2024")).Should(beBlocked("QuotaRefused"))

		By("keeping the pull secret when the class loses its registry, until the project is abandoned")
		Expect(kubectl("patch", "workspaceclass", "modest", "--type=merge", "-p", `{"spec":{"registry":null}}`)).To(ContainSubstring("nothing can be revoked"))
		Eventually(workspace("2024")).Should(beBlocked("ClassNotFound", v1alpha1.AbandonAnnotation))
		Expect(pullSecret("2024-dev")()).To(exist())
		patch(workspace("2024"), `{"metadata":{"annotations":{"quintet.dev/abandon":"true"}}}`)
		Eventually(workspace("2024")).Should(And(beReady("Provisioned"), have("Status.Registry", BeNil())))
		Expect(pullSecret("2024-dev")()).NotTo(exist())
	})
})
