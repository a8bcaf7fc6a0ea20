package rclone

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

func withToken(t *testing.T, token string) (*Config, error) {
	return Load(t.Context(), "t", []fluid.Mount{{MountPoint: "webdav://host", Options: map[string]string{"token": token}}}, false)
}

func TestOnlyKeysOfSecretsAreRead(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	defer func(was string) { SecretsDir = was }(SecretsDir)
	SecretsDir = filepath.Join(dir, "secrets")
	g.Expect(os.MkdirAll(filepath.Join(SecretsDir, "s"), 0o755)).To(Succeed())
	for name, content := range map[string]string{"secrets/s/key": "value\n", "secrets/s/lines": "a\nb\n", "outside": "private"} {
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)).To(Succeed())
	}

	g.Expect(withToken(t, "/etc/fluid/secrets/s/key")).To(HaveField("Text", ContainSubstring("bearer_token = value\ntype")))
	g.Expect(withToken(t, "/etc/fluid/secrets/s/lines")).Error().To(MatchError(ContainSubstring("line break")))
	g.Expect(withToken(t, "/etc/fluid/secrets/s/absent")).Error().To(MatchError(os.ErrNotExist))
	for _, path := range []string{"/etc/fluid/secrets/../outside", "/etc/fluid/secrets/s/../../outside", filepath.Join(dir, "outside")} {
		g.Expect(withToken(t, path)).To(HaveField("Text", ContainSubstring("= "+path+"\n")))
	}

	file := filepath.Join(dir, "rclone.conf")
	g.Expect(WriteConfig(file, &Config{})).To(Succeed())
	g.Expect(os.Stat(file)).To(HaveField("Mode()", BeEquivalentTo(0o600)))
}

func TestACauseHasNoSecretAndDoesNotVary(t *testing.T) {
	g := NewWithT(t)
	config, err := withToken(t, "hunter2")
	g.Expect(err).NotTo(HaveOccurred())
	for output, want := range map[string]string{
		"2026/01/02 03:04:05 ERROR : first\n2026/01/02 03:04:06 NOTICE: Failed to lsf with 2 errors: last error was: bad hunter2\n<html>\n": "bad ***",
		"StatusCode: 403, RequestID: 17AB, HostID: dd90+/=, api error AccessDenied":                                                         "StatusCode: 403, api error AccessDenied",
		"read tcp 10.0.0.5:41234->10.0.0.9:443: reset":                                                                                      "read tcp 10.0.0.9:443: reset",
	} {
		g.Expect(config.Cause(output)).To(Equal(want))
	}
}
