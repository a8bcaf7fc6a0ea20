package plan

import (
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

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/services/edge-apps/internal/tweak"
	"quintet.dev/services/edge-apps/internal/workload"
)

// DeploymentRevisionAnnotation comes into templates that are copied from a running Deployment.
// It is never rendered: Kubernetes and we would overwrite each other's value without end.
const DeploymentRevisionAnnotation = "deployment.kubernetes.io/revision"

// Render returns the workload that the app's spec would make in a pool, selected or
// not, under a made-up revision. The overrider may be nil.
func (a *App) Render(p *v1beta1.NodePool, o *v1alpha1.YurtAppOverrider) (workload.Template, error) {
	r, err := a.render(a.spec("sample"), p, o)
	if err != nil {
		return workload.Template{}, err
	}
	r.SetName(a.workloadName(p.Name, nil))
	return r.stamped(r.fresh()), nil
}

// rendering is a pool's workload before it is named and stamped.
type rendering struct {
	workload.Template
	revision string
	// hash covers the pod template, which as yet has no revision label or pool tolerations.
	hash string
	// taints are those of the pool that the pods must tolerate.
	taints []corev1.Taint
}

// Rules returns what makes the pools of the app's spec differ. The overrider may be nil.
func (a *App) Rules(o *v1alpha1.YurtAppOverrider) tweak.Rules { return a.rules(a.spec(""), o) }

func (a *App) rules(v version, o *v1alpha1.YurtAppOverrider) tweak.Rules {
	return tweak.Rules{Topology: a.topology, Tweaks: v.tweaks, Overrider: o}
}

func (a *App) render(v version, p *v1beta1.NodePool, o *v1alpha1.YurtAppOverrider) (rendering, error) {
	if problems := validation.IsValidLabelValue(p.Name); len(problems) > 0 {
		return rendering{}, fmt.Errorf("its name cannot be a label's value (%s); make a pool with another name", problems[0])
	}
	inPool := labels.Set{v1beta1.PoolNameLabel: p.Name}
	w := v.template.Clone()
	if w.Selector() == nil {
		w.SetSelector(&metav1.LabelSelector{})
	}
	w.Selector().MatchLabels = labels.Merge(w.Selector().MatchLabels, inPool)
	*w.Meta() = metav1.ObjectMeta{
		Namespace: a.Namespace, OwnerReferences: a.owner(),
		Labels:      labels.Merge(w.GetLabels(), labels.Set{v1beta1.PoolNameLabel: p.Name, v1beta1.RevisionLabel: v.name}),
		Annotations: labels.Merge(w.GetAnnotations(), labels.Set{v1beta1.NodePoolAnnotation: p.Name}),
	}
	if err := a.kind.place(w, p.Name); err != nil {
		return rendering{}, err
	}
	w.Pod().Labels = labels.Merge(w.Pod().Labels, inPool)
	delete(w.Pod().Labels, v1beta1.RevisionLabel)

	taints := a.kind.tolerated(p)
	w, err := a.rules(v, o).For(p.Name, pool.Labels(p)).Apply(w, tolerationsFor(taints))
	if err != nil {
		return rendering{}, err
	}
	delete(w.Meta().Annotations, DeploymentRevisionAnnotation)
	if !a.Matches(w) {
		return rendering{}, fmt.Errorf("a patch leaves the workload without the labels %s, by which it is found; remove that patch", a.Selector)
	}
	w = w.With(workload.Defaulted(w.Workload)).WithoutShadowedEnv()
	spec, _ := w.Content()["spec"].(map[string]any)
	sum := sha256.Sum256(workload.Marshal(spec["template"]))
	return rendering{Template: w, revision: v.name, hash: fmt.Sprintf("%s%x", hashVersion, sum[:8]), taints: taints}, nil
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
		sum := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%s/%s/%d", a.Kind(), a.Namespace, a.Name, pool, attempt))
		for i := range sum {
			sum[i] %= 108 // ASCII, and a multiple of the 27 safe characters
		}
		if name := prefix + rand.SafeEncodeString(string(sum[:suffixLength])); !taken.Has(name) {
			return name
		}
	}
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
