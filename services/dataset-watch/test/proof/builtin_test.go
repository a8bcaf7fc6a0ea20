package proof

import (
	"fmt"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/source"
	"quintet.dev/test/kit/proof"
)

// builtInScenario names its runtime, since every run would wait ten seconds for the automatic one.
func builtInScenario() proof.Scenario {
	pair := func(bucket string) string {
		return stream(
			fmt.Sprintf(`{apiVersion: data.fluid.io/v1alpha1, kind: Dataset, metadata: {name: photos, namespace: "${RUN}"},
  spec: {mounts: [{name: a, mountPoint: "s3://%s"}]}}`, bucket),
			`{apiVersion: data.fluid.io/v1alpha1, kind: ThinRuntime, metadata: {name: photos, namespace: "${RUN}"}, spec: {}}`)
	}
	return proof.Scenario{
		Name: "built-in", Spacing: 3,
		Steps: []proof.Step{
			// The thin scenario proves that these are made and put right.
			proof.Apply(stream(namespace, node, pair("a")),
				`^Dataset .* status.phase=Bound`, `^Pod .*--cache-dir=/var/lib/quintet/cache/${RUN}/photos`, `^ThinRuntime .* status.fuseNumberReady=1`).Given(),
			// Unlike a third party's, this FUSE pod is replaced for other mounts.
			proof.Apply(pair("b"), `^ConfigMap .*s3://b`, `!s3://a`, `^Pod .*quintet\.dev/sources=`+fingerprint("b"), `^ThinRuntime .* status.fuseNumberReady=1`),
			proof.Delete(pair(""), `!^(Dataset|ThinRuntime|PersistentVolume|PersistentVolumeClaim|DaemonSet|ConfigMap|Pod) `, `!^Node .*fluid\.io/`),
		},
		Invariants:    invariants(),
		History:       []string{`^DaemonSet .*daemonset\.template\.generation=`, `^Pod .*\.pod-template-generation=`},
		Consequential: []string{`^PersistentVolume .* spec\.claimRef\.`},
	}
}

func fingerprint(bucket string) string {
	return source.Fingerprint(&fluid.Dataset{Spec: fluid.DatasetSpec{Mounts: []fluid.Mount{{Name: "a", MountPoint: "s3://" + bucket}}}})
}
