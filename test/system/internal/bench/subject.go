package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	certutil "k8s.io/client-go/util/cert"

	"quintet.dev/test/kit"
	"quintet.dev/test/system/internal/bench/isolate"
	"quintet.dev/test/system/internal/bench/result"
)

// original is how to run the operator that a service replaces. In its arguments and
// environment, $HEALTH is a free address, $WEBHOOK a port, $CERTS a folder with a
// certificate for localhost, and $FOLDER the folder that came with it.
type original struct {
	// folder is the variable that names that folder.
	folder   string
	programs []program
	// webhook is its port, if that cannot be chosen.
	webhook string
	env     []string
}

type program struct {
	// binary is the variable that names it, and ready a path at $HEALTH.
	binary, ready string
	// tuning is added to args to match our workers and our lack of a rate limit.
	args, tuning string
}

const fluidTuning = " --kube-api-qps=5000 --kube-api-burst=10000 --workqueue-qps=5000 --workqueue-burst=10000"

var originals = map[string]original{
	"edge-apps": {
		folder: "BENCH_YURT_DIR",
		env:    []string{"WEBHOOK_HOST=localhost", "WEBHOOK_PORT=$WEBHOOK", "WEBHOOK_CERT_DIR=$CERTS/own"},
		programs: []program{{
			binary: "BENCH_YURT_MANAGER", ready: "/readyz",
			args: "--controllers=nodepool,yurtappdaemon,yurtappoverrider,yurtappset --disable-independent-webhooks=pod,endpoints,endpointslice " +
				"--leader-elect=false --metrics-addr=0 --health-probe-addr=$HEALTH --webhook-port=$WEBHOOK",
			tuning: "--rest-config-qps=5000 --rest-config-burst=10000 " +
				"--concurrent-nodepool-workers=$WORKERS --concurrent-yurtappdaemon-workers=$WORKERS --concurrent-yurtappset-workers=$WORKERS",
		}},
	},
	"ytsaurus": {
		folder: "BENCH_YTSAURUS_DIR", webhook: "9443", env: []string{"K8S_CLUSTER_DOMAIN=cluster.local"},
		programs: []program{{
			binary: "BENCH_YTSAURUS_OPERATOR", ready: "/readyz",
			args: "--metrics-bind-address=0 --health-probe-bind-address=$HEALTH", tuning: "--max-concurrent-reconciles=$WORKERS",
		}},
	},
	"aws-pools": {
		folder: "BENCH_CAPA_DIR",
		programs: []program{{
			binary: "BENCH_CAPA_MANAGER", ready: "/readyz",
			args: "--disable-controllers=unmanaged --feature-gates=EKS=false " +
				"--diagnostics-address=0 --health-addr=$HEALTH --webhook-port=$WEBHOOK --webhook-cert-dir=$CERTS",
			// Its pool controller takes its workers from this flag.
			tuning: "--instance-state-concurrency=$WORKERS",
		}},
	},
	"dataset-watch": {
		folder: "BENCH_FLUID_DIR", env: []string{
			"HOME=$FOLDER", "PATH=$FOLDER/bin:/usr/bin:/bin",
			// What its chart sets.
			"MOUNT_ROOT=/runtime-mnt", "CRITICAL_FUSE_POD=true", "FLUID_SYNC_RETRY_DURATION=0s", "HELM_DRIVER=configmap", "THIN_FUSE_CONFIG_STORAGE=configmap",
		},
		programs: []program{
			{binary: "BENCH_FLUID_DATASET", ready: "/metrics", args: "start --development=false --metrics-addr=$HEALTH", tuning: "--reconcile-workers=$WORKERS" + fluidTuning},
			{binary: "BENCH_FLUID_THIN", ready: "/metrics", args: "start --development=false --metrics-addr=$HEALTH", tuning: "--runtime-workers=$WORKERS" + fluidTuning},
		},
	},
}

func (o original) given() bool { return o.folder != "" && os.Getenv(o.folder) != "" }

func (o original) validate() error {
	variables := []string{o.folder}
	for _, p := range o.programs {
		variables = append(variables, p.binary)
	}
	if !slices.ContainsFunc(variables, func(name string) bool { return os.Getenv(name) != "" }) {
		return nil
	}
	for _, name := range variables {
		if _, err := os.Stat(os.Getenv(name)); err != nil || !filepath.IsAbs(os.Getenv(name)) {
			return fmt.Errorf("%s=%q: give each of %s an absolute path that exists, or set none", name, os.Getenv(name), strings.Join(variables, ", "))
		}
	}
	return nil
}

