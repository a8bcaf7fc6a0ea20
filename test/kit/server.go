package kit

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"quintet.dev/test/kit/internal/process"
)

// startTimeout is generous, since it only matters on a machine that is very busy.
const startTimeout = 3 * time.Minute

// run starts a server unless it is running, and waits until ready, if given, succeeds.
// The server sees none of the user's environment, so none of their credentials.
func (s *Sandbox) run(ctx context.Context, spec process.Spec, ready func(context.Context) error) error {
	spec.Env = append([]string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + s.state("home")}, spec.Env...)
	if spec.Dir == "" {
		spec.Dir = s.state("home")
	}
	started, err := s.processes.Start(spec)
	if err != nil {
		return err
	}
	if started {
		defer s.progress.Step("Starting " + spec.Name)()
	}
	if ready == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return s.processes.Await(ctx, spec.Name, ready)
}

// answers returns a check that a GET of url succeeds.
func answers(c *http.Client, url string) func(context.Context) error {
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := c.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", url, response.Status)
		}
		return nil
	}
}

// probe is for plain HTTP on loopback.
var probe = &http.Client{Timeout: 30 * time.Second}

// ports returns a free loopback port for each name. A name keeps its port for the life
// of the sandbox, so a server that is restarted is found where it was.
func (s *Sandbox) ports(names ...string) ([]string, error) {
	s.portsMu.Lock()
	defer s.portsMu.Unlock()
	var ports []string
	for _, name := range names {
		port, err := os.ReadFile(s.state("ports", name))
		if errors.Is(err, os.ErrNotExist) {
			if port, err = s.freePort(); err == nil {
				err = os.WriteFile(s.state("ports", name), port, 0o600)
			}
		}
		if err != nil {
			return nil, err
		}
		ports = append(ports, string(port))
	}
	return ports, nil
}

// freePort picks below the kernel's range for outgoing connections, one of which could
// otherwise take the port before its server binds it.
func (s *Sandbox) freePort() ([]byte, error) {
	const first, count, tries = 12000, 20000, 200
	for range tries {
		port := strconv.Itoa(first + rand.IntN(count))
		listener, err := net.Listen("tcp", loopback(port))
		if err != nil {
			continue
		}
		listener.Close()
		if claim, err := os.OpenFile(s.state("ports", port), os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			return []byte(port), claim.Close()
		}
	}
	return nil, fmt.Errorf("no free loopback port from %d to %d", first, first+count)
}

func loopback(port string) string { return "127.0.0.1:" + port }

// writeOnce writes what content returns, unless the file exists, and returns the file's content.
func writeOnce(path string, content func() ([]byte, error)) ([]byte, error) {
	if existing, err := os.ReadFile(path); err == nil {
		return existing, nil
	}
	made, err := content()
	if err != nil {
		return nil, err
	}
	// Callers race, and none may read half a file. A link, unlike a rename, keeps the first.
	draft := fmt.Sprint(path, ".", rand.Uint64())
	defer os.Remove(draft)
	if err := os.WriteFile(draft, made, 0o600); err != nil {
		return nil, err
	}
	if err := os.Link(draft, path); err != nil && !errors.Is(err, os.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}
