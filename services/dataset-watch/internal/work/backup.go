package work

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// The endings of a backup's files. They are not Fluid's names, so that a backup of Fluid's in
// the same folder, which holds an engine's journal, is never overwritten.
const (
	listingEnding = ".listing.jsonl.gz"
	totalsEnding  = ".totals.json"
)

// backupFile joins the names with a character that neither can hold.
func backupFile(dir, name, namespace, ending string) string {
	return filepath.Join(dir, namespace+"_"+name+ending)
}

// Backup saves a dataset's listing and totals, and none of its data.
type Backup struct {
	// Root is where the dataset is mounted.
	Root string
	// Dir gets the files. It is made if it is missing.
	Dir string
	// Name and Namespace are the Dataset's.
	Name, Namespace string
}

// Args returns a container's arguments.
func (b Backup) Args() []string {
	return containerArgs("backup", "--root="+b.Root, "--dir="+b.Dir, "--name="+b.Name, "--namespace="+b.Namespace)
}

// BackupMain is the subcommand backup.
func BackupMain(ctx context.Context, args []string) error {
	var b Backup
	flags := pflag.NewFlagSet("backup", pflag.ContinueOnError)
	flags.StringVar(&b.Root, "root", "", "`folder` where the dataset is mounted")
	required := append(placeFlags(flags, &b.Dir, &b.Name, &b.Namespace), "root")
	return run(flags, args, required, func() (Totals, error) { return b.run(ctx) })
}

// placeFlags adds the flags that say which backup is meant, and returns their names.
func placeFlags(flags *pflag.FlagSet, dir, name, namespace *string) []string {
	flags.StringVar(dir, "dir", "", "`folder` of the backup")
	flags.StringVar(name, "name", "", "the Dataset's `name`")
	flags.StringVar(namespace, "namespace", "", "the Dataset's `namespace`")
	return []string{"dir", "name", "namespace"}
}

// listed is one line of a listing.
type listed struct {
	Path     string    `json:"path"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
}

func (b Backup) run(ctx context.Context) (totals Totals, err error) {
	if err := os.MkdirAll(b.Dir, 0o755); err != nil {
		return Totals{}, notWritable(err)
	}
	if err := replace(backupFile(b.Dir, b.Name, b.Namespace, listingEnding), func(file io.Writer) error {
		compressed := gzip.NewWriter(file)
		totals, err = list(ctx, b.Root, json.NewEncoder(compressed))
		return errors.Join(err, compressed.Close())
	}); err != nil {
		return Totals{}, err
	}
	return totals, replace(backupFile(b.Dir, b.Name, b.Namespace, totalsEnding), func(file io.Writer) error {
		_, err := fmt.Fprintln(file, totals)
		return err
	})
}

func list(ctx context.Context, root string, lines *json.Encoder) (totals Totals, err error) {
	err = eachFile(ctx, root, func(name string, entry fs.DirEntry) error {
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		relative, err := filepath.Rel(root, name)
		if err != nil {
			return err
		}
		totals.Files++
		totals.Bytes += info.Size()
		return lines.Encode(listed{Path: "/" + relative, Size: info.Size(), Modified: info.ModTime().UTC()})
	})
	return totals, err
}

// replace writes a file whole or not at all, so that a failed backup leaves the one before.
func replace(name string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(name), ".backup-*")
	if err != nil {
		return notWritable(err)
	}
	defer os.Remove(file.Name())
	// Some network file systems have no modes. Elsewhere, a restore may run as another user.
	_ = file.Chmod(0o644)
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), name)
}

func notWritable(err error) error {
	if failure := (*fs.PathError)(nil); errors.As(err, &failure) {
		// The path has a random part.
		err = failure.Err
	}
	return fmt.Errorf("spec.backupPath: user %d cannot write there: %w; choose another path, or set spec.runAs", os.Getuid(), err)
}

// Restore reads the totals of a backup.
type Restore struct {
	// Dir holds the backup.
	Dir string
	// Name and Namespace are the Dataset's.
	Name, Namespace string
}

// Args returns a container's arguments.
func (r Restore) Args() []string {
	return containerArgs("restore", "--dir="+r.Dir, "--name="+r.Name, "--namespace="+r.Namespace)
}

// RestoreMain is the subcommand restore.
func RestoreMain(_ context.Context, args []string) error {
	var r Restore
	flags := pflag.NewFlagSet("restore", pflag.ContinueOnError)
	return run(flags, args, placeFlags(flags, &r.Dir, &r.Name, &r.Namespace), func() (Totals, error) { return ReadTotals(r.Dir, r.Name, r.Namespace) })
}

// ReadTotals returns the totals that a [Backup] of the Dataset left in dir, or else Fluid did.
func ReadTotals(dir, name, namespace string) (Totals, error) {
	file := backupFile(dir, name, namespace, totalsEnding)
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		if totals, ok := fluidTotals(dir, name, namespace); ok {
			return totals, nil
		}
		return Totals{}, fmt.Errorf("spec.dataRestoreLocation: there is no %s; give the backupPath of a DataBackup of %s/%s", filepath.Base(file), namespace, name)
	} else if err != nil {
		return Totals{}, err
	}
	totals, ok := ParseTotals(string(content))
	if !ok {
		return Totals{}, fmt.Errorf("spec.dataRestoreLocation: %s holds no totals; run the DataBackup again", filepath.Base(file))
	}
	return totals, nil
}

func fluidTotals(dir, name, namespace string) (Totals, bool) {
	saved := struct {
		Files int64 `json:"filenum"`
		Bytes int64 `json:"ufstotal"`
	}{-1, -1}
	content, err := os.ReadFile(filepath.Join(dir, name+"-"+namespace+".yaml"))
	ok := err == nil && yaml.Unmarshal(content, &saved) == nil && saved.Files >= 0 && saved.Bytes >= 0
	return Totals(saved), ok
}
