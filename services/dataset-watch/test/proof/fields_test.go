package proof

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	fluid "quintet.dev/api/fluid/v1alpha1"
	datasetwatch "quintet.dev/services/dataset-watch/service"
	"quintet.dev/test/kit/proof"
)

func manifest(kind, spec string) string {
	return fmt.Sprintf("{apiVersion: data.fluid.io/v1alpha1, kind: %s, metadata: {name: a, namespace: ns}, spec: %s}", kind, spec)
}

func parse[T client.Object](t *testing.T, object T, text string) T {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

// surroundings let every field show: they include a source claim with a publish Secret.
func surroundings(t *testing.T, workers bool) []client.Object {
	return []client.Object{
		parse(t, &fluid.Dataset{}, manifest("Dataset", `{mounts: [{mountPoint: "pvc://source"}]}`)),
		parse(t, &fluid.ThinRuntime{}, manifest("ThinRuntime", "{profileName: a}")),
		parse(t, &fluid.ThinRuntimeProfile{}, manifest("ThinRuntimeProfile",
			fmt.Sprintf("{fileSystemType: nfs, fuse: {image: fuse}, worker: {enabled: %t, image: worker}}", workers))),
		parse(t, &corev1.PersistentVolumeClaim{}, "{metadata: {name: source, namespace: ns}, spec: {volumeName: source}}"),
		parse(t, &corev1.PersistentVolume{}, "{metadata: {name: source}, spec: {csi: {driver: other, nodePublishSecretRef: {name: keys}}}}"),
	}
}

// checkFields plans by rendering, which is admission and then the controllers' own plan.
// The object takes the place of the one of its kind among others.
func checkFields[T client.Object](t *testing.T, kind, plural string, others []client.Object, specs ...string) {
	fields := proof.Fields[T]{
		CRD: "../../../../deploy/crds/data.fluid.io_" + plural + ".yaml",
		Plan: func(object T) (any, []string, error) {
			objects := []client.Object{object}
			for _, other := range others {
				if _, replaced := other.(T); !replaced {
					objects = append(objects, other)
				}
			}
			result, err := datasetwatch.Render(objects)
			return result.Objects, result.Warnings, err
		},
	}
	for _, spec := range specs {
		fields.Bases = append(fields.Bases, manifest(kind, spec))
	}
	t.Run(kind, fields.Test)
}

func TestFields(t *testing.T) {
	const (
		encrypted = "[{name: id, valueFrom: {secretKeyRef: {name: keys, key: id}}}]"
		mounted   = "volumeMounts: [{name: extra, mountPath: /extra}]"
		volumes   = "volumes: [{name: extra, emptyDir: {}}]"
	)
	checkFields[*fluid.Dataset](t, "Dataset", "datasets", surroundings(t, true),
		`{mounts: [{mountPoint: "s3://a", encryptOptions: `+encrypted+`}], sharedEncryptOptions: `+encrypted+`}`,
		`{mounts: [{mountPoint: "s3://a"}], sharedEncryptOptions: `+encrypted+`, dataRestoreLocation: {path: "local:///data/a", nodeName: a}}`)
	checkFields[*fluid.ThinRuntime](t, "ThinRuntime", "thinruntimes", surroundings(t, false),
		"{profileName: a, worker: {enabled: true}, "+volumes+", fuse: {"+mounted+"}, tieredstore: {levels: [{mediumtype: SSD, volumeType: emptyDir, path: /cache}]}}")
	checkFields[*fluid.ThinRuntime](t, "ThinRuntime", "thinruntimes", surroundings(t, false)[:1],
		"{worker: {enabled: true, image: worker}, "+volumes+", fuse: {"+mounted+"}, runAs: {uid: 1, gid: 1, user: a, group: a}, tieredstore: {levels: [{mediumtype: SSD, volumeType: emptyDir}]}}")
	checkFields[*fluid.Dataset](t, "Dataset", "datasets", nil,
		`{mounts: [{name: a, mountPoint: "webdav://a", encryptOptions: [{name: user, valueFrom: {secretKeyRef: {name: keys, key: user}}}]}],
		  sharedEncryptOptions: [{name: password, valueFrom: {secretKeyRef: {name: keys, key: password}}}], owner: {uid: 1, gid: 1, user: a, group: a}, dataRestoreLocation: {path: "local:///data/a", nodeName: a}}`)
	checkFields[*fluid.ThinRuntimeProfile](t, "ThinRuntimeProfile", "thinruntimeprofiles", surroundings(t, false),
		"{fileSystemType: nfs, "+volumes+", fuse: {image: fuse, "+mounted+"}, worker: {enabled: true, image: worker}}")
}
