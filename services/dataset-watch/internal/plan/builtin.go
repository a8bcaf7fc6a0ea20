package plan

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/mount/contract"
	"quintet.dev/services/dataset-watch/internal/source"
	"quintet.dev/shared/condition"
)

const (
	// portStatistics names the port on which a FUSE pod of the built-in profile answers.
	portStatistics = "stats"

	defaultCacheRoot = "/var/lib/quintet/cache"
	// annotationSources makes a FUSE pod stale when the mounts change, which rclone cannot follow.
	annotationSources = "quintet.dev/sources"
	// defaultDrain is how long a writable mount that is stopped may go on uploading.
	defaultDrain = 10 * time.Minute
)

var levelPath = specPath.Child("tieredstore", "levels").Index(0)

// BuiltInProfile returns the profile that the service keeps.
func BuiltInProfile(settings Settings) *fluid.ThinRuntimeProfile {
	return withBuiltInFields(&fluid.ThinRuntimeProfile{ObjectMeta: metav1.ObjectMeta{Name: BuiltInProfileName}}, settings)
}

// withBuiltInFields lays ours over a stored profile, to which an administrator may have
// added others. So a runtime neither waits for that object nor gets another shard's image.
func withBuiltInFields(stored *fluid.ThinRuntimeProfile, settings Settings) *fluid.ThinRuntimeProfile {
	profile := stored.DeepCopy()
	fuse := &profile.Spec.Fuse
	profile.Spec.FileSystemType = "fuse.rclone"
	fuse.Image, fuse.Command, fuse.NetworkMode = settings.MountImage, []string{Binary}, fluid.ContainerNetwork
	profile.Spec.ImagePullSecrets = firstList(settings.pullSecrets(), profile.Spec.ImagePullSecrets)
	return profile
}

func (s Settings) pullSecrets() []corev1.LocalObjectReference {
	var references []corev1.LocalObjectReference
	for _, name := range s.MountPullSecrets {
		references = append(references, corev1.LocalObjectReference{Name: name})
	}
	return references
}

func (s Settings) sourcePolicy() source.Policy {
	return source.Policy{LocalRoots: s.LocalRoots, AllowEnvAuth: s.AllowEnvAuth}
}

// builtIn reports whether the built-in profile serves the Dataset.
func (o *Observed) builtIn() bool {
	return IsBuiltIn(o.Runtime) && (o.Dataset == nil || !IsReference(o.Dataset))
}

// profileFor returns the profile that the runtime is laid over, or nil.
func (o *Observed) profileFor(settings Settings) *fluid.ThinRuntimeProfile {
	if !o.builtIn() {
		return o.Profile
	}
	return withBuiltInFields(cmp.Or(o.Profile, BuiltInProfile(settings)), settings)
}

// CacheBytes returns the size of the built-in cache on each node.
func CacheBytes(runtime *fluid.ThinRuntime) int64 {
	size, _ := cacheBytes(runtime.Spec)
	return size
}

func cacheBytes(spec fluid.ThinRuntimeSpec) (int64, *field.Error) {
	level, quota := firstLevel(spec), float64(contract.DefaultCacheBytes)
	if level.Quota != nil {
		quota = level.Quota.AsApproximateFloat64()
	}
	high, err := strconv.ParseFloat(cmp.Or(level.High, "1"), 64)
	switch {
	case err != nil || math.IsNaN(high) || high <= 0 || high > 1:
		return contract.DefaultCacheBytes, field.Invalid(levelPath.Child("high"), level.High, "give a fraction above 0 and at most 1, such as 0.9")
	case quota*high < 1 || quota >= math.MaxInt64:
		return contract.DefaultCacheBytes, field.Invalid(levelPath.Child("quota"), level.Quota.String(), "give a size above zero and below 8Ei, such as 10Gi")
	}
	return int64(quota * high), nil
}

func firstLevel(spec fluid.ThinRuntimeSpec) fluid.Level {
	if levels := spec.TieredStore.Levels; len(levels) > 0 {
		return levels[0]
	}
	return fluid.Level{}
}

