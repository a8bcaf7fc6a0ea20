package operation

import (
	"fmt"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
)

// Warnings names what a spec sets in vain.
func Warnings(o *Operation, settings plan.Settings) (warnings []string) {
	idle := func(set bool, path, why string) {
		if set {
			warnings = append(warnings, fmt.Sprintf("%s has no effect: %s", path, why))
		}
	}
	idle(o.Schedule != "" && !o.IsCron(), "spec.schedule", "spec.policy is not Cron")
	idle(o.TTLSecondsAfterFinished != nil && o.IsCron(), "spec.ttlSecondsAfterFinished", "a Cron operation never finishes")
	if o.RunAfter != nil {
		const at = "spec.runAfter.affinityStrategy."
		strategy := o.RunAfter.AffinityStrategy
		idle(strategy.DependOn != nil && strategy.Policy == "", at+"dependOn", "there is no policy")
		idle(len(strategy.Prefers) > 0 && strategy.Policy != fluid.AffinityPrefer, at+"prefers", "the policy is not Prefer")
		idle(len(strategy.Requires) > 0 && strategy.Policy != fluid.AffinityRequire, at+"requires", "the policy is not Require")
	}
	for _, label := range o.listedLabels() {
		idle(!recordable(label), fmt.Sprintf("%q in the annotation %s", label, annotationLabels), "it cannot be part of an annotation's name")
	}

	switch object := o.Object.(type) {
	case *fluid.DataLoad:
		idle(len(object.Spec.Options) > 0, "spec.options", "a load only reads the files")
	case *fluid.DataProcess:
		spec := object.Spec
		idle(spec.Dataset.SubPath != "" && spec.Dataset.MountPath == "", "spec.dataset.subPath", "there is no mountPath")
		job := spec.Processor.Job
		idle(spec.Processor.ServiceAccountName != "" && job != nil && job.PodSpec != nil && job.PodSpec.ServiceAccountName != "",
			"spec.processor.serviceAccountName", "the podSpec has its own")
	case *fluid.DataBackup:
		if user := object.Spec.RunAs; user != nil {
			idle(user.UserName != "", "spec.runAs.user", "only uid counts")
			idle(user.GroupName != "", "spec.runAs.group", "only gid counts")
		}
	case *fluid.DataMigrate:
		const why = "a migration runs the service's --mount-image"
		idle(object.Spec.Image != "", "spec.image", why)
		idle(object.Spec.ImageTag != "", "spec.imageTag", why)
		for _, e := range ends(object) {
			warnings = append(warnings, e.check(settings).Warnings...)
		}
	}
	return warnings
}
