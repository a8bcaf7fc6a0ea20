package kit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"quintet.dev/test/kit/internal/process"
)

// Gitea is the sandbox's Git server.
type Gitea struct {
	URL string
	// User is its administrator, and Token that user's.
	User, Token string
}

const (
	giteaFolder = "gitea"
	giteaUser   = "quintet"
	// nobody is who Gitea runs as when we are root, which it refuses to be.
	nobody = 65534
)

const giteaConfig = `WORK_PATH = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]s
ROOT_URL = http://127.0.0.1:%[2]s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = %[1]s/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
[service]
DISABLE_REGISTRATION = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
`

func startGitea(ctx context.Context, s *Sandbox) error {
	ports, err := s.ports("gitea")
	if err != nil {
		return err
	}
	spec := process.Spec{Name: "gitea", Path: s.paths["gitea"]}
	if os.Geteuid() == 0 {
		spec.User = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	if spec.Dir, err = s.giteaHome(spec.User != nil); err != nil {
		return err
	}
	config := filepath.Join(spec.Dir, "app.ini")
	// Its package brings a git of its own.
	spec.Env = []string{"HOME=" + spec.Dir, "PATH=" + filepath.Dir(spec.Path) + ":/usr/local/bin:/usr/bin:/bin"}
	spec.Args = []string{"--config", config}

	token, err := writeOnce(s.state("gitea.token"), func() ([]byte, error) {
		defer s.progress.Step("Setting up gitea")()
		if err := os.WriteFile(config, fmt.Appendf(nil, giteaConfig, spec.Dir, ports[0]), 0o600); err != nil {
			return nil, err
		}
		if spec.User != nil {
			if err := errors.Join(os.Chown(spec.Dir, nobody, nobody), os.Chown(config, nobody, nobody)); err != nil {
				return nil, err
			}
		}
		return setUpGitea(ctx, spec)
	})
	if err != nil {
		return err
	}
	s.Gitea = Gitea{URL: "http://" + loopback(ports[0]), User: giteaUser, Token: string(token)}
	spec.Args = append(spec.Args, "web")
	return s.run(ctx, spec, answers(probe, s.Gitea.URL+"/api/healthz"))
}

// StartGitea starts Gitea again after StopService("gitea").
func (s *Sandbox) StartGitea(ctx context.Context) error { return startGitea(ctx, s) }

// giteaHome returns Gitea's folder. Another user may not be able to enter the sandbox's,
// so that user gets a temporary one, to which the sandbox has a link.
func (s *Sandbox) giteaHome(otherUser bool) (string, error) {
	home := s.state(giteaFolder)
	if !otherUser {
		return home, os.MkdirAll(home, 0o700)
	}
	if elsewhere, err := os.Readlink(home); err == nil {
		return elsewhere, nil
	}
	elsewhere, err := os.MkdirTemp("/tmp", "quintet-gitea-")
	if err != nil {
		return "", err
	}
	return elsewhere, os.Symlink(elsewhere, home)
}

// setUpGitea makes the database and an administrator, and returns that user's token.
func setUpGitea(ctx context.Context, spec process.Spec) (output []byte, err error) {
	for _, args := range [][]string{
		{"migrate"},
		{"admin", "user", "create", "--admin", "--username", giteaUser, "--email", giteaUser + "@example.com", "--random-password", "--must-change-password=false"},
		{"admin", "user", "generate-access-token", "--username", giteaUser, "--token-name", "sandbox", "--scopes", "all", "--raw"},
	} {
		var stderr bytes.Buffer
		command := exec.CommandContext(ctx, spec.Path, slices.Concat(spec.Args, args)...)
		command.Dir, command.Env, command.Stderr = spec.Dir, spec.Env, &stderr
		command.SysProcAttr = &syscall.SysProcAttr{Credential: spec.User}
		if output, err = command.Output(); errors.Is(err, os.ErrPermission) && spec.User != nil {
			return nil, fmt.Errorf("gitea runs as user %d, who must be able to read %s: %w", nobody, spec.Path, err)
		} else if err != nil {
			return nil, fmt.Errorf("gitea %s: %w\n%s%s", args[0], err, output, &stderr)
		}
	}
	return bytes.TrimSpace(output), nil
}
