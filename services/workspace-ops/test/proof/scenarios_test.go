// Package proof holds workspace-ops to the checks of the proof kit.
package proof

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/test/kit"
	"quintet.dev/test/kit/proof"
)

const service = "workspace-ops"

func TestScenarios(t *testing.T) {
	g := NewWithT(t)
	sandbox, err := kit.Start(t.Context(), kit.Options{Services: []string{service}})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(sandbox.Stop()).To(Succeed()) })
	k8s, err := sandbox.NewClient(v1alpha1.AddToScheme)
	g.Expect(err).NotTo(HaveOccurred())
	// The sandbox's class is in every shard, so each run would report on it.
	g.Expect(k8s.Delete(t.Context(), &v1alpha1.WorkspaceClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}})).To(Succeed())

	git, images := gitServer{sandbox.Gitea}, registryServer{sandbox.Harbor}
	g.Expect(enrol(t.Context(), git, images)).To(Succeed())
	proof.Test(t, proof.Subject{
		Sandbox: sandbox, Service: service, Args: []string{"--poll-interval=2s"},
		Ready:    []string{"WorkspaceClass", "Workspace"},
		Systems:  []proof.System{{Name: "gitea", URL: git.URL, State: git.withRepository(git.withMembers), Describe: describeGit}, images.system()},
		Volatile: append([]string{repositoryVolatile, membersVolatile}, registryVolatile...),
	}, team(k8s, git, images), following(), promotion(), sharedRepository(git))
}

func team(k8s client.Client, git gitServer, images registryServer) proof.Scenario {
	class := func(environments string) string { return class(git.URL, images.URL, environments) }
	tamper := images.tampering()
	maps.Copy(tamper, map[string]func(context.Context, *proof.Run) error{
		"organisation deleted": git.delete, "organisation renamed": git.rename, "organisation edited": git.edit, "member expelled": git.expel,
	})
	return proof.Scenario{
		Name: "team", Spacing: 8,
		Steps: []proof.Step{
			proof.Apply(stream(
				class("[{name: prod}]"),
				workspace("description: Shop, environments: [{name: dev}, {name: prod, namespaceLabels: {tier: trial}}], "+
					"members: ["+member("lena", "admin")+", "+member("omar", "developer")+"]"),
				cartAutoscaler, deployment("cart", "cart:1"), deployment("old", "old:1"),
			),
				`^Namespace ${RUN}-prod metadata.labels.tier=trial$`,
				`^Environment ${RUN}-dev/dev status.conditions\[Ready\].reason=First$`,
				`^Environment ${RUN}-prod/prod status.conditions\[Ready\].reason=Mirrored$`,
				`^Deployment ${RUN}-prod/cart .*image=cart:1$`,
				`^Deployment ${RUN}-prod/old .*image=old:1$`,
				`^gitea ${RUN} is.description=Shop \[quintet:${RUN}:\*\]$`,
				`^gitea ${RUN} is.visibility=private$`,
				`^RoleBinding ${RUN}-prod/quintet-user-omar-edit `, `^gitea ${RUN}@lena@admins `, `^gitea ${RUN}@omar@developers `,
				`^harbor ${RUN} is.project.Members.lena=4$`, `^harbor ${RUN} is.pulls.prod=true$`,
			),
			// The environments move to the class. Whoever sees the Workspace's change before
			// the class's finds dev dropped, and must not delete it.
			proof.Apply(stream(
				class("[{name: dev}, {name: prod, namespaceLabels: {audited: always}}]"),
				workspace("description: Web shop, members: ["+member("lena", "developer")+"]"),
				prodOverride, deployment("cart", "cart:2"),
			),
				`^Namespace ${RUN}-prod metadata.labels.audited=always$`,
				`!^Namespace .*labels.tier=`,
				`^Environment ${RUN}-prod/prod status.conditions\[Ready\].reason=Mirrored$`,
				`^Deployment ${RUN}-prod/cart .*image=cart:2$`,
				`^Deployment ${RUN}-prod/cart spec.minReadySeconds=7$`,
				`^gitea ${RUN} is.description=Web shop \[`,
				`!omar`, `!@admins `, `^RoleBinding ${RUN}-prod/quintet-user-lena-edit `, `^gitea ${RUN}@lena@developers `,
				`^harbor ${RUN} is.project.Members.lena=2$`, `^Workspace .* status.pullSecretGeneration=1$`, `^harbor ${RUN} is.pulls.prod=true$`,
			),
			proof.Delete(deployment("old", "old:1"), `!^Deployment ${RUN}-prod/old `, `^Deployment ${RUN}-prod/cart `),
			proof.Delete(workspace(""), `!^(Workspace|Namespace|Environment|Deployment|RoleBinding|Secret|gitea|harbor) `),
		},
		Invariants: append(grantsOnRecord(k8s, git, images, "omar"),
			onRecord(k8s, "the project", images.hasProject, func(status v1alpha1.WorkspaceStatus) bool { return status.Registry != nil }),
			onRecord(k8s, "the organisation", git.hasOrganisation, func(status v1alpha1.WorkspaceStatus) bool { return status.Git != nil }),
			namespaceOnRecord(k8s, "dev"), namespaceOnRecord(k8s, "prod"),
		),
		// An autoscaler scales its source, so the count is copied only at creation.
		Kept: []string{`^Deployment ${RUN}-prod/cart spec.replicas$`},
		// The team's own Deployments go with it, and their copies are then reported as orphans.
		Consequential: append([]string{`^Namespace ${RUN}-dev deleted$`}, registryConsequential...),
		Tamper:        tamper,
		// The count of rotations remembers who has left.
		History: []string{`^Workspace .* status.pullSecretGeneration=`, `^Secret \S+/quintet-robot-\S+ data.generation=`},
	}
}

