package engine

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/shared/manager"
)

// gaps are the namespaces of which the cache has left out a Secret or a ConfigMap.
type gaps struct {
	mu         sync.Mutex
	namespaces sets.Set[string]
}

// Sieves keeps out of the cache the ConfigMaps of namespaces that no workspace has marked,
// and their Secrets but for those that the rest of the service needs.
func (r *Engine) Sieves(cache client.Reader, needed func(*corev1.Secret) bool) map[client.Object]manager.Sieve {
	sieve := func(ctx context.Context, object client.Object) bool {
		if secret, ok := object.(*corev1.Secret); ok && needed(secret) {
			return true
		}
		// Locked throughout, so that a pass which sees a namespace marked also sees its gap.
		r.gaps.mu.Lock()
		defer r.gaps.mu.Unlock()
		// One that cannot be read may be a workspace's that was made a moment ago.
		if namespace, _ := part.Find[corev1.Namespace](ctx, cache, object.GetNamespace()); namespace == nil || namespace.Annotations[v1alpha1.IDAnnotation] != "" {
			return true
		}
		if r.gaps.namespaces == nil {
			r.gaps.namespaces = sets.New[string]()
		}
		r.gaps.namespaces.Insert(object.GetNamespace())
		return false
	}
	return map[client.Object]manager.Sieve{&corev1.Secret{}: sieve, &corev1.ConfigMap{}: sieve}
}

// readerOf returns what reads the whole of a namespace, which may have been adopted after
// the cache left some of it out.
func (r *Engine) readerOf(namespace string) client.Reader {
	r.gaps.mu.Lock()
	defer r.gaps.mu.Unlock()
	if r.gaps.namespaces.Has(namespace) {
		return pastSieves{r.client, r.manager.GetAPIReader()}
	}
	return r.client
}

type pastSieves struct {
	client.Reader
	live client.Reader
}

func (p pastSieves) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	switch list.(type) {
	case *corev1.SecretList:
		return p.live.List(ctx, list, append(options, client.MatchingFieldsSelector{Selector: notHelms})...)
	case *corev1.ConfigMapList:
		return p.live.List(ctx, list, options...)
	}
	return p.Reader.List(ctx, list, options...)
}
