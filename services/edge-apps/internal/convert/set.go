package convert

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
)

// alphaSet and betaSet hold only the parts that could not be derived again.
type alphaSet struct {
	Selector *alphaSelector     `json:"selector,omitempty"`
	Topology *v1alpha1.Topology `json:"topology,omitempty"`
	Status   *alphaCounts       `json:"status,omitempty"`
}

type betaSet struct {
	Placement *placement  `json:"placement,omitempty"`
	Status    *betaCounts `json:"status,omitempty"`
}

// alphaSelector holds for as long as the v1beta1 template's selector is the one
// that it went up with.
type alphaSelector struct {
	Spec     *metav1.LabelSelector `json:"spec"`
	Template *metav1.LabelSelector `json:"template"`
}

// upper returns the selector that t has in v1beta1.
func (s alphaSelector) upper(t template) *metav1.LabelSelector {
	if t.spec != nil && s.Template == nil && s.Spec != nil && len(s.Spec.MatchLabels)+len(s.Spec.MatchExpressions) > 0 {
		return s.Spec
	}
	return s.Template
}

func lowerSelector(template *metav1.LabelSelector) alphaSelector {
	// v1alpha1 requires a selector, even beside a template with none.
	return alphaSelector{Spec: new(ptr.Deref(template, metav1.LabelSelector{})), Template: template}
}

type alphaCounts struct {
	Replicas      int32                      `json:"replicas"`
	ReadyReplicas int32                      `json:"readyReplicas"`
	TemplateType  string                     `json:"templateType"`
	OverriderRef  string                     `json:"overriderRef,omitempty"`
	PoolReplicas  map[string]int32           `json:"poolReplicas,omitempty"`
	Summaries     []v1alpha1.WorkloadSummary `json:"workloadSummary,omitempty"`
}

type betaCounts struct {
	Total   int32 `json:"totalWorkloads"`
	Ready   int32 `json:"readyWorkloads"`
	Updated int32 `json:"updatedWorkloads"`
}

func (c alphaCounts) lift(t template) betaCounts {
	if t.replicas <= 0 {
		return betaCounts{}
	}
	return betaCounts{Total: c.Replicas / t.replicas, Ready: c.ReadyReplicas / t.replicas}
}

func (c betaCounts) lower(t template) alphaCounts {
	return alphaCounts{Replicas: c.Total * t.replicas, ReadyReplicas: c.Ready * t.replicas, TemplateType: t.kind}
}

// SetUp converts a set to v1beta1.
func SetUp(in *v1alpha1.YurtAppSet, out *v1beta1.YurtAppSet) {
	in = in.DeepCopy()
	meta, saved := take[betaSet](in.ObjectMeta, BetaAnnotation)
	t := readTemplate(in.Spec.WorkloadTemplate)

	selector := alphaSelector{Spec: in.Spec.Selector, Template: t.selector}
	t.setSelector(selector.upper(t))
	where := liftTopology(in.Spec.Topology, saved.Placement, t.replicas)
	was := alphaCounts{
		in.Status.Replicas, in.Status.ReadyReplicas, in.Status.TemplateType,
		in.Status.OverriderRef, in.Status.PoolReplicas, in.Status.WorkloadSummaries,
	}
	counts := ptr.Deref(saved.Status, was.lift(t))

	lost := alphaSet{
		Selector: unlessDerived(selector, lowerSelector(t.selector)),
		Topology: unlessDerived(in.Spec.Topology, lowerPlacement(where, nil, t.replicas)),
	}
	out.Status = v1beta1.YurtAppSetStatus{}
	if !equality.Semantic.DeepEqual(in.Status, v1alpha1.YurtAppSetStatus{}) {
		lost.Status = unlessDerived(was, counts.lower(t))
		out.Status = v1beta1.YurtAppSetStatus{
			ObservedGeneration: in.Status.ObservedGeneration, CollisionCount: in.Status.CollisionCount,
			CurrentRevision: in.Status.CurrentRevision, Conditions: in.Status.Conditions,
			TotalWorkloads: counts.Total, ReadyWorkloads: counts.Ready, UpdatedWorkloads: counts.Updated,
		}
	}
	save(&meta, AlphaAnnotation, lost)
	out.ObjectMeta = meta
	out.Spec = v1beta1.YurtAppSetSpec{
		Workload:         v1beta1.Workload{WorkloadTemplate: in.Spec.WorkloadTemplate, WorkloadTweaks: where.Tweaks},
		NodePoolSelector: where.NodePoolSelector, Pools: where.Pools, RevisionHistoryLimit: in.Spec.RevisionHistoryLimit,
	}
}

