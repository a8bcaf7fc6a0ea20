// Package named watches single objects. Selecting one by name lets RBAC name it too.
package named

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	toolscache "k8s.io/client-go/tools/cache"
)

// Watch signals any change to one object until ctx ends. It never waits, so changed needs a buffer.
func Watch(ctx context.Context, api metadata.Interface, changed chan<- struct{}, resource schema.GroupVersionResource, key types.NamespacedName) {
	informer := metadatainformer.NewFilteredMetadataInformer(api, resource, key.Namespace, 0, nil, func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", key.Name).String()
	}).Informer()
	signal := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	// Adding a handler fails only on an informer that has stopped.
	_, _ = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: signal, DeleteFunc: signal, UpdateFunc: func(_, object any) { signal(object) },
	})
	go informer.RunWithContext(ctx)
	go func() {
		// An object that went between the caller's read and the informer's list makes no event.
		if toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			signal(nil)
		}
	}()
}
