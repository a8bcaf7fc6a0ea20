package operation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// Site is a Dataset and what serves it. Whatever is nil does not exist.
type Site struct {
	Dataset *fluid.Dataset
	Runtime *fluid.ThinRuntime
	Profile *fluid.ThinRuntimeProfile
	Claim   *corev1.PersistentVolumeClaim
	Volume  *corev1.PersistentVolume
}

// Observed is what exists around one operation.
type Observed struct {
	*Operation
	Settings plan.Settings
	Now      time.Time
	// Sites has those of [Operation.Datasets], by name.
	Sites map[string]Site
	// Others holds at least the operations on the same Dataset, those that await this one,
	// and those that it awaits, directly or not.
	Others map[Ref]*Operation
	// MissingSecrets are those of [Operation.Secrets] that do not exist.
	MissingSecrets []string
	// Nodes are needed for a DataLoad that is still to get a Job.
	Nodes []corev1.Node
	// These are the operation's own. A Cron operation's Jobs are those of its CronJobs.
	Jobs     []*batchv1.Job
	CronJobs []*batchv1.CronJob
	Pods     []corev1.Pod
}

// Target returns the site of the Dataset on which the operation takes its entry.
func (s *Observed) Target() Site { return s.Sites[s.dataset.Name] }

// Plan is what to do for an operation, in the order of its fields.
type Plan struct {
	// Owner, if set, is to be added to the operation's owners.
	Owner *metav1.OwnerReference
	// Refresh, if set, is the token under which the FUSE pods must first reload their listings.
	Refresh types.UID
	// Hold says whether the operation is to have its entry on the Dataset.
	Hold bool
	// Uninstall says that the records of Fluid's Helm release are to go.
	Uninstall bool
	// Delete are children that are to go, with their pods.
	Delete []client.Object
	// Objects are children to make or keep. A Job among them does not exist yet.
	Objects []apply.Object
	// Edits resume suspended Jobs, and mark adopted children.
	Edits []plan.Edit
	// Expire says that the operation is to be deleted, and Release that its finalizer may go.
	Expire, Release bool

	// Status is the operation's once all that is done, but for the conditions.
	Status fluid.OperationStatus
	// Untouched says that the status is not to be written at all.
	Untouched bool
	// Outcome is the finishing condition of a run that this plan sees end.
	Outcome *fluid.Condition
	// Ready is the condition to set, unless Blocker says why it is false.
	Ready   metav1.Condition
	Blocker error
	// Wake is how soon to look again though nothing changes.
	Wake time.Duration
}

