// Package certs gives a service's webhooks a certificate from a CA of its own, renews
// both, and tells the API server to trust the CA.
package certs

import (
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"slices"
	"time"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
)

// The Secret's keys beside tls.crt and tls.key. The bundle starts with the signing CA.
const (
	bundleKey = "ca.crt"
	caKeyKey  = "ca.key"
)

// The CA is renewed sooner than the certificate that it signed. For the two months
// between, the API server trusts both CAs while the old certificate is still served, so
// no replica ever serves one that is not trusted yet.
const (
	day          = 24 * time.Hour
	caLifetime   = 3650 * day
	caNotice     = 90 * day
	certLifetime = 365 * day
	certNotice   = 30 * day
	clockSkew    = time.Hour
)

// renew returns the Secret's data with whatever is missing, unreadable or near its
// end made anew.
func renew(data map[string][]byte, dnsNames []string, now time.Time) (map[string][]byte, error) {
	next := map[string][]byte{}
	maps.Copy(next, data)
	issuer := &rotator.CertRotator{
		CAName: "quintet-webhook-ca", CAOrganization: "Quintet", DNSName: dnsNames[0], ExtraDNSNames: dnsNames[1:],
		ExtKeyUsages: &[]x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}

	// An unreadable bundle counts as empty.
	trusted, _ := certutil.ParseCertsPEM(data[bundleKey])
	trusted = slices.DeleteFunc(trusted, func(ca *x509.Certificate) bool { return now.After(ca.NotAfter) })
	ca := signingCA(data)
	if ca == nil || now.Add(caNotice).After(ca.Cert.NotAfter) {
		var err error
		if ca, err = issuer.CreateCACert(now.Add(-clockSkew), now.Add(caLifetime)); err != nil {
			return nil, err
		}
		trusted = slices.Insert(trusted, 0, ca.Cert)
		next[caKeyKey] = ca.KeyPEM
	}
	var err error
	if next[bundleKey], err = certutil.EncodeCertificates(trusted...); err != nil {
		return nil, err
	}
	if !servesUntil(next, dnsNames, now.Add(certNotice)) {
		next[corev1.TLSCertKey], next[corev1.TLSPrivateKeyKey], err = issuer.CreateCertPEM(ca, now.Add(-clockSkew), now.Add(certLifetime))
	}
	return next, err
}

func signingCA(data map[string][]byte) *rotator.KeyPairArtifacts {
	pair, err := tls.X509KeyPair(data[bundleKey], data[caKeyKey])
	if err != nil {
		return nil
	}
	key, ok := pair.PrivateKey.(*rsa.PrivateKey)
	if !ok {
		return nil
	}
	return &rotator.KeyPairArtifacts{Cert: pair.Leaf, Key: key}
}

// servesUntil reports whether the bundle will still vouch for the certificate, under
// every name, at the given time.
func servesUntil(data map[string][]byte, dnsNames []string, at time.Time) bool {
	pair, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return false
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(data[bundleKey])
	return !slices.ContainsFunc(dnsNames, func(name string) bool {
		_, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name, CurrentTime: at})
		return err != nil
	})
}
