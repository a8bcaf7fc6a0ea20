package plan

import (
	"bytes"
	"maps"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/shared/condition"
)

const (
	masterJob    = "yt-master-init-job-default"
	userJob      = "yt-client-init-job-user"
	userJobDone  = "userYtsaurusClientInitJobCompleted"
	userJobFiles = userJob + "-config"
)

var firstRun = []string{"start ms", "run CellsInitialization", "restart ms", "run ClusterInitialization", "start hp", "start ds", "run InitJob"}

func running(t *testing.T) *world {
	w := newWorld(t, fixture.Cluster())
	w.Expect(w.settle()).To(Equal(firstRun))
	w.Expect(w.yt.Status.State).To(Equal(ytv1.ClusterStateRunning))
	w.Expect(w.last.Blocker).NotTo(HaveOccurred())
	w.Expect(w.last.Risky).To(BeFalse(), "a pass at rest reads only the cache")
	return w
}

func TestACrashAtAnyWriteChangesNothing(t *testing.T) {
	for crashAt := range running(t).writes {
		w := newWorld(t, fixture.Cluster())
		w.crashAt = crashAt + 1
		w.Expect(w.settle()).To(ConsistOf(firstRun), "write %d", w.crashAt)
		w.Expect(w.yt.Status.State).To(Equal(ytv1.ClusterStateRunning))
	}
}

func TestAGroupThatLeavesBeforeItStartsLeavesNoCondition(t *testing.T) {
	w := newWorld(t, fixture.Edited(`httpProxies: [{}, {role: spare}]`))
	w.sick["ms"] = true
	condition.Set(w.yt, w.Now, condition.True("Backup-dailyReady", "Ready", "someone else's"))
	w.settle()
	w.Expect(w.reason("HttpProxy-spareReady")).To(Equal("Blocked"))
	w.yt.Spec.HTTPProxies = w.yt.Spec.HTTPProxies[:1]
	w.settle()
	w.Expect(condition.Get(w.yt, "HttpProxy-spareReady")).To(BeNil())
	w.Expect(condition.IsTrue(w.yt, "Backup-dailyReady")).To(BeTrue())
}

func TestJobsWaitForEveryCell(t *testing.T) {
	w := newWorld(t, fixture.Cluster())
	w.yt.Spec.SecondaryMasters = []ytv1.MastersSpec{fixture.Cell(2)}
	w.sick["ms-2"] = true
	w.Expect(w.settle()).To(ConsistOf("start ms-2", "start ms"))
	w.Expect(w.last.Blocker).To(MatchError("Master-2: 0 of 1 pods are ready, and it needs 1; pod ms-2-0 is not ready"))
	w.Expect(w.reason("Master-2Ready")).To(Equal("Started"))
	clear(w.sick)
	w.Expect(w.settle()[:4]).To(Equal([]string{"run CellsInitialization", "restart ms-2", "restart ms", "run ClusterInitialization"}))

	t.Log("a cell that leaves the spec is not deleted")
	w.yt.Spec.SecondaryMasters = nil
	w.settle()
	w.Expect(w.StatefulSets).To(HaveKey("ms-2"))
	w.Expect(w.last.Blocker).To(MatchError(ContainSubstring("Master-2 left the spec")))
}

func TestASickPodEndsRunning(t *testing.T) {
	w := running(t)
	w.sick["ms"] = true
	w.Expect(w.settle()).To(BeEmpty())
	w.Expect(w.reason("ReadyToWork")).To(Equal("Reconfiguration"))
	clear(w.sick)
	w.Expect(w.settle()).To(BeEmpty())
	w.Expect(w.reason("ReadyToWork")).To(Equal("Running"))
}

