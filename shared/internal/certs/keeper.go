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
	// configuration names the webhook configurations; service names both the Service
	// in front of the webhooks and the Secret.
	configuration string
	service       client.ObjectKey
	crds          []string
	serving       atomic.Pointer[tls.Certificate]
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
	return &Keeper{
		client: typed, metadata: partial, configuration: name, crds: crds,
		service: client.ObjectKey{Namespace: namespace, Name: name + "-webhook"},
	}, nil
}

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
	named.Watch(ctx, k.metadata, changed, corev1.SchemeGroupVersion.WithResource("secrets"), k.service)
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
		return fmt.Errorf("keeping Secret %s: %w", k.service, err)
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
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: k.service.Namespace, Name: k.service.Name}}
	if err := k.client.Get(ctx, k.service, secret); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	// A service that runs outside a pod is called by URL, as localhost.
	data, err := renew(secret.Data, []string{k.service.Name + "." + k.service.Namespace + ".svc", "localhost"}, time.Now())
	if err != nil || maps.EqualFunc(data, secret.Data, bytes.Equal) {
		return data, err
	}
	log.FromContext(ctx).Info("Renewing the webhook certificates", "secret", k.service)
	secret.Data = data
	if secret.ResourceVersion == "" {
		return data, k.client.Create(ctx, secret)
	}
	return data, k.client.Update(ctx, secret)
}
