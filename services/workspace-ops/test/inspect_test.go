package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	workspaceops "quintet.dev/services/workspace-ops/service"
	"quintet.dev/services/workspace-ops/test/harbor"
	"quintet.dev/shared/inspect"
)

// planAs plans for manifests as one client sees the cluster.
func planAs(user client.Client, manifests ...string) (inspect.Plan, error) {
	cluster := inspect.NewCluster(user)
	for _, text := range manifests {
		var raw unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(text), &raw); err != nil {
			return inspect.Plan{}, err
		}
		// A namespace that is yet to be made leaves the manifest as it is written.
		err := k8s.Apply(ctx, client.ApplyConfigurationFromUnstructured(&raw), client.DryRunAll, client.ForceOwnership, client.FieldOwner(manifestOwner))
		if err != nil && !apierrors.IsNotFound(err) {
			return inspect.Plan{}, err
		}
		typed, err := k8s.Scheme().New(raw.GroupVersionKind())
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, typed)
		}
		if err == nil {
			err = cluster.Assume(ctx, typed.(client.Object))
		}
		if err != nil {
			return inspect.Plan{}, err
		}
	}
	return workspaceops.Inspector().Plan(ctx, cluster)
}

const manifestOwner = "inspect-test"

func planned(manifests ...string) (inspect.Plan, error) { return planAs(k8s, manifests...) }

func lines(plan inspect.Plan) (changes []string) {
	for _, change := range plan.Changes {
		changes = append(changes, fmt.Sprint(change.Action, " ", change.Ref))
	}
	return changes
}

// checked returns each finding as "NAME VERDICT: MESSAGE".
func checked() (all []string, err error) {
	findings, err := workspaceops.Inspector().Check(ctx, inspect.NewCluster(k8s), "")
	for _, f := range findings {
		all = append(all, fmt.Sprintf("%s %s: %s", f.Name, f.Verdict, f.Message))
	}
	return all, err
}

// cause returns a function for Eventually that gives the end of an object's blocker.
func cause[P interface {
	comparable
	client.Object
}](get func() (P, error)) func() (string, error) {
	return func() (string, error) {
		var missing P
		object, err := get()
		if object == missing {
			return "", err
		}
		tree, err := workspaceops.Inspector().Why(ctx, inspect.NewCluster(k8s), object)
		if way := tree.Blocker(); len(way) > 0 {
			return fmt.Sprintf("%s: %s", way[len(way)-1].Ref, way[len(way)-1].Reason), err
		}
		return "nothing", err
	}
}

// writesAbout returns what the service has done to the objects of one workspace, as a plan would say it.
func writesAbout(name string, since time.Time) ([]string, error) {
	writes, err := sandbox.Writes(service, since)
	done := map[inspect.Ref]inspect.Action{}
	for _, w := range writes {
		// The finalizers on the user's own objects are no part of a plan.
		if !strings.Contains(w.String(), name) || w.Subresource != "" || w.Code >= http.StatusBadRequest ||
			slices.Contains([]string{"events", "workspaces", "repositories"}, w.Resource) {
			continue
		}
		kind, err := k8s.RESTMapper().KindsFor(schema.GroupVersionResource{Resource: w.Resource})
		if err != nil {
			return nil, err
		}
		ref := inspect.Ref{Kind: kind[0].Kind, Namespace: w.Namespace, Name: w.Name}
		if ref.Kind == "Namespace" {
			ref.Namespace = ""
		}
		switch {
		case w.Verb == "delete":
			done[ref] = inspect.Delete
		case w.Code == http.StatusCreated:
			done[ref] = inspect.Create
		case done[ref] == "":
			done[ref] = inspect.Update
		}
	}
	var changes []string
	for ref, action := range done {
		changes = append(changes, fmt.Sprint(action, " ", ref))
	}
	return changes, err
}

