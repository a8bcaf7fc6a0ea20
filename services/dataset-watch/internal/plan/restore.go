package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/source"
	"quintet.dev/services/dataset-watch/internal/work"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// The controller can read neither a claim nor a node's disk. So a pod reads the backup that
// spec.dataRestoreLocation names, and leaves the totals as its termination message.

const (
	// ConditionRestored is on a Dataset, and false, while it lacks the totals of its backup.
	ConditionRestored = "Restored"

	roleRestore = "thin-restore"
	// restoreUser is the distroless images' unprivileged user.
	restoreUser = 65532
)

var restorePath = specPath.Child("dataRestoreLocation")

// backupVolume returns the folder that a Dataset's dataRestoreLocation names.
func backupVolume(dataset *fluid.Dataset, settings Settings) (source.Volume, *field.Error) {
	location, at := dataset.Spec.DataRestoreLocation, restorePath.Child("path")
	if !strings.HasPrefix(location.Path, schemeClaim) && !strings.HasPrefix(location.Path, "local://") {
		return source.Volume{}, field.Invalid(at, location.Path, "write pvc://CLAIM/FOLDER or local:///FOLDER, as in the DataBackup's backupPath")
	}
	report := source.CheckMount(restorePath, fluid.Mount{MountPoint: location.Path, Path: "/", ReadOnly: true}, settings.sourcePolicy())
	if len(report.Errors) > 0 {
		return source.Volume{}, field.Invalid(at, location.Path, report.Errors[0].Detail)
	}
	volume := report.Volumes[0]
	switch {
	case volume.Claim == dataset.Name:
		return volume, field.Invalid(at, location.Path, "this is the Dataset's own claim; keep the backup in another")
	case volume.Claim == "" && len(validation.IsDNS1123Subdomain(location.NodeName)) > 0:
		return volume, field.Invalid(restorePath.Child("nodeName"), location.NodeName, "name the node in the DataBackup's status.infos")
	}
	return volume, nil
}

// restorerName changes with the location, so an edit gets a new pod.
func (o *Observed) restorerName() string {
	location := cmp.Or(o.Dataset.Spec.DataRestoreLocation, &fluid.DataRestoreLocation{})
	return fit(o.Key.Name, fmt.Sprintf("-restore-%.3x", sha256.Sum256([]byte(location.NodeName+" "+location.Path))), validation.DNS1123LabelMaxLength)
}

func (o *Observed) restorers() (current *corev1.Pod, all []*corev1.Pod) {
	for i := range o.Pods {
		if pod := &o.Pods[i]; pod.Labels["role"] == roleRestore && o.Runtime != nil && metav1.IsControlledBy(pod, o.Runtime) {
			all = append(all, pod)
			if pod.Name == o.restorerName() {
				current = pod
			}
		}
	}
	return current, all
}

func lastWords(pod *corev1.Pod) string {
	if statuses := pod.Status.ContainerStatuses; len(statuses) > 0 && statuses[0].State.Terminated != nil {
		return strings.TrimSpace(statuses[0].State.Terminated.Message)
	}
	return ""
}

// restoredTotals returns ufsTotal and fileNum as the backup has them, once it has been read.
func (o *Observed) restoredTotals() (size, files string) {
	if pod, _ := o.restorers(); pod != nil {
		if totals, ok := work.ParseTotals(lastWords(pod)); ok {
			return formatSize(float64(totals.Bytes)), strconv.FormatInt(totals.Files, 10)
		}
	}
	return "", ""
}

// planRestore never holds up the Dataset, whose files can be read without their totals.
func (b *builder) planRestore() {
	// The pod goes only once its result is in the stored status.
	wanted := b.Dataset.Spec.DataRestoreLocation != nil && b.Dataset.Status.UfsTotal == ""
	current, all := b.restorers()
	for _, pod := range all {
		if !wanted || pod != current {
			b.plan.remove(pod)
		}
	}
	if size, _ := b.totals(); !wanted || size != "" {
		return
	}
	volume, err := backupVolume(b.Dataset, b.settings)
	state := condition.False(ConditionRestored, "Restoring", "pod %s is to read the backup; if this lasts, see its events", b.restorerName())
	switch {
	case err != nil:
		state = condition.False(ConditionRestored, "InvalidLocation", "%v", err)
	case current == nil:
		b.plan.Objects = append(b.plan.Objects, apply.Object{Object: b.restorer(volume), Once: true})
	case current.Status.Phase == corev1.PodFailed || current.Status.Phase == corev1.PodSucceeded:
		state = condition.False(ConditionRestored, "RestoreFailed", "pod %s found no totals (%.500s); delete it to try again", current.Name, cmp.Or(lastWords(current), "see its log"))
	}
	b.plan.Restored = &state
}

func (b *builder) restorer(backup source.Volume) *corev1.Pod {
	user := cmp.Or(b.spec.RunAs, &fluid.User{UID: restoreUser, GID: restoreUser})
	pod := &corev1.Pod{
		ObjectMeta: b.childMeta(b.restorerName(), b.selector(roleRestore, nil)),
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			ImagePullSecrets: b.settings.pullSecrets(), Tolerations: b.Dataset.Spec.Tolerations,
			Containers: []corev1.Container{{
				Name: "restore", Image: b.settings.MountImage, Command: []string{Binary},
				Args: work.Restore{Dir: backup.MountPath, Name: b.Key.Name, Namespace: b.Key.Namespace}.Args(),
				SecurityContext: &corev1.SecurityContext{
					RunAsUser: &user.UID, RunAsGroup: &user.GID, AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			}},
		},
	}
	pod.Labels["sidecar.istio.io/inject"] = "false"
	AddSourceVolumes(&pod.Spec, []source.Volume{backup}, b.settings)
	if backup.Claim == "" {
		onNode := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{b.Dataset.Spec.DataRestoreLocation.NodeName}}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{onNode}}},
		}}}
	}
	return pod
}
