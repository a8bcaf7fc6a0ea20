package plan

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/mount/contract"
)

// reporting has a FUSE pod for each reading, the last being the newest.
func reporting(t *testing.T, runtime string, readings ...contract.Stats) *Observed {
	seen := settle(t, withBuiltIn(bucket, runtime))
	seen.Readings = Readings{}
	for i, stats := range readings {
		pod := fusePodOn(seen, fmt.Sprint("n", i))
		pod.UID, pod.CreationTimestamp = types.UID(pod.Name), metav1.Unix(int64(i), 0)
		seen.Pods, seen.Readings[pod.UID] = append(seen.Pods, pod), stats
	}
	return seen
}

func TestFigures(t *testing.T) {
	const mi = 1 << 20
	node := func(cached int64, totals *contract.Totals) contract.Stats {
		return contract.Stats{CachedBytes: cached, CapacityBytes: 512 * mi, Totals: totals}
	}
	small, large := &contract.Totals{Bytes: 4 * mi, Files: 2}, &contract.Totals{Bytes: 10 * mi, Files: 5}
	for name, tc := range map[string]struct {
		was      string
		readings []contract.Stats
		want     string
	}{
		"are unknown with no pod":       {"{}", nil, "N/A of N/A, N/A of  in "},
		"have no share with no total":   {"{}", []contract.Stats{node(0, nil)}, "0.00B of 512.00MiB, N/A of  in "},
		"add up, by the newest count":   {"{}", []contract.Stats{node(mi, small), node(1.5*mi, large)}, "2.50MiB of 1.00GiB, 25.0% of 10.00MiB in 5"},
		"stop at 100%":                  {"{}", []contract.Stats{node(4*mi, small), node(4*mi, nil)}, "8.00MiB of 1.00GiB, 100.0% of 4.00MiB in 2"},
		"keep the total of a pod gone":  {"{ufsTotal: 2.00MiB, fileNum: '7'}", []contract.Stats{node(mi, nil)}, "1.00MiB of 512.00MiB, 50.0% of 2.00MiB in 7"},
		"say that a count is under way": {"{ufsTotal: 2.00MiB}", []contract.Stats{{Counting: true}}, "N/A of N/A, N/A of [Calculating] in [Calculating]"},
		"forget a count that died":      {"{ufsTotal: '[Calculating]', fileNum: '[Calculating]'}", nil, "N/A of N/A, N/A of  in "},
		"forget other sources' total":   {"{ufsTotal: 2.00MiB, fileNum: '7', mounts: [{mountPoint: 's3://old'}]}", nil, "N/A of N/A, N/A of  in "},
	} {
		t.Run(name, func(t *testing.T) {
			g, seen := NewWithT(t), reporting(t, "", tc.readings...)
			seen.Dataset.Status = parse(tc.was, fluid.DatasetStatus{})
			status := DatasetStatus(seen, true)
			states := status.CacheStates
			g.Expect(fmt.Sprintf("%s of %s, %s of %s in %s", states["cached"], states["cacheCapacity"], states["cachedPercentage"], status.UfsTotal, status.FileNum)).To(Equal(tc.want))
			seen.Dataset.Status = status
			g.Expect(DatasetStatus(seen, true)).To(Equal(status), "a second pass changes nothing")
		})
	}
}

func TestAWrongKeyShowsInReady(t *testing.T) {
	g, seen := NewWithT(t), reporting(t, "", contract.Stats{Ready: true}, contract.Stats{Problem: "InvalidAccessKeyId"})
	g.Expect(mustPlan(t, seen).Blocker).To(beProblem(ReasonSourceNotReady, "on node n1: InvalidAccessKeyId"))
	g.Expect(DatasetStatus(seen, true).Phase).To(Equal(fluid.DatasetBound))
}

func TestThePhaseFollowsAMigration(t *testing.T) {
	for _, applied := range []bool{true, false} {
		g, seen := NewWithT(t), reporting(t, "")
		seen.Dataset.Status = parse("{phase: Bound, operationRef: {DataMigrate: m}}", fluid.DatasetStatus{})
		seen.Dataset.Status = DatasetStatus(seen, applied)
		g.Expect(seen.Dataset.Status.Phase).To(Equal(fluid.DatasetDataMigrating))
		seen.Dataset.Status.OperationRef = nil
		g.Expect(DatasetStatus(seen, applied).Phase).To(Equal(fluid.DatasetBound))
	}
}

