// Package glance lists and follows how objects stand.
package glance

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/inspect"
)

// The pause before a kind whose watch has ended is listed again doubles between these.
const firstPause, longestPause = 250 * time.Millisecond, 8 * time.Second

// Row is how one object stands.
type Row struct {
	inspect.Ref
	inspect.Summary
}

// Source is some objects of one kind.
type Source struct {
	Kind       string
	Namespaced bool
	// Name and Labels, a selector, each narrow it unless they are empty.
	Name, Labels string
	Resource     dynamic.ResourceInterface
	// Empty is an object of the Go type that Summary takes.
	Empty   client.Object
	Summary func(client.Object) inspect.Summary
}

func (s Source) options() metav1.ListOptions {
	options := metav1.ListOptions{LabelSelector: s.Labels}
	if s.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", s.Name).String()
	}
	return options
}

// row decodes each object by itself, so that a malformed one hides no other.
func (s Source) row(raw *unstructured.Unstructured) Row {
	ref := inspect.Ref{Kind: s.Kind, Namespace: raw.GetNamespace(), Name: raw.GetName()}
	object := s.Empty.DeepCopyObject().(client.Object)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, object); err != nil {
		return Row{ref, inspect.Summary{State: inspect.Unknown, Reason: "Unreadable", Message: err.Error()}}
	}
	return Row{ref, s.Summary(object)}
}

// Board holds the latest rows of some sources.
type Board struct {
	timeout time.Duration
	feeds   []*feed
	changed chan struct{}
	// mutex guards the feeds' rows and problems.
	mutex sync.Mutex
}

type feed struct {
	Source
	version string
	rows    map[inspect.Ref]Row
	problem error
}

// List reads each source once, within the timeout.
func List(ctx context.Context, sources []Source, timeout time.Duration) *Board {
	b := &Board{timeout: timeout, changed: make(chan struct{}, 1)}
	var group sync.WaitGroup
	for _, source := range sources {
		f := &feed{Source: source}
		b.feeds = append(b.feeds, f)
		group.Go(func() { b.list(ctx, f) })
	}
	group.Wait()
	return b
}

// Snapshot returns the rows by namespace, kind and name, and what failed for any source.
func (b *Board) Snapshot() (rows []Row, problems []error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	rows = []Row{}
	for _, f := range b.feeds {
		rows = slices.AppendSeq(rows, maps.Values(f.rows))
		if f.problem != nil {
			problems = append(problems, f.problem)
		}
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return slices.CompactFunc(rows, func(a, b Row) bool { return a.Ref == b.Ref }), problems
}

// Empty returns the sources that could be read, and have no object.
func (b *Board) Empty() (sources []Source) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, f := range b.feeds {
		if f.problem == nil && len(f.rows) == 0 {
			sources = append(sources, f.Source)
		}
	}
	return sources
}

// Follow keeps the board current until ctx ends. The channel says that it may have changed.
func (b *Board) Follow(ctx context.Context) <-chan struct{} {
	for _, f := range b.feeds {
		go b.follow(ctx, f)
	}
	return b.changed
}

func (b *Board) update(change func()) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	change()
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

func (b *Board) list(ctx context.Context, f *feed) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	list, err := f.Resource.List(ctx, f.options())
	switch {
	case apierrors.IsNotFound(err):
		// The CRD has been deleted, and its objects with it.
		b.update(func() { f.rows, f.version, f.problem = nil, "", nil })
	case err != nil:
		b.update(func() { f.version, f.problem = "", &Problem{Kind: f.Kind, Verb: "list", Err: err} })
	default:
		rows := map[inspect.Ref]Row{}
		for i := range list.Items {
			row := f.row(&list.Items[i])
			rows[row.Ref] = row
		}
		b.update(func() { f.rows, f.version, f.problem = rows, list.GetResourceVersion(), nil })
	}
}

// follow lists again after each watch, and so misses nothing however that ended. Unlike an
// informer, it can tell the user that the cluster is out of reach.
func (b *Board) follow(ctx context.Context, f *feed) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if started := time.Now(); f.version != "" {
			b.watch(ctx, f)
			if time.Since(started) > longestPause {
				pause = firstPause
			}
		}
		// A server that is starting refuses for a moment what it has allowed before.
		if apierrors.IsForbidden(f.problem) && pause == firstPause {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			b.list(ctx, f)
		}
	}
}

func (b *Board) watch(ctx context.Context, f *feed) {
	options := f.options()
	options.ResourceVersion = f.version
	watcher, err := f.Resource.Watch(ctx, options)
	if err != nil {
		if apierrors.IsForbidden(err) {
			b.update(func() { f.problem = &Problem{Kind: f.Kind, Verb: "watch", Err: err} })
		}
		return
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		object, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			return
		}
		row := f.row(object)
		b.update(func() {
			if f.rows[row.Ref] = row; event.Type == watch.Deleted {
				delete(f.rows, row.Ref)
			}
		})
	}
}

// Problem is a kind that could not be listed or watched.
type Problem struct {
	Kind, Verb string
	Err        error
}

func (p *Problem) Error() string { return fmt.Sprintf("cannot %s %s: %v", p.Verb, p.Kind, p.Err) }

func (p *Problem) Unwrap() error { return p.Err }
