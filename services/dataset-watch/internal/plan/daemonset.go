package plan

import (
	"maps"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/source"
	"quintet.dev/shared/condition"
)

const (
	volumeConfig    = "thin-conf"
	envMountOptions = "MOUNT_OPTIONS"

	// ConditionFusesUpToDate is false while a FUSE pod runs an older template.
	ConditionFusesUpToDate = "FusesUpToDate"
)

func secretVolumeName(secret string) string {
	return fit("thin-fuseconfig-"+secret, "", validation.DNS1123LabelMaxLength)
}

func (o *Observed) ownDaemonSet() *appsv1.DaemonSet {
	if o.DaemonSet != nil && o.Owns(o.DaemonSet) {
		return o.DaemonSet
	}
	return nil
}

func (b *builder) fuseSelector() *metav1.LabelSelector {
	if live := b.ownDaemonSet(); live != nil {
		return b.selector(roleFuse, live.Spec.Selector)
	}
	return b.selector(roleFuse, nil)
}

func (b *builder) readOnly() bool {
	if b.builtIn() {
		return !source.Writable(b.Dataset.Spec.AccessModes, b.Dataset.Spec.Mounts)
	}
	return slices.Contains(accessModes(b.Dataset), corev1.ReadOnlyMany)
}

func (b *builder) planDaemonSet() error {
	template, err := b.fuseTemplate()
	if err != nil {
		return err
	}
	b.plan.fuse = template
	b.plan.UpToDate = condition.True(ConditionFusesUpToDate, "UpToDate", "")
	hash := stamp(template)
	// After the stamp: a pod that has the same folder as a plain host path is not stale.
	b.confineHostVolumes(&template.Spec)
	want := &appsv1.DaemonSet{
		ObjectMeta: b.childMeta(DaemonSetName(b.Key.Name), b.fuseSelector()),
		Spec: appsv1.DaemonSetSpec{
			Selector: b.fuseSelector(), Template: *template,
			// Restarting a FUSE pod breaks every open file on its node.
			UpdateStrategy: appsv1.DaemonSetUpdateStrategy{Type: appsv1.OnDeleteDaemonSetStrategyType},
		},
	}
	live := b.ownDaemonSet()
	if live == nil {
		b.write(want, nil)
		return nil
	}
	if isHeld(live, &live.Spec.Template, hash) {
		b.plan.Edits = append(b.plan.Edits, edit(live, func(set *appsv1.DaemonSet) {
			hold(&set.ObjectMeta, want.ObjectMeta, hash)
			set.Spec.UpdateStrategy = want.Spec.UpdateStrategy
		}))
		return nil
	}

	busy := b.busyNodes()
	if len(busy) > 0 {
		// A narrower selector evicts pods whatever the strategy, so it waits for an idle volume.
		want.Spec.Template.Spec.NodeSelector = maps.Clone(template.Spec.NodeSelector)
		maps.DeleteFunc(want.Spec.Template.Spec.NodeSelector, func(key, value string) bool {
			was, ok := live.Spec.Template.Spec.NodeSelector[key]
			return key != b.fuseNodeLabel() && (!ok || was != value)
		})
		b.plan.Felt.SelectorWaits = len(want.Spec.Template.Spec.NodeSelector) < len(template.Spec.NodeSelector)
	}
	b.write(want, live)
	b.replaceStalePods(live, hash, busy)
	return nil
}

func (b *builder) replaceStalePods(live *appsv1.DaemonSet, hash string, busy map[string]bool) {
	// A pod deleted before the DaemonSet's controller has the template would come back stale.
	settled := live.Spec.Template.Annotations[annotationRendered] == hash && live.Status.ObservedGeneration >= live.Generation
	var kept []string
	for _, pod := range b.FusePods() {
		switch {
		case pod.Annotations[annotationRendered] == hash:
		case busy[pod.Spec.NodeName] && !b.servesNobody(pod):
			kept = append(kept, pod.Spec.NodeName)
			b.plan.Felt.Kept = append(b.plan.Felt.Kept, pod)
		case b.spec.Fuse.CleanPolicy == fluid.CleanOnFuseChanged && !busy[pod.Spec.NodeName]:
			// The node plugin takes the label off such a node, if it still finds the pod stale.
			b.plan.Felt.Retired = append(b.plan.Felt.Retired, pod)
		default:
			b.plan.Felt.Replaced = append(b.plan.Felt.Replaced, pod)
			if settled {
				b.plan.remove(pod)
			}
		}
	}
	if len(kept) > 0 {
		b.plan.UpToDate = condition.False(ConditionFusesUpToDate, ReasonInUse,
			"the FUSE pods on %s run an older template; each is replaced once no pod on its node uses the dataset", condition.Names(kept))
	}
}