// drainLimit returns how long uploads may hold up a deletion, if the runtime bounds that.
func drainLimit(spec fluid.ThinRuntimeSpec) (time.Duration, bool) {
	policy := spec.Management.CleanCachePolicy
	if policy == nil {
		return 0, false
	}
	each, attempts := *cmp.Or(policy.GracePeriodSeconds, new(int32(60))), *cmp.Or(policy.MaxRetryAttempts, new(int32(3)))
	return time.Duration(min(int64(max(each, 0))*int64(max(attempts, 1)), math.MaxInt32)) * time.Second, true
}

// validateBuiltIn returns what the built-in profile cannot do of a runtime's spec.
func validateBuiltIn(spec fluid.ThinRuntimeSpec) field.ErrorList {
	_, errs := source.MountFlags(specPath.Child("fuse", "options"), spec.Fuse.Options)
	if _, err := cacheBytes(spec); err != nil {
		errs = append(errs, err)
	}
	if root := firstLevel(spec).Path; strings.Contains(root, ",") {
		errs = append(errs, field.Invalid(levelPath.Child("path"), root, "the built-in profile has one cache folder; give one path"))
	}
	return append(errs, validateUser(specPath.Child("runAs"), spec.RunAs)...)
}

func validateUser(at *field.Path, user *fluid.User) field.ErrorList {
	if user != nil && (min(user.UID, user.GID) < 0 || max(user.UID, user.GID) > math.MaxInt32) {
		return field.ErrorList{field.Invalid(at, fmt.Sprintf("%d:%d", user.UID, user.GID), "give a uid and a gid from 0 to 2147483647")}
	}
	return nil
}

// checkSources says what the built-in profile makes of a Dataset.
func checkSources(dataset *fluid.Dataset, settings Settings) source.Report {
	report := source.Check(dataset, settings.sourcePolicy())
	report.Errors = append(report.Errors, validateUser(specPath.Child("owner"), dataset.Spec.Owner)...)
	return report
}

// prepareBuiltIn checks the inputs, and fills the merged spec with what the supervisor needs.
func (b *builder) prepareBuiltIn() error {
	report := checkSources(b.Dataset, b.settings)
	if err := cmp.Or(invalid(ReasonInvalidMount, report.Errors), invalid(ReasonInvalidRuntime, validateBuiltIn(b.spec))); err != nil {
		return err
	}
	for _, volume := range report.Volumes {
		// It need not be bound: some classes wait for the FUSE pod.
		if volume.Claim != "" && !slices.Contains(b.SourceClaims, volume.Claim) {
			return condition.Waiting(ReasonSourceNotReady, "spec.mounts: there is no PersistentVolumeClaim %s in namespace %s; create it", volume.Claim, b.Key.Namespace)
		}
	}
	b.sourceVolumes = report.Volumes

	// Datasets may share a root, and two processes on one cache corrupt it.
	level := firstLevel(b.spec)
	level.Path = path.Join(cmp.Or(level.Path, defaultCacheRoot), b.Key.Namespace, b.Key.Name)
	b.spec.TieredStore.Levels = []fluid.Level{level}

	fuse := &b.spec.Fuse
	if fuse.ImageTag != "" && fuse.Image == b.settings.MountImage {
		fuse.Image = repository(fuse.Image)
	}
	fuse.Ports = lastOfEach(func(p corev1.ContainerPort) string { return cmp.Or(p.Name, fmt.Sprint(p.ContainerPort, p.Protocol)) },
		[]corev1.ContainerPort{{Name: portStatistics, ContainerPort: contract.Port}}, fuse.Ports)
	fuse.ReadinessProbe = cmp.Or(fuse.ReadinessProbe, &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: contract.ReadyPath, Port: intstr.FromString(portStatistics)}},
		PeriodSeconds: 5,
	})
	fuse.Args = append(b.mountOptions().Args(), fuse.Args...)
	fuse.PodMetadata.Annotations = overlay(fuse.PodMetadata.Annotations, map[string]string{annotationSources: source.Fingerprint(b.Dataset)})
	return nil
}

