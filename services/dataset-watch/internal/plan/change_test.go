package plan

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/apply"
)

func TestWhoHoldsADataset(t *testing.T) {
	with := func(text string) corev1.Pod { return parse(text, appPod("ns", "d", "n")) }
	terminating := appPod("ns", "d", "n")
	terminating.DeletionTimestamp = new(metav1.Now())
	for name, tc := range map[string]struct {
		pod           corev1.Pod
		holds, mounts bool
	}{
		"a running pod":          {appPod("ns", "d", "n"), true, true},
		"a terminating pod":      {terminating, true, true},
		"an unscheduled pod":     {appPod("ns", "d", ""), true, false},
		"a failed pod":           {with("{status: {phase: Failed}}"), false, false},
		"another claim's pod":    {appPod("ns", "other", "n"), false, false},
		"a namesake claim's pod": {appPod("far", "d", "n"), false, false},
		"a referrer's pod":       {appPod("far", "ref", "n"), true, true},
		"a pod with a sidecar": {parse(`{metadata: {labels: {done.sidecar.fluid.io/inject: "true",
			container-dataset-mapping.sidecar.fluid.io/fluid-fuse-0: ns_d}}}`, appPod("ns", "other", "n")), true, false},
	} {
		t.Run(name, func(t *testing.T) {
			g, seen := NewWithT(t), settle(t, specs{}.observed())
			seen.Pods, seen.Referrers = []corev1.Pod{tc.pod}, []types.NamespacedName{{Namespace: "far", Name: "ref"}}
			g.Expect(TearDownRuntime(seen).OnlyWaits()).To(Equal(tc.holds))
			g.Expect(seen.busyNodes()["n"]).To(Equal(tc.mounts))
			g.Expect(TearDownDataset(seen).Blocker).To(MatchError(ContainSubstring("far/ref")))
		})
	}
}

func TestTeardownLeavesAnotherEnginesVolume(t *testing.T) {
	g, seen := NewWithT(t), settle(t, specs{}.observed())
	seen.Volumes["ns-d"].Spec.CSI.VolumeAttributes[attributePath] = "/runtime-mnt/alluxio/ns/d/alluxio-fuse"
	g.Expect(Runtime(seen, DefaultSettings())).Error().To(MatchError(ContainSubstring("not this Dataset's")))
	g.Expect(names(TearDownRuntime(seen).Delete)).To(Equal([]string{"d-fuse", "d-fuse-conf"}))

	seen.DaemonSet, seen.ConfigMap, seen.Dataset.Status.Runtimes = nil, nil, []fluid.Runtime{{Type: "alluxio"}}
	g.Expect(TearDownRuntime(seen)).To(BeZero())
}

func TestTeardownFindsTheUIDWithoutTheDataset(t *testing.T) {
	seen := specs{}.observed()
	seen.Runtime.OwnerReferences = seen.RuntimeOwners()
	seen.Dataset, seen.Profile = nil, nil
	NewWithT(t).Expect(TearDownRuntime(seen).NodeLabels).To(ConsistOf("fluid.io/f-ns-d", "fluid.io/s-ns-d", "fluid.io/f-"+datasetUID, "fluid.io/s-"+datasetUID))
}

func TestStalePodsWaitForTheDaemonSetsController(t *testing.T) {
	g, seen := NewWithT(t), settle(t, specs{}.observed())
	seen.Pods = []corev1.Pod{fusePodOn(seen, "idle"), fusePodOn(seen, "busy"), appPod("ns", "d", "busy")}
	g.Expect(mustPlan(t, seen).Delete).To(BeEmpty())
	seen.Runtime.Spec.Fuse.ImageTag = "v2"
	next := mustPlan(t, seen)
	g.Expect(next.Delete).To(BeEmpty())
	seen.DaemonSet.Spec.Template, seen.DaemonSet.Generation = *next.fuse, 2
	g.Expect(mustPlan(t, seen).Delete).To(BeEmpty())
	seen.DaemonSet.Status.ObservedGeneration = 2
	g.Expect(names(mustPlan(t, seen).Delete)).To(Equal([]string{"fuse-idle"}))
}

func TestAnOlderRenderingIsHeld(t *testing.T) {
	g, seen := NewWithT(t), settle(t, specs{runtime: "{replicas: 1, worker: {enabled: true, image: w}}"}.observed())
	for _, annotations := range []map[string]string{
		seen.DaemonSet.Spec.Template.Annotations, seen.Workers.Spec.Template.Annotations, seen.Claim.Annotations, seen.Volumes["ns-d"].Annotations,
	} {
		annotations[annotationRendered] = "v0-old"
	}
	seen.Pods = []corev1.Pod{fusePodOn(seen, "idle")}
	next := mustPlan(t, seen)
	g.Expect(next.Delete).To(BeEmpty())
	g.Expect(next.Objects).To(HaveLen(1), "only the config is applied")

	seen.DaemonSet, seen.Workers = next.Edits[0].After.(*appsv1.DaemonSet), next.Edits[1].After.(*appsv1.StatefulSet)
	seen.Runtime.Spec.Replicas, seen.Runtime.Spec.Fuse.ImageTag = 2, "v2"
	next = mustPlan(t, seen)
	g.Expect(names(next.TakeOver)).To(Equal([]string{"d-fuse"}))
	g.Expect(next.Edits).To(ConsistOf(HaveField("After.Spec", And(HaveField("Replicas", new(int32(2))), HaveField("Template", seen.Workers.Spec.Template)))))
}

