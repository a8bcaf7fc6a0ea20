package roster

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	pageSize = 200
	// relistPause is the wait, before jitter, between losing a watch and listing again.
	relistPause = time.Second
)

// NeedLeaderElection is false, since a standby's webhooks read the roster too.
func (*Roster) NeedLeaderElection() bool { return false }

// Start keeps the roster up to date until ctx ends. An informer would hold the whole first
// list in memory, so this lists page by page, and watches from there.
func (r *Roster) Start(ctx context.Context) error {
	var followers sync.WaitGroup
	for _, namespace := range slices.Collect(maps.Keys(r.books)) {
		followers.Go(func() {
			wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
				version, err := r.list(ctx, namespace)
				if err == nil {
					err = r.watch(ctx, namespace, version)
				}
				if err != nil && ctx.Err() == nil && !apierrors.IsResourceExpired(err) {
					log.FromContext(ctx).Error(err, "Cannot follow a resource; listing it again", "resource", r.resource.Resource, "namespace", namespace)
				}
			}, relistPause, 1, true)
		})
	}
	followers.Wait()
	return nil
}

func (r *Roster) hashes(object client.Object) (name, version uint64) {
	return maphash.Comparable(r.seed, client.ObjectKeyFromObject(object)), maphash.String(r.seed, object.GetResourceVersion())
}

// list replaces a book, tells of what differs from the old one, and returns the version to watch from.
func (r *Roster) list(ctx context.Context, namespace string) (string, error) {
	r.mu.Lock()
	// Only this goroutine writes to it.
	before := r.books[namespace]
	r.mu.Unlock()

	now, options, survivors := book{}, metav1.ListOptions{Limit: pageSize}, 0
	var changed []client.Object
	for {
		page, err := r.api.Namespace(namespace).List(ctx, options)
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			name, version := r.hashes(&page.Items[i])
			was, known := before[name]
			if now[name] = version; known {
				survivors++
			}
			if before != nil && was != version {
				changed = append(changed, page.Items[i].DeepCopy())
			}
		}
		if options.Continue = page.Continue; page.Continue != "" {
			continue
		}
		r.replace(namespace, now)
		if survivors < len(before) {
			r.tellAll(ctx)
		}
		for _, object := range changed {
			r.tell(ctx, object)
		}
		return page.ResourceVersion, nil
	}
}

func (r *Roster) replace(namespace string, now book) {
	r.mu.Lock()
	defer r.mu.Unlock()
	first := r.books[namespace] == nil
	r.books[namespace] = now
	if first && !slices.ContainsFunc(slices.Collect(maps.Values(r.books)), func(b book) bool { return b == nil }) {
		close(r.filled)
	}
}

// watch follows a namespace until the API server can no longer go on from where it stopped.
func (r *Roster) watch(ctx context.Context, namespace, from string) error {
	events, err := watchtools.NewRetryWatcherWithContext(ctx, from, &toolscache.ListWatch{WatchFuncWithContext: r.api.Namespace(namespace).Watch})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		object, ok := event.Object.(*metav1.PartialObjectMetadata)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		name, version := r.hashes(object)
		r.mu.Lock()
		if r.books[namespace][name] = version; event.Type == watch.Deleted {
			delete(r.books[namespace], name)
		}
		r.mu.Unlock()
		r.tell(ctx, object)
	}
	return nil
}