// onRecord is the invariant that a thing exists only while its Workspace has the finalizer
// and a record of it. Otherwise a crash could leave it behind.
func onRecord(
	k8s client.Client, thing string, exists func(context.Context, *proof.Run) (bool, error), recorded func(v1alpha1.WorkspaceStatus) bool,
) func(context.Context, *proof.Run) error {
	covered := func(ctx context.Context, run *proof.Run) (bool, error) {
		var live v1alpha1.Workspace
		err := k8s.Get(ctx, client.ObjectKey{Name: run.Prefix}, &live)
		return controllerutil.ContainsFinalizer(&live, v1alpha1.WorkspaceFinalizer) && recorded(live.Status), client.IgnoreNotFound(err)
	}
	return func(ctx context.Context, run *proof.Run) error {
		// Other writes go on meanwhile, so the Workspace is read both before and after the thing.
		if ok, err := covered(ctx, run); ok || err != nil {
			return err
		}
		if found, err := exists(ctx, run); !found || err != nil {
			return err
		}
		if ok, err := covered(ctx, run); ok || err != nil {
			return err
		}
		return fmt.Errorf("%s exists, but the Workspace lacks its finalizer or a record of it", thing)
	}
}

func namespaceOnRecord(k8s client.Client, environment string) func(context.Context, *proof.Run) error {
	exists := func(ctx context.Context, run *proof.Run) (bool, error) {
		err := k8s.Get(ctx, client.ObjectKey{Name: run.Prefix + "-" + environment}, &corev1.Namespace{})
		return err == nil, client.IgnoreNotFound(err)
	}
	return onRecord(k8s, "the namespace of "+environment, exists, func(status v1alpha1.WorkspaceStatus) bool {
		return slices.ContainsFunc(status.Environments, func(e v1alpha1.EnvironmentReference) bool { return e.Name == environment })
	})
}

func stream(manifests ...string) string { return strings.Join(manifests, "\n---\n") }

func class(gitURL, registryURL, environments string) string {
	return fmt.Sprintf(`{apiVersion: workspace.quintet.dev/v1alpha1, kind: WorkspaceClass, metadata: {name: "${RUN}"},
  spec: {git: {provider: Gitea, url: %q, secretName: gitea}, registry: {provider: Harbor, url: %q, secretName: harbor},
    environments: %s}}`, gitURL, registryURL, environments)
}

func workspace(spec string) string {
	return `{apiVersion: workspace.quintet.dev/v1alpha1, kind: Workspace, metadata: {name: "${RUN}"},
  spec: {className: "${RUN}", deletionPolicy: {namespaces: Delete, git: Delete, registry: Delete}, ` + spec + `}}`
}

// deployment has no pods, which would only slow the runs.
func deployment(name, image string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, namespace: "${RUN}-dev"},
  spec: {replicas: 0, selector: {matchLabels: {app: %[1]s}},
    template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: %[2]q}]}}}}`, name, image)
}

const (
	cartAutoscaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: cart, namespace: "${RUN}-dev"},
  spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: cart}}}`
	prodOverride = `{apiVersion: workspace.quintet.dev/v1alpha1, kind: Environment, metadata: {name: prod, namespace: "${RUN}-prod"},
  spec: {overrides: [{kind: Deployment, name: cart, patch: {spec: {minReadySeconds: 7}}}]}}`
)
