package part

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"quintet.dev/api/workspace/v1alpha1"
)

// Edited passes every change that a plan can depend on, and so none to the status
// alone. It also passes a resync, and a namesake that took an object's place while
// the watch was down.
var Edited = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, now := e.ObjectOld, e.ObjectNew
	return old.GetResourceVersion() == now.GetResourceVersion() ||
		old.GetUID() != now.GetUID() || old.GetGeneration() != now.GetGeneration() ||
		!equality.Semantic.DeepEqual(old.GetLabels(), now.GetLabels()) ||
		!equality.Semantic.DeepEqual(old.GetAnnotations(), now.GetAnnotations()) ||
		!equality.Semantic.DeepEqual(old.GetOwnerReferences(), now.GetOwnerReferences())
}}

// List is for event handlers, which have nobody to return an error to.
func List[L client.ObjectList](ctx context.Context, reader client.Reader, into L, options ...client.ListOption) L {
	if err := reader.List(ctx, into, options...); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot list the objects that an event concerns")
	}
	return into
}

// WorkspacesOf returns the workspaces of a class, for an event handler.
func WorkspacesOf(ctx context.Context, reader client.Reader, class string) (found []v1alpha1.Workspace) {
	for _, workspace := range List(ctx, reader, &v1alpha1.WorkspaceList{}).Items {
		if workspace.Spec.ClassName == class {
			found = append(found, workspace)
		}
	}
	return found
}

// Queue is a controller's queue.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// PollGit stands in for the watch that Git servers lack. It calls poll for each class that
// has one, side by side, so that a server that hangs does not put off the others' turn.
func PollGit(reader client.Reader, interval time.Duration, poll func(context.Context, *v1alpha1.WorkspaceClass, Queue)) source.Source {
	return source.Func(func(ctx context.Context, q Queue) error {
		go func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(interval):
				}
				var polls sync.WaitGroup
				for _, class := range List(ctx, reader, &v1alpha1.WorkspaceClassList{}).Items {
					if class.Spec.Git != nil {
						polls.Go(func() { poll(ctx, &class, q) })
					}
				}
				polls.Wait()
			}
		}()
		return nil
	})
}
