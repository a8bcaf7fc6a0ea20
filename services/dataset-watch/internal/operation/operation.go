// Package operation decides what a DataLoad, DataProcess, DataMigrate or DataBackup
// should do next, from what was observed. It has no client, clock or randomness: the
// controllers, admission and the command line all ask it, and so cannot disagree.
package operation

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/condition"
)

// The reasons that Ready gives, beside those that a Dataset gives too.
const (
	ReasonComplete  = "Complete"
	ReasonScheduled = "Scheduled"
	ReasonExecuting = "Executing"

	ReasonDatasetNotFound  = "TargetDatasetNotFound"
	ReasonRuntimeNotReady  = "RuntimeNotReady"
	ReasonDatasetBusy      = "DatasetBusy"
	ReasonNoNode           = "NoEligibleNode"
	ReasonRefreshing       = "RefreshingMetadata"
	ReasonAwaiting         = "WaitingForOperation"
	ReasonAwaitedMissing   = "OperationNotFound"
	ReasonAwaitedFailed    = "OperationFailed"
	ReasonCycle            = "OperationCycle"
	ReasonJobFailed        = "JobFailed"
	ReasonJobDeleted       = "JobDeleted"
	ReasonInvalid          = "InvalidOperation"
	ReasonOtherNamespace   = "TargetDatasetNamespaceNotSame"
	ReasonNotSupported     = "DataOperationNotSupport"
	ReasonNoProcessor      = "ProcessorNotSpecified"
	ReasonTwoProcessors    = "MultipleProcessorSpecified"
	ReasonMountConflict    = "ConflictMountPath"
	ReasonPathNotSupported = "PathNotSupported"
	ReasonNotWritable      = "DatasetNotWritable"
)

// Kinds are all the kinds of operation.
var Kinds = []fluid.OperationKind{fluid.DataLoadKind, fluid.DataProcessKind, fluid.DataMigrateKind, fluid.DataBackupKind}

// Object is an operation of any kind.
type Object interface {
	client.Object
	condition.Object
}

// New returns an empty object and an empty list of a kind, or nils if it is none of [Kinds].
func New(kind fluid.OperationKind) (Object, client.ObjectList) {
	switch kind {
	case fluid.DataLoadKind:
		return &fluid.DataLoad{}, &fluid.DataLoadList{}
	case fluid.DataProcessKind:
		return &fluid.DataProcess{}, &fluid.DataProcessList{}
	case fluid.DataMigrateKind:
		return &fluid.DataMigrate{}, &fluid.DataMigrateList{}
	case fluid.DataBackupKind:
		return &fluid.DataBackup{}, &fluid.DataBackupList{}
	}
	return nil, nil
}

// Operation is what the kinds have in common.
type Operation struct {
	Object
	Kind fluid.OperationKind
	fluid.OperationFlow
	fluid.OperationScheduling
	// Status is the object's own.
	Status *fluid.OperationStatus

	dataset fluid.TargetDataset
	// blocks is set for one that runs alone on its Dataset.
	blocks bool
	// These two follow the operation's name in those of its release label and its Job.
	releaseSuffix, jobSuffix string
}

// Of returns the operation that an object is, or nil.
func Of(object client.Object) *Operation {
	switch o := object.(type) {
	case *fluid.DataLoad:
		return &Operation{
			Object: o, Kind: fluid.DataLoadKind, OperationFlow: o.Spec.OperationFlow, OperationScheduling: o.Spec.OperationScheduling, Status: &o.Status,
			dataset: o.Spec.Dataset, releaseSuffix: "-loader", jobSuffix: "-loader-job",
		}
	case *fluid.DataProcess:
		return &Operation{
			Object: o, Kind: fluid.DataProcessKind, OperationFlow: o.Spec.OperationFlow, Status: &o.Status,
			dataset: o.Spec.Dataset.TargetDataset, releaseSuffix: "-processor", jobSuffix: "-processor-job",
		}
	case *fluid.DataMigrate:
		target := cmp.Or(o.Spec.To.Dataset, o.Spec.From.Dataset, &fluid.DatasetPath{})
		return &Operation{
			Object: o, Kind: fluid.DataMigrateKind, OperationFlow: o.Spec.OperationFlow, OperationScheduling: o.Spec.OperationScheduling, Status: &o.Status,
			dataset: fluid.TargetDataset{Name: target.Name, Namespace: target.Namespace}, blocks: o.Spec.Block, releaseSuffix: "-migrate", jobSuffix: "-migrate-migrate",
		}
	case *fluid.DataBackup:
		return &Operation{
			Object: o, Kind: fluid.DataBackupKind, OperationFlow: o.Spec.OperationFlow, Status: &o.Status,
			dataset: fluid.TargetDataset{Name: o.Spec.Dataset}, releaseSuffix: "-backup", jobSuffix: "-backup",
		}
	}
	return nil
}

