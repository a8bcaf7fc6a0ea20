package operation

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/apply"
)

const (
	load, process, migrate, backup = fluid.DataLoadKind, fluid.DataProcessKind, fluid.DataMigrateKind, fluid.DataBackupKind

	pending, failed = fluid.OperationPending, fluid.OperationFailed
)

func TestWhatHoldsAnOperationBack(t *testing.T) {
	after := func(name string) string { return loadSpec + ", runAfter: {kind: DataLoad, name: " + name + "}" }
	for name, tc := range map[string]struct {
		seen            *Observed
		change          func(Site)
		phase           fluid.OperationPhase
		reason, message string
	}{
		"a missing Dataset": {around(op(load, "o", "dataset: {name: e}")), nil, pending, ReasonDatasetNotFound, "no Dataset e"},
		"an unbound one":    {around(op(load, "o", loadSpec)), func(s Site) { s.Dataset.Status.Phase = fluid.DatasetNotBound }, pending, ReasonRuntimeNotReady, "not Bound"},
		"a deleted one":     {around(op(load, "o", loadSpec)), func(s Site) { s.Dataset.DeletionTimestamp = &metav1.Time{} }, pending, ReasonDatasetNotFound, "being deleted"},
		"another engine":    {around(op(load, "o", loadSpec)), func(s Site) { s.Dataset.Status.Runtimes = []fluid.Runtime{{Type: "alluxio"}} }, failed, "EngineNotSupported", "alluxio"},
		"a reference":       {around(op(load, "o", loadSpec)), func(s Site) { s.Dataset.Spec.Mounts[0].MountPoint = "dataset://a/b" }, failed, ReasonNotSupported, "reference"},
		"another namespace": {around(op(load, "o", "dataset: {name: d, namespace: far}")), nil, failed, ReasonOtherNamespace, "spec.dataset.namespace"},
		"no spec":           {around(op(load, "o", "")), nil, failed, ReasonDatasetNotFound, "spec.dataset"},
		"no node":           {around(op(load, "o", loadSpec+", nodeSelector: {gpu: big}")), nil, pending, ReasonNoNode, "nodeSelector"},
		"no processor":      {around(op(process, "o", loadSpec)), nil, failed, ReasonNoProcessor, "spec.processor"},
		"two processors":    {around(op(process, "o", loadSpec+", processor: {job: {}, script: {}}")), nil, failed, ReasonTwoProcessors, "spec.processor"},
		"a path in use": {
			around(op(process, "o", "dataset: {name: d, mountPath: /d/}, processor: {job: {podSpec: {initContainers: [{name: i, volumeMounts: [{name: v, mountPath: /d}]}]}}}")),
			nil, failed, ReasonMountConflict, "container i",
		},
		"a backup to a bucket":   {around(op(backup, "o", `dataset: d, backupPath: "s3://b"`)), nil, failed, ReasonPathNotSupported, "spec.backupPath"},
		"a backup to /etc":       {around(op(backup, "o", `dataset: d, backupPath: "local:///etc"`)), nil, failed, ReasonInvalid, "--local-roots"},
		"a copy with no Dataset": {around(op(migrate, "o", "from: {}, to: {}")), nil, failed, ReasonDatasetNotFound, "spec.from"},
		"a copy to nowhere":      {around(op(migrate, "o", "from: {dataset: {name: d}}")), nil, failed, ReasonInvalid, "spec.to"},
		"a copy from afar":       {around(op(migrate, "o", "from: {dataset: {name: d, namespace: far}}, to: {dataset: {name: d}}")), nil, failed, ReasonOtherNamespace, "spec.from"},
		"an unknown option":      {around(op(migrate, "o", exportSpec+`, options: {delete-dst: ""}`)), nil, failed, ReasonInvalid, "delete-dst"},
		"a read-only target":     {around(op(migrate, "o", `to: {dataset: {name: d}}, from: {externalStorage: {uri: "s3://b"}}`)), nil, failed, ReasonNotWritable, "ReadWriteMany"},
		"a missing forerunner":   {around(op(load, "o", after("p"))), nil, pending, ReasonAwaitedMissing, "no DataLoad p"},
		"a running one":          {around(op(load, "o", after("p")), op(load, "p", "", "phase: Executing")), nil, pending, ReasonAwaiting, "DataLoad p"},
		"a failed one":           {around(op(load, "o", after("p")), op(load, "p", "", "phase: Failed")), nil, pending, ReasonAwaitedFailed, "DataLoad p"},
		"itself":                 {around(op(load, "o", after("o"))), nil, pending, ReasonCycle, "DataLoad o → DataLoad o"},
		"a cycle":                {around(op(load, "o", after("p")), op(load, "p", after("q")), op(load, "q", after("o"))), nil, pending, ReasonCycle, "p → DataLoad q → DataLoad o"},
		"a cycle of others":      {around(op(load, "o", after("p")), op(load, "p", after("q")), op(load, "q", after("p"))), nil, pending, ReasonAwaiting, "DataLoad p"},
		"the one that places it": {
			around(op(load, "o", loadSpec+", runAfter: {kind: DataLoad, name: p, affinityStrategy: {policy: Prefer, dependOn: {kind: DataBackup, name: q, namespace: far}}}"),
				op(load, "p", "", "phase: Complete")), nil, pending, ReasonAwaitedMissing, "dependOn: there is no DataBackup far/q",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			if tc.change != nil {
				tc.change(tc.seen.Target())
			}
			p := step(tc.seen)
			g.Expect(p.Blocker).To(blocked(tc.reason, tc.message))
			g.Expect(p).To(And(HaveField("Status.Phase", tc.phase), HaveField("Hold", false), HaveField("Objects", BeEmpty())))
			g.Expect(tc.seen.Finished()).To(BeFalse(), "it must run once this is put right")
		})
	}
}

