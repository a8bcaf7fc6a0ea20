package kit

import (
	"context"
	"crypto/rand"

	"quintet.dev/test/kit/internal/process"
)

// Harbor is the sandbox's stand-in for an image registry.
type Harbor struct {
	URL string
	// User is its administrator, and Password that user's.
	User, Password string
}

// startWorkspaceServers starts the Git server and the registry.
func startWorkspaceServers(ctx context.Context, s *Sandbox) error {
	if err := startHarbor(ctx, s); err != nil {
		return err
	}
	return startGitea(ctx, s)
}

func startHarbor(ctx context.Context, s *Sandbox) error {
	const name = "harbor-standin"
	ports, err := s.ports(name)
	if err != nil {
		return err
	}
	password, err := writeOnce(s.state("harbor.password"), func() ([]byte, error) { return []byte(rand.Text()), nil })
	if err != nil {
		return err
	}
	s.Harbor = Harbor{URL: "http://" + loopback(ports[0]), User: "admin", Password: string(password)}
	return s.run(ctx, process.Spec{
		Name: name, Path: s.paths[name], Args: []string{"--bind-address", loopback(ports[0])},
		Env: []string{"HARBOR_ADMIN_PASSWORD=" + s.Harbor.Password},
	}, answers(probe, s.Harbor.URL+"/api/v2.0/ping"))
}
