package config

import (
	"path"

	corev1 "k8s.io/api/core/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// bus is one end of a connection in YTsaurus's own protocol.
type bus struct {
	EncryptionMode string `yson:"encryption_mode,omitempty"`
	KeyPair
	CA                      *pem   `yson:"ca,omitempty"`
	VerificationMode        string `yson:"verification_mode,omitempty"`
	PeerAlternativeHostName string `yson:"peer_alternative_host_name,omitempty"`
}

// KeyPair locates a certificate and its key.
type KeyPair struct {
	CertChain  *pem `yson:"cert_chain,omitempty"`
	PrivateKey *pem `yson:"private_key,omitempty"`
}

type pem struct {
	EnvironmentVariable string `yson:"environment_variable,omitempty"`
	FileName            string `yson:"file_name"`
}

func keyPairIn(directory string) KeyPair {
	return KeyPair{
		CertChain:  &pem{FileName: path.Join(directory, corev1.TLSCertKey)},
		PrivateKey: &pem{FileName: path.Join(directory, corev1.TLSPrivateKeyKey)},
	}
}

func encryptionMode(required bool) string {
	if required {
		return "required"
	}
	return "optional"
}

// newBus returns nil if the transport has no TLS.
func newBus(c layout.Cluster, t *ytv1.BusTransport, required, verified func(ytv1.BusTransport) bool) *bus {
	if t == nil || t.TLSSecret == nil {
		return nil
	}
	b := &bus{EncryptionMode: encryptionMode(required(*t)), VerificationMode: "none"}
	if verified(*t) {
		b.VerificationMode = "full"
		b.PeerAlternativeHostName = t.TLSPeerAlternativeHostName
		b.CA = &pem{FileName: path.Join(layout.CARootDir, layout.CARootFile)}
		if c.Spec.CABundle != nil {
			b.CA.FileName = path.Join(layout.CABundleDir, layout.CABundleFile)
		}
	}
	return b
}

func busServer(c layout.Cluster, t *ytv1.BusTransport) *bus {
	b := newBus(c, t,
		func(t ytv1.BusTransport) bool { return t.TLSRequired },
		func(t ytv1.BusTransport) bool { return t.TLSRequired && !t.TLSInsecure })
	if b != nil {
		b.KeyPair = keyPairIn(layout.BusSecretDir)
	}
	return b
}

func busClient(c layout.Cluster, t *ytv1.BusTransport) *bus {
	strict := func(t ytv1.BusTransport) bool { return t.TLSRequired || !t.TLSInsecure }
	b := newBus(c, t, strict, strict)
	if b != nil && t.TLSClientSecret != nil {
		b.KeyPair = keyPairIn(layout.BusClientDir)
	}
	return b
}

// vaultPrefix begins the name of each variable in which a job finds an entry of its secure vault.
const vaultPrefix = "YT_SECURE_VAULT_"

// inJob makes b name variables too, since a user's job does not see the pod's files.
// The end is CLIENT or SERVER.
func inJob(c layout.Cluster, b *bus, end string) *bus {
	const prefix = vaultPrefix + "YT_BUS_"
	if b == nil {
		return nil
	}
	if b.CA != nil && c.Spec.CABundle != nil {
		b.CA.EnvironmentVariable = prefix + "CA_BUNDLE"
	}
	if b.CertChain != nil {
		b.CertChain.EnvironmentVariable = prefix + end + "_CERTIFICATE"
		b.PrivateKey.EnvironmentVariable = prefix + end + "_PRIVATE_KEY"
	}
	return b
}

func jobBusClient(c layout.Cluster) *bus {
	return inJob(c, busClient(c, c.Spec.NativeTransport), "CLIENT")
}
