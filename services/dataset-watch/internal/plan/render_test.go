package plan

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"quintet.dev/shared/condition"
)

func TestMinimalDaemonSet(t *testing.T) {
	set := wanted[*appsv1.DaemonSet](mustPlan(t, specs{}.observed()))
	delete(set.Spec.Template.Annotations, annotationRendered)
	NewWithT(t).Expect(set.Spec).To(BeComparableTo(parse(`
selector: {matchLabels: {app: thin, chart: thin-0.1.5, release: d, heritage: Helm, role: thin-fuse}}
updateStrategy: {type: OnDelete}
template:
  metadata:
    annotations: {sidecar.istio.io/inject: "false"}
    labels: {app: thin, chart: thin-0.1.5, release: d, heritage: Helm, role: thin-fuse, sidecar.istio.io/inject: "false",
      app.kubernetes.io/name: thin, app.kubernetes.io/instance: d, app.kubernetes.io/managed-by: Helm,
      fluid.io/managed-by: fluid, fluid.io/dataset-id: ns-d}
  spec:
    nodeSelector: {fluid.io/f-ns-d: "true"}
    tolerations: [{operator: Exists}]
    priorityClassName: system-node-critical
    hostNetwork: true
    dnsPolicy: ClusterFirstWithHostNet
    enableServiceLinks: false
    containers:
      - name: thin-fuse
        image: fuse
        securityContext: {privileged: true, runAsUser: 0, runAsGroup: 0}
        lifecycle: {preStop: {exec: {command: [umount, `+target+`]}}}
        env:
          - {name: FLUID_RUNTIME_TYPE, value: thin}
          - {name: FLUID_RUNTIME_NS, value: ns}
          - {name: FLUID_RUNTIME_NAME, value: d}
          - {name: MOUNT_POINT, value: `+target+`}
          - {name: MOUNT_OPTIONS, value: ro}
        volumeMounts:
          - {name: thin-fuse-mount, mountPath: /runtime-mnt/thin/ns/d, mountPropagation: Bidirectional}
          - {name: thin-conf, mountPath: /etc/fluid/config, readOnly: true}
          - {name: thin-conf, mountPath: /etc/fluid/config.json, subPath: config.json, readOnly: true}
    volumes:
      - {name: thin-fuse-mount, hostPath: {path: /runtime-mnt/thin/ns/d, type: DirectoryOrCreate}}
      - {name: thin-conf, configMap: {name: d-fuse-conf, defaultMode: 0444}}
`, appsv1.DaemonSetSpec{})))
}

// The hash changes whenever the rendering does. If this fails, raise hashVersion: an
// upgrade would otherwise replace users' FUSE pods, workers and volumes.
func TestRenderingIsPinnedToItsHashVersion(t *testing.T) {
	next := mustPlan(t, specs{runtime: "{worker: {enabled: true, image: w}}"}.observed())
	NewWithT(t).Expect([]string{renderedHash(next.fuse), renderedHash(next.workers), next.volumeHashes[0], next.volumeHashes[1]}).
		To(Equal([]string{"v1-0319dee8fca5326c", "v1-e2f6341af30059c8", "v1-ea2dd8f1420b97ea", "v1-2b13988e7b719fd8"}))
}

