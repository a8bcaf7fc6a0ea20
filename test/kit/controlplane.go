package kit

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"quintet.dev/test/kit/internal/process"
)

// ContextName is the context in a sandbox's kubeconfig.
const ContextName = "quintet-sandbox"

func (s *Sandbox) startAPIServer(ctx context.Context) error {
	ports, err := s.ports("etcd", "etcd-peer", "kube-apiserver")
	if err != nil {
		return err
	}
	etcd, peer, host := "http://"+loopback(ports[0]), "http://"+loopback(ports[1]), "https://"+loopback(ports[2])
	if err := s.writeCredentials(host); err != nil {
		return err
	}
	if err := s.run(ctx, process.Spec{Name: "etcd", Path: s.paths["etcd"], Args: []string{
		"--data-dir", s.state("etcd"), "--unsafe-no-fsync", "--log-level", "warn",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
	}}, answers(probe, etcd+"/health")); err != nil {
		return err
	}

	admin, err := rest.HTTPClientFor(s.Config)
	if err != nil {
		return err
	}
	extra := []string{
		// Some distributions turn this on, and it asks for more RBAC.
		"--enable-admission-plugins", "OwnerReferencesPermissionEnforcement",
		"--audit-log-maxsize", "200", "--audit-log-maxbackup", "1",
	}
	if s.bare {
		// That plugin refuses a new kind's children for up to 30 seconds, and a log that
		// is rotated cannot be counted.
		extra = []string{"--audit-log-maxsize", "1000000"}
	}
	if err := s.run(ctx, process.Spec{Name: "kube-apiserver", Path: s.paths["kube-apiserver"], Args: append([]string{
		"--etcd-servers", etcd,
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", ports[2],
		"--tls-cert-file", s.state("apiserver.crt"), "--tls-private-key-file", s.state("apiserver.key"),
		"--token-auth-file", s.state("tokens.csv"), "--authorization-mode", "RBAC",
		"--service-account-key-file", s.state("accounts.key"), "--service-account-signing-key-file", s.state("accounts.key"),
		"--service-account-issuer", host,
		"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.96.0.0/16", "--allow-privileged",
		"--audit-policy-file", s.state("audit-policy.yaml"), "--audit-log-path", s.auditLog(),
	}, extra...)}, answers(admin, host+"/readyz")); err != nil {
		return err
	}
	s.client, err = s.NewClient()
	return err
}

func (s *Sandbox) writeCredentials(host string) error {
	_, keyErr := writeOnce(s.state("accounts.key"), keyutil.MakeEllipticPrivateKeyPEM)
	certificate, certErr := writeOnce(s.state("apiserver.crt"), func() ([]byte, error) {
		certificate, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
		return certificate, errors.Join(err, os.WriteFile(s.state("apiserver.key"), key, 0o600))
	})
	token, tokenErr := writeOnce(s.state("admin.token"), func() ([]byte, error) { return []byte(rand.Text()), nil })
	if err := errors.Join(keyErr, certErr, tokenErr); err != nil {
		return err
	}
	policy := auditPolicy
	if s.bare {
		policy = bareAuditPolicy
	}
	s.Kubeconfig = filepath.Join(s.Dir, "kubeconfig")
	s.Config = &rest.Config{Host: host, BearerToken: string(token), QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: certificate}}
	return errors.Join(
		os.WriteFile(s.state("tokens.csv"), []byte(string(token)+",admin,admin,system:masters\n"), 0o600),
		os.WriteFile(s.state("audit-policy.yaml"), []byte(policy), 0o600),
		s.writeKubeconfig(s.Kubeconfig, func() (string, error) { return string(token), nil }),
	)
}

// writeKubeconfig writes a kubeconfig for the sandbox, unless it exists.
func (s *Sandbox) writeKubeconfig(path string, token func() (string, error)) error {
	_, err := writeOnce(path, func() ([]byte, error) {
		token, err := token()
		if err != nil {
			return nil, err
		}
		return clientcmd.Write(clientcmdapi.Config{
			Clusters:       map[string]*clientcmdapi.Cluster{ContextName: {Server: s.Config.Host, CertificateAuthorityData: s.Config.CAData}},
			AuthInfos:      map[string]*clientcmdapi.AuthInfo{ContextName: {Token: token}},
			Contexts:       map[string]*clientcmdapi.Context{ContextName: {Cluster: ContextName, AuthInfo: ContextName}},
			CurrentContext: ContextName,
		})
	})
	return err
}

// startControllers starts the rest of the control plane, and waits until pods can run.
func (s *Sandbox) startControllers(ctx context.Context) error {
	common := []string{"--kubeconfig", s.Kubeconfig, "--secure-port", "0", "--leader-elect=false", "--kube-api-qps", "500", "--kube-api-burst", "1000"}
	if err := s.run(ctx, process.Spec{Name: "kube-scheduler", Path: s.paths["kube-scheduler"], Args: common}, nil); err != nil {
		return err
	}
	controllers := "*"
	if !s.processes.Detach {
		// Nothing answers at a pod's address, so a test is spared the many writes of these.
		controllers += ",-endpoints-controller,-endpointslice-controller,-endpointslice-mirroring-controller"
	}
	if err := s.run(ctx, process.Spec{Name: "kube-controller-manager", Path: s.paths["kube-controller-manager"], Args: append([]string{
		"--service-account-private-key-file", s.state("accounts.key"), "--root-ca-file", s.state("apiserver.crt"),
		"--flex-volume-plugin-dir", s.state("flex-volumes"), "--controllers", controllers,
		// A claim and a volume that are made together often wait for the binder's next round.
		"--pvclaimbinder-sync-period", "1s",
	}, common...)}, nil); err != nil {
		return err
	}
	return s.startNodes(ctx)
}
