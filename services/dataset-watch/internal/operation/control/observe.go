package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/operation"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/manager"
)

// observer reads what exists around an operation. It never writes.
type observer struct {
	cache, live client.Reader
	settings    plan.Settings
	// namespaces are the only ones that can be read. None means all.
	namespaces []string
}

func newObserver(m *manager.Manager, settings plan.Settings) *observer {
	return &observer{cache: observe.Cache(m), live: m.GetAPIReader(), settings: settings, namespaces: m.Options.Namespaces}
}

// Observe reads what the controller would, from a reader that has [AddIndexes].
func Observe(ctx context.Context, reader client.Reader, settings plan.Settings, op *operation.Operation) (*operation.Observed, error) {
	return (&observer{cache: reader, live: reader, settings: settings}).observe(ctx, op)
}

// List returns the operations of every kind in a namespace.
func List(ctx context.Context, reader client.Reader, namespace string) (map[operation.Ref]*operation.Operation, error) {
	all := map[operation.Ref]*operation.Operation{}
	return all, addOthers(ctx, reader, all, client.InNamespace(namespace))
}

// observe reads from the cache.
func (o *observer) observe(ctx context.Context, op *operation.Operation) (*operation.Observed, error) {
	return o.read(ctx, o.cache, op)
}

// confirm reads from the API server whatever a step that cannot be undone rests on. It
// fails with a conflict if the operation itself has changed.
func (o *observer) confirm(ctx context.Context, op *operation.Operation, expiring bool) (*operation.Observed, error) {
	if live, err := o.operation(ctx, o.live, op.Ref()); err != nil {
		return nil, err
	} else if live == nil || live.GetResourceVersion() != op.GetResourceVersion() {
		return nil, apierrors.NewConflict(fluid.GroupVersion.WithResource(string(op.Kind)).GroupResource(), op.GetName(), errors.New("the cache is behind"))
	}
	seen, err := o.read(ctx, o.live, op)
	if err != nil || !expiring {
		return seen, err
	}
	// One that awaits this operation may have only just been made.
	return seen, addOthers(ctx, o.live, seen.Others, client.InNamespace(op.GetNamespace()))
}

func (o *observer) read(ctx context.Context, reader client.Reader, op *operation.Operation) (*operation.Observed, error) {
	seen := &operation.Observed{
		Operation: op, Settings: o.settings, Now: time.Now(),
		Sites: map[string]operation.Site{}, Others: map[operation.Ref]*operation.Operation{},
	}
	for _, key := range op.Datasets() {
		site, err := readSite(ctx, reader, key)
		if err != nil {
			return nil, err
		}
		seen.Sites[key.Name] = site
	}
	if err := readChildren(ctx, reader, seen); err != nil {
		return nil, err
	}
	if op.Finished() {
		return seen, addOthers(ctx, o.cache, seen.Others, client.MatchingFields{indexAwaits: op.Ref().String()})
	}
	if err := addOthers(ctx, o.cache, seen.Others, client.MatchingFields{indexDatasets: op.Target().String()}); err != nil {
		return nil, err
	}
	// Those that wait for their turn come from the cache: only their order rests on it.
	for _, ref := range operation.Holders(seen.Target().Dataset) {
		if err := o.addOther(ctx, reader, seen.Others, ref); err != nil {
			return nil, err
		}
	}
	if err := o.addAwaited(ctx, reader, seen.Others, op); err != nil {
		return nil, err
	}
	if op.Status.Phase == fluid.OperationExecuting && !op.IsCron() {
		return seen, nil
	}
	return seen, o.readNeeds(ctx, seen)
}

// readNeeds reads what only an operation that is still to start depends on.
func (o *observer) readNeeds(ctx context.Context, seen *operation.Observed) error {
	for _, name := range seen.Secrets() {
		err := o.cache.Get(ctx, types.NamespacedName{Namespace: seen.GetNamespace(), Name: name}, observe.SecretMetadata())
		if apierrors.IsNotFound(err) {
			seen.MissingSecrets = append(seen.MissingSecrets, name)
		} else if err != nil {
			return fmt.Errorf("reading Secret %s: %w", name, err)
		}
	}
	if seen.Kind != fluid.DataLoadKind {
		return nil
	}
	var nodes corev1.NodeList
	if err := o.cache.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing the nodes: %w", err)
	}
	seen.Nodes = nodes.Items
	return nil
}

