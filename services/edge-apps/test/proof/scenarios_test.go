// Package proof holds edge-apps to the checks of the proof kit.
package proof

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/test/kit"
	"quintet.dev/test/kit/proof"
)

const namespace = `---
{apiVersion: v1, kind: Namespace, metadata: {name: "${RUN}"}}
`

// The labels that till selects pools by, first and later.
const (
	chain = `chain: "${RUN}"`
	brand = `brand: "${RUN}"`
)

func nodePool(site, labels, spec string) string {
	return fmt.Sprintf(`---
apiVersion: apps.openyurt.io/v1beta1
kind: NodePool
metadata: {name: "${RUN}-%s", labels: {%s}}
spec: {%s}
`, site, labels, spec)
}

func node(site string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Node
metadata: {name: "${RUN}-%[1]s-1", labels: {apps.openyurt.io/nodepool: "${RUN}-%[1]s"}}
`, site)
}

// till keeps one revision, so that a change of image also prunes one.
func till(label, image string) string {
	return fmt.Sprintf(`---
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppDaemon
metadata: {name: till, namespace: "${RUN}"}
spec:
  revisionHistoryLimit: 1
  nodepoolSelector: {matchLabels: {%s}}
  selector: {matchLabels: {app: till}}
  workloadTemplate:
    deploymentTemplate:
      metadata: {labels: {app: till}}
      spec:
        template:
          metadata: {labels: {app: till}}
          spec: {containers: [{name: main, image: %q}]}
`, label, image)
}

func TestScenarios(t *testing.T) {
	g := NewWithT(t)
	sandbox, err := kit.Start(t.Context(), kit.Options{Services: []string{"edge-apps"}})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(sandbox.Stop()).To(Succeed()) })

	proof.Test(t, proof.Subject{
		Sandbox: sandbox, Service: "edge-apps", Ready: []string{"YurtAppDaemon", "YurtAppSet"},
		Volatile: []string{
			// Both are hashes over a pool's name, which has the run's prefix.
			`[a-z]+-${RUN}-[a-z]+-(\w{5})\b`, `quintet\.dev/rendered=v1-(\w+)`,
			// The times in a rollout's stamp.
			`"(?:started|finished)":"([^"]+)"`,
		},
	}, slices.Concat([]proof.Scenario{stores(), moves()}, setScenarios(), rolloutScenarios())...)
}

func stores() proof.Scenario {
	const taint = "taints: [{key: store, value: leeds, effect: NoSchedule}]"
	return proof.Scenario{
		Name: "stores",
		Steps: []proof.Step{
			proof.Apply(namespace+nodePool("leeds", chain, "labels: {region: north}, "+taint)+node("leeds")+
				nodePool("bristol", chain+", "+brand, "")+node("bristol")+till(chain, "example.com/till:1"),
				`^Node ${RUN}-leeds-1 metadata.labels.region=north`,
				`^Node ${RUN}-leeds-1 spec.taints\[0\].key=store`,
				`^NodePool ${RUN}-leeds status.readyNodeNum=1`,
				`^Deployment .*-leeds-.*tolerations\[0\].key=store`,
				`^Deployment .*-bristol-.*image=example.com/till:1`,
				`^ControllerRevision .*image=example.com/till:1`),
			// A new image, a pool that comes, and a label that a pool takes off its nodes. The
			// selector moves to a label that leeds has just been given, so leeds is always selected.
			proof.Apply(nodePool("leeds", chain+", "+brand, taint)+till(brand, "example.com/till:2")+nodePool("york", brand, "")+node("york"),
				`^Deployment .*-leeds-.*image=example.com/till:2`,
				`^Deployment .*-york-.*image=example.com/till:2`,
				`^ControllerRevision .* revision=2`,
				`!example.com/till:1`, `!region`),
			// A pool cannot be deleted before its nodes.
			proof.Delete(node("bristol")+nodePool("bristol", "", ""), `!bristol`, `^Deployment .*-leeds-`, `^Deployment .*-york-`),
			proof.Delete(till("", "")+node("leeds")+nodePool("leeds", "", "")+node("york")+nodePool("york", "", ""),
				`!^(Deployment|ControllerRevision|Node|NodePool) `),
		},
		Invariants: []func(context.Context, *proof.Run) error{onePinnedWorkloadPerPool, leedsKeepsItsWorkload},
		// A revision's number counts the templates before it.
		History: []string{`^ControllerRevision \S+ revision=`},
		Kept: []string{
			// An autoscaler keeps its say.
			`^Deployment \S+ spec.replicas$`,
			// The number only orders the history, so any will do for the newest.
			`^ControllerRevision \S+ revision$`,
		},
		// The scenario makes the nodes, so the kit does not take them for children.
		Tamper: map[string]func(context.Context, *proof.Run) error{"node stripped": stripNode},
	}
}

