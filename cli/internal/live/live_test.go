package live

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericclioptions"
)

// It stops short of connecting, so that no server is asked if the guard should fail.
func TestNoServerIsGuessed(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for name, kubeconfig := range map[string]string{
		"an empty kubeconfig": "",
		"no current context":  `{apiVersion: v1, kind: Config, clusters: [{name: a, cluster: {server: "https://a.invalid"}}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			g, flags := NewWithT(t), genericclioptions.NewConfigFlags(false)
			*flags.KubeConfig = filepath.Join(t.TempDir(), "kubeconfig")
			g.Expect(os.WriteFile(*flags.KubeConfig, []byte(kubeconfig), 0o600)).To(Succeed())
			g.Expect(configure(flags)).Error().To(MatchError(ContainSubstring("no cluster is chosen")))
		})
	}
}
