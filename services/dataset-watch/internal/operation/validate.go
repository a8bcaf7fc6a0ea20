package operation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/work"
	"quintet.dev/shared/condition"
)

// annotationPrefetchImage has the pod webhook add a container of that image.
const annotationPrefetchImage = "file-prefetcher.fluid.io/image"

var specPath = field.NewPath("spec")

// Validate returns what admission refuses.
func Validate(o *Operation, settings plan.Settings) field.ErrorList {
	errs := append(o.validatePolicy(), o.validateFlow()...)
	within := func(at *field.Path, path string) {
		if slices.Contains(strings.Split(path, "/"), "..") {
			errs = append(errs, field.Invalid(at, path, `name a place within the Dataset, with no ".."`))
		}
	}
	if o.Kind != fluid.DataProcessKind && o.PodMetadata.Annotations[annotationPrefetchImage] != "" {
		errs = append(errs, field.Forbidden(specPath.Child("podMetadata", "annotations").Key(annotationPrefetchImage),
			"only a DataProcess may run an image of its author's choice; remove this"))
	}
	switch object := o.Object.(type) {
	case *fluid.DataLoad:
		for i, target := range object.Spec.Target {
			within(specPath.Child("target").Index(i).Child("path"), target.Path)
			if target.Replicas < 0 {
				errs = append(errs, field.Invalid(specPath.Child("target").Index(i).Child("replicas"), target.Replicas, "count the nodes that are to cache it"))
			}
		}
	case *fluid.DataProcess:
		within(specPath.Child("dataset", "subPath"), object.Spec.Dataset.SubPath)
	case *fluid.DataMigrate:
		if len(object.Spec.ParallelOptions) > 0 {
			errs = append(errs, field.Forbidden(specPath.Child("parallelOptions"), "a migration runs in one pod; remove this, and raise spec.parallelism for more transfers"))
		}
		if kind := object.Spec.RuntimeType; kind != "" && kind != plan.RuntimeType {
			errs = append(errs, field.Invalid(specPath.Child("runtimeType"), kind, "only thin is served; remove this"))
		}
		for _, e := range ends(object) {
			if e.Dataset != nil {
				within(e.at.Child("dataset", "path"), e.Dataset.Path)
			}
			if e.ExternalStorage != nil && isFolder(e.ExternalStorage.URI) {
				errs = append(errs, e.check(settings).Errors...)
			}
		}
	case *fluid.DataBackup:
		if isFolder(object.Spec.BackupPath) {
			errs = append(errs, backupFolder(object, settings).Errors...)
		}
	}
	return errs
}

func isFolder(address string) bool {
	return strings.HasPrefix(address, schemeLocal) || strings.HasPrefix(address, schemeClaim)
}

func (o *Operation) validatePolicy() field.ErrorList {
	if o.Policy == fluid.PolicyOnEvent {
		return field.ErrorList{field.Invalid(specPath.Child("policy"), o.Policy, "no event is defined; choose Once or Cron")}
	}
	if !o.IsCron() {
		return nil
	}
	at := specPath.Child("schedule")
	// A CronJob refuses a time zone here, and the parser panics on some.
	if strings.Contains(o.Schedule, "TZ") {
		return field.ErrorList{field.Invalid(at, o.Schedule, "a time zone cannot be given; use that of the cluster")}
	}
	if _, err := cron.ParseStandard(o.Schedule); err != nil {
		return field.ErrorList{field.Invalid(at, o.Schedule, fmt.Sprintf(`%v; give a cron expression such as "0 3 * * *"`, err))}
	}
	return nil
}

func (o *Operation) validateFlow() (errs field.ErrorList) {
	if ttl := o.TTLSecondsAfterFinished; ttl != nil && *ttl < 0 {
		errs = append(errs, field.Invalid(specPath.Child("ttlSecondsAfterFinished"), *ttl, "give 0 or more"))
	}
	if o.RunAfter == nil {
		return errs
	}
	at, strategy := specPath.Child("runAfter"), o.RunAfter.AffinityStrategy
	check := func(at *field.Path, ref fluid.OperationRef) {
		if len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
			errs = append(errs, field.Invalid(at.Child("name"), ref.Name, "name an operation"))
		}
		if ref.Namespace != "" && len(validation.IsDNS1123Label(ref.Namespace)) > 0 {
			errs = append(errs, field.Invalid(at.Child("namespace"), ref.Namespace, "name a namespace, or remove this"))
		}
		if ref.APIVersion != "" && ref.APIVersion != fluid.GroupVersion.String() {
			errs = append(errs, field.NotSupported(at.Child("apiVersion"), ref.APIVersion, []string{fluid.GroupVersion.String()}))
		}
	}
	check(at, o.RunAfter.OperationRef)
	at = at.Child("affinityStrategy")
	if strategy.DependOn != nil {
		check(at.Child("dependOn"), *strategy.DependOn)
	}
	if strategy.Policy != "" && !places(strategy.Policy) {
		errs = append(errs, field.NotSupported(at.Child("policy"), strategy.Policy, []fluid.AffinityPolicy{fluid.AffinityRequire, fluid.AffinityPrefer}))
	}
	for i, label := range strategy.Prefers {
		if strategy.Policy == fluid.AffinityPrefer && (label.Weight < 1 || label.Weight > 100) {
			errs = append(errs, field.Invalid(at.Child("prefers").Index(i).Child("weight"), label.Weight, "give 1 to 100"))
		}
	}
	return errs
}

