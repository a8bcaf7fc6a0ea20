package test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/test/kit"
)

// A Job's pod ends at once on a simulated node, unless it has this.
const opHeld = `podMetadata: {annotations: {` + kit.HoldAnnotation + `: "true"}}`

func opProcess(name, processor, more string) string {
	return manifest("DataProcess", name, fmt.Sprintf(
		`{dataset: {name: d, mountPath: /d}, processor: {script: {image: shell, command: [sh], source: ls}, %s}, %s}`, processor, more))
}

func opExport(name, more string) string {
	return manifest("DataMigrate", name, `{from: {dataset: {name: d, namespace: ""}}, to: {externalStorage: {uri: "s3://copy"}}, `+more+`}`)
}

func opPhase(phase fluid.OperationPhase) types.GomegaMatcher { return HaveField("Status.Phase", phase) }

func opEntries(want map[string]string) types.GomegaMatcher {
	if len(want) == 0 {
		return HaveField("Status.OperationRef", BeEmpty())
	}
	return HaveField("Status.OperationRef", want)
}

func opPod(job string) corev1.Pod {
	GinkgoHelper()
	var pods corev1.PodList
	Eventually(func() ([]corev1.Pod, error) {
		err := k8s.List(ctx, &pods, client.InNamespace(ns), client.MatchingLabels{batchv1.JobNameLabel: job})
		return pods.Items, err
	}).Should(ConsistOf(HaveField("Spec.NodeName", Not(BeEmpty()))))
	return pods.Items[0]
}

// opLetEnd lets the held pod of a Job run, and so succeed.
func opLetEnd(job string) {
	GinkgoHelper()
	patch[corev1.Pod](opPod(job).Name, `{"metadata":{"annotations":{"`+kit.HoldAnnotation+`":null}}}`)
}

func opEvents(name string) (reasons []string, err error) {
	var events eventsv1.EventList
	err = k8s.List(ctx, &events, client.InNamespace(ns))
	for _, event := range events.Items {
		if event.Regarding.Name == name && strings.HasPrefix(event.Reason, "DataOperation") {
			reasons = append(reasons, event.Reason)
			if event.Series != nil {
				reasons = append(reasons, event.Reason)
			}
		}
	}
	return reasons, err
}