func TestDeletionWaitsForUploads(t *testing.T) {
	const bounded = "management: {cleanCachePolicy: {gracePeriodSeconds: 10, maxRetryAttempts: 2}}"
	g, deleted := NewWithT(t), metav1.Unix(1000, 0)
	await := func(runtime string, uploads int, after time.Duration) error {
		seen := reporting(t, runtime, contract.Stats{}, contract.Stats{Uploads: uploads})
		seen.Runtime.DeletionTimestamp = &deleted
		return AwaitUploads(seen, deleted.Add(after))
	}
	g.Expect(await("", 0, 0)).To(Succeed())
	g.Expect(await("", 1, time.Hour)).To(beProblem(ReasonUploading, "written on n1 are"))
	g.Expect(await(bounded, 1, 19*time.Second)).To(beProblem(ReasonUploading, "n1"))
	g.Expect(await(bounded, 1, 20*time.Second)).To(Succeed())
}

func TestStatsAddress(t *testing.T) {
	g, loopback := NewWithT(t), Settings{PodNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}
	at := func(ip, port string) *corev1.Pod {
		return parse("{spec: {containers: [{ports: [{name: "+port+", containerPort: 99}]}]}, status: {podIP: '"+ip+"'}}", &corev1.Pod{})
	}
	g.Expect(StatsAddress(at("fd00::1", "stats"), Settings{})).To(Equal("[fd00::1]:99"))
	g.Expect(StatsAddress(at("127.0.0.1", "stats"), loopback)).To(Equal("127.0.0.1:99"))
	g.Expect([]string{StatsAddress(at("10.0.0.1", "stats"), loopback), StatsAddress(at("", "stats"), Settings{}), StatsAddress(at("127.0.0.1", "other"), loopback)}).
		To(HaveEach(BeEmpty()))
}

func TestRestore(t *testing.T) {
	g, seen := NewWithT(t), settle(t, withBuiltIn(bucket, ""))
	seen.Dataset.Spec.DataRestoreLocation = &fluid.DataRestoreLocation{Path: "local:///data/backups", NodeName: "n"}
	pod := wanted[*corev1.Pod](mustPlan(t, seen))
	g.Expect(pod.Spec.Containers[0].VolumeMounts).To(ConsistOf(And(HaveField("SubPath", "backups"), HaveField("ReadOnly", true))))
	g.Expect(pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values).To(ConsistOf("n"))
	g.Expect(Concerns(pod)).To(ConsistOf(seen.Key))
	end := func(phase, message string) *Plan {
		pod.Status = parse("{phase: "+phase+", containerStatuses: [{state: {terminated: {message: '"+message+"'}}}]}", corev1.PodStatus{})
		seen.Pods = []corev1.Pod{*pod}
		return mustPlan(t, seen)
	}

	g.Expect(end("Failed", "no such file")).To(And(HaveField("Blocker", BeNil()), HaveField("Restored.Message", ContainSubstring("no such file"))))
	g.Expect(end("Succeeded", `{"files":3,"bytes":2048}`)).To(And(HaveField("Restored", BeNil()), HaveField("Delete", BeEmpty())))
	seen.Dataset.Status = DatasetStatus(seen, true)
	g.Expect(seen.Dataset.Status).To(And(HaveField("UfsTotal", "2.00KiB"), HaveField("FileNum", "3")))
	g.Expect(names(mustPlan(t, seen).Delete)).To(ConsistOf(pod.Name))
	seen.Pods = nil
	g.Expect(wanted[*corev1.Pod](mustPlan(t, seen))).To(BeNil())
}

func TestRestoreRefuses(t *testing.T) {
	for location, field := range map[string]string{
		"{path: 'local:///etc', nodeName: n1}": "--local-roots", "{path: 'local:///data/a'}": "nodeName",
		"{path: 's3://bucket'}": "dataRestoreLocation.path", "{path: 'pvc://d'}": "own claim", "{path: 'pvc://a/../b'}": "..",
	} {
		g, seen := NewWithT(t), withBuiltIn(bucket+", dataRestoreLocation: "+location, "")
		next := mustPlan(t, seen)
		g.Expect(wanted[*corev1.Pod](next)).To(BeNil())
		g.Expect(next.Restored.Message).To(ContainSubstring(field))
		g.Expect(DatasetWarnings(seen.Dataset, seen.Runtime, DefaultSettings())).To(ConsistOf(ContainSubstring(field)))
	}
}