// Ref names an operation.
type Ref struct {
	Kind fluid.OperationKind
	types.NamespacedName
}

func (r Ref) String() string { return string(r.Kind) + " " + r.NamespacedName.String() }

// Ref returns the operation's own.
func (o *Operation) Ref() Ref { return Ref{o.Kind, client.ObjectKeyFromObject(o)} }

// Target returns the Dataset on which the operation takes its entry. It is always in the
// operation's own namespace: a spec that names another never runs.
func (o *Operation) Target() types.NamespacedName { return o.near(o.dataset.Name) }

// Datasets returns the target, and then the Dataset that a migration copies from, if that is another.
func (o *Operation) Datasets() []types.NamespacedName {
	keys := []types.NamespacedName{o.Target()}
	if m, ok := o.Object.(*fluid.DataMigrate); ok && m.Spec.From.Dataset != nil && m.Spec.From.Dataset.Name != o.dataset.Name {
		keys = append(keys, o.near(m.Spec.From.Dataset.Name))
	}
	return keys
}

func (o *Operation) near(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: name}
}

// Finalizer has Fluid's name, so that either program can remove the other's.
func (o *Operation) Finalizer() string { return "fluid-" + o.lowerKind() + "-controller-finalizer" }

func (o *Operation) lowerKind() string { return strings.ToLower(string(o.Kind)) }

// IsCron reports whether the operation runs on a schedule.
func (o *Operation) IsCron() bool { return o.Policy == fluid.PolicyCron }

// Finished reports whether the operation has ended for good. One that failed before it
// had a Job has not: it runs once what its Ready condition names is put right.
func (o *Operation) Finished() bool {
	refused := condition.IsTrue(o, condition.Stalled) && !condition.IsTrue(o, conditionFailed)
	return !o.IsCron() && (o.Status.Phase == fluid.OperationComplete || o.Status.Phase == fluid.OperationFailed && !refused)
}

func (o *Operation) started() bool { return o.Finished() || o.Status.Phase == fluid.OperationExecuting }

// Reason returns that of Ready, or "".
func (o *Operation) Reason() string {
	if ready := condition.Get(o, condition.Ready); ready != nil {
		return ready.Reason
	}
	return ""
}

// Release is the value of [LabelRelease] on all that is made for the operation.
func (o *Operation) Release() string {
	return fit(o.GetName(), o.releaseSuffix, validation.LabelValueMaxLength)
}

// maxCronJobName leaves room for the time that the names of its Jobs add.
const maxCronJobName = 52

func (o *Operation) jobName(index int) string {
	suffix, limit := o.jobSuffix, validation.LabelValueMaxLength
	if index > 0 {
		suffix += fmt.Sprint("-", index)
	}
	if o.IsCron() {
		limit = maxCronJobName
	}
	return fit(o.GetName(), suffix, limit)
}

// fit returns stem+suffix, shortened to limit with a hash that keeps it distinct.
func fit(stem, suffix string, limit int) string {
	if len(stem)+len(suffix) <= limit {
		return stem + suffix
	}
	suffix = fmt.Sprintf("-%.4x%s", sha256.Sum256([]byte(stem)), suffix)
	return strings.TrimRight(stem[:limit-len(suffix)], ".") + suffix
}
