package admit

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/convert"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/services/edge-apps/internal/rollout"
)

var taintEffects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}

// DefaultPool writes the defaults of a new pool.
func DefaultPool(p *v1beta1.NodePool) {
	if p.Spec.Type == "" {
		p.Spec.Type = v1beta1.Edge
	}
	metav1.SetMetaDataLabel(&p.ObjectMeta, v1beta1.NodePoolTypeLabel, pool.TypeLabel(p))
}

// Pool returns why a pool is refused. old is nil on create.
func Pool(p, old *v1beta1.NodePool) field.ErrorList {
	var errs field.ErrorList
	var was v1beta1.NodePoolSpec
	var annotations map[string]string
	spec := field.NewPath("spec")
	if old == nil {
		for _, problem := range validation.IsValidLabelValue(p.Name) {
			errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), p.Name, "it becomes a label's value, which "+problem))
		}
		if types := []v1beta1.NodePoolType{v1beta1.Edge, v1beta1.Cloud}; !slices.Contains(types, p.Spec.Type) {
			errs = append(errs, field.NotSupported(spec.Child("type"), p.Spec.Type, types))
		}
		if p.Spec.Type == v1beta1.Cloud && p.Spec.HostNetwork {
			errs = append(errs, field.Forbidden(spec.Child("hostNetwork"), "only an Edge pool may set it"))
		}
	} else {
		was, annotations = old.Spec, old.Annotations
		const immutable = "it cannot change; make another pool and move the nodes"
		if p.Spec.Type != was.Type {
			errs = append(errs, field.Invalid(spec.Child("type"), p.Spec.Type, immutable))
		}
		if p.Spec.HostNetwork != was.HostNetwork {
			errs = append(errs, field.Invalid(spec.Child("hostNetwork"), p.Spec.HostNetwork, immutable))
		}
	}

	errs = append(errs, rollout.ValidatePool(annotations, p.Annotations)...)
	if !maps.Equal(p.Spec.Annotations, was.Annotations) {
		errs = append(errs, apivalidation.ValidateAnnotations(p.Spec.Annotations, spec.Child("annotations"))...)
	}
	added := maps.Clone(p.Spec.Labels)
	maps.DeleteFunc(added, func(key, value string) bool { before, ok := was.Labels[key]; return ok && before == value })
	errs = append(errs, metavalidation.ValidateLabels(added, spec.Child("labels"))...)
	if _, ok := added[v1beta1.NodePoolLabel]; ok {
		errs = append(errs, field.Forbidden(spec.Child("labels").Key(v1beta1.NodePoolLabel), "this label decides membership; put it on the nodes themselves"))
	}
	if !equality.Semantic.DeepEqual(p.Spec.Taints, was.Taints) {
		errs = append(errs, checkTaints(p.Spec.Taints, spec.Child("taints"))...)
	}
	return errs
}

func checkTaints(taints []corev1.Taint, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, taint := range taints {
		at := path.Index(i)
		errs = append(errs, metavalidation.ValidateLabelName(taint.Key, at.Child("key"))...)
		for _, problem := range validation.IsValidLabelValue(taint.Value) {
			errs = append(errs, field.Invalid(at.Child("value"), taint.Value, problem))
		}
		if !slices.Contains(taintEffects, taint.Effect) {
			errs = append(errs, field.NotSupported(at.Child("effect"), taint.Effect, taintEffects))
		}
		if slices.ContainsFunc(taints[:i], func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
			errs = append(errs, field.Invalid(at, taint.ToString(), "a node has one taint for each key and effect; remove one"))
		}
	}
	return errs
}

// PoolWarnings names what a pool sets to no effect.
func PoolWarnings(p *v1beta1.NodePool) []string {
	if convert.HasPoolSelector(p) {
		return []string{"spec.selector selects nothing: label each node " + v1beta1.NodePoolLabel + "=" + p.Name}
	}
	return nil
}
