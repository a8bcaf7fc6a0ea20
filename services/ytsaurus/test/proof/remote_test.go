package proof

import (
	"fmt"

	"quintet.dev/test/kit/proof"
)

func remoteObject(kind, spec string) string {
	return fmt.Sprintf("\n{apiVersion: cluster.ytsaurus.tech/v1, kind: %s, metadata: {name: far, namespace: \"${RUN}\"}, spec: {%s}}\n---", kind, spec)
}

func remoteGroup(kind, spec string) string {
	return remoteObject(kind, `remoteClusterSpec: {name: far}, coreImage: "core:1", `+spec)
}

// The kinds share one reconciler, so only one of them has a pod and a change.
func remoteScenarios(env) []proof.Scenario {
	execNodes := func(rack string) string { return remoteGroup("RemoteExecNodes", `instanceCount: 1, rack: `+rack) }
	all := remoteObject("RemoteYtsaurus", `primaryMaster: {cellTag: 1, hostAddresses: [master]}`) + execNodes("low") +
		remoteGroup("RemoteDataNodes", "") + remoteGroup("RemoteTabletNodes", "") + remoteGroup("OffshoreDataGateways", "")
	return []proof.Scenario{{
		Name: "remote", Spacing: 8,
		Steps: []proof.Step{
			proof.Apply(namespace+all, `^RemoteExecNodes .* status.releaseStatus=Running`,
				`^StatefulSet \S+/end spec.replicas=1`, `^StatefulSet \S+/dnd `, `^StatefulSet \S+/tnd `, `^StatefulSet \S+/odg `),
			proof.Apply(execNodes("high"), `^ConfigMap \S+/yt-exec-node-config .*rack=high`),
			proof.Delete(all, `!^(Remote\w+|OffshoreDataGateways|StatefulSet|ControllerRevision|ConfigMap|Service) `),
		},
		// Kubernetes remembers each template that a StatefulSet has had.
		History: []string{statefulSetsRevision},
		// Rewriting a pod template restarts its pods, and the strategy is the user's to set.
		Kept: []string{`^StatefulSet \S+ spec\.(template|updateStrategy)\.`},
	}}
}