func TestFusePod(t *testing.T) {
	const profile = `{imagePullSecrets: [{name: p}], volumes: [{name: v, emptyDir: {}}, {name: unused, emptyDir: {}}],
fuse: {image: p, imageTag: p, imagePullPolicy: Never, command: [p], args: [p], networkMode: ContainerNetwork,
  env: [{name: A, value: p}, {name: B, value: p}], ports: [{containerPort: 1}], volumeMounts: [{name: v, mountPath: /p}],
  options: {b: p, a: ""}, nodeSelector: {zone: p}, podMetadata: {labels: {a: p, b: p}, annotations: {a: p}},
  resources: {limits: {cpu: 1, example.com/fuse: 1}}, livenessProbe: {periodSeconds: 1}, readinessProbe: {periodSeconds: 1},
  lifecycle: {preStop: {exec: {command: [p]}}}}}`
	const runtime = `{imagePullSecrets: [{name: r}], volumes: [{name: v, hostPath: {path: /r}}],
fuse: {image: r, imageTag: r, imagePullPolicy: Always, command: [r], args: [r], networkMode: HostNetwork,
  env: [{name: B, value: r}, {name: C, value: r}], ports: [{containerPort: 2}], volumeMounts: [{name: v, mountPath: /r}],
  options: {b: r, z: "1"}, nodeSelector: {disk: r}, podMetadata: {labels: {b: r, role: r}, annotations: {c: r}},
  resources: {limits: {cpu: 2}, requests: {memory: 1Gi}}, livenessProbe: {periodSeconds: 2}, readinessProbe: {periodSeconds: 2},
  lifecycle: {preStop: {exec: {command: [r]}}}}}`
	for name, tc := range map[string]struct {
		specs
		has, lacks []string
	}{
		"a profile alone": {specs{profile: profile}, []string{
			`"image":"p:p","command":["p"],"args":["p"]`, `"imagePullPolicy":"Never"`, `"imagePullSecrets":[{"name":"p"}]`, `"a,b=p,ro"`, `"zone":"p"`,
			`"preStop":{"exec":{"command":["p"]}}`, `"livenessProbe":{"periodSeconds":1},"readinessProbe":{"periodSeconds":1}`, `{"name":"v","emptyDir":{}}`,
		}, []string{"unused", `"hostNetwork"`}},
		"a runtime replaces, appends and merges": {specs{profile: profile, runtime: runtime}, []string{
			`"image":"r:r","command":["r"],"args":["r"]`, `"imagePullPolicy":"Always"`, `"imagePullSecrets":[{"name":"r"}]`, `"hostNetwork":true`,
			`"preStop":{"exec":{"command":["r"]}}`, `"livenessProbe":{"periodSeconds":2},"readinessProbe":{"periodSeconds":2}`, `{"name":"v","hostPath":{"path":"/r"}}`,
			`"value":"d"},{"name":"A","value":"p"},{"name":"B","value":"r"},{"name":"C","value":"r"},{"name":"MOUNT_POINT"`,
			`"ports":[{"containerPort":1},{"containerPort":2}]`, `{"name":"v","mountPath":"/p"},{"name":"v","mountPath":"/r"}`,
			`"a,b=r,ro,z=1"`, `{"disk":"r","fluid.io/f-ns-d":"true","zone":"p"}`, `"labels":{"a":"p"`, `"b":"r"`, `"role":"thin-fuse"`, `"annotations":{"a":"p","c":"r"`,
			`{"limits":{"cpu":"2","example.com/fuse":"1"},"requests":{"memory":"1Gi"}}`,
		}, []string{"emptyDir"}},
		"the component's own pull secrets win": {specs{profile: "{fuse: {imagePullSecrets: [{name: own}]}}", runtime: "{imagePullSecrets: [{name: r}]}"},
			[]string{`"imagePullSecrets":[{"name":"own"}]`}, nil},
		"a writable Dataset has no options": {specs{dataset: "{accessModes: [ReadWriteMany]}"}, nil, []string{"MOUNT_OPTIONS"}},
		"ro appears once":                   {specs{runtime: `{fuse: {options: {ro: ""}}}`}, []string{`"value":"ro"`}, nil},
		"a cache on the host": {specs{runtime: "{tieredstore: {levels: [{path: /c}, {path: /second}]}}"},
			[]string{`{"name":"cache-dir","hostPath":{"path":"/c"`, `{"name":"cache-dir","mountPath":"/c"}`}, []string{"second"}},
		"a cache in memory": {specs{runtime: "{tieredstore: {levels: [{path: /c, mediumtype: MEM, volumeType: emptyDir}]}}"}, []string{`"emptyDir":{"medium":"Memory"}`}, nil},
		"a cache with a limit": {specs{runtime: "{tieredstore: {levels: [{path: /c, volumeType: emptyDir, volumeSource: {emptyDir: {sizeLimit: 1Gi}}}]}}"},
			[]string{`"emptyDir":{"sizeLimit":"1Gi"}`}, nil},
		"shared Secrets are mounted with no mounts": {specs{dataset: "{sharedEncryptOptions: [" + encrypted("x", "a") + "]}"},
			[]string{`{"name":"thin-fuseconfig-keys","readOnly":true,"mountPath":"/etc/fluid/secrets/keys"}`, `"secret":{"secretName":"keys"}`}, nil},
		"a host volume cannot leave its root": {specs{dataset: hostVolume("/mnt/a/b:/in")},
			[]string{`{"name":"fluid-fuse-hostvolume-0","readOnly":true,"mountPath":"/in","subPath":"a/b"}`, `"hostPath":{"path":"/mnt"}`}, nil},
		"a host volume that is a root": {specs{dataset: hostVolume("/mnt:/in")},
			[]string{`{"name":"fluid-fuse-hostvolume-0","readOnly":true,"mountPath":"/in"}`, `"hostPath":{"path":"/mnt"}`}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			encoded, err := json.Marshal(mustPlan(t, tc.observed()).fuse)
			for _, text := range tc.has {
				g.Expect(string(encoded), err).To(ContainSubstring(text))
			}
			for _, text := range tc.lacks {
				g.Expect(string(encoded), err).NotTo(ContainSubstring(text))
			}
		})
	}
}