func (b *builder) mountOptions() contract.Options {
	autoSync := b.spec.Management.MetadataSyncPolicy.AutoSync
	options := contract.Options{
		CacheDir: firstLevel(b.spec).Path, CacheBytes: CacheBytes(b.Runtime), AllowEnvAuth: b.settings.AllowEnvAuth,
		Count: autoSync != nil && *autoSync, NoMetrics: b.spec.DisablePrometheus,
	}
	if port := b.spec.Fuse.Ports[0].ContainerPort; port != contract.Port {
		options.Port = port
	}
	if user := cmp.Or(b.Dataset.Spec.Owner, b.spec.RunAs); user != nil {
		options.UID, options.GID = &user.UID, &user.GID
	}
	return options
}

// repository returns an image's name with no tag or digest.
func repository(image string) string {
	name, _, _ := strings.Cut(image, "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		return name[:colon]
	}
	return name
}

func (b *builder) completeBuiltInPod(pod *corev1.PodSpec) {
	pod.AutomountServiceAccountToken = new(false)
	pod.Containers[0].TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	if limit, bounded := drainLimit(b.spec); bounded {
		pod.TerminationGracePeriodSeconds = new(int64(limit.Seconds()))
	} else if !b.readOnly() {
		pod.TerminationGracePeriodSeconds = new(int64(defaultDrain.Seconds()))
	}
	addVolume(pod, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}},
		corev1.VolumeMount{Name: "run", MountPath: contract.RunDir})
	AddSourceVolumes(pod, b.sourceVolumes, b.settings)
}

// AddSourceVolumes gives a pod's first container the folders of local:// and pvc:// sources
// that have passed the checks.
func AddSourceVolumes(pod *corev1.PodSpec, volumes []source.Volume, settings Settings) {
	for _, volume := range volumes {
		mount := corev1.VolumeMount{Name: volume.Name, MountPath: volume.MountPath, SubPath: volume.SubPath, ReadOnly: volume.ReadOnly}
		if volume.Claim != "" {
			// One volume a claim: the kubelet never starts a pod that has a CSI claim twice.
			mount.Name = fit("claim-"+volume.Claim, "", 60)
			addVolume(pod, corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: volume.Claim}}, mount)
			continue
		}
		// A hostPath follows any link that a writer has left on the way. A subPath cannot leave its volume.
		root := outermostRoot(volume.HostPath, settings.LocalRoots)
		mount.SubPath = strings.TrimPrefix(strings.TrimPrefix(volume.HostPath, root), "/")
		addVolume(pod, corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: root, Type: new(corev1.HostPathDirectory)}}, mount)
	}
}

func outermostRoot(file string, roots []string) string {
	outermost := file
	for _, root := range roots {
		if isUnder(outermost, []string{root}) {
			outermost = path.Clean(root)
		}
	}
	return outermost
}

// SourceClaimNames returns the claims that a Dataset's pvc:// mounts name.
func SourceClaimNames(dataset *fluid.Dataset) []string {
	var names []string
	for _, mount := range dataset.Spec.Mounts {
		if rest, ok := strings.CutPrefix(mount.MountPoint, schemeClaim); ok {
			name, _, _ := strings.Cut(rest, "/")
			names = append(names, name)
		}
	}
	return names
}

// volumeAffinity limits a volume to the nodes that can mount it, or is nil. The built-in
// cache is where the FUSE pod is, so the Dataset's affinity counts too.
func (b *builder) volumeAffinity() *corev1.VolumeNodeAffinity {
	pod := corev1.PodSpec{NodeSelector: b.spec.Fuse.NodeSelector}
	if nodes := b.Dataset.Spec.NodeAffinity; b.builtIn() && nodes != nil && nodes.Required != nil && len(nodes.Required.NodeSelectorTerms) > 0 {
		pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: nodes.Required}}
	}
	if affinity := cacheAffinity(pod); affinity != nil {
		return &corev1.VolumeNodeAffinity{Required: affinity.RequiredDuringSchedulingIgnoredDuringExecution}
	}
	return nil
}

// servesNobody reports whether a FUSE pod of the built-in profile is not up, and all that
// use its node still wait for it. They would wait for ever if they kept it from being replaced.
func (o *Observed) servesNobody(fuse *corev1.Pod) bool {
	return o.builtIn() && !isReady(fuse) && !slices.ContainsFunc(o.mounters(), func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName == fuse.Spec.NodeName && pod.Status.Phase != corev1.PodPending
	})
}
