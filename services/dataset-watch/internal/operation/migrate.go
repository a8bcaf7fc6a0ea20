package operation

import (
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/mount/contract"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/source"
	"quintet.dev/services/dataset-watch/internal/work"
	"quintet.dev/shared/condition"
)

const secretsDir = "/etc/fluid/secrets"

// end is one side of a migration.
type end struct {
	fluid.MigrationEndpoint
	at      *field.Path
	written bool
}

func ends(migrate *fluid.DataMigrate) [2]end {
	return [2]end{{migrate.Spec.From, field.NewPath("spec", "from"), false}, {migrate.Spec.To, field.NewPath("spec", "to"), true}}
}

func (e end) external() fluid.Mount {
	return fluid.Mount{MountPoint: e.ExternalStorage.URI, Path: "/", EncryptOptions: e.ExternalStorage.EncryptOptions}
}

func (e end) check(settings plan.Settings) source.Report {
	if e.ExternalStorage == nil {
		return source.Report{}
	}
	return source.CheckMount(e.at.Child("externalStorage"), e.external(), policy(settings))
}

// Secrets returns the names of those that a migration's external storage needs.
func (o *Operation) Secrets() (names []string) {
	if migrate, ok := o.Object.(*fluid.DataMigrate); ok {
		for _, e := range ends(migrate) {
			if e.ExternalStorage != nil {
				for _, option := range e.ExternalStorage.EncryptOptions {
					names = append(names, option.ValueFrom.SecretKeyRef.Name)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *Observed) addMigration(pod *corev1.PodSpec, migrate *fluid.DataMigrate) error {
	var sides [2]work.Side
	for i, e := range ends(migrate) {
		var err error
		if sides[i], err = s.addSide(pod, e); err != nil {
			return err
		}
	}
	user := int64(nobody)
	if slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Secret == nil }) {
		// A claim's or a node's files may be anyone's.
		user = 0
	}
	runAs(pod, user, user)
	addMount(pod, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}, corev1.VolumeMount{Name: "run", MountPath: contract.RunDir})

	task := work.Migrate{From: sides[0], To: sides[1], Parallelism: migrate.Spec.Parallelism, Options: migrate.Spec.Options, AllowEnvAuth: s.Settings.AllowEnvAuth}
	container := &pod.Containers[0]
	container.Args, container.Env, container.ImagePullPolicy = task.Args(), task.Env(), migrate.Spec.ImagePullPolicy
	return nil
}

// addSide gives the pod what it needs to reach one end. A built-in Dataset is reached at
// its sources, since its cache would take a write long before the source has it.
func (s *Observed) addSide(pod *corev1.PodSpec, e end) (work.Side, error) {
	if e.Dataset == nil {
		for _, folder := range e.check(s.Settings).Volumes {
			s.addFolder(pod, folder, !e.written)
		}
		return work.Side{Mounts: []fluid.Mount{withSecrets(pod, e.external(), fluid.DatasetSpec{})}}, nil
	}

	site, side := s.Sites[e.Dataset.Name], work.Side{Path: e.Dataset.Path}
	spec, mounts := site.Dataset.Spec, site.Dataset.Spec.Mounts
	if !plan.IsBuiltIn(site.Runtime) {
		// What a third party's image makes of a mount's readOnly is its own affair.
		mounts = []fluid.Mount{{}}
	}
	if e.written && !source.Writable(spec.AccessModes, mounts) {
		return side, condition.Invalid(ReasonNotWritable, "spec.to.dataset: Dataset %s is read-only; give it the access mode ReadWriteMany, and no readOnly mount", e.Dataset.Name)
	}
	if !plan.IsBuiltIn(site.Runtime) {
		side.Dir = path.Join(datasetDir, e.Dataset.Name)
		mount := datasetMount(side.Dir, "")
		mount.Name, mount.ReadOnly = "", !e.written
		addMount(pod, claimSource(e.Dataset.Name), mount)
		return side, nil
	}

	report := source.Check(site.Dataset, policy(s.Settings))
	if len(report.Errors) > 0 {
		return side, condition.Waiting(ReasonRuntimeNotReady, "Dataset %s: %v", e.Dataset.Name, report.Errors[0])
	}
	for _, folder := range report.Volumes {
		s.addFolder(pod, folder, !e.written)
	}
	onHost := slices.ContainsFunc(report.Volumes, func(v source.Volume) bool { return v.HostPath != "" })
	if onHost && site.Volume != nil && site.Volume.Spec.NodeAffinity != nil && site.Volume.Spec.NodeAffinity.Required != nil {
		// Only the nodes that may mount the Dataset are known to have its folders.
		require(pod, site.Volume.Spec.NodeAffinity.Required.NodeSelectorTerms...)
	}
	for _, mount := range mounts {
		side.Mounts = append(side.Mounts, withSecrets(pod, mount, spec))
	}
	return side, nil
}

// withSecrets returns a mount as config.json has it, and mounts the Secrets that it points into.
func withSecrets(pod *corev1.PodSpec, mount fluid.Mount, dataset fluid.DatasetSpec) fluid.Mount {
	options := map[string]string{}
	maps.Copy(options, dataset.SharedOptions)
	maps.Copy(options, mount.Options)
	for _, option := range slices.Concat(dataset.SharedEncryptOptions, mount.EncryptOptions) {
		ref := option.ValueFrom.SecretKeyRef
		options[option.Name] = path.Join(secretsDir, ref.Name, ref.Key)
		addMount(pod, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: ref.Name}}, corev1.VolumeMount{MountPath: path.Join(secretsDir, ref.Name), ReadOnly: true})
	}
	mount.Options, mount.EncryptOptions = options, nil
	return mount
}
