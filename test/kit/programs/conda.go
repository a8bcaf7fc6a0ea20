package programs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

const lockPoll = 200 * time.Millisecond

// condaPackage is a conda-forge package, pinned.
type condaPackage struct {
	name, version string
	programs      []string
	// fits matches what probe prints for a copy on PATH that will do instead.
	fits *regexp.Regexp
	// probe is the arguments that print a version. A first one that is no flag or
	// subcommand of the program, but starts with "./", is a program beside it.
	probe []string
}

var condaPackages = []condaPackage{
	{"kubernetes-server", "1.34.3", []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}, regexp.MustCompile(`v1\.34\.`), []string{"--version"}},
	{"kubernetes-client", "1.34.3", []string{"kubectl"}, regexp.MustCompile(`Client Version: v1\.3[3-5]\.`), []string{"version", "--client"}},
	{"gitea", "1.25.5", []string{"gitea"}, regexp.MustCompile(`version 1\.25\..*sqlite`), []string{"--version"}},
	{"moto", "5.1.22", []string{"moto_server"}, regexp.MustCompile(`^5\.1\.22$`), []string{"./python3", "-c", "import flask, flask_cors, moto; print(moto.__version__)"}},
	{"rclone", "1.73.3", []string{"rclone"}, regexp.MustCompile(`^rclone v1\.73\.`), []string{"version"}},
	// Only the system's fusermount3 is setuid, which all but root need, so any version of it will do.
	{"libfuse3", "3.18.2", []string{"fusermount3"}, regexp.MustCompile(`version: 3\.`), []string{"--version"}},
	{"golangci-lint", "2.12.2", []string{"golangci-lint"}, regexp.MustCompile(`version 2\.12\.`), []string{"--version"}},
	{"actionlint", "1.7.12", []string{"actionlint"}, regexp.MustCompile(`^v?1\.7\.`), []string{"-version"}},
	{"shellcheck", "0.11.0", []string{"shellcheck"}, regexp.MustCompile(`version: 0\.11\.`), []string{"--version"}},
	{"ko", "0.18.1", []string{"ko"}, regexp.MustCompile(`^v?0\.18\.`), []string{"version"}},
	{"kubernetes-helm", "4.2.0", []string{"helm"}, regexp.MustCompile(`^v4\.2\.`), []string{"version", "--short"}},
	{"tilt", "0.36.3", []string{"tilt"}, regexp.MustCompile(`^v0\.36\.`), []string{"version"}},
}

func packageOf(program string) *condaPackage {
	for i := range condaPackages {
		if slices.Contains(condaPackages[i].programs, program) {
			return &condaPackages[i]
		}
	}
	return nil
}

func (in *Installer) packaged(ctx context.Context, program string) (string, error) {
	pkg := packageOf(program)
	if path, ok := pkg.onPath(ctx, program); ok {
		return path, nil
	}
	prefix := filepath.Join(in.Cache, "conda", pkg.name+"-"+pkg.version)
	marker := prefix + ".installed"
	err := in.once(ctx, marker, "Installing "+pkg.name+" "+pkg.version, func() error {
		conda, err := in.conda(ctx)
		if err != nil {
			return err
		}
		// An interrupted install leaves a folder that conda will not install into.
		if err := os.RemoveAll(prefix); err != nil {
			return err
		}
		command := exec.CommandContext(ctx, conda, "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", pkg.name+"="+pkg.version)
		command.Env = append(os.Environ(), "CONDA_PKGS_DIRS="+filepath.Join(in.Cache, "conda", "downloads"))
		if _, err := output(command); err != nil {
			return fmt.Errorf("installing %s; you can also put %s %s on PATH yourself: %w", pkg.name, program, pkg.version, err)
		}
		return os.WriteFile(marker, nil, 0o644)
	})
	if path := filepath.Join(prefix, "sbin", program); exists(path) {
		return path, err
	}
	return filepath.Join(prefix, "bin", program), err
}

func (p *condaPackage) onPath(ctx context.Context, program string) (string, bool) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", false
	}
	command := exec.CommandContext(ctx, path, p.probe...)
	if strings.HasPrefix(p.probe[0], "./") {
		command = exec.CommandContext(ctx, filepath.Join(filepath.Dir(path), p.probe[0]), p.probe[1:]...)
	}
	version, err := output(command)
	return path, err == nil && p.fits.MatchString(version)
}

// micromambaRelease is a release by micromamba's makers. Each file has a .sha256 beside it.
var micromambaRelease = "https://github.com/mamba-org/micromamba-releases/releases/download/2.3.3-0"

// conda returns a program that installs conda packages.
func (in *Installer) conda(ctx context.Context) (string, error) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	path := filepath.Join(in.Cache, "micromamba")
	return path, in.once(ctx, path, "Downloading micromamba", func() error {
		if err := downloadMicromamba(ctx, path); err != nil {
			return fmt.Errorf("downloading micromamba; install micromamba, mamba or conda yourself: %w", err)
		}
		return nil
	})
}

func downloadMicromamba(ctx context.Context, path string) error {
	platform, ok := map[string]string{
		"linux/amd64": "linux-64", "linux/arm64": "linux-aarch64", "darwin/amd64": "osx-64", "darwin/arm64": "osx-arm64",
	}[runtime.GOOS+"/"+runtime.GOARCH]
	if !ok {
		return fmt.Errorf("it has no build for %s/%s", runtime.GOOS, runtime.GOARCH)
	}
	url := micromambaRelease + "/micromamba-" + platform
	published, err := download(ctx, url+".sha256")
	if err != nil {
		return err
	}
	program, err := download(ctx, url)
	if err != nil {
		return err
	}
	if !strings.HasPrefix(string(published), fmt.Sprintf("%x", sha256.Sum256(program))) {
		return fmt.Errorf("%s does not match its published checksum", url)
	}
	if err := os.WriteFile(path+".new", program, 0o755); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func download(ctx context.Context, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