func deployments(ctx context.Context, r *proof.Run) ([]appsv1.Deployment, error) {
	var list appsv1.DeploymentList
	err := r.Client.List(ctx, &list, client.InNamespace(r.Prefix))
	return list.Items, err
}

func onePinnedWorkloadPerPool(ctx context.Context, r *proof.Run) error {
	all, err := deployments(ctx, r)
	serving := map[string]string{}
	for _, d := range all {
		pool := d.Spec.Selector.MatchLabels[v1beta1.PoolNameLabel]
		if other, taken := serving[pool]; taken {
			return fmt.Errorf("both %s and %s serve pool %s", other, d.Name, pool)
		}
		serving[pool] = d.Name
		if !strings.HasPrefix(pool, r.Prefix) {
			return fmt.Errorf("%s serves pool %q, which is not selected", d.Name, pool)
		}
		pin := d.Spec.Template.Spec.NodeSelector
		if !maps.Equal(pin, map[string]string{v1beta1.NodePoolLabel: pool}) && !editedByHand(d, "nodeSelector") {
			return fmt.Errorf("%s of pool %s has the nodeSelector %v", d.Name, pool, pin)
		}
	}
	return err
}

// editedByHand reports whether the field is as the check for drift has just left it.
func editedByHand(d appsv1.Deployment, field string) bool {
	return slices.ContainsFunc(d.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		fields, err := entry.FieldsV1.MarshalJSON()
		return err == nil && entry.Manager != plan.FieldManager && strings.Contains(string(fields), `"f:`+field+`"`)
	})
}

// leedsKeepsItsWorkload holds from the daemon's first change on. Until then its workloads
// may not be made yet, or be deleted by the check for drift.
func leedsKeepsItsWorkload(ctx context.Context, r *proof.Run) error {
	daemon := &metav1.PartialObjectMetadata{}
	daemon.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("YurtAppDaemon"))
	all, err := deployments(ctx, r)
	if err != nil || slices.ContainsFunc(all, func(d appsv1.Deployment) bool {
		return d.Labels[v1beta1.PoolNameLabel] == r.Prefix+"-leeds"
	}) {
		return err
	}
	// Read second, since workloads rightly go after their daemon.
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: r.Prefix, Name: "till"}, daemon); err != nil || daemon.Generation == 1 {
		return client.IgnoreNotFound(err)
	}
	return errors.New("leeds has lost its workload, although it was selected all along")
}

func stripNode(ctx context.Context, r *proof.Run) error {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: r.Prefix + "-leeds-1"}}
	patch := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"region":null}},"spec":{"taints":null}}`))
	if err := r.Client.Patch(ctx, n, patch); err != nil {
		return err
	}
	// The kit reads from a cache, which may not show the edit yet and so look right.
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		err := r.Client.Get(ctx, client.ObjectKeyFromObject(n), n)
		return n.Labels["region"] != "" && len(n.Spec.Taints) > 0, err
	})
}