// onServers returns all that Gitea and Harbor hold of a workspace.
func onServers(name string) (map[string]string, error) {
	state := map[string]string{}
	org, err := organisation(name)()
	if org == nil {
		return state, err
	}
	state["gitea Group "+name] = org.Description
	seats, err := teamsOf(name)()
	if err != nil {
		return nil, err
	}
	for _, seat := range seats {
		team, user, _ := strings.Cut(seat, "/")
		state["gitea Member "+name+"/"+user] += team
	}
	repositories, _, err := git.ListOrgRepos(name, gitea.ListOrgReposOptions{})
	if err != nil {
		return nil, err
	}
	for _, r := range repositories {
		state["gitea Repository "+r.FullName] = "about " + r.Description
		users, _, err := git.ListCollaborators(name, r.Name, gitea.ListCollaboratorsOptions{})
		if err != nil {
			return nil, err
		}
		for _, user := range users {
			state["gitea Maintainer "+r.FullName+"/"+user.UserName] = "yes"
		}
	}
	project, err := harbor.Control(sandbox.Harbor).Project(ctx, name)
	if project == nil {
		return state, err
	}
	state["harbor Project "+name] = fmt.Sprint(project.Public, project.Storage)
	for user, role := range project.Members {
		if user != sandbox.Harbor.User {
			state["harbor Member "+name+"/"+user] = fmt.Sprint(role)
		}
	}
	pull, err := fetch[corev1.Secret](name + "-dev/quintet-registry")()
	if pull != nil {
		state["harbor Robot "+name+"+quintet-pull"] = string(pull.Data[corev1.DockerConfigJsonKey])
	}
	return state, err
}

func differences(before, after map[string]string) (changes []string) {
	all := maps.Clone(before)
	maps.Copy(all, after)
	for thing := range all {
		switch {
		case before[thing] == "":
			changes = append(changes, "create "+thing)
		case after[thing] == "":
			changes = append(changes, "delete "+thing)
		case before[thing] != after[thing]:
			changes = append(changes, "update "+thing)
		}
	}
	return changes
}

// foretell plans manifests, applies them, and expects just what was planned to happen to a workspace.
func foretell(name string, manifests ...string) inspect.Plan {
	GinkgoHelper()
	plan, err := planned(manifests...)
	Expect(err).NotTo(HaveOccurred())
	Expect(plan.Changes).NotTo(BeEmpty())
	var said []string
	for _, line := range lines(plan) {
		said = append(said, strings.Replace(line, "restart ", "update ", 1))
	}
	before, err := onServers(name)
	Expect(err).NotTo(HaveOccurred())
	since := time.Now()
	for _, text := range manifests {
		Eventually(sandbox.Kubectl).WithArguments(ctx, text, "apply", "--server-side", "--force-conflicts", "--field-manager="+manifestOwner, "-f", "-").ShouldNot(BeEmpty())
	}
	Eventually(func(g Gomega) {
		g.Expect(workspace(name)()).To(beReady("Provisioned"))
		g.Expect(planned(manifests...)).To(WithTransform(lines, BeEmpty()))
		after, err := onServers(name)
		g.Expect(err).NotTo(HaveOccurred())
		written, err := writesAbout(name, since)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(append(written, differences(before, after)...)).To(ConsistOf(said))
	}).WithPolling(500 * time.Millisecond).Should(Succeed())
	return plan
}

