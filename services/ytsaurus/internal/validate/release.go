package validate

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
)

// Chyt checks a release by itself.
func Chyt(chyt *ytv1.Chyt) field.ErrorList {
	longest := "release"
	if ptr.Deref(chyt.Spec.CreatePublicClique, false) {
		longest = "ch-public"
	}
	return release(chyt.Name, chyt.Spec.Ytsaurus, "yt-chyt-"+chyt.Name+"-init-job-"+longest)
}

// Spyt checks a release by itself.
func Spyt(spyt *ytv1.Spyt) field.ErrorList {
	return release(spyt.Name, spyt.Spec.Ytsaurus, "yt-spyt-"+spyt.Name+"-init-job-spyt-environment")
}

func release(name string, cluster *corev1.LocalObjectReference, job string) field.ErrorList {
	var errs field.ErrorList
	if cluster == nil || cluster.Name == "" {
		errs = append(errs, field.Required(specPath.Child("ytsaurus", "name"), "name the Ytsaurus in this namespace to install into"))
	}
	// Kubernetes puts a Job's name into a label of its pods.
	if over := len(job) - validation.LabelValueMaxLength; over > 0 {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), name, fmt.Sprintf("it is too long for the name of Job %s; use at most %d characters", job, len(name)-over)))
	}
	return errs
}
