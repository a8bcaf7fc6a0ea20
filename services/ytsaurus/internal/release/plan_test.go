package release

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/shared/condition"
)

const (
	clique     = `createPublicClique: true`
	strawberry = `strawberry: {image: "berry:1"}`
)

func TestAReleaseRunsItsJobsInOrder(t *testing.T) {
	for name, tc := range map[string]struct {
		object        Object
		spec, cluster string
		runs          []string
		summary       string
	}{
		// Report 8: the user's job talks to the masters, so it runs their image.
		"Chyt":                        {&ytv1.Chyt{}, ``, `primaryMasters: {image: "ms:1"}`, []string{"user ms:1", "release app:1"}, `image "app:1"`},
		"Spyt":                        {&ytv1.Spyt{}, ``, ``, []string{"user core:1", "spyt-environment app:1"}, `image "app:1"`},
		"a clique":                    {&ytv1.Chyt{}, clique, strawberry, []string{"user core:1", "release app:1", "ch-public app:1"}, "Ytsaurus yt"},
		"a clique with no Strawberry": {&ytv1.Chyt{}, clique, ``, []string{"user core:1", "release app:1"}, "spec.createPublicClique has no effect"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, tc.object, tc.spec, tc.cluster)
			w.Expect(w.settle()).To(Equal(tc.runs))
			phases := []ytv1.ReleasePhase{CreatingUserSecret, CreatingUser, UploadingIntoCypress, CreatingChPublicClique}
			w.Expect(w.phases).To(Equal(append(phases[:len(tc.runs)+1], Finished)))
			w.Expect(w.last.Blocker).NotTo(HaveOccurred())
			w.Expect(w.last.Summary).To(ContainSubstring(tc.summary))
		})
	}
}

func TestWhatAReleaseWaitsFor(t *testing.T) {
	state := func(state ytv1.ClusterState) func(*world) { return func(w *world) { w.Cluster.Status.State = state } }
	for name, tc := range map[string]struct {
		spec   string
		change func(*world)
		want   OmegaMatcher
	}{
		"a cluster that is missing": {``, func(w *world) { w.Cluster = nil }, blockedBy("YtsaurusNotFound", "no Ytsaurus yt", false)},
		"one that is being deleted": {``, func(w *world) { w.Cluster.DeletionTimestamp = &metav1.Time{} }, blockedBy("YtsaurusNotFound", "no Ytsaurus yt", false)},
		"one that is new":           {``, state(""), blockedBy("YtsaurusNotRunning", "yt is Created", false)},
		"one that is updating":      {``, state(ytv1.ClusterStateUpdating), blockedBy("YtsaurusNotRunning", "yt is Updating", false)},
		"a name for it":             {`ytsaurus: null`, func(*world) {}, blockedBy("InvalidSpec", "spec.ytsaurus.name", true)},
		"an image":                  {`image: ""`, func(*world) {}, blockedBy("InvalidSpec", "spec.image", true)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, &ytv1.Spyt{}, tc.spec, ``)
			tc.change(w)
			w.Expect(w.settle()).To(BeEmpty())
			w.Expect(w.Secrets).To(BeEmpty())
			w.Expect(w.last.Blocker).To(tc.want)
		})
	}
}

func TestABlockedUpdateHoldsNoReleaseBack(t *testing.T) {
	w := newWorld(t, &ytv1.Chyt{}, ``, ``)
	w.Cluster.Status.State = ytv1.ClusterStateUpdateBlocked
	w.Expect(w.settle()).To(HaveLen(2))
	w.Expect(w.last.Phase).To(Equal(Finished))
}

