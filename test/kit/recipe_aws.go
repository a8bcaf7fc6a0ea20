package kit

import (
	"context"
	"path/filepath"

	"quintet.dev/test/kit/internal/process"
)

var awsRecipe = recipe{
	group:   "infrastructure.cluster.x-k8s.io",
	ready:   []string{"AWSMachinePool", "AWSManagedMachinePool", "AWSFargateProfile", "ROSAMachinePool"},
	outside: startMoto,
	crds: func(ctx context.Context, s *Sandbox) (string, error) {
		source, err := s.installer.ToolSource(ctx, "sigs.k8s.io/cluster-api")
		return filepath.Join(source, "core", "config", "crd", "bases"), err
	},
	neighbours: startClusterAPI,
	env:        awsEnv,
}

// awsEnv sends every AWS call to moto and every OCM call to its stand-in, with keys that are
// good nowhere else.
func awsEnv(s *Sandbox) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.MotoURL, "AWS_ACCESS_KEY_ID=sandbox", "AWS_SECRET_ACCESS_KEY=sandbox",
		"AWS_EC2_METADATA_DISABLED=true",
		"OCM_API_URL=" + s.OCMURL, "OCM_TOKEN_URL=" + s.OCMURL + "/token", "OCM_TOKEN=sandbox-offline-token",
	}
}

func startMoto(ctx context.Context, s *Sandbox) error {
	ports, err := s.ports("moto", "moto-front", "ocm")
	if err != nil {
		return err
	}
	// Callers go through the stand-in's front, which adds what moto lacks.
	s.MotoURL, s.OCMURL = "http://"+loopback(ports[1]), "http://"+loopback(ports[2])
	return s.run(ctx, process.Spec{
		Name: "moto", Path: s.paths["moto_server"], Args: []string{"--host", "127.0.0.1", "--port", ports[0]},
		Env: []string{
			"MOTO_AMIS_PATH=" + filepath.Join(s.Root, "services", "aws-pools", "test", "images.json"),
			"MOTO_IAM_LOAD_MANAGED_POLICIES=true", "AWS_EC2_METADATA_DISABLED=true",
		},
	}, answers(probe, "http://"+loopback(ports[0])+"/moto-api/"))
}

// startClusterAPI starts Cluster API's own manager, and the stand-ins for its AWS provider and OCM.
func startClusterAPI(ctx context.Context, s *Sandbox) error {
	if s.bare {
		return startCAPAStandin(ctx, s)
	}
	ports, err := s.ports("cluster-api")
	if err != nil {
		return err
	}
	// Its webhooks are off, since they cannot be told to listen on loopback alone.
	if err := s.run(ctx, process.Spec{Name: "cluster-api", Path: s.paths["cluster-api"], Args: []string{
		"--kubeconfig", s.Kubeconfig, "--webhook-port=-1", "--diagnostics-address", "0", "--health-addr", loopback(ports[0]),
		// It would otherwise wait a second between passes over an object.
		"--feature-gates", "ReconcilerRateLimiting=false",
	}}, nil); err != nil {
		return err
	}
	return startCAPAStandin(ctx, s)
}

func startCAPAStandin(ctx context.Context, s *Sandbox) error {
	ports, err := s.ports("capa-standin", "moto", "moto-front", "ocm")
	if err != nil {
		return err
	}
	return s.run(ctx, process.Spec{Name: "capa-standin", Path: s.paths["capa-standin"], Env: awsEnv(s), Args: []string{
		"--kubeconfig", s.Kubeconfig, "--health-probe-bind-address", loopback(ports[0]),
		"--aws-endpoint", "http://" + loopback(ports[1]), "--front-bind-address", loopback(ports[2]), "--ocm-bind-address", loopback(ports[3]),
	}}, answers(probe, "http://"+loopback(ports[0])+"/readyz"))
}