// SetDown converts a set to v1alpha1.
func SetDown(in *v1beta1.YurtAppSet, out *v1alpha1.YurtAppSet) {
	in = in.DeepCopy()
	meta, saved := take[alphaSet](in.ObjectMeta, AlphaAnnotation)
	t := readTemplate(in.Spec.Workload.WorkloadTemplate)

	selector := lowerSelector(t.selector)
	if saved.Selector != nil && equality.Semantic.DeepEqual(saved.Selector.upper(t), t.selector) {
		selector = *saved.Selector
		t.setSelector(selector.Template)
	}
	where := placement{NodePoolSelector: in.Spec.NodePoolSelector, Pools: in.Spec.Pools, Tweaks: in.Spec.Workload.WorkloadTweaks}
	topology := lowerPlacement(where, saved.Topology, t.replicas)
	was := betaCounts{in.Status.TotalWorkloads, in.Status.ReadyWorkloads, in.Status.UpdatedWorkloads}
	counts := was.lower(t)
	if saved.Status != nil && saved.Status.lift(t) == was {
		counts = *saved.Status
	}

	lost := betaSet{Placement: unlessDerived(where, liftTopology(topology, nil, t.replicas))}
	out.Status = v1alpha1.YurtAppSetStatus{}
	if saved.Status != nil || !equality.Semantic.DeepEqual(in.Status, v1beta1.YurtAppSetStatus{}) {
		lost.Status = unlessDerived(was, counts.lift(t))
		out.Status = v1alpha1.YurtAppSetStatus{
			ObservedGeneration: in.Status.ObservedGeneration, CollisionCount: in.Status.CollisionCount,
			CurrentRevision: in.Status.CurrentRevision, Conditions: in.Status.Conditions,
			Replicas: counts.Replicas, ReadyReplicas: counts.ReadyReplicas, TemplateType: counts.TemplateType,
			OverriderRef: counts.OverriderRef, PoolReplicas: counts.PoolReplicas, WorkloadSummaries: counts.Summaries,
		}
	}
	save(&meta, BetaAnnotation, lost)
	out.ObjectMeta = meta
	out.Spec = v1alpha1.YurtAppSetSpec{
		Selector: selector.Spec, WorkloadTemplate: in.Spec.Workload.WorkloadTemplate,
		Topology: topology, RevisionHistoryLimit: in.Spec.RevisionHistoryLimit,
	}
}

// unlessDerived returns the value to save: none, if converting back gives it anyway.
func unlessDerived[T any](value, derived T) *T {
	if equality.Semantic.DeepEqual(value, derived) {
		return nil
	}
	return &value
}

// template is the little that conversion reads of a workload template. It goes
// around the typed decoder, which would respell the template or reject it.
type template struct {
	kind     string
	replicas int32
	selector *metav1.LabelSelector
	source   *v1beta1.ObjectTemplate
	spec     map[string]json.RawMessage
}

func readTemplate(source v1beta1.WorkloadTemplate) template {
	t := template{kind: workload.Deployment.Name, source: source.DeploymentTemplate}
	if t.source == nil {
		t = template{kind: workload.StatefulSet.Name, source: source.StatefulSetTemplate}
	}
	if t.source == nil {
		return template{}
	}
	// What cannot be read counts as absent.
	_ = json.Unmarshal(t.source.Spec.Raw, &t.spec)
	_ = json.Unmarshal(t.spec["replicas"], &t.replicas)
	_ = json.Unmarshal(t.spec["selector"], &t.selector)
	return t
}

// setSelector writes through to the template that was read.
func (t *template) setSelector(selector *metav1.LabelSelector) {
	if t.spec == nil || equality.Semantic.DeepEqual(selector, t.selector) {
		return
	}
	t.selector = selector
	delete(t.spec, "selector")
	if selector != nil {
		t.spec["selector"] = workload.Marshal(selector)
	}
	t.source.Spec.Raw = workload.Marshal(t.spec)
}