func TestAConfigChangeReachesEachPodOnceWhereverAPassEnds(t *testing.T) {
	g, seen := NewWithT(t), settle(t, specs{}.observed())
	seen.Pods = []corev1.Pod{fusePodOn(seen, "a"), fusePodOn(seen, "b"), fusePodOn(seen, "unready")}
	seen.Pods[2].Status.Conditions = nil
	seen.Dataset.Spec.Mounts = []fluid.Mount{{MountPoint: "s3://new"}}
	for range 5 {
		// Each pass ends after its first edit.
		next := mustPlan(t, seen)
		seen.ConfigMap = wanted[*corev1.ConfigMap](next)
		for i := range seen.Pods {
			if len(next.Edits) > 0 && next.Edits[0].After.GetName() == seen.Pods[i].Name {
				seen.Pods[i] = *next.Edits[0].After.(*corev1.Pod)
			}
		}
	}
	for i, want := range []string{"1", "1", ""} {
		g.Expect(seen.Pods[i].Annotations[annotationConfigCounter]).To(Equal(want))
	}
	g.Expect(seen.ConfigMap.Annotations).To(BeEmpty())
}

func TestCost(t *testing.T) {
	const writable, workers = "{accessModes: [ReadWriteMany]}", "{worker: {enabled: true, image: w}}"
	for name, tc := range map[string]struct {
		edited specs
		want   Cost
	}{
		"a new mount":     {specs{dataset: "{accessModes: [ReadWriteMany], mounts: [{name: a}]}", runtime: workers}, Cost{}},
		"a new image":     {specs{dataset: writable, runtime: workers, profile: "{fuse: {imageTag: v2}}"}, Cost{StaleIdle: 1, StaleBusy: 1}},
		"no more workers": {specs{dataset: writable}, Cost{Workers: 3}},
		"read-only":       {specs{runtime: workers}, Cost{StaleIdle: 1, StaleBusy: 1, NewlyReadOnly: 1, Volumes: 1, VolumeUsers: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			seen := settle(t, specs{dataset: writable, runtime: workers}.observed())
			seen.Pods, seen.Workers.Status.Replicas = []corev1.Pod{fusePodOn(seen, "idle"), fusePodOn(seen, "busy"), appPod("ns", "d", "busy")}, 3
			before, edited := mustPlan(t, seen), tc.edited.observed()
			seen.Dataset, seen.Runtime, seen.Profile = edited.Dataset, edited.Runtime, edited.Profile
			for _, before := range []*Plan{before, nil} {
				var cost Cost
				cost.Add(seen, before, mustPlan(t, seen))
				NewWithT(t).Expect(cost).To(Equal(tc.want))
			}
		})
	}
}

func TestOfferLastsUntilTheClaimIsBound(t *testing.T) {
	g := NewWithT(t)
	seen := settle(t, specs{}.observed())
	seen.Claim.Status.Phase, seen.Volumes["ns-d"].Status.Phase = corev1.ClaimPending, corev1.VolumeAvailable
	seen.Claim.Annotations = wanted[*corev1.PersistentVolumeClaim](mustPlan(t, seen)).Annotations
	g.Expect(seen.Claim.Annotations).To(HaveKey(annotationOffered))

	seen.Claim.Status.Phase = corev1.ClaimBound
	g.Expect(wanted[*corev1.PersistentVolumeClaim](mustPlan(t, seen)).Annotations).NotTo(HaveKey(annotationOffered))
}

func TestOnlyAnotherReleasesHashHoldsATemplate(t *testing.T) {
	for hash, held := range map[string]bool{"v0-0123": true, "by hand": false} {
		seen := settle(t, specs{}.observed())
		seen.DaemonSet.Annotations = map[string]string{apply.HashAnnotation: "applied"}
		seen.DaemonSet.Spec.Template.Annotations[annotationRendered] = hash
		NewWithT(t).Expect(wanted[*appsv1.DaemonSet](mustPlan(t, seen)) == nil).To(Equal(held), hash)
	}
}

func TestCostNamesOnlyThePodsThatThereAre(t *testing.T) {
	for want, cost := range map[string]Cost{
		"replaces 2 idle FUSE pods now":                                                  {StaleIdle: 2},
		"replaces 2 FUSE pods, each once its node stops using the dataset":               {StaleBusy: 2},
		"replaces 1 idle FUSE pod now, and 2 more as their nodes stop using the dataset": {StaleIdle: 1, StaleBusy: 2},
	} {
		NewWithT(t).Expect(cost.Warnings()).To(ConsistOf(want))
	}
}

func TestOnlyTheFirstReportWaitsForAClaimToBindAndNotForLong(t *testing.T) {
	g, made := NewWithT(t), time.Unix(1000, 0)
	seen := specs{}.observed()
	patience := func(age time.Duration) time.Duration { return seen.BindingPatience(mustPlan(t, seen), made.Add(age)) }
	g.Expect(patience(0)).To(Equal(bindingTime))
	g.Expect(seen.BindingPatience(nil, made)).To(BeZero(), "the inputs have a problem")

	settle(t, seen).Claim.CreationTimestamp = metav1.NewTime(made)
	g.Expect(patience(0)).To(BeZero(), "it is bound")
	seen.Claim.Status.Phase = corev1.ClaimPending
	g.Expect(patience(time.Second)).To(Equal(bindingTime - time.Second))
	g.Expect(patience(bindingTime)).To(BeZero())
	g.Expect(patience(-time.Hour)).To(BeZero(), "our clock is behind")
	seen.Runtime.Status.Conditions = make([]fluid.Condition, 1)
	g.Expect(patience(0)).To(BeZero(), "a status that is there must stay true")
}
