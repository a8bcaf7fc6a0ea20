package operation

import (
	"cmp"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/condition"
)

const (
	volumeScripts = "script-cm-vol"
	scriptKey     = "preprocess.sh"
	scriptPath    = "/fluid-scripts/" + scriptKey
)

func (o *Operation) scriptsName() string {
	return fit(o.GetName(), "-processor-scripts", validation.DNS1123SubdomainMaxLength)
}

// scripts returns the ConfigMap of a DataProcess that has a script, and otherwise nil.
func (o *Operation) scripts() *corev1.ConfigMap {
	process, ok := o.Object.(*fluid.DataProcess)
	if !ok || process.Spec.Processor.Script == nil {
		return nil
	}
	return &corev1.ConfigMap{ObjectMeta: o.childMeta(o.scriptsName(), "scripts"), Data: map[string]string{scriptKey: process.Spec.Processor.Script.Source}}
}

// ownPod returns the pod as its author wrote it, without the Dataset.
func (o *Operation) ownPod(processor fluid.Processor) *corev1.PodSpec {
	if processor.Script == nil {
		return processor.Job.PodSpec.DeepCopy()
	}
	script := processor.Script.DeepCopy()
	image := script.Image
	if script.ImageTag != "" {
		image += ":" + script.ImageTag
	}
	return &corev1.PodSpec{
		RestartPolicy: script.RestartPolicy,
		Containers: []corev1.Container{{
			Name: "script-processor", Image: image, ImagePullPolicy: script.ImagePullPolicy, Command: script.Command, Args: []string{scriptPath},
			Env: script.Env, Resources: script.Resources,
			VolumeMounts: append(script.VolumeMounts, corev1.VolumeMount{Name: volumeScripts, MountPath: scriptPath, SubPath: scriptKey}),
		}},
		Volumes: append(script.Volumes, corev1.Volume{Name: volumeScripts, VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
			LocalObjectReference: corev1.LocalObjectReference{Name: o.scriptsName()},
			// With no command, an image may run the script by its #! line.
			DefaultMode: new(int32(0o555)),
		}}}),
	}
}

func (o *Operation) processPod(process *fluid.DataProcess) *corev1.PodSpec {
	pod, dataset := o.ownPod(process.Spec.Processor), process.Spec.Dataset
	pod.RestartPolicy = cmp.Or(pod.RestartPolicy, corev1.RestartPolicyNever)
	pod.ServiceAccountName = cmp.Or(pod.ServiceAccountName, process.Spec.Processor.ServiceAccountName)
	if dataset.MountPath == "" {
		return pod
	}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: volumeDataset, VolumeSource: claimSource(dataset.Name)})
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			containers[i].VolumeMounts = append(containers[i].VolumeMounts, datasetMount(dataset.MountPath, dataset.SubPath))
		}
	}
	return pod
}

func (o *Operation) processFault(process *fluid.DataProcess) error {
	processor, mountPath := process.Spec.Processor, process.Spec.Dataset.MountPath
	switch {
	case processor.Script != nil && processor.Job != nil:
		return condition.Invalid(ReasonTwoProcessors, "spec.processor has both a script and a job; remove one")
	case processor.Script == nil && (processor.Job == nil || processor.Job.PodSpec == nil):
		return condition.Invalid(ReasonNoProcessor, "spec.processor has neither a script nor a job with a podSpec; add one")
	case processor.Script != nil && processor.Script.Image == "":
		return condition.Invalid(ReasonInvalid, "spec.processor.script.image is empty; name the image that runs the script")
	}
	pod := o.ownPod(processor)
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, mount := range container.VolumeMounts {
			if mountPath != "" && path.Clean(mount.MountPath) == path.Clean(mountPath) {
				return condition.Invalid(ReasonMountConflict, "spec.dataset.mountPath: container %s already has the volume %s at %s; choose another path",
					container.Name, mount.Name, mountPath)
			}
		}
	}
	return nil
}
