package controller

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/part"
)

func find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, name string) (P, error) {
	return part.Find[T, P](ctx, reader, name)
}

var confirm = part.Confirm

// list is for event handlers, which have nobody to return an error to.
func list[L client.ObjectList](ctx context.Context, reader client.Reader, into L, options ...client.ListOption) L {
	if err := reader.List(ctx, into, options...); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot list the objects that an event concerns")
	}
	return into
}

// workspacesOf returns the workspaces of a class.
func workspacesOf(ctx context.Context, reader client.Reader, class string) []v1alpha1.Workspace {
	var found []v1alpha1.Workspace
	for _, workspace := range list(ctx, reader, &v1alpha1.WorkspaceList{}).Items {
		if workspace.Spec.ClassName == class {
			found = append(found, workspace)
		}
	}
	return found
}

func requestFor(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}
}
