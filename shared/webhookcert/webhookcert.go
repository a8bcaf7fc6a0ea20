// Package webhookcert lends the services' own certificate keeping to code that runs on a
// plain controller-runtime manager.
package webhookcert

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/internal/certs"
	"quintet.dev/shared/internal/named"
)

// BundleKey holds the CAs to trust, beside tls.crt and tls.key. While one CA takes over
// from another, it has both.
const BundleKey = "ca.crt"

// Sync makes or renews the certificates of a Service in a Secret of its namespace, and
// returns the Secret's data. Losing a race with another replica is a conflict, or an error
// that the Secret already exists; call it again then.
func Sync(ctx context.Context, reader client.Reader, writer client.Writer, secret client.ObjectKey, service string) (map[string][]byte, error) {
	return certs.SyncSecret(ctx, reader, writer, secret, service, nil)
}

// Changes signals each change of the Secret until ctx ends. It needs the rights to list and
// watch only that one.
func Changes(ctx context.Context, config *rest.Config, secret client.ObjectKey) (<-chan struct{}, error) {
	api, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	changed := make(chan struct{}, 1)
	named.Watch(ctx, api, changed, corev1.SchemeGroupVersion.WithResource("secrets"), secret)
	return changed, nil
}