func TestChanges(t *testing.T) {
	for name, tc := range map[string]struct {
		edit    func(*ytv1.YtsaurusSpec)
		blocked string
	}{
		"an image needs an update": {func(s *ytv1.YtsaurusSpec) { s.CoreImage = "core:2" }, "{ms hp ds}"},
		"so does a CPU limit": {func(s *ytv1.YtsaurusSpec) {
			s.Discovery.Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse("1")}
		}, "{ds}"},
		"and a config alone":           {func(s *ytv1.YtsaurusSpec) { s.PrimaryMasters.MaxSnapshotCountToKeep = new(3) }, "{ms}"},
		"and a claim":                  {func(s *ytv1.YtsaurusSpec) { s.PrimaryMasters.VolumeClaimTemplates[0].Spec.StorageClassName = new("c") }, "{ms}"},
		"and a count that configs use": {func(s *ytv1.YtsaurusSpec) { s.Discovery.InstanceCount = 3 }, "{ms hp ds}"},
		"proxies scale without one":    {func(s *ytv1.YtsaurusSpec) { s.HTTPProxies[0].InstanceCount = 3 }, ""},
		"and change their node port":   {func(s *ytv1.YtsaurusSpec) { s.HTTPProxies[0].HTTPNodePort = new(int32(30080)) }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t)
			config := maps.Clone(w.ConfigMaps["yt-master-config"].Data)
			tc.edit(&w.yt.Spec)
			w.Expect(w.settle()).To(BeEmpty())
			w.Expect(w.last.Blocked).To(Equal(tc.blocked))
			state := ytv1.ClusterStateRunning
			if tc.blocked != "" {
				state = ytv1.ClusterStateUpdateBlocked
			}
			w.Expect(w.last.State).To(Equal(state))
			w.Expect(w.ConfigMaps["yt-master-config"].Data).To(Equal(config))
			w.Expect(*w.StatefulSets["ds"].Spec.Replicas).To(BeEquivalentTo(1))
			w.Expect(*w.StatefulSets["hp"].Spec.Replicas).To(Equal(w.yt.Spec.HTTPProxies[0].InstanceCount))
			if port := w.yt.Spec.HTTPProxies[0].HTTPNodePort; port != nil {
				w.Expect(w.Services["http-proxies-lb"].Spec.Ports[0].NodePort).To(Equal(*port))
			}
		})
	}
}

func TestRepairRestoresWhatRan(t *testing.T) {
	w := running(t)
	config := w.ConfigMaps["yt-master-config"].Data
	w.yt.Spec.CoreImage, w.yt.Spec.UseIPv6 = "core:2", true
	clear(w.Records)
	w.Expect(w.settle()).To(BeEmpty())
	clear(w.StatefulSets)
	clear(w.ConfigMaps)
	clear(w.Jobs)
	w.Expect(w.settle()).To(ConsistOf("start ms", "start hp", "start ds", "run InitJob"))
	w.Expect(w.image("ms")).To(Equal("core:1"))
	w.Expect(w.ConfigMaps["yt-master-config"].Data).To(Equal(config))
	w.Expect(w.Jobs[userJob].Spec.Template.Spec.Containers[0].Image).To(Equal("core:1"))
	w.Expect(w.ConfigMaps[userJobFiles].Data["client.yson"]).To(Equal(config["client.yson"]))
	w.Expect(w.last.Blocked).To(Equal("{ms hp ds}"))
}

func TestAnotherReleasesRenderingAsksForNoUpdate(t *testing.T) {
	w := running(t)
	data := &w.Records["yt-master-applied"].Data.Raw
	before := *data
	*data = bytes.ReplaceAll(*data, []byte(`"templateHash":"v1-`), []byte(`"templateHash":"v0-`))
	*data = bytes.ReplaceAll(*data, []byte(`retries=1000`), []byte(`\"retries\" = 1000`))
	w.Expect(len(*data)).To(BeNumerically(">", len(before)))
	w.Expect(w.settle()).To(BeEmpty())
	w.Expect(w.last.State).To(Equal(ytv1.ClusterStateRunning))
}

func TestAGroupThatNeverCameUpTakesACorrection(t *testing.T) {
	w := newWorld(t, fixture.Cluster())
	w.sick["ms"] = true
	w.settle()
	w.yt.Spec.CoreImage = "core:2"
	w.Expect(w.settle()).To(ConsistOf("restart ms"))
	w.Expect(w.StatefulSets["ms"].Spec.Template.Annotations).To(HaveKey(component.AnnotationPhase))
	w.Expect(w.image("ms")).To(Equal("core:2"))
}

