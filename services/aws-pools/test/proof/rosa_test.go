package proof

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	ocmapi "quintet.dev/services/aws-pools/internal/ocm"
	rosaadmit "quintet.dev/services/aws-pools/internal/rosa/admit"
	rosaplan "quintet.dev/services/aws-pools/internal/rosa/plan"
	"quintet.dev/services/aws-pools/test/ocm"
	"quintet.dev/test/kit/proof"
)

func init() {
	scenarios = append(scenarios, rosaLife)
	systems = append(systems, func(a *account) proof.System {
		return proof.System{Name: "ocm", URL: a.sandbox.OCMURL, Describe: describeOCM, State: a.ocmState}
	})
}

func rosaPool(version, label string) string {
	return fmt.Sprintf(`
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: ROSAMachinePool
metadata: {namespace: "${RUN}", name: workers, annotations: {cluster.x-k8s.io/paused: "", quintet.dev/take-over: "true"}}
spec: {nodePoolName: workers, instanceType: m5.xlarge, version: %s, labels: {%s: demo}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata: {namespace: "${RUN}", name: workers}
spec:
  clusterName: demo
  replicas: 1
  template:
    spec:
      clusterName: demo
      bootstrap: {dataSecretName: ""}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ROSAMachinePool, name: workers}`, version, label)
}

func rosaLife(a *account) proof.Scenario {
	return proof.Scenario{
		Name: "rosa", Spacing: 4,
		Steps: []proof.Step{
			proof.Apply(rosaCluster+rosaPool("4.18.3", "team"),
				`^ocm workers is.spec.labels.team=demo`, `^ocm workers is.nodes\[0\]=4.18.3, reported`, `^MachinePool .* spec.providerIDList\[0\]=`, `!quintet.dev/wake`),
			proof.Apply(rosaPool("4.18.5", "owner"),
				`^ocm workers is.spec.labels.owner=demo`, `!^ocm .*team`, `^ocm workers is.nodes\[0\]=4.18.5, reported`,
				`is.upgraded\[0\]=4.18.5`, `!is.upgraded\[1\]`, `!quintet.dev/(rolling|wake)`),
			proof.Delete(rosaPool("4.18.5", "owner"), `!^ocm `, `!MachinePool `),
		},
		Invariants: []func(context.Context, *proof.Run) error{a.finalizerCoversNodePool},
		// A new pool starts at its version.
		History: []string{`^ocm workers is.upgraded\[0\]=`},
		Tamper: map[string]func(context.Context, *proof.Run) error{
			"node pool edited": func(ctx context.Context, r *proof.Run) error {
				return a.ocm(r).Call(ctx, http.MethodPatch, "node_pools/workers", `{"labels": {"by": "hand"}, "auto_repair": false}`)
			},
			"node pool deleted": func(ctx context.Context, r *proof.Run) error {
				return a.ocm(r).Call(ctx, http.MethodDelete, "node_pools/workers", "")
			},
		},
	}
}

func describeOCM(r *http.Request, _ []byte) (operation string, write bool) {
	_, path, api := strings.Cut(r.URL.Path, "/node_pools")
	if !api {
		return "login", false
	}
	return r.Method + " node_pools" + path, r.Method != http.MethodGet
}

func (a *account) ocm(r *proof.Run) ocm.Remote {
	return ocm.Remote{URL: a.sandbox.OCMURL, Cluster: r.Prefix + "-demo"}
}

// rosaPool is empty if there is none.
func (a *account) rosaPool(ctx context.Context, r *proof.Run) (*infrav1.ROSAMachinePool, error) {
	pool := &infrav1.ROSAMachinePool{}
	return pool, client.IgnoreNotFound(a.k8s.Get(ctx, client.ObjectKey{Namespace: r.Prefix, Name: "workers"}, pool))
}

func (a *account) ocmState(ctx context.Context, r *proof.Run) (map[string]any, error) {
	record, err := a.ocm(r).Record(ctx)
	if err != nil || len(record.Pools) == 0 {
		return nil, err
	}
	reporter, err := a.rosaPool(ctx, r)
	things := map[string]any{}
	for name, pool := range record.Pools {
		var nodes []string
		for _, node := range pool.Nodes {
			standing := "missed"
			if slices.Contains(reporter.Spec.ProviderIDList, "aws:///"+node.Zone+"/"+node.ID) {
				standing = "reported"
			}
			nodes = append(nodes, node.Version+", "+standing)
		}
		things[name] = map[string]any{"spec": pool.Spec, "nodes": nodes, "policies": len(pool.Policies), "upgraded": pool.Upgraded, "deleting": pool.Deleting}
	}
	return things, err
}

// finalizerCoversNodePool reads OCM before and after the pool, since either may change in between.
func (a *account) finalizerCoversNodePool(ctx context.Context, r *proof.Run) error {
	before, err := a.ocm(r).Record(ctx)
	if err != nil || len(before.Pools) == 0 {
		return err
	}
	pool, err := a.rosaPool(ctx, r)
	if err != nil || len(pool.Finalizers) > 0 {
		return err
	}
	after, err := a.ocm(r).Record(ctx)
	if err == nil && len(after.Pools) > 0 && len(after.Writes()) == len(before.Writes()) {
		err = fmt.Errorf("OCM has a node pool of %s, and no finalizer covers it", r.Prefix)
	}
	return err
}

func TestROSAFields(t *testing.T) {
	const required = "nodePoolName: workers, instanceType: m5.xlarge"
	proof.Fields[*infrav1.ROSAMachinePool]{
		CRD:    crd("rosamachinepools"),
		Bases:  []string{manifest(rosaplan.Kind, required), manifest(rosaplan.Kind, required+", autoscaling: {maxReplicas: 99}")},
		Values: map[string][]string{"spec.version": {"4.18.3"}, "spec.nodeDrainGracePeriod": {"1h"}, "spec.providerIDList": {"[b, a]"}},
		Plan: func(pool *infrav1.ROSAMachinePool) (any, []string, error) {
			rosaadmit.SetDefaults(pool)
			warnings, err := rosaadmit.Create(pool)
			if err != nil {
				return nil, warnings, err
			}
			want, err := rosaplan.Want(rosaplan.Inputs{Pool: pool, MachinePool: &clusterv1.MachinePool{}})
			if err != nil {
				return nil, warnings, err
			}
			// The service writes providerIDList itself, and reads it back to keep its order.
			tagged := ocmapi.NodePool{AWS: ocmapi.AWSNodePool{Tags: map[string]string{"a": "b"}}}
			ids, err := rosaplan.ProviderIDs(pool.Spec.ProviderIDList, []string{"a", "b"}, tagged)
			return []any{want.NodePool, ids}, warnings, err
		},
	}.Test(t)
}