func encrypted(name, key string) string {
	return "{name: " + name + ", valueFrom: {secretKeyRef: {name: keys, key: '" + key + "'}}}"
}

func hostVolume(value string) string {
	return "{mounts: [{mountPoint: x, options: {fluid.fuse.hostvolume: '" + value + "'}}]}"
}

func TestConfig(t *testing.T) {
	g := NewWithT(t)
	seen := specs{
		dataset: `{sharedOptions: {s: shared}, sharedEncryptOptions: [` + encrypted("pw", "a") + `], mounts: [
			{name: a, mountPoint: "host:/export", readOnly: true, options: {s: "two\nlines", only: a}, encryptOptions: [` + encrypted("pw", "b") + `]},
			{name: b, path: /p, mountPoint: "s3://b"}]}`,
		runtime: "{fuse: {options: {r: '1'}}}", profile: "{fuse: {options: {p: '1'}}}",
	}.observed()
	g.Expect(wanted[*corev1.ConfigMap](mustPlan(t, seen)).Data).To(Equal(map[string]string{"config.json": `{"mounts":[` +
		`{"mountPoint":"host:/export","options":{"only":"a","pw":"/etc/fluid/secrets/keys/b","s":"two\nlines"},"name":"a","readOnly":true},` +
		`{"mountPoint":"s3://b","options":{"pw":"/etc/fluid/secrets/keys/a","s":"shared"},"name":"b","path":"/p"}],` +
		`"targetPath":"` + target + `","runtimeOptions":{"r":"1"},"accessModes":["ReadOnlyMany"]}` + "\n"}))

	_, err := Runtime(seen, Settings{ConfigInSecret: true})
	g.Expect(err).To(MatchError(ContainSubstring(`"pw" is given twice`)))
	seen.Dataset.Spec.Mounts = seen.Dataset.Spec.Mounts[1:]
	next, _ := Runtime(seen, Settings{ConfigInSecret: true})
	g.Expect(string(wanted[*corev1.Secret](next).Data["config.json"])).To(ContainSubstring(`"pw":"secret-a"`))
	g.Expect(next.fuse.Spec.Volumes).To(ConsistOf(HaveField("Name", "thin-fuse-mount"), HaveField("Secret", HaveValue(HaveField("SecretName", "d-fuse-conf")))))
}

func TestSourceVolume(t *testing.T) {
	for policy, secret := range map[string]string{
		"NotMountNodePublishSecret": "", "MountNodePublishSecretIfExists": "keys", "CopyNodePublishSecretAndMountIfNotExists": "d-thin-publish-secret",
	} {
		t.Run(policy, func(t *testing.T) {
			g := NewWithT(t)
			seen := specs{dataset: "{mounts: [{mountPoint: 'pvc://c'}]}", profile: "{nodePublishSecretPolicy: " + policy + "}"}.observed()
			seen.SourceClaim = parse("{metadata: {name: c}, status: {phase: Bound}}", &corev1.PersistentVolumeClaim{})
			seen.SourceVolume = parse(`{metadata: {annotations: {volume.beta.kubernetes.io/mount-options: "a,b"}},
				spec: {csi: {driver: x, nodePublishSecretRef: {namespace: far, name: keys}}}}`, &corev1.PersistentVolume{})
			seen.Secrets[types.NamespacedName{Namespace: "far", Name: "keys"}] = &corev1.Secret{}
			next := mustPlan(t, seen)
			g.Expect(wanted[*corev1.ConfigMap](next).Data["config.json"]).To(ContainSubstring(`"persistentVolumeMountOptions":{"c":["a","b"]}`))
			mounted := ""
			if volumes := next.fuse.Spec.Volumes; len(volumes) > 2 {
				mounted = volumes[2].Secret.SecretName
				g.Expect(next.fuse.Spec.Containers[0].VolumeMounts).To(ContainElement(HaveField("MountPath", "/etc/fluid/secrets/keys")))
			}
			g.Expect(mounted).To(Equal(secret))

			seen.SourceVolume.Spec.CSI = nil
			g.Expect(Runtime(seen, DefaultSettings())).Error().To(MatchError(ContainSubstring("not on a CSI volume")))
		})
	}
}

