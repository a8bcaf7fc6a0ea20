package operation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/work"
	"quintet.dev/shared/condition"
)

const (
	// A Dataset's claim has a label with this prefix, and so has each node that holds its cache.
	prefixCached = "fluid.io/s-"
	// maxReplicas is the most nodes that Kubernetes supports.
	maxReplicas = 5000
)

// Refreshes reports whether the operation has the FUSE pods reload their listings first.
func (s *Observed) Refreshes() bool {
	load, ok := s.Object.(*fluid.DataLoad)
	return ok && load.Spec.LoadMetadata && plan.IsBuiltIn(s.Target().Runtime)
}

// loadPods returns a pod for each node. The first reads every path, and the one with
// index I those with more than I replicas.
func (s *Observed) loadPods(base *corev1.PodSpec, load *fluid.DataLoad, choose nodeChooser, made *rendering) ([]*corev1.PodSpec, error) {
	site, wanted := s.Target(), 1
	for _, target := range load.Spec.Target {
		wanted = max(wanted, int(target.Replicas))
	}
	nodes, err := choose(base, min(wanted, maxReplicas))
	if err != nil {
		return nil, err
	}
	if len(nodes) < wanted {
		made.notes = append(made.notes, fmt.Sprintf("spec.target asks for %d replicas, and only %d nodes can take one", wanted, len(nodes)))
	}
	made.notes = append(made.notes, site.LoadWarnings(load)...)

	s.mountDataset(base)
	runAs(base, site.reader(), site.reader())
	var pods []*corev1.PodSpec
	for i, node := range nodes {
		task := work.Load{Root: datasetDir, CacheBytes: site.cacheBytes()}
		for _, target := range load.Spec.Target {
			if i == 0 || i < int(target.Replicas) {
				task.Paths = append(task.Paths, cmp.Or(target.Path, "/"))
			}
		}
		pod := base.DeepCopy()
		pod.Containers[0].Args = task.Args()
		if node != "" {
			// Not nodeName: the scheduler is to check that the pod fits.
			require(pod, corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{in(metav1.ObjectNameField, node)}})
		}
		pods = append(pods, pod)
	}
	return pods, nil
}

// cacheBytes is 0 for a third party's cache.
func (s Site) cacheBytes() int64 {
	if !plan.IsBuiltIn(s.Runtime) {
		return 0
	}
	return plan.CacheBytes(s.Runtime)
}

// LoadWarnings says why a load may not leave the data cached.
func (s Site) LoadWarnings(load *fluid.DataLoad) (warnings []string) {
	if s.Dataset == nil || s.Runtime == nil {
		return nil
	}
	if plan.Merged(s.Runtime, s.Profile).Fuse.CleanPolicy == fluid.CleanOnDemand {
		warnings = append(warnings, fmt.Sprintf("ThinRuntime %s has fuse.cleanPolicy OnDemand, so its FUSE pod stops after the load, and a cache that lives in the pod is lost", s.Runtime.Name))
	}
	if load.Spec.LoadMetadata && !plan.IsBuiltIn(s.Runtime) {
		warnings = append(warnings, "spec.loadMetadata has no effect: only the built-in profile can be told to reload its listings")
	}
	whole := len(load.Spec.Target) == 0 || slices.ContainsFunc(load.Spec.Target, func(t fluid.TargetPath) bool { return strings.Trim(t.Path, "/") == "" })
	// The total reads like 1.50GiB.
	total, err := resource.ParseQuantity(strings.TrimSuffix(strings.ReplaceAll(s.Dataset.Status.UfsTotal, " ", ""), "B"))
	if limit := s.cacheBytes(); whole && err == nil && limit > 0 && total.Value() > limit {
		warnings = append(warnings, fmt.Sprintf("Dataset %s has %s, and a node's cache keeps %s; raise the runtime's quota, or narrow spec.target",
			s.Dataset.Name, s.Dataset.Status.UfsTotal, resource.NewQuantity(limit, resource.BinarySI)))
	}
	return warnings
}

// chooseNodes keeps the nodes of the Jobs that exist, and those of the CronJobs while they
// qualify. The others go first to nodes with the cache, then by the pod's preferences.
func (s *Observed) chooseNodes(pod *corev1.PodSpec, n int) ([]string, error) {
	free := s.rankNodes(pod)
	chosen := make([]string, min(n, len(free)))
	if len(chosen) == 0 {
		return nil, condition.Waiting(ReasonNoNode, "no ready node can mount Dataset %s and matches the operation's nodeSelector, affinity and tolerations; widen those, or add such a node",
			s.dataset.Name)
	}
	pinned := map[string]string{}
	for _, job := range s.Jobs {
		pinned[job.Name] = pinOf(&job.Spec.Template.Spec)
	}
	for _, cron := range s.CronJobs {
		pinned[cron.Name] = pinOf(&cron.Spec.JobTemplate.Spec.Template.Spec)
	}
	for i := range chosen {
		if at := slices.Index(free, pinned[s.jobName(i)]); at >= 0 {
			chosen[i] = free[at]
			free = slices.Delete(free, at, at+1)
		}
	}
	for i := range chosen {
		if chosen[i] == "" {
			chosen[i], free = free[0], free[1:]
		}
	}
	return chosen, nil
}

func pinOf(pod *corev1.PodSpec) string {
	if selector := nodeAffinityOf(pod.DeepCopy()).RequiredDuringSchedulingIgnoredDuringExecution; selector != nil {
		for _, term := range selector.NodeSelectorTerms {
			if fields := term.MatchFields; len(fields) > 0 && len(fields[len(fields)-1].Values) == 1 {
				return fields[len(fields)-1].Values[0]
			}
		}
	}
	return ""
}

// rankNodes returns the nodes on which the pod could run with the Dataset, the best first.
func (s *Observed) rankNodes(pod *corev1.PodSpec) []string {
	pod, site := pod.DeepCopy(), s.Target()
	if site.Volume != nil && site.Volume.Spec.NodeAffinity != nil && site.Volume.Spec.NodeAffinity.Required != nil {
		require(pod, site.Volume.Spec.NodeAffinity.Required.NodeSelectorTerms...)
	}
	required := nodeaffinity.NewRequiredNodeAffinity(pod.NodeSelector, pod.Affinity)
	preferred, err := nodeaffinity.NewPreferredSchedulingTerms(nodeAffinityOf(pod).PreferredDuringSchedulingIgnoredDuringExecution)
	if err != nil {
		// The API server will name the fault when it is given the Job.
		preferred = &nodeaffinity.PreferredSchedulingTerms{}
	}
	var nodes []*corev1.Node
	for i := range s.Nodes {
		node := &s.Nodes[i]
		// Kubernetes taints a node that is cordoned or not ready.
		_, tainted := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Tolerations,
			func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }, true)
		if matches, _ := required.Match(node); matches && !tainted {
			nodes = append(nodes, node)
		}
	}
	slices.SortFunc(nodes, func(a, b *corev1.Node) int {
		return cmp.Or(site.caches(b)-site.caches(a), cmp.Compare(preferred.Score(b), preferred.Score(a)), strings.Compare(a.Name, b.Name))
	})
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}

// caches ranks a node: 2 if it holds the cache, 1 if it only runs a FUSE pod, which may have one of its own.
func (s Site) caches(node *corev1.Node) int {
	if s.Claim == nil {
		return 0
	}
	for key := range s.Claim.Labels {
		switch id, ok := strings.CutPrefix(key, prefixCached); {
		case ok && node.Labels[key] == "true":
			return 2
		case ok && node.Labels["fluid.io/f-"+id] == "true":
			return 1
		}
	}
	return 0
}
