// Package tweak makes one pool's workload differ from the others. It applies, in this
// order, what a v1alpha1 set says of the pool, a set's tweaks, and the app's overrider.
package tweak

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/convert"
	"quintet.dev/services/edge-apps/internal/workload"
)

// In a patch's value, these stand for the pool's name.
const (
	SetPlaceholder       = "{{nodepool-name}}"
	OverriderPlaceholder = "{{nodepool}}"
)

// Where a set has its tweaks, and an overrider its entries.
var (
	TweaksPath  = field.NewPath("spec", "workload", "workloadTweaks")
	EntriesPath = field.NewPath("entries")
)

// Rules are all that can make an app's pools differ. The zero value changes nothing.
type Rules struct {
	// Topology is [convert.Extras] of a set.
	Topology map[string]convert.Extra
	Tweaks   []v1beta1.WorkloadTweak
	// Overrider is the one that [Bound] returns.
	Overrider *v1alpha1.YurtAppOverrider
}

// Fingerprint covers the rules that no revision records. It is empty if there are none.
func (r Rules) Fingerprint() string {
	var parts []byte
	if r.Overrider != nil && len(r.Overrider.Entries) > 0 {
		parts = workload.Marshal(r.Overrider.Entries)
	}
	if len(r.Topology) > 0 {
		parts = append(parts, workload.Marshal(r.Topology)...)
	}
	if parts == nil {
		return ""
	}
	sum := sha256.Sum256(parts)
	return fmt.Sprintf("%x", sum[:8])
}

// Changes are the rules that match one pool.
type Changes struct {
	steps []step
	// matched has the path of each matching rule.
	matched []string
	// effects has what those rules do, for [Changes.Shape].
	effects []effect
	// indexesTolerations is set if a patch counts on the list of tolerations being there.
	indexesTolerations bool
}

type effect struct {
	Extra   *convert.Extra
	Images  []v1beta1.ContainerImage
	Patches []v1beta1.Patch
	// Negative is all that can be wrong with a number of replicas.
	Negative bool
}

// step may edit the template that it is given.
type step func(workload.Template) (workload.Template, error)

// For returns the changes for a pool, given its name and labels.
func (r Rules) For(pool string, poolLabels labels.Labels) Changes {
	var c Changes
	if extra, ok := r.Topology[pool]; ok {
		c.matched = append(c.matched, extra.Path().String())
		c.effects = append(c.effects, effect{Extra: &extra})
		c.steps = append(c.steps, topologyStep(extra))
	}

	var patches []patch
	for i, tweak := range r.Tweaks {
		path := TweaksPath.Index(i)
		matches, err := Matches(tweak, pool, poolLabels)
		if !matches && err == nil {
			continue
		}
		c.matched = append(c.matched, path.String())
		c.effects = append(c.effects, effect{Images: tweak.Tweaks.ContainerImages, Patches: tweak.Tweaks.Patches, Negative: negative(tweak.Tweaks.Replicas)})
		c.steps = append(c.steps, func(w workload.Template) (workload.Template, error) {
			if err != nil {
				return w, &Error{Field: path.Child("nodepoolSelector"), Problem: err.Error()}
			}
			setReplicas(w, tweak.Tweaks.Replicas)
			for _, image := range tweak.Tweaks.ContainerImages {
				setImage(w, image.Name, image.TargetImage)
			}
			return w, nil
		})
		patches = append(patches, forPool(tweak.Tweaks.Patches, "", path.Child("tweaks"), SetPlaceholder, pool)...)
	}
	c.addPatches(patches)

	if r.Overrider != nil {
		c.addEntries(r.Overrider, pool)
	}
	return c
}

func (c *Changes) addEntries(o *v1alpha1.YurtAppOverrider, pool string) {
	for i, entry := range o.Entries {
		if !Covers(entry, pool) {
			continue
		}
		path := EntriesPath.Index(i)
		c.matched = append(c.matched, path.String())
		does := effect{Patches: entry.Patches}
		for _, item := range entry.Items {
			does.Negative = does.Negative || negative(item.Replicas)
			if item.Image != nil {
				does.Images = append(does.Images, v1beta1.ContainerImage{Name: item.Image.ContainerName, TargetImage: item.Image.ImageClaim})
			}
		}
		c.effects = append(c.effects, does)
		c.steps = append(c.steps, func(w workload.Template) (workload.Template, error) {
			for _, item := range entry.Items {
				setReplicas(w, item.Replicas)
				if item.Image != nil {
					setImage(w, item.Image.ContainerName, item.Image.ImageClaim)
				}
			}
			return w, nil
		})
		c.addPatches(forPool(entry.Patches, o.Name, path, OverriderPlaceholder, pool))
	}
}