func TestAnnotations(t *testing.T) {
	g, seen := NewWithT(t), specs{runtime: "{fuse: {nodeSelector: {zone: a}}}"}.observed()
	seen.Dataset.Annotations = map[string]string{annotationCapacity: "1Ti"}
	seen.Runtime.Annotations = map[string]string{annotationHostPID: "true", annotationSkipCheck: "All", annotationMetadataList: `[
		{"selector":{"kind":"PersistentVolume"},"labels":{"fluid.io/node-publish-method":"symlink"},"annotations":{"CreatedBy":"me"}},
		{"selector":{"kind":"PersistentVolumeClaim"},"annotations":{"team":"ml"}},
		{"selector":{"group":"other","kind":"PersistentVolumeClaim"},"labels":{"no":"no"}}]`}
	next := mustPlan(t, seen)
	volume, claim := wanted[*corev1.PersistentVolume](next), wanted[*corev1.PersistentVolumeClaim](next)
	g.Expect(next.fuse.Spec.HostPID).To(BeTrue())
	g.Expect(volume.Annotations).To(HaveKeyWithValue("CreatedBy", "fluid"))
	g.Expect(volume.Spec).To(BeComparableTo(parse(`{accessModes: [ReadOnlyMany], capacity: {storage: 1Ti}, storageClassName: fluid,
		persistentVolumeReclaimPolicy: Retain, claimRef: {namespace: ns, name: d},
		nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}},
		csi: {driver: fuse.csi.fluid.io, volumeHandle: ns-d, volumeAttributes: {fluid_path: `+target+`, mount_type: nfs, runtime_namespace: ns,
			runtime_name: d, node_publish_method: symlink, fluid.io/skip-check-mount-ready-target: All}}}`, corev1.PersistentVolumeSpec{})))
	g.Expect(claim.Labels).To(Equal(map[string]string{"fluid.io/s-ns-d": "true", "fluid.io/dataset-id": "ns-d"}))
	g.Expect(claim.Annotations).To(HaveKeyWithValue("team", "ml"))
}

func TestWorkers(t *testing.T) {
	g := NewWithT(t)
	s := specs{
		dataset: "{tolerations: [{key: t}], nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}}",
		profile: "{worker: {enabled: true, replicas: 3, image: w, nodeSelector: {b: c}}}",
	}
	avoided := func(set *appsv1.StatefulSet) string {
		return set.Spec.Template.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector.MatchExpressions[0].Key
	}
	set := wanted[*appsv1.StatefulSet](mustPlan(t, s.observed()))
	g.Expect(*set.Spec.Replicas).To(BeEquivalentTo(3))
	g.Expect(set.Spec.Template.Labels).To(And(HaveKeyWithValue(labelPlacement, "Exclusive"), HaveKeyWithValue(labelDataset, "ns-d"), HaveKeyWithValue("role", "thin-worker")))
	g.Expect(set.Spec.Template.Spec.Tolerations).To(HaveLen(1))
	g.Expect(avoided(set)).To(Equal(labelDataset))
	g.Expect(cacheAffinity(set.Spec.Template.Spec).RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchExpressions).
		To(HaveExactElements(HaveField("Key", "a"), HaveField("Key", "b")))

	s.dataset, s.runtime = "{placement: Shared}", "{replicas: 2, worker: {replicas: 5}}"
	set = wanted[*appsv1.StatefulSet](mustPlan(t, s.observed()))
	g.Expect(*set.Spec.Replicas).To(BeEquivalentTo(2))
	g.Expect(avoided(set)).To(Equal(labelPlacement))
}

