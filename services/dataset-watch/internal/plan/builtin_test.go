package plan

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/condition"
)

const bucket = "mounts: [{name: a, mountPoint: 's3://bucket/a'}]"

// withBuiltIn takes the insides of two specs. The profile's object does not exist.
func withBuiltIn(dataset, runtime string) *Observed {
	seen := specs{dataset: "{" + dataset + "}", runtime: "{profileName: '', " + runtime + "}"}.observed()
	seen.Profile, seen.SourceClaims = nil, []string{"source"}
	return seen
}

func beProblem(reason, message string) types.GomegaMatcher {
	return WithTransform(condition.AsProblem, And(Not(BeNil()), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message))))
}

func TestBuiltInPod(t *testing.T) {
	const owner, writable = ", owner: {uid: 1, gid: 2}", ", accessModes: [ReadOnlyMany, ReadWriteMany]"
	args := func(all ...any) types.GomegaMatcher {
		return HaveField("Containers", HaveExactElements(HaveField("Args", ContainElements(all...))))
	}
	grace := func(seconds int) types.GomegaMatcher {
		return HaveField("TerminationGracePeriodSeconds", HaveValue(BeEquivalentTo(seconds)))
	}
	for name, tc := range map[string]struct {
		dataset, runtime string
		want             types.GomegaMatcher
	}{
		"has a cache of its own on the node": {"", "", And(
			args("mount", "--cache-dir=/var/lib/quintet/cache/ns/d", "--cache-bytes=10737418240"),
			HaveField("Volumes", ContainElement(corev1.Volume{Name: "cache-dir", VolumeSource: hostFolder("/var/lib/quintet/cache/ns/d")})))},
		"has no token and no host network":  {"", "", And(HaveField("AutomountServiceAccountToken", HaveValue(BeFalse())), HaveField("HostNetwork", false))},
		"sizes the cache by quota and high": {"", "tieredstore: {levels: [{path: /ssd, quota: 2Ki, high: '0.5'}]}", args("--cache-dir=/ssd/ns/d", "--cache-bytes=1024")},
		"takes runAs":                       {"", "runAs: {uid: 3, gid: 4}", args("--uid=3", "--gid=4")},
		"prefers the Dataset's owner":       {owner, "runAs: {uid: 3, gid: 4}", args("--uid=1", "--gid=2")},
		"counts, with no metrics":           {"", "disablePrometheus: true, management: {metadataSyncPolicy: {autoSync: true}}", args("--count", "--no-metrics")},
		"listens where the port stats says": {"", "fuse: {ports: [{name: stats, containerPort: 9000}]}", args("--port=9000")},
		"may write if any mode does": {writable, "", And(grace(600),
			HaveField("Containers", HaveExactElements(HaveField("Env", Not(ContainElement(HaveField("Name", envMountOptions)))))))},
		"uploads for as long as the policy says": {writable, "management: {cleanCachePolicy: {gracePeriodSeconds: 5, maxRetryAttempts: 4}}", grace(20)},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(wanted[*appsv1.DaemonSet](mustPlan(t, withBuiltIn(bucket+tc.dataset, tc.runtime))).Spec.Template.Spec).To(tc.want)
		})
	}
}

func TestBuiltInImage(t *testing.T) {
	g, settings := NewWithT(t), DefaultSettings()
	settings.MountImage, settings.MountPullSecrets = "registry:5000/mount:v2@sha256:ab", []string{"pull"}
	for runtime, want := range map[string]string{"": settings.MountImage, "fuse: {imageTag: v3}": "registry:5000/mount:v3", "fuse: {image: mine}": "mine"} {
		seen := withBuiltIn(bucket, runtime)
		seen.Profile = parse("{spec: {fuse: {image: another-shards, env: [{name: HTTPS_PROXY, value: proxy}]}}}", BuiltInProfile(settings))
		next, err := Runtime(seen, settings)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(next.fuse.Spec.Containers[0]).To(And(HaveField("Image", want), HaveField("Env", ContainElement(HaveField("Name", "HTTPS_PROXY")))))
		g.Expect(next.fuse.Spec.ImagePullSecrets).To(ConsistOf(HaveField("Name", "pull")))
	}
}

