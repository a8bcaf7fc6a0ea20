// Package proof holds dataset-watch to the checks of the proof kit.
package proof

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"quintet.dev/test/kit"
	"quintet.dev/test/kit/proof"
)

const (
	service = "dataset-watch"
	// name is that of the Dataset, its runtime and its claim.
	name = "photos"

	namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: "${RUN}"}}`
	secret    = `{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: "${RUN}"}, data: {id: aWQ=}}`
	// node has the label that a node plugin gives it, so it gets a FUSE pod.
	node = `{apiVersion: v1, kind: Node, metadata: {name: "${RUN}", labels: {"fluid.io/f-${RUN}-photos": "true"}}}`
)

func profile(tag string) string {
	return fmt.Sprintf(`{apiVersion: data.fluid.io/v1alpha1, kind: ThinRuntimeProfile, metadata: {name: "${RUN}"},
  spec: {fileSystemType: fuse.test, fuse: {image: fuse, imageTag: %s}, worker: {image: worker}}}`, tag)
}

func dataset(mounts string) string {
	return fmt.Sprintf(`{apiVersion: data.fluid.io/v1alpha1, kind: Dataset, metadata: {name: photos, namespace: "${RUN}"},
  spec: {mounts: [%s], sharedEncryptOptions: [{name: id, valueFrom: {secretKeyRef: {name: keys, key: id}}}]}}`, mounts)
}

func runtime(workers bool) string {
	return fmt.Sprintf(`{apiVersion: data.fluid.io/v1alpha1, kind: ThinRuntime, metadata: {name: photos, namespace: "${RUN}"},
  spec: {profileName: "${RUN}", worker: {enabled: %t}}}`, workers)
}

func stream(manifests ...string) string { return strings.Join(manifests, "\n---\n") }

func TestScenarios(t *testing.T) {
	g := NewWithT(t)
	sandbox, err := kit.Start(t.Context(), kit.Options{Services: []string{service}})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(sandbox.Stop()).To(Succeed()) })

	proof.Test(t, proof.Subject{
		Sandbox: sandbox, Service: service, Ready: append([]string{"Dataset", "ThinRuntime"}, operationKinds...), Patience: time.Minute,
		Volatile: []string{
			// Kubernetes makes up these names.
			`^Pod \S+/photos-fuse-(\w{5}) `, `^Pod .* metadata\.name=photos-fuse-(\w{5})$`, `^Pod .*=kube-api-access-(\w{5})$`,
			`^Pod \S+-(?:job|migrate|backup)-(\w{5}) `, `^Pod .* metadata\.name=\S+-(?:job|migrate|backup)-(\w{5})$`,
			// How long an operation took.
			`^Data\w+ .* status\.duration=(\d.*)`,
			// These hash content that has the run's prefix in it, and that is compared itself.
			`quintet\.dev/rendered=v1-(\w+)$`, `^Pod .*\.controller-revision-hash=(\w+)$`,
			// A time, and the resourceVersion that names a change of the config.
			`^ThinRuntime .* status\.setupDuration=(.+)`, `^Pod .*quintet\.dev/config-change=(\d+)$`,
		},
	}, proof.Scenario{
		Name: "thin",
		Steps: []proof.Step{
			proof.Apply(stream(namespace, secret, node, profile("v1"), dataset(`{name: a, mountPoint: "s3://a"}, {name: b, mountPoint: "s3://b"}`), runtime(true)),
				`^Dataset .* status.phase=Bound`, `^PersistentVolumeClaim .* spec.volumeName=${RUN}-photos`, `^ConfigMap .*s3://a.*s3://b`,
				`!offered-volume`, `^StatefulSet `, `^Pod .*\.image=fuse:v1`, `^ThinRuntime .* status.fuseNumberReady=1`),
			// The FUSE pod is told of the new mounts once, and is not replaced.
			proof.Apply(stream(dataset(`{name: a, mountPoint: "s3://a"}, {name: c, mountPoint: "s3://c"}`), runtime(false)),
				`^ConfigMap .*s3://a.*s3://c`, `^Dataset .* status.mounts\[1\].name=c`, `!s3://b`, `!^StatefulSet `,
				`^Pod .*f-update-fuse-config=1$`, `!^ConfigMap .*config-change`),
			proof.Apply(profile("v2"), `^DaemonSet .*\.image=fuse:v2`, `^Pod .*\.image=fuse:v2`, `!fuse:v1`, `^ThinRuntime .* status.fuseNumberReady=1`),
			proof.Delete(stream(dataset(""), runtime(false)),
				`!^(Dataset|ThinRuntime|PersistentVolume|PersistentVolumeClaim|DaemonSet|ConfigMap|Pod) `, `!^Node .*fluid\.io/`, `^Secret `),
		},
		Invariants: invariants(),
		History: []string{
			// Kubernetes counts a DaemonSet's templates.
			`^DaemonSet .*daemonset\.template\.generation=`, `^Pod .*\.pod-template-generation=`,
			// A pod counts the changes of config that it has lived through.
			`^Pod .*(f-update-fuse-config|config-change)=`,
		},
		// A volume that is promised to another claim is no longer ours: that is a ClaimConflict.
		Consequential: []string{`^PersistentVolume .* spec\.claimRef\.`},
	}, builtInScenario(), referenceScenario(), operationScenario())
}