func TestAfterAReleaseHasFinished(t *testing.T) {
	again := []string{"user core:1", "release app:1"}
	for name, tc := range map[string]struct {
		spec   string
		change func(*world)
		runs   []string
	}{
		"a new image is released, and the clique left alone": {spec: `image: "app:2"`, runs: []string{"user core:1", "release app:2"}},
		"even if the Jobs were cleared away":                 {`image: "app:2"`, func(w *world) { clear(w.Jobs) }, []string{"user core:1", "release app:2"}},
		"so is a new default":                                {spec: `makeDefault: true`, runs: again},
		"another cluster gets a clique too":                  {spec: `ytsaurus: {name: other}`, runs: append(again, "ch-public app:1")},
		"pull secrets change nothing":                        {spec: `imagePullSecrets: [{name: s}]`},
		"cleared Jobs stay away":                             {change: func(w *world) { clear(w.Jobs) }},
		"the cluster's update is none of its business":       {change: func(w *world) { w.Cluster.Status.State = ytv1.ClusterStateUpdating }},
		"removing a condition runs its job": {
			change: func(w *world) { condition.Remove(w.object, "ch-publicCHYT-rInitJobCompleted") }, runs: []string{"ch-public app:1"},
		},
		"adoption runs nothing":          {change: func(w *world) { w.disown("InitJob") }},
		"nor from an older operator":     {change: func(w *world) { w.disown("InitJobCompleted") }},
		"nor with only the phase to see": {change: func(w *world) { w.object.SetConditions(nil); clear(w.Jobs) }},
		"but an image that it ignored is released": {
			`image: "app:2"`, func(w *world) { w.disown("InitJob") }, []string{"user core:1", "release app:2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, forgetful := range []bool{false, true} {
				w := newWorld(t, &ytv1.Chyt{}, clique, strawberry)
				w.forgetful = forgetful
				w.Expect(w.settle()).To(HaveLen(3))
				edit(t, w.object, tc.spec)
				if tc.change != nil {
					tc.change(w)
				}
				w.Expect(w.settle()).To(Equal(tc.runs))
				w.Expect(w.last.Phase).To(Equal(Finished))
				w.Expect(w.last.Blocker).NotTo(HaveOccurred())
			}
		})
	}
}

func TestANewReleaseHasNewScripts(t *testing.T) {
	w := newWorld(t, &ytv1.Spyt{}, `image: "host:5000/spyt:2.7.1", sparkVersions: [3.5.4]`, ``)
	w.settle()
	w.Expect(w.script("yt-spyt-r-init-job-user")).To(And(ContainSubstring("2.7.1"), ContainSubstring("3.5.4")))
	edit(t, w.object, `image: "host:5000/spyt:2.8.0@sha256:abc", sparkVersions: [4.0.1, 3.5.4], sparkDistribOffline: true`)
	w.settle()
	w.Expect(w.script("yt-spyt-r-init-job-user")).To(And(ContainSubstring("2.8.0"), ContainSubstring("4.0.1"), Not(ContainSubstring("sha256:abc"))))
	w.Expect(w.Jobs["yt-spyt-r-init-job-spyt-environment"].Spec.Template.Spec.Containers[0].Env).To(ContainElements(
		corev1.EnvVar{Name: "SPARK_DISTRIB_VERSIONS", Value: "4.0.1 3.5.4"}, corev1.EnvVar{Name: "SPARK_DISTRIB_OFFLINE", Value: "true"}))
	edit(t, w.object, `image: "host:5000/spyt"`)
	w.settle()
	w.Expect(w.script("yt-spyt-r-init-job-user")).NotTo(ContainSubstring("spyt_version"))
}

func TestChytSettings(t *testing.T) {
	w := newWorld(t, &ytv1.Chyt{}, clique+`, makeDefault: true, imagePullSecrets: [{name: own}, {name: both}]`,
		`{useShortNames: false, imagePullSecrets: [{name: both}]}`)
	w.settle()
	w.Expect(w.script("yt-chyt-r-init-job-release")).To(ContainSubstring("--make-default"))
	w.Expect(w.Jobs["yt-chyt-r-init-job-release"].Spec.Template.Spec.ImagePullSecrets).To(Equal([]corev1.LocalObjectReference{{Name: "both"}, {Name: "own"}}))

	w.Cluster.Spec.Strawberry = &ytv1.StrawberrySpec{}
	w.Expect(w.settle()).To(Equal([]string{"ch-public app:1"}), "Strawberry came late")
	w.Expect(w.script("yt-chyt-r-init-job-ch-public")).To(ContainSubstring("strawberry.ns.svc.cluster.local"))
}

func TestAFailedUploadIsToldAndRetried(t *testing.T) {
	w := newWorld(t, &ytv1.Chyt{}, ``, ``)
	w.settle()
	w.Now = time.Unix(1000, 0)
	condition.Set(w.object, w.Now, condition.False("releaseCHYT-rInitJobCompleted", "InitJob", "it runs"))
	w.Jobs["yt-chyt-r-init-job-release"].Status.Conditions = []batchv1.JobCondition{
		{Type: batchv1.JobFailed, Status: corev1.ConditionTrue, Reason: "BackoffLimitExceeded", LastTransitionTime: metav1.NewTime(w.Now)},
	}
	w.Expect(w.settle()).To(BeEmpty())
	w.Expect(w.last.Blocker).To(blockedBy("UploadingIntoCypress", "failed (BackoffLimitExceeded)", false))
	w.Expect(w.last.RetryAfter).To(BeNumerically(">", 0))

	edit(t, w.object, `image: "app:2"`)
	w.Expect(w.settle()).To(ContainElement("release app:2"), "a corrected image need not wait")
}