func (c *Changes) addPatches(patches []patch) {
	if len(patches) == 0 {
		return
	}
	c.indexesTolerations = c.indexesTolerations || slices.ContainsFunc(patches, patch.needsTolerations)
	c.steps = append(c.steps, func(w workload.Template) (workload.Template, error) { return applyPatches(w, patches) })
}

// Empty reports whether no rule matches the pool.
func (c Changes) Empty() bool { return len(c.steps) == 0 }

// Key names the matching rules. Pools with one key get the same changes, but for
// their names in place of the placeholders.
func (c Changes) Key() string { return strings.Join(c.matched, ", ") }

// Shape is the same for two pools if the API server would judge their workloads alike. A
// thousand pools that each have a tweak of their own for replicas have one shape.
func (c Changes) Shape() string { return string(workload.Marshal(c.effects)) }

// Apply returns w with the changes, or an [*Error]. It does not edit w, which it returns
// as it is if no rule matches. w should not have the API server's defaults yet.
//
// poolTolerations are those that the caller will append to the result. Patches find
// them in the list, as they did under OpenYurt, but the result is without them.
func (c Changes) Apply(w workload.Template, poolTolerations []corev1.Toleration) (workload.Template, error) {
	if c.Empty() {
		return w, nil
	}
	if !c.indexesTolerations {
		poolTolerations = nil
	}
	w = w.Clone()
	w.Pod().Spec.Tolerations = append(w.Pod().Spec.Tolerations, poolTolerations...)
	for _, step := range c.steps {
		var err error
		if w, err = step(w); err != nil {
			return workload.Template{}, err
		}
	}
	return withoutTolerations(w, poolTolerations)
}

// Matches reports whether a tweak names or selects a pool.
func Matches(tweak v1beta1.WorkloadTweak, pool string, poolLabels labels.Labels) (bool, error) {
	if slices.Contains(tweak.Pools, pool) {
		return true, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(tweak.NodePoolSelector)
	return err == nil && selector.Matches(poolLabels), err
}

// Covers reports whether an overrider's entry applies to a pool.
func Covers(entry v1alpha1.OverriderEntry, pool string) bool {
	return (slices.Contains(entry.Pools, pool) || slices.Contains(entry.Pools, "*")) && !slices.Contains(entry.Pools, "-"+pool)
}

// Bound returns the overrider of an app, or nil. Of several, the oldest wins.
func Bound(overriders []v1alpha1.YurtAppOverrider, kind string, app metav1.Object) *v1alpha1.YurtAppOverrider {
	var oldest *v1alpha1.YurtAppOverrider
	for i := range overriders {
		o := &overriders[i]
		if o.Namespace != app.GetNamespace() || o.Subject.Kind != kind || o.Subject.Name != app.GetName() {
			continue
		}
		if oldest == nil || o.CreationTimestamp.Before(&oldest.CreationTimestamp) ||
			o.CreationTimestamp.Equal(&oldest.CreationTimestamp) && o.Name < oldest.Name {
			oldest = o
		}
	}
	return oldest
}

func negative(replicas *int32) bool { return replicas != nil && *replicas < 0 }

func setReplicas(w workload.Template, replicas *int32) {
	if replicas != nil {
		w.SetReplicas(*replicas)
	}
}

func setImage(w workload.Template, name, image string) {
	for _, containers := range [][]corev1.Container{w.Pod().Spec.InitContainers, w.Pod().Spec.Containers} {
		for i := range containers {
			if containers[i].Name == name {
				containers[i].Image = image
			}
		}
	}
}

// Error says which rule cannot be applied to a pool's workload.
type Error struct {
	// Overrider is the name of the overrider that has the rule, or "" if the app has it.
	Overrider string
	// Field is the rule's place in that object.
	Field *field.Path
	// Problem has the patch's operation and path, if any, then what is wrong.
	Problem string
}

func (e *Error) Error() string {
	if e.Overrider != "" {
		return fmt.Sprintf("YurtAppOverrider %s: %s: %s", e.Overrider, e.Field, e.Problem)
	}
	return fmt.Sprintf("%s: %s", e.Field, e.Problem)
}

// FromOverrider reports whether an error is the fault of the app's overrider.
func FromOverrider(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Overrider != ""
}
