package test

import (
	"code.gitea.io/sdk/gitea"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/shared/condition"
)

const deleteAll = "deletionPolicy: {namespaces: Delete, git: Delete}"

var _ = Describe("A Workspace", func() {
	It("retains everything by default, which a namesake must ask to adopt", func() {
		provision("kept", "{}")
		deploy("kept-dev/api", "api:1")
		Eventually(deployment("kept-prod/api")).Should(run("api:1"))
		first := must(organisation("kept"))

		remove(workspace("kept"))
		Eventually(workspace("kept")).Should(BeNil())
		Eventually(environment("kept-prod/prod")).Should(beBlocked("NotListed"))
		Expect(namespace("kept-dev")()).To(stay())
		Expect(deployment("kept-prod/api")()).To(stay())
		Expect(organisation("kept")()).To(Equal(first))

		apply(manifest("Workspace", "kept", "{}"))
		Eventually(workspace("kept")).Should(And(
			report(v1alpha1.NamespacesReadyCondition, metav1.ConditionFalse, "NotOwned", "kept-dev", "spec.adopt"),
			report(v1alpha1.GitReadyCondition, metav1.ConditionFalse, "NotOwned", "spec.adopt"),
			report(v1alpha1.RegistryReadyCondition, metav1.ConditionFalse, "NotOwned", "spec.adopt"),
			report(condition.Stalled, metav1.ConditionTrue, "NotOwned"),
		))
		Expect(organisation("kept")()).To(Equal(first))

		provision("kept", "{adopt: [Namespaces, Git, Registry]}")
		id := string(must(workspace("kept")).UID)
		Expect(namespace("kept-prod")()).To(have("Annotations", HaveKeyWithValue(v1alpha1.IDAnnotation, id)))
		Expect(organisation("kept")()).To(And(have("ID", first.ID), have("Description", "[quintet:kept:"+id+"]")))
	})

	It("mirrors and prunes what was in a namespace before it was adopted", func() {
		for _, name := range []string{"older-dev", "older-prod"} {
			apply(`{apiVersion: v1, kind: Namespace, metadata: {name: ` + name + `}}`)
		}
		put("ConfigMap", "older-dev/settings", "", "data: {a: dev}")
		put("ConfigMap", "older-prod/settings", `annotations: {quintet.dev/adopt: "true"}`, "data: {a: prod}")
		put("Secret", "older-dev/token", "annotations: {quintet.dev/mirror: values}", "stringData: {a: dev}")
		// The cache that this fills leaves all three out.
		Expect(sandbox.RestartService(ctx, service)).To(Succeed())

		provision("older", "{className: plain, environments: [{name: dev}, {name: prod, secretValues: true}], adopt: [Namespaces]}")
		Eventually(configMapAt("older-prod/settings")).Should(have("Data", map[string]string{"a": "dev"}))
		Eventually(secretAt("older-prod/token")).Should(holdData("a", "dev"))
		remove(secretAt("older-dev/token"))
		Eventually(secretAt("older-prod/token")).Should(BeNil())
	})

	It("knows its things again after a restore", func() {
		provision("restored", "{}")
		id := must(workspace("restored")).Annotations[v1alpha1.IDAnnotation]
		remove(workspace("restored"))
		Eventually(workspace("restored")).Should(BeNil())

		Expect(k8s.Create(ctx, &v1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{
			Name: "restored", Annotations: map[string]string{v1alpha1.IDAnnotation: id},
		}})).To(Succeed())
		Eventually(workspace("restored")).Should(beReady("Provisioned"))
	})

	It("neither changes nor deletes a stranger's namespace or organisation", func() {
		apply(`{apiVersion: v1, kind: Namespace, metadata: {name: taken-dev, labels: {quintet.dev/workspace: taken, quintet.dev/environment: dev}}}`)
		deploy("taken-dev/private", "private:1")
		theirs := must(namespace("taken-dev"))
		org, _, err := git.CreateOrg(gitea.CreateOrgOption{Name: "taken", Description: "Ours"})
		Expect(err).NotTo(HaveOccurred())

		apply(manifest("Workspace", "taken", "{}"))
		Eventually(workspace("taken")).Should(beBlocked("NotOwned", "taken-dev"))
		Eventually(environment("taken-prod/prod")).Should(beBlocked("UpstreamUnavailable", "does not belong"))
		Expect(deployment("taken-prod/private")()).To(BeNil())

		apply(manifest("Workspace", "taken", "{environments: [{name: dev}]}"))
		Eventually(workspace("taken")).Should(have("Status.Environments", BeEmpty()))
		apply(manifest("Workspace", "taken", "{environments: [{name: dev}], "+deleteAll+"}"))
		remove(workspace("taken"))
		Eventually(workspace("taken")).Should(BeNil())
		Expect(namespace("taken-dev")()).To(Equal(theirs))
		Expect(organisation("taken")()).To(Equal(org))
	})

	It("puts right its namespaces and Environments, and leaves others' fields", func() {
		provision("tidy", "{className: plain, environments: [{name: dev, namespaceLabels: {tier: gold, old: x}}]}")
		patch(namespace("tidy-dev"), `{"metadata":{"labels":{"tier":"tin","quintet.dev/workspace":null,"cost":"7"}}}`)
		Eventually(namespace("tidy-dev")).Should(have("Labels", And(
			HaveKeyWithValue("tier", "gold"), HaveKeyWithValue(v1alpha1.WorkspaceLabel, "tidy"), HaveKey("cost"))))

		provision("tidy", "{className: plain, environments: [{name: dev, namespaceLabels: {tier: gold}}]}")
		Expect(namespace("tidy-dev")()).To(have("Labels", And(Not(HaveKey("old")), HaveKey("cost"))))

		deleted := must(environment("tidy-dev/dev"))
		remove(environment("tidy-dev/dev"))
		Eventually(environment("tidy-dev/dev")).Should(have("UID", Not(Equal(deleted.UID))))
	})

	It("follows its class's environments, and applies its policy to those dropped", func() {
		classWith := func(environments string) string {
			return manifest("WorkspaceClass", "changing", "{environments: "+environments+"}")
		}
		apply(manifest("Workspace", "keeper", "{className: changing}"))
		apply(manifest("Workspace", "dropper", "{className: changing, "+deleteAll+"}"))
		Eventually(workspace("dropper")).Should(beBlocked("ClassNotFound", "changing"))
		apply(classWith("[{name: dev}, {name: lab}]"))
		Eventually(workspace("keeper")).Should(beReady("Provisioned"))
		Eventually(workspace("dropper")).Should(beReady("Provisioned"))

		By("deleting nothing when the class is lost")
		remove(class("changing"))
		Eventually(workspace("dropper")).Should(beBlocked("ClassNotFound"))
		Expect(namespace("dropper-lab")()).To(stay())

		Expect(dryRun(classWith("[{name: dev}]"))).To(ContainSubstring("all that they hold: dropper-lab\n"))
		apply(classWith("[{name: dev}]"))
		Eventually(namespace("dropper-lab")).ShouldNot(stay())
		Eventually(environment("keeper-lab/lab")).Should(beBlocked("NotListed"))
		Expect(namespace("keeper-lab")()).To(stay())
		Expect(namespace("dropper-dev")()).To(stay())
	})

	It("loses nothing when its CRD is deleted, whatever its policy", func() {
		provision("survivor", "{"+deleteAll+"}")
		DeferCleanup(func() {
			Expect(sandbox.Apply(ctx, "deploy/crds/workspace.quintet.dev_workspaces.yaml")).To(Succeed())
			Eventually(k8s.List).WithArguments(ctx, &v1alpha1.WorkspaceList{}).Should(Succeed())
			Expect(sandbox.RestartService(ctx, service)).To(Succeed())
		})
		kubectl("delete", "crd", "workspaces.workspace.quintet.dev", "--timeout=90s")
		Expect(namespace("survivor-dev")()).To(stay())
		Expect(environment("survivor-prod/prod")()).To(stay())
		Expect(organisation("survivor")()).To(exist())
	})
})