// fuseNodeLabel keeps the key that an existing DaemonSet selects by, which nodes already have.
func (b *builder) fuseNodeLabel() string {
	own := b.names.label(prefixFuse)
	if live := b.ownDaemonSet(); live != nil && live.Spec.Template.Spec.NodeSelector[own] == "" {
		for _, key := range slices.Sorted(maps.Keys(live.Spec.Template.Spec.NodeSelector)) {
			if _, users := b.spec.Fuse.NodeSelector[key]; strings.HasPrefix(key, prefixFuse) && !users {
				return key
			}
		}
	}
	return own
}

func (b *builder) fuseTemplate() (*corev1.PodTemplateSpec, error) {
	fuse, target := b.spec.Fuse, b.target()
	template := b.podTemplate(roleFuse, fuse.ThinComponentSpec, fuse.PodMetadata, b.labels(b.fuseSelector()))
	pod := &template.Spec
	pod.NodeSelector = overlay(fuse.NodeSelector, map[string]string{b.fuseNodeLabel(): "true"})
	pod.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	pod.PriorityClassName = "system-node-critical"
	pod.HostPID, _ = hostPID(b.Runtime)

	container := &pod.Containers[0]
	container.Command, container.Args, container.Env = fuse.Command, fuse.Args, b.fuseEnv()
	container.SecurityContext.RunAsUser, container.SecurityContext.RunAsGroup = new(int64(0)), new(int64(0))
	container.Lifecycle = fuse.Lifecycle
	if container.Lifecycle.PreStop == nil {
		container.Lifecycle.PreStop = &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"umount", target}}}
	}

	addVolume(pod, hostFolder(path.Dir(target)),
		corev1.VolumeMount{Name: "thin-fuse-mount", MountPath: path.Dir(target), MountPropagation: new(corev1.MountPropagationBidirectional)})
	// Only a folder follows changes to the config. Images from before Fluid 1.0.1 read the single file.
	addVolume(pod, b.configSource(), corev1.VolumeMount{Name: volumeConfig, MountPath: "/etc/fluid/config", ReadOnly: true})
	addVolume(pod, b.configSource(), corev1.VolumeMount{Name: volumeConfig, MountPath: "/etc/fluid/" + configKey, SubPath: configKey, ReadOnly: true})
	for _, mount := range b.secretMounts {
		addVolume(pod, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: mount.secret}},
			corev1.VolumeMount{Name: mount.volume, MountPath: path.Join(secretsDir, mount.folder), ReadOnly: true})
	}
	if b.builtIn() {
		b.completeBuiltInPod(pod)
		return template, nil
	}
	return template, b.addHostVolumes(pod)
}

func (b *builder) configSource() corev1.VolumeSource {
	name, mode := ConfigName(b.Key.Name), new(int32(0o444))
	if b.configInSecret() {
		return corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name, DefaultMode: mode}}
	}
	return corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}, DefaultMode: mode}}
}

func (b *builder) fuseEnv() []corev1.EnvVar {
	last := []corev1.EnvVar{{Name: "MOUNT_POINT", Value: b.target()}}
	var options []string
	for key, value := range b.spec.Fuse.Options {
		if value != "" {
			key += "=" + value
		}
		options = append(options, key)
	}
	if b.readOnly() {
		options = append(options, "ro")
	}
	if len(options) > 0 {
		slices.Sort(options)
		last = append(last, corev1.EnvVar{Name: envMountOptions, Value: strings.Join(slices.Compact(options), ",")})
	}
	return joinEnv([]corev1.EnvVar{
		{Name: "FLUID_RUNTIME_TYPE", Value: RuntimeType},
		{Name: "FLUID_RUNTIME_NS", Value: b.Key.Namespace},
		{Name: "FLUID_RUNTIME_NAME", Value: b.Key.Name},
	}, b.spec.Fuse.Env, last)
}
