package work

import (
	"compress/gzip"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

var mains = map[string]func(context.Context, []string) error{"load": LoadMain, "migrate": MigrateMain, "backup": BackupMain, "restore": RestoreMain}

// asContainer runs a task's arguments as a kubelet would, and returns its termination message.
func asContainer(t *testing.T, args ...string) (string, error) {
	t.Helper()
	log := filepath.Join(tree(t, map[string]string{"log": ""}), "log")
	expand := strings.NewReplacer("$$", "$", "$(HOME)", "/root")
	flags := []string{"--termination-log=" + log}
	for _, arg := range args[1:] {
		flags = append(flags, expand.Replace(arg))
	}
	err := mains[args[0]](t.Context(), flags)
	message, readErr := os.ReadFile(log)
	NewWithT(t).Expect(readErr).NotTo(HaveOccurred())
	return string(message), err
}

// tree returns a new folder with these files.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	g, dir := NewWithT(t), t.TempDir()
	for name, content := range files {
		g.Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644)).To(Succeed())
	}
	return dir
}

func contents(dir string) (map[string]string, error) {
	files := map[string]string{}
	return files, eachFile(context.Background(), dir, func(name string, _ fs.DirEntry) error {
		content, err := os.ReadFile(name)
		files[strings.TrimPrefix(name, dir+"/")] = string(content)
		return err
	})
}

func TestLoad(t *testing.T) {
	g := NewWithT(t)
	outside := tree(t, map[string]string{"beside": "x", "data/a/1": "1", "data/a/b/2": "22", "data/a-b/4": "4444", "data/$(HOME), -x": "88888888"})
	root := filepath.Join(outside, "data")
	g.Expect(os.WriteFile(filepath.Join(root, "large"), make([]byte, 2*readSize+16), 0o644)).To(Succeed())
	g.Expect(os.Symlink("..", filepath.Join(root, "a", "circle"))).To(Succeed())
	g.Expect(syscall.Mkfifo(filepath.Join(root, "a", "pipe"), 0o644)).To(Succeed())

	for name, tc := range map[string]struct {
		paths []string
		want  Totals
	}{
		"reads everything by default":       {nil, Totals{5, 2*readSize + 31}},
		"skips links and pipes":             {[]string{"/a"}, Totals{2, 3}},
		"reads a file once":                 {[]string{"a/b/2", "/a/", "/a-b", "a"}, Totals{3, 7}},
		"takes a name as it is written":     {[]string{"$(HOME), -x"}, Totals{1, 8}},
		"does not climb out of the dataset": {[]string{"../.."}, Totals{5, 2*readSize + 31}},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(asContainer(t, Load{Root: root, Paths: tc.paths}.Args()...)).To(Equal(tc.want.String()))
		})
	}

	message, err := asContainer(t, Load{Root: root, Paths: []string{"/a", "../beside"}}.Args()...)
	g.Expect(err).To(MatchError(message))
	g.Expect(message).To(HavePrefix(`spec.target: the dataset has no "../beside"`))

	for size, warning := range map[int64]string{0: "^$", 3: "^$", 2: "read 3 bytes, and the cache keeps 2"} {
		var log strings.Builder
		g.Expect(Load{Root: root, Paths: []string{"a"}, CacheBytes: size}.run(t.Context(), &log)).To(Equal(Totals{2, 3}))
		g.Expect(log.String()).To(MatchRegexp(warning))
	}

	stopped, stop := context.WithCancel(t.Context())
	stop()
	g.Expect(Load{Root: root}.run(stopped, io.Discard)).Error().To(MatchError(context.Canceled))
}

func TestBackupAndRestore(t *testing.T) {
	g := NewWithT(t)
	backup := Backup{Root: tree(t, map[string]string{"a/two\nlines": "12", "b": "345"}), Dir: filepath.Join(t.TempDir(), "new", "folder"), Name: "photos", Namespace: "ml"}
	modified := time.Date(2024, 5, 6, 7, 8, 9, 0, time.UTC)
	for _, name := range []string{"a/two\nlines", "b"} {
		g.Expect(os.Chtimes(filepath.Join(backup.Root, name), modified, modified)).To(Succeed())
	}
	g.Expect(asContainer(t, backup.Args()...)).To(Equal(Totals{2, 5}.String()))
	saved, err := contents(backup.Dir)
	g.Expect(saved, err).To(HaveLen(2))
	listing, err := gzip.NewReader(strings.NewReader(saved["ml_photos.listing.jsonl.gz"]))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(io.ReadAll(listing)).To(BeEquivalentTo(`{"path":"/a/two\nlines","size":2,"modified":"2024-05-06T07:08:09Z"}
{"path":"/b","size":3,"modified":"2024-05-06T07:08:09Z"}
`))
	g.Expect(asContainer(t, Restore{Dir: backup.Dir, Name: "photos", Namespace: "ml"}.Args()...)).To(Equal(Totals{2, 5}.String()))

	failing := backup
	failing.Root += "/gone"
	_, err = asContainer(t, failing.Args()...)
	g.Expect(err).To(MatchError(fs.ErrNotExist))
	g.Expect(contents(backup.Dir)).To(Equal(saved), "a failed backup leaves the one before")

	failing = backup
	failing.Dir = filepath.Join(backup.Root, "b")
	_, err = asContainer(t, failing.Args()...)
	g.Expect(err).To(MatchError(HavePrefix("spec.backupPath: ")))
}

func TestReadTotals(t *testing.T) {
	g := NewWithT(t)
	dir := tree(t, map[string]string{
		"old-ml.yaml": "dataset: old\nnamespace: ml\nufstotal: 4096\nfilenum: 7\n", "empty-ml.yaml": "ufstotal:\nfilenum:\n", "ml_torn.totals.json": `{"files":3}`,
	})
	g.Expect(ReadTotals(dir, "old", "ml")).To(Equal(Totals{Files: 7, Bytes: 4096}), "Fluid's backup")
	g.Expect(ReadTotals(dir, "empty", "ml")).Error().To(MatchError(ContainSubstring("there is no ml_empty.totals.json")))
	g.Expect(ReadTotals(dir, "torn", "ml")).Error().To(MatchError(ContainSubstring("holds no totals")))
}

func TestBadCommandLines(t *testing.T) {
	t.Setenv(fromVariable, "{}")
	for line, want := range map[string]string{
		"load":                      "--root is required",
		"load --root=/ a":           `unexpected argument "a"`,
		"backup --root=/ --dir=d":   "--name is required",
		"migrate":                   "$QUINTET_FROM must be",
		"migrate --option=config=c": "spec.options[config]: Unsupported value",
	} {
		_, err := asContainer(t, strings.Fields(line)...)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)), line)
	}
}