// Starts returns the Jobs that the plan makes.
func (p *Plan) Starts() (jobs []*batchv1.Job) {
	for _, object := range p.Objects {
		if job, ok := object.Object.(*batchv1.Job); ok {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// Acts reports whether the plan does anything that a stale cache could make wrong for good.
func (p *Plan) Acts(s *Observed) bool {
	return p.Owner != nil || p.Hold != s.Holds() || p.Expire || p.Release || p.Outcome != nil ||
		p.Status.Phase != s.Status.Phase || len(p.Delete)+len(p.Edits)+len(p.Starts()) > 0
}

// Next plans an operation's next step.
func Next(s *Observed) *Plan {
	p := &Plan{Status: *s.Status.DeepCopy()}
	if s.GetDeletionTimestamp() != nil {
		s.stop(p)
		return p
	}
	switch {
	case s.IsCron():
		s.schedule(p)
	case s.Finished():
		s.rest(p)
	default:
		s.runOnce(p)
	}
	if !s.IsCron() {
		for _, cron := range s.CronJobs {
			p.remove(cron)
		}
	}
	p.Hold = p.Hold && lockable(s.Target().Dataset)
	p.Owner = s.missingOwner()
	for _, job := range s.Jobs {
		// Without the label the cache would not show how the Job ends.
		if job.Labels[plan.LabelManagedBy] != plan.ManagedByFluid {
			after := job.DeepCopy()
			metav1.SetMetaDataLabel(&after.ObjectMeta, plan.LabelManagedBy, plan.ManagedByFluid)
			p.Edits = append(p.Edits, plan.Edit{Before: job, After: after})
		}
	}
	return p
}

func (p *Plan) remove(object client.Object) {
	if object.GetDeletionTimestamp() == nil {
		p.Delete = append(p.Delete, object)
	}
}

// missingOwner ties the operation to its Dataset, so that it is deleted with it.
func (s *Observed) missingOwner() *metav1.OwnerReference {
	dataset := s.Target().Dataset
	owned := slices.ContainsFunc(s.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return IsDataset(r) && r.Name == s.dataset.Name })
	if owned || s.Finished() || dataset == nil || dataset.DeletionTimestamp != nil || !s.isOwnNamespace(s.dataset.Namespace) {
		return nil
	}
	return &metav1.OwnerReference{APIVersion: fluid.GroupVersion.String(), Kind: "Dataset", Name: dataset.Name, UID: dataset.UID}
}

// IsDataset reports whether an owner is a Dataset.
func IsDataset(r metav1.OwnerReference) bool {
	return r.Kind == "Dataset" && r.APIVersion == fluid.GroupVersion.String()
}

// stop keeps the entry until the pods of a deleted operation have ended.
func (s *Observed) stop(p *Plan) {
	// Only a child of the operation shows that a release of this name is Fluid's, and not a user's own.
	installed := func(child metav1.Object) bool {
		return child.GetAnnotations()["meta.helm.sh/release-name"] == s.Release()
	}
	p.Uninstall = slices.ContainsFunc(s.Jobs, func(job *batchv1.Job) bool { return installed(job) && job.DeletionTimestamp == nil }) ||
		slices.ContainsFunc(s.CronJobs, func(cron *batchv1.CronJob) bool { return installed(cron) })
	var running []string
	if !slices.Contains(s.GetFinalizers(), metav1.FinalizerOrphanDependents) {
		for _, job := range s.Jobs {
			if outcome(job) == nil {
				running = append(running, job.Name)
				p.remove(job)
			}
		}
	}
	if p.Release = len(running) == 0; !p.Release {
		p.Hold = s.Holds()
		p.Blocker = condition.Waiting(plan.ReasonDeleting, "the pods of Job %s have yet to end", condition.Names(running))
	}
}

// rest plans for an operation that has finished.
func (s *Observed) rest(p *Plan) {
	// What Fluid has finished stays as Fluid left it.
	p.Untouched = s.Reason() == "" || recordedOutcome(p.Status) == nil
	if !p.Untouched {
		s.conclude(p)
	}
	if expiry, ok := s.Expiry(); ok {
		p.Wake = expiry.Sub(s.Now)
		p.Expire = p.Wake <= 0 && !s.isAwaited()
	}
}

// runOnce records Executing only after all the Jobs exist. A Job that is missing before
// then is still to be made, and one that is missing later has been deleted.
func (s *Observed) runOnce(p *Plan) {
	if s.Status.Phase == fluid.OperationExecuting {
		s.follow(p)
		return
	}
	made, err := s.prepare(p)
	if err == nil {
		err = s.awaitTurn()
	}
	if err != nil && len(s.Jobs) == 0 {
		p.wait(err)
		return
	}
	names := jobNames(s.Jobs)
	if err == nil {
		p.Objects = apply.Objects(made.scripts...)
		for _, job := range made.jobs {
			if !slices.Contains(names, job.Name) {
				names = append(names, job.Name)
				p.Objects = append(p.Objects, apply.Object{Object: job, Once: true})
			}
		}
		if len(s.Jobs) == 0 && s.Refreshes() {
			p.Refresh = s.GetUID()
		}
		p.setInfo(infoNotes, strings.Join(made.notes, "; "))
	}
	slices.Sort(names)
	p.setInfo(infoJobs, strings.Join(names, ","))
	p.Hold = true
	p.enter(fluid.OperationExecuting)
	p.Blocker = s.progress(names)
}

// prepare returns what the operation is to make, or what holds it back.
func (s *Observed) prepare(p *Plan) (*rendering, error) {
	earlier := s.awaitEarlier(&p.Status)
	if err := cmp.Or(Fault(s.Operation, s.Settings), s.unsupported(), earlier, s.awaitSites()); err != nil {
		return nil, err
	}
	return s.render(s.chooseNodes)
}

// unsupported returns why one of the Datasets can have no operation.
func (s *Observed) unsupported() error {
	for _, key := range s.Datasets() {
		switch dataset := s.Sites[key.Name].Dataset; {
		case dataset == nil:
		case plan.OtherEngine(dataset) != "":
			return condition.Invalid(plan.ReasonEngineNotSupported, "Dataset %s is bound to the engine %s, which is not supported; move it to the built-in cache or a ThinRuntime",
				key.Name, plan.OtherEngine(dataset))
		case plan.IsReference(dataset):
			return condition.Invalid(ReasonNotSupported, "Dataset %s is a reference; run the operation on the Dataset that it refers to", key.Name)
		}
	}
	return nil
}

func (s *Observed) awaitSites() error {
	for _, key := range s.Datasets() {
		switch site := s.Sites[key.Name]; {
		case site.Dataset == nil:
			return condition.Waiting(ReasonDatasetNotFound, "there is no Dataset %s in namespace %s; create it, or name another", key.Name, key.Namespace)
		case site.Dataset.DeletionTimestamp != nil:
			return condition.Waiting(ReasonDatasetNotFound, "Dataset %s is being deleted", key.Name)
		case !plan.IsBound(site.Dataset) || site.Runtime == nil || site.Runtime.DeletionTimestamp != nil:
			return condition.Waiting(ReasonRuntimeNotReady, "Dataset %s is not Bound to a runtime; its Ready condition says why", key.Name)
		}
	}
	if len(s.MissingSecrets) > 0 {
		return condition.Waiting(plan.ReasonSecretNotFound, "externalStorage.encryptOptions: there is no Secret %s in namespace %s; create it",
			condition.Names(s.MissingSecrets), s.GetNamespace())
	}
	return nil
}

// follow plans for an operation whose Jobs have been made.
func (s *Observed) follow(p *Plan) {
	if running := unfinished(s.Jobs); len(running) > 0 {
		p.Hold, p.Blocker = true, s.progress(jobNames(running))
		if scripts := s.scripts(); scripts != nil {
			// A pod that is retried needs it again.
			p.Objects = []apply.Object{{Object: scripts, Once: true}}
		}
		return
	}
	expected := strings.Split(cmp.Or(s.Status.Infos[infoJobs], s.jobName(0)), ",")
	if gone := slices.DeleteFunc(expected, func(name string) bool { return slices.Contains(jobNames(s.Jobs), name) }); len(gone) > 0 {
		s.finish(p, s.Jobs, fluid.Condition{
			Type: conditionFailed, Status: corev1.ConditionTrue, Reason: ReasonJobDeleted, LastTransitionTime: metav1.NewTime(s.Now.Truncate(time.Second)),
			Message: "Job " + condition.Names(gone) + " was deleted before it was seen to finish",
		})
		return
	}
	if slices.ContainsFunc(s.Jobs, NeedsPlacement) {
		// Whatever runs after this one reads its node as soon as it is Complete.
		p.Blocker = s.progress(jobNames(s.Jobs))
		return
	}
	s.finish(p, s.Jobs, overall(s.Jobs))
}