// setUp installs and starts a subject, with the service's outside systems behind counting proxies.
func (s *stage) setUp(ctx context.Context, service string, subject result.Subject, args ...string) error {
	if err := s.Surround(ctx, service); err != nil {
		return err
	}
	start, err := s.install(ctx, service, subject, args...)
	if err != nil {
		return err
	}
	if err := errors.Join(s.ageCRDs(ctx), s.StartNeighbours(ctx, service)); err != nil {
		return err
	}
	for name, address := range map[string]*string{"AWS": &s.MotoURL, "YTsaurus": &s.YTsaurusURL, "Gitea": &s.Gitea.URL, "Harbor": &s.Harbor.URL} {
		if *address != "" {
			if *address, err = s.calls.Front(name, *address); err != nil {
				return err
			}
		}
	}
	s.subject, err = start(ctx)
	return err
}

// starter starts a subject, and returns the names of its processes.
type starter func(context.Context) ([]string, error)

func (s *stage) install(ctx context.Context, service string, subject result.Subject, args ...string) (starter, error) {
	if subject == result.Shipped || subject == result.Tuned {
		return s.installOriginal(ctx, service, subject == result.Tuned)
	}
	if err := s.Install(ctx, service); err != nil {
		return nil, err
	}
	if subject == result.Floor {
		return func(context.Context) ([]string, error) { return nil, nil }, s.removeWebhooks(ctx)
	}
	return func(ctx context.Context) ([]string, error) {
		return []string{service}, s.StartService(ctx, service, append(args, "--leader-elect=false")...)
	}, nil
}

// installOriginal is the only way to an original's starter.
func (s *stage) installOriginal(ctx context.Context, service string, tuned bool) (starter, error) {
	if err := isolate.Check(); err != nil {
		return nil, fmt.Errorf("refusing to run an original: %w", err)
	}
	o, temporary := originals[service], filepath.Join(s.Dir, "original-"+service)
	// controller-runtime looks here unless it is told otherwise.
	certs := filepath.Join(temporary, "k8s-webhook-server", "serving-certs")
	certificate, key, certErr := certutil.GenerateSelfSignedCertKey("localhost", nil, nil)
	port, portErr := s.Port("original-webhook-" + service)
	kubeconfig, accountErr := s.administrator(ctx, "original")
	port = cmp.Or(o.webhook, port)
	if err := errors.Join(certErr, portErr, accountErr,
		certutil.WriteCert(filepath.Join(certs, "tls.crt"), certificate), os.WriteFile(filepath.Join(certs, "tls.key"), key, 0o600)); err != nil {
		return nil, err
	}
	return func(ctx context.Context) (names []string, err error) {
		_, env := s.Command(service)
		env = append(env, "KUBECONFIG="+kubeconfig, "TMPDIR="+temporary, "AWS_ACCESS_KEY_ID=sandbox", "AWS_SECRET_ACCESS_KEY=sandbox", "AWS_EC2_METADATA_DISABLED=true")
		for _, p := range o.programs {
			name := strings.ToLower(strings.TrimPrefix(p.binary, "BENCH_"))
			health, err := s.Port(name)
			if err != nil {
				return nil, err
			}
			health = "127.0.0.1:" + health
			values := strings.NewReplacer("$HEALTH", health, "$WEBHOOK", port, "$CERTS", certs, "$FOLDER", os.Getenv(o.folder), "$WORKERS", fmt.Sprint(concurrency))
			fill := func(texts []string) (filled []string) {
				for _, text := range texts {
					filled = append(filled, values.Replace(text))
				}
				return filled
			}
			if tuned {
				p.args += " " + p.tuning
			}
			if err := s.Run(ctx, name, os.Getenv(p.binary), fill(strings.Fields(p.args)), append(fill(o.env), env...), "http://"+health+p.ready); err != nil {
				return nil, err
			}
			names = append(names, name)
		}
		return names, nil
	}, s.InstallOther(ctx, os.Getenv(o.folder), port, certificate)
}

// administrator returns the kubeconfig of a ServiceAccount that may do anything. Like a
// service's, its requests are audited, and queued by the API server.
func (s *stage) administrator(ctx context.Context, name string) (string, error) {
	if err := s.ApplyYAML(ctx, fmt.Sprintf(`
apiVersion: v1
kind: ServiceAccount
metadata: {name: %[1]s, namespace: %[2]s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bench-%[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: %[1]s, namespace: %[2]s}]
`, name, kit.Namespace)); err != nil {
		return "", err
	}
	return s.AccountKubeconfig(ctx, name)
}
