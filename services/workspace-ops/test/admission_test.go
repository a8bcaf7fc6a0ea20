package test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Admission", func() {
	const gitea = "provider: Gitea, url: 'https://git.invalid', secretName: git"

	DescribeTable("refuses", func(kind, path, spec, want string) {
		Expect(dryRun(manifest(kind, path, spec))).To(And(ContainSubstring(want), Not(ContainSubstring("serverside-applied"))))
	},
		Entry("a name that is no DNS label", "Workspace", "a.b", "{}", "metadata.name begins the names of namespaces"),
		Entry("a name too long for its class's namespaces", "Workspace", strings.Repeat("a", 60), "{}", "no more than 63"),
		Entry("a hyphen in an environment", "Workspace", "w", "{environments: [{name: eu-dev}]}", "spec.environments[0].name"),
		Entry("two environments of one name", "Workspace", "w", "{environments: [{name: a}, {name: a}]}", "same name"),
		Entry("promotion from nowhere", "Workspace", "w", "{environments: [{name: a, sync: Promoted}]}", "first environment"),
		Entry("viewers as writers", "Workspace", "w", "{environments: [{name: a, writers: viewer}]}", "viewers never write"),
		Entry("an unknown placeholder", "Workspace", "w", "{environments: [{name: a, domain: '{team}.example.com'}]}", "spec.environments[0].domain"),
		Entry("our own labels", "Workspace", "w", "{environments: [{name: a, namespaceLabels: {quintet.dev/workspace: x}}]}", "reserved"),
		Entry("a bad label", "WorkspaceClass", "c", "{environments: [{name: a, namespaceLabels: {a: 'b c'}}]}", "spec.environments[0].namespaceLabels"),
		Entry("a member who is user and group", "Workspace", "w", "{members: [{user: a, group: b, role: admin}]}", "exactly one"),
		Entry("a group's email", "Workspace", "w", "{members: [{group: b, email: b@example.com, role: admin}]}", "only a user"),
		Entry("archiving namespaces", "Workspace", "w", "{deletionPolicy: {namespaces: Archive}}", "spec.deletionPolicy.namespaces"),
		Entry("a parent group on Gitea", "WorkspaceClass", "c", "{git: {"+gitea+", parentGroup: teams}}", "spec.git.parentGroup"),
		Entry("a parent group that is no path", "WorkspaceClass", "c",
			"{git: {provider: GitLab, url: 'https://git.invalid', secretName: git, parentGroup: teams/}}", "spec.git.parentGroup"),
		Entry("a CI path on Gitea", "WorkspaceClass", "c", "{git: {"+gitea+"}, pipelines: [{name: go, ciConfigPath: ci.yml}]}", "ciConfigPath"),
		Entry("credentials in a URL", "WorkspaceClass", "c", "{git: {provider: Gitea, url: 'https://a:b@git.invalid', secretName: git}}", "spec.git.url"),
		Entry("another namespace's Secret", "WorkspaceClass", "c", "{git: {provider: Gitea, url: 'https://git.invalid', secretName: a/b}}", "spec.git.secretName"),
		Entry("a negative quota", "WorkspaceClass", "c", "{registry: {provider: Harbor, url: 'https://images.invalid', secretName: h, storageLimit: -1Gi}}", "must be positive"),
		Entry("an override that moves its copy", "Environment", "default/e",
			"{overrides: [{kind: Deployment, name: a, patch: {metadata: {namespace: b}}}]}", "cannot set metadata.namespace"),
		Entry("a misspelt override", "Environment", "default/e",
			"{overrides: [{kind: Deployment, name: a, patch: {spec: {replica: 2}}}]}", `unknown field "spec.replica"`),
	)

	DescribeTable("warns by name of", func(kind, path, spec string, want ...string) {
		output := dryRun(manifest(kind, path, spec))
		Expect(output).To(ContainSubstring("serverside-applied"))
		for _, text := range want {
			Expect(output).To(ContainSubstring("Warning: " + text))
		}
		Expect(strings.Count(output, "Warning: ")).To(Equal(len(want)), output)
	},
		Entry("nothing in a plain Workspace", "Workspace", "w", "{description: Plain, environments: [{name: a}, {name: b, sync: None}]}"),
		Entry("nor in a class that uses every part", "WorkspaceClass", "c", `{
  git: {provider: GitLab, url: 'https://git.invalid', secretName: git, parentGroup: teams, createUsers: true},
  registry: {provider: Harbor, url: 'https://images.invalid', secretName: harbor, storageLimit: 50Gi},
  pipelines: [{name: java, template: templates/java, ciConfigPath: ci/java.yml}], upstreamVhost: true,
  environments: [{name: dev, domain: '{workspace}-dev.example.com'}, {name: prod, sync: Promoted, secretValues: true, writers: admin}]}`),
		Entry("a Repository outside any environment", "Repository", "default/r", "{pipeline: go}", "metadata.namespace"),
		Entry("a name that Gitea reserves", "Workspace", "api", "{}", "metadata.name"),
		Entry("a long description", "Workspace", "w", "{description: "+strings.Repeat("a", 300)+"}", "spec.description"),
		Entry("what adopting a group does", "Workspace", "w", "{adopt: [Git]}", "spec.adopt"),
		Entry("a missing class", "Workspace", "w", "{className: absent}", "spec.className"),
	)

	It("says what a change costs, and refuses a change of class", func() {
		provision("costly", "{className: plain, environments: [{name: dev}, {name: prod}], "+deleteAll+"}")
		Expect(dryRun(manifest("Workspace", "costly", "{environments: [{name: dev}]}"))).To(ContainSubstring("all that they hold: costly-prod"))
		Expect(dryRun(manifest("Workspace", "costly", "{className: default}"))).To(ContainSubstring("className cannot change"))
		Expect(dryRun(manifest("Environment", "costly-prod/prod",
			"{overrides: [{kind: Deployment, name: api, patch: {spec: {template: {spec: {hostname: a}}}}}]}",
		))).To(ContainSubstring("replaces the pods, of Deployment api"))
	})

	It("lets a bad Workspace in while the service is down, which then reports it and can be deleted", func() {
		Expect(sandbox.StopService(service)).To(Succeed())
		apply(manifest("Workspace", "bad", "{className: plain, environments: [{name: dev, namespaceLabels: {a: 'b c'}}]}"))
		Expect(sandbox.StartService(ctx, service)).To(Succeed())
		Eventually(workspace("bad")).Should(beBlocked("InvalidSpec", "spec.environments[0].namespaceLabels"))
		remove(workspace("bad"))
		Eventually(workspace("bad")).Should(BeNil())
	})
})
