package programs

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// recordingConda stands in for micromamba. It notes its arguments beside itself.
const recordingConda = "#!/bin/sh\necho \"$@\" >> \"$0.calls\"\n"

// bareMachine returns an installer with an empty cache, and a PATH with only these scripts.
func bareMachine(t *testing.T, scripts map[string]string) (*Installer, string) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	for name, script := range scripts {
		NewWithT(t).Expect(os.WriteFile(filepath.Join(bin, name), []byte(script), 0o755)).To(Succeed())
	}
	return &Installer{Cache: t.TempDir()}, bin
}

func TestAFittingProgramOnPathIsUsed(t *testing.T) {
	in, bin := bareMachine(t, map[string]string{"kube-apiserver": "#!/bin/sh\necho Kubernetes v1.34.9\n"})
	NewWithT(t).Expect(in.Ensure(t.Context(), "kube-apiserver")).To(HaveKeyWithValue("kube-apiserver", filepath.Join(bin, "kube-apiserver")))
}

func TestAnotherVersionIsInstalledOnce(t *testing.T) {
	g := NewWithT(t)
	in, bin := bareMachine(t, map[string]string{"kube-apiserver": "#!/bin/sh\necho Kubernetes v1.20.0\n", "mamba": recordingConda})
	for range 2 {
		g.Expect(in.Ensure(t.Context(), "kube-apiserver", "kube-scheduler")).To(HaveEach(HavePrefix(in.Cache)))
	}
	g.Expect(os.ReadFile(filepath.Join(bin, "mamba.calls"))).To(MatchRegexp(`^create .* --channel conda-forge kubernetes-server=[\d.]+\n$`))
}

func TestAFailedInstallSaysWhyAndIsTriedAgain(t *testing.T) {
	in, _ := bareMachine(t, map[string]string{"conda": "#!/bin/sh\necho no space left >&2; exit 1\n"})
	for range 2 {
		NewWithT(t).Expect(in.Ensure(t.Context(), "gitea")).Error().To(MatchError(ContainSubstring("no space left")))
	}
}

func TestMicromambaIsDownloadedAndChecked(t *testing.T) {
	g, served := NewWithT(t), recordingConda+"# altered\n"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".sha256") {
			fmt.Fprintf(w, "%x\n", sha256.Sum256([]byte(recordingConda)))
		} else {
			fmt.Fprint(w, served)
		}
	}))
	defer server.Close()
	defer func(release string) { micromambaRelease = release }(micromambaRelease)
	micromambaRelease = server.URL
	in, _ := bareMachine(t, nil)

	g.Expect(in.Ensure(t.Context(), "gitea")).Error().To(MatchError(ContainSubstring("checksum")))
	g.Expect(filepath.Join(in.Cache, "micromamba")).NotTo(BeAnExistingFile())
	served = recordingConda
	g.Expect(in.Ensure(t.Context(), "gitea")).To(HaveKey("gitea"))
	g.Expect(os.ReadFile(filepath.Join(in.Cache, "micromamba.calls"))).To(ContainSubstring("gitea="))
}

func TestAnUnknownServiceListsTheKnownOnes(t *testing.T) {
	NewWithT(t).Expect(ForSandbox([]string{"edge"})).Error().To(MatchError(ContainSubstring("edge-apps")))
}
