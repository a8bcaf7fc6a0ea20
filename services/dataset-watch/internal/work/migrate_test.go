package work

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/apimachinery/pkg/util/validation/field"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/rclone"
	"quintet.dev/test/kit/programs"
)

const bucketKey = "very-secret-key"

func useRclone(t *testing.T) {
	g := NewWithT(t)
	installer, err := programs.NewInstaller(nil)
	g.Expect(err).NotTo(HaveOccurred())
	paths, err := installer.Ensure(t.Context(), "rclone")
	g.Expect(err).NotTo(HaveOccurred())
	t.Setenv("PATH", filepath.Dir(paths["rclone"]))
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	before := rclone.SecretsDir
	rclone.SecretsDir = tree(t, map[string]string{"keys/key": bucketKey + "\n"})
	t.Cleanup(func() { rclone.SecretsDir = before })
}

// serveS3 serves each folder in dir as a bucket, and returns the address.
func serveS3(t *testing.T, dir string) string {
	g, log := NewWithT(t), gbytes.NewBuffer()
	server := exec.CommandContext(t.Context(), "rclone", "serve", "s3", dir, "--addr=127.0.0.1:0", "--auth-key=test-key-id,"+bucketKey, "--config=", "--cache-dir="+t.TempDir())
	server.Stderr = log
	g.Expect(server.Start()).To(Succeed())
	t.Cleanup(func() { _ = server.Wait() })
	var address string
	g.Eventually(func() string {
		address = regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(string(log.Contents()))
		return address
	}, time.Minute).ShouldNot(BeEmpty())
	return address
}

func bucket(endpoint, mountPoint, path string) fluid.Mount {
	return fluid.Mount{MountPoint: mountPoint, Path: path, Options: map[string]string{
		"fs.s3.endpoint": endpoint, "aws.accessKeyId": "test-key-id", "aws.secretKey": "/etc/fluid/secrets/keys/key",
	}}
}

func migrate(t *testing.T, m Migrate) (string, error) {
	t.Helper()
	g, runDir := NewWithT(t), t.TempDir()
	for _, variable := range m.Env() {
		g.Expect(variable.Value).NotTo(ContainSubstring("$"))
		t.Setenv(variable.Name, variable.Value)
	}
	message, err := asContainer(t, append(m.Args(), "--run-dir="+runDir)...)
	g.Expect(os.ReadDir(runDir)).To(BeEmpty(), "the file with the keys is removed")
	return message, err
}

func TestMigrate(t *testing.T) {
	useRclone(t)
	store := tree(t, map[string]string{"in/train/a.jpg": "a", "in/train/$(HOME)/b.jpg": "bb", "in/train/bad.jpg": "x", "in/test/c.txt": "cccc", "out/kept": "kept"})
	endpoint := serveS3(t, store)
	dataset := []fluid.Mount{bucket(endpoint, "s3://in/train", "/train"), bucket(endpoint, "s3://in/test", "/test")}

	for name, tc := range map[string]struct {
		path    string
		options map[string]string
		want    map[string]string
	}{
		"a tree of two sources": {"", nil, map[string]string{"train/a.jpg": "a", "train/$(HOME)/b.jpg": "bb", "train/bad.jpg": "x", "test/c.txt": "cccc"}},
		"a folder":              {"/train/$(HOME)/", nil, map[string]string{"b.jpg": "bb"}},
		"a file":                {"../test/c.txt", nil, map[string]string{"c.txt": "cccc"}},
		"what filters let pass": {"/", map[string]string{"include": "*.jpg\n", "exclude": "b.*\nbad.*", "checksum": ""}, map[string]string{"train/a.jpg": "a"}},
	} {
		t.Run("copies "+name+" to a claim", func(t *testing.T) {
			g, claim := NewWithT(t), t.TempDir()
			g.Expect(migrate(t, Migrate{From: Side{Mounts: dataset, Path: tc.path}, To: Side{Dir: claim, Path: "../copy"}, Options: tc.options, Parallelism: 2})).
				To(HavePrefix(`{"files":%d,`, len(tc.want)))
			g.Expect(contents(claim + "/copy")).To(Equal(tc.want))
		})
	}

	t.Run("copies between buckets, deletes nothing, and copies nothing twice", func(t *testing.T) {
		g := NewWithT(t)
		m := Migrate{From: Side{Mounts: dataset, Path: "/test"}, To: Side{Mounts: []fluid.Mount{bucket(endpoint, "s3://out", "/")}}}
		g.Expect(migrate(t, m)).To(Equal(Totals{1, 4}.String()))
		g.Expect(contents(store + "/out")).To(Equal(map[string]string{"kept": "kept", "c.txt": "cccc"}))
		g.Expect(store + "/in/test/c.txt").To(BeARegularFile())
		g.Expect(migrate(t, m)).To(Equal(Totals{}.String()))
	})

	t.Run("fails on a missing folder", func(t *testing.T) {
		message, err := migrate(t, Migrate{From: Side{Dir: t.TempDir(), Path: "gone"}, To: Side{Dir: t.TempDir()}})
		NewWithT(t).Expect(err).To(MatchError(And(Equal(message), ContainSubstring("directory not found"))))
	})

	t.Run("reports a refusal without the key", func(t *testing.T) {
		refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(w, "<Error><Code>AccessDenied</Code><Message>%s is wrong</Message></Error>", bucketKey)
		}))
		defer refusing.Close()
		message, err := migrate(t, Migrate{From: Side{Mounts: []fluid.Mount{bucket(refusing.URL, "s3://in", "/")}}, To: Side{Dir: t.TempDir()}})
		NewWithT(t).Expect(err).To(MatchError(And(Equal(message), ContainSubstring("AccessDenied: *** is wrong"))))
	})
}

func TestRcloneTakesEveryOption(t *testing.T) {
	useRclone(t)
	options := map[string]string{}
	for name, form := range copyOptions {
		options[name] = map[string]string{toggle.example: "false", count.example: "2", size.example: "1.5MiB", age.example: "7d", patterns.example: "*.a"}[form.example]
	}
	options["min-age"] = "1h"
	NewWithT(t).Expect(migrate(t, Migrate{From: Side{Dir: t.TempDir()}, To: Side{Dir: t.TempDir()}, Options: options})).To(Equal(Totals{}.String()))
}

func TestCheckMigrateOptions(t *testing.T) {
	problems := CheckMigrateOptions(field.NewPath("options"), map[string]string{
		"password-command": "id", "delete-excluded": "", "bwlimit": "10", "dry-run": "yes", "include": "", "max-age": "7d",
	})
	var refused []string
	for _, problem := range problems {
		refused = append(refused, problem.Field)
	}
	NewWithT(t).Expect(refused).To(HaveExactElements("options[bwlimit]", "options[delete-excluded]", "options[dry-run]", "options[include]", "options[password-command]"))
}
