// Package plan decides what a YurtAppDaemon needs, from what was observed. It has
// no client and no clock: the controller, admission and rendering all use it.
package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/services/edge-apps/internal/revision"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/owner"
)

// DefaultHistoryLimit is the default of spec.revisionHistoryLimit.
const DefaultHistoryLimit int32 = 10

// TemplatePath is where a daemon has its template.
var TemplatePath = field.NewPath("spec", "workloadTemplate")

// App is a daemon, parsed.
type App struct {
	*v1alpha1.YurtAppDaemon
	// Template has the daemon's defaults, whether or not admission wrote them.
	Template workload.Template
	// Selector matches its workloads, and PoolSelector its pools.
	Selector, PoolSelector labels.Selector

	// base is what the workloads of all pools have in common.
	base workload.Template
}

// Parse reads a daemon, or names the fields that make it unusable.
func Parse(daemon *v1alpha1.YurtAppDaemon) (*App, field.ErrorList) {
	var errs field.ErrorList
	selector := func(name string, source *metav1.LabelSelector) labels.Selector {
		parsed, err := metav1.LabelSelectorAsSelector(source)
		if err != nil {
			errs = append(errs, field.Invalid(field.NewPath("spec", name), field.OmitValueType{}, err.Error()))
		} else if name == "selector" && (source == nil || parsed.Empty()) {
			errs = append(errs, field.Required(field.NewPath("spec", name), "an empty selector would match every workload; name a label of the template"))
		}
		return parsed
	}
	app := &App{
		YurtAppDaemon: daemon,
		Selector:      selector("selector", daemon.Spec.Selector),
		PoolSelector:  selector("nodepoolSelector", daemon.Spec.NodePoolSelector),
	}
	template, err := workload.Parse(daemon.Spec.WorkloadTemplate, TemplatePath)
	if err != nil {
		errs = append(errs, err)
	}
	if len(errs) > 0 {
		return nil, errs
	}
	app.Template = app.withDefaults(template)

	app.base = app.Template.With(workload.Defaulted(app.Template.Workload)).WithoutShadowedEnv()
	if affinity := app.base.Pod().Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
	}
	return app, nil
}

// Selects reports whether a daemon wants a workload in the pool.
func Selects(daemon *v1alpha1.YurtAppDaemon, p *v1beta1.NodePool) bool {
	selector, err := metav1.LabelSelectorAsSelector(daemon.Spec.NodePoolSelector)
	return err == nil && selector.Matches(pool.Labels(p))
}

// Matches reports whether spec.selector matches a workload.
func (a *App) Matches(w metav1.Object) bool { return a.Selector.Matches(labels.Set(w.GetLabels())) }

func (a *App) withDefaults(t workload.Template) workload.Template {
	t.SetSelector(a.Spec.Selector.DeepCopy())
	workload.DefaultDaemonPod(&t.Pod().Spec)
	return t
}

func (a *App) owner() []metav1.OwnerReference {
	return owner.Reference(a, v1alpha1.GroupVersion.WithKind("YurtAppDaemon"))
}

func (a *App) history() revision.App {
	history := revision.App{
		Object: a, Owner: a.owner(), Data: revision.DaemonData(a.Template), Labels: a.Template.GetLabels(),
		Holds: func(data []byte) bool {
			t, ok := revision.DaemonTemplate(data)
			return ok && a.withDefaults(t).Equal(a.Template)
		},
	}
	if a.Status.CollisionCount != nil {
		history.Collisions = *a.Status.CollisionCount
	}
	return history
}

// Sample returns the workload of a made-up pool. Pools differ only in their names
// and taints, so if the API server takes this one it takes them all.
func (a *App) Sample() (workload.Template, error) {
	const pool = "sample"
	r, err := a.render(pool, pool)
	if err != nil {
		return workload.Template{}, err
	}
	r.SetName(a.workloadName(pool, nil))
	return r.Template, nil
}

// rendering is a pool's workload before it is named and stamped.
type rendering struct {
	workload.Template
	// hash covers the pod template, which as yet has no revision label or pool tolerations.
	hash string
}

func (a *App) render(pool, revisionName string) (rendering, error) {
	if problems := validation.IsValidLabelValue(pool); len(problems) > 0 {
		return rendering{}, fmt.Errorf("its name cannot be a label's value (%s); make a pool with another name", problems[0])
	}
	inPool := labels.Set{v1beta1.PoolNameLabel: pool}
	w := a.base.Clone()
	w.Selector().MatchLabels = labels.Merge(w.Selector().MatchLabels, inPool)
	*w.Meta() = metav1.ObjectMeta{
		Namespace: a.Namespace, OwnerReferences: a.owner(),
		Labels:      labels.Merge(labels.Merge(w.GetLabels(), w.Selector().MatchLabels), labels.Set{v1beta1.RevisionLabel: revisionName}),
		Annotations: labels.Merge(w.GetAnnotations(), labels.Set{v1beta1.NodePoolAnnotation: pool}),
	}
	// Such a workload would be released as soon as it was made, and made again.
	if !a.Matches(w) {
		return rendering{}, fmt.Errorf("spec.selector (%s) does not match the workload's labels; add to the template's labels", a.Selector)
	}

	pod := w.Pod()
	pod.Labels = labels.Merge(pod.Labels, inPool)
	delete(pod.Labels, v1beta1.RevisionLabel)
	pod.Spec.NodeSelector = map[string]string{v1beta1.NodePoolLabel: pool}
	spec, _ := w.Content()["spec"].(map[string]any)
	sum := sha256.Sum256(workload.Marshal(spec["template"]))
	return rendering{Template: w, hash: fmt.Sprintf("%s%x", hashVersion, sum[:8])}, nil
}

// workloadName is the same on every try, so that a repeated create cannot double.
func (a *App) workloadName(pool string, taken sets.Set[string]) string {
	const suffixLength = 5
	kind := a.Template.Kind()
	prefix := a.Name + "-" + pool + "-"
	if kind.NoDots {
		prefix = strings.ReplaceAll(prefix, ".", "-")
	}
	prefix = prefix[:min(len(prefix), kind.MaxName-suffixLength)]
	for attempt := 0; ; attempt++ {
		sum := sha256.Sum256(fmt.Appendf(nil, "YurtAppDaemon/%s/%s/%s/%d", a.Namespace, a.Name, pool, attempt))
		for i := range sum {
			sum[i] %= 108 // ASCII, and a multiple of the 27 safe characters
		}
		if name := prefix + rand.SafeEncodeString(string(sum[:suffixLength])); !taken.Has(name) {
			return name
		}
	}
}

// poolOf returns the pool that a workload serves, or "". Its selector cannot be
// edited, so that is believed before its annotation.
func poolOf(w workload.Workload) string {
	var fromSelector string
	if w.Selector() != nil {
		fromSelector = w.Selector().MatchLabels[v1beta1.PoolNameLabel]
	}
	return cmp.Or(fromSelector, w.GetAnnotations()[v1beta1.NodePoolAnnotation])
}

func tolerationsFor(taints []corev1.Taint) []corev1.Toleration {
	var tolerations []corev1.Toleration
	for _, taint := range taints {
		tolerations = append(tolerations, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect})
	}
	return tolerations
}

func untolerated(taints []corev1.Taint, tolerations []corev1.Toleration) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(taints), func(taint corev1.Taint) bool {
		return slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, true) })
	})
}