var _ = Describe("The command line", func() {
	It("plans just what then happens, in Kubernetes, Git and the registry", func() {
		for _, name := range []string{"sue", "lou"} {
			Expect(harbor.Control(sandbox.Harbor).AddUser(ctx, name, "Unused123")).To(Succeed())
		}
		seers := func(quota, more string) string {
			return manifest("WorkspaceClass", "seers", fmt.Sprintf(`{environments: [{name: dev}, {name: test, secretValues: true}, {name: prod, sync: Promoted}%s],
  git: {provider: Gitea, url: %q, secretName: gitea, createUsers: true}, registry: {provider: Harbor, url: %q, secretName: harbor, storageLimit: %s}}`,
				more, sandbox.Gitea.URL, sandbox.Harbor.URL, quota))
		}
		cart := func(image string) string {
			return `{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: seer-dev, name: cart, labels: {app.kubernetes.io/name: cart}},
  spec: {replicas: 1, selector: {matchLabels: {app: cart}}, template: {metadata: {labels: {app: cart}}, spec: {containers: [{name: app, image: "` + image + `"}]}}}}`
		}

		By("making everything")
		foretell("seer", seers("1Gi", ", {name: lab, sync: None}"),
			manifest("Workspace", "seer", "{className: seers, members: ["+person("sue", "developer")+person("lou", "developer")+"]}"),
			manifest("Repository", "seer-dev/cart", "{maintainers: [sue]}"))

		By("mirroring, promoting, and stopping at the gate")
		foretell("seer", cart("cart:1"))
		foretell("seer", manifest("Environment", "seer-prod/prod", `{revisions: {cart: "`+awaitOffer("seer-prod/prod", "cart:1")+`"}}`))
		plan := foretell("seer", cart("cart:2"))
		Expect(lines(plan)).To(ContainElement("restart Deployment seer-test/cart"))
		Expect(plan.Warnings).To(ContainElement(ContainSubstring("seer-prod/prod: app cart waits for promotion")))

		By("changing a class, the members and a repository at once")
		plan = foretell("seer", seers("2Gi", ""),
			manifest("Workspace", "seer", "{className: seers, description: Seers, members: ["+person("lou", "admin")+"]}"),
			manifest("Repository", "seer-dev/cart", "{description: Carts, maintainers: []}"))
		Expect(plan.Changes).To(ContainElement(HaveField("Note", "user sue loses the role edit")))

		By("showing nothing of a Secret, and finding its copies in step")
		secret := func(name, mode string) string {
			return fmt.Sprintf(`{apiVersion: v1, kind: Secret, stringData: {password: hunter2},
  metadata: {namespace: seer-dev, name: %s, annotations: {quintet.dev/mirror: %s, example.com/digest: d1gest}}}`, name, mode)
		}
		secrets := []string{secret("whole", "values"), secret("blank", "keys")}
		plan, err := planned(secrets...)
		Expect(err).NotTo(HaveOccurred())
		Expect(lines(plan)).To(ContainElements("create Secret seer-test/whole", "create Secret seer-test/blank"))
		Expect(json.Marshal(plan)).NotTo(Or(ContainSubstring("hunter2"), ContainSubstring("aHVudGVyMg"), ContainSubstring("d1gest")))
		apply(strings.Join(secrets, "\n---\n"))
		Eventually(fetch[corev1.Secret]("seer-test/blank")).Should(exist())
		patch(fetch[corev1.Secret]("seer-test/blank"), `{"stringData":{"password":"filled"}}`)
		Eventually(planned).WithArguments(cart("cart:2")).Should(WithTransform(lines, BeEmpty()))

		By("planning as far as a user may read")
		config := rest.CopyConfig(sandbox.Config)
		config.Impersonate.UserName = "peeker"
		peeker, err := client.New(config, client.Options{Scheme: k8s.Scheme()})
		Expect(err).NotTo(HaveOccurred())
		kubectl("create", "clusterrole", "peeker", "--verb=get", "--resource=workspaces,workspaceclasses,namespaces")
		kubectl("create", "clusterrolebinding", "peeker", "--clusterrole=peeker", "--user=peeker")
		for _, namespace := range []string{"seer-dev", "seer-test"} {
			kubectl("-n", namespace, "create", "rolebinding", "peeker", "--clusterrole=view", "--user=peeker")
		}
		Eventually(planAs).WithArguments(peeker, cart("cart:3")).Should(And(
			WithTransform(lines, ConsistOf("restart Deployment seer-test/cart")),
			HaveField("Warnings", ContainElement(HavePrefix("Environment seer-prod/prod: not checked")))))
	})

	It("follows each fault to its cause", func() {
		apply(`{apiVersion: v1, kind: Namespace, metadata: {name: stuck-lab}}`)
		apply(manifest("Workspace", "stuck", "{className: stuck, environments: [{name: dev}, {name: prod}]}"))
		Eventually(cause(workspace("stuck"))).Should(Equal("WorkspaceClass stuck: NotFound"))

		apply(manifest("WorkspaceClass", "stuck", fmt.Sprintf("{git: {provider: Gitea, url: %q, secretName: lost}}", sandbox.Gitea.URL)))
		Eventually(namespace("stuck-dev")).Should(exist())
		apply(manifest("Repository", "stuck-dev/cart", "{}"))
		Eventually(cause(workspace("stuck"))).Should(Equal("Secret quintet-system/lost: SecretNotFound"))
		Eventually(cause(repository("stuck-dev/cart"))).Should(Equal("Secret quintet-system/lost: SecretNotFound"))

		deploy("stuck-dev/cart", "cart:1")
		patch(deployment("stuck-dev/cart"), `{"spec":{"template":{"spec":{"serviceAccountName":"robot"}}}}`)
		Eventually(cause(environment("stuck-prod/prod"))).Should(Equal("ServiceAccount stuck-prod/robot: NotFound"))

		patch(workspace("stuck"), `{"spec":{"environments":[{"name":"dev"},{"name":"prod"},{"name":"lab"}]}}`)
		Eventually(cause(workspace("stuck"))).Should(Equal("Namespace stuck-lab: NotOwned"))
	})
})