func TestTheFinishingConditionIsCopiedAndNotTheFirst(t *testing.T) {
	for _, how := range []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed} {
		g, s := NewWithT(t), around(op(process, "o", processSpec))
		g.Expect(step(s).Owner).To(HaveField("UID", BeEquivalentTo("of-d")))
		g.Expect(s.Status).To(And(HaveField("Phase", fluid.OperationExecuting), HaveField("Duration", Unfinished)))
		g.Expect(s.Holds()).To(BeTrue())

		finishJob(s.Jobs[0], how)
		g.Expect(step(s).Outcome).NotTo(BeNil())
		g.Expect(s.Status).To(And(HaveField("Phase", BeEquivalentTo(how)), HaveField("Duration", "1m30s")))
		g.Expect(s.Status.Conditions[0].Type).To(BeEquivalentTo(how))
		g.Expect(s.Target().Dataset.Status.OperationRef).To(BeEmpty())

		s.Jobs = nil
		before := s.Status.DeepCopy()
		g.Expect(step(s).Acts(s)).To(BeFalse(), "a finished operation never runs again")
		g.Expect(s.Status).To(Equal(before))
	}
}

func TestAJobThatIsDeletedFailsItsOperation(t *testing.T) {
	g, s := NewWithT(t), around(op(load, "o", loadSpec+", target: [{path: /, replicas: 2}]"))
	step(s)
	s.Jobs = s.Jobs[:1]
	g.Expect(step(s)).To(And(HaveField("Hold", true), HaveField("Objects", BeEmpty())))
	finishJob(s.Jobs[0], batchv1.JobComplete)
	g.Expect(step(s).Blocker).To(blocked(ReasonJobDeleted, "o-loader-job-1"))
	g.Expect(s.Finished()).To(BeTrue())
	g.Expect(s.Holds()).To(BeFalse())
}

func TestOnlyOurOwnProgramsAreQuoted(t *testing.T) {
	for kind, want := range map[fluid.OperationKind]string{load: "says: no such path", process: "see the logs"} {
		s := around(op(kind, "o", map[fluid.OperationKind]string{load: loadSpec, process: processSpec}[kind]))
		step(s)
		finishJob(s.Jobs[0], batchv1.JobFailed)
		s.Pods = []corev1.Pod{*decode[corev1.Pod]("{status: {containerStatuses: [{name: " + s.lowerKind() + ", state: {terminated: {message: no such path}}}]}}")}
		NewWithT(t).Expect(step(s).Blocker).To(blocked(ReasonJobFailed, want))
	}
}