var _ = Describe("Data operations", func() {
	It("run in order and near each other, expire, and never run twice", func() {
		apply(
			opProcess("second", "", "runAfter: {kind: DataLoad, name: first, affinityStrategy: {policy: Require}}"),
			manifest("DataLoad", "first", `{dataset: {name: d}, ttlSecondsAfterFinished: 0, `+opHeld+`}`),
			manifest("DataLoad", "wide", `{dataset: {name: d}, target: [{path: /a}, {path: /b, replicas: 2}]}`),
			manifest("DataBackup", "saved", `{dataset: d, backupPath: "local:///data/backups"}`),
			manifest("DataLoad", "empty", "{}"))
		eventually[fluid.DataLoad]("first").Should(And(opPhase(fluid.OperationPending), beBlocked("TargetDatasetNotFound", "no Dataset d")))
		eventually[fluid.DataProcess]("second").Should(And(beBlocked("WaitingForOperation", "DataLoad first"), HaveField("Status.WaitingFor.OperationComplete", HaveValue(BeTrue()))))
		eventually[fluid.DataLoad]("empty").Should(And(opPhase(fluid.OperationFailed), beBlocked("TargetDatasetNotFound", "spec.dataset")))

		By("refusing a cycle, a bad schedule, and an edit of what runs")
		Expect(dryRun(manifest("DataLoad", "first", "{dataset: {name: d}, runAfter: {kind: DataProcess, name: second}}"))).
			To(ContainSubstring("DataLoad first → DataProcess second → DataLoad first"))
		Expect(dryRun(manifest("DataLoad", "bad", "{dataset: {name: d}, policy: Cron, schedule: daily}"))).To(ContainSubstring(`spec.schedule: Invalid value: "daily"`))
		bind("d")
		eventually[fluid.DataLoad]("first").Should(opPhase(fluid.OperationExecuting))
		Expect(dryRun(manifest("DataLoad", "first", "{dataset: {name: other}}"))).To(ContainSubstring("the operation is Executing"))
		Expect(get[fluid.Dataset]("d").Status.OperationRef).To(HaveKeyWithValue("DataLoad", ContainSubstring("first")))

		node := opPod("first-loader-job").Spec.NodeName
		opLetEnd("first-loader-job")
		eventually[fluid.DataProcess]("second").Should(And(opPhase(fluid.OperationComplete), beReady()))
		second := get[fluid.DataProcess]("second")
		Expect(second.Status.Conditions[0].Type).To(Equal("Complete"))
		Expect(second.OwnerReferences).To(ConsistOf(HaveField("UID", get[fluid.Dataset]("d").UID)))
		Expect(opPod("second-processor-job").Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms).
			To(ConsistOf(HaveField("MatchExpressions", ConsistOf(HaveField("Values", ConsistOf(node))))))
		awaitGone[fluid.DataLoad]("first")

		eventually[fluid.DataLoad]("wide").Should(opPhase(fluid.OperationComplete))
		Expect(opPod("wide-loader-job").Spec.NodeName).NotTo(Equal(opPod("wide-loader-job-1").Spec.NodeName))
		eventually[fluid.DataBackup]("saved").Should(HaveField("Status.Infos", HaveKeyWithValue("BackupLocationNodeName", opPod("saved-backup").Spec.NodeName)))
		eventually[fluid.Dataset]("d").Should(opEntries(nil))

		By("deleting a finished Job")
		Expect(k8s.Delete(ctx, blank[batchv1.Job]("second-processor-job"), client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
		Consistently(exists[batchv1.Job]).WithArguments("second-processor-job").Should(BeFalse())
		Expect(get[fluid.DataProcess]("second").Status).To(Equal(second.Status))
		Eventually(opEvents).WithArguments("second").Should(ConsistOf("DataOperationSucceed"))
	})

	It("let a blocking migration run alone, and leave no entry behind", func() {
		bind("d")
		apply(opProcess("a", opHeld, ""))
		eventually[fluid.DataProcess]("a").Should(opPhase(fluid.OperationExecuting))
		apply(opExport("b", "block: true, "+opHeld))
		eventually[fluid.DataMigrate]("b").Should(beBlocked("DatasetBusy", "in use by DataProcess a"))
		apply(opProcess("c", opHeld, ""),
			// The API server refuses this one's Job.
			manifest("DataProcess", "a-bad", `{dataset: {name: d, mountPath: /d}, processor: {job: {podSpec: {containers: [{name: Not_Valid, image: x}]}}}}`))
		eventually[fluid.DataProcess]("c").Should(beBlocked("DatasetBusy", "first to DataMigrate b"))

		By("deleting the one that runs")
		remove[fluid.DataProcess]("a")
		eventually[fluid.Dataset]("d").Should(And(opEntries(map[string]string{"DataMigrate": "b"}), HaveField("Status.Phase", fluid.DatasetDataMigrating)))
		Expect(exists[batchv1.Job]("a-processor-job")).To(BeFalse())
		eventually[fluid.DataProcess]("c").Should(beBlocked("DatasetBusy", "in use by DataMigrate b"))

		By("failing the migration")
		opPod("b-migrate-migrate")
		patch[batchv1.Job]("b-migrate-migrate", `{"spec":{"activeDeadlineSeconds":1}}`)
		eventually[fluid.DataMigrate]("b").Should(And(opPhase(fluid.OperationFailed), beBlocked("JobFailed", "deadline")))
		eventually[fluid.DataProcess]("a-bad").Should(beBlocked("Refused", "Not_Valid"))
		eventually[fluid.DataProcess]("c").Should(opPhase(fluid.OperationExecuting))
		eventually[fluid.Dataset]("d").Should(And(opEntries(map[string]string{"DataProcess": "c"}), HaveField("Status.Phase", fluid.DatasetBound)))

		By("taking one away past its finalizer")
		patch[fluid.DataProcess]("c", `{"metadata":{"finalizers":null,"annotations":{"quintet.dev/paused":""}}}`)
		remove[fluid.DataProcess]("c")
		eventually[fluid.Dataset]("d").Should(opEntries(nil))
	})

	It("start a scheduled run only with the entry, and follow a Job that Fluid made", func() {
		bind("d")
		apply(manifest("DataLoad", "leap", `{dataset: {name: d}, policy: Cron, schedule: "0 0 29 2 *", `+opHeld+`}`),
			strings.Replace(opProcess("old", "", ""), "name:", `annotations: {quintet.dev/paused: ""}, name:`, 1))
		patchStatus[fluid.DataProcess]("old", `{"phase":"Executing","duration":"Unfinished","conditions":[]}`)
		apply(fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: old-processor-job, namespace: %s, labels: {release: old-processor}, annotations: {meta.helm.sh/release-name: old-processor},
			ownerReferences: [{apiVersion: data.fluid.io/v1alpha1, kind: DataProcess, name: old, uid: %s, controller: true}]},
			spec: {template: {metadata: {annotations: {%s: "true"}}, spec: {restartPolicy: Never, containers: [{name: theirs, image: x}]}}}}`,
			ns, get[fluid.DataProcess]("old").UID, kit.HoldAnnotation))
		theirs := get[batchv1.Job]("old-processor-job")
		patch[fluid.DataProcess]("old", `{"metadata":{"annotations":null}}`)

		eventually[fluid.DataLoad]("leap").Should(And(opPhase(fluid.OperationPending), beReady()))
		cron := get[batchv1.CronJob]("leap-loader-job")
		run := &batchv1.Job{ObjectMeta: cron.Spec.JobTemplate.ObjectMeta, Spec: cron.Spec.JobTemplate.Spec}
		run.Name, run.Namespace = "leap-run", ns
		run.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(cron, batchv1.SchemeGroupVersion.WithKind("CronJob"))}
		Expect(run.Spec.Suspend).To(HaveValue(BeTrue()))
		Expect(k8s.Create(ctx, run)).To(Succeed())
		opPod("leap-run")
		Expect(get[fluid.Dataset]("d").Status.OperationRef).To(HaveKeyWithValue("DataLoad", "leap"))
		eventually[fluid.Dataset]("d").Should(opEntries(map[string]string{"DataLoad": "leap", "DataProcess": "old"}))

		opLetEnd("leap-run")
		opLetEnd("old-processor-job")
		eventually[fluid.DataLoad]("leap").Should(opPhase(fluid.OperationComplete))
		eventually[fluid.DataProcess]("old").Should(opPhase(fluid.OperationComplete))
		Expect(get[batchv1.Job]("old-processor-job")).To(And(HaveField("UID", theirs.UID), HaveField("Spec", theirs.Spec)))
		eventually[fluid.Dataset]("d").Should(opEntries(nil))

		By("deleting both, with Helm's record of Fluid's")
		for _, release := range []string{"old-processor", "leap-loader"} {
			apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s, labels: {owner: helm, name: %[1]s}}}`, release, ns))
		}
		remove[fluid.DataProcess]("old")
		remove[fluid.DataLoad]("leap")
		awaitGone[fluid.DataProcess]("old")
		awaitGone[fluid.DataLoad]("leap")
		Expect(exists[corev1.Secret]("old-processor")).To(BeFalse())
		Expect(exists[corev1.Secret]("leap-loader")).To(BeTrue())
	})
})