func readSite(ctx context.Context, reader client.Reader, key types.NamespacedName) (site operation.Site, err error) {
	if !isName(key.Name) {
		return site, nil
	}
	if site.Dataset, err = observe.Get[fluid.Dataset](ctx, reader, key); site.Dataset == nil {
		return site, err
	}
	if site.Runtime, err = observe.Get[fluid.ThinRuntime](ctx, reader, key); site.Runtime == nil {
		return site, err
	}
	if name := plan.ProfileName(site.Runtime); isName(name) {
		if site.Profile, err = observe.Get[fluid.ThinRuntimeProfile](ctx, reader, types.NamespacedName{Name: name}); err != nil {
			return site, err
		}
	}
	if site.Claim, err = observe.Get[corev1.PersistentVolumeClaim](ctx, reader, key); site.Claim == nil || site.Claim.Spec.VolumeName == "" {
		return site, err
	}
	site.Volume, err = observe.Get[corev1.PersistentVolume](ctx, reader, types.NamespacedName{Name: site.Claim.Spec.VolumeName})
	return site, err
}

// isName reports whether what a user wrote can be an object's name, and so be asked for.
func isName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func readChildren(ctx context.Context, reader client.Reader, seen *operation.Observed) error {
	var (
		cronJobs batchv1.CronJobList
		jobs     batchv1.JobList
		pods     corev1.PodList
	)
	for _, list := range []client.ObjectList{&cronJobs, &jobs, &pods} {
		if err := reader.List(ctx, list, client.InNamespace(seen.GetNamespace()), client.MatchingLabels{operation.LabelRelease: seen.Release()}); err != nil {
			return fmt.Errorf("listing the Jobs and their pods: %w", err)
		}
	}
	owners := []types.UID{seen.GetUID()}
	for i := range cronJobs.Items {
		if cron := &cronJobs.Items[i]; metav1.IsControlledBy(cron, seen) {
			seen.CronJobs, owners = append(seen.CronJobs, cron), append(owners, cron.UID)
		}
	}
	for i := range jobs.Items {
		if by := metav1.GetControllerOfNoCopy(&jobs.Items[i]); by != nil && slices.Contains(owners, by.UID) {
			seen.Jobs = append(seen.Jobs, &jobs.Items[i])
		}
	}
	slices.SortFunc(seen.Jobs, func(a, b *batchv1.Job) int { return strings.Compare(a.Name, b.Name) })
	seen.Pods = pods.Items
	return nil
}

// operation returns nil if there is none that the service can see.
func (o *observer) operation(ctx context.Context, reader client.Reader, ref operation.Ref) (*operation.Operation, error) {
	object, _ := operation.New(ref.Kind)
	if object == nil || !isName(ref.Name) || !isName(ref.Namespace) || len(o.namespaces) > 0 && !slices.Contains(o.namespaces, ref.Namespace) {
		return nil, nil
	}
	if err := reader.Get(ctx, ref.NamespacedName, object); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	return operation.Of(object), nil
}

func (o *observer) addOther(ctx context.Context, reader client.Reader, others map[operation.Ref]*operation.Operation, ref operation.Ref) error {
	other, err := o.operation(ctx, reader, ref)
	if delete(others, ref); other != nil {
		others[ref] = other
	}
	return err
}

// addAwaited adds the operations that one awaits, and those that they do.
func (o *observer) addAwaited(ctx context.Context, reader client.Reader, others map[operation.Ref]*operation.Operation, op *operation.Operation) error {
	visited := map[operation.Ref]bool{op.Ref(): true}
	for queue := op.Awaits(); len(queue) > 0; queue = queue[1:] {
		if ref := queue[0]; !visited[ref] {
			visited[ref] = true
			if err := o.addOther(ctx, reader, others, ref); err != nil {
				return err
			} else if other := others[ref]; other != nil {
				queue = append(queue, other.Awaits()...)
			}
		}
	}
	return nil
}

func addOthers(ctx context.Context, reader client.Reader, others map[operation.Ref]*operation.Operation, option client.ListOption) error {
	for _, kind := range operation.Kinds {
		found, err := list(ctx, reader, kind, option)
		if err != nil {
			return err
		}
		for _, other := range found {
			others[other.Ref()] = other
		}
	}
	return nil
}

func list(ctx context.Context, reader client.Reader, kind fluid.OperationKind, option client.ListOption) (found []*operation.Operation, err error) {
	_, items := operation.New(kind)
	if err := reader.List(ctx, items, option); err != nil {
		return nil, fmt.Errorf("listing each %s: %w", kind, err)
	}
	err = meta.EachListItem(items, func(item runtime.Object) error {
		found = append(found, operation.Of(item.(client.Object)))
		return nil
	})
	return found, err
}
