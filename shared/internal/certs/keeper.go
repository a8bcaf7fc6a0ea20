package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/shared/internal/named"
)

const (
	checkEvery  = 12 * time.Hour
	firstRetry  = 200 * time.Millisecond
	longestWait = 30 * time.Second
	syncTimeout = 30 * time.Second
)

// Keeper keeps the certificates in a Secret that all replicas share, and serves them
// from memory. Every replica runs one: the Secret's resourceVersion settles their races.
type Keeper struct {
	client   client.Client
	metadata metadata.Interface
	// configuration names the webhook configurations; service is the Service in front of
	// the webhooks, whose name the Secret has by default.
	configuration   string
	service, secret client.ObjectKey
	crds            []string
	serving         atomic.Pointer[tls.Certificate]
}

// NewKeeper returns a Keeper for the webhook configurations of that name, and for the
// conversion webhooks of the named CRDs.
func NewKeeper(config *rest.Config, name, namespace string, crds []string) (*Keeper, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), admissionv1.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	typed, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	partial, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	service := client.ObjectKey{Namespace: namespace, Name: name + "-webhook"}
	return &Keeper{client: typed, metadata: partial, configuration: name, crds: crds, service: service, secret: service}, nil
}

// UseSecret gives the Secret another name. Call it before Run.
func (k *Keeper) UseSecret(name string) { k.secret.Name = name }

// Certificate is a tls.Config's GetCertificate.
func (k *Keeper) Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if certificate := k.serving.Load(); certificate != nil {
		return certificate, nil
	}
	return nil, errors.New("the webhook certificate is not ready yet")
}

// Run keeps the certificates until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	changed := make(chan struct{}, 1)
	named.Watch(ctx, k.metadata, changed, corev1.SchemeGroupVersion.WithResource("secrets"), k.secret)
	for _, resource := range []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"} {
		named.Watch(ctx, k.metadata, changed, admissionv1.SchemeGroupVersion.WithResource(resource), client.ObjectKey{Name: k.configuration})
	}
	for _, name := range k.crds {
		named.Watch(ctx, k.metadata, changed, apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"), client.ObjectKey{Name: name})
	}

	for retry := firstRetry; ; {
		wait := checkEvery
		if err := k.sync(ctx); err == nil {
			retry = firstRetry
		} else {
			if ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
				log.FromContext(ctx).Error(err, "Cannot keep the webhook certificate; check --service-namespace and the service's RBAC, or pass --webhook-port=0")
			}
			wait, retry = retry, min(2*retry, longestWait)
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(wait):
		}
	}
}

func (k *Keeper) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	data, err := k.syncSecret(ctx)
	if err != nil {
		return fmt.Errorf("keeping Secret %s: %w", k.secret, err)
	}
	certificate, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return err
	}
	if err := k.inject(ctx, data[bundleKey]); err != nil {
		return err
	}
	k.serving.Store(&certificate)
	return nil
}

func (k *Keeper) syncSecret(ctx context.Context) (map[string][]byte, error) {
	// During an upgrade, older replicas keep the Secret of the default name. With another
	// CA, they and we would overwrite each other's bundle until they have gone.
	var earlier corev1.Secret
	if k.secret != k.service && k.serving.Load() == nil {
		if err := k.client.Get(ctx, k.service, &earlier); client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	return SyncSecret(ctx, k.client, k.client, k.secret, k.service.Name, earlier.Data)
}

// SyncSecret makes or renews the certificates of a Service in a Secret of its namespace, and
// returns the Secret's data. A Secret with no CA starts from seed, if that has one. Losing a
// race with another replica is a conflict, or an error that the Secret already exists.
func SyncSecret(ctx context.Context, reader client.Reader, writer client.Writer, key client.ObjectKey, service string, seed map[string][]byte) (map[string][]byte, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if err := reader.Get(ctx, key, secret); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	from := map[string][]byte{}
	maps.Copy(from, secret.Data)
	if len(from[bundleKey]) == 0 {
		maps.Copy(from, seed)
	}
	// A service that runs outside a pod is called by URL, as localhost.
	data, err := renew(from, []string{service + "." + key.Namespace + ".svc", "localhost"}, time.Now())
	if err != nil || maps.EqualFunc(data, secret.Data, bytes.Equal) {
		return data, err
	}
	log.FromContext(ctx).Info("Renewing the webhook certificates", "secret", key)
	secret.Data = data
	if secret.ResourceVersion == "" {
		return data, writer.Create(ctx, secret)
	}
	return data, writer.Update(ctx, secret)
}