func TestJobLevers(t *testing.T) {
	w := running(t)
	script := func() map[string]string { return w.ConfigMaps[userJobFiles].Data }
	script()["init-job-script.sh"] = "edited"

	t.Log("deleting the Job reruns it as edited; the masters' is not looked at again")
	clear(w.Jobs)
	w.Expect(w.settle()).To(ConsistOf("run InitJob"))
	w.Expect(script()).To(ContainElement("edited"))

	t.Log("removing the condition reruns it afresh")
	w.stuck[userJob] = true
	condition.Remove(w.yt, userJobDone)
	w.Expect(w.settle()).To(ConsistOf("run InitJob"))
	w.Expect(script()).NotTo(ContainElement("edited"))
	w.Expect(w.last.State).To(Equal(ytv1.ClusterStateReconfiguration))

	t.Log("setting it true skips the job")
	condition.Set(w.yt, w.Now, condition.True(userJobDone, "InitJob", ""))
	w.Expect(w.settle()).To(BeEmpty())
	w.Expect(w.last.State).To(Equal(ytv1.ClusterStateRunning))

	t.Log("a user's own token is kept, and registered")
	w.Secrets["yt-client-secret"].Data[component.TokenKey] = []byte("mine")
	w.Expect(w.settle()).To(ConsistOf("run InitJob"))
	w.Expect(w.Secrets["yt-client-secret"].Data).To(ContainElement([]byte("mine")))
}

func TestAFailedJobSaysWhyAndRunsAgainLater(t *testing.T) {
	w := newWorld(t, fixture.Cluster())
	w.stuck[masterJob] = true
	w.settle()
	job := w.Jobs[masterJob]
	w.Pods = append(w.Pods, corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "c",
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: "noise\nno quorum\n"}}}}},
	})
	job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue, Reason: "BackoffLimitExceeded", LastTransitionTime: metav1.NewTime(w.Now)}}
	w.pass()
	w.Expect(w.last.Blocker).To(MatchError(HaveSuffix("failed (BackoffLimitExceeded) and will run again; its pod failed in container c with code 1: no quorum")))
	w.Expect(w.last.RetryAfter).To(Equal(time.Minute))
	w.Expect(w.settle()).To(BeEmpty())
	w.Expect(w.last.Blocker).To(MatchError(HaveSuffix("no quorum")), "the message outlives the pod")
	w.Now = w.Now.Add(time.Minute)
	w.Expect(w.settle()).To(ConsistOf("run CellsInitialization"))

	t.Log("the next failure waits twice as long, and a success forgets both")
	w.Jobs[masterJob].Status = job.Status
	w.Expect(w.settle()).To(BeEmpty())
	w.Expect(w.last.RetryAfter).To(Equal(time.Minute))
	w.Now = w.Now.Add(time.Minute)
	clear(w.stuck)
	w.Jobs[masterJob].Status = job.Status
	w.pass()
	w.Expect(w.settle()).To(HaveExactElements(firstRun[1:]))
	w.Expect(w.Jobs[masterJob].Annotations).NotTo(HaveKey(annotationFailures))
}

func TestWhatStopsAllWork(t *testing.T) {
	for want, edit := range map[string]func(*world){
		"spec.httpProxies: Required value": func(w *world) { w.yt.Spec.HTTPProxies = nil },
		"ms would become ms-yt":            func(w *world) { w.yt.Spec.UseShortNames = new(false) },
		"is not a record":                  func(w *world) { w.Records["yt-master-applied"].Data.Raw = []byte(`{"statefulSet":"ms"}`) },
	} {
		w := running(t)
		edit(w)
		_, err := w.plan()
		w.Expect(err).To(MatchError(ContainSubstring(want)))
		w.Expect(condition.AsProblem(err).Stalled).To(BeTrue())
	}
}