func TestBuiltInSourcesCannotLeaveTheirVolumes(t *testing.T) {
	g, settings := NewWithT(t), DefaultSettings()
	settings.LocalRoots = []string{"/mnt/team", "/mnt/", "/data"}
	seen := withBuiltIn("mounts: [{name: a, mountPoint: 'local:///mnt/team/link'}, {name: b, mountPoint: 'pvc://source/b'}, {name: c, mountPoint: 'pvc://source'}]", "")
	next, err := Runtime(seen, settings)
	g.Expect(err).NotTo(HaveOccurred())
	mounts := next.fuse.Spec.Containers[0].VolumeMounts
	g.Expect(mounts[len(mounts)-3:]).To(And(HaveEach(HaveField("ReadOnly", true)),
		HaveExactElements(HaveField("SubPath", "team/link"), HaveField("SubPath", "b"), HaveField("SubPath", ""))))
	volumes := next.fuse.Spec.Volumes
	g.Expect(volumes[len(volumes)-2:]).To(HaveExactElements(HaveField("HostPath.Path", "/mnt"), HaveField("PersistentVolumeClaim.ClaimName", "source")))
	g.Expect(next.Edits).To(BeEmpty(), "the source claim gets no label")
}

func TestBuiltInKeepsSecretsOutOfItsObjects(t *testing.T) {
	next := mustPlan(t, withBuiltIn(bucket+`, sharedEncryptOptions: [{name: aws.accessKeyId, valueFrom: {secretKeyRef: {name: keys, key: a}}},
		{name: aws.secretKey, valueFrom: {secretKeyRef: {name: keys, key: b}}}]`, ""))
	NewWithT(t).Expect(json.Marshal(next.Objects)).To(And(ContainSubstring("/etc/fluid/secrets/keys/b"), Not(ContainSubstring("secret-b"))))
}

func TestBuiltInRefuses(t *testing.T) {
	for name, tc := range map[string]struct{ dataset, runtime, reason, message string }{
		"a host path outside the roots": {"mounts: [{mountPoint: 'local:///etc'}]", "", ReasonInvalidMount, "--local-roots"},
		"a host volume":                 {"mounts: [{mountPoint: 's3://b', options: {fluid.fuse.hostvolume: /mnt}}]", "", ReasonInvalidMount, "fluid.fuse.hostvolume"},
		"an unknown scheme":             {"mounts: [{mountPoint: 'nfs://a/b'}]", "", ReasonInvalidMount, "spec.mounts[0].mountPoint"},
		"a negative owner":              {bucket + ", owner: {uid: -1}", "", ReasonInvalidMount, "spec.owner"},
		"a missing claim":               {"mounts: [{mountPoint: 'pvc://other/a'}]", "", ReasonSourceNotReady, "PersistentVolumeClaim other"},
		"a flag that is not allowed":    {bucket, "fuse: {options: {rc-no-auth: ''}}", ReasonInvalidRuntime, "spec.fuse.options[rc-no-auth]"},
		"a high above one":              {bucket, "tieredstore: {levels: [{high: '95'}]}", ReasonInvalidRuntime, "levels[0].high"},
		"a high that is no number":      {bucket, "tieredstore: {levels: [{high: 'NaN'}]}", ReasonInvalidRuntime, "levels[0].high"},
		"an empty quota":                {bucket, "tieredstore: {levels: [{quota: '0'}]}", ReasonInvalidRuntime, "levels[0].quota"},
		"two cache paths":               {bucket, "tieredstore: {levels: [{path: '/a,/b'}]}", ReasonInvalidRuntime, "levels[0].path"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(Runtime(withBuiltIn(tc.dataset, tc.runtime), DefaultSettings())).Error().To(beProblem(tc.reason, tc.message))
		})
	}
}

