package plan

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/revision"
	"quintet.dev/services/edge-apps/internal/workload"
)

// TemplatePath is where a daemon has its template.
var TemplatePath = field.NewPath("spec", "workloadTemplate")

// Parse reads a daemon, or names the fields that make it unusable.
func Parse(daemon *v1alpha1.YurtAppDaemon) (*App, field.ErrorList) {
	var errs field.ErrorList
	selectorPath := field.NewPath("spec", "selector")
	selector := parseSelector(daemon.Spec.Selector, selectorPath, &errs)
	if selector != nil && (daemon.Spec.Selector == nil || selector.Empty()) {
		errs = append(errs, field.Required(selectorPath, "an empty selector would match every workload; name a label of the template"))
	}
	pools := parseSelector(daemon.Spec.NodePoolSelector, field.NewPath("spec", "nodepoolSelector"), &errs)
	template, err := workload.Parse(daemon.Spec.WorkloadTemplate, TemplatePath)
	if err != nil {
		errs = append(errs, err)
	}
	if len(errs) > 0 {
		return nil, errs
	}
	kind := daemonKind{daemon.Spec.Selector, selector}
	return &App{
		ObjectMeta: &daemon.ObjectMeta, Object: daemon, Daemon: daemon, Template: kind.withDefaults(template), Selector: selector,
		kind: kind, poolSelector: pools, historyLimit: daemon.Spec.RevisionHistoryLimit, collisions: daemon.Status.CollisionCount,
		caughtUp: daemon.Generation > 0 && daemon.Status.ObservedGeneration == daemon.Generation,
	}, nil
}

type daemonKind struct {
	source   *metav1.LabelSelector
	selector labels.Selector
}

func (daemonKind) groupVersionKind() schema.GroupVersionKind {
	return v1alpha1.GroupVersion.WithKind(DaemonKind)
}

func (daemonKind) templatePath() *field.Path { return TemplatePath }

func (daemonKind) tolerated(p *v1beta1.NodePool) []corev1.Taint { return p.Spec.Taints }

func (daemonKind) namedPool(w metav1.Object) string {
	return w.GetAnnotations()[v1beta1.NodePoolAnnotation]
}

func (d daemonKind) withDefaults(t workload.Template) workload.Template {
	t.SetSelector(d.source.DeepCopy())
	workload.DefaultDaemonPod(&t.Pod().Spec)
	return t
}

func (d daemonKind) place(w workload.Template, pool string) error {
	w.SetLabels(labels.Merge(w.GetLabels(), d.source.MatchLabels))
	// Such a workload would be released as soon as it was made, and made again.
	if !d.selector.Matches(labels.Set(w.GetLabels())) {
		return fmt.Errorf("spec.selector (%s) does not match the workload's labels; add to the template's labels", d.selector)
	}
	pod := &w.Pod().Spec
	pod.NodeSelector = map[string]string{v1beta1.NodePoolLabel: pool}
	if pod.Affinity != nil && pod.Affinity.NodeAffinity != nil {
		pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
	}
	return nil
}

func (daemonKind) encode(v version) []byte { return revision.DaemonData(v.template) }

func (d daemonKind) decode(data []byte) (version, bool) {
	t, ok := revision.DaemonTemplate(data)
	if !ok {
		return version{}, false
	}
	return version{template: d.withDefaults(t)}, true
}

func (daemonKind) revisionLabels(v version) map[string]string { return v.template.GetLabels() }
