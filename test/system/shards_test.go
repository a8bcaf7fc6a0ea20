package system

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"quintet.dev/test/kit"
	"quintet.dev/test/kit/programs"
)

// fleetMember is one object of a service's fleet. In its manifest, NAME stands for its name
// and its namespace's, and LABELS for its shard's label.
type fleetMember struct {
	manifest string
	// written are the resources that its controller writes for it, with no pod or outside system.
	written []string
}

var fleetMembers = map[string]fleetMember{
	"edge-apps": {`
{apiVersion: apps.openyurt.io/v1beta1, kind: NodePool, metadata: {name: NAME, labels: LABELS}}
---
apiVersion: apps.openyurt.io/v1beta1
kind: YurtAppSet
metadata: {name: NAME, namespace: NAME, labels: LABELS}
spec:
  pools: [NAME]
  workload:
    workloadTemplate:
      deploymentTemplate:
        metadata: {labels: {app: web}}
        spec:
          selector: {matchLabels: {app: web}}
          template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: web}]}}`,
		[]string{"yurtappsets", "deployments"}},
	"ytsaurus": {`
apiVersion: cluster.ytsaurus.tech/v1
kind: Ytsaurus
metadata: {name: NAME, namespace: NAME, labels: LABELS}
spec:
  coreImage: ghcr.io/ytsaurus/ytsaurus:stable-25.2.2
  ephemeralCluster: true
  discovery: {instanceCount: 1}
  httpProxies: [{instanceCount: 1, serviceType: ClusterIP}]
  primaryMasters:
    cellTag: 1
    instanceCount: 1
    locations: [{locationType: MasterChangelogs, path: /yt/data/changelogs}, {locationType: MasterSnapshots, path: /yt/data/snapshots}]
    volumes: [{name: data, emptyDir: {}}]
    volumeMounts: [{name: data, mountPath: /yt/data}]`,
		[]string{"ytsaurus", "statefulsets"}},
	"dataset-watch": {`
{apiVersion: data.fluid.io/v1alpha1, kind: ThinRuntime, metadata: {name: NAME, namespace: NAME, labels: LABELS}, spec: {profileName: s3}}
---
apiVersion: data.fluid.io/v1alpha1
kind: Dataset
metadata: {name: NAME, namespace: NAME, labels: LABELS}
spec: {mounts: [{name: files, mountPoint: "s3://bucket"}]}`,
		[]string{"datasets", "thinruntimes", "daemonsets"}},
	"workspace-ops": {`
{apiVersion: workspace.quintet.dev/v1alpha1, kind: Workspace, metadata: {name: NAME, labels: LABELS}, spec: {environments: [{name: dev}]}}`,
		[]string{"workspaces", "namespaces", "environments"}},
	"aws-pools": {`
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachinePool
metadata: {name: NAME, namespace: NAME, labels: LABELS}
spec: {minSize: 1, maxSize: 2, awsLaunchTemplate: {instanceType: m5.large}}`,
		[]string{"awsmachinepools"}},
}

// sharedByShards are what the members of every shard refer to.
const sharedByShards = `
{apiVersion: data.fluid.io/v1alpha1, kind: ThinRuntimeProfile, metadata: {name: s3}, spec: {fileSystemType: fuse.s3fs, fuse: {image: s3-fuse}}}
---
{apiVersion: workspace.quintet.dev/v1alpha1, kind: WorkspaceClass, metadata: {name: default}, spec: {}}`

// replicaAccount lets the audit log tell one replica from the other.
const replicaAccount = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: quintet-%[1]s, namespace: quintet-system}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: quintet-%[1]s, namespace: quintet-system}]`

var _ = Describe("two replicas with different --watch-filter values", func() {
	It("split a fleet, with nothing reconciled twice", func(ctx context.Context) {
		sandbox, err := kit.Start(ctx, kit.Options{Bare: true, Built: true})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(sandbox.Stop)
		// No member gets far enough to need an outside system.
		outside := httptest.NewServer(http.NotFoundHandler())
		DeferCleanup(outside.Close)
		sandbox.MotoURL, sandbox.OCMURL, sandbox.YTsaurusURL = outside.URL, outside.URL, outside.URL

		for _, service := range programs.Services {
			Expect(sandbox.Install(ctx, service)).To(Succeed())
		}
		// Any replica admits every shard's objects, and the dry runs of that would count as writes.
		Expect(sandbox.Kubectl(ctx, "", "delete", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "--all")).To(ContainSubstring("deleted"))

		shards := []string{"blue", "green"}
		for _, service := range programs.Services {
			for _, shard := range shards {
				replica := service + "-" + shard
				Expect(sandbox.ApplyYAML(ctx, fmt.Sprintf(replicaAccount, replica))).To(Succeed())
				kubeconfig, err := sandbox.ServiceKubeconfig(ctx, replica)
				Expect(err).NotTo(HaveOccurred())
				port, err := sandbox.Port(replica)
				Expect(err).NotTo(HaveOccurred())
				path, env := sandbox.Command(service)
				Expect(sandbox.Run(ctx, replica, path, []string{
					"--watch-filter", shard, "--kubeconfig", kubeconfig, "--service-namespace", kit.Namespace, "--leader-elect",
					"--webhook-port=0", "--metrics-bind-address=0", "--health-probe-bind-address=127.0.0.1:" + port,
				}, env, "http://127.0.0.1:"+port+"/readyz")).To(Succeed())
			}
		}
		Expect(sandbox.ApplyYAML(ctx, sharedByShards)).To(Succeed())

		// Each replica has met the other's objects, and one of no shard, before its own last.
		names := []string{"stray-1", "blue-1", "green-1", "blue-2", "green-2"}
		for _, name := range names {
			Expect(sandbox.ApplyYAML(ctx, "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}")).To(Succeed())
		}
		for _, service := range programs.Services {
			for _, name := range names {
				labels := "{}"
				if shard, _, _ := strings.Cut(name, "-"); shard != "stray" && service == "aws-pools" {
					labels = "{cluster.x-k8s.io/watch-filter: " + shard + "}"
				} else if shard != "stray" {
					labels = "{quintet.dev/shard: " + shard + "}"
				}
				Expect(sandbox.ApplyYAML(ctx, strings.NewReplacer("NAME", name, "LABELS", labels).Replace(fleetMembers[service].manifest))).To(Succeed())
			}
		}

		// written returns a replica's writes, failed ones too, as "resource namespace/name".
		written := func(replica string) (objects []string, err error) {
			writes, err := sandbox.Writes(replica, time.Time{})
			for _, w := range writes {
				objects = append(objects, w.Resource+" "+w.Namespace+"/"+w.Name)
			}
			return objects, err
		}
		for _, service := range programs.Services {
			for _, shard := range shards {
				replica := service + "-" + shard
				var all []OmegaMatcher
				for _, resource := range fleetMembers[service].written {
					all = append(all, ContainElement(MatchRegexp("^%s .*%s-1", resource, shard)), ContainElement(MatchRegexp("^%s .*%s-2", resource, shard)))
				}
				Eventually(written).WithArguments(replica).Should(And(all...), replica)
			}
		}
		Expect(sandbox.Died()).To(Succeed())
		for _, service := range programs.Services {
			Expect(written(service+"-blue")).NotTo(ContainElement(MatchRegexp("green-|stray-")), service)
			Expect(written(service+"-green")).NotTo(ContainElement(MatchRegexp("blue-|stray-")), service)
		}
	})
})
