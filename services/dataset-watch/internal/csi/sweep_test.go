package csi

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/csi/tidy"
)

func object[T any](format string, args ...any) *T {
	var parsed T
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), &parsed); err != nil {
		panic(err)
	}
	return &parsed
}

func fusePod(template, cache string) corev1.Pod {
	return *object[corev1.Pod](`{metadata: {namespace: ns, annotations: {quintet.dev/rendered: %s}, ownerReferences: [{uid: set, controller: true}]},
		spec: {containers: [{args: [--cache-dir=/in], volumeMounts: [{name: c, mountPath: /in}]}], volumes: [{name: c, hostPath: {path: %s}}]}}`, template, cache)
}

func userPod(namespace, claim string, phase corev1.PodPhase) corev1.Pod {
	return *object[corev1.Pod](`{metadata: {namespace: %s}, spec: {volumes: [{persistentVolumeClaim: {claimName: %s}}]}, status: {phase: %s}}`, namespace, claim, phase)
}

func TestSweepPlan(t *testing.T) {
	const (
		fuse, storage, count = "fluid.io/f-ns-a", "fluid.io/s-ns-a", "fluid.io/dataset-num"
		cache                = "/cache/ns/a"
		onDemand             = "{profileName: p, fuse: {cleanPolicy: OnDemand}}"
		onChange             = "{profileName: p, fuse: {cleanPolicy: OnFuseChanged}}"
		thirdParty, builtIn  = "{profileName: p}", "{}"
	)
	key := types.NamespacedName{Namespace: "ns", Name: "a"}
	set := object[appsv1.DaemonSet](`{metadata: {namespace: ns, uid: set, labels: {release: a}, ownerReferences: [{uid: runtime, controller: true}]},
		spec: {template: {metadata: {annotations: {quintet.dev/rendered: new}}, spec: {nodeSelector: {fluid.io/f-another: "true", %s: "true"}}}}}`, fuse)
	current, stale := fusePod("new", cache), fusePod("old", cache)
	worker := *object[corev1.Pod]("{metadata: {namespace: ns, labels: {role: thin-worker, release: a}}}")
	remembered := tidy.Ledger{Caches: map[string]types.NamespacedName{cache: key}, Labels: []string{storage}}
	type labels = map[string]string
	type pods = []corev1.Pod
	staged, cached := labels{fuse: "true"}, labels{fuse: "true", storage: "true", count: "1"}

	for name, tc := range map[string]struct {
		// runtime is its spec, or empty if it has gone.
		runtime, profilePolicy string
		node                   tidy.Node
		want                   labels
		removed                []string
	}{
		"keeps an idle FUSE pod by default":         {runtime: thirdParty, node: tidy.Node{Labels: staged, Pods: pods{stale}}, want: staged},
		"drops an idle one on demand (report 1389)": {runtime: onDemand, node: tidy.Node{Labels: staged, Pods: pods{userPod("ns", "a", corev1.PodFailed)}}},
		"honours the profile's clean policy":        {runtime: thirdParty, profilePolicy: "OnDemand", node: tidy.Node{Labels: staged}},
		"keeps it for a pod that waits":             {runtime: onDemand, node: tidy.Node{Labels: staged, Pods: pods{userPod("ns", "a", corev1.PodPending)}}, want: staged},
		"keeps it for a reference's pod":            {runtime: onDemand, node: tidy.Node{Labels: staged, Pods: pods{userPod("other", "ref", corev1.PodRunning)}}, want: staged},
		"not for a namesake in another namespace":   {runtime: onDemand, node: tidy.Node{Labels: staged, Pods: pods{userPod("other", "a", corev1.PodRunning)}}},
		"keeps it for a bind whose pod was deleted": {runtime: onDemand, node: tidy.Node{Labels: staged, Bound: map[types.NamespacedName]bool{key: true}}, want: staged},
		"puts back a label that a pod needs":        {runtime: thirdParty, node: tidy.Node{Pods: pods{userPod("ns", "a", corev1.PodRunning)}}, want: staged},
		"OnFuseChanged fires for a ThinRuntime":     {runtime: onChange, node: tidy.Node{Labels: staged, Pods: pods{stale}}},
		"OnFuseChanged keeps a current pod":         {runtime: onChange, node: tidy.Node{Labels: staged, Pods: pods{current}}, want: staged},
		"OnFuseChanged keeps a stale pod in use":    {runtime: onChange, node: tidy.Node{Labels: staged, Pods: pods{stale, userPod("ns", "a", corev1.PodRunning)}}, want: staged},
		"labels a worker's node":                    {runtime: thirdParty, node: tidy.Node{Pods: pods{worker}}, want: labels{storage: "true", count: "1"}},
		"unlabels it once the worker has left":      {runtime: thirdParty, node: tidy.Node{Labels: cached}, want: staged},
		"labels a built-in cache's node":            {runtime: builtIn, node: tidy.Node{Labels: staged, Pods: pods{current}}, want: cached},
		"keeps a cache that outlives its pod":       {runtime: builtIn, node: tidy.Node{Labels: cached, Ledger: remembered}, want: cached},
		"keeps the pod while uploads are queued":    {runtime: builtIn, profilePolicy: "OnDemand", node: tidy.Node{Labels: cached, Ledger: remembered, Unsent: map[string]bool{cache: true}}, want: cached},
		"removes a cache that has moved":            {runtime: builtIn, node: tidy.Node{Labels: cached, Ledger: remembered, Pods: pods{fusePod("new", "/ssd/ns/a")}}, want: cached, removed: []string{cache}},
		"removes the cache after its runtime":       {node: tidy.Node{Labels: labels{storage: "true", count: "1"}, Ledger: remembered}, removed: []string{cache}},
		"but not under a FUSE pod that still runs":  {node: tidy.Node{Ledger: remembered, Pods: pods{current}}},
		"and not with uploads queued":               {node: tidy.Node{Ledger: remembered, Unsent: map[string]bool{cache: true}}},
		"keeps and counts the labels of other engines": {
			node: tidy.Node{Labels: labels{"fluid.io/f-x-y": "true", "fluid.io/s-x-y": "true", "fluid.io/s-h-alluxio-t-x-y": "2GiB"}},
			want: labels{"fluid.io/f-x-y": "true", "fluid.io/s-x-y": "true", "fluid.io/s-h-alluxio-t-x-y": "2GiB", count: "1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, node := NewWithT(t), tc.node
			node.Claims = map[types.NamespacedName]types.NamespacedName{key: key, {Namespace: "other", Name: "ref"}: key}
			if tc.runtime != "" {
				r, ok := tidy.NewRuntime(object[fluid.ThinRuntime]("{metadata: {namespace: ns, name: a, uid: runtime}, spec: %s}", tc.runtime),
					object[fluid.ThinRuntimeProfile]("{spec: {fuse: {cleanPolicy: %q}}}", tc.profilePolicy), set)
				g.Expect(ok).To(BeTrue())
				node.Runtimes, node.Exists = []tidy.Runtime{r}, map[types.NamespacedName]bool{key: true}
			}
			plan, after := node.Plan(), labels{}
			maps.Copy(after, node.Labels)
			for key, value := range plan.Labels {
				if delete(after, key); value != nil {
					after[key] = *value
				}
			}
			g.Expect(maps.Equal(after, tc.want)).To(BeTrue(), "the labels are %v", after)
			g.Expect(plan.RemoveCaches).To(Equal(tc.removed))

			node.Labels, node.Ledger = after, plan.Ledger
			g.Expect(node.Plan().Labels).To(BeEmpty(), "a second pass writes")
		})
	}
}

