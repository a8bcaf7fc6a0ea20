// Package proof holds the service to the proof kit's checks.
package proof

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/test/standin/ytproof"
	"quintet.dev/shared/condition"
	"quintet.dev/test/kit"
	"quintet.dev/test/kit/proof"
)

const (
	namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: "${RUN}"}}` + "\n---"
	masters   = "ms"
	// statefulSetsRevision begins the lines of a revision that Kubernetes keeps for a StatefulSet.
	statefulSetsRevision = `^ControllerRevision \S+/(?:ms|ds|hp|hp-spare|dnd|end|tnd|odg)-`
)

func cluster(proxies string) string {
	return `
apiVersion: cluster.ytsaurus.tech/v1
kind: Ytsaurus
metadata: {name: yt, namespace: "${RUN}"}
spec:
  coreImage: core:1
  primaryMasters:
    cellTag: 1
    instanceCount: 1
    locations: [{locationType: MasterChangelogs, path: /data/changelogs}, {locationType: MasterSnapshots, path: /data/snapshots}]
    volumeMounts: [{name: data, mountPath: /data}]
    volumes: [{name: data, emptyDir: {}}]
  httpProxies: [` + proxies + `]`
}

// withTablets adds a tablet node to a cluster, and overrides that also put a note into Cypress.
func withTablets(proxies, note string) string {
	return `
apiVersion: v1
kind: ConfigMap
metadata: {name: overrides, namespace: "${RUN}"}
data:
  ytserver-tablet-node.yson: "{overridden=%true}"
  cypress-patch.yson: '{"//home"=[{op=add;path="/@note";value=` + note + `}]}'
---` + cluster(proxies) + `
  configOverrides: {name: overrides}
  tabletNodes: [{instanceCount: 1}]`
}

// env is what scenarios run on.
type env struct {
	sandbox *kit.Sandbox
	api     client.Client
}

func TestScenarios(t *testing.T) {
	g := NewWithT(t)
	sandbox, err := kit.Start(t.Context(), kit.Options{Services: []string{"ytsaurus"}})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(sandbox.Stop()).To(Succeed()) })
	api, err := sandbox.NewClient(ytv1.AddToScheme)
	g.Expect(err).NotTo(HaveOccurred())
	e := env{sandbox, api}

	proof.Test(t, proof.Subject{
		Sandbox: sandbox, Service: "ytsaurus",
		Ready:   []string{"Ytsaurus", "Chyt", "Spyt", "RemoteDataNodes", "RemoteExecNodes", "RemoteTabletNodes", "OffshoreDataGateways"},
		Systems: []proof.System{ytproof.System(sandbox.YTsaurusURL)},
		Volatile: []string{
			// These record a token's digest, and the version of the overrides' ConfigMap.
			`quintet\.dev/inputs-\S+?=(.+)`, `config-overrides-version=(.+)`, `overridesVersion=(.+)`, `overrides-version: (\d+)`,
			// The token is random.
			`^Secret .* data\.YT_TOKEN=(.+)`, `quintet\.dev/token-digest=(.+)`,
			// These are hashes of texts that name the run's namespace.
			`(?:config|instance|template)-hash=(.+)`, `data\.templateHash=(.+)`,
			statefulSetsRevision + `(\w+) `, statefulSetsRevision + `\S+ metadata\.name=(.+)`, `controller\.kubernetes\.io/hash=(.+)`,
		},
	}, slices.Concat(clusterScenarios(e), updateScenarios(e), remoteScenarios(e), releaseScenarios(e))...)
}

func clusterScenarios(e env) []proof.Scenario {
	return []proof.Scenario{{
		Name: "cluster", Spacing: 16,
		Steps: []proof.Step{
			proof.Apply(namespace+withTablets("{instanceCount: 1, serviceType: ClusterIP}, {role: spare, instanceCount: 0, serviceType: ClusterIP}", "first"),
				`^Ytsaurus .* status.state=Running`, `^StatefulSet \S+/ds `, `^StatefulSet \S+/hp-spare `,
				`^Job \S+/yt-master-init-job-default .*reason=ClusterInitialization`, `!^StatefulSet .*instance-phase`,
				`^Job \S+/yt-client-init-job-user `, `^Secret .* data.YT_TOKEN=`,
				`^ConfigMap \S+/yt-tablet-node-config .*overridden`, `^ytsaurus //sys/tablet_cell_bundles/sys `, `^ytsaurus //home/@note .*first`),
			proof.Apply(withTablets("{instanceCount: 2, serviceType: NodePort}", "second"),
				`^StatefulSet \S+/hp spec.replicas=2`, `^Service \S+/http-proxies-lb spec.type=NodePort`, `!spare`, `^ytsaurus //home/@note .*second`),
			proof.Delete(withTablets("", ""), `!^(Ytsaurus|StatefulSet|ControllerRevision|Job|ConfigMap|Service|Secret) `),
		},
		Invariants: []func(context.Context, *proof.Run) error{
			invariant(e.api, othersWaitForTheMastersJobs, mastersRestartOnlyWithASnapshot, nothingStartsForADeletedCluster()),
			ytproof.NoBreach(e.sandbox.YTsaurusURL),
		},
		History: []string{
			// Kubernetes remembers each template that a StatefulSet has had.
			statefulSetsRevision,
			// The patch that was in force before the present one is kept for people to read.
			`^ConfigMap \S+/yt-cypress-patch data\.\S*previous-cypress-patch`,
			// A record has the count that its group started with. For proxies it is never read.
			`^ControllerRevision \S+/yt-http-proxy-applied data\.workload\.replicas=`,
		},
		Kept: []string{
			// Rewriting a pod template restarts its pods.
			`^StatefulSet \S+ spec\.template\.spec\.containers\[0\]\.image$`, `^StatefulSet \S+ spec\.template\.`,
			// The strategy is an update's to set, and one that is left over is accepted.
			`^StatefulSet \S+ spec\.updateStrategy\.`,
			// Users edit a job's script, and then delete the Job to run it.
			`^ConfigMap \S+-init-job-\S+ data\.`, `^Job \S+ spec\.`,
			// The masters' job belongs to the first run alone.
			`^(Job|ConfigMap) \S+/yt-master-init-job-\S+ deleted$`,
			`^Secret \S+ data\.YT_TOKEN$`,
		},
	}}
}

