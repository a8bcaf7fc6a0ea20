package operation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

const (
	// annotationLabels, on an operation, lists more of its node's labels to record.
	annotationLabels = "affinity.dataflow.fluid.io/labels"
	annotationInject = "affinity.dataflow.fluid.io/inject"
	prefixNodeLabel  = "affinity.dataflow.fluid.io."
	// annotationNode, on a finished Job, names its node, or is empty if that is not known.
	annotationNode = "quintet.dev/node"
)

// NeedsPlacement reports whether a Job has finished, and does not yet say where it ran.
func NeedsPlacement(job *batchv1.Job) bool {
	_, placed := job.Annotations[annotationNode]
	return !placed && outcome(job) != nil
}

// LastPod returns the pod of a Job that succeeded, or else its newest, or nil.
func LastPod(job *batchv1.Job, pods []corev1.Pod) *corev1.Pod {
	var last *corev1.Pod
	for i := range pods {
		switch pod := &pods[i]; {
		case pod.Labels[batchv1.ControllerUidLabel] != string(job.UID):
		case pod.Status.Phase == corev1.PodSucceeded:
			return pod
		case last == nil || cmp.Or(pod.CreationTimestamp.Compare(last.CreationTimestamp.Time), strings.Compare(pod.Name, last.Name)) > 0:
			last = pod
		}
	}
	return last
}

// Placement returns the annotations that say of a Job that it ran on a node.
func (o *Operation) Placement(node *corev1.Node) map[string]string {
	annotations := map[string]string{annotationInject: "true", annotationNode: node.Name}
	for _, key := range append(o.listedLabels(), corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyRegion) {
		if value, ok := node.Labels[key]; ok && recordable(key) {
			annotations[prefixNodeLabel+key] = value
		}
	}
	return annotations
}

func (o *Operation) listedLabels() []string {
	return strings.FieldsFunc(o.GetAnnotations()[annotationLabels], func(r rune) bool { return r == ',' || r == ' ' })
}

func recordable(label string) bool {
	return len(validation.IsQualifiedName(prefixNodeLabel+label)) == 0
}

// nodeAffinity returns one term that the nodes of all the Jobs match, or nil.
func nodeAffinity(jobs []*batchv1.Job) *corev1.NodeAffinity {
	values := map[string][]string{}
	for _, job := range jobs {
		for name, value := range job.Annotations {
			if key, ok := strings.CutPrefix(name, prefixNodeLabel); ok {
				values[key] = append(values[key], value)
			}
		}
	}
	if len(values) == 0 {
		return nil
	}
	var term corev1.NodeSelectorTerm
	for _, key := range slices.Sorted(maps.Keys(values)) {
		slices.Sort(values[key])
		term.MatchExpressions = append(term.MatchExpressions, in(key, slices.Compact(values[key])...))
	}
	return &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}}
}

func in(key string, values ...string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

// placeNear applies affinityStrategy to a pod, and says which labels it had to go without.
func (s *Observed) placeNear(pod *corev1.PodSpec) (notes []string) {
	ref, ok := s.placedBy()
	if !ok {
		return nil
	}
	strategy := s.RunAfter.AffinityStrategy
	labels := strategy.Prefers
	if strategy.Policy == fluid.AffinityRequire {
		labels = nil
		for _, label := range strategy.Requires {
			labels = append(labels, fluid.PreferredLabel{Name: label.Name})
		}
	}
	if len(labels) == 0 {
		labels = []fluid.PreferredLabel{{Name: corev1.LabelHostname, Weight: 100}}
	}
	recorded := recordedLabels(s.Others[ref])
	for _, label := range labels {
		requirement, known := recorded[label.Name]
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{requirement}}
		switch {
		case !known:
			notes = append(notes, fmt.Sprintf("spec.runAfter.affinityStrategy: %s has no record of its node's label %s, so that places nothing", s.describe(ref), label.Name))
		case strategy.Policy == fluid.AffinityRequire:
			require(pod, term)
		default:
			affinity := nodeAffinityOf(pod)
			affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
				corev1.PreferredSchedulingTerm{Weight: label.Weight, Preference: term})
		}
	}
	return notes
}

func recordedLabels(o *Operation) map[string]corev1.NodeSelectorRequirement {
	if o == nil || o.Status.NodeAffinity == nil || o.Status.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	recorded := map[string]corev1.NodeSelectorRequirement{}
	for _, term := range o.Status.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, requirement := range term.MatchExpressions {
			recorded[requirement.Key] = requirement
		}
	}
	return recorded
}

func nodeAffinityOf(pod *corev1.PodSpec) *corev1.NodeAffinity {
	pod.Affinity = cmp.Or(pod.Affinity, &corev1.Affinity{})
	pod.Affinity.NodeAffinity = cmp.Or(pod.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	return pod.Affinity.NodeAffinity
}

// require narrows a pod's node affinity to the nodes that also match one of some terms.
// Terms are alternatives, so each of the pod's is joined with each of these.
func require(pod *corev1.PodSpec, anyOf ...corev1.NodeSelectorTerm) {
	affinity := nodeAffinityOf(pod)
	own := make([]corev1.NodeSelectorTerm, 1)
	if selector := affinity.RequiredDuringSchedulingIgnoredDuringExecution; selector != nil && len(selector.NodeSelectorTerms) > 0 {
		own = selector.NodeSelectorTerms
	}
	joined := &corev1.NodeSelector{}
	for _, a := range own {
		for _, b := range anyOf {
			joined.NodeSelectorTerms = append(joined.NodeSelectorTerms, corev1.NodeSelectorTerm{
				MatchExpressions: slices.Concat(a.MatchExpressions, b.MatchExpressions), MatchFields: slices.Concat(a.MatchFields, b.MatchFields),
			})
		}
	}
	affinity.RequiredDuringSchedulingIgnoredDuringExecution = joined
}