func TestBuiltInVolumeHasBothAffinities(t *testing.T) {
	const affinity = bucket + ", nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a}]}, {matchExpressions: [{key: b}]}]}}"
	term := func(key string) types.GomegaMatcher {
		return HaveField("MatchExpressions", HaveExactElements(HaveField("Key", key), HaveField("Key", "disk")))
	}
	g := NewWithT(t)
	volume := wanted[*corev1.PersistentVolume](mustPlan(t, withBuiltIn(affinity, "fuse: {nodeSelector: {disk: ssd}}")))
	g.Expect(volume.Spec.NodeAffinity.Required.NodeSelectorTerms).To(HaveExactElements(term("a"), term("b")))
	g.Expect(volume.Spec.CSI.VolumeAttributes).To(HaveKeyWithValue("mount_type", "fuse.rclone"))
	g.Expect(wanted[*corev1.PersistentVolume](mustPlan(t, specs{dataset: "{" + affinity + "}"}.observed())).Spec.NodeAffinity).To(BeNil())
}

func TestBuiltInReplacesAPodWhoseSourcesChanged(t *testing.T) {
	for name, tc := range map[string]struct {
		policy   fluid.FuseCleanPolicy
		user     corev1.PodPhase
		ready    bool
		replaced bool
	}{
		"at once if it is idle":                   {ready: true, replaced: true},
		"unless the node plugin is to remove it":  {policy: fluid.CleanOnFuseChanged, ready: true},
		"not under a running pod":                 {user: corev1.PodRunning},
		"not while it may serve init containers":  {user: corev1.PodPending, ready: true},
		"if it is down and its users wait for it": {user: corev1.PodPending, replaced: true},
	} {
		t.Run(name, func(t *testing.T) {
			seen := settle(t, withBuiltIn(bucket, ""))
			fuse := fusePodOn(seen, "n1")
			if !tc.ready {
				fuse.Status.Conditions = nil
			}
			seen.Dataset.Spec.Mounts[0].MountPoint, seen.Runtime.Spec.Fuse.CleanPolicy = "s3://other", tc.policy
			settle(t, seen).Pods = []corev1.Pod{fuse}
			if tc.user != "" {
				seen.Pods = append(seen.Pods, appPod("ns", "d", "n1"))
				seen.Pods[1].Status.Phase = tc.user
			}
			replaced := len(mustPlan(t, seen).Delete) == 1
			NewWithT(t).Expect(replaced).To(Equal(tc.replaced))
		})
	}
}

func TestAutoRuntime(t *testing.T) {
	const spec = "spec: {" + bucket + "}"
	g := NewWithT(t)
	dataset := func(text string) *fluid.Dataset {
		return parse("{"+text+"}", &fluid.Dataset{ObjectMeta: metav1.ObjectMeta{Name: "d", Namespace: "ns", UID: datasetUID}})
	}
	runtime := AutoRuntime(dataset(spec))
	g.Expect(runtime).To(And(HaveField("Name", "d"), HaveField("Spec.ProfileName", BuiltInProfileName)))
	g.Expect(metav1.IsControlledBy(runtime, dataset(spec))).To(BeTrue())

	for text, why := range map[string]string{
		"spec: {}": "does not serve",
		"spec: {mounts: [{name: a, mountPoint: 's3://b'}, {name: b, mountPoint: 'nfs://b'}]}": "does not serve",
		"metadata: {annotations: {quintet.dev/auto-runtime: 'false'}}, " + spec:               "auto-runtime is false",
		"metadata: {labels: {fluid.io/dataset-id: ns-d}}, " + spec:                            "any more",
	} {
		g.Expect(AutoRuntime(dataset(text))).To(BeNil(), text)
		g.Expect(WithoutRuntime(dataset(text), "")).To(beProblem(ReasonNoRuntime, why))
	}
}