// seen is a run's objects after a write. Those that do not exist are empty.
type seen struct {
	yt         ytv1.Ytsaurus
	mastersJob batchv1.Job
	// leftovers are the StatefulSets of a Ytsaurus that has gone.
	sets, leftovers []appsv1.StatefulSet
}

// invariant reads the StatefulSets first, so that whatever allowed them is in what it reads next.
func invariant(api client.Client, rules ...func(*seen) error) func(context.Context, *proof.Run) error {
	return func(ctx context.Context, run *proof.Run) error {
		var sets appsv1.StatefulSetList
		var now seen
		if err := errors.Join(
			api.List(ctx, &sets, client.InNamespace(run.Prefix)),
			client.IgnoreNotFound(api.Get(ctx, client.ObjectKey{Namespace: run.Prefix, Name: "yt-master-init-job-default"}, &now.mastersJob)),
			client.IgnoreNotFound(api.Get(ctx, client.ObjectKey{Namespace: run.Prefix, Name: "yt"}, &now.yt)),
		); err != nil {
			return err
		}
		for _, set := range sets.Items {
			if metav1.IsControlledBy(&set, &now.yt) {
				now.sets = append(now.sets, set)
			} else {
				now.leftovers = append(now.leftovers, set)
			}
		}
		var broken []error
		for _, rule := range rules {
			broken = append(broken, rule(&now))
		}
		return errors.Join(broken...)
	}
}

// A server that starts sooner may cache an incomplete list of cells and roles.
func othersWaitForTheMastersJobs(now *seen) error {
	const last = "ClusterInitialization"
	job, recorded := &now.mastersJob, condition.Get(&now.yt, "defaultMasterInitJobCompleted")
	ended := recorded != nil && recorded.Reason == last && recorded.Status == metav1.ConditionTrue ||
		metav1.IsControlledBy(job, &now.yt) && job.Annotations[component.AnnotationReason] == last && slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Type == batchv1.JobComplete && c.Status == corev1.ConditionTrue
		})
	for _, set := range now.sets {
		if set.Name != masters && !ended {
			return fmt.Errorf("StatefulSet %s exists before the masters' jobs have ended", set.Name)
		}
	}
	return nil
}

// Dropping the phase restarts the masters, and it is the first job that writes their snapshot.
func mastersRestartOnlyWithASnapshot(now *seen) error {
	for _, set := range now.sets {
		if set.Name == masters && set.Spec.Template.Annotations[component.AnnotationPhase] == "" && !condition.IsTrue(&now.yt, "MasterCellsInitialized") {
			return errors.New("the masters left their first phase before their cells were initialized")
		}
	}
	return nil
}

// With its records collected, a deleted cluster's masters would start from a spec that was
// never rolled out, on the claims that stay.
func nothingStartsForADeletedCluster() func(*seen) error {
	var hadOwner sync.Map
	return func(now *seen) error {
		for _, set := range now.sets {
			hadOwner.Store(set.UID, true)
		}
		for _, set := range now.leftovers {
			if _, ok := hadOwner.Load(set.UID); !ok {
				return fmt.Errorf("StatefulSet %s was made for a Ytsaurus that had gone", set.Name)
			}
		}
		return nil
	}
}