func TestTurns(t *testing.T) {
	const busy = `phase: Pending, conditions: [{type: Ready, status: "False", reason: DatasetBusy}]`
	blocking := exportSpec + ", block: true"
	for name, tc := range map[string]struct {
		self, other *Operation
		holds, runs bool
	}{
		"ordinary ones run together":                   {op(load, "m", loadSpec), op(migrate, "a", exportSpec), true, true},
		"a blocking one waits for a running one":       {op(migrate, "m", blocking), op(load, "z", loadSpec), true, false},
		"any waits for a running blocking one":         {op(load, "m", loadSpec), op(migrate, "z", blocking), true, false},
		"none overtakes a blocking one":                {op(load, "m", loadSpec), op(migrate, "a", blocking, busy), false, false},
		"nor one that has not been looked at":          {op(migrate, "m", blocking), op(migrate, "a", blocking), false, false},
		"a later one is not waited for":                {op(migrate, "m", blocking), op(migrate, "z", blocking, busy), false, true},
		"nor one that waits for something else":        {op(load, "m", loadSpec), op(migrate, "a", blocking+", runAfter: {kind: DataLoad, name: m}"), false, true},
		"a blocking one lets earlier waiters go first": {op(migrate, "m", blocking), op(load, "a", loadSpec, busy), false, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := around(tc.self, tc.other)
			SetEntry(s.Target().Dataset, tc.other.Ref(), tc.holds)
			p := Next(s)
			NewWithT(t).Expect([]bool{p.Hold, len(p.Starts()) > 0}).To(HaveEach(tc.runs), "blocker: %v", p.Blocker)
		})
	}
}

func TestEntriesAndPhase(t *testing.T) {
	g, dataset := NewWithT(t), site("d", "").Dataset
	a, b := op(migrate, "a", "").Ref(), op(migrate, "b", "").Ref()
	SetEntry(dataset, b, true)
	SetEntry(dataset, a, true)
	g.Expect(dataset.Status).To(And(HaveField("OperationRef", map[string]string{"DataMigrate": "a,b"}), HaveField("Phase", fluid.DatasetDataMigrating)))
	SetEntry(dataset, a, false)
	g.Expect(dataset.Status.Phase).To(Equal(fluid.DatasetDataMigrating))
	SetEntry(dataset, b, false)
	g.Expect(dataset.Status).To(And(HaveField("OperationRef", BeEmpty()), HaveField("Phase", fluid.DatasetBound)))
}

func TestADeletedOperationKeepsItsEntryUntilItsJobHasGone(t *testing.T) {
	g, s := NewWithT(t), around(op(load, "o", loadSpec))
	step(s)
	s.SetDeletionTimestamp(&metav1.Time{Time: noon})
	g.Expect(Next(s)).To(And(HaveField("Delete", HaveLen(1)), HaveField("Hold", true), HaveField("Release", false)))
	s.Jobs = nil
	g.Expect(Next(s)).To(And(HaveField("Hold", false), HaveField("Release", true)))
}

func TestTimeToLive(t *testing.T) {
	g := NewWithT(t)
	const done = `phase: Complete, conditions: [{type: Complete, status: "True", lastTransitionTime: "2026-01-01T11:59:00Z"}]`
	const waiter = loadSpec + ", runAfter: {kind: DataLoad, name: o}"
	finished := func(ttl string) *Operation { return op(load, "o", loadSpec+", ttlSecondsAfterFinished: "+ttl, done) }
	g.Expect(Next(around(finished("70")))).To(And(HaveField("Expire", false), HaveField("Wake", 10*time.Second), HaveField("Untouched", true)))
	g.Expect(Next(around(finished("60"))).Expire).To(BeTrue())
	g.Expect(Next(around(finished("60"), op(load, "w", waiter))).Expire).To(BeFalse())
	g.Expect(Next(around(finished("60"), op(load, "w", waiter, "waitingFor: {operationComplete: false}"))).Expire).To(BeTrue())
	g.Expect(Next(around(op(load, "o", nightlySpec+", ttlSecondsAfterFinished: 0", done))).Expire).To(BeFalse())
}

