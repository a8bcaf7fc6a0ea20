// Package observe reads what exists around a Dataset's name, for the plan. It never writes.
package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/apply"
)

const podPage = 500

// Observer reads through a [Cache] with [CacheLimits] and [AddIndexes], and from the API
// server where the cache may be behind or does not hold the object.
type Observer struct {
	Cache, Live client.Reader
}

// Get returns an object, or nil if there is none.
func Get[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, key types.NamespacedName) (P, error) {
	object := P(new(T))
	if err := reader.Get(ctx, key, object); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", strings.TrimPrefix(key.String(), "/"), err)
	}
	return object, nil
}

// Inputs are the objects that users write, as the caller has read them. Any may be nil.
type Inputs struct {
	Key     types.NamespacedName
	Dataset *fluid.Dataset
	Runtime *fluid.ThinRuntime
	Profile *fluid.ThinRuntimeProfile
}

// Complete reads those of the inputs that are nil.
func (o *Observer) Complete(ctx context.Context, in Inputs) (Inputs, error) {
	r := &reading{ctx: ctx}
	if in.Dataset == nil {
		in.Dataset = first[fluid.Dataset](r, in.Key, o.Cache)
	}
	if in.Runtime == nil {
		in.Runtime = first[fluid.ThinRuntime](r, in.Key, o.Cache)
	}
	if in.Profile == nil && in.Runtime != nil {
		in.Profile = first[fluid.ThinRuntimeProfile](r, types.NamespacedName{Name: plan.ProfileName(in.Runtime)}, o.Cache)
	}
	return in, r.err
}

// Look reads everything around a Dataset's name, mostly from the cache.
func (o *Observer) Look(ctx context.Context, key types.NamespacedName) (*plan.Observed, error) {
	in, err := o.Complete(ctx, Inputs{Key: key})
	if err != nil {
		return nil, err
	}
	return o.Observe(ctx, in)
}

// Glance reads only the inputs, the DaemonSet and the pods, and only from the cache.
func (o *Observer) Glance(ctx context.Context, key types.NamespacedName) (*plan.Observed, error) {
	in, err := o.Complete(ctx, Inputs{Key: key})
	seen := &plan.Observed{Key: key, Dataset: in.Dataset, Runtime: in.Runtime, Profile: in.Profile}
	if err != nil {
		return nil, err
	}
	if seen.DaemonSet, err = Get[appsv1.DaemonSet](ctx, o.Cache, types.NamespacedName{Namespace: key.Namespace, Name: plan.DaemonSetName(key.Name)}); err != nil {
		return nil, err
	}
	seen.Pods, err = o.pods(ctx, key, false)
	return seen, err
}

// Observe reads the rest, mostly from the cache.
func (o *Observer) Observe(ctx context.Context, in Inputs) (*plan.Observed, error) {
	return o.observe(ctx, in, false)
}

// Confirm reads the rest from the API server, before something is deleted. A cache may
// not yet show the pod that has just started to use it. It fails with a conflict if the
// Dataset or the runtime has since gone, been made again, or had its spec edited.
func (o *Observer) Confirm(ctx context.Context, in Inputs) (*plan.Observed, error) {
	if err := errors.Join(isCurrent(ctx, o.Live, "datasets", in.Dataset), isCurrent(ctx, o.Live, "thinruntimes", in.Runtime)); err != nil {
		return nil, err
	}
	return o.observe(ctx, in, true)
}

// ClaimIsCurrent reports whether the API server has the very version of the claim that was seen.
func (o *Observer) ClaimIsCurrent(ctx context.Context, seen *plan.Observed) bool {
	live, _ := Get[corev1.PersistentVolumeClaim](ctx, o.Live, seen.Key)
	return live != nil && live.ResourceVersion == seen.Claim.ResourceVersion
}

func isCurrent[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, resource string, cached P) error {
	if cached == nil {
		return nil
	}
	live, err := Get[T, P](ctx, reader, client.ObjectKeyFromObject(cached))
	if err == nil && (live == nil || live.GetUID() != cached.GetUID() || live.GetGeneration() != cached.GetGeneration()) {
		return apierrors.NewConflict(fluid.GroupVersion.WithResource(resource).GroupResource(), cached.GetName(), errors.New("the cache is behind"))
	}
	return err
}

