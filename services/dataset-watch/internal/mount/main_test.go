package mount

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheConfigCannotMoveTheMount(t *testing.T) {
	g, s := NewWithT(t), settings{config: filepath.Join(t.TempDir(), "config.json")}
	g.Expect(os.WriteFile(s.config, []byte(`{"mounts":[{"mountPoint":"s3://b"}],"targetPath":"/here"}`), 0o600)).To(Succeed())
	t.Setenv("MOUNT_OPTIONS", "")

	t.Setenv("MOUNT_POINT", "/here/")
	g.Expect(s.load(t.Context())).Error().NotTo(HaveOccurred())
	t.Setenv("MOUNT_POINT", "/there")
	g.Expect(s.load(t.Context())).Error().To(MatchError(ContainSubstring("targetPath must be $MOUNT_POINT")))
}
