package proof

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/test/kit/proof"
)

// van is a node that may change pool.
func van(site string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Node
metadata:
  name: "${RUN}-van"
  labels: {apps.openyurt.io/nodepool: "${RUN}-%s"}
  annotations: {quintet.dev/allow-pool-change: "true"}
`, site)
}

// moves has pools and nodes alone.
func moves() proof.Scenario {
	leeds := nodePool("leeds", "", "hostNetwork: true, labels: {site: leeds}, taints: [{key: leeds, effect: NoSchedule}]")
	york := func(spec string) string {
		return nodePool("york", "", "labels: {site: york}, taints: [{key: york, effect: NoSchedule}], "+spec)
	}
	return proof.Scenario{
		Name: "moves",
		Steps: []proof.Step{
			proof.Apply(namespace+leeds+york("")+van("leeds"),
				`^Node .*labels.site=leeds`, `^Node .*hostnetwork=true`, `^NodePool ${RUN}-leeds status.readyNodeNum=1`),
			// The pool changes after the node has come, which leaves the controller a write of its own.
			proof.Apply(van("york")+york("annotations: {floor: one}"),
				`^Node .*annotations.floor=one`, `^Node .*spec.taints\[0\].key=york`, `!^Node .*(leeds|hostnetwork)`,
				`^NodePool ${RUN}-york status.readyNodeNum=1`, `!^NodePool ${RUN}-leeds status.nodes`),
			proof.Delete(van("")+leeds+york(""), `!^(Node|NodePool) `),
		},
		Invariants: []func(context.Context, *proof.Run) error{vanHasOnlyItsPoolsMarks},
		// A pool that never had a member has no status, which reads as the same zeros.
		History: []string{`^NodePool ${RUN}-leeds status`},
	}
}

// vanHasOnlyItsPoolsMarks would fail if a pass on stale reads put the old pool's marks back.
func vanHasOnlyItsPoolsMarks(ctx context.Context, r *proof.Run) error {
	var n corev1.Node
	if err := r.Client.Get(ctx, client.ObjectKey{Name: r.Prefix + "-van"}, &n); err != nil {
		return client.IgnoreNotFound(err)
	}
	pool := n.Labels[v1beta1.NodePoolLabel]
	site, marked := n.Labels["site"]
	if marked && pool != r.Prefix+"-"+site {
		return fmt.Errorf("the node is in pool %s, and has the marks of %s", pool, site)
	}
	if _, recorded := n.Annotations[v1beta1.PreviousAttributesAnnotation]; marked && !recorded {
		return fmt.Errorf("the node has the marks of %s, and no record by which to take them off", site)
	}
	return nil
}
