package plan

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/convert"
	"quintet.dev/services/edge-apps/internal/revision"
	"quintet.dev/services/edge-apps/internal/tweak"
	"quintet.dev/services/edge-apps/internal/workload"
)

var setTemplatePath = field.NewPath("spec", "workload", "workloadTemplate")

// ParseSet reads a set, or names the fields that make it unusable.
func ParseSet(set *v1beta1.YurtAppSet) (*App, field.ErrorList) {
	var errs field.ErrorList
	if len(set.Name) > validation.LabelValueMaxLength {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), set.Name, "it is too long for a label's value; make a set with a shorter name"))
	}
	pools := parseSelector(set.Spec.NodePoolSelector, field.NewPath("spec", "nodepoolSelector"), &errs)
	for i, t := range set.Spec.Workload.WorkloadTweaks {
		parseSelector(t.NodePoolSelector, tweak.TweaksPath.Index(i).Child("nodepoolSelector"), &errs)
	}
	template, err := workload.Parse(set.Spec.Workload.WorkloadTemplate, setTemplatePath)
	if err != nil {
		errs = append(errs, err)
	}
	if len(errs) > 0 {
		return nil, errs
	}
	kind := setKind{set}
	return &App{
		ObjectMeta: &set.ObjectMeta, Object: set, Set: set, Template: template, Selector: labels.SelectorFromValidatedSet(kind.mark()),
		kind: kind, tweaks: set.Spec.Workload.WorkloadTweaks, topology: convert.Extras(set),
		poolSelector: pools, poolNames: sets.New(set.Spec.Pools...),
		historyLimit: set.Spec.RevisionHistoryLimit, collisions: set.Status.CollisionCount,
		caughtUp: set.Generation > 0 && set.Status.ObservedGeneration == set.Generation,
	}, nil
}

type setKind struct{ set *v1beta1.YurtAppSet }

func (s setKind) mark() labels.Set { return labels.Set{v1beta1.SetLabel: s.set.Name} }

func (setKind) groupVersionKind() schema.GroupVersionKind {
	return v1beta1.GroupVersion.WithKind(SetKind)
}

func (setKind) templatePath() *field.Path { return setTemplatePath }

func (setKind) tolerated(*v1beta1.NodePool) []corev1.Taint { return nil }

func (setKind) namedPool(w metav1.Object) string { return w.GetLabels()[v1beta1.PoolNameLabel] }

func (s setKind) place(w workload.Template, pool string) error {
	// With the pool's label alone, it would select the pods of every app in the pool.
	if selector := w.Selector(); len(selector.MatchLabels)+len(selector.MatchExpressions) == 1 {
		return fmt.Errorf("%s is empty; name a label of the pod template", setTemplatePath.Child(w.Kind().Field, "spec", "selector"))
	}
	pod := w.Pod()
	if w.Kind() == workload.StatefulSet {
		pod.Labels = labels.Merge(pod.Labels, w.GetLabels())
	}
	w.SetLabels(labels.Merge(w.GetLabels(), s.mark()))
	pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, labels.Set{v1beta1.NodePoolLabel: pool})
	return nil
}

func (setKind) encode(v version) []byte { return revision.SetData(v.template, v.tweaks) }

func (setKind) decode(data []byte) (version, bool) {
	template, tweaks, ok := revision.SetWorkload(data)
	return version{template: template, tweaks: tweaks}, ok
}

func (s setKind) revisionLabels(version) map[string]string {
	return labels.Merge(s.set.Labels, s.mark())
}