func TestOnlyAFusePodsWholeVolumeIsTakenForACache(t *testing.T) {
	set := object[appsv1.DaemonSet](`{metadata: {uid: set}}`)
	r, _ := tidy.NewRuntime(object[fluid.ThinRuntime]("{metadata: {namespace: ns, name: a}}"), &fluid.ThinRuntimeProfile{}, set)
	caches := func(pod corev1.Pod) map[string]types.NamespacedName {
		return tidy.Node{Runtimes: []tidy.Runtime{r}, Pods: []corev1.Pod{pod}}.Plan().Ledger.Caches
	}
	const dataset = "/runtime-mnt/thin/ns/b/thin-fuse"
	stranger, folder, subPath := fusePod("new", "/cache/ns/a"), fusePod("new", dataset), fusePod("new", dataset)
	stranger.OwnerReferences = nil
	folder.Spec.Containers[0].Args = []string{"--cache-dir=/in/ns/a"}
	subPath.Spec.Containers[0].VolumeMounts[0].SubPath = "ns/a"

	g := NewWithT(t)
	g.Expect(caches(fusePod("new", "/cache/ns/a"))).To(HaveKey("/cache/ns/a"))
	g.Expect(caches(stranger)).To(BeEmpty())
	g.Expect(caches(folder)).To(BeEmpty())
	g.Expect(caches(subPath)).To(BeEmpty())
}

func TestRemovingACacheLeavesOtherFiles(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the node plugin runs only on Linux")
	}
	g, host := NewWithT(t), t.TempDir()
	for _, dir := range []string{"vfs/tree", "vfsMeta/tree", "unrelated"} {
		g.Expect(os.MkdirAll(filepath.Join(host, "ns/a", dir), 0o755)).To(Succeed())
	}
	p := &plugin{options: options{hostRoot: host}}
	g.Expect(p.removeCache("/ns/a")).To(Succeed())
	g.Expect(subfolders(filepath.Join(host, "ns/a"))).To(ConsistOf(HaveSuffix("/unrelated")))
	g.Expect(p.removeCache("/ns/absent")).To(Succeed())
}
