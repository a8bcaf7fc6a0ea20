package mirror_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
)

func TestClaims(t *testing.T) {
	sized := func(size, fields string) string {
		return "spec: {resources: {requests: {storage: " + size + "}}, " + fields + "}"
	}
	mounting := func(claim, asks string) func(*mirror.Stage) {
		return with(mirror.Deployments{}, "metadata: {annotations: {quintet.dev/mirror: '"+asks+"'}}, "+
			"spec: {template: {spec: {volumes: [{name: a, emptyDir: {}}, {name: b, persistentVolumeClaim: {claimName: "+claim+"}}]}}}")
	}
	const (
		asks    = "metadata: {annotations: {quintet.dev/mirror: 'true'}}, "
		pending = "metadata: {annotations: {" + ours + "}}, "
		bound   = pending + "status: {phase: Bound}, "
	)
	small := sized("1Gi", "")
	ruleCases{
		"goes with the Deployment that mounts it": {source: small, dev: mounting("cart", ""), via: asItIs, does: "create"},
		"not with one that mounts another":        {source: small, dev: mounting("other", "")},
		"not with one that stays":                 {source: small, dev: mounting("cart", "false")},
		"goes under Once if it names an app":      {source: "metadata: {labels: {app.kubernetes.io/name: cart}}", prod: copyingOnce, does: "create"},
		"and not otherwise":                       {source: small, prod: copyingOnce},

		"is new, empty storage": {
			source: `metadata: {annotations: {quintet.dev/mirror: 'true', note: kept, pv.kubernetes.io/bind-completed: 'yes',
				volume.kubernetes.io/selected-node: a, volume.beta.kubernetes.io/storage-provisioner: a}}, status: {phase: Bound}, ` +
				sized("1Gi", `volumeMode: Block, storageClassName: fast, volumeName: pv-1, selector: {matchLabels: {a: b}},
				dataSource: {kind: VolumeSnapshot, name: a}, dataSourceRef: {kind: VolumeSnapshot, name: a}`),
			does: "create", planned: "metadata: {annotations: {note: kept}}, " + sized("1Gi", "volumeMode: Block, storageClassName: fast"),
		},
		"whatever volume an override names": {source: asks + small, override: "spec: {volumeName: pv-1}", does: "InvalidOverride"},
		"or selects":                        {source: asks + small, override: "spec: {selector: {matchLabels: {a: b}}}", does: "InvalidOverride"},
		"or clones": {
			source: asks + small, override: "spec: {dataSourceRef: {kind: PersistentVolumeClaim, namespace: bank-prod, name: a}}", does: "InvalidOverride",
		},

		"grows":                       {source: asks + sized("2Gi", ""), live: bound + small, does: "update", planned: sized("2Gi", "")},
		"once it is bound":            {source: asks + sized("2Gi", ""), live: pending + small, does: "NotBound"},
		"never shrinks":               {source: asks + small, live: bound + sized("2Gi", ""), does: "update", planned: sized("2Gi", "")},
		"takes a size in other units": {source: asks + sized("1024Mi", ""), live: pending + small, does: "update"},
		"keeps a default class":       {source: asks + small, live: bound + sized("1Gi", "storageClassName: a, volumeMode: Filesystem"), does: "update"},
		"keeps the order of its modes": {
			source: asks + sized("1Gi", "accessModes: [ReadWriteOnce, ReadOnlyMany]"), live: bound + sized("1Gi", "accessModes: [ReadOnlyMany, ReadWriteOnce]"),
			does: "update", planned: sized("1Gi", "accessModes: [ReadOnlyMany, ReadWriteOnce]"),
		},
		"reports another class": {source: asks + sized("1Gi", "storageClassName: b"), live: bound + sized("1Gi", "storageClassName: a"), does: "Immutable"},
		"or access mode":        {source: asks + sized("1Gi", "accessModes: [ReadWriteMany]"), live: bound + small, does: "Immutable"},
		"or volume mode":        {source: asks + sized("1Gi", "volumeMode: Block"), live: bound + small, does: "Immutable"},
		"or limit":              {source: asks + small, override: "spec: {resources: {limits: {storage: 9Gi}}}", live: bound + small, does: "Immutable"},
		"outlives its source":   {live: bound + small, does: "release"},
	}.test(t, mirror.Claims{})
}

func TestAMountedClaimThatLosesItsSourceBlocksNoLaterEnvironment(t *testing.T) {
	for _, first := range []string{"test", "prod"} {
		t.Run(first+" sees it first", func(t *testing.T) {
			g := NewWithT(t)
			marks := func(w *world, environment string) map[string]string {
				return w.get(environment + "/PersistentVolumeClaim/data").GetAnnotations()
			}
			w := newWorld("dev", "test", "prod")
			w.put("dev", release("cart", 1, mountsData), cartData())
			w.settle()

			w.drop("dev/PersistentVolumeClaim/data")
			w.pass(first)
			w.settle()
			g.Expect(w.last["prod"].Blocked).To(BeEmpty())
			g.Expect(marks(w, "test")).To(BeEmpty())
			g.Expect(marks(w, "prod")).To(HaveKey(v1alpha1.CopyOfAnnotation))

			w.drop("dev/Deployment/cart")
			w.settle()
			g.Expect(marks(w, "prod")).To(BeEmpty())
		})
	}
}