func TestRunAfterIsMetForGood(t *testing.T) {
	onlyPod(t, around(op(load, "o", loadSpec+", runAfter: {kind: DataLoad, name: gone}", "waitingFor: {operationComplete: false}")))
}

func TestCron(t *testing.T) {
	blocker := op(migrate, "m", exportSpec+", block: true")
	g, s := NewWithT(t), around(op(load, "o", nightlySpec+", loadMetadata: true"), blocker)
	p := step(s)
	g.Expect(p).To(And(HaveField("Hold", false), HaveField("Status.Phase", pending), HaveField("Ready.Reason", ReasonScheduled)))
	cron := p.Objects[0].Object.(*batchv1.CronJob)
	g.Expect(cron.Spec.ConcurrencyPolicy).To(Equal(batchv1.ForbidConcurrent))
	g.Expect(cron.Labels).To(HaveKeyWithValue("fluid.io/jobPolicy", "cron"))
	cron.Annotations, cron.Status.LastScheduleTime = map[string]string{apply.HashAnnotation: "v1"}, &metav1.Time{Time: noon}
	s.CronJobs = []*batchv1.CronJob{cron}
	run := func(name string) *batchv1.Job {
		job := &batchv1.Job{ObjectMeta: *cron.Spec.JobTemplate.ObjectMeta.DeepCopy(), Spec: cron.Spec.JobTemplate.Spec}
		job.Name, job.UID = name, "of-run"
		s.Jobs = append(s.Jobs, job)
		return job
	}

	first := run("run-1")
	SetEntry(s.Target().Dataset, blocker.Ref(), true)
	g.Expect(step(s)).To(And(HaveField("Edits", BeEmpty()), HaveField("Blocker", blocked(ReasonDatasetBusy, "DataMigrate m"))))
	SetEntry(s.Target().Dataset, blocker.Ref(), false)
	blocker.Status.Phase = fluid.OperationComplete
	p = step(s)
	g.Expect(p).To(And(HaveField("Hold", true), HaveField("Refresh", first.UID), HaveField("Status.LastScheduleTime", cron.Status.LastScheduleTime)))
	g.Expect(p.Edits).To(ConsistOf(HaveField("After.Spec.Suspend", HaveValue(BeFalse()))))

	finishJob(first, batchv1.JobFailed)
	g.Expect(step(s)).To(And(HaveField("Hold", false), HaveField("Status.Phase", failed), HaveField("Outcome", Not(BeNil()))))
	g.Expect(step(s).Outcome).To(BeNil(), "a run ends once")
	second := run("run-2")
	g.Expect(step(s).Status).To(And(HaveField("Phase", fluid.OperationExecuting), HaveField("Conditions", Not(ContainElement(HaveField("Type", "Failed"))))))
	finishJob(second, batchv1.JobComplete)
	g.Expect(step(s).Status.Phase).To(Equal(fluid.OperationComplete))
}

func TestFluidsCronJobStaysUntilTheSpecIsEdited(t *testing.T) {
	g, s := NewWithT(t), around(op(load, "o", nightlySpec))
	s.CronJobs = []*batchv1.CronJob{decode[batchv1.CronJob]("{metadata: {name: o-loader-job}}")}
	p := Next(s)
	g.Expect(p).To(And(HaveField("Objects", BeEmpty()), HaveField("Delete", BeEmpty()), HaveField("Edits", HaveLen(1))))
	s.CronJobs[0] = p.Edits[0].After.(*batchv1.CronJob)
	g.Expect(Next(s)).To(And(HaveField("Objects", BeEmpty()), HaveField("Delete", BeEmpty()), HaveField("Edits", BeEmpty())))
	s.SetGeneration(2)
	g.Expect(Next(s).Delete).To(HaveLen(1))
}
