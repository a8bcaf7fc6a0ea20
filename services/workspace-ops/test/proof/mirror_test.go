package proof

import (
	"fmt"

	"quintet.dev/test/kit/proof"
)

// following takes Deployments and a claim into a Continuous environment, and out again.
func following() proof.Scenario {
	const (
		scaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: cart, namespace: "${RUN}-dev"},
  spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: cart}}}`
		override = `{apiVersion: workspace.quintet.dev/v1alpha1, kind: Environment, metadata: {name: prod, namespace: "${RUN}-prod"},
  spec: {overrides: [{kind: Deployment, name: cart, patch: {spec: {minReadySeconds: 7}}}]}}`
		claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: "${RUN}-dev", annotations: {quintet.dev/mirror: "true"}},
  spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1Gi}}}}`
		inStep = `^Environment ${RUN}-prod/prod status.conditions\[Ready\].reason=Mirrored$`
	)
	team := bareWorkspace("[{name: dev}, {name: prod}]")
	return proof.Scenario{
		Name: "mirror", Spacing: 3,
		Steps: []proof.Step{
			proof.Apply(stream(bareClass, team), inStep).Given(),
			proof.Apply(stream(scaler, workload("cart", "cart:1"), workload("old", "old:1"), claim), inStep,
				`^Deployment ${RUN}-prod/cart .*image=cart:1$`, `^Deployment ${RUN}-prod/old `, `^PersistentVolumeClaim ${RUN}-prod/data .*copy-of`),
			proof.Apply(stream(override, workload("cart", "cart:2")), inStep,
				`^Deployment ${RUN}-prod/cart .*image=cart:2$`, `^Deployment ${RUN}-prod/cart spec.minReadySeconds=7$`),
			proof.Delete(stream(workload("old", "old:1"), claim), `!^Deployment ${RUN}-prod/old `, `^Deployment ${RUN}-prod/cart `,
				`^PersistentVolumeClaim ${RUN}-prod/data `, `!^PersistentVolumeClaim .*copy-of`).Midway(),
			proof.Delete(team, `!^(Workspace|Namespace|Environment|Deployment|PersistentVolumeClaim) `),
		},
		// An autoscaler scales its source, so the count is copied only at creation.
		Kept: []string{`^Deployment ${RUN}-prod/cart spec.replicas$`},
	}
}

// bareClass has no outside system.
const bareClass = `{apiVersion: workspace.quintet.dev/v1alpha1, kind: WorkspaceClass, metadata: {name: "${RUN}"}, spec: {}}`

func bareWorkspace(environments string) string {
	return `{apiVersion: workspace.quintet.dev/v1alpha1, kind: Workspace, metadata: {name: "${RUN}"},
  spec: {className: "${RUN}", deletionPolicy: {namespaces: Delete}, environments: ` + environments + `}}`
}

// workload has no pods, which would only slow the runs.
func workload(name, image string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, namespace: "${RUN}-dev"},
  spec: {replicas: 0, selector: {matchLabels: {app: %[1]s}},
    template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: %[2]q}]}}}}`, name, image)
}
