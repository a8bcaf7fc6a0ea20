// Package plan decides what an app, which is a YurtAppDaemon or a YurtAppSet, needs from
// what was observed. It has no client and no clock: the controller, admission and
// rendering all use it.
package plan

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/convert"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/services/edge-apps/internal/revision"
	"quintet.dev/services/edge-apps/internal/tweak"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/owner"
)

// DefaultHistoryLimit is the default of spec.revisionHistoryLimit.
const DefaultHistoryLimit int32 = 10

// The kinds of app.
const (
	DaemonKind = "YurtAppDaemon"
	SetKind    = "YurtAppSet"
)

// App is a daemon or a set, parsed.
type App struct {
	*metav1.ObjectMeta
	// Object is whichever of Daemon and Set is not nil.
	Object client.Object
	Daemon *v1alpha1.YurtAppDaemon
	Set    *v1beta1.YurtAppSet
	// Template has a daemon's defaults, whether or not admission wrote them.
	Template workload.Template
	// Selector matches its workloads.
	Selector labels.Selector

	kind         appKind
	tweaks       []v1beta1.WorkloadTweak
	topology     map[string]convert.Extra
	poolSelector labels.Selector
	poolNames    sets.Set[string]
	historyLimit *int32
	collisions   *int32
	// caughtUp is set if whoever reconciled the app last had finished with this spec.
	caughtUp bool
}

// appKind is what differs between a daemon and a set.
type appKind interface {
	groupVersionKind() schema.GroupVersionKind
	templatePath() *field.Path
	// place turns a copy of a template, which has the pool's labels, into that pool's workload.
	place(w workload.Template, pool string) error
	// tolerated returns the pool's taints that the app's pods get tolerations for.
	tolerated(*v1beta1.NodePool) []corev1.Taint
	// namedPool returns the pool that a workload's metadata names, or "".
	namedPool(metav1.Object) string

	encode(version) []byte
	decode(data []byte) (version, bool)
	revisionLabels(version) map[string]string
}

// version is what one revision holds.
type version struct {
	name     string
	template workload.Template
	tweaks   []v1beta1.WorkloadTweak
}

// ParseObject reads a daemon or a v1beta1 set, or names the fields that make it unusable.
func ParseObject(object client.Object) (*App, field.ErrorList) {
	if set, ok := object.(*v1beta1.YurtAppSet); ok {
		return ParseSet(set)
	}
	return Parse(object.(*v1alpha1.YurtAppDaemon))
}

func parseSelector(source *metav1.LabelSelector, path *field.Path, errs *field.ErrorList) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(source)
	if err != nil {
		*errs = append(*errs, field.Invalid(path, field.OmitValueType{}, err.Error()))
	}
	return parsed
}

// Kind is [DaemonKind] or [SetKind].
func (a *App) Kind() string { return a.kind.groupVersionKind().Kind }

// TemplatePath is where the app has its workloadTemplate.
func (a *App) TemplatePath() *field.Path { return a.kind.templatePath() }

// Selects reports whether the app wants a workload in the pool.
func (a *App) Selects(p *v1beta1.NodePool) bool {
	return a.poolNames.Has(p.Name) || a.poolSelector.Matches(pool.Labels(p))
}

// Matches reports whether a workload has the labels by which the app finds its own.
func (a *App) Matches(w metav1.Object) bool { return a.Selector.Matches(labels.Set(w.GetLabels())) }

// KindOf returns the kind of a daemon or a set.
func KindOf(app client.Object) string {
	if _, ok := app.(*v1beta1.YurtAppSet); ok {
		return SetKind
	}
	return DaemonKind
}

// OverriderOf returns the oldest overrider whose subject is the daemon or set, or nil.
func OverriderOf(app client.Object, overriders []v1alpha1.YurtAppOverrider) *v1alpha1.YurtAppOverrider {
	return tweak.Bound(overriders, KindOf(app), app)
}

func (a *App) owner() []metav1.OwnerReference { return owner.Reference(a, a.kind.groupVersionKind()) }

// spec is the version that the app's spec describes.
func (a *App) spec(name string) version { return version{name, a.Template, a.tweaks} }

func (a *App) history() revision.App {
	spec := a.spec("")
	return revision.App{
		Object: a, Owner: a.owner(), Collisions: ptr.Deref(a.collisions, 0),
		Data: a.kind.encode(spec), Labels: a.kind.revisionLabels(spec),
		Holds: func(data []byte) bool {
			v, ok := a.kind.decode(data)
			return ok && v.template.Equal(spec.template) &&
				reflect.DeepEqual(revision.TweaksContent(v.tweaks), revision.TweaksContent(spec.tweaks))
		},
	}
}

// CaughtUp reports whether the app's status is about its present spec.
func (a *App) CaughtUp() bool { return a.caughtUp }