func TestProblemsNameTheField(t *testing.T) {
	for name, tc := range map[string]struct {
		specs
		reason, message string
	}{
		"two mounts at one path":      {specs{dataset: "{mounts: [{name: a}, {name: b, path: /a/}]}"}, ReasonInvalidMount, "spec.mounts[1].path"},
		"an unknown access mode":      {specs{dataset: "{accessModes: [Write]}"}, ReasonInvalidMount, "spec.accessModes[0]"},
		"a key that is a path":        {specs{dataset: "{sharedEncryptOptions: [" + encrypted("x", "../a") + "]}"}, ReasonInvalidMount, "secretKeyRef.key"},
		"a relative host path":        {specs{dataset: hostVolume("mnt")}, ReasonInvalidMount, "must be /HOST/PATH"},
		"a host path beside a root":   {specs{dataset: hostVolume("/mnt2")}, ReasonInvalidMount, "--local-roots"},
		"a host path out of its root": {specs{dataset: hostVolume("/mnt/../var")}, ReasonInvalidMount, "--local-roots"},
		"a host path over programs":   {specs{dataset: hostVolume("/mnt/a:/usr/bin")}, ReasonInvalidMount, "would hide"},
		"a path in a claim":           {specs{dataset: "{mounts: [{mountPoint: 'pvc://c/sub'}]}"}, ReasonInvalidMount, "with no path"},
		"its own claim":               {specs{dataset: "{mounts: [{mountPoint: 'pvc://d'}]}"}, ReasonInvalidMount, "named otherwise"},
		"a reference":                 {specs{dataset: "{mounts: [{mountPoint: 'dataset://a/b'}]}"}, ReasonNotSupported, "is a reference"},
		"a mount with no volume":      {specs{profile: "{fuse: {volumeMounts: [{name: v}]}}"}, ReasonInvalidRuntime, "spec.fuse.volumeMounts"},
		"workers with no image":       {specs{runtime: "{worker: {enabled: true}}"}, ReasonInvalidRuntime, "spec.worker.image"},
		"the profile's postStart":     {specs{profile: "{fuse: {lifecycle: {postStart: {}}}}"}, ReasonInvalidRuntime, "ThinRuntimeProfile p: spec.fuse.lifecycle.postStart"},
		"a relative cache":            {specs{runtime: "{tieredstore: {levels: [{path: c}]}}"}, ReasonInvalidRuntime, "levels[0].path"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Runtime(tc.observed(), DefaultSettings())
			NewWithT(t).Expect(condition.AsProblem(err)).To(And(HaveField("Reason", tc.reason), HaveField("Message", ContainSubstring(tc.message))))
		})
	}
}

func TestEveryLengthOfNameIsValid(t *testing.T) {
	g := NewWithT(t)
	for _, namespace := range []int{1, 20, 63} {
		for length := 1; length <= 63; length++ {
			seen := specs{dataset: "{sharedEncryptOptions: [" + encrypted("x", "") + "]}", runtime: "{worker: {enabled: true, image: w}}"}.observed()
			seen.Key = types.NamespacedName{Namespace: strings.Repeat("n", namespace), Name: strings.Repeat("d", length)}
			secret := types.NamespacedName{Namespace: seen.Key.Namespace, Name: strings.Repeat("s.", length) + "s"}
			seen.Dataset.Spec.SharedEncryptOptions[0].ValueFrom.SecretKeyRef.Name, seen.Secrets[secret] = secret.Name, &corev1.Secret{}
			next := mustPlan(t, seen)
			for _, object := range append(next.Volume, next.Objects...) {
				g.Expect(apivalidation.NameIsDNSSubdomain(object.GetName(), false)).To(BeEmpty())
				g.Expect(metav1validation.ValidateLabels(object.GetLabels(), nil)).To(BeEmpty())
			}
			g.Expect(metav1validation.ValidateLabels(next.fuse.Spec.NodeSelector, nil)).To(BeEmpty())
			g.Expect(validation.IsDNS1123Label(next.fuse.Spec.Volumes[2].Name)).To(BeEmpty())
			g.Expect(validation.IsValidLabelValue(wanted[*appsv1.StatefulSet](next).Name + "-0123456789")).To(BeEmpty())
			key := func(prefix string) string {
				if plain := prefix + seen.Key.Namespace + "-" + seen.Key.Name; len(plain) < 63 {
					return plain
				}
				return prefix + datasetUID
			}
			g.Expect(next.ID).To(Equal(key("")))
			g.Expect(next.fuse.Spec.NodeSelector).To(HaveKey(key("fluid.io/f-")))
		}
	}
}