// ValidateEdit returns why a spec may not be changed so, or nil.
func ValidateEdit(old, next *Operation) *field.Error {
	executing := old.Status.Phase == fluid.OperationExecuting
	switch {
	case old.IsCron() && !next.IsCron():
		return field.Forbidden(specPath.Child("policy"), "a Cron operation stays one; delete it and make another")
	case old.IsCron() && executing && old.Target() != next.Target():
		return field.Forbidden(specPath, "the Dataset cannot change during a run; try again once that has ended")
	case !old.IsCron() && old.started() && !sameWork(old, next):
		return field.Forbidden(specPath, fmt.Sprintf("the operation is %s, so only ttlSecondsAfterFinished can change; delete it and make another", old.Status.Phase))
	}
	return nil
}

func sameWork(a, b *Operation) bool {
	work := func(o *Operation) Object {
		kept, _ := New(o.Kind)
		switch kept := kept.(type) {
		case *fluid.DataLoad:
			kept.Spec = o.Object.(*fluid.DataLoad).Spec
			kept.Spec.TTLSecondsAfterFinished = nil
		case *fluid.DataProcess:
			kept.Spec = o.Object.(*fluid.DataProcess).Spec
			kept.Spec.TTLSecondsAfterFinished = nil
		case *fluid.DataMigrate:
			kept.Spec = o.Object.(*fluid.DataMigrate).Spec
			kept.Spec.TTLSecondsAfterFinished = nil
		case *fluid.DataBackup:
			kept.Spec = o.Object.(*fluid.DataBackup).Spec
			kept.Spec.TTLSecondsAfterFinished = nil
		}
		return kept
	}
	return equality.Semantic.DeepEqual(work(a), work(b))
}

// Fault returns why a spec can never run, as a [condition.Problem], or nil. Beside what
// [Validate] finds, that is what Fluid's API accepts too, of which admission only warns.
func Fault(o *Operation, settings plan.Settings) error {
	if errs := Validate(o, settings); len(errs) > 0 {
		return condition.Invalid(ReasonInvalid, "%v", errs.ToAggregate())
	}
	at := specPath.Child("dataset")
	switch object := o.Object.(type) {
	case *fluid.DataProcess:
		return cmp.Or(o.processFault(object), o.datasetFault(at, o.dataset))
	case *fluid.DataMigrate:
		return o.migrateFault(object, settings)
	case *fluid.DataBackup:
		if !isFolder(object.Spec.BackupPath) {
			return condition.Invalid(ReasonPathNotSupported, "spec.backupPath: give local:///FOLDER or pvc://CLAIM/FOLDER")
		}
	}
	return o.datasetFault(at, o.dataset)
}

func (o *Operation) isOwnNamespace(namespace string) bool {
	return namespace == "" || namespace == o.GetNamespace()
}

func (o *Operation) datasetFault(at *field.Path, dataset fluid.TargetDataset) error {
	switch {
	case len(validation.IsDNS1123Subdomain(dataset.Name)) > 0:
		return condition.Invalid(ReasonDatasetNotFound, "%s: %q names no Dataset; name one in namespace %s", at, dataset.Name, o.GetNamespace())
	case !o.isOwnNamespace(dataset.Namespace):
		return condition.Invalid(ReasonOtherNamespace, "%s.namespace: the Dataset is in %s and the operation in %s; make the operation beside its Dataset", at, dataset.Namespace, o.GetNamespace())
	}
	return nil
}

func (o *Operation) migrateFault(migrate *fluid.DataMigrate, settings plan.Settings) error {
	if migrate.Spec.From.Dataset == nil && migrate.Spec.To.Dataset == nil {
		return condition.Invalid(ReasonDatasetNotFound, "neither spec.from nor spec.to has a dataset; give one of them one")
	}
	errs := work.CheckMigrateOptions(specPath.Child("options"), migrate.Spec.Options)
	for _, e := range ends(migrate) {
		if (e.Dataset == nil) == (e.ExternalStorage == nil) {
			return condition.Invalid(ReasonInvalid, "%s: give either a dataset or an externalStorage", e.at)
		}
		if e.Dataset != nil {
			if err := o.datasetFault(e.at.Child("dataset"), fluid.TargetDataset{Name: e.Dataset.Name, Namespace: e.Dataset.Namespace}); err != nil {
				return err
			}
			continue
		}
		errs = append(errs, e.check(settings).Errors...)
		for i, option := range e.ExternalStorage.EncryptOptions {
			if ref := option.ValueFrom.SecretKeyRef; len(validation.IsDNS1123Subdomain(ref.Name))+len(validation.IsConfigMapKey(ref.Key)) > 0 {
				errs = append(errs, field.Required(e.at.Child("externalStorage", "encryptOptions").Index(i).Child("valueFrom", "secretKeyRef"), "name a Secret and one of its keys"))
			}
		}
	}
	if len(errs) > 0 {
		return condition.Invalid(ReasonInvalid, "%v", errs.ToAggregate())
	}
	return nil
}
