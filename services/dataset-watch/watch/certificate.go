package watch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/webhookcert"
)

const (
	// CertificateSecretName names the Secret in which replicas share their CA and certificate.
	CertificateSecretName = "fluid-webhook-certs"

	certificateTimeout = 30 * time.Second
)

// CertificateBuilder keeps a webhook's CA and serving certificate in the Secret
// [CertificateSecretName], and tells the API server to trust the CA.
type CertificateBuilder struct {
	// Namespace is that of the Secret and of the webhook's Service. It defaults to
	// $MY_POD_NAMESPACE. Set it before any other use.
	Namespace string

	client client.Client
	log    logr.Logger

	mu sync.Mutex
	// service and certDir are those of the last build, which the watcher repeats.
	service, certDir string
}

// NewCertificateBuilder returns a builder that works through c. To use it before a
// manager has started, give it a client with no cache.
func NewCertificateBuilder(c client.Client, log logr.Logger) *CertificateBuilder {
	return &CertificateBuilder{Namespace: os.Getenv("MY_POD_NAMESPACE"), client: c, log: log}
}

// BuildOrSyncCABundle makes or renews the certificates for the Service of that name, writes
// tls.crt and tls.key into certDir for a webhook server, and returns the CAs to trust.
// Replicas that call it together get the same ones.
func (b *CertificateBuilder) BuildOrSyncCABundle(service, certDir string) ([]byte, error) {
	if b.Namespace == "" {
		return nil, errors.New("the webhook's namespace is not known; set MY_POD_NAMESPACE or CertificateBuilder.Namespace")
	}
	if service == "" || certDir == "" {
		return nil, errors.New("give the name of the webhook's Service, and a folder for its certificate")
	}
	ctx, cancel := context.WithTimeout(logr.NewContext(context.Background(), b.log), certificateTimeout)
	defer cancel()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.service, b.certDir = service, certDir
	return b.build(ctx, b.client)
}

// PatchCABundle sets caBundle on every webhook of a MutatingWebhookConfiguration. It
// writes nothing if they all have it.
func (b *CertificateBuilder) PatchCABundle(name string, ca []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), certificateTimeout)
	defer cancel()
	return b.patch(ctx, b.client, name, ca)
}

func (b *CertificateBuilder) secret() client.ObjectKey {
	return client.ObjectKey{Namespace: b.Namespace, Name: CertificateSecretName}
}

// bundle returns the Secret's CAs, or none. After a build, it also renews them.
func (b *CertificateBuilder) bundle(ctx context.Context, reader client.Reader) ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.service != "":
		return b.build(ctx, reader)
	case b.Namespace == "":
		return nil, nil
	}
	var secret corev1.Secret
	if err := reader.Get(ctx, b.secret(), &secret); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", b.secret(), err)
	}
	return secret.Data[webhookcert.BundleKey], nil
}

func (b *CertificateBuilder) build(ctx context.Context, reader client.Reader) ([]byte, error) {
	var data map[string][]byte
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultBackoff, lostRace, func() (err error) {
		data, err = webhookcert.Sync(ctx, reader, b.client, b.secret(), b.service)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("keeping Secret %s: %w", b.secret(), err)
	}
	if err := os.MkdirAll(b.certDir, 0o700); err != nil {
		return nil, err
	}
	for _, name := range []string{corev1.TLSPrivateKeyKey, corev1.TLSCertKey} {
		if err := replaceFile(filepath.Join(b.certDir, name), data[name]); err != nil {
			return nil, err
		}
	}
	return data[webhookcert.BundleKey], nil
}

// replaceFile never lets a webhook server read half a file.
func replaceFile(path string, content []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return nil
	}
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (b *CertificateBuilder) patch(ctx context.Context, reader client.Reader, name string, ca []byte) error {
	if len(ca) == 0 {
		return fmt.Errorf("the CA for %s is empty; pass what BuildOrSyncCABundle returned", name)
	}
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var before admissionv1.MutatingWebhookConfiguration
		if err := reader.Get(ctx, client.ObjectKey{Name: name}, &before); err != nil {
			return err
		}
		after, differs := before.DeepCopy(), false
		for i, hook := range before.Webhooks {
			differs = differs || !bytes.Equal(hook.ClientConfig.CABundle, ca)
			after.Webhooks[i].ClientConfig.CABundle = ca
		}
		if !differs {
			return nil
		}
		b.log.Info("Setting the CA of a webhook configuration", "name", name)
		return b.client.Patch(ctx, after, client.MergeFromWithOptions(&before, client.MergeFromWithOptimisticLock{}))
	})
	if err != nil {
		return fmt.Errorf("putting the CA into %s: %w", name, err)
	}
	return nil
}