func (o *Observer) observe(ctx context.Context, in Inputs, confirm bool) (*plan.Observed, error) {
	seen := &plan.Observed{
		Key: in.Key, Dataset: in.Dataset, Runtime: in.Runtime, Profile: in.Profile,
		Volumes: map[string]*corev1.PersistentVolume{}, Secrets: map[types.NamespacedName]*corev1.Secret{},
	}
	r := &reading{ctx: ctx}
	near := func(name string) types.NamespacedName {
		return types.NamespacedName{Namespace: in.Key.Namespace, Name: name}
	}
	// A child that the cache lacks may be new, or may have lost its label.
	usual, thorough := o.Cache, []client.Reader{o.Cache, o.Live}
	if confirm {
		usual, thorough = o.Live, []client.Reader{o.Live}
	}

	seen.Claim = first[corev1.PersistentVolumeClaim](r, in.Key, thorough...)
	for i, name := range seen.VolumeNames() {
		readers := thorough
		if i > 0 {
			readers = []client.Reader{usual}
		}
		seen.Volumes[name] = first[corev1.PersistentVolume](r, types.NamespacedName{Name: name}, readers...)
	}
	seen.DaemonSet = first[appsv1.DaemonSet](r, near(plan.DaemonSetName(in.Key.Name)), thorough...)
	// Most runtimes have no workers, and the pass that applied the DaemonSet has looked for any.
	readers := thorough
	if in.Runtime != nil && !in.Runtime.Spec.Worker.Enabled && seen.DaemonSet != nil && seen.DaemonSet.Annotations[apply.HashAnnotation] != "" {
		readers = []client.Reader{usual}
	}
	seen.Workers = first[appsv1.StatefulSet](r, near(plan.WorkersName(in.Key.Name)), readers...)
	seen.ConfigMap = first[corev1.ConfigMap](r, near(plan.ConfigName(in.Key.Name)), thorough...)
	seen.ConfigSecret = o.ownSecret(r, near(plan.ConfigName(in.Key.Name)), confirm || seen.ConfigMap == nil)
	seen.CopiedSecret = o.ownSecret(r, near(plan.CopiedSecretName(in.Key.Name)), confirm)

	if len(validation.IsValidLabelValue(in.Key.Name)) == 0 {
		var wrapped corev1.PersistentVolumeClaimList
		r.fail(usual.List(ctx, &wrapped, client.InNamespace(in.Key.Namespace), client.MatchingLabels{plan.LabelManagedBy: in.Key.Name}))
		seen.Wrapped = wrapped.Items
	}
	if in.Dataset != nil {
		if plan.IsBuiltIn(in.Runtime) {
			seen.SourceClaims = slices.DeleteFunc(plan.SourceClaimNames(in.Dataset), func(name string) bool {
				return first[corev1.PersistentVolumeClaim](r, near(name), usual) == nil
			})
		} else {
			seen.SourceClaim = first[corev1.PersistentVolumeClaim](r, near(plan.SourceClaimName(in.Dataset)), usual)
		}
		if seen.SourceClaim != nil {
			seen.SourceVolume = first[corev1.PersistentVolume](r, types.NamespacedName{Name: seen.SourceClaim.Spec.VolumeName}, usual)
		}
		for _, key := range seen.NeededSecrets() {
			seen.Secrets[key] = first[corev1.Secret](r, key, o.Live)
		}
		for _, entry := range in.Dataset.Status.DatasetRef {
			namespace, name, _ := strings.Cut(entry, "/")
			// A referrer may be outside the namespaces that are cached.
			if key := (types.NamespacedName{Namespace: namespace, Name: name}); first[fluid.Dataset](r, key, o.Live) != nil {
				seen.Referrers = append(seen.Referrers, key)
			}
		}
	}
	for _, key := range append([]types.NamespacedName{in.Key}, seen.Referrers...) {
		pods, err := o.pods(ctx, key, confirm)
		r.fail(err)
		for _, pod := range pods {
			if key == in.Key || !slices.ContainsFunc(seen.Pods, func(other corev1.Pod) bool { return other.UID == pod.UID }) {
				seen.Pods = append(seen.Pods, pod)
			}
		}
	}
	return seen, r.err
}

// ownSecret reads a Secret that most runtimes do not have, if it is likely or the
// cache shows it.
func (o *Observer) ownSecret(r *reading, key types.NamespacedName, likely bool) *corev1.Secret {
	if !likely && apierrors.IsNotFound(o.Cache.Get(r.ctx, key, SecretMetadata())) {
		return nil
	}
	return first[corev1.Secret](r, key, o.Live)
}

func (o *Observer) pods(ctx context.Context, key types.NamespacedName, confirm bool) ([]corev1.Pod, error) {
	if !confirm {
		var list corev1.PodList
		err := o.Cache.List(ctx, &list, client.MatchingFields{indexPodConcerns: key.String()})
		return list.Items, err
	}
	var pods []corev1.Pod
	for next := ""; ; {
		var page corev1.PodList
		if err := o.Live.List(ctx, &page, client.InNamespace(key.Namespace), client.Limit(podPage), client.Continue(next)); err != nil {
			return nil, fmt.Errorf("listing the pods of namespace %s: %w", key.Namespace, err)
		}
		for i := range page.Items {
			if pod := &page.Items[i]; slices.Contains(plan.Concerns(pod), key) {
				pods = append(pods, *trimPod(pod))
			}
		}
		if next = page.Continue; next == "" {
			return pods, nil
		}
	}
}

// reading is a series of reads that stops at its first error.
type reading struct {
	ctx context.Context
	err error
}

func (r *reading) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// first returns the object from the first reader that has it, or nil. Users write some
// of the names, and one that no object can have is not asked for.
func first[T any, P interface {
	*T
	client.Object
}](r *reading, key types.NamespacedName, readers ...client.Reader) P {
	if len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return nil
	}
	for _, reader := range readers {
		if r.err != nil {
			break
		}
		var object P
		if object, r.err = Get[T, P](r.ctx, reader, key); object != nil {
			return object
		}
	}
	return nil
}
